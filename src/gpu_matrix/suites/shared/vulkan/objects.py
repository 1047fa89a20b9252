"""Vulkan objects that CUDA can import: a buffer, an image and a semaphore."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from ctypes import byref, c_uint64, c_void_p
from typing import Any

from cuda.bindings import driver

from gpu_matrix.bindings.vulkan import abi, call, do
from gpu_matrix.suites.shared.cuda import HEIGHT, SIZE, WIDTH, ok
from gpu_matrix.suites.shared.vulkan.device import QUEUE_FAMILY, Device

MEMORY_FD = abi.VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
SEMAPHORE_FD = abi.VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT
ANY_ACCESS = abi.VK_ACCESS_MEMORY_READ_BIT | abi.VK_ACCESS_MEMORY_WRITE_BIT
ANY_STAGE = abi.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
CUDA_FAMILY = abi.VK_QUEUE_FAMILY_EXTERNAL
NO_BARRIERS = (0, None)
DEFAULT_STREAM = 0


def _buffer(device: Device, chain: abi.Struct | None = None) -> c_void_p:
    usage = abi.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | abi.VK_BUFFER_USAGE_TRANSFER_DST_BIT
    return device.create("Buffer", abi.VkBufferCreateInfo(pNext=chain, size=SIZE, usage=usage))


def _requirements(device: Device, kind: str, handle: c_void_p) -> Any:
    requirements = abi.VkMemoryRequirements()
    do(f"vkGet{kind}MemoryRequirements", device.handle, handle, requirements)
    return requirements


class Staging:
    """A buffer whose bytes the host can reach."""

    def __init__(self, device: Device) -> None:
        self.handle = _buffer(device)
        flags = abi.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | abi.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
        memory = device.allocate(_requirements(device, "Buffer", self.handle), flags)
        call("vkBindBufferMemory", device.handle, self.handle, memory, c_uint64(0))
        self.address = c_void_p()
        call("vkMapMemory", device.handle, memory, c_uint64(0), c_uint64(SIZE), 0, byref(self.address))


class Exported(ABC):
    """An object in memory of its own that CUDA can import. `write` hands it to CUDA, and `read` takes it back."""

    def __init__(self, device: Device, kind: str, handle: c_void_p) -> None:
        self.device = device
        self.handle = handle
        requirements = _requirements(device, kind, handle)
        dedicated = abi.VkMemoryDedicatedAllocateInfo(**{kind.lower(): handle})
        exportable = abi.VkExportMemoryAllocateInfo(pNext=dedicated, handleTypes=MEMORY_FD)
        self.memory = device.allocate(requirements, abi.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, exportable)
        self.memory_size: int = requirements.size
        call(f"vkBind{kind}Memory", device.handle, handle, self.memory, c_uint64(0))

    @abstractmethod
    def _copy_in(self, commands: c_void_p, source: Staging) -> None: ...

    @abstractmethod
    def _copy_out(self, commands: c_void_p, target: Staging) -> None: ...

    @abstractmethod
    def _hand_over(self, commands: c_void_p, giver: int, taker: int) -> None: ...

    @abstractmethod
    def _mapped_from(self, imported: Any) -> AbstractContextManager[Any]: ...

    def write(self, content: bytes, *, signal: c_void_p | None = None) -> None:
        """Fill the object. With a semaphore to signal, return without waiting for that."""
        source = Staging(self.device)
        ctypes.memmove(source.address, content, SIZE)
        with self.device.submitting(signal=signal) as commands:
            self._copy_in(commands, source)
            self._hand_over(commands, QUEUE_FAMILY, CUDA_FAMILY)
        if signal is None:
            self.device.wait()

    def read(self, *, wait_for: c_void_p | None = None) -> bytes:
        """Return the object's bytes, once any semaphore has been signalled."""
        target = Staging(self.device)
        for_host = abi.VkMemoryBarrier(srcAccessMask=ANY_ACCESS, dstAccessMask=abi.VK_ACCESS_HOST_READ_BIT)
        with self.device.submitting(wait_for=wait_for) as commands:
            self._hand_over(commands, CUDA_FAMILY, QUEUE_FAMILY)
            self._copy_out(commands, target)
            stages = (ANY_STAGE, abi.VK_PIPELINE_STAGE_HOST_BIT)
            do("vkCmdPipelineBarrier", commands, *stages, 0, 1, for_host, *NO_BARRIERS, *NO_BARRIERS)
        self.device.wait()
        return ctypes.string_at(target.address, SIZE)

    @contextmanager
    def mapped(self) -> Iterator[Any]:
        """Map the object into CUDA: a buffer as a device pointer, and an image as an array."""
        handle = driver.CUDA_EXTERNAL_MEMORY_HANDLE_DESC()
        handle.type = driver.CUexternalMemoryHandleType.CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD
        handle.handle.fd = self.device.export(
            "vkGetMemoryFdKHR", abi.VkMemoryGetFdInfoKHR(memory=self.memory, handleType=MEMORY_FD)
        )
        handle.size = self.memory_size
        handle.flags = driver.CUDA_EXTERNAL_MEMORY_DEDICATED
        imported = ok(driver.cuImportExternalMemory(handle))
        with self._mapped_from(imported) as memory:
            yield memory
            ok(driver.cuCtxSynchronize())
        ok(driver.cuDestroyExternalMemory(imported))


