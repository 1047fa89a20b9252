"""A context is made on ordinal 0 before the device is chosen."""

import kit

kit.compute(0)
kit.compute(kit.cuda_count() - 1)
