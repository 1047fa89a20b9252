"""EGL's calls, its list of devices, and OpenGL contexts on them. A test compares the constants with EGL's headers."""

from __future__ import annotations

import ctypes
import functools
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p

from gpu_matrix.bindings import UUID_BYTES, uuid_text
from gpu_matrix.errors import HostError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EGL_BLUE_SIZE = 0x3022
EGL_CONTEXT_MAJOR_VERSION = 0x3098
EGL_CONTEXT_MINOR_VERSION = 0x30FB
EGL_CUDA_DEVICE_NV = 0x323A
EGL_DEVICE_EXT = 0x322C
EGL_DEVICE_UUID_EXT = 0x335C
EGL_EXTENSIONS = 0x3055
EGL_GREEN_SIZE = 0x3023
EGL_HEIGHT = 0x3056
EGL_NONE = 0x3038
EGL_OPENGL_API = 0x30A2
EGL_OPENGL_BIT = 8
EGL_PBUFFER_BIT = 1
EGL_PLATFORM_DEVICE_EXT = 0x313F
EGL_RED_SIZE = 0x3024
EGL_RENDERABLE_TYPE = 0x3040
EGL_RENDERER_EXT = 0x335F
EGL_SURFACE_TYPE = 0x3033
EGL_VENDOR = 0x3053
EGL_WIDTH = 0x3057


@functools.cache
def _loader() -> ctypes.CDLL:
    library = ctypes.CDLL("libEGL.so.1")
    library.eglGetProcAddress.restype = c_void_p
    return library


def call(name: str, *arguments: Any, result: Any = c_uint) -> Any:
    """Call any EGL or GL function. The result is None if no vendor has it. Raises OSError if there is no loader."""
    address = _loader().eglGetProcAddress(name.encode())
    if not address:
        return None
    value = ctypes.CFUNCTYPE(result)(address)(*arguments)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return c_void_p(value) if result is c_void_p else value


def last_error() -> int:
    """Return the last call's error. Going through `call` would clear it, with the look-up."""
    return int(_loader().eglGetError())


def require(name: str, *arguments: Any, result: Any = c_uint) -> Any:
    """Call an EGL function that returns zero when it fails, and must not."""
    value = call(name, *arguments, result=result)
    if not value:
        raise HostError(f"{name} failed with EGL error {last_error():#x}. `gpu-matrix devices` may say why.")
    return value


def attributes(values: dict[int, int]) -> Any:
    """Return a list of attributes as EGL takes it."""
    words = [word for pair in values.items() for word in pair]
    return (c_int * (len(words) + 1))(*words, EGL_NONE)


class Device:
    """An entry of EGL's list."""

    def __init__(self, handle: c_void_p) -> None:
        self.handle = handle
        self.extensions = (self.text(EGL_EXTENSIONS) or "").split()
        self.has_cuda_extension = "EGL_NV_device_cuda" in self.extensions
        self.uuid = self._ask_uuid() if "EGL_EXT_device_persistent_id" in self.extensions else None

    def _ask_uuid(self) -> str | None:
        raw = ctypes.create_string_buffer(UUID_BYTES)
        if call("eglQueryDeviceBinaryEXT", self.handle, EGL_DEVICE_UUID_EXT, UUID_BYTES, raw, byref(c_int())):
            return uuid_text(raw.raw)
        return None

    def text(self, name: int) -> str | None:
        """Return one of its strings, such as EGL_VENDOR."""
        text: str | None = call("eglQueryDeviceStringEXT", self.handle, name, result=c_char_p)
        return text

    def display(self) -> Any:
        """Return its display, which may not have been initialised."""
        return call("eglGetPlatformDisplayEXT", EGL_PLATFORM_DEVICE_EXT, self.handle, None, result=c_void_p)

    def works(self) -> bool:
        """Try to initialise its display."""
        return bool(call("eglInitialize", self.display(), None, None))


def devices() -> list[Device]:
    """Return EGL's list."""
    count = c_int()
    call("eglQueryDevicesEXT", 0, None, byref(count))
    handles = (c_void_p * count.value)()
    call("eglQueryDevicesEXT", len(handles), handles, byref(count))
    return [Device(c_void_p(handle)) for handle in handles[: count.value]]


def index_of(gpu: str) -> int:
    """Return the EGL index of the GPU that has this UUID.

    A GPU can be listed more than once. As in discovery, the best entry is one that works, and then one that has
    CUDA's extension.
    """
    listed = devices()
    indices = [index for index, device in enumerate(listed) if device.uuid == gpu]
    if not indices:
        raise LookupError(f"EGL does not list {gpu}")
    indices.sort(key=lambda index: not listed[index].has_cuda_extension)
    return next((index for index in indices if listed[index].works()), indices[0])


def create_context(display: c_void_p, of_config: dict[int, int], of_context: dict[int, int]) -> tuple[Any, Any]:
    """Initialise the display, and return an off-screen OpenGL config and a context that have these attributes."""
    require("eglInitialize", display, None, None)
    wanted = attributes({EGL_SURFACE_TYPE: EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE: EGL_OPENGL_BIT} | of_config)
    config = c_void_p()
    require("eglChooseConfig", display, wanted, byref(config), 1, byref(c_int()))
    require("eglBindAPI", EGL_OPENGL_API)
    return config, require("eglCreateContext", display, config, None, attributes(of_context), result=c_void_p)
