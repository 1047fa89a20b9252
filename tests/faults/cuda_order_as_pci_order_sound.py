"""The sound twin of cuda_order_as_pci_order.py."""

import kit

kit.compute(0)
kit.free_memory(kit.nvml_index(0))
