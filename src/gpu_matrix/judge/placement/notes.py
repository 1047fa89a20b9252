"""Notes on uses that may be faults and may be meant."""

from collections.abc import Iterator

from gpu_matrix.judge.ledger.model import Column, Ledger, Use
from gpu_matrix.judge.phrases import setting, subject
from gpu_matrix.judge.placement.contexts import Process, processes_of
from gpu_matrix.others.libraries import nvml_property
from gpu_matrix.vocabulary.wording import some


def _who(uses: list[Use]) -> str:
    first = uses[0]
    who = subject([use.test for use in uses if use.test], first.program or "a process")
    place = first.library_site or first.site
    return f"{who} ({place})" if place else who


def _properties(uses: list[Use]) -> str:
    return some(list(dict.fromkeys(nvml_property(use.call) or "state" for use in uses)))


def _stray_context(column: Column, workers: list[Process]) -> str | None:
    """Looks for a context on ordinal 0 whose test chose one other GPU, and did not just go on to the next."""
    for process in workers:
        for use in process.uses:
            ordinals = list(process.own_contexts(use))
            if use.ordinal == 0 and len(ordinals) == 2 and ordinals != [0, 1]:
                return (
                    f"under {setting(column.cell)}, {_who([use])} computes on ordinal {max(ordinals)} and also has a "
                    "context on ordinal 0. If that one is stray, `max_cuda_contexts: 1` makes it a finding"
                )
    return None


def _crowding(column: Column, workers: list[Process]) -> str | None:
    busy = {uuid for process in workers for uuid in process.contexts.values()}
    idle = [uuid for uuid in column.cell.gpus if uuid not in busy]
    if len(workers) < 2 or len(busy) > 1 or not idle or not busy.issubset(column.cell.gpus):
        return None
    label = column.host.label
    return (
        f"under {setting(column.cell)}, all {len(workers)} processes that compute share {label(busy.pop())} "
        f"while {label(idle[0])} is idle. If they are workers, each should select its own device"
    )


def surveyed_hidden_gpus(column: Column) -> list[Use]:
    """Returns the reads of hidden GPUs that were part of a survey of them all."""
    if column.cell.bare:
        return []
    return [use for use in column.uses if use.excuse == "survey" and use.uuid not in column.cell.gpus]


def placement_notes(ledger: Ledger) -> Iterator[str]:
    """Yields each kind of note once, from the first planned cell that shows it."""
    if harmless := [use for column in ledger.planned for use in column.uses if use.excuse == "harmless"]:
        yield (
            f"{_who(harmless)} read {_properties(harmless)} of a hidden GPU through NVML. Harmless here, because "
            "these cards give the same answer. It could be wrong on a host with mixed cards"
        )
    if surveyed := [use for column in ledger.planned for use in surveyed_hidden_gpus(column)]:
        yield (
            f"{_who(surveyed)} read hidden GPUs too, in a survey of every GPU ({_properties(surveyed)}). That is right "
            "for a monitor, and wrong if it adds them up as its own or takes a row's number for a CUDA ordinal"
        )
    several = [column for column in ledger.planned if len(column.cell.gpus) > 1]
    workers = {column: [each for each in processes_of(column) if each.contexts] for column in several}
    # With `max_cuda_contexts`, the user has said how many contexts are meant.
    for find in [_crowding] if ledger.policy.max_cuda_contexts else [_stray_context, _crowding]:
        if note := next(filter(None, (find(column, each) for column, each in workers.items())), None):
            yield note
