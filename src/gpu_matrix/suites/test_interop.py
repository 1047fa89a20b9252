"""GL and CUDA share memory on every visible GPU, each on the EGL device that has its UUID."""

import ctypes
import os
import random
import struct
from collections.abc import Iterator
from typing import Any

import pytest
from cuda.bindings import driver, runtime

from gpu_matrix.fixtures import headless_window
from gpu_matrix.suites import gl_cuda
from gpu_matrix.suites.gl_cuda import SIZE, Buffer, GlObject, Renderbuffer, Texture, ok

GPUS = gl_cuda.visible_uuids()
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
    with headless_window(gl_cuda.egl_uuids().index(GPUS[request.param])), gl_cuda.cuda_context(request.param):
        import pyglet.gl

        yield pyglet.gl


@every_object
def test_cuda_reads_what_gl_wrote(gl: Any, kind: type[GlObject]) -> None:
    seen = bytearray(SIZE)
    with gl_cuda.mapped(kind(gl, CONTENT)) as memory:
        gl_cuda.copy(memory, seen, to_device=False)
    assert seen == CONTENT


@every_object
def test_gl_reads_what_cuda_wrote(gl: Any, kind: type[GlObject]) -> None:
    shared = kind(gl, bytes(SIZE))
    with gl_cuda.mapped(shared) as memory:
        gl_cuda.copy(memory, bytearray(CONTENT), to_device=True)
    assert shared.read() == CONTENT


@every_object
def test_the_runtime_api_registers(gl: Any, kind: type[GlObject]) -> None:
    shared = kind(gl, CONTENT)
    if shared.target is None:
        resource = ok(runtime.cudaGraphicsGLRegisterBuffer(shared.name, 0))
    else:
        resource = ok(runtime.cudaGraphicsGLRegisterImage(shared.name, shared.target, 0))
    assert int(resource)
    ok(runtime.cudaGraphicsUnregisterResource(resource))


@pytest.mark.skipif("GPU_MATRIX_SIMULATED" in os.environ, reason="a simulated GPU runs no kernels")
def test_a_kernel_writes_into_a_buffer(gl: Any) -> None:
    shared, words = Buffer(gl, bytes(SIZE)), SIZE // 4
    fill = ok(driver.cuModuleGetFunction(ok(driver.cuModuleLoadData(KERNEL)), b"fill"))
    with gl_cuda.mapped(shared) as memory:
        ok(driver.cuLaunchKernel(fill, 1, 1, 1, words, 1, 1, 0, 0, ((int(memory),), (ctypes.c_void_p,)), 0))
    assert struct.unpack(f"{words}I", shared.read()) == tuple(3 * index + 1 for index in range(words))
