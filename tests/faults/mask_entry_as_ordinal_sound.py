"""The sound twin of mask_entry_as_ordinal.py."""

import kit

kit.compute(0)
