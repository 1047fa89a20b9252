"""The mask is sorted, so its order is lost."""

import os
import sys

import kit

entries = kit.mask_entries()
if entries and entries[0].isdigit() and not sys.argv[1:]:
    env = os.environ | {kit.MASK: ",".join(sorted(entries, key=int))}
    os.execve(sys.executable, [sys.executable, __file__, kit.cuda_uuid(0)], env)
kit.compute(0)
assert sys.argv[1:] in ([], [kit.cuda_uuid(0)])
