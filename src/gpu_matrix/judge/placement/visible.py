"""Marks what was done on the wrong one of the visible GPUs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gpu_matrix.journal.events import CudaWork, DeviceMismatch
from gpu_matrix.judge.ledger.model import Column, Ledger, Use
from gpu_matrix.judge.placement.contexts import Process


def _mark_mismatches(column: Column) -> None:
    """Asking whether memory can be reached is sound, unless the program then fails for want of it."""
    for use in column.calls:
        if isinstance(use.event, DeviceMismatch) and (not use.event.only_asks or use.row.failed):
            use.fault = "wrong-current-device"


def _computes(use: Use) -> bool:
    return isinstance(use.event, CudaWork) and not use.event.only_reads


def _mark_ignored_ordinal(column: Column, uses: Iterable[Use], lines_with_a_rule: set[str]) -> None:
    """Takes the uses of one test or command that was given the ordinal."""
    visible = [use for use in uses if use.uuid in column.cell.gpus and use.api != "nvml"]
    meant = column.cell.gpus[column.cell.gpu_ordinal]
    work = [use for use in visible if _computes(use)]
    contexts = [use for use in visible if use.api == "cuda" and not use.event]
    if not work and all(use.uuid != meant for use in contexts):
        # Nothing else tells where a test or a command computes. But a library may open a GPU as it is imported.
        work = [use for use in contexts if use.tests or not column.runner]
    for use in work:
        if use.uuid != meant and not use.fault:
            use.fault = "ordinal-ignored"
    for use in visible:
        if use.work == "graphics" and use.uuid == meant:
            use.fault = None  # if it is split from CUDA, CUDA is the one in the wrong place
        elif use.work == "graphics" and use.line not in lines_with_a_rule:
            use.fault = "ordinal-ignored"


def _mark_ignored_ordinals(ledger: Ledger, uses: list[Use]) -> None:
    given = ledger.tests_given_the_ordinal
    # Code that takes a fixed entry of a list lands on a hidden GPU under some masks. That is the finding to give.
    lines_with_a_rule = {use.line for use in uses if use.fault in ("graphics-on-hidden-gpu", "graphics-on-software")}
    by_owner: dict[tuple[Column, str], list[Use]] = defaultdict(list)
    for use in uses:
        was_given = ledger.policy.gives_the_ordinal or (use.tests and given.issuperset(use.tests))
        if was_given and len(use.column.cell.gpus) > 1:
            by_owner[use.column, use.owner].append(use)
    for (column, _), its_uses in by_owner.items():
        _mark_ignored_ordinal(column, its_uses, lines_with_a_rule)


def _kept_contexts(process: Process) -> list[Use]:
    """Returns those that were still open at the process's last work. Closing one only at the end frees nothing."""
    work = [use.event for use in process.calls if isinstance(use.event, CudaWork)]
    closed = work[-1].closed if work else 0
    return [use for use in process.uses if use.ordinal is not None and not closed & (1 << use.ordinal)]


def idle_contexts(process: Process) -> Iterator[Use]:
    """Yields the contexts on GPUs that a process never used, though it worked on another."""
    used = {use.uuid for use in process.calls}
    if used:
        yield from (use for use in _kept_contexts(process) if use.uuid not in used)


def left_behind(process: Process) -> Iterator[Use]:
    """Yields a context if its test has one other, and the process did not use this one once it had both."""
    came_back = {use.uuid for use in process.calls if isinstance(use.event, CudaWork) and use.event.has_other_context}
    for use in _kept_contexts(process):
        if len(process.own_contexts(use)) == 2 and use.uuid not in came_back:
            yield use


def _has_a_line(use: Use) -> bool:
    return bool(use.site or use.library_site)


def _came_from_a_librarys_thread(use: Use, process: Process) -> bool:
    """Such a context has no line, where the process's others do. The workers of PyTorch's gloo backend make one."""
    return not _has_a_line(use) and not use.in_python_thread and any(map(_has_a_line, process.uses))


def _mark_strays(processes: Sequence[Process]) -> None:
    """An unused context is surely stray if it is on the only GPU of another process of the same test."""
    homes = [use for each in processes if len(each.contexts) == 1 for use in each.uses if use.api == "cuda"]
    gpus_taken = {(use.owner, use.uuid) for use in homes}
    lines_of_ranks = {(use.owner, use.uuid, use.line) for use in homes}
    for process in processes:
        strays = [use for use in idle_contexts(process) if (use.owner, use.uuid) in gpus_taken]
        strays += [use for use in left_behind(process) if (use.owner, use.uuid, use.line) in lines_of_ranks]
        ignored_for = {use.uuid for use in process.calls if use.fault == "ordinal-ignored"}
        for use in strays:
            if not use.fault and use.uuid not in ignored_for and not _came_from_a_librarys_thread(use, process):
                use.fault = "stray-cuda-context"


def mark_visible(ledger: Ledger, processes: Mapping[Column, Sequence[Process]], uses: list[Use]) -> list[Use]:
    """Takes the uses that have been marked for hidden GPUs. Returns the wrong calls, which join their tests' rows."""
    calls = [use for column in ledger.columns for use in column.calls]
    _mark_ignored_ordinals(ledger, [*uses, *calls])
    for column in ledger.columns:
        _mark_mismatches(column)
        if not ledger.policy.max_cuda_contexts:  # or else the user has said how many are meant
            _mark_strays(processes[column])
    wrong = [use for use in calls if use.fault]
    for use in wrong:
        use.column.add_to_rows(use, use.tests)
    return wrong
