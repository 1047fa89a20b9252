"""Notes on uses that may be faults and may be meant."""

from collections.abc import Iterator

from gpu_matrix.journal.results import Use
from gpu_matrix.judge.model import CellResult, SuiteRun
from gpu_matrix.judge.phrases import setting, subject
from gpu_matrix.judge.placement.contexts import Process
from gpu_matrix.judge.placement.evidence import CellUses
from gpu_matrix.others.libraries import nvml_property
from gpu_matrix.vocabulary.wording import some


def _who(uses: list[Use]) -> str:
    first = uses[0]
    who = subject([use.test for use in uses if use.test], first.program or "a process")
    place = first.library_site or first.site
    return f"{who} ({place})" if place else who


def _properties(uses: list[Use]) -> str:
    return some(list(dict.fromkeys(nvml_property(use.call) or "state" for use in uses)))


def _context_left_on_ordinal_0(process: Process) -> Use | None:
    """Returns a context on ordinal 0 whose test chose one other GPU, and did not just go on to the next."""
    if len(process.contexts) < 2:
        return None
    for use in process.uses:
        if use.api != "cuda" or use.ordinal != 0:
            continue
        ordinals = list(process.own_contexts(use))
        if len(ordinals) == 2 and ordinals != [0, 1]:
            return use
    return None


def _stray_context(suite: SuiteRun, ran: CellResult, uses: CellUses) -> str | None:
    if suite.policy.max_cuda_contexts:
        return None  # its user has said how many are meant
    for process in uses.processes.values():
        if stray := _context_left_on_ordinal_0(process):
            return (
                f"under {setting(ran.cell)}, {_who([stray])} computes on ordinal {max(process.own_contexts(stray))} "
                "and also has a context on ordinal 0. If that one is stray, `max_cuda_contexts: 1` makes it a "
                "stray-cuda-context finding"
            )
    return None


def _crowding(suite: SuiteRun, ran: CellResult, uses: CellUses) -> str | None:
    workers = [process for process in uses.processes.values() if process.contexts]
    busy = {uuid for process in workers for uuid in process.contexts.values()}
    idle = [uuid for uuid in ran.cell.gpus if uuid not in busy]
    if len(workers) < 2 or len(busy) > 1 or not idle or not busy.issubset(ran.cell.gpus):
        return None
    return (
        f"under {setting(ran.cell)}, all {len(workers)} processes that compute share {suite.host.label(busy.pop())} "
        f"while {suite.host.label(idle[0])} is idle. If they are workers, each should select its own device"
    )


def placement_notes(suite: SuiteRun, weighed: dict[CellResult, CellUses]) -> Iterator[str]:
    """Yields each kind of note once, from the first planned cell that shows it."""
    planned = [(ran, weighed[ran]) for ran in suite.planned]
    if harmless := [use for _, uses in planned for use in uses.harmless]:
        yield (
            f"{_who(harmless)} read {_properties(harmless)} of a hidden GPU through NVML. That did no harm here, "
            "where the right GPU would have given the same answer, and could where cards differ in that"
        )
    if surveyed := [use for _, uses in planned for use in uses.surveyed]:
        yield (
            f"{_who(surveyed)} read hidden GPUs too, in a survey of every GPU ({_properties(surveyed)}). That is right "
            "for a monitor, and wrong if it adds them up as its own or takes a row's number for a CUDA ordinal"
        )
    for find in (_stray_context, _crowding):
        notes = (find(suite, ran, uses) for ran, uses in planned)
        if note := next(filter(None, notes), None):
            yield note
