"""The probe: a short-lived process that loads the driver, so that gpu-matrix never has to.

Its argument is a request as JSON, and it writes its answers as JSON on stdout; probe_client.py types both.
It runs in users' own Pythons too, so it imports the standard library and our bindings only.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import signal
import sys
from collections.abc import Callable
from ctypes import byref, c_char, c_char_p, c_int, c_uint, c_ulonglong, c_void_p

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from typing import Any

if __name__ == "__main__":  # gpu_matrix is not on the path, and its __init__ would import far more than is needed
    sys.modules["gpu_matrix"] = type(sys)("gpu_matrix")
    sys.modules["gpu_matrix"].__path__ = [os.path.dirname(os.path.dirname(__file__))]

from gpu_matrix.bindings import UUID_BYTES, egl, uuid_text  # noqa: E402

# A stub library, or a driver that cannot start, may not know the names of its own errors.
CUDA_ERRORS = {34: "CUDA_ERROR_STUB_LIBRARY", 100: "CUDA_ERROR_NO_DEVICE"}

NVML_ERROR_NOT_SUPPORTED = 3
NVML_ERROR_NO_PERMISSION = 4
NVML_ERROR_GPU_IS_LOST = 15
NVML_ERROR_RESET_REQUIRED = 16
NVML_TROUBLES = {NVML_ERROR_NO_PERMISSION: "denied", NVML_ERROR_GPU_IS_LOST: "lost", NVML_ERROR_RESET_REQUIRED: "lost"}
NVML_TEXT_BYTES = 96
NVML_MIG_ENABLED = 1

VULKAN_SECONDS = 60

# NVIDIA's manifest names either of its two libraries, and the first loads the second.
VULKAN_DRIVER_PATTERNS = (r"libvulkan_simulated\.so", r"libGLX_nvidia\.so", r"libEGL_nvidia\.so")
LIBRARY_PATTERNS = {
    "nvml": r"libnvidia-ml\.so",
    "egl": r"libEGL_(nvidia|simulated)\.so",
    "mesa": r"libEGL_mesa\.so",
}


def _is_absent(library: str, error: OSError) -> bool:
    """Tell a library that is not there from one that is there and fails to load."""
    return str(error).startswith(f"{library}: cannot open shared object")


class DriverError(Exception):
    """A call to CUDA or NVML failed."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Cuda:
    """CUDA's device list under this process's environment."""

    LIBRARY = "libcuda.so.1"

    def __init__(self) -> None:
        self._library = ctypes.CDLL(self.LIBRARY)

    def _error_name(self, status: int) -> str:
        name = c_char_p()
        if hasattr(self._library, "cuGetErrorName"):
            self._library.cuGetErrorName(status, byref(name))
        if name.value:
            return name.value.decode()
        return CUDA_ERRORS.get(status, f"CUDA error {status}")

    def _call(self, function: str, *arguments: object) -> None:
        status = getattr(self._library, function)(*arguments)
        if status:
            raise DriverError(status, self._error_name(status))

    def _uuid(self, ordinal: int) -> str:
        device = c_int()
        self._call("cuDeviceGet", byref(device), ordinal)
        raw = ctypes.create_string_buffer(UUID_BYTES)
        self._call("cuDeviceGetUuid", raw, device)  # the second version would name a MIG instance, not its GPU
        return uuid_text(raw.raw)

    def version(self) -> int:
        """Return the newest CUDA that the library serves, as in 12020, or 0. It need not have started."""
        version = c_int()
        if hasattr(self._library, "cuDriverGetVersion"):
            self._library.cuDriverGetVersion(byref(version))
        return version.value

    def uuids(self) -> list[str]:
        """Start CUDA, and return the UUID of each ordinal."""
        self._call("cuInit", 0)
        count = c_int()
        self._call("cuDeviceGetCount", byref(count))
        return [self._uuid(ordinal) for ordinal in range(count.value)]


