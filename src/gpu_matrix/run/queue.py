"""Which cell should start next. It knows nothing of processes."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

from gpu_matrix.plan.cell import Cell
from gpu_matrix.vocabulary.terms import Uuid


@dataclass(frozen=True)
class Demand:
    """What a cell needs before it can start."""

    gpus: frozenset[Uuid]
    share: int = 1
    """How many cells may use each of the GPUs at once."""
    room: str = ""
    """Cells in one room may share files and ports."""
    is_alone: bool = False
    """No other cell may be in its room while it runs."""


@dataclass(frozen=True)
class Job:
    """A cell that is waiting to start."""

    cell: Cell
    demand: Demand
    seconds: float
    """A guess at how long it will take."""


class Queue:
    """Cells that want the most GPUs go first, while GPUs are free together, so they cannot starve.

    Among equals, the one whose GPUs have the most work left goes first, since the busiest GPU sets
    the wall time. Jobs with the same demand wait in one line, so a choice costs no more with more cells.
    """

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._lines: dict[Demand, deque[Job]] = defaultdict(deque)
        self._work_left: dict[Uuid, float] = defaultdict(float)
        self._in_use: dict[Uuid, Fraction] = defaultdict(Fraction)
        self._running: list[Demand] = []
        for job in sorted(jobs, key=lambda job: -job.seconds):
            self._lines[job.demand].append(job)
            for uuid in job.demand.gpus:
                self._work_left[uuid] += job.seconds

    def __bool__(self) -> bool:
        return bool(self._lines)

    def ready(self) -> Iterator[Demand]:
        """Yields the demands that this run's own cells leave room for, best first."""
        free = {uuid: 1 - used for uuid, used in self._in_use.items() if used}
        taken = {(demand.room, demand.is_alone) for demand in self._running}
        fitting = [
            demand
            for demand in self._lines
            if (demand.room, True) not in taken
            and not (demand.is_alone and (demand.room, False) in taken)
            and all(free[uuid] * demand.share >= 1 for uuid in demand.gpus & free.keys())
        ]
        return iter(sorted(fitting, key=self._urgency, reverse=True))

    def _urgency(self, demand: Demand) -> tuple[int, float, float]:
        loads = [self._work_left[uuid] for uuid in demand.gpus]
        return len(loads), max(loads, default=0), sum(loads)

    def start(self, demand: Demand) -> Job:
        """Takes the next job with this demand, whose GPUs are then in use."""
        job = self._lines[demand].popleft()
        if not self._lines[demand]:
            del self._lines[demand]
        for uuid in demand.gpus:
            self._in_use[uuid] += Fraction(1, demand.share)
            self._work_left[uuid] -= job.seconds
        self._running.append(demand)
        return job

    def finish(self, demand: Demand) -> None:
        """Frees what a job with this demand was using."""
        for uuid in demand.gpus:
            self._in_use[uuid] -= Fraction(1, demand.share)
        self._running.remove(demand)

    def drop(self, suite: str) -> None:
        """Removes a suite's waiting cells."""
        for demand, line in list(self._lines.items()):
            self._lines[demand] = deque(job for job in line if job.cell.suite != suite)
            if not self._lines[demand]:
                del self._lines[demand]
