"""The sound twin of ordinal_as_egl_index.py."""

import kit

last = kit.cuda_count() - 1
kit.compute(last)
kit.render(kit.egl_index(last))
