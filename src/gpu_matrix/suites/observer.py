"""Prints, as JSON, what the driver answers in this process's environment. The conformance suite runs it.

    observer.py lists UUID      CUDA's, NVML's and EGL's answers, with contexts on that GPU only
    observer.py SCENARIO UUID   one of the start-up scenarios below

It uses ctypes alone, so that nothing stands between it and the driver.
"""

import ctypes
import json
import os
import sys
import uuid
from ctypes import byref, c_char_p, c_int, c_ssize_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

MASK = "CUDA_VISIBLE_DEVICES"
EGL_NONE, EGL_SURFACE_TYPE, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_OPENGL_API = 0x3038, 0x3033, 0x3040, 8, 0x30A2
EGL_VENDOR, EGL_EXTENSIONS, EGL_RENDERER, EGL_UUID, EGL_CUDA_DEVICE, EGL_PLATFORM_DEVICE = (
    0x3053,
    0x3055,
    0x335F,
    0x335C,
    0x323A,
    0x313F,
)
GL_RENDERER, GL_UUID, GL_ARRAY_BUFFER, GL_DYNAMIC_DRAW = 0x1F01, 0x9597, 0x8892, 0x88E8
UNTOUCHED = -77
EGL = ctypes.CDLL("libEGL.so.1")


def cuda(name: str, *arguments: Any) -> str:
    library, text = ctypes.CDLL("libcuda.so.1"), c_char_p()
    library.cuGetErrorName(getattr(library, name)(*arguments), byref(text))
    return (text.value or b"").decode()


def egl(name: str, *arguments: Any, result: Any = c_uint) -> Any:
    """Any EGL or GL function."""
    EGL.eglGetProcAddress.restype = c_void_p
    value = ctypes.CFUNCTYPE(result)(EGL.eglGetProcAddress(name.encode()))(*arguments)
    return value.decode() if isinstance(value, bytes) else c_void_p(value) if result is c_void_p else value


def as_uuid(raw: Any) -> str:
    return f"GPU-{uuid.UUID(bytes=raw.raw)}"


def cuda_uuids() -> list[str]:
    raw, found = ctypes.create_string_buffer(16), list[str]()
    while cuda("cuDeviceGetUuid_v2", raw, len(found)) == "CUDA_SUCCESS":
        found.append(as_uuid(raw))
    return found


def egl_devices() -> list[tuple[str | None, c_void_p]]:
    handles, count, raw = (c_void_p * 256)(), c_int(), ctypes.create_string_buffer(16)
    egl("eglQueryDevicesEXT", len(handles), handles, byref(count))
    devices = map(c_void_p, handles[: count.value])
    return [
        (as_uuid(raw) if egl("eglQueryDeviceBinaryEXT", each, EGL_UUID, 16, raw, byref(c_int())) else None, each)
        for each in devices
    ]


def cuda_ordinal(device: c_void_p) -> list[Any]:
    value = c_ssize_t(UNTOUCHED)
    returned = egl("eglQueryDeviceAttribEXT", device, EGL_CUDA_DEVICE, byref(value))
    return [bool(returned), "untouched" if value.value == UNTOUCHED else value.value, hex(EGL.eglGetError())]


def gl_context(gpu: str) -> c_void_p:
    device = next(device for its_uuid, device in egl_devices() if its_uuid == gpu)
    display: c_void_p = egl("eglGetPlatformDisplayEXT", EGL_PLATFORM_DEVICE, device, None, result=c_void_p)
    config, wanted = c_void_p(), (c_int * 5)(EGL_SURFACE_TYPE, 1, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE)
    egl("eglInitialize", display, None, None)
    egl("eglChooseConfig", display, wanted, byref(config), 1, byref(c_int()))
    egl("eglBindAPI", EGL_OPENGL_API)
    if not egl(
        "eglMakeCurrent", display, None, None, egl("eglCreateContext", display, config, None, None, result=c_void_p)
    ):
        raise RuntimeError(f"no GL context on {gpu}")
    return display


