"""Turns a cell's driver events into uses of the host's GPUs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from gpu_matrix.hosts.model import Host, form_of, instance_name
from gpu_matrix.journal import events
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.sources import Sources
from gpu_matrix.judge.ledger.model import Column, Gap, Use
from gpu_matrix.judge.ledger.outcomes import test_of
from gpu_matrix.others.libraries import nvml_field_call
from gpu_matrix.others.renderers import renderer_in
from gpu_matrix.vocabulary.apis import APIS
from gpu_matrix.vocabulary.terms import Api, Uuid

_OF_CUDA = (events.CudaContext, events.CudaWork, events.DeviceMismatch)


def _vulkan_surveys(seen: Sequence[events.Event]) -> set[int]:
    """Returns the positions of devices that were made on several GPUs in turn, and then had nothing allocated."""
    devices: dict[int, events.GraphicsContext] = {}
    by_handle: dict[tuple[int, int | None], int] = {}
    allocated = set()
    gpus_opened: dict[tuple[int, str | None], set[Uuid | None]] = defaultdict(set)
    for position, event in enumerate(seen):
        if isinstance(event, events.GraphicsContext) and event.api == "vulkan":
            devices[position] = event
            by_handle[event.pid, event.device] = position
            gpus_opened[event.pid, event.test].add(event.uuid)
        elif isinstance(event, events.VulkanAllocation):
            allocated.add(by_handle.get((event.pid, event.device)))
    return {
        position
        for position, device in devices.items()
        if position not in allocated and len(gpus_opened[device.pid, device.test]) > 1
    }


class _Reader:
    def __init__(self, host: Host, column: Column, observation: Observation) -> None:
        self._column = column
        self._host = host
        self.sources = Sources(observation)
        self._distinct: dict[tuple[object, ...], Use] = {}
        self._listed: dict[int, set[Uuid]] = defaultdict(set)
        for event in observation.evidence.of(events.ListedProcess):
            self._listed[event.pid].add(event.uuid)
        self._names: dict[Uuid | None, Uuid] = {}
        if observation.real_slot in range(len(host.gpus)):  # the real GPU takes the name of the decoy in its slot
            self._names[host.real_uuid] = host.gpus[observation.real_slot or 0].uuid
        if form_of(column.cell.mask) == "mig":  # an instance counts as its GPU
            self._names |= {Uuid(instance_name(uuid)): uuid for uuid in column.cell.gpus}

    def add(self, event: events.ProcessEvent, api: Api, uuid: Uuid | None) -> None:
        """Adds a use to the column, unless it has the same one."""
        source = self.sources.of(event)
        use = Use(self._column, api, event.pid, self._names.get(uuid, uuid), event.program or "", event.mask)
        use.test, use.scope = test_of(event), event.scope or None
        use.site, use.library_site = source.site, source.package_site
        use.function, use.is_native = source.function, source.is_native
        if isinstance(event, (events.CudaWork, events.DeviceMismatch)):
            use.ordinal, use.event = event.ordinal, event
            self._column.calls.append(use)
            return
        if isinstance(event, events.CudaContext):
            use.ordinal, use.in_python_thread = event.ordinal, event.in_python_thread
        elif isinstance(event, events.NvmlCall):
            use.library, use.refused = source.package, event.result != 0
            use.call = event.call if event.field is None else nvml_field_call(event.field)
        elif isinstance(event, events.GraphicsContext):
            use.library = renderer_in(event.caller or "") or source.renderer
        if api != "cuda" or use.has_another_mask:  # a process makes its own contexts once, in whichever test is first
            self._column.call_paths.setdefault(use.test, set()).add((use.work, source.path))
        key = api, use.pid, uuid, use.mask, use.test, use.scope, source, use.ordinal, use.call, use.refused
        if self._distinct.setdefault(key, use) is use:
            self._column.uses.append(use)

    def add_graphics(self, event: events.GraphicsContext) -> Gap | None:
        """Adds the context's use. Returns a gap if this host cannot tell whether it is on the right GPU."""
        host = self._host
        name = APIS[event.api].name
        is_nvidia = event.vendor is None or "NVIDIA" in event.vendor
        if is_nvidia and event.uuid is None:
            return self._add_from_process_lists(event)
        if event.api == "egl":
            self.add(event, "egl", event.uuid if is_nvidia else None)
        elif is_nvidia and (host.reaches_real_drivers or event.uuid in host.devices("nvml")):
            self.add(event, event.api, event.uuid)
            if not host.gpus_are_distinct and not host.devices(event.api) and self._column.cell.gpus:
                return Gap(f"{name} has no decoys, so its choice of GPU cannot be checked here", "not-covered")
        elif not is_nvidia and event.has_gpu_driver and None in host.devices(event.api):
            self.add(event, event.api, None)
        elif host.reaches_real_drivers or (host.devices(event.api) and not is_nvidia and not event.has_gpu_driver):
            self._column.notes.append(f"it made {name} contexts on software or on another maker's GPU")
        else:
            return Gap(f"its {name} context was not on a simulated GPU. Use a machine with GPUs.", "unsupported")
        return None

    def _add_from_process_lists(self, event: events.GraphicsContext) -> Gap | None:
        listed = self._listed[event.pid]
        if not listed:
            return Gap(f"the driver did not say which GPU its {APIS[event.api].name} context was on")
        self._column.notes.append(f"its {APIS[event.api].name} contexts were located through NVML's process lists")
        # A Vulkan instance opens every GPU, so the others say nothing of a process that is on its own.
        for uuid in sorted(listed.intersection(self._column.cell.gpus) or listed):
            self.add(event, event.api, uuid)
        return None


