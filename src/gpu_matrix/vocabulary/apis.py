"""The one table of the APIs that reach a GPU."""

from dataclasses import dataclass

from gpu_matrix.vocabulary.terms import Api, Work


@dataclass(frozen=True)
class ApiFacts:
    """How an API is spoken of, and what it is for."""

    name: str
    work: Work
    verb: str
    """What a program does to a GPU through it."""
    an_index: str
    fix: str
    """How code finds the right GPU in it."""


APIS: dict[Api, ApiFacts] = {
    "cuda": ApiFacts("CUDA", "cuda", "computes on", "a CUDA index", "Ask CUDA for its devices."),
    "nvml": ApiFacts(
        "NVML",
        "nvml",
        "reads",
        "an NVML index",
        "NVML and nvidia-smi ignore the mask. Look the GPU up by the UUID that CUDA gives "
        "(nvmlDeviceGetHandleByUUID, or nvidia-smi --id=UUID).",
    ),
    "egl": ApiFacts(
        "EGL",
        "graphics",
        "renders on",
        "an EGL index",
        "Open the EGL device whose EGL_DEVICE_UUID_EXT is your CUDA device's UUID.",
    ),
    "glx": ApiFacts(
        "GLX",
        "graphics",
        "uses GLX on",
        "a GLX index",
        "GLX renders on the GPU of its X screen. Use EGL, or an X screen on the GPU that CUDA uses.",
    ),
    "vulkan": ApiFacts(
        "Vulkan",
        "graphics",
        "uses",
        "a Vulkan index",
        "Choose the VkPhysicalDevice whose deviceUUID is the one that CUDA gives for your device.",
    ),
}
