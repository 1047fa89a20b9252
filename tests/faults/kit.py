"""The driver calls that the programs here share. ctypes keeps each cell quick."""

import ctypes
import os
import subprocess
import sys
import uuid
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p

MASK = "CUDA_VISIBLE_DEVICES"
_cuda, _nvml = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnvidia-ml.so.1")
_raw = ctypes.create_string_buffer(96)


def check(status):
    if status:
        raise RuntimeError(f"the driver said {status}")


def mask_entries():
    return os.environ[MASK].split(",") if MASK in os.environ else None


def cuda_count():
    count = c_int()
    return 0 if _cuda.cuInit(0) or _cuda.cuDeviceGetCount(byref(count)) else count.value


def cuda_uuid(ordinal):
    check(_cuda.cuInit(0) or _cuda.cuDeviceGetUuid(_raw, ordinal))
    return f"GPU-{uuid.UUID(bytes=_raw.raw[:16])}"


def compute(ordinal):
    check(_cuda.cuInit(0) or _cuda.cuDevicePrimaryCtxRetain(byref(c_void_p()), ordinal))


def compute_in_child(mask):
    code = "import kit; kit.compute(0)"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {MASK: mask}, cwd=os.path.dirname(__file__), check=True
    )


def nvml_count():
    check(_nvml.nvmlInit_v2() or _nvml.nvmlDeviceGetCount_v2(byref(count := c_uint())))
    return count.value


def _nvml_handle(index):
    check(_nvml.nvmlInit_v2() or _nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(handle := c_void_p())))
    return handle


def nvml_uuids():
    return [
        _nvml.nvmlDeviceGetUUID(_nvml_handle(index), _raw, 96) or _raw.value.decode() for index in range(nvml_count())
    ]


def nvml_index(ordinal):
    return nvml_uuids().index(cuda_uuid(ordinal))


def minor_number(index):
    check(_nvml.nvmlDeviceGetMinorNumber(_nvml_handle(index), byref(minor := c_uint())))
    return minor.value


def free_memory(index):
    check(_nvml.nvmlDeviceGetMemoryInfo(_nvml_handle(index), memory := (c_size_t * 3)()))
    return memory[1]


def egl(name, *arguments, result=c_uint):
    library = ctypes.CDLL("libEGL.so.1")
    library.eglGetProcAddress.restype = c_void_p
    return ctypes.CFUNCTYPE(result)(library.eglGetProcAddress(name.encode()))(*arguments)


def egl_devices():
    egl("eglQueryDevicesEXT", 64, devices := (c_void_p * 64)(), byref(count := c_int()))
    return [c_void_p(device) for device in devices[: count.value]]


def has_cuda_extension(device):
    return b"EGL_NV_device_cuda" in egl("eglQueryDeviceStringEXT", device, 0x3055, result=c_char_p)


def cuda_ordinal_of(device):
    return value.value if egl("eglQueryDeviceAttribEXT", device, 0x323A, byref(value := ctypes.c_ssize_t())) else None


def egl_index(ordinal):
    return [cuda_ordinal_of(device) for device in egl_devices()].index(ordinal)


def render(index):
    display = c_void_p(egl("eglGetPlatformDisplayEXT", 0x313F, egl_devices()[index], None, result=c_void_p))
    egl("eglInitialize", display, None, None)
    egl(
        "eglChooseConfig",
        display,
        (c_int * 5)(0x3033, 1, 0x3040, 8, 0x3038),
        byref(config := c_void_p()),
        1,
        byref(c_int()),
    )
    egl("eglBindAPI", 0x30A2)
    check(not egl("eglCreateContext", display, config, None, None, result=c_void_p))
