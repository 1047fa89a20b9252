"""The sound twin of software_entry.py."""

import kit

devices = kit.egl_devices()
kit.compute(0)
kit.render(next(n for n, each in enumerate(devices) if kit.has_cuda_extension(each) and kit.cuda_ordinal_of(each) == 0))
