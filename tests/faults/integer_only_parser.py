"""The mask is parsed as integers."""

import kit

print([int(entry) for entry in kit.mask_entries() or []])
kit.compute(0)
