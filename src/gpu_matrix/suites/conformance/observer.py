"""Prints, as JSON, what the driver answers in this process's environment. The conformance suite runs it.

    observer.py SCENARIO UUID

A scenario is a function below. It makes contexts only on CUDA device 0 and on the GPU that has this UUID.
Most use ctypes alone, so that nothing stands between them and the driver.
"""

import ctypes
import json
import math
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_ssize_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from gpu_matrix.bindings import UUID_BYTES, egl, uuid_text
from gpu_matrix.bindings.vulkan import NoVulkan, first_among, physical_devices
from gpu_matrix.suites.shared.vulkan.device import Device

MASK = "CUDA_VISIBLE_DEVICES"
SUCCESS = "CUDA_SUCCESS"
UNTOUCHED = -77
BUFFER_BYTES = 256

CU_GL_DEVICE_LIST_ALL = 1
GL_ARRAY_BUFFER = 0x8892
GL_DEVICE_UUID = 0x9597
GL_DYNAMIC_DRAW = 0x88E8
GL_RENDERER = 0x1F01


def cuda(name: str, *arguments: Any) -> str:
    """Call CUDA, and return the name of its status. libcuda is not loaded until then."""
    library = ctypes.CDLL("libcuda.so.1")
    status = getattr(library, name)(*arguments)
    text = c_char_p()
    library.cuGetErrorName(status, byref(text))
    return (text.value or b"").decode()


def cuda_uuids() -> list[str]:
    found: list[str] = []
    raw = ctypes.create_string_buffer(UUID_BYTES)
    while cuda("cuDeviceGetUuid_v2", raw, len(found)) == SUCCESS:
        found.append(uuid_text(raw.raw))
    return found


def cuda_context(ordinal: int) -> None:
    context = c_void_p()
    cuda("cuDevicePrimaryCtxRetain", byref(context), ordinal)
    cuda("cuCtxSetCurrent", context)


def egl_device(gpu: str) -> egl.Device:
    return egl.devices()[egl.index_of(gpu)]


def ask_cuda_ordinal(device: c_void_p) -> list[Any]:
    """Return whether EGL gave the device's CUDA ordinal, what it wrote, and its error."""
    value = c_ssize_t(UNTOUCHED)
    returned = egl.call("eglQueryDeviceAttribEXT", device, egl.EGL_CUDA_DEVICE_NV, byref(value))
    written = "untouched" if value.value == UNTOUCHED else value.value
    return [bool(returned), written, hex(egl.last_error())]


def gl_context(device: egl.Device) -> c_void_p:
    """Make a GL context current, and return its display."""
    display: c_void_p = device.display()
    _, context = egl.create_context(display, {}, {})
    egl.require("eglMakeCurrent", display, None, None, context)
    return display


def gl_buffer(content: bytes = bytes(BUFFER_BYTES)) -> int:
    name = c_uint()
    egl.call("glGenBuffers", 1, byref(name))
    egl.call("glBindBuffer", GL_ARRAY_BUFFER, name)
    egl.call("glBufferData", GL_ARRAY_BUFFER, c_ssize_t(len(content)), content, GL_DYNAMIC_DRAW)
    return name.value


def register(buffer: int) -> str:
    return cuda("cuGraphicsGLRegisterBuffer", byref(c_void_p()), buffer, 0)


def _cuda_list() -> dict[str, Any]:
    count = c_int(-1)
    seen: dict[str, Any] = {}
    seen["before cuInit"] = cuda("cuDeviceGetCount", byref(count))
    seen["cuInit"] = cuda("cuInit", 0)
    seen["count"] = [cuda("cuDeviceGetCount", byref(count)), count.value]
    seen["cuda"] = cuda_uuids()
    return seen


def _nvml_count() -> int:
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    count = c_int(-1)
    nvml.nvmlInit_v2()
    nvml.nvmlDeviceGetCount_v2(byref(count))
    return count.value


def _egl_list() -> dict[str, Any]:
    seen: dict[str, Any] = {}
    for device in egl.devices():
        strings = [device.text(name) for name in (egl.EGL_EXTENSIONS, egl.EGL_VENDOR, egl.EGL_RENDERER_EXT)]
        if device.uuid and device.uuid not in seen and device.has_cuda_extension:
            seen[device.uuid] = {"strings": strings, "ordinal": ask_cuda_ordinal(device.handle)}
    return seen


