"""Which cell should start next. It knows nothing of processes."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

from gpu_matrix.plan.cell import Cell
from gpu_matrix.terms import Uuid


@dataclass(frozen=True)
class Demand:
    gpus: frozenset[Uuid]
    share: int = 1
    serial_suite: str | None = None


@dataclass(frozen=True)
class Job:
    cell: Cell
    demand: Demand
    seconds: float
    """A guess."""


class Queue:
    """Cells that want the most GPUs go first, while GPUs are free together, so they cannot starve.

    Among equals, the one whose GPUs have the most work left goes first, since the busiest GPU sets
    the wall time. Jobs with the same demand wait in one line, so a choice costs no more with more cells.
    """

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._lines: dict[Demand, deque[Job]] = defaultdict(deque)
        self._work_left: dict[Uuid, float] = defaultdict(float)
        self._in_use: dict[Uuid, Fraction] = defaultdict(Fraction)
        self._busy_suites: set[str | None] = set()
        for job in sorted(jobs, key=lambda job: -job.seconds):
            self._lines[job.demand].append(job)
            for uuid in job.demand.gpus:
                self._work_left[uuid] += job.seconds

    def __bool__(self) -> bool:
        return bool(self._lines)

    def ready(self) -> Iterator[Demand]:
        """The demands that this run's own cells leave room for, best first."""
        room = {uuid: 1 - used for uuid, used in self._in_use.items() if used}
        fitting = [
            demand
            for demand in self._lines
            if demand.serial_suite not in self._busy_suites
            and all(room[uuid] * demand.share >= 1 for uuid in demand.gpus & room.keys())
        ]
        return iter(sorted(fitting, key=self._urgency, reverse=True))

    def _urgency(self, demand: Demand) -> tuple[int, float, float]:
        loads = [self._work_left[uuid] for uuid in demand.gpus]
        return len(loads), max(loads, default=0), sum(loads)

    def start(self, demand: Demand) -> Job:
        job = self._lines[demand].popleft()
        if not self._lines[demand]:
            del self._lines[demand]
        for uuid in demand.gpus:
            self._in_use[uuid] += Fraction(1, demand.share)
            self._work_left[uuid] -= job.seconds
        self._busy_suites |= {demand.serial_suite} - {None}
        return job

    def finish(self, demand: Demand) -> None:
        for uuid in demand.gpus:
            self._in_use[uuid] -= Fraction(1, demand.share)
        self._busy_suites.discard(demand.serial_suite)

    def drop_suite(self, suite: str) -> list[Cell]:
        dropped = [job.cell for line in self._lines.values() for job in line if job.cell.suite == suite]
        kept = {demand: deque(job for job in line if job.cell.suite != suite) for demand, line in self._lines.items()}
        self._lines = {demand: line for demand, line in kept.items() if line}
        return dropped
