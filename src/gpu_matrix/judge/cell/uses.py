"""Turns a cell's driver events into uses of the host's GPUs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpu_matrix.hosts.model import Host, form_of, instance_name
from gpu_matrix.journal.events import (
    CudaContext,
    CudaStart,
    Event,
    GraphicsContext,
    ListedProcess,
    MaskWrite,
    NvmlCall,
    ProcessEvent,
    VulkanAllocation,
)
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.results import MaskChange, Start, Use
from gpu_matrix.judge.cell.outcomes import test_id
from gpu_matrix.judge.cell.sites import Origin, origins
from gpu_matrix.others.libraries import nvml_field_call
from gpu_matrix.others.renderers import renderer_in
from gpu_matrix.plan.cell import Cell
from gpu_matrix.vocabulary.terms import API_NAMES, Api, CudaOrdinal, GraphicsApi, Uuid

_UNKNOWN_ORIGIN = Origin()


@dataclass
class GpuActivity:
    """What a cell's processes did with GPUs. The members are those of Result."""

    uses: list[Use] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)
    mask_changes: list[MaskChange] = field(default_factory=list)
    unwatched: set[GraphicsApi] = field(default_factory=set)
    elsewhere: set[GraphicsApi] = field(default_factory=set)


def _vulkan_surveys(events: tuple[Event, ...]) -> set[int]:
    """Returns the positions of devices that were made on several GPUs in turn, and then had nothing allocated."""
    devices: dict[int, GraphicsContext] = {}
    by_handle: dict[tuple[int, int | None], int] = {}
    allocated = set()
    gpus_opened: dict[tuple[int, str | None], set[Uuid | None]] = defaultdict(set)
    for position, event in enumerate(events):
        if isinstance(event, GraphicsContext) and event.api == "vulkan":
            devices[position] = event
            by_handle[event.pid, event.device] = position
            gpus_opened[event.pid, event.test].add(event.uuid)
        elif isinstance(event, VulkanAllocation):
            allocated.add(by_handle.get((event.pid, event.device)))
    return {
        position
        for position, device in devices.items()
        if position not in allocated and len(gpus_opened[device.pid, device.test]) > 1
    }


class _Reader:
    def __init__(self, host: Host, cell: Cell, observation: Observation) -> None:
        self.host = host
        self.cell = cell
        self.activity = GpuActivity()
        self._origins = origins(observation)
        self._unwatched: dict[int, GraphicsApi] = {}
        self._listed: dict[int, set[Uuid]] = defaultdict(set)
        # The real GPU of a decoy host takes the name of the slot in which it stood.
        self._names: dict[Uuid | None, Uuid] = {}
        if observation.real_slot in range(len(host.gpus)):
            self._names[host.real_uuid] = host.gpus[observation.real_slot or 0].uuid
        if form_of(cell.mask) == "mig":  # an instance counts as its GPU
            self._names |= {Uuid(instance_name(uuid)): uuid for uuid in cell.gpus}
        self._host_gpus = {*host.devices("nvml"), host.real_uuid} - {None}

    def take(self, event: Event) -> None:
        if isinstance(event, CudaContext):
            self._add_use(event, "cuda", event.uuid, ordinal=event.ordinal)
        elif isinstance(event, NvmlCall):
            package = self._origin_of(event).package
            call = event.call if event.field is None else nvml_field_call(event.field)
            self._add_use(event, "nvml", event.uuid, library=package, call=call, refused=event.result != 0)
        elif isinstance(event, GraphicsContext):
            self._take_graphics(event)
        elif isinstance(event, CudaStart):
            start = Start(event.pid, event.result, event.program or "", event.mask, test_id(event.test))
            self.activity.starts.append(start)
        elif isinstance(event, MaskWrite):
            origin = self._origin_of(event)
            site = origin.package_site or origin.site
            self.activity.mask_changes.append(MaskChange(event.pid, event.mask, site, test_id(event.test), event.child))
        elif isinstance(event, ListedProcess):
            self._listed[event.pid].add(event.uuid)

    def _origin_of(self, event: ProcessEvent) -> Origin:
        return self._origins.get(event.stack, _UNKNOWN_ORIGIN)

    def _add_use(
        self,
        event: ProcessEvent,
        api: Api,
        uuid: Uuid | None,
        *,
        ordinal: CudaOrdinal | None = None,
        library: str | None = None,
        call: str | None = None,
        refused: bool = False,
    ) -> None:
        origin = self._origin_of(event)
        use = Use(
            api,
            event.pid,
            self._names.get(uuid, uuid),
            program=event.program or "",
            mask=event.mask,
            ordinal=ordinal,
            test=test_id(event.test),
            site=origin.site,
            library=library,
            library_site=origin.package_site,
            scope=event.scope or None,
            call=call,
            refused=refused,
        )
        self.activity.uses.append(use)

    def _take_graphics(self, event: GraphicsContext) -> None:
        is_nvidia = event.vendor is None or "NVIDIA" in event.vendor
        library = renderer_in(event.caller or "") or self._origin_of(event).renderer
        if is_nvidia and event.uuid is None:
            # An EGL driver that is too old to say which GPU is a problem of the host, which discovery reports.
            if event.api != "egl":
                self._unwatched[event.pid] = event.api
                self.activity.unwatched.add(event.api)
        elif event.api == "egl":
            uuid = event.uuid if is_nvidia else None
            self._add_use(event, "egl", uuid, library=library)
        elif event.uuid in self._host_gpus:
            self._add_use(event, event.api, event.uuid, library=library)
        elif not is_nvidia and event.has_gpu_driver and None in self.host.devices(event.api):
            self._add_use(event, event.api, None, library=library)
        else:  # on Mesa, or on a real GPU beside the simulated ones
            self.activity.elsewhere.add(event.api)

    def uses_from_process_lists(self) -> Iterator[Use]:
        """Yields what NVML's lists tell of the processes whose driver did not say which GPU they were on."""
        for pid, api in self._unwatched.items():
            witnessed = {use.uuid for use in self.activity.uses if use.pid == pid and use.is_graphics}
            # A Vulkan instance opens every GPU, so the others say nothing of a process that is on its own.
            listed = self._listed[pid].intersection(self.cell.gpus) or self._listed[pid]
            for uuid in sorted(listed - witnessed):
                yield Use(api, pid, uuid, f"a {API_NAMES[api]} program", self.cell.mask)


def gpu_activity(host: Host, cell: Cell, observation: Observation) -> GpuActivity:
    """Returns each distinct use once, in the host's names for its GPUs."""
    events = observation.evidence.events
    surveys = _vulkan_surveys(events)
    reader = _Reader(host, cell, observation)
    for position, event in enumerate(events):
        if position not in surveys:
            reader.take(event)
    activity = reader.activity
    activity.uses = list(dict.fromkeys([*activity.uses, *reader.uses_from_process_lists()]))
    activity.starts = list(dict.fromkeys(activity.starts))
    return activity
