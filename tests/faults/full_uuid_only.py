"""A UUID in the mask is looked up whole."""

import kit

for entry in kit.mask_entries() or []:
    assert entry.isdigit() or entry in kit.nvml_uuids()
kit.compute(0)
