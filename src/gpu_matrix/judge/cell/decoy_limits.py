"""Says why a cell on a decoy host cannot stand for one with real GPUs."""

from collections.abc import Mapping

from gpu_matrix.journal.events import DecoyLimit
from gpu_matrix.journal.observation import Observation
from gpu_matrix.judge.cell.outcomes import read_session
from gpu_matrix.plan.cell import Cell
from gpu_matrix.vocabulary.terms import TestOutcome

_SPOILS_THE_CELL = {
    "static-runtime": "{source} has CUDA's runtime linked in, and so sees only the one real GPU behind the decoys",
    "nccl": "NCCL cannot join several decoy ordinals in one process ({source})",
}
_EXCUSES_A_FAILURE = {
    "memory": "{source} ran out of memory, and all decoy ordinals share one real GPU's",
    "peer-access": "decoy ordinals have no peer access, which {source} asked for",
    "profiler": "under Nsight Compute ({source}), the driver API shows only the one real GPU behind the decoys",
    "call": "{source} is not translated for decoy ordinals",
}
_OF_ONE_CALL = ("memory", "peer-access", "call")


def _was_got_round(event: DecoyLimit, outcomes: Mapping[str, TestOutcome]) -> bool:
    """A test that passed in spite of a refused call must not excuse the failure of another."""
    return event.limit in _OF_ONE_CALL and outcomes.get(event.test or "") == "passed"


def limits_met(cell: Cell, observation: Observation, *, went_wrong: bool) -> list[str]:
    """Returns a clause for each limit that leaves the outcome meaningless. A program may get round the lesser ones."""
    if len(cell.gpus) < 2:
        return []  # its one GPU is the real one
    events = observation.evidence.events
    met = [event for event in events if isinstance(event, DecoyLimit)]
    if not met:
        return []
    outcomes = read_session(events).outcomes
    sources: dict[str, str] = {}
    for event in met:
        if not _was_got_round(event, outcomes):
            sources.setdefault(event.limit, event.source)
    wordings = _SPOILS_THE_CELL | _EXCUSES_A_FAILURE if went_wrong else _SPOILS_THE_CELL
    return [wording.format(source=sources[limit]) for limit, wording in wordings.items() if limit in sources]
