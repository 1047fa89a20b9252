"""What the graphics suites share: CUDA calls that raise, and GL objects whose bytes can be set and read."""

import ctypes
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cuda.bindings import driver

from gpu_matrix.suites.observer import egl_devices

WIDTH, HEIGHT = 16, 8
ROW_BYTES = 4 * WIDTH
SIZE = ROW_BYTES * HEIGHT


def ok(reply: tuple[Any, ...]) -> Any:
    """The outputs of a cuda-python call, which must have succeeded."""
    status, *outputs = reply
    if status:
        raise RuntimeError(status.name)
    return outputs[0] if len(outputs) == 1 else outputs


def visible_uuids() -> list[str]:
    if driver.cuInit(0)[0] == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        return []
    return [f"GPU-{uuid.UUID(bytes=ok(driver.cuDeviceGetUuid(n)).bytes)}" for n in range(ok(driver.cuDeviceGetCount()))]


def egl_uuids() -> list[str | None]:
    return [its_uuid for its_uuid, _ in egl_devices()]


def allocation() -> list[str]:
    return os.environ["GPU_MATRIX_ALLOCATION"].split(",")


@contextmanager
def cuda_context(ordinal: int) -> Iterator[None]:
    ok(driver.cuInit(0))
    ok(driver.cuCtxSetCurrent(ok(driver.cuDevicePrimaryCtxRetain(ordinal))))
    try:
        yield
    finally:
        driver.cuDevicePrimaryCtxRelease(ordinal)


def _new(generate: Any) -> int:
    name = ctypes.c_uint()
    generate(1, ctypes.byref(name))
    return name.value


class Buffer:
    target = None

    def __init__(self, gl: Any, content: bytes) -> None:
        self.gl, self.name = gl, _new(gl.glGenBuffers)
        gl.glBindBuffer(gl.GL_ARRAY_BUFFER, self.name)
        gl.glBufferData(gl.GL_ARRAY_BUFFER, SIZE, content, gl.GL_DYNAMIC_DRAW)

    def read(self) -> bytes:
        self.gl.glGetBufferSubData(self.gl.GL_ARRAY_BUFFER, 0, SIZE, out := ctypes.create_string_buffer(SIZE))
        return out.raw


class Texture:
    def __init__(self, gl: Any, content: bytes) -> None:
        self.gl, self.name, self.target = gl, _new(gl.glGenTextures), gl.GL_TEXTURE_2D
        gl.glBindTexture(self.target, self.name)
        gl.glTexParameteri(self.target, gl.GL_TEXTURE_MIN_FILTER, gl.GL_NEAREST)
        gl.glTexImage2D(self.target, 0, gl.GL_RGBA8, WIDTH, HEIGHT, 0, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, content)

    def read(self) -> bytes:
        gl, out = self.gl, ctypes.create_string_buffer(SIZE)
        gl.glGetTexImage(self.target, 0, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, out)
        return out.raw


class Renderbuffer:
    """Filled by drawing a texture into it."""

    def __init__(self, gl: Any, content: bytes) -> None:
        self.gl, self.name, self.target = gl, _new(gl.glGenRenderbuffers), gl.GL_RENDERBUFFER
        gl.glBindRenderbuffer(self.target, self.name)
        gl.glRenderbufferStorage(self.target, gl.GL_RGBA8, WIDTH, HEIGHT)
        source, framebuffer = Texture(gl, content), _new(gl.glGenFramebuffers)
        gl.glBindFramebuffer(gl.GL_READ_FRAMEBUFFER, _new(gl.glGenFramebuffers))
        gl.glFramebufferTexture2D(gl.GL_READ_FRAMEBUFFER, gl.GL_COLOR_ATTACHMENT0, source.target, source.name, 0)
        gl.glBindFramebuffer(gl.GL_DRAW_FRAMEBUFFER, framebuffer)
        gl.glFramebufferRenderbuffer(gl.GL_DRAW_FRAMEBUFFER, gl.GL_COLOR_ATTACHMENT0, self.target, self.name)
        gl.glBlitFramebuffer(0, 0, WIDTH, HEIGHT, 0, 0, WIDTH, HEIGHT, gl.GL_COLOR_BUFFER_BIT, gl.GL_NEAREST)
        gl.glBindFramebuffer(gl.GL_READ_FRAMEBUFFER, framebuffer)

    def read(self) -> bytes:
        gl, out = self.gl, ctypes.create_string_buffer(SIZE)
        gl.glReadPixels(0, 0, WIDTH, HEIGHT, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, out)
        return out.raw


GlObject = Buffer | Texture | Renderbuffer


@contextmanager
def mapped(shared: GlObject) -> Iterator[Any]:
    """A device pointer for a buffer, and an array for an image."""
    if shared.target is None:
        resource = ok(driver.cuGraphicsGLRegisterBuffer(shared.name, 0))
    else:
        resource = ok(driver.cuGraphicsGLRegisterImage(shared.name, shared.target, 0))
    ok(driver.cuGraphicsMapResources(1, resource, 0))
    if shared.target is None:
        yield ok(driver.cuGraphicsResourceGetMappedPointer(resource))[0]
    else:
        yield ok(driver.cuGraphicsSubResourceGetMappedArray(resource, 0, 0))
    ok(driver.cuGraphicsUnmapResources(1, resource, 0))
    ok(driver.cuGraphicsUnregisterResource(resource))


def copy(device: Any, host: bytearray, *, to_device: bool) -> None:
    plan, kinds = driver.CUDA_MEMCPY2D(), driver.CUmemorytype
    plan.WidthInBytes, plan.Height, plan.srcPitch, plan.dstPitch = ROW_BYTES, HEIGHT, ROW_BYTES, ROW_BYTES
    device_side, host_side = ("dst", "src") if to_device else ("src", "dst")
    is_array = isinstance(device, driver.CUarray)
    setattr(plan, f"{device_side}MemoryType", kinds.CU_MEMORYTYPE_ARRAY if is_array else kinds.CU_MEMORYTYPE_DEVICE)
    setattr(plan, f"{device_side}{'Array' if is_array else 'Device'}", device)
    setattr(plan, f"{host_side}MemoryType", kinds.CU_MEMORYTYPE_HOST)
    setattr(plan, f"{host_side}Host", ctypes.addressof(ctypes.c_char.from_buffer(host)))
    ok(driver.cuMemcpy2D(plan))
