"""The fault that gpu-matrix exists to find, made on purpose. A run that does not flag it has proved nothing."""

from gpu_matrix.fixtures import headless_window
from gpu_matrix.suites import gl_cuda


def test_renders_on_the_first_device_whatever_the_mask() -> None:
    # The first of our own GPUs, which is EGL device 0 unless the machine is shared.
    first = next(index for index, uuid in enumerate(gl_cuda.egl_uuids()) if uuid in gl_cuda.allocation())
    content, seen = bytes(range(256)) * (gl_cuda.SIZE // 256), bytearray(gl_cuda.SIZE)
    with headless_window(first), gl_cuda.cuda_context(0):
        import pyglet.gl

        with gl_cuda.mapped(gl_cuda.Buffer(pyglet.gl, content)) as memory:
            gl_cuda.copy(memory, seen, to_device=False)
    assert seen == content
