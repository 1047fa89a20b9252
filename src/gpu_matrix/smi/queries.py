"""--query-gpu and --query-compute-apps, which print chosen fields as CSV."""

import re
from collections.abc import Collection, Iterator, Sequence

from gpu_matrix.smi.errors import Refusal, Unsupported
from gpu_matrix.smi.gpus import Gpu, Process
from gpu_matrix.smi.options import items
from gpu_matrix.smi.properties import DEPRECATED, PROPERTIES, value_of

# The header shows the name on the right (measured).
_GPU_ALIASES = {
    "gpu_name": "name",
    "gpu_serial": "serial",
    "gpu_uuid": "uuid",
    "gpu_bus_id": "pci.bus_id",
    "inforom.image": "inforom.img",
    "inforom.power": "inforom.pwr",
    "gpu_operation_mode.current": "gom.current",
    "gpu_operation_mode.pending": "gom.pending",
    "retired_pages.sbe": "retired_pages.single_bit_ecc.count",
    "retired_pages.dbe": "retired_pages.double_bit.count",
    "clocks.gr": "clocks.current.graphics",
    "clocks.sm": "clocks.current.sm",
    "clocks.mem": "clocks.current.memory",
    "clocks.video": "clocks.current.video",
    "clocks.applications.gr": "clocks.applications.graphics",
    "clocks.applications.mem": "clocks.applications.memory",
    "clocks.default_applications.gr": "clocks.default_applications.graphics",
    "clocks.default_applications.mem": "clocks.default_applications.memory",
    "clocks.max.gr": "clocks.max.graphics",
    "clocks.max.mem": "clocks.max.memory",
} | {name.replace("_event_", "_throttle_"): name for name in PROPERTIES if name.startswith("clocks_event_reasons.")}

_GPU_FIELDS_OF_APPS = {
    "timestamp": "timestamp",
    "gpu_name": "name",
    "gpu_bus_id": "pci.bus_id",
    "gpu_serial": "serial",
    "gpu_uuid": "uuid",
}
_PROCESS_FIELDS = {"pid": "pid", "process_name": "name", "used_gpu_memory": "mib"}
_APP_ALIASES = {"name": "process_name", "used_memory": "used_gpu_memory"}
_APP_UNITS = {"used_gpu_memory": "MiB"}

_ONLY_IN_THE_LOG = re.compile(
    r"""pdi | minor_number | brand | architecture | virtualization_mode | gsp\.version
    | (bar1|board|capabilities|fbc|ecc\.sram|pcie\.throughput|clocks\.max_customer_boost)\..+
    | pcie\.replay.+ | ecc\.(.+_repair_pending|unrepairable_memory) | temperature\..+\.tlimit\..+
    | clocks\.(default_)?applications\.(sm|video) | clocks\.max\.video | .+\.display_clocks_setting""",
    re.VERBOSE,
)
"""The properties that -q prints and --query-gpu refuses (measured)."""


def gpu_fields() -> list[str]:
    """Return every name that --query-gpu takes."""
    return [field for field in (*PROPERTIES, *_GPU_ALIASES) if not _ONLY_IN_THE_LOG.fullmatch(field)]


def _check_fields(option: str, fields: Sequence[str], known: Collection[str]) -> None:
    """Raise for unknown fields. We have all whose names are one word, so only another can be a gap of ours."""
    unknown = [field for field in fields if field not in known]
    for field in unknown:
        if "." not in field or field in PROPERTIES:
            raise Refusal(f'Field "{field}" is not a valid field to query.\n')
    if unknown:
        raise Unsupported(*(f"{option}={field}" for field in unknown))


class _Csv:
    """Lays out columns as --format says."""

    def __init__(self, layout: str, columns: Sequence[str], units: Sequence[str]) -> None:
        self.words = items(layout)
        if not set(self.words) <= {"csv", "noheader", "nounits"}:
            raise Refusal("Format modifier is not recognized.")
        self.columns = columns
        self.units = units

    def header(self) -> Iterator[str]:
        if "noheader" not in self.words:
            pairs = zip(self.columns, self.units, strict=True)
            yield ", ".join(f"{column} [{unit}]" if unit else column for column, unit in pairs)

    def suffixes(self) -> Iterator[tuple[str, str]]:
        """Yield each column with the text that follows its values."""
        for column, unit in zip(self.columns, self.units, strict=True):
            shows_unit = unit and "nounits" not in self.words
            yield column, f" {unit}" if shows_unit else ""


def _gpu_cell(gpu: Gpu, name: str, suffix: str) -> str:
    value = value_of(gpu, name, suffix, missing="[N/A]")
    return f"[{value}]" if value == DEPRECATED else value


def query_gpus(gpus: Sequence[Gpu], query: str, layout: str) -> Iterator[str]:
    """Yield a line for each GPU."""
    fields = [_GPU_ALIASES.get(field, field) for field in items(query)]
    _check_fields("--query-gpu", fields, gpu_fields())
    csv = _Csv(layout, fields, [PROPERTIES[field].unit for field in fields])
    yield from csv.header()
    for gpu in gpus:
        yield ", ".join(_gpu_cell(gpu, field, suffix) for field, suffix in csv.suffixes())


def _app_cell(gpu: Gpu, process: Process, field: str, suffix: str) -> str:
    if field in _GPU_FIELDS_OF_APPS:
        return _gpu_cell(gpu, _GPU_FIELDS_OF_APPS[field], suffix)
    return f"{getattr(process, _PROCESS_FIELDS[field])}{suffix}"


def query_compute_apps(gpus: Sequence[Gpu], query: str, layout: str) -> Iterator[str]:
    """Yield a line for each process with a CUDA context on each GPU."""
    fields = [_APP_ALIASES.get(field, field) for field in items(query)]
    _check_fields("--query-compute-apps", fields, _GPU_FIELDS_OF_APPS | _PROCESS_FIELDS)
    csv = _Csv(layout, fields, [_APP_UNITS.get(field, "") for field in fields])
    yield from csv.header()
    for gpu in gpus:
        for process in gpu.processes(with_graphics=False):
            yield ", ".join(_app_cell(gpu, process, field, suffix) for field, suffix in csv.suffixes())
