"""The sound twin of child_mask_replaces_parent.py."""

import kit

for rank in range(min(kit.cuda_count(), 2)):
    kit.compute_in_child((kit.mask_entries() or "01")[rank])
