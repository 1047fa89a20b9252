"""The GPUs that a command is about, and their answers through NVML."""

import contextlib
import ctypes
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pynvml as nvml

from gpu_matrix.smi.errors import DRIVER_NOT_LOADED, NOT_FOUND, Refusal

_MEMBER_OF_TYPE = {
    nvml.NVML_VALUE_TYPE_UNSIGNED_INT: "uiVal",
    nvml.NVML_VALUE_TYPE_UNSIGNED_LONG: "ulVal",
    nvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG: "ullVal",
    nvml.NVML_VALUE_TYPE_SIGNED_LONG_LONG: "sllVal",
    nvml.NVML_VALUE_TYPE_SIGNED_INT: "siVal",
}
_NO_INSTANCE = 0xFFFFFFFF


class Unavailable(Exception):
    """NVML has no answer, which the output shows as N/A."""


class Process(NamedTuple):
    """A process with a context on a GPU. `kind` is C for compute, G for graphics or C+G."""

    pid: int
    kind: str
    name: str
    mib: int
    gpu_instance: str
    compute_instance: str


def in_binding(name: str) -> Any:
    """Return something that only newer releases of nvidia-ml-py may have."""
    if not hasattr(nvml, name):
        raise Unavailable
    return getattr(nvml, name)


def _process_name(pid: int) -> str:
    try:
        return str(nvml.nvmlSystemGetProcessName(pid))
    except (nvml.NVMLError, UnicodeDecodeError):
        return "[Not Found]"


def _instance_id(number: int) -> str:
    return "N/A" if number == _NO_INSTANCE else str(number)


class Gpu:
    """One GPU. It is asked each question once, so that figures which belong together agree."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self._answers: dict[tuple[Any, ...], Any] = {}

    def ask(self, getter: str, *arguments: Any) -> Any:
        """Return the answer of the function whose name is nvmlDeviceGet and then `getter`."""
        question = (getter, *arguments)
        if question not in self._answers:
            self._answers[question] = self._call(getter, *arguments)
        return self._answers[question]

    def _call(self, getter: str, *arguments: Any) -> Any:
        try:
            return in_binding(f"nvmlDeviceGet{getter}")(self.handle, *arguments)
        except nvml.NVMLError as error:
            raise Unavailable from error

    def fill(self, getter: str, *outputs: Any) -> None:
        """Call a getter whose caller must bring the outputs, in some releases of nvidia-ml-py or in all."""
        if self._call(getter, *map(ctypes.byref, outputs)):  # some of these return their error
            raise Unavailable

    def field(self, name: str, scope: int = 0) -> int:
        """Return the value of the field whose name is NVML_FI_DEV_ and then `name`."""
        [field] = self._call("FieldValues", [(in_binding(f"NVML_FI_DEV_{name}"), scope)])
        if field.nvmlReturn != nvml.NVML_SUCCESS:
            raise Unavailable
        return int(getattr(field.value, _MEMBER_OF_TYPE[field.valueType]))

    def processes(self, *, with_graphics: bool = True) -> list[Process]:
        """Return each process once, also if it has contexts of both kinds."""
        lists = {"C": "ComputeRunningProcesses"}
        if with_graphics:
            lists["G"] = "GraphicsRunningProcesses"
        found: dict[int, Process] = {}
        for kind, getter in lists.items():
            try:
                rows = self.ask(getter)
            except Unavailable:
                continue
            for row in rows:
                process = Process(
                    pid=row.pid,
                    kind=kind,
                    name=_process_name(row.pid),
                    mib=(row.usedGpuMemory or 0) >> 20,
                    gpu_instance=_instance_id(row.gpuInstanceId),
                    compute_instance=_instance_id(row.computeInstanceId),
                )
                if row.pid in found:  # each list gives all that the process holds (measured)
                    process = process._replace(kind="C+G", mib=max(process.mib, found[row.pid].mib))
                found[row.pid] = process
        return list(found.values())

    def supported_clocks(self) -> dict[int, list[int]]:
        """Return the graphics clocks that go with each memory clock."""
        try:
            return {memory: self.ask("SupportedGraphicsClocks", memory) for memory in self.ask("SupportedMemoryClocks")}
        except Unavailable:
            return {}

    def instances(self) -> Iterator["Gpu"]:
        """Yield its MIG devices."""
        try:
            most = self.ask("MaxMigDeviceCount")
        except Unavailable:
            return
        for index in range(most):
            try:
                yield Gpu(self.ask("MigDeviceHandleByIndex", index))
            except Unavailable:
                continue


def start() -> None:
    """Start NVML."""
    try:
        nvml.nvmlInit()
    except nvml.NVMLError as error:
        raise Refusal(f"Failed to initialize NVML: {error}", DRIVER_NOT_LOADED) from None


def every_gpu() -> list[Gpu]:
    """Return the GPUs that can be reached, and name the others on stderr."""
    gpus = []
    for index in range(nvml.nvmlDeviceGetCount()):
        try:
            gpus.append(Gpu(nvml.nvmlDeviceGetHandleByIndex(index)))
        except nvml.NVMLError as error:
            print(f"Unable to determine the device handle for GPU{index}: {error}", file=sys.stderr)
    if not gpus:
        raise Refusal("No devices were found", NOT_FOUND)
    return gpus


def _handle_named(name: str) -> Any:
    if ":" in name:
        return nvml.nvmlDeviceGetHandleByPciBusId(name)
    if not name.isdecimal():
        return nvml.nvmlDeviceGetHandleByUUID(name)
    if int(name) < nvml.nvmlDeviceGetCount():
        return nvml.nvmlDeviceGetHandleByIndex(int(name))
    return nvml.nvmlDeviceGetHandleBySerial(name)


def gpus_named(names: Iterable[str]) -> list[Gpu]:
    """Return the GPUs with these indices, serial numbers, PCI addresses or UUIDs.

    A name that fits none is passed over, and so is a repeat (measured).
    """
    by_uuid = {}
    for name in names:
        with contextlib.suppress(nvml.NVMLError, UnicodeEncodeError):
            handle = _handle_named(name)
            by_uuid[nvml.nvmlDeviceGetUUID(handle)] = Gpu(handle)
    if not by_uuid:
        raise Refusal("No devices were found", NOT_FOUND)
    return list(by_uuid.values())


def driver_version() -> str:
    """Return the driver's version, such as 580.178.04."""
    return str(nvml.nvmlSystemGetDriverVersion())


def cuda_version() -> str:
    """Return the newest CUDA version that the driver serves, such as 13.0."""
    major, rest = divmod(nvml.nvmlSystemGetCudaDriverVersion_v2(), 1000)
    return f"{major}.{rest // 10}"
