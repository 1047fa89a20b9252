"""The sound twin of integer_only_parser.py."""

import kit

print(kit.mask_entries())
kit.compute(0)
