"""Decides which CUDA and graphics contexts were in the wrong place. Each test is weighed by itself."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gpu_matrix.hosts.model import swap_uuid
from gpu_matrix.journal.results import Start, Use
from gpu_matrix.judge.model import CellResult, SuiteRun
from gpu_matrix.judge.phrases import function_of
from gpu_matrix.judge.placement.sightings import Contexts, Sighting
from gpu_matrix.vocabulary.terms import Kind, Uuid

CUDA_NO_DEVICE = 100


class Process:
    """The contexts of one process in one cell, by the test or shared fixture that made them."""

    def __init__(self, suite: SuiteRun) -> None:
        self._suite = suite
        self.uses: list[Use] = []
        self.contexts: Contexts = {}
        self._contexts_of: dict[str | None, Contexts] = defaultdict(dict)
        self._renders_on: set[Uuid | None] = set()
        self._owner_renders_on: dict[str | None, set[Uuid | None]] = defaultdict(set)
        self._function_renders_on: dict[str, set[Uuid | None]] = defaultdict(set)

    def add(self, use: Use) -> None:
        """Takes a use. That of a shared fixture counts for each of its tests too."""
        self.uses.append(use)
        if use.api == "nvml":
            return
        for owner in {use.owner, *self._suite.tests_of(use)}:
            if use.is_graphics:
                self._owner_renders_on[owner].add(use.uuid)
                self._function_renders_on[function_of(owner or "")].add(use.uuid)
            elif use.ordinal is not None and use.uuid:
                self._contexts_of[owner][use.ordinal] = use.uuid
        if use.is_graphics:
            self._renders_on.add(use.uuid)
        elif use.ordinal is not None and use.uuid:
            self.contexts[use.ordinal] = use.uuid

    def own_contexts(self, use: Use) -> Contexts:
        """Returns the CUDA contexts of the test behind a use."""
        return self._contexts_of.get(use.owner) or self._contexts_of.get(use.test) or {}

    def computes_on(self, use: Use) -> Contexts:
        """Returns the test's CUDA contexts, or else the process's."""
        return self.own_contexts(use) or self.contexts

    def renders_on(self, use: Use) -> set[Uuid | None]:
        """Returns where the test behind a use renders."""
        return self._owner_renders_on.get(use.owner, set())

    def is_split(self, use: Use, cuda_callers: frozenset[str] | None) -> bool:
        """Returns whether the test behind a graphics context renders on none of the GPUs where it computes."""
        if own := self.own_contexts(use):
            renders_on = self.renders_on(use) | self._owner_renders_on.get(use.test, set())
            return renders_on.isdisjoint(own.values())
        if not self.contexts:
            return False
        # The test made no context, as when PyTorch makes one for all, so we cannot tell which of them it uses.
        if cuda_callers is None or use.owner is None:
            return self._renders_on.isdisjoint(self.contexts.values())
        renders_on = self._function_renders_on[function_of(use.owner)]
        return not cuda_callers.isdisjoint((use.owner, use.test)) and renders_on.isdisjoint(self.contexts.values())


def _refused_context(ran: CellResult, start: Start) -> Use | None:
    """Where decoys do not compute, a process whose mask names one gets no device. It would have computed there."""
    cell = ran.cell
    if ran.host.decoys_compute:
        return None
    if start.result != CUDA_NO_DEVICE or not start.mask or start.mask == cell.mask or cell.bare:
        return None
    named = ran.host.resolve(start.mask, cell.order)
    if named[0] is None or len(named) != len(set(named)):
        return None  # the mask is wrong on any host
    hidden = next((uuid for uuid in named if uuid not in cell.gpus), None)
    return Use("cuda", start.pid, hidden, start.program, start.mask, test=start.test) if hidden else None


def processes_of(suite: SuiteRun, ran: CellResult) -> dict[int, Process]:
    """Returns a cell's uses by process id."""
    processes: dict[int, Process] = defaultdict(lambda: Process(suite))
    for use in ran.result.uses:
        processes[use.pid].add(use)
    succeeded = {start.pid for start in ran.result.starts if start.result == 0}
    for start in ran.result.starts:
        if start.pid not in succeeded and (refused := _refused_context(ran, start)):
            processes[start.pid].add(refused)
    return dict(processes)


