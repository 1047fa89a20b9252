"""Which cell should start next. It knows nothing of processes."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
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
    serial_suite: str | None = None
    """The cell's suite, if that runs one cell at a time."""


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
        self._busy_suites: set[str] = set()
        for job in sorted(jobs, key=lambda job: -job.seconds):
            self._lines[job.demand].append(job)
            for uuid in job.demand.gpus:
                self._work_left[uuid] += job.seconds

    def __bool__(self) -> bool:
        return bool(self._lines)

    def ready(self) -> Iterator[Demand]:
        """Yields the demands that this run's own cells leave room for, best first."""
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
        """Takes the next job with this demand, whose GPUs are then in use."""
        job = self._lines[demand].popleft()
        if not self._lines[demand]:
            del self._lines[demand]
        for uuid in demand.gpus:
            self._in_use[uuid] += Fraction(1, demand.share)
            self._work_left[uuid] -= job.seconds
        if demand.serial_suite is not None:
            self._busy_suites.add(demand.serial_suite)
        return job

    def finish(self, demand: Demand) -> None:
        """Frees what a job with this demand was using."""
        for uuid in demand.gpus:
            self._in_use[uuid] -= Fraction(1, demand.share)
        if demand.serial_suite is not None:
            self._busy_suites.remove(demand.serial_suite)

    def drop(self, is_unwanted: Callable[[Cell], bool]) -> list[Cell]:
        """Removes the cells that are no longer to start, and returns them."""
        dropped = []
        for demand, line in list(self._lines.items()):
            dropped += [job.cell for job in line if is_unwanted(job.cell)]
            self._lines[demand] = deque(job for job in line if not is_unwanted(job.cell))
            if not self._lines[demand]:
                del self._lines[demand]
        return dropped
