"""The sound twin of mask_number_as_egl_index.py."""

import kit

kit.compute(0)
kit.render(next(n for n, device in enumerate(kit.egl_devices()) if kit.cuda_ordinal_of(device) == 0))
