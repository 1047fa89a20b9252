"""GL and CUDA share memory on every visible GPU, each on the EGL device that has its UUID."""

import ctypes
import random
import struct
from collections.abc import Iterator
from typing import Any

import pytest
from cuda.bindings import driver, runtime

from gpu_matrix.bindings import egl
from gpu_matrix.fixes.headless import headless_window
from gpu_matrix.suites.shared import cuda
from gpu_matrix.suites.shared.cuda import SIZE, ok
from gpu_matrix.suites.shared.gl_objects import Buffer, GlObject, Renderbuffer, Texture, mapped

GPUS = cuda.visible_uuids()
BINDINGS_MAJOR = runtime.CUDART_VERSION // 1000
DRIVER_MAJOR = ok(driver.cuDriverGetVersion()) // 1000
CONTENT = random.Random(0).randbytes(SIZE)
every_object = pytest.mark.parametrize("kind", [Buffer, Texture, Renderbuffer], ids=lambda kind: kind.__name__.lower())

# Thread i stores 3 * i + 1 in word i. The driver compiles PTX itself, so no toolkit is needed.
KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry fill(.param .u64 words) {
    .reg .u32 %index, %value;
    .reg .u64 %address;
    ld.param.u64 %address, [words];
    mov.u32 %index, %tid.x;
    mad.wide.u32 %address, %index, 4, %address;
    mad.lo.u32 %value, %index, 3, 1;
    st.u32 [%address], %value;
    ret;
}
\0"""


@pytest.fixture(scope="module", params=range(len(GPUS)), ids="ordinal{}".format)
def gl(request: pytest.FixtureRequest) -> Iterator[Any]:
    """Give pyglet's GL, with a GL context and a CUDA context on one ordinal's GPU."""
    ordinal = request.param
    with headless_window(egl.index_of(GPUS[ordinal])), cuda.cuda_context(ordinal):
        import pyglet.gl

        yield pyglet.gl


@every_object
def test_cuda_reads_what_gl_wrote(gl: Any, kind: type[GlObject]) -> None:
    with mapped(kind(gl, CONTENT)) as memory:
        assert cuda.read(memory) == CONTENT


@every_object
def test_gl_reads_what_cuda_wrote(gl: Any, kind: type[GlObject]) -> None:
    shared = kind(gl, bytes(SIZE))
    with mapped(shared) as memory:
        cuda.write(memory, CONTENT)
    assert shared.read() == CONTENT


@pytest.mark.skipif(
    BINDINGS_MAJOR > DRIVER_MAJOR,
    reason=f"cuda-bindings holds CUDA {BINDINGS_MAJOR}'s runtime, and this driver serves CUDA {DRIVER_MAJOR} at most",
)
@every_object
def test_the_runtime_api_registers(gl: Any, kind: type[GlObject]) -> None:
    shared = kind(gl, CONTENT)
    if isinstance(shared, Buffer):
        resource = ok(runtime.cudaGraphicsGLRegisterBuffer(shared.name, 0))
    else:
        resource = ok(runtime.cudaGraphicsGLRegisterImage(shared.name, shared.target, 0))
    assert int(resource)
    ok(runtime.cudaGraphicsUnregisterResource(resource))


@pytest.mark.skipif(cuda.SIMULATED, reason="a simulated GPU runs no kernels")
def test_a_kernel_writes_into_a_buffer(gl: Any) -> None:
    shared = Buffer(gl, bytes(SIZE))
    words = SIZE // 4
    module = ok(driver.cuModuleLoadData(KERNEL))
    fill = ok(driver.cuModuleGetFunction(module, b"fill"))
    with mapped(shared) as memory:
        arguments = ((int(memory),), (ctypes.c_void_p,))
        ok(driver.cuLaunchKernel(fill, 1, 1, 1, words, 1, 1, 0, 0, arguments, 0))
    assert struct.unpack(f"{words}I", shared.read()) == tuple(3 * index + 1 for index in range(words))
