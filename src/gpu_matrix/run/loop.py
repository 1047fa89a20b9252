"""Takes a run to its end. The judge says what comes next, the scheduler runs it, and the journal is told."""

import statistics
from collections.abc import Mapping, Set

from gpu_matrix.errors import Cancelled
from gpu_matrix.journal import folder
from gpu_matrix.journal.records import End, Forget
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.journal.results import Result
from gpu_matrix.journal.store import Journal
from gpu_matrix.judge.ledger.reading import read_column
from gpu_matrix.judge.ledger.status import status_of
from gpu_matrix.judge.next_step import Step, next_steps
from gpu_matrix.plan.cell import Cell
from gpu_matrix.run.queue import Queue
from gpu_matrix.run.scheduler import Display, Scheduler


def run_to_the_end(
    journal: Journal, scheduler: Scheduler, durations: Mapping[str, float], side_by_side: Set[str], may_stray: Set[str]
) -> None:
    """Runs a journal's unfinished cells and those that they lead to, unless it is cancelled.

    `durations` says how long cells took before, by id. The suites in `may_stray` carry on after a context has landed
    outside the allocation.
    """
    run = journal.history.runs[-1]
    executor, display = scheduler.executor, scheduler.display
    usual_seconds = statistics.median(durations.values() or [1])
    while not run.ended:
        try:
            with scheduler.cancellation.immediate():  # judging a large run takes a while, and changes nothing
                steps = next_steps(run, side_by_side, may_stray)
        except Cancelled:
            return
        cells = [cell for step in steps if (cell := _take(step, journal, executor.unprepared, display))]
        display.planned(len(run.finished), len(run.cells))
        queue = Queue((cell, executor.demand(cell), durations.get(cell.id, usual_seconds)) for cell in cells)
        for observation in scheduler.run(queue):
            journal.add(observation)
            cell = run.cells[observation.cell]
            column = read_column(run.header.host, cell, run.finished[cell.id])  # which has no secret in it
            display.finished(cell, *status_of(column), observation.seconds)
            if column.left_allocation and cell.suite not in may_stray:
                queue.lines.clear()  # the judge will say which of them may still start


def _take(step: Step, journal: Journal, unprepared: Mapping[str, str], display: Display) -> Cell | None:
    """Journals a step. Returns the cell to start, if it has one."""
    run = journal.history.runs[-1]
    if isinstance(step, Cell):
        if step != run.cells.get(step.id):
            journal.add(step)
        if step.suite not in unprepared:
            return step
        step = Result(step.id, "not-exercised", unprepared[step.suite])
    if isinstance(step, Forget):
        display.note("the failures are gone, so the other cells run again: the change may have broken them")
        folder.forget(journal, step)
        return None
    if not isinstance(step, End) and step.status != "not-needed":
        folder.write(journal.path.parent, run.log(step.cell), [SECRETS.hide(step.reason), "\n"])
        display.finished(run.cells[step.cell], step.status, step.reason, 0)
    journal.add(step)
    return None
