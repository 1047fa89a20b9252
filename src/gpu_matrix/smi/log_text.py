"""The long report of -q, and its sections under -d."""

import time
from collections.abc import Iterator, Sequence

import pynvml as nvml

from gpu_matrix.smi.errors import Refusal, Unsupported
from gpu_matrix.smi.gpus import Gpu, cuda_version, driver_version
from gpu_matrix.smi.log_layout import INDENT, Row, read_layout
from gpu_matrix.smi.options import items
from gpu_matrix.smi.properties import value_of

_LABEL_WIDTH = 55
_PROCESS_LABEL_WIDTH = 42
_SECTIONS_WE_LACK = {
    "ENCODER_SESSIONS",
    "GSP_FIRMWARE_MODE",
    "POWER_PROFILES",
    "POWER_SMOOTHING",
    "VOLTAGE",
}


def _chosen_rows(display: str | None) -> list[Row]:
    rows = read_layout()
    if display is None:
        return rows
    wanted = set(items(display.upper()))
    if wanted & _SECTIONS_WE_LACK:
        raise Unsupported(*(f"-q -d {section}" for section in sorted(wanted & _SECTIONS_WE_LACK)))
    if not wanted <= {section for row in rows for section in row.sections}:
        raise Refusal("Failed to parse --display/-d flags")
    return [row for row in rows if wanted.intersection(row.sections)]


def _line(depth: int, label: str, value: object, width: int = _LABEL_WIDTH) -> str:
    return f"{INDENT * depth + label:<{width}}: {value}"


def _processes_as_text(gpu: Gpu) -> Iterator[str]:
    processes = gpu.processes()
    yield f"{INDENT}Processes" if processes else _line(1, "Processes", "None")
    for process in processes:
        yield _line(2, "GPU instance ID", process.gpu_instance, _PROCESS_LABEL_WIDTH)
        yield _line(2, "Compute instance ID", process.compute_instance, _PROCESS_LABEL_WIDTH)
        yield _line(2, "Process ID", process.pid, _PROCESS_LABEL_WIDTH)
        yield _line(3, "Type", process.kind, _PROCESS_LABEL_WIDTH)
        yield _line(3, "Name", process.name, _PROCESS_LABEL_WIDTH)
        yield _line(3, "Used GPU Memory", f"{process.mib} MiB", _PROCESS_LABEL_WIDTH)


def _supported_clocks_as_text(gpu: Gpu) -> Iterator[str]:
    yield f"{INDENT}Supported Clocks"
    for memory, graphics_clocks in gpu.supported_clocks().items():
        yield _line(2, "Memory", f"{memory} MHz")
        yield from (_line(3, "Graphics", f"{graphics} MHz") for graphics in graphics_clocks)


def _as_text(gpu: Gpu, rows: Sequence[Row], depth: int) -> Iterator[str]:
    for row in rows:
        if row.tag == "processes":
            yield from _processes_as_text(gpu)
        elif row.label and row.is_heading():
            yield INDENT * depth + row.label
            yield from _as_text(gpu, row.children, depth + 1)
        elif row.label:
            yield _line(depth, row.label, row.value(gpu))
            yield from _as_text(gpu, row.children, depth + 1)


def text_log(gpus: Sequence[Gpu], display: str | None) -> Iterator[str]:
    """Yield the whole report, or the sections that `display` names."""
    rows = _chosen_rows(display)
    yield "\n==============NVSMI LOG==============\n"
    yield _line(0, "Timestamp", time.ctime())
    yield _line(0, "Driver Version", driver_version())
    yield _line(0, "CUDA Version", cuda_version())
    yield ""
    yield _line(0, "Attached GPUs", nvml.nvmlDeviceGetCount())
    for gpu in gpus:
        yield f"GPU {value_of(gpu, 'pci.bus_id')}"
        yield from _as_text(gpu, rows, 1)
        if "SUPPORTED_CLOCKS" in items((display or "").upper()):
            yield from _supported_clocks_as_text(gpu)
        yield ""
