"""The sound twin of default_device.py."""

import kit

kit.compute(0)
kit.render(kit.egl_index(0))