class _MaskHistory:
    """The mask under which each process of a cell started CUDA."""

    def __init__(self, ran: CellResult) -> None:
        self._ran = ran
        self._at_start: dict[int, str | None] = {}
        for start in ran.result.starts:
            if start.result == 0:
                self._at_start.setdefault(start.pid, start.mask)
        self._starting_masks = {start.mask for start in ran.result.starts if start.result != 0}
        self._starting_masks.update(self._at_start.values())

    def ignored_its_mask(self, use: Use) -> bool:
        """Returns whether a context ignored a mask that its process set after cuInit, and not for a child."""
        if not use.mask or use.ordinal is None or use.pid not in self._at_start or self._ran.cell.bare:
            return False
        if use.mask in self._starting_masks:
            return False
        host = self._ran.host
        cell = self._ran.cell
        mask = use.mask
        if host.real_uuid and cell.gpus:  # the real GPU stood in the slot of the cell's first
            mask = swap_uuid(mask, host.real_uuid, cell.gpus[0])
        named = host.resolve(mask, cell.order)
        return use.ordinal < len(named) and named[use.ordinal] not in (None, use.uuid)


def _graphics_kind(ran: CellResult, process: Process, use: Use, cuda_callers: frozenset[str] | None) -> Kind | None:
    if use.uuid is None:
        # With no GPU visible, software is the only right choice.
        return "graphics-on-software" if ran.cell.gpus else None
    if use.uuid not in ran.cell.gpus:
        return "graphics-on-hidden-gpu"
    return "graphics-cuda-split" if process.is_split(use, cuda_callers) else None


def _cuda_kind(suite: SuiteRun, ran: CellResult, process: Process, use: Use, masks: _MaskHistory) -> Kind | None:
    if use.uuid not in ran.cell.gpus:
        # A test that also renders there has one fault, and the graphics kind ranks higher.
        return None if use.uuid in process.renders_on(use) else "cuda-on-hidden-gpu"
    if masks.ignored_its_mask(use):
        return "mask-set-too-late"
    most = suite.policy.max_cuda_contexts
    if most and len(process.contexts) > most and use.ordinal == min(process.contexts):
        return "stray-cuda-context"
    return None


def _as_each_test_draws(suite: SuiteRun, ran: CellResult, process: Process) -> Iterator[Sighting]:
    """Weighs each shared fixture's graphics context again for every test that draws, and has CUDA contexts."""
    drawing = suite.callers.get("graphics", frozenset())
    on_visible = (use for use in process.uses if use.is_graphics and use.uuid in ran.cell.gpus)
    shared = {(use.scope, use.site, use.uuid): use for use in on_visible if use.scope in suite.fixture_users}
    for use in shared.values():
        for test in suite.tests_of(use):
            if test not in drawing or test not in ran.result.tests:
                continue
            its_use = replace(use, test=test, scope=None)
            if own := process.own_contexts(its_use):
                kind: Kind | None = "graphics-cuda-split" if process.is_split(its_use, None) else None
                yield Sighting(ran, its_use, kind, own)


def context_sightings(suite: SuiteRun, ran: CellResult, processes: dict[int, Process]) -> Iterator[Sighting]:
    """Yields a sighting for each CUDA and graphics context of a cell."""
    masks = _MaskHistory(ran)
    for process in processes.values():
        for use in process.uses:
            if use.is_graphics:
                kind = _graphics_kind(ran, process, use, suite.callers.get("cuda"))
                yield Sighting(ran, use, kind, process.computes_on(use))
            elif use.api == "cuda":
                yield Sighting(ran, use, _cuda_kind(suite, ran, process, use, masks), process.contexts)
        yield from _as_each_test_draws(suite, ran, process)