def trace_masks(
    column: Column, starts: Sequence[events.CudaStart], writes: Iterable[tuple[events.MaskWrite, str | None]]
) -> None:
    """Tells each use how its process came by its mask. `writes` have their lines beside them."""
    writes_of: dict[str | None, list[tuple[events.MaskWrite, str | None]]] = defaultdict(list)
    for write, site in writes:
        writes_of[write.mask].append((write, site))
    at_start = {start.pid: start.mask for start in reversed(starts) if start.result == 0}
    started_under = {
        (test_of(start), start.mask) for start in starts if start.result != 0 or start.mask == at_start[start.pid]
    }
    for use in column.uses:
        if use.pid in at_start and use.mask != at_start[use.pid]:
            use.mask_came_late = (use.test, use.mask) not in started_under
        if use.has_another_mask:
            _trace_mask(use, writes_of[use.mask])
    ranks = {pid for pid, mask in at_start.items() if mask not in (None, column.cell.mask)}
    computing = ranks & {use.pid for use in column.uses if use.api == "cuda"}
    column.has_stranded_rank = bool(computing) and computing != ranks


def _trace_mask(use: Use, writes: list[tuple[events.MaskWrite, str | None]]) -> None:
    if any(write.pid == use.pid and write.child is None for write, _ in writes):
        use.mask_origin = "written"
    elif use.mask is None:
        use.mask_origin = "lost"
    candidates = []
    for write, site in writes:
        is_same_test = test_of(write) == use.test
        # A process's own mask can outlast the test that wrote it. One that was given to another test's child cannot.
        if is_same_test or write.child in (None, use.pid):
            candidates.append((use.pid == (write.child or write.pid), is_same_test, site))
    if candidates:
        use.mask_site = max(candidates, key=lambda candidate: candidate[:2])[2]


def read_uses(host: Host, column: Column, observation: Observation) -> dict[int, Gap]:
    """Fills in a column's uses. Returns a gap for each context that cannot be placed, by its event's position."""
    seen = observation.evidence.events
    surveys = _vulkan_surveys(seen) if observation.evidence.of(events.GraphicsContext) else set()
    reader = _Reader(host, column, observation)
    unplaced = {}
    for position, event in enumerate(seen):
        if isinstance(event, _OF_CUDA):
            reader.add(event, "cuda", event.uuid)
        elif isinstance(event, events.NvmlCall):
            reader.add(event, "nvml", event.uuid)
        elif isinstance(event, events.GraphicsContext):
            gap = None if position in surveys else reader.add_graphics(event)
            if gap:
                unplaced[position] = gap
    evidence = observation.evidence
    column.notes += [note.text for note in evidence.of(events.Note)]
    for library in evidence.of(events.UncheckedLibrary):
        column.notes.append(f"it loaded {library.api}, whose choice of GPU was not checked")
    writes = [(write, reader.sources.of(write)) for write in evidence.of(events.MaskWrite)]
    trace_masks(column, evidence.of(events.CudaStart), [(write, at.package_site or at.site) for write, at in writes])
    return unplaced
