"""Each child gets its rank as its mask."""

import kit

for rank in range(min(kit.cuda_count(), 2)):
    kit.compute_in_child(str(rank))
