"""Marks the CUDA and graphics contexts that were in the wrong place. Each test is weighed by itself."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gpu_matrix.hosts.model import swap_uuid
from gpu_matrix.judge.ledger.model import Column, Contexts, Ledger, Use
from gpu_matrix.others.runners import function_of
from gpu_matrix.vocabulary.terms import Kind, Uuid


class Process:
    """The contexts of one process in one cell, by the test or shared fixture that they belong to."""

    def __init__(self) -> None:
        self.uses: list[Use] = []
        self.calls: list[Use] = []
        self.contexts: Contexts = {}
        self._contexts_of: dict[str, Contexts] = defaultdict(dict)
        self._worked_in: dict[str, Contexts] = defaultdict(dict)
        self._renders_on: set[Uuid | None] = set()
        self._owner_renders_on: dict[str, set[Uuid | None]] = defaultdict(set)
        self._function_renders_on: dict[str, set[Uuid | None]] = defaultdict(set)

    def add(self, use: Use) -> None:
        self.uses.append(use)
        if use.work == "graphics":
            self._renders_on.add(use.uuid)
            for owner in {use.owner, *use.tests}:
                self._owner_renders_on[owner].add(use.uuid)
                self._function_renders_on[function_of(owner)].add(use.uuid)
        elif use.ordinal is not None and use.uuid:
            self.contexts[use.ordinal] = use.uuid
            for owner in {use.owner, *use.tests}:
                self._contexts_of[owner][use.ordinal] = use.uuid

    def add_call(self, use: Use) -> None:
        self.calls.append(use)
        if use.ordinal is not None and use.uuid:
            for owner in {use.owner, *use.tests}:
                self._worked_in[owner][use.ordinal] = use.uuid

    def shared_contexts(self, use: Use) -> Contexts:
        """Returns the process's CUDA contexts that the test behind a use was seen to work in, or else all of them."""
        return (self._worked_in.get(use.owner, {}) | self._worked_in.get(use.test, {})) or self.contexts

    def own_contexts(self, use: Use) -> Contexts:
        """Returns the CUDA contexts of the test behind a use."""
        return self._contexts_of.get(use.owner) or self._contexts_of.get(use.test) or {}

    def renders_on(self, use: Use) -> set[Uuid | None]:
        """Returns where the test behind a use renders."""
        return self._owner_renders_on.get(use.owner, set()) | self._owner_renders_on.get(use.test, set())

    def is_split(self, use: Use, cuda_callers: set[str] | None) -> bool:
        """Returns whether the test behind a graphics context renders on none of the GPUs where it computes."""
        if own := self.own_contexts(use):
            return self.renders_on(use).isdisjoint(own.values())
        if not self.contexts:
            return False
        # The test made no context, as when PyTorch makes one for all.
        if cuda_callers is None or not use.owner:
            return self._renders_on.isdisjoint(self.contexts.values())
        renders_on = self._function_renders_on[function_of(use.owner)]
        computes_on = self.shared_contexts(use).values()
        return not cuda_callers.isdisjoint((use.owner, use.test)) and renders_on.isdisjoint(computes_on)


def processes_of(column: Column) -> list[Process]:
    """Returns a cell's uses, process by process."""
    processes: dict[int, Process] = defaultdict(Process)
    for use in column.uses:
        processes[use.pid].add(use)
    for use in column.calls:
        processes[use.pid].add_call(use)
    return list(processes.values())


def _ignored_its_mask(use: Use) -> bool:
    """Returns whether a context is not where the mask that its process set after cuInit would have put it."""
    host, cell = use.column.host, use.column.cell
    if not use.mask_came_late or not use.mask or use.ordinal is None or cell.bare:
        return False
    mask = use.mask
    if host.real_uuid and cell.gpus:  # the real GPU stood in the slot of the cell's first
        mask = swap_uuid(mask, host.real_uuid, cell.gpus[0])
    named = host.resolve(mask, cell.order)
    return use.ordinal < len(named) and named[use.ordinal] not in (None, use.uuid)


def _graphics_fault(ledger: Ledger, process: Process, use: Use) -> Kind | None:
    visible = use.column.cell.gpus
    if use.uuid is None:
        return "graphics-on-software" if visible else None  # with no GPU visible, software is the only right choice
    if use.uuid not in visible:
        return "graphics-on-hidden-gpu"
    return "graphics-cuda-split" if process.is_split(use, ledger.touched.get("cuda")) else None


def _cuda_fault(ledger: Ledger, process: Process, use: Use) -> Kind | None:
    if use.uuid not in use.column.cell.gpus:
        # A test that also renders there has one fault, and the graphics kind ranks higher.
        return None if use.uuid in process.renders_on(use) else "cuda-on-hidden-gpu"
    if _ignored_its_mask(use):
        return "mask-set-too-late"
    most = ledger.policy.max_cuda_contexts
    if most and len(process.contexts) > most and use.ordinal == min(process.contexts):
        return "stray-cuda-context"
    return None


def _as_each_test_draws(ledger: Ledger, process: Process) -> Iterator[Use]:
    """Yields a shared fixture's graphics context again for every test that draws, and has CUDA contexts."""
    drawing = ledger.touched.get("graphics", set())
    on_visible = (use for use in process.uses if use.work == "graphics" and use.uuid in use.column.cell.gpus)
    shared = {(use.scope, use.site, use.uuid): use for use in on_visible if use.scope}
    for use in shared.values():
        for test in use.tests:
            if test not in drawing or test not in use.column.rows:
                continue
            its_use = replace(use, test=test, scope=None, tests=(test,))
            if own := process.own_contexts(its_use):
                its_use.computes_on = own
                its_use.fault = "graphics-cuda-split" if process.is_split(its_use, None) else None
                use.column.rows[test].uses.append(its_use)
                yield its_use


def mark_contexts(ledger: Ledger, process: Process) -> list[Use]:
    """Marks a process's contexts. Returns its uses, with one more for each test that draws in a shared context."""
    for use in process.uses:
        use.computes_on = process.own_contexts(use) or process.shared_contexts(use)
        if use.work == "graphics":
            use.fault = _graphics_fault(ledger, process, use)
        elif use.work == "cuda":
            use.fault = _cuda_fault(ledger, process, use)
            use.computes_on = process.contexts
    return [*process.uses, *_as_each_test_draws(ledger, process)]
