"""The parts of vulkan_core.h that we use, under their own names. A test compares them with that header."""

from __future__ import annotations

import ctypes
from ctypes import c_int, c_uint8, c_uint32, c_uint64, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar

VK_ACCESS_HOST_READ_BIT = 0x2000
VK_ACCESS_MEMORY_READ_BIT = 0x8000
VK_ACCESS_MEMORY_WRITE_BIT = 0x10000
VK_API_VERSION_1_1 = 1 << 22 | 1 << 12
VK_BUFFER_USAGE_TRANSFER_DST_BIT = 2
VK_BUFFER_USAGE_TRANSFER_SRC_BIT = 1
VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT = 1
VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT = 1
VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT = 1
VK_FORMAT_R8G8B8A8_UNORM = 37
VK_IMAGE_ASPECT_COLOR_BIT = 1
VK_IMAGE_LAYOUT_GENERAL = 1
VK_IMAGE_LAYOUT_UNDEFINED = 0
VK_IMAGE_TYPE_2D = 1
VK_IMAGE_USAGE_SAMPLED_BIT = 4
VK_IMAGE_USAGE_TRANSFER_DST_BIT = 2
VK_IMAGE_USAGE_TRANSFER_SRC_BIT = 1
VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT = 1
VK_MEMORY_PROPERTY_HOST_COHERENT_BIT = 4
VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT = 2
VK_PIPELINE_STAGE_ALL_COMMANDS_BIT = 0x10000
VK_PIPELINE_STAGE_HOST_BIT = 0x4000
VK_QUEUE_FAMILY_EXTERNAL = 0xFFFFFFFE
VK_SAMPLE_COUNT_1_BIT = 1
VK_WHOLE_SIZE = (1 << 64) - 1


class Struct(ctypes.Structure):
    """A structure that fills in its own sType."""

    S_TYPE: ClassVar[int | None] = None

    def __init__(self, **members: Any) -> None:
        if self.S_TYPE is not None:
            members["sType"] = self.S_TYPE
        self._members = members  # keeps alive what the pointers point to
        super().__init__(**{name: _as_member(self, name, value) for name, value in members.items()})


def _as_member(struct: Struct, name: str, value: Any) -> Any:
    """Turn a structure or an array into its address, where the member is a pointer."""
    is_pointer = (name, c_void_p) in struct._fields_
    if is_pointer and isinstance(value, ctypes.Structure | ctypes.Array):
        return ctypes.addressof(value)
    return value


def _struct(name: str, s_type: int | None, /, **members: Any) -> Any:
    """Declare a structure. One that has an sType has a pNext after it."""
    if s_type is not None:
        members = {"sType": c_int, "pNext": c_void_p} | members
    return type(name, (Struct,), {"S_TYPE": s_type, "_fields_": list(members.items())})


VkApplicationInfo = _struct(
    "VkApplicationInfo",
    0,
    pApplicationName=c_void_p,
    applicationVersion=c_uint32,
    pEngineName=c_void_p,
    engineVersion=c_uint32,
    apiVersion=c_uint32,
)
VkInstanceCreateInfo = _struct(
    "VkInstanceCreateInfo",
    1,
    flags=c_uint32,
    pApplicationInfo=c_void_p,
    enabledLayerCount=c_uint32,
    ppEnabledLayerNames=c_void_p,
    enabledExtensionCount=c_uint32,
    ppEnabledExtensionNames=c_void_p,
)
VkPhysicalDeviceProperties = _struct(
    "VkPhysicalDeviceProperties",
    None,
    apiVersion=c_uint32,
    driverVersion=c_uint32,
    vendorID=c_uint32,
    rest=c_uint64 * 101,
)
VkPhysicalDeviceProperties2 = _struct("VkPhysicalDeviceProperties2", 1000059001, properties=VkPhysicalDeviceProperties)
VkPhysicalDeviceIDProperties = _struct(
    "VkPhysicalDeviceIDProperties",
    1000071004,
    deviceUUID=c_uint8 * 16,
    driverUUID=c_uint8 * 16,
    deviceLUID=c_uint8 * 8,
    deviceNodeMask=c_uint32,
    deviceLUIDValid=c_uint32,
)
VkMemoryType = _struct("VkMemoryType", None, propertyFlags=c_uint32, heapIndex=c_uint32)
VkMemoryHeap = _struct("VkMemoryHeap", None, size=c_uint64, flags=c_uint32)
VkPhysicalDeviceMemoryProperties = _struct(
    "VkPhysicalDeviceMemoryProperties",
    None,
    memoryTypeCount=c_uint32,
    memoryTypes=VkMemoryType * 32,
    memoryHeapCount=c_uint32,
    memoryHeaps=VkMemoryHeap * 16,
)
VkDeviceQueueCreateInfo = _struct(
    "VkDeviceQueueCreateInfo",
    2,
    flags=c_uint32,
    queueFamilyIndex=c_uint32,
    queueCount=c_uint32,
    pQueuePriorities=c_void_p,
)
VkDeviceCreateInfo = _struct(
    "VkDeviceCreateInfo",
    3,
    flags=c_uint32,
    queueCreateInfoCount=c_uint32,
    pQueueCreateInfos=c_void_p,
    enabledLayerCount=c_uint32,
    ppEnabledLayerNames=c_void_p,
    enabledExtensionCount=c_uint32,
    ppEnabledExtensionNames=c_void_p,
    pEnabledFeatures=c_void_p,
)

# Memory