def cuda_context(ordinal: int) -> None:
    cuda("cuDevicePrimaryCtxRetain", byref(context := c_void_p()), ordinal)
    cuda("cuCtxSetCurrent", context)


def gl_buffer() -> int:
    egl("glGenBuffers", 1, byref(name := c_uint()))
    egl("glBindBuffer", GL_ARRAY_BUFFER, name)
    egl("glBufferData", GL_ARRAY_BUFFER, c_ssize_t(256), None, GL_DYNAMIC_DRAW)
    return name.value


def register(buffer: int) -> str:
    return cuda("cuGraphicsGLRegisterBuffer", byref(c_void_p()), buffer, 0)


def lists(gpu: str) -> dict[str, Any]:
    count, nvml = c_int(-1), ctypes.CDLL("libnvidia-ml.so.1")
    seen: dict[str, Any] = {"before cuInit": cuda("cuDeviceGetCount", byref(count)), "cuInit": cuda("cuInit", 0)}
    seen |= {"count": [cuda("cuDeviceGetCount", byref(count)), count.value], "cuda": cuda_uuids()}
    nvml.nvmlInit_v2()
    nvml.nvmlDeviceGetCount_v2(byref(count))
    seen["nvml count"], seen["egl"] = count.value, {}
    for its_uuid, device in reversed(egl_devices()):
        strings = [
            egl("eglQueryDeviceStringEXT", device, each, result=c_char_p)
            for each in (EGL_EXTENSIONS, EGL_VENDOR, EGL_RENDERER)
        ]
        if its_uuid and "EGL_NV_device_cuda" in strings[0]:
            seen["egl"][its_uuid] = {"strings": strings, "ordinal": cuda_ordinal(device)}
    if gpu in seen["cuda"] or not seen["cuda"]:
        cuda_context(seen["cuda"].index(gpu) if seen["cuda"] else 0)
        gl_context(gpu)
        egl("glGetUnsignedBytei_vEXT", GL_UUID, 0, raw := ctypes.create_string_buffer(16))
        status = cuda("cuGLGetDevices_v2", byref(count), found := (c_int * 8)(), 8, 1)
        seen["gl"] = [as_uuid(raw), egl("glGetString", GL_RENDERER, result=c_char_p)]
        seen["interop"] = [status, found[: count.value] if status == "CUDA_SUCCESS" else None, register(gl_buffer())]
    return seen


def _init_in_forked_child() -> int:
    if (pid := os.fork()) == 0:
        os._exit(ctypes.CDLL("libcuda.so.1").cuInit(0))
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _after_hiding_every_gpu() -> list[Any]:
    os.environ[MASK] = ""
    return [_init_in_forked_child(), cuda("cuInit", 0), len(cuda_uuids())]


def frozen(gpu: str) -> list[Any]:
    cuda("cuInit", 0)
    return [cuda("cuCtxGetCurrent", byref(context := c_void_p(1))), context.value, *_after_hiding_every_gpu()]


def retried(gpu: str) -> list[str]:
    os.environ[MASK] = ""
    first = cuda("cuInit", 0)
    os.environ[MASK] = gpu
    return [first, cuda("cuInit", 0)]


def queried(gpu: str) -> list[Any]:
    cuda_ordinal(next(device for its_uuid, device in egl_devices() if its_uuid == gpu))
    return _after_hiding_every_gpu()


def rendered(gpu: str) -> bool:
    gl_context(gpu)
    return "libcuda.so" in Path("/proc/self/maps").read_text()


def refusals(gpu: str) -> list[str]:
    cuda("cuInit", 0)
    display, buffer = gl_context(gpu), gl_buffer()
    without_cuda = register(buffer)
    cuda_context(0)
    unknown = register(buffer + 100)
    egl("eglMakeCurrent", display, None, None, None)
    return [without_cuda, unknown, register(buffer)]


def crossed(gpu: str) -> str:
    cuda("cuInit", 0)
    cuda_context(0)
    gl_context(gpu)
    return register(gl_buffer())


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
