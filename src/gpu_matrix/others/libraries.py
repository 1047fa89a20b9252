"""What we know of other people's libraries and tools, apart from how they choose an EGL device (renderers.py)."""

import functools
import re

BINDINGS = frozenset({"pynvml", "py3nvml", "nvidia_smi", "cuda", "OpenGL", "vulkan", "cffi", "glcontext", "gpu_matrix"})
"""Packages that pass a call on and choose no GPU, so the line to look at is their caller's."""
VENDORED_BINDINGS = frozenset({"pynvml", "py3nvml", "libnvml"})
"""Those that other packages carry inside themselves."""
TEST_RUNNERS = frozenset({"_pytest", "pytest", "pluggy", "xdist", "execnet", "coverage"})

PASSES_CALLS_ON = re.compile(
    r"/gpu_matrix/_built/|/(ld-linux|lib(c|dl|pthread|stdc\+\+|gcc_s|[altu]b?san|cuda|cudart|EGL|GL|GLX|GLdispatch|OpenGL"
    r"|nvidia|vulkan|VkLayer|gtest|gmock)[-_.])[^/]*$"
)
"""Finds the native libraries that choose no GPU, so that the code to look at is their caller's."""
STATIC_CUDA_RUNTIME = re.compile(r"cuda[A-Z]|__cudart|libcudart_static_|cudart::|__cuda")
"""Matches the functions of a runtime that is linked into a program."""
SYSTEM_FILE = re.compile(r"/(usr/)?(lib(64|exec)?|s?bin|include)/|/usr/local/(cuda|include)|.*/(site|dist)-packages/")
"""Matches the path of a program, library or header that was installed, and is not the project's."""

WRAPPERS_LINE = re.compile(
    r"""
    (subprocess\.)?CalledProcessError\b | [\w.]*ChildFailedError\b | [\w.]*ProcessExitedException\b
    | g?make(\[\d+\])?: | nox\ > | srun:\ error: | ninja:\ build\ stopped
    | \S+:\ (exit|FAIL\ code)\ -?\d+ | evaluation\ failed | (mpirun|prterun|mpiexec)\ (detected|noticed)
    | Exit\ code: | Process\ name: | [-=*_ ]*$
    """,
    re.VERBOSE,
)
"""Matches the start of a line in which a launcher says only that what it launched has failed."""

# These are NVML's functions without "nvmlDeviceGet" and without a version.
_SAME_FOR_ONE_MODEL = re.compile(
    r"Name|Brand|Architecture|CudaComputeCapability|NumGpuCores|MemoryBusWidth|Attributes|BoardPartNumber|BusType"
    r"|Max.*|Supported.*|Default.*|.*Constraints|PowerManagementDefaultLimit|TemperatureThreshold|NumFans"
    r"|MultiGpuBoard|GpuMaxPcieLinkGeneration|PcieLinkMaxSpeed|Capabilities|(Vbios|Inforom.*|GspFirmware)Version"
)
_ABOUT_THE_INTERCONNECT = re.compile(r"NvLink.*|P2PStatus|Topology.*|GpuFabricInfo.*|C2cModeInfo.*|PlatformInfo")
# nvml.h's NVML_FI_DEV_ fields that give the count, speed, state, version or far end of NVLink and C2C links.
_INTERCONNECT_FIELDS = frozenset([*range(84, 92), *range(132, 138), 146, 147, *range(164, 167), *range(170, 173)])


@functools.cache
def nvml_field_call(field: int) -> str:
    """Returns a name for reading one field through nvmlDeviceGetFieldValues, as if it had a function of its own."""
    return f"nvmlDeviceGetNvLinkField{field}" if field in _INTERCONNECT_FIELDS else f"nvmlDeviceGetField{field}"


@functools.cache
def nvml_property(call: str | None) -> str:
    """Returns what an NVML function reads, which is the same for each of its versions."""
    return re.sub(r"^nvml(Device)?(Get)?|(_v\d+|V)$", "", call or "")


@functools.cache
def is_same_for_one_model(nvml_call: str | None) -> bool:
    """Returns whether every card of one model gives the same answer."""
    return bool(_SAME_FOR_ONE_MODEL.fullmatch(nvml_property(nvml_call)))


def names_the_model(nvml_call: str | None) -> bool:
    """Returns whether a call asks for a card's name."""
    return nvml_property(nvml_call) == "Name"


@functools.cache
def is_about_the_interconnect(nvml_call: str | None) -> bool:
    """Returns whether a call asks how the machine is wired, as NCCL, UCX and hwloc do of any GPU."""
    return bool(_ABOUT_THE_INTERCONNECT.fullmatch(nvml_property(nvml_call)))
