"""The fault that gpu-matrix exists to find, made on purpose. A run that does not flag it has proved nothing."""

from gpu_matrix.bindings import egl
from gpu_matrix.fixes.headless import headless_window
from gpu_matrix.suites.shared import cuda, gl_objects


def test_renders_on_the_first_device_whatever_the_mask() -> None:
    # The first of our own GPUs, which is EGL device 0 unless the machine is shared.
    first = next(device.uuid for device in egl.devices() if device.uuid and device.uuid in cuda.allocation())
    content = bytes(range(256)) * (cuda.SIZE // 256)
    with headless_window(egl.index_of(first)), cuda.cuda_context(0):
        import pyglet.gl

        with gl_objects.mapped(gl_objects.Buffer(pyglet.gl, content)) as memory:
            assert cuda.read(memory) == content
