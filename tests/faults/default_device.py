"""Graphics takes its default device."""

import os

import kit

kit.compute(0)
kit.render(int(os.environ.get("EGL_DEVICE_ID", 0)))
