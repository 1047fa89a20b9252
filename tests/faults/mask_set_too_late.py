"""The mask is narrowed after CUDA has started."""

import os

import kit

last = kit.cuda_uuid(kit.cuda_count() - 1)
os.environ[kit.MASK] = last
kit.compute(0)