def list_cuda(changes: dict[str, str | None]) -> dict[str, Any]:
    """List CUDA's devices after these changes to the environment. A process can do this once."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    try:
        cuda = Cuda()
    except OSError as error:
        return {"error": str(error), "missing": _is_absent(Cuda.LIBRARY, error)}
    try:
        return {"uuids": cuda.uuids(), "version": cuda.version()}
    except DriverError as error:
        return {"error": str(error), "version": cuda.version()}


class NvmlPciInfo(ctypes.Structure):
    """nvmlPciInfo_t, as version 3 of its getter fills it."""

    _fields_ = (("short_bus_id", c_char * 16), ("numbers", c_uint * 5), ("bus_id", c_char * 32))


class NvmlMemory(ctypes.Structure):
    """nvmlMemory_t."""

    _fields_ = (("total", c_ulonglong), ("free", c_ulonglong), ("used", c_ulonglong))


class Nvml:
    """NVML's device list."""

    LIBRARY = "libnvidia-ml.so.1"

    def __init__(self) -> None:
        self._library = ctypes.CDLL(self.LIBRARY)
        self._library.nvmlErrorString.restype = c_char_p
        self._call("nvmlInit_v2")

    def _call(self, function: str, *arguments: object) -> None:
        status = getattr(self._library, function)(*arguments)
        if status:
            raise DriverError(status, self._library.nvmlErrorString(status).decode())

    def _supports(self, function: str, *arguments: object) -> bool:
        """Make a call that some GPUs refuse, and say whether it was answered."""
        try:
            self._call(function, *arguments)
        except DriverError as error:
            if error.status not in (NVML_ERROR_NOT_SUPPORTED, NVML_ERROR_NO_PERMISSION):
                raise
            return False
        return True

    def _text(self, function: str, *arguments: object) -> str:
        text = ctypes.create_string_buffer(NVML_TEXT_BYTES)
        self._call(function, *arguments, text, NVML_TEXT_BYTES)
        return text.value.decode(errors="replace")

    def _describe(self, index: int) -> dict[str, Any]:
        """Say as much of a GPU as NVML will. nvml.h asks callers to handle these errors for each device."""
        gpu: dict[str, Any] = {"nvml_index": index}
        try:
            self._fill_in(gpu, index)
        except DriverError as error:
            gpu["trouble"] = NVML_TROUBLES.get(error.status, "failing")
        return gpu

    def _fill_in(self, gpu: dict[str, Any], index: int) -> None:
        handle = c_void_p()
        self._call("nvmlDeviceGetHandleByIndex_v2", index, byref(handle))
        gpu["uuid"] = self._text("nvmlDeviceGetUUID", handle)
        gpu["name"] = self._text("nvmlDeviceGetName", handle)
        pci = NvmlPciInfo()
        if self._supports("nvmlDeviceGetPciInfo_v3", handle, byref(pci)):
            gpu["pci"] = pci.bus_id.decode()
        else:
            gpu["trouble"] = "no-pci"
        minor = c_uint()
        if self._supports("nvmlDeviceGetMinorNumber", handle, byref(minor)):
            gpu["minor"] = minor.value
        memory = NvmlMemory()
        if self._supports("nvmlDeviceGetMemoryInfo", handle, byref(memory)):
            gpu["memory"] = memory.total >> 20
        mig_mode = c_uint()
        if self._supports("nvmlDeviceGetMigMode", handle, byref(mig_mode), byref(c_uint())):
            gpu["mig"] = mig_mode.value == NVML_MIG_ENABLED

    def driver_version(self) -> str:
        """Return the kernel driver's version, such as 580.178.04."""
        return self._text("nvmlSystemGetDriverVersion")

    def gpus(self) -> list[dict[str, Any]]:
        """Describe each GPU, in NVML's order."""
        count = c_uint()
        self._call("nvmlDeviceGetCount_v2", byref(count))
        return [self._describe(index) for index in range(count.value)]


def list_nvml() -> dict[str, Any]:
    """List NVML's devices, or say why that failed."""
    try:
        nvml = Nvml()
        return {"driver": nvml.driver_version(), "gpus": nvml.gpus()}
    except OSError as error:
        return {"nvml_error": str(error), "nvml_missing": _is_absent(Nvml.LIBRARY, error)}
    except (AttributeError, DriverError) as error:  # ctypes raises the first for a function that is missing
        return {"nvml_error": str(error)}