def _current_gl() -> list[str]:
    raw = ctypes.create_string_buffer(UUID_BYTES)
    egl.call("glGetUnsignedBytei_vEXT", GL_DEVICE_UUID, 0, raw)
    return [uuid_text(raw.raw), egl.call("glGetString", GL_RENDERER, result=c_char_p)]


def _interop() -> list[Any]:
    count = c_int()
    ordinals = (c_int * 8)()
    status = cuda("cuGLGetDevices_v2", byref(count), ordinals, len(ordinals), CU_GL_DEVICE_LIST_ALL)
    listed = ordinals[: count.value] if status == SUCCESS else None
    return [status, listed, register(gl_buffer())]


def lists(gpu: str) -> dict[str, Any]:
    """Ask CUDA, NVML and EGL for their lists, then try interop unless that would use another GPU."""
    seen = _cuda_list()
    seen["nvml count"] = _nvml_count()
    seen["egl"] = _egl_list()
    visible = seen["cuda"]
    if gpu in visible or not visible:
        cuda_context(visible.index(gpu) if visible else 0)
        gl_context(egl_device(gpu))
        seen["gl"] = _current_gl()
        seen["interop"] = _interop()
    return seen


def _init_in_forked_child() -> int:
    pid = os.fork()
    if pid == 0:
        os._exit(ctypes.CDLL("libcuda.so.1").cuInit(0))
    _, status = os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(status)


def _after_hiding_every_gpu() -> list[Any]:
    os.environ[MASK] = ""
    return [_init_in_forked_child(), cuda("cuInit", 0), len(cuda_uuids())]


def frozen(gpu: str) -> list[Any]:
    """Change the mask after cuInit."""
    cuda("cuInit", 0)
    context = c_void_p(1)
    status = cuda("cuCtxGetCurrent", byref(context))
    return [status, context.value, *_after_hiding_every_gpu()]


def retried(gpu: str) -> list[str]:
    """Call cuInit again after it found no device."""
    os.environ[MASK] = ""
    first = cuda("cuInit", 0)
    os.environ[MASK] = gpu
    return [first, cuda("cuInit", 0)]


def queried(gpu: str) -> list[Any]:
    """Change the mask after asking EGL for a CUDA ordinal."""
    ask_cuda_ordinal(next(each.handle for each in egl.devices() if each.uuid == gpu and each.has_cuda_extension))
    return _after_hiding_every_gpu()


def rendered(gpu: str) -> bool:
    """Say whether making a GL context loads libcuda."""
    gl_context(egl_device(gpu))
    return "libcuda.so" in Path("/proc/self/maps").read_text()


def refusals(gpu: str) -> list[str]:
    """Register with no CUDA context, then an unknown buffer, then with no GL context."""
    cuda("cuInit", 0)
    display = gl_context(egl_device(gpu))
    buffer = gl_buffer()
    without_cuda = register(buffer)
    cuda_context(0)
    unknown = register(buffer + 100)
    egl.call("eglMakeCurrent", display, None, None, None)
    return [without_cuda, unknown, register(buffer)]


def _read_registered(resource: c_void_p) -> bytes:
    address = c_uint64()
    seen = ctypes.create_string_buffer(BUFFER_BYTES)
    cuda("cuGraphicsMapResources", 1, byref(resource), None)
    cuda("cuGraphicsResourceGetMappedPointer_v2", byref(address), byref(c_ssize_t()), resource)
    cuda("cuMemcpyDtoH_v2", seen, address, c_ssize_t(BUFFER_BYTES))
    return seen.raw


def _share_gl_buffer(device: egl.Device) -> str:
    """Return the error of registering with CUDA device 0, or else `copy` or `blank`, by whether the bytes arrive."""
    cuda("cuInit", 0)
    cuda_context(0)
    gl_context(device)
    content = bytes(range(BUFFER_BYTES))
    resource = c_void_p()
    status = cuda("cuGraphicsGLRegisterBuffer", byref(resource), gl_buffer(content), 0)
    if status != SUCCESS:
        return status
    return "copy" if _read_registered(resource) == content else "blank"


def crossed(gpu: str) -> str:
    """Share a GL buffer of this GPU's with CUDA device 0."""
    return _share_gl_buffer(egl_device(gpu))


def from_software(gpu: str) -> str | None:
    """Share a software renderer's GL buffer with CUDA device 0, if there is such a renderer."""
    for device in egl.devices():
        if "EGL_MESA_device_software" in device.extensions and device.works():
            return _share_gl_buffer(device)
    return None


