"""Vulkan's calls, and its list of devices."""

from __future__ import annotations

import ctypes
import functools
from ctypes import byref, c_int, c_uint32, c_void_p

from gpu_matrix.bindings import uuid_text
from gpu_matrix.bindings.vulkan import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NVIDIA_VENDOR_ID = 0x10DE


class NoVulkan(Exception):
    """This machine cannot list Vulkan's devices, or lacks the one that is wanted."""


@functools.cache
def _loader() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libvulkan.so.1")
    except OSError as error:
        raise NoVulkan(
            f"Vulkan's loader is missing ({error}). On Debian or Ubuntu: apt-get install libvulkan1"
        ) from None


def _pointers(arguments: tuple[Any, ...]) -> list[Any]:
    """Vulkan takes every structure by its address."""
    return [byref(each) if isinstance(each, ctypes.Structure) else each for each in arguments]


def _check(name: str, result: int) -> None:
    if result:
        raise RuntimeError(f"{name} gave VkResult {result}")


def do(name: str, *arguments: Any) -> None:
    """Call a core function that returns nothing."""
    getattr(_loader(), name)(*_pointers(arguments))


def call(name: str, *arguments: Any) -> None:
    """Call a core function, which must succeed."""
    _check(name, getattr(_loader(), name)(*_pointers(arguments)))


def create(name: str, *arguments: Any) -> c_void_p:
    """Call a core function that makes an object, and return its handle."""
    made = c_void_p()
    call(name, *arguments, None, byref(made))
    return made


def call_extension(name: str, device: c_void_p, *arguments: Any) -> None:
    """Call a function of one of the device's extensions, which must succeed."""
    look_up = _loader().vkGetDeviceProcAddr
    look_up.restype = c_void_p
    _check(name, ctypes.CFUNCTYPE(c_int)(look_up(device, name.encode()))(device, *_pointers(arguments)))


class PhysicalDevice:
    """An entry of Vulkan's list."""

    def __init__(self, handle: c_void_p) -> None:
        ids = abi.VkPhysicalDeviceIDProperties()
        answer = abi.VkPhysicalDeviceProperties2(pNext=ids)
        do("vkGetPhysicalDeviceProperties2", handle, answer)
        self.handle = handle
        self.uuid = uuid_text(bytes(ids.deviceUUID))
        self.is_nvidias: bool = answer.properties.vendorID == NVIDIA_VENDOR_ID

    def exports_semaphores(self) -> bool:
        """Say whether a semaphore can be given to CUDA."""
        question = abi.VkPhysicalDeviceExternalSemaphoreInfo(
            handleType=abi.VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT
        )
        answer = abi.VkExternalSemaphoreProperties()
        do("vkGetPhysicalDeviceExternalSemaphoreProperties", self.handle, question, answer)
        return bool(answer.externalSemaphoreFeatures & abi.VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT)

    def memory_type(self, allowed: int, wanted_flags: int) -> int:
        """Return the first memory type that is among the `allowed` bits and has all of these flags."""
        properties = abi.VkPhysicalDeviceMemoryProperties()
        do("vkGetPhysicalDeviceMemoryProperties", self.handle, properties)
        for index in range(properties.memoryTypeCount):
            if allowed & 1 << index and properties.memoryTypes[index].propertyFlags & wanted_flags == wanted_flags:
                return index
        raise RuntimeError(f"{self.uuid} has no memory with the flags {wanted_flags:#x}")


@functools.cache
def physical_devices() -> list[PhysicalDevice]:
    """Return Vulkan's list. Its instance lasts as long as the process."""
    application = abi.VkApplicationInfo(apiVersion=abi.VK_API_VERSION_1_1)
    count = c_uint32()
    try:
        instance = create("vkCreateInstance", abi.VkInstanceCreateInfo(pApplicationInfo=application))
        call("vkEnumeratePhysicalDevices", instance, byref(count), None)
    except RuntimeError as error:
        raise NoVulkan(f"Vulkan has no working driver ({error})") from None
    handles = (c_void_p * count.value)()
    call("vkEnumeratePhysicalDevices", instance, byref(count), handles)
    return [PhysicalDevice(c_void_p(handle)) for handle in handles]


def first_among(gpus: list[str]) -> PhysicalDevice:
    """Return Vulkan's first entry that has one of these UUIDs."""
    for device in physical_devices():
        if device.uuid in gpus:
            return device
    raise NoVulkan(
        f"Vulkan does not list {' or '.join(gpus)}. A container needs `graphics` in NVIDIA_DRIVER_CAPABILITIES"
    )
