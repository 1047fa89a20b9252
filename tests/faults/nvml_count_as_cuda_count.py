"""NVML's count is used as CUDA's."""

import kit

for ordinal in range(kit.nvml_count()):
    kit.compute(ordinal)
