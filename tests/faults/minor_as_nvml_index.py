"""A minor number is used as an NVML index."""

import kit

kit.compute(0)
kit.free_memory(kit.minor_number(kit.nvml_index(0)))
