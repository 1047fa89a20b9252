"""Takes a run to its end. The judge says what comes next, the scheduler runs it, and the journal is told."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from gpu_matrix.errors import Cancelled
from gpu_matrix.journal import folder
from gpu_matrix.journal.records import End, Forget
from gpu_matrix.journal.results import Result
from gpu_matrix.journal.store import Journal
from gpu_matrix.judge.ledger.reading import read_column
from gpu_matrix.judge.ledger.status import status_of
from gpu_matrix.judge.next_step import Step, next_steps
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.plan.cell import Cell
from gpu_matrix.run.executor import Executor
from gpu_matrix.run.scheduler import Display, Scheduler


@dataclass(frozen=True)
class Loop:
    """One run of a journal's unfinished cells, and of those that they lead to."""

    journal: Journal
    executor: Executor
    scheduler: Scheduler
    display: Display
    unprepared: Mapping[str, str]
    """By suite, why it could not be prepared."""
    side_by_side: Set[str]
    may_stray: Set[str]
    """The suites that carry on after a context has landed outside the allocation."""

    def run(self, cancellation: Cancellation) -> None:
        """Returns at the end of the run, or when it is cancelled."""
        run = self.journal.history.runs[-1]
        while not run.ended:
            try:
                with cancellation.immediate():  # judging a large run takes a while, and changes nothing
                    steps = next_steps(run, self.side_by_side, self.may_stray)
            except Cancelled:
                return
            cells = [cell for step in steps if (cell := self._take(step))]
            self.display.planned(len(run.finished), len(run.cells))
            for observation in self.scheduler.run(cells):
                self.journal.add(observation)
                cell = run.cells[observation.cell]
                column = read_column(run.header.host, cell, observation)
                self.display.finished(cell, *status_of(column), observation.seconds)
                if column.left_allocation and cell.suite not in self.may_stray:
                    self.scheduler.drop(cell.suite)

    def _take(self, step: Step) -> Cell | None:
        """Journals a step. Returns the cell to start, if it has one."""
        run = self.journal.history.runs[-1]
        if isinstance(step, Cell):
            if step != run.cells.get(step.id):
                self.journal.add(step)
            if step.suite not in self.unprepared:
                return step
            step = Result(step.id, "not-exercised", self.unprepared[step.suite])
        if isinstance(step, Forget):
            self.display.note("the failures are gone, so the other cells run again: the change may have broken them")
            folder.forget(self.journal, step)
            return None
        if not isinstance(step, End) and step.status != "not-needed":
            self.executor.log_reason(run.cells[step.cell], step.reason)
            self.display.finished(run.cells[step.cell], step.status, step.reason, 0)
        self.journal.add(step)
        return None
