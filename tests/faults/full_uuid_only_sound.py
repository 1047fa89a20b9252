"""The sound twin of full_uuid_only.py."""

import kit

for entry in kit.mask_entries() or []:
    assert entry.isdigit() or any(uuid.startswith(entry) for uuid in kit.nvml_uuids())
kit.compute(0)
