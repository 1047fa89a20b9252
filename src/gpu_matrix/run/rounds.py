"""Takes a run to its end: the controls, the other planned cells, then each round of the judge's follow-ups."""

import contextlib
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import Protocol

from gpu_matrix.errors import Cancelled
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.records import End, Forget
from gpu_matrix.journal.results import Result
from gpu_matrix.journal.store import Journal
from gpu_matrix.plan.cell import Cell
from gpu_matrix.run import folder
from gpu_matrix.run.cancellation import Cancellation
from gpu_matrix.run.executor import Executor
from gpu_matrix.run.launcher import Launch
from gpu_matrix.run.scheduler import Scheduler
from gpu_matrix.run.selection import Selection
from gpu_matrix.run.steering import Doubt, Steering


@dataclass(frozen=True)
class Judge:
    """What a run asks of the judge, which is a later stage and so is handed in."""

    result_of: Callable[[Run, Cell], Result]
    follow_ups: Callable[[Run], Sequence[Cell]]
    cells_at_fault: Callable[[Run], Set[str]]
    """The ids of the cells that show a finding which fails the run."""


class Display(Protocol):
    """Shows how far a run has come."""

    def planned(self, count: int) -> None: ...
    def started(self, cell: Cell) -> None: ...
    def advanced(self, cell: Cell, finished_tests: int, all_tests: int) -> None: ...
    def finished(self, cell: Cell, result: Result) -> None: ...
    def note(self, text: str) -> None: ...


@dataclass
class _Trial:
    """Listens to the scheduler for one cell that is not journalled."""

    selection: Selection
    display: Display
    observation: Observation | None = None

    def selection_for(self, cell: Cell) -> Selection:
        return self.selection

    def started(self, cell: Cell) -> None:
        self.note(f"{cell.suite}: running the control on the selected tests alone, in case they need the others")

    def advanced(self, cell: Cell, finished_tests: int, all_tests: int) -> None:
        """A trial is no cell of the display's."""

    def ended(self, launch: Launch, observation: Observation) -> None:
        self.observation = observation

    def note(self, text: str) -> None:
        self.display.note(text)


class Rounds:
    """Chooses the cells of each round, and journals what becomes of them."""

    def __init__(
        self,
        journal: Journal,
        executor: Executor,
        scheduler: Scheduler,
        steering: Steering,
        judge: Judge,
        display: Display,
    ) -> None:
        self._journal = journal
        self._run = journal.history.runs[-1]
        self._executor = executor
        self._scheduler = scheduler
        self._steering = steering
        self._judge = judge
        self._display = display
        self._counted: set[str] = set()
        """The unfinished cells that the display knows of."""

    def run_all(self, cancellation: Cancellation) -> None:
        """Runs what has no result yet, then follow-ups until the judge wants no more."""
        run = self._run
        for cell_id in list(run.finished):
            self._learn_from(run.cells[cell_id])
        while not run.ended and not cancellation.number:
            if unfinished := [cell for cell in run.cells.values() if cell.id not in run.finished]:
                self._run_round(unfinished)
            elif doubt := self._steering.next_doubt():
                self._settle(doubt)
            else:
                with contextlib.suppress(Cancelled):
                    self._plan_next_round(cancellation)

    def _run_round(self, unfinished: Sequence[Cell]) -> None:
        uncounted = {cell.id for cell in unfinished} - self._counted
        self._display.planned(len(uncounted))
        self._counted |= uncounted
        # What the controls show decides what the other cells run, and whether they do.
        cells = [cell for cell in unfinished if cell.control] or unfinished
        self._scheduler.run([cell for cell in cells if not self._skip_if_refused(cell)], self)

    def _settle(self, doubt: Doubt) -> None:
        trial = _Trial(self._steering.selection_for(doubt.trial), self._display)
        log = [self._run.log(doubt.trial.id)]
        folder.remove(self._journal.path.parent, log)  # of a run that was killed here
        self._scheduler.run([doubt.trial], trial)
        folder.remove(self._journal.path.parent, log)
        if trial.observation and self._steering.widen_if_needed(doubt, trial.observation):
            self._display.note(
                f"{doubt.trial.suite}: some tests need others that were left out, so its cells run again"
            )
            folder.forget(self._journal, Forget(doubt.cells))

    def _plan_next_round(self, cancellation: Cancellation) -> None:
        run = self._run
        with cancellation.immediate():  # judging a large run takes a while, and changes nothing
            follow_ups = [cell for cell in self._judge.follow_ups(run) if not self._steering.refusal(cell)]
            would_pass_on_old_results = not follow_ups and run.outdated and not self._judge.cells_at_fault(run)
        if would_pass_on_old_results:
            self._display.note("the failures are gone, so the other cells run again: the change may have broken them")
            folder.forget(self._journal, Forget(self._resting_on_old_results()))
        else:
            self._journal.extend(follow_ups or [End()])

    def _resting_on_old_results(self) -> tuple[str, ...]:
        """Returns the outdated cells, and those that outdated ones led to or chose the tests of."""
        return tuple(
            cell.id
            for cell in self._run.cells.values()
            if cell.id in self._run.outdated or cell.follow_up or self._steering.selection_for(cell).leave_out
        )

    def _learn_from(self, cell: Cell) -> None:
        self._steering.learn(cell, self._run.finished[cell.id], self._judge.result_of(self._run, cell))
        self._journal.extend(self._steering.cells_for_marked_tests(cell))

    def _skip_if_refused(self, cell: Cell) -> bool:
        refusal = self._steering.refusal(cell)
        if refusal:
            self._executor.log_reason(cell, refusal.reason)
            self._record(cell, refusal)
        return refusal is not None

    def _record(self, cell: Cell, record: Observation | Result) -> None:
        self._journal.add(record)
        self._counted.discard(cell.id)
        self._display.finished(cell, self._judge.result_of(self._run, cell))

    # What the scheduler asks and tells its listener.

    def selection_for(self, cell: Cell) -> Selection:
        return self._steering.selection_for(cell)

    def started(self, cell: Cell) -> None:
        self._display.started(cell)

    def advanced(self, cell: Cell, finished_tests: int, all_tests: int) -> None:
        self._display.advanced(cell, finished_tests, all_tests)

    def ended(self, launch: Launch, observation: Observation) -> None:
        cell = launch.cell
        if launch.selection.is_partial and self._steering.must_run_whole(cell, observation):
            self._display.note(f"{cell.id} failed after its tests had passed, so it runs again with none left out")
            self._executor.discard_log(cell)
            return
        self._record(cell, observation)
        self._learn_from(cell)
        if self._steering.has_stopped(cell.suite):
            for dropped in self._scheduler.drop(lambda waiting: waiting.suite == cell.suite):
                self._skip_if_refused(dropped)

    def note(self, text: str) -> None:
        self._display.note(text)
