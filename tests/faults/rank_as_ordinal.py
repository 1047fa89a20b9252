"""Each of two ranks takes its rank as its ordinal."""

import kit

for rank in range(2):
    kit.compute(rank)
