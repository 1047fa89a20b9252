"""The mask's number is used as a graphics index."""

import kit

entries = kit.mask_entries()
kit.compute(0)
kit.render(int(entries[0]) if entries and entries[0].isdigit() else kit.egl_index(0))
