"""The mask's entry is used as a CUDA ordinal."""

import kit

kit.compute(int((kit.mask_entries() or [0])[0]))
