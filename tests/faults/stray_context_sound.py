"""The sound twin of stray_context.py."""

import kit

kit.compute(kit.cuda_count() - 1)
