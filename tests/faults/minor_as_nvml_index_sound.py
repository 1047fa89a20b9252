"""The sound twin of minor_as_nvml_index.py."""

import kit

minors = [kit.minor_number(index) for index in range(kit.nvml_count())]
kit.compute(0)
kit.free_memory(minors.index(kit.minor_number(kit.nvml_index(0))))
