"""Just enough Vulkan for the programs here. ctypes keeps each cell quick."""

import ctypes
import uuid
from ctypes import byref, c_float, c_uint, c_void_p

import kit
from gpu_matrix.bindings.vulkan import abi

VERSION_1_0 = 1 << 22
_vulkan = ctypes.CDLL("libvulkan.so.1")


def _create(call, *arguments):
    made = c_void_p()
    kit.check(call(*arguments, None, byref(made)))
    return made


def instance(version=abi.VK_API_VERSION_1_1):
    info = abi.VkInstanceCreateInfo(pApplicationInfo=abi.VkApplicationInfo(apiVersion=version))
    return _create(_vulkan.vkCreateInstance, byref(info))


def destroy(instance):
    _vulkan.vkDestroyInstance(instance, None)


def gpus(instance):
    listed = (c_void_p * 64)()
    count = c_uint(len(listed))
    if _vulkan.vkEnumeratePhysicalDevices(instance, byref(count), listed):
        return []
    return [c_void_p(gpu) for gpu in listed[: count.value]]


def uuid_of(gpu):
    ids = abi.VkPhysicalDeviceIDProperties()
    _vulkan.vkGetPhysicalDeviceProperties2(gpu, byref(abi.VkPhysicalDeviceProperties2(pNext=ids)))
    return f"GPU-{uuid.UUID(bytes=bytes(ids.deviceUUID))}"


def device(gpu, *extensions, create=_vulkan.vkCreateDevice):
    queue = abi.VkDeviceQueueCreateInfo(queueCount=1, pQueuePriorities=(c_float * 1)(1))
    info = abi.VkDeviceCreateInfo(
        queueCreateInfoCount=1,
        pQueueCreateInfos=queue,
        enabledExtensionCount=len(extensions),
        ppEnabledExtensionNames=(ctypes.c_char_p * len(extensions))(*extensions),
    )
    return _create(create, gpu, byref(info))


def look_up(instance, name):
    _vulkan.vkGetInstanceProcAddr.restype = c_void_p
    return ctypes.CFUNCTYPE(ctypes.c_int)(_vulkan.vkGetInstanceProcAddr(instance, name))


def allocate(device):
    return _create(_vulkan.vkAllocateMemory, device, byref(abi.VkMemoryAllocateInfo(allocationSize=4096)))


def uuids():
    return [uuid_of(gpu) for gpu in gpus(instance())]


def index_of(ordinal):
    return uuids().index(kit.cuda_uuid(ordinal))


def render(index):
    allocate(device(gpus(instance())[index]))
