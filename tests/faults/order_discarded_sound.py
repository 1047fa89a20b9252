"""The sound twin of order_discarded.py."""

import os
import sys

import kit

entries = kit.mask_entries()
if entries and not sys.argv[1:]:
    os.execve(sys.executable, [sys.executable, __file__, kit.cuda_uuid(0)], os.environ | {kit.MASK: ",".join(entries)})
kit.compute(0)
assert sys.argv[1:] in ([], [kit.cuda_uuid(0)])