VkMemoryRequirements = _struct("VkMemoryRequirements", None, size=c_uint64, alignment=c_uint64, memoryTypeBits=c_uint32)
VkMemoryAllocateInfo = _struct("VkMemoryAllocateInfo", 5, allocationSize=c_uint64, memoryTypeIndex=c_uint32)
VkMemoryDedicatedAllocateInfo = _struct("VkMemoryDedicatedAllocateInfo", 1000127001, image=c_void_p, buffer=c_void_p)
VkExportMemoryAllocateInfo = _struct("VkExportMemoryAllocateInfo", 1000072002, handleTypes=c_uint32)
VkMemoryGetFdInfoKHR = _struct("VkMemoryGetFdInfoKHR", 1000074002, memory=c_void_p, handleType=c_int)

# Buffers and images

VkBufferCreateInfo = _struct(
    "VkBufferCreateInfo",
    12,
    flags=c_uint32,
    size=c_uint64,
    usage=c_uint32,
    sharingMode=c_int,
    queueFamilyIndexCount=c_uint32,
    pQueueFamilyIndices=c_void_p,
)
VkExternalMemoryBufferCreateInfo = _struct("VkExternalMemoryBufferCreateInfo", 1000072000, handleTypes=c_uint32)
VkExtent3D = _struct("VkExtent3D", None, width=c_uint32, height=c_uint32, depth=c_uint32)
VkImageCreateInfo = _struct(
    "VkImageCreateInfo",
    14,
    flags=c_uint32,
    imageType=c_int,
    format=c_int,
    extent=VkExtent3D,
    mipLevels=c_uint32,
    arrayLayers=c_uint32,
    samples=c_int,
    tiling=c_int,
    usage=c_uint32,
    sharingMode=c_int,
    queueFamilyIndexCount=c_uint32,
    pQueueFamilyIndices=c_void_p,
    initialLayout=c_int,
)
VkExternalMemoryImageCreateInfo = _struct("VkExternalMemoryImageCreateInfo", 1000072001, handleTypes=c_uint32)

# Commands

VkCommandPoolCreateInfo = _struct("VkCommandPoolCreateInfo", 39, flags=c_uint32, queueFamilyIndex=c_uint32)
VkCommandBufferAllocateInfo = _struct(
    "VkCommandBufferAllocateInfo", 40, commandPool=c_void_p, level=c_int, commandBufferCount=c_uint32
)
VkCommandBufferBeginInfo = _struct("VkCommandBufferBeginInfo", 42, flags=c_uint32, pInheritanceInfo=c_void_p)
VkSubmitInfo = _struct(
    "VkSubmitInfo",
    4,
    waitSemaphoreCount=c_uint32,
    pWaitSemaphores=c_void_p,
    pWaitDstStageMask=c_void_p,
    commandBufferCount=c_uint32,
    pCommandBuffers=c_void_p,
    signalSemaphoreCount=c_uint32,
    pSignalSemaphores=c_void_p,
)
VkBufferCopy = _struct("VkBufferCopy", None, srcOffset=c_uint64, dstOffset=c_uint64, size=c_uint64)
VkImageSubresourceLayers = _struct(
    "VkImageSubresourceLayers",
    None,
    aspectMask=c_uint32,
    mipLevel=c_uint32,
    baseArrayLayer=c_uint32,
    layerCount=c_uint32,
)
VkBufferImageCopy = _struct(
    "VkBufferImageCopy",
    None,
    bufferOffset=c_uint64,
    bufferRowLength=c_uint32,
    bufferImageHeight=c_uint32,
    imageSubresource=VkImageSubresourceLayers,
    imageOffset=c_int * 3,
    imageExtent=VkExtent3D,
)
VkMemoryBarrier = _struct("VkMemoryBarrier", 46, srcAccessMask=c_uint32, dstAccessMask=c_uint32)
VkBufferMemoryBarrier = _struct(
    "VkBufferMemoryBarrier",
    44,
    srcAccessMask=c_uint32,
    dstAccessMask=c_uint32,
    srcQueueFamilyIndex=c_uint32,
    dstQueueFamilyIndex=c_uint32,
    buffer=c_void_p,
    offset=c_uint64,
    size=c_uint64,
)
VkImageSubresourceRange = _struct(
    "VkImageSubresourceRange",
    None,
    aspectMask=c_uint32,
    baseMipLevel=c_uint32,
    levelCount=c_uint32,
    baseArrayLayer=c_uint32,
    layerCount=c_uint32,
)
VkImageMemoryBarrier = _struct(
    "VkImageMemoryBarrier",
    45,
    srcAccessMask=c_uint32,
    dstAccessMask=c_uint32,
    oldLayout=c_int,
    newLayout=c_int,
    srcQueueFamilyIndex=c_uint32,
    dstQueueFamilyIndex=c_uint32,
    image=c_void_p,
    subresourceRange=VkImageSubresourceRange,
)

# Semaphores

VkPhysicalDeviceExternalSemaphoreInfo = _struct("VkPhysicalDeviceExternalSemaphoreInfo", 1000076000, handleType=c_int)
VkExternalSemaphoreProperties = _struct(
    "VkExternalSemaphoreProperties",
    1000076001,
    exportFromImportedHandleTypes=c_uint32,
    compatibleHandleTypes=c_uint32,
    externalSemaphoreFeatures=c_uint32,
)
VkSemaphoreCreateInfo = _struct("VkSemaphoreCreateInfo", 9, flags=c_uint32)
VkExportSemaphoreCreateInfo = _struct("VkExportSemaphoreCreateInfo", 1000077000, handleTypes=c_uint32)
VkSemaphoreGetFdInfoKHR = _struct("VkSemaphoreGetFdInfoKHR", 1000079001, semaphore=c_void_p, handleType=c_int)
