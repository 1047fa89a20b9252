"""A CUDA ordinal is used as a graphics index."""

import kit

last = kit.cuda_count() - 1
kit.compute(last)
kit.render(last)
