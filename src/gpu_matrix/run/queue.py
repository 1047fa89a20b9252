"""Which cell should start next. It knows nothing of processes."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from gpu_matrix.plan.cell import Cell
from gpu_matrix.vocabulary.terms import Uuid

_A_WHOLE_GPU = 1 + 1e-9  # shares do not add up exactly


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


class Queue:
    """Cells that want the most GPUs go first, while GPUs are free together, so they cannot starve.

    Among equals, the one whose GPUs have the most work left goes first, since the busiest GPU sets
    the wall time. Cells with the same demand wait in one line, so a choice costs no more with more cells.
    """

    def __init__(self, cells: Iterable[tuple[Cell, Demand, float]]) -> None:
        """Each cell comes with a guess at how many seconds it will take."""
        self.lines: dict[Demand, deque[tuple[Cell, float]]] = defaultdict(deque)
        self._work_left: dict[Uuid, float] = defaultdict(float)
        for cell, demand, seconds in sorted(cells, key=lambda each: -each[2]):
            self.lines[demand].append((cell, seconds))
            for uuid in demand.gpus:
                self._work_left[uuid] += seconds

    def ready(self, running: Collection[Demand]) -> list[Demand]:
        """Returns the demands that this run's own cells leave room for, best first."""
        used: dict[Uuid, float] = defaultdict(float)
        for demand in running:
            for uuid in demand.gpus:
                used[uuid] += 1 / demand.share
        rooms = {(demand.room, demand.is_alone) for demand in running}
        fitting = [
            demand
            for demand in self.lines
            if (demand.room, True) not in rooms
            and not (demand.is_alone and (demand.room, False) in rooms)
            and all(used[uuid] + 1 / demand.share <= _A_WHOLE_GPU for uuid in demand.gpus & used.keys())
        ]
        return sorted(fitting, key=self._urgency, reverse=True)

    def _urgency(self, demand: Demand) -> tuple[int, float, float]:
        loads = [self._work_left[uuid] for uuid in demand.gpus]
        return len(loads), max(loads, default=0), sum(loads)

    def pop(self, demand: Demand) -> Cell:
        """Takes the longest cell with this demand."""
        cell, seconds = self.lines[demand].popleft()
        if not self.lines[demand]:
            del self.lines[demand]
        for uuid in demand.gpus:
            self._work_left[uuid] -= seconds
        return cell
