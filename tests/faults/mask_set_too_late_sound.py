"""The sound twin of mask_set_too_late.py."""

import os

import kit

# The mask is changed for a child, and the parent goes on with the devices that it had.
last = kit.cuda_uuid(kit.cuda_count() - 1)
os.environ[kit.MASK] = last
kit.compute_in_child(last)
kit.compute(0)
