"""A CUDA ordinal is used as an NVML index."""

import kit

last = kit.cuda_count() - 1
kit.compute(last)
kit.free_memory(last)
