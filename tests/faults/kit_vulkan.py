"""Just enough Vulkan. A structure is an array of 64-bit words, in vulkan_core.h's layout."""

import ctypes
import uuid
from ctypes import addressof, byref, c_float, c_uint, c_uint64, c_void_p

VERSION_1_0, VERSION_1_1 = 1 << 22, 1 << 22 | 1 << 12
_vulkan = ctypes.CDLL("libvulkan.so.1")


def _words(count, *first):
    return (c_uint64 * count)(*first)


def _create(call, *arguments):
    if status := call(*arguments, None, byref(made := c_void_p())):
        raise RuntimeError(f"{call.__name__} said {status}")
    return made


def instance(version=VERSION_1_1):
    application = _words(6, 0, 0, 0, 0, 0, version << 32)
    return _create(_vulkan.vkCreateInstance, _words(8, 1, 0, 0, addressof(application)))


def destroy(instance):
    _vulkan.vkDestroyInstance(instance, None)


def gpus(instance):
    _vulkan.vkEnumeratePhysicalDevices(instance, byref(count := c_uint(64)), listed := (c_void_p * 64)())
    return [c_void_p(gpu) for gpu in listed[: count.value]]


def uuid_of(gpu):
    ids = _words(8, 1000071004)
    _vulkan.vkGetPhysicalDeviceProperties2(gpu, _words(105, 1000059001, addressof(ids)))
    return f"GPU-{uuid.UUID(bytes=bytes(ids)[16:32])}"


def device(gpu):
    priority = c_float(1)
    queue = _words(5, 2, 0, 0, 1, addressof(priority))
    return _create(_vulkan.vkCreateDevice, gpu, _words(9, 3, 0, 1 << 32, addressof(queue)))


def allocate(device):
    return _create(_vulkan.vkAllocateMemory, device, _words(4, 5, 0, 4096, 0))