def list_egl(visible: list[str], try_all: bool) -> dict[str, Any]:
    """List EGL's devices. Try to initialise those of the visible GPUs: all, or where a GPU has several."""
    try:
        devices = egl.devices()
    except OSError as error:
        return {"egl_error": str(error)}
    uuids = [device.uuid for device in devices]
    entries = []
    for device in devices:
        is_tried = device.uuid in visible and (try_all or uuids.count(device.uuid) > 1)
        is_broken = is_tried and not device.works()
        entries.append({"uuid": device.uuid, "cuda_extension": device.has_cuda_extension, "broken": is_broken})
    return {"egl": entries}


def list_vulkan() -> dict[str, Any]:
    """List Vulkan's devices, and find NVIDIA's driver among the loaded files. The process may end by an alarm."""
    from gpu_matrix.bindings import vulkan  # most requests are spared the making of its structures

    signal.alarm(VULKAN_SECONDS)
    try:
        uuids = [device.uuid if device.is_nvidias else None for device in vulkan.physical_devices()]
    except vulkan.NoVulkan as error:
        return {"error": str(error)}
    for pattern in VULKAN_DRIVER_PATTERNS:
        libraries = loaded_libraries({"vulkan": pattern})
        if libraries:
            break
    return {"uuids": uuids, "libraries": libraries}


def loaded_libraries(patterns: dict[str, str]) -> dict[str, str]:
    """Find the files that decoys would stand on, among those that this process has loaded."""
    with open("/proc/self/maps", errors="surrogateescape") as file:
        maps = file.read()
    libraries = {}
    for name, pattern in patterns.items():
        match = re.search(rf"/.*/{pattern}[.\d]*$", maps, re.MULTILINE)
        if match:
            libraries[name] = match[0]
    return libraries


class Child:
    """A forked process that works out one answer."""

    def __init__(self, work: Callable[..., dict[str, Any]], *arguments: object) -> None:
        self._reading, writing = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                answer = work(*arguments)
            except Exception as error:
                answer = {"error": f"{type(error).__name__}: {error}"}
            with open(writing, "w") as pipe:
                json.dump(answer, pipe)
            os._exit(0)
        os.close(writing)

    def answer(self) -> Any:
        """Wait for the process, and return what it found."""
        with open(self._reading) as pipe:
            text = pipe.read()
        _, status = os.waitpid(self._pid, 0)
        if text:
            return json.loads(text)
        if os.WIFSIGNALED(status):
            return {"error": f"the driver ended the probe with signal {os.WTERMSIG(status)}"}
        return {"error": f"the driver ended the probe with status {os.WEXITSTATUS(status)}"}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """Make each list that the request asks for."""
    # CUDA reads its variables once, so each environment gets a process.
    children = [Child(list_cuda, changes) for changes in request["cuda"]]
    # Any vendor's Vulkan driver may be installed. One that crashes must not cost the other lists.
    vulkan_child = Child(list_vulkan) if request["vulkan"] else None
    answers: dict[str, Any] = {}
    if request["nvml"]:
        answers.update(list_nvml())
    answers["cuda"] = [child.answer() for child in children]
    if request["egl"]:
        # Only the GPUs that are visible in the first environment may be touched.
        visible = answers["cuda"][0].get("uuids", [])
        answers.update(list_egl(visible, try_all=request["initialise"]))
    answers["libraries"] = loaded_libraries(LIBRARY_PATTERNS)
    if vulkan_child:
        found = vulkan_child.answer()
        answers["vulkan"] = found.get("uuids", [])
        answers["vulkan_error"] = found.get("error")
        answers["libraries"].update(found.get("libraries", {}))
    return answers


def main() -> None:
    """Answer the request that is the argument."""
    request = json.loads(sys.argv[1])
    with open(os.dup(sys.stdout.fileno()), "w") as answer_file:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # drivers print
        json.dump(answer(request), answer_file)
    os._exit(0)  # the drivers' own clean-up is slow, and nothing needs it


if __name__ == "__main__":
    main()
