"""An entry that says nothing about CUDA is accepted, and it is software."""

import kit

devices = kit.egl_devices()
kit.compute(0)
kit.render(
    next(n for n, each in enumerate(devices) if not kit.has_cuda_extension(each) or kit.cuda_ordinal_of(each) == 0)
)
