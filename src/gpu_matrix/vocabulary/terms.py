"""The words that every stage shares."""

from typing import Literal, NewType, TypeAlias

Uuid = NewType("Uuid", str)
CudaOrdinal = NewType("CudaOrdinal", int)
"""A position among the GPUs that a process's mask leaves visible."""
MaskNumber = NewType("MaskNumber", int)
"""A number in a mask: a position in CUDA's list with no mask set."""
EglIndex = NewType("EglIndex", int)
NvmlIndex = NewType("NvmlIndex", int)
VulkanIndex = NewType("VulkanIndex", int)

Environment: TypeAlias = dict[str, str]
Axes: TypeAlias = dict[str, str | None]

MASK = "CUDA_VISIBLE_DEVICES"
ORDER = "CUDA_DEVICE_ORDER"
FASTEST_FIRST = "FASTEST_FIRST"
ORDERS = (FASTEST_FIRST, "PCI_BUS_ID")

ANSWER_PREFIX = "conformance."
"""Begins the name of each fact in which the conformance suite states what the driver answered, as JSON."""
CROSSING_QUESTION = "gl-from-visible-gpu"
"""The answer that a profile's `cross_gpu_interop` stands for."""

Mode: TypeAlias = Literal["real", "decoy", "simulated"]
Form: TypeAlias = Literal["index", "uuid", "uuid-prefix", "mig"]
Strategy: TypeAlias = Literal["quick", "cover", "all", "random", "control"]
Tests: TypeAlias = Literal["gpu", "all"]
"""What masked cells run: the tests that a mask can affect, or every test."""
GraphicsApi: TypeAlias = Literal["egl", "glx", "vulkan"]
Api: TypeAlias = Literal["cuda", "nvml", GraphicsApi]
GRAPHICS_APIS: tuple[GraphicsApi, ...] = ("egl", "glx", "vulkan")
API_NAMES: dict[Api, str] = {"cuda": "CUDA", "nvml": "NVML", "egl": "EGL", "glx": "GLX", "vulkan": "Vulkan"}
TestOutcome: TypeAlias = Literal["passed", "failed", "skipped"]
Purpose: TypeAlias = Literal["planned", "repeat", "neighbour", "reordered", "pinned", "confined"]
"""Why a cell runs. A follow-up repeats its parent, changes one thing about it, or pins the right device."""
Rule: TypeAlias = Literal["fixed-index", "mask-number-as-index", "ordinal-as-index"]
Status: TypeAlias = Literal[
    "passed", "failed", "crashed", "timed-out", "cancelled", "not-exercised", "unsupported", "not-covered"
]
FAILURES: frozenset[Status] = frozenset({"failed", "crashed", "timed-out"})
TESTED: frozenset[Status] = FAILURES | {"passed", "not-covered"}
"""The cell was tried as far as this host allows."""

# In order of precedence: a cause that shows as several kinds takes the first.
Kind: TypeAlias = Literal[
    "graphics-on-hidden-gpu",
    "graphics-cuda-split",
    "graphics-on-software",
    "cuda-on-hidden-gpu",
    "nvml-on-hidden-gpu",
    "mask-set-too-late",
    "stray-cuda-context",
    "mask-dependent",
    "axis-dependent",
    "gpu-dependent",
    "always-fails",
    "flaky",
]
