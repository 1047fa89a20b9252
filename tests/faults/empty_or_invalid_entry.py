"""Every entry of the mask is counted as a GPU."""

import kit

for ordinal in range(len(kit.mask_entries() or [0])):
    kit.compute(ordinal)