class Buffer(Exported):
    """A buffer, which CUDA sees as a device pointer."""

    def __init__(self, device: Device) -> None:
        super().__init__(device, "Buffer", _buffer(device, abi.VkExternalMemoryBufferCreateInfo(handleTypes=MEMORY_FD)))

    def _copy_in(self, commands: c_void_p, source: Staging) -> None:
        do("vkCmdCopyBuffer", commands, source.handle, self.handle, 1, abi.VkBufferCopy(size=SIZE))

    def _copy_out(self, commands: c_void_p, target: Staging) -> None:
        do("vkCmdCopyBuffer", commands, self.handle, target.handle, 1, abi.VkBufferCopy(size=SIZE))

    def _hand_over(self, commands: c_void_p, giver: int, taker: int) -> None:
        barrier = abi.VkBufferMemoryBarrier(
            srcAccessMask=ANY_ACCESS,
            dstAccessMask=ANY_ACCESS,
            srcQueueFamilyIndex=giver,
            dstQueueFamilyIndex=taker,
            buffer=self.handle,
            size=abi.VK_WHOLE_SIZE,
        )
        do("vkCmdPipelineBarrier", commands, ANY_STAGE, ANY_STAGE, 0, *NO_BARRIERS, 1, barrier, *NO_BARRIERS)

    @contextmanager
    def _mapped_from(self, imported: Any) -> Iterator[Any]:
        wanted = driver.CUDA_EXTERNAL_MEMORY_BUFFER_DESC()
        wanted.size = SIZE
        pointer = ok(driver.cuExternalMemoryGetMappedBuffer(imported, wanted))
        yield pointer
        ok(driver.cuMemFree(pointer))


