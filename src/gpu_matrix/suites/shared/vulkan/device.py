"""A logical Vulkan device with one queue."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char_p, c_float, c_int, c_uint32, c_void_p
from typing import Any

from gpu_matrix.bindings.vulkan import PhysicalDevice, abi, call, call_extension, create, do

QUEUE_FAMILY = 0  # on NVIDIA's GPUs and on lavapipe it can do everything


class Device:
    """A logical device that can export memory. `close` destroys it, with all that was made through it."""

    def __init__(self, physical: PhysicalDevice) -> None:
        self.physical = physical
        extensions = [b"VK_KHR_external_memory_fd"]
        if physical.exports_semaphores():
            extensions.append(b"VK_KHR_external_semaphore_fd")
        queue = abi.VkDeviceQueueCreateInfo(
            queueFamilyIndex=QUEUE_FAMILY, queueCount=1, pQueuePriorities=(c_float * 1)(1)
        )
        info = abi.VkDeviceCreateInfo(
            queueCreateInfoCount=1,
            pQueueCreateInfos=queue,
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=(c_char_p * len(extensions))(*extensions),
        )
        self.handle = create("vkCreateDevice", physical.handle, info)
        self._cleanup = ExitStack()
        self._cleanup.callback(do, "vkDestroyDevice", self.handle, None)
        self._queue = c_void_p()
        do("vkGetDeviceQueue", self.handle, QUEUE_FAMILY, 0, byref(self._queue))
        self._pool = self.create("CommandPool", abi.VkCommandPoolCreateInfo(queueFamilyIndex=QUEUE_FAMILY))

    def close(self) -> None:
        self.wait()
        self._cleanup.close()

    def wait(self) -> None:
        """Wait until all that was submitted is done."""
        call("vkQueueWaitIdle", self._queue)

    def create(self, kind: str, info: abi.Struct) -> c_void_p:
        """Make an object by its vkCreate function."""
        made = create(f"vkCreate{kind}", self.handle, info)
        self._cleanup.callback(do, f"vkDestroy{kind}", self.handle, made, None)
        return made

    def allocate(self, requirements: Any, flags: int, chain: abi.Struct | None = None) -> c_void_p:
        """Allocate memory that meets a VkMemoryRequirements and has these property flags."""
        index = self.physical.memory_type(requirements.memoryTypeBits, flags)
        info = abi.VkMemoryAllocateInfo(pNext=chain, allocationSize=requirements.size, memoryTypeIndex=index)
        memory = create("vkAllocateMemory", self.handle, info)
        self._cleanup.callback(do, "vkFreeMemory", self.handle, memory, None)
        return memory

    def export(self, name: str, info: abi.Struct) -> int:
        """Return the file descriptor that an extension's function gives."""
        descriptor = c_int()
        call_extension(name, self.handle, info, byref(descriptor))
        return descriptor.value

    @contextmanager
    def submitting(self, *, wait_for: c_void_p | None = None, signal: c_void_p | None = None) -> Iterator[c_void_p]:
        """Give a command buffer to record into, and then submit it. It may still be running afterwards."""
        commands = c_void_p()
        wanted = abi.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        call("vkAllocateCommandBuffers", self.handle, wanted, byref(commands))
        call("vkBeginCommandBuffer", commands, abi.VkCommandBufferBeginInfo())
        yield commands
        call("vkEndCommandBuffer", commands)
        submission = abi.VkSubmitInfo(
            waitSemaphoreCount=int(wait_for is not None),
            pWaitSemaphores=(c_void_p * 1)(wait_for),
            pWaitDstStageMask=(c_uint32 * 1)(abi.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT),
            commandBufferCount=1,
            pCommandBuffers=(c_void_p * 1)(commands),
            signalSemaphoreCount=int(signal is not None),
            pSignalSemaphores=(c_void_p * 1)(signal),
        )
        call("vkQueueSubmit", self._queue, 1, submission, None)
