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
GPU_ORDINAL = "{gpu-ordinal}"
"""In a suite, stands for the ordinal that each cell means."""
FASTEST_FIRST = "FASTEST_FIRST"
PCI_ORDER = "PCI_BUS_ID"
ORDERS = (FASTEST_FIRST, PCI_ORDER)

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
Work: TypeAlias = Literal["cuda", "nvml", "graphics"]
"""What an API is for."""
TestOutcome: TypeAlias = Literal["passed", "failed", "skipped", "xfailed"]
Habit: TypeAlias = Literal["renders", "counts"]
"""What a sound test may do that calls for a few more masks, though it never reads the mask."""
Purpose: TypeAlias = Literal["planned", "rest", "whole", "repeat", "neighbour", "reordered", "pinned", "confined"]
"""Why a cell runs. A follow-up runs the rest or the whole of its parent, repeats it, or changes one thing about it."""
Rule: TypeAlias = Literal["fixed-index", "mask-number-as-index", "ordinal-as-index"]
Failure: TypeAlias = Literal["failed", "crashed", "timed-out"]
Shortfall: TypeAlias = Literal["not-covered", "unsupported", "not-exercised"]
Status: TypeAlias = Literal["passed", Failure, Shortfall, "cancelled", "not-needed"]
"""A cell that no test needs is never started, and reports leave it out."""

Kind: TypeAlias = Literal[
    "graphics-on-hidden-gpu",
    "graphics-cuda-split",
    "graphics-on-software",
    "cuda-on-hidden-gpu",
    "nvml-on-hidden-gpu",
    "mask-set-too-late",
    "wrong-current-device",
    "ordinal-ignored",
    "stray-cuda-context",
    "mask-dependent",
    "axis-dependent",
    "gpu-dependent",
    "always-fails",
    "flaky",
]
