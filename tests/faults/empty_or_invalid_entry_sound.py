"""The sound twin of empty_or_invalid_entry.py."""

import kit

for ordinal in range(kit.cuda_count()):
    kit.compute(ordinal)