class Image(Exported):
    """An RGBA8 image in the driver's own tiling, which CUDA sees as an array."""

    EXTENT = abi.VkExtent3D(width=WIDTH, height=HEIGHT, depth=1)
    LAYOUT = abi.VK_IMAGE_LAYOUT_GENERAL
    WHOLE = abi.VkBufferImageCopy(
        imageSubresource=abi.VkImageSubresourceLayers(aspectMask=abi.VK_IMAGE_ASPECT_COLOR_BIT, layerCount=1),
        imageExtent=EXTENT,
    )

    def __init__(self, device: Device) -> None:
        usage = (
            abi.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | abi.VK_IMAGE_USAGE_TRANSFER_DST_BIT | abi.VK_IMAGE_USAGE_SAMPLED_BIT
        )
        info = abi.VkImageCreateInfo(
            pNext=abi.VkExternalMemoryImageCreateInfo(handleTypes=MEMORY_FD),
            imageType=abi.VK_IMAGE_TYPE_2D,
            format=abi.VK_FORMAT_R8G8B8A8_UNORM,
            extent=self.EXTENT,
            mipLevels=1,
            arrayLayers=1,
            samples=abi.VK_SAMPLE_COUNT_1_BIT,
            usage=usage,
        )
        super().__init__(device, "Image", device.create("Image", info))

    def _barrier(self, commands: c_void_p, old_layout: int, giver: int, taker: int) -> None:
        barrier = abi.VkImageMemoryBarrier(
            srcAccessMask=ANY_ACCESS,
            dstAccessMask=ANY_ACCESS,
            oldLayout=old_layout,
            newLayout=self.LAYOUT,
            srcQueueFamilyIndex=giver,
            dstQueueFamilyIndex=taker,
            image=self.handle,
            subresourceRange=abi.VkImageSubresourceRange(
                aspectMask=abi.VK_IMAGE_ASPECT_COLOR_BIT, levelCount=1, layerCount=1
            ),
        )
        do("vkCmdPipelineBarrier", commands, ANY_STAGE, ANY_STAGE, 0, *NO_BARRIERS, *NO_BARRIERS, 1, barrier)

    def _copy_in(self, commands: c_void_p, source: Staging) -> None:
        self._barrier(commands, abi.VK_IMAGE_LAYOUT_UNDEFINED, QUEUE_FAMILY, QUEUE_FAMILY)
        do("vkCmdCopyBufferToImage", commands, source.handle, self.handle, self.LAYOUT, 1, self.WHOLE)

    def _copy_out(self, commands: c_void_p, target: Staging) -> None:
        do("vkCmdCopyImageToBuffer", commands, self.handle, self.LAYOUT, target.handle, 1, self.WHOLE)

    def _hand_over(self, commands: c_void_p, giver: int, taker: int) -> None:
        self._barrier(commands, self.LAYOUT, giver, taker)

    @contextmanager
    def _mapped_from(self, imported: Any) -> Iterator[Any]:
        wanted = driver.CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC()
        wanted.arrayDesc.Width = WIDTH
        wanted.arrayDesc.Height = HEIGHT
        wanted.arrayDesc.Format = driver.CUarray_format.CU_AD_FORMAT_UNSIGNED_INT8
        wanted.arrayDesc.NumChannels = 4
        wanted.numLevels = 1
        levels = ok(driver.cuExternalMemoryGetMappedMipmappedArray(imported, wanted))
        yield ok(driver.cuMipmappedArrayGetLevel(levels, 0))
        ok(driver.cuMipmappedArrayDestroy(levels))


class Semaphore:
    """A binary semaphore that Vulkan and CUDA's default stream both have."""

    def __init__(self, device: Device) -> None:
        exportable = abi.VkExportSemaphoreCreateInfo(handleTypes=SEMAPHORE_FD)
        self.handle = device.create("Semaphore", abi.VkSemaphoreCreateInfo(pNext=exportable))
        wanted = abi.VkSemaphoreGetFdInfoKHR(semaphore=self.handle, handleType=SEMAPHORE_FD)
        handle = driver.CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC()
        handle.type = driver.CUexternalSemaphoreHandleType.CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD
        handle.handle.fd = device.export("vkGetSemaphoreFdKHR", wanted)
        self._imported = ok(driver.cuImportExternalSemaphore(handle))

    def close(self) -> None:
        ok(driver.cuDestroyExternalSemaphore(self._imported))

    def wait_in_cuda(self) -> None:
        """Hold back CUDA's later work until Vulkan has signalled."""
        parameters = driver.CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS()
        ok(driver.cuWaitExternalSemaphoresAsync([self._imported], [parameters], 1, DEFAULT_STREAM))

    def signal_in_cuda(self) -> None:
        """Signal once CUDA's earlier work is done."""
        parameters = driver.CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS()
        ok(driver.cuSignalExternalSemaphoresAsync([self._imported], [parameters], 1, DEFAULT_STREAM))