def default_display(gpu: str) -> int | None:
    """Return the EGL index of the default display's device, if it has one. This makes no context."""
    display = egl.call("eglGetDisplay", None, result=c_void_p)
    device = c_void_p()
    if egl.call("eglInitialize", display, None, None):
        egl.call("eglQueryDisplayAttribEXT", display, egl.EGL_DEVICE_EXT, byref(device))
    handles = [each.handle.value for each in egl.devices()]
    return handles.index(device.value) if device.value in handles else None


def cuda_list(gpu: str) -> list[str]:
    """Return CUDA's list, and make no context."""
    cuda("cuInit", 0)
    return cuda_uuids()


def peers(gpu: str) -> list[list[int]]:
    """Return the ordinals whose memory each ordinal can reach."""

    def reaches(ordinal: int, other: int) -> bool:
        answer = c_int()
        cuda("cuDeviceCanAccessPeer", byref(answer), ordinal, other)
        return bool(answer.value)

    ordinals = range(len(cuda_list(gpu)))
    return [[other for other in ordinals if reaches(ordinal, other)] for ordinal in ordinals]


def graphics_lists(gpu: str) -> dict[str, list[str | None]]:
    """Return the UUIDs in EGL's list and in Vulkan's, which is empty if there is no Vulkan."""
    try:
        in_vulkan: list[str | None] = [device.uuid for device in physical_devices()]
    except NoVulkan:
        in_vulkan = []
    return {"egl": [device.uuid for device in egl.devices()], "vulkan": in_vulkan}


def crossed_vulkan(gpu: str) -> str:
    """Share a Vulkan buffer of this GPU's with CUDA device 0. The answers are those of `crossed`."""
    # Imported here, since cuda.bindings must not stand between the other scenarios and the driver.
    from gpu_matrix.suites.shared import cuda as bindings
    from gpu_matrix.suites.shared.vulkan.objects import Buffer

    content = bytes(range(256)) * (bindings.SIZE // 256)
    buffer = Buffer(Device(first_among([gpu])))
    buffer.write(content)
    bindings.use_device(0)
    try:
        with buffer.mapped() as memory:
            return "copy" if bindings.read(memory) == content else "blank"
    except RuntimeError as error:
        return str(error)


def attributes(gpu: str) -> list[dict[str, int | str]]:
    """Return each ordinal's attributes by name, with the error for one that is refused. This makes no context."""
    from cuda.bindings.driver import CUdevice_attribute

    ordinals = range(len(cuda_list(gpu)))
    return [_ask_each(CUdevice_attribute, "cuDeviceGetAttribute", c_int(), ordinal) for ordinal in ordinals]


def limits(gpu: str) -> dict[str, int | str]:
    """Return the limits of a new context."""
    from cuda.bindings.driver import CUlimit

    cuda("cuInit", 0)
    cuda_context(0)
    return _ask_each(CUlimit, "cuCtxGetLimit", c_size_t())


def _ask_each(enumeration: Any, getter: str, output: Any, *arguments: int) -> dict[str, int | str]:
    answers = {}
    for name, number in enumeration.__members__.items():
        status = cuda(getter, byref(output), int(number), *arguments)
        short_name = name.removeprefix("CU_DEVICE_ATTRIBUTE_").removeprefix("CU_LIMIT_")
        answers[short_name] = output.value if status == SUCCESS else status
    return answers


def gl_context_size(gpu: str) -> int | None:
    """Return the MiB with which NVML lists a process that has one GL context, if it lists this process."""
    import pynvml

    gl_context(egl_device(gpu))
    egl.call("glFinish")
    pynvml.nvmlInit()
    for process in pynvml.nvmlDeviceGetGraphicsRunningProcesses(pynvml.nvmlDeviceGetHandleByUUID(gpu)):
        if process.pid == os.getpid() and process.usedGpuMemory:
            return math.ceil(int(process.usedGpuMemory) / (1 << 20))
    return None


SCENARIOS: list[Callable[[str], Any]] = [
    lists,
    frozen,
    retried,
    queried,
    rendered,
    refusals,
    crossed,
    from_software,
    default_display,
    cuda_list,
    peers,
    graphics_lists,
    crossed_vulkan,
    attributes,
    limits,
    gl_context_size,
]


def main(name: str, gpu: str) -> None:
    [scenario] = [each for each in SCENARIOS if each.__name__ == name]
    answer = scenario(gpu)
    print(f"\n{json.dumps(answer)}")  # on a line of its own, since drivers print too


if __name__ == "__main__":
    main(*sys.argv[1:])
