"""The sound twin of ordinal_as_nvml_index.py."""

import kit

last = kit.cuda_count() - 1
kit.compute(last)
kit.free_memory(kit.nvml_index(last))
