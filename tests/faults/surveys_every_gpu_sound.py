"""Reads every GPU's memory and lists every EGL device."""

import kit

print([kit.free_memory(index) for index in range(kit.nvml_count())], kit.egl_devices())
kit.compute(0)
