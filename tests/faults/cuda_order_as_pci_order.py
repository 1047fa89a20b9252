"""CUDA's numbers are taken for PCI order."""

import kit

entries = kit.mask_entries()
kit.compute(0)
kit.free_memory(int(entries[0]) if entries and entries[0].isdigit() else kit.nvml_index(0))
