"""The sound twin of nvml_count_as_cuda_count.py."""

import kit

for ordinal in range(kit.cuda_count()):
    kit.compute(ordinal)
