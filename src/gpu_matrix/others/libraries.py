"""What we know of other people's libraries and tools, apart from how they choose an EGL device (renderers.py)."""

import functools
import re

BINDINGS = frozenset({"pynvml", "py3nvml", "nvidia_smi", "cuda", "OpenGL", "vulkan", "cffi", "glcontext", "gpu_matrix"})
"""Packages that pass a call on and choose no GPU, so the line to look at is their caller's."""
VENDORED_BINDINGS = frozenset({"pynvml", "py3nvml", "libnvml"})
"""Those that other packages carry inside themselves."""
TEST_RUNNERS = frozenset({"_pytest", "pytest", "pluggy", "xdist", "execnet", "coverage"})

PASSES_CALLS_ON = re.compile(
    r"""
    /gpu_matrix/_built/ | /(ld-linux|libnvidia-|libVkLayer_)[^/]*$
    | /lib(c|dl|pthread|stdc\+\+|gcc_s|[alt]san|cuda|cudart|EGL|GL|GLX|GLdispatch|OpenGL|vulkan|gtest|gmock)
      (_nvidia|_mesa|_main|-[\d.a-f]+)?\.so[\d.]*$
    """,
    re.VERBOSE,
)
"""Finds the native libraries that choose no GPU, so that the code to look at is their caller's."""
LINKED_IN = re.compile(r"cuda[A-Z]\w*$|__cudart|libcudart_static_|cudart::|__cuda|(\w+ )?testing::|_start$")
"""Matches the functions that a program gets from CUDA's runtime, GoogleTest and libc."""
SYSTEM_FILE = re.compile(
    r"/(usr/)?(lib(64|exec)?|s?bin|include)/|/usr/local/(cuda|include)"
    r"|.*/((site|dist)-packages|include/c\+\+|_deps|\.conan2?|vcpkg_installed)/"
)
"""Matches the path of a program, library or source that was installed or fetched, and is not the project's."""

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
