"""Notes on uses that may be faults and may be meant."""

from collections import Counter
from collections.abc import Iterator

from gpu_matrix.judge.ledger.model import Column, Ledger, Use
from gpu_matrix.judge.phrases import setting, subject
from gpu_matrix.judge.placement.contexts import Process, processes_of
from gpu_matrix.judge.placement.visible import idle_contexts, left_behind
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
    """Looks for a context that was never used, or one on ordinal 0 whose test did not just go on to the next."""
    for process in workers:
        if any(use.fault for use in (*process.uses, *process.calls)):
            continue
        for use in idle_contexts(process):
            return (
                f"under {setting(column.cell)}, {_who([use])} made a CUDA context on ordinal {use.ordinal} and never "
                "used it. It holds memory there. If that is stray, `max_cuda_contexts` makes it a finding"
            )
        for use in left_behind(process):
            if use.ordinal != 0 or list(process.own_contexts(use)) == [0, 1]:
                continue
            return (
                f"under {setting(column.cell)}, {_who([use])} computes on ordinal {max(process.own_contexts(use))} and "
                "also has a context on ordinal 0. If that one is stray, `max_cuda_contexts: 1` makes it a finding"
            )
    return None


def _crowding(column: Column, workers: list[Process]) -> str | None:
    """Looks for processes that share a GPU: all that compute, or those that one line of one test sent to one each."""
    busy = {uuid for process in workers for uuid in process.contexts.values()}
    idle = [uuid for uuid in column.cell.gpus if uuid not in busy]
    if len(workers) < 2 or not idle or not busy.issubset(column.cell.gpus):
        return None
    homes = (next(use for use in each.uses if use.api == "cuda") for each in workers if len(each.contexts) == 1)
    sharers = Counter((use.uuid, (use.owner, use.line) if len(busy) > 1 else None) for use in homes)
    for (uuid, _), count in sharers.most_common(1):
        if count > 1:
            label = column.host.label
            who = f"all {count}" if count == len(workers) else f"{count} of the {len(workers)}"
            return (
                f"under {setting(column.cell)}, {who} processes that compute share {label(uuid)} "
                f"while {label(idle[0])} is idle. If they are workers, each should select its own device"
            )
    return None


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
            "these GPUs give the same answer. It could be wrong on a host with mixed GPU models"
        )
    if surveyed := [use for column in ledger.planned for use in surveyed_hidden_gpus(column)]:
        yield (
            f"{_who(surveyed)} read hidden GPUs too, while reading every GPU ({_properties(surveyed)}). That is right "
            "for a monitor, and wrong if it adds them up as its own or takes a row's number for a CUDA ordinal"
        )
    several = [column for column in ledger.planned if len(column.cell.gpus) > 1]
    workers = {column: [each for each in processes_of(column) if each.contexts] for column in several}
    # With `max_cuda_contexts`, the user has said how many contexts are meant.
    for find in [_crowding] if ledger.policy.max_cuda_contexts else [_stray_context, _crowding]:
        if note := next(filter(None, (find(column, each) for column, each in workers.items())), None):
            yield note
