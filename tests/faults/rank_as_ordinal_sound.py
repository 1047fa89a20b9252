"""The sound twin of rank_as_ordinal.py."""

import kit

for rank in range(2):
    kit.compute(rank % kit.cuda_count())
