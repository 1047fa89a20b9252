"""Decides what a run does next. It goes by the journal alone.

A suite runs its controls, then its hardest mask, then the other planned cells that some test needs, with those in
reserve last, and then follow-ups until none is wanted.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from typing import TypeAlias

from gpu_matrix.hosts.model import form_of
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.records import End, Forget
from gpu_matrix.journal.results import Result
from gpu_matrix.judge.ledger.model import COMMAND, Column, axes_of
from gpu_matrix.judge.selection import Needs
from gpu_matrix.judge.suite import SuiteVerdict
from gpu_matrix.judge.verdict import judge
from gpu_matrix.plan.cell import Cell
from gpu_matrix.plan.variations import cells_of_size

Step: TypeAlias = Cell | Result | Forget | End
"""A cell to start, one that is not to start, cells to run again, or the end."""

LEFT_ALLOCATION = (
    "not started, because a context of this suite landed outside the allocation. --allow-outside carries on."
)
CONTROL_TIMED_OUT = (
    "not started, because the control had no result after {seconds:g} s. If the suite only needs longer, raise its "
    "`timeout`, or run again with --resume --timeout {more:g}. To see where it hangs: gpu-matrix exec --cell {cell}"
)
LONGER = 4
"""The advised timeout, in times the one that was too short."""


def _family(cell: Cell) -> object:
    """Returns what a cell shares with its control. Under other axis values, other tests may use a GPU."""
    return axes_of(cell.axes)


class _Suite:
    """The next steps of one suite."""

    def __init__(self, run: Run, verdict: SuiteVerdict, *, may_stray: bool) -> None:
        self._run = run
        self._verdict = verdict
        self._ledger = ledger = verdict.ledger
        self._controls = {_family(each.cell): each for each in ledger.columns if each.cell.control}
        self._hardest = {_family(each.cell): each for each in ledger.columns if each.cell.hardest}
        self._has_strayed = not may_stray and any(column.left_allocation for column in ledger.columns)
        self._timed_out: dict[object, str] = {}
        """What to tell the cells whose control ran out of time."""
        self._hung: dict[object, list[str]] = {}
        """The tests that hung in each control, and would only keep its other cells waiting too."""
        for family, control in self._controls.items():
            columns = self._finishing(control)
            rows = [row for column in columns for row in column.rows.values()]
            self._hung[family] = [row.test for row in rows if row.test and row.failure == "timed-out"]
            if (seconds := columns[-1].out_of_time) and not self._has_a_rest_to_come(control):
                reason = CONTROL_TIMED_OUT.format(seconds=seconds, more=seconds * LONGER, cell=control.cell.id)
                self._timed_out[family] = reason
        self._selects = ledger.policy.tests == "gpu" and not run.header.chosen_cells and not run.header.only_tests

    def _finishing(self, planned: Column) -> list[Column]:
        """Returns a planned cell, and those that ran the rest of it."""
        rests = [each for each in self._ledger.columns if each.parent is planned and each.cell.purpose == "rest"]
        return [planned, *rests]

    def _has_a_rest_to_come(self, planned: Column) -> bool:
        to_come = (
            cell for cell in (*self._verdict.follow_ups, *self._verdict.cells) if cell.id not in self._run.finished
        )
        return any(cell.purpose == "rest" and cell.parent == planned.cell.id for cell in to_come)

    def _refusal(self, cell: Cell) -> Result | None:
        if cell.not_covered:
            return Result(cell.id, "not-covered", cell.not_covered)
        if self._has_strayed:
            return Result(cell.id, "cancelled", LEFT_ALLOCATION)
        if reason := self._timed_out.get(_family(cell)):
            return Result(cell.id, "cancelled", reason)
        return None

    def _cells_for_marked_tests(self) -> Iterator[Cell]:
        """Yields cells of each size that a test is marked as needing, and that the plan lacks."""
        if self._run.header.chosen_cells:
            return
        for family, control in self._controls.items():
            planned = [cell for cell in self._verdict.cells if _family(cell) == family and not cell.follow_up]
            masked = [cell for cell in planned if not cell.control]
            sizes = {row.gpus_needed for row in control.rows.values() if row.gpus_needed}
            forms = {form_of(cell.mask) for cell in masked}
            for size in sorted(sizes - {len(cell.gpus) for cell in masked}):
                cells = cells_of_size(self._ledger.host, self._ledger.policy, control.cell.axes, forms, size)
                yield from (cell for cell in cells if cell.id not in self._run.cells)

    def _with_selections(self, cells: Sequence[Cell]) -> Iterator[Cell | Result]:
        selections = {}
        for family in self._controls.keys() & self._hardest.keys():
            if self._selects and self._ledger.tests and self._ledger.can_select:
                others = [cell for cell in self._verdict.cells if _family(cell) == family and not cell.follow_up]
                selections[family] = Needs(self._ledger, self._controls[family], self._hardest[family], others)
        for cell in cells:
            hung = self._hung.get(_family(cell), [])
            leave_out: list[str] = []
            if (selection := selections.get(_family(cell))) and not cell.follow_up and not cell.hardest:
                # An accepted test runs where it had failed, or nothing could ever show that it is fixed.
                accepted = {entry.test for entry in self._ledger.policy.accepted if entry.cell == cell.id}
                wanted = selection.tests_for(cell).union(filter(accepted.__contains__, self._ledger.tests)) - {*hung}
                if not wanted and cell.id in self._run.cells:
                    yield Result(cell.id, "not-needed", "no test needs this mask")
                    continue
                leave_out = [test for test in (*self._ledger.tests, COMMAND) if test not in wanted]
            if cell.follow_up:
                yield replace(cell, leave_out=cell.leave_out if cell.tests else tuple(sorted({*cell.leave_out, *hung})))
            else:
                yield replace(cell, leave_out=tuple(leave_out or hung), whole=not leave_out)

    def steps(self, *, side_by_side: bool) -> list[Step]:
        waiting = [cell for cell in self._verdict.cells if cell.id not in self._run.finished]
        if refusals := [refusal for cell in waiting if (refusal := self._refusal(cell))]:
            return list(refusals)
        follow_ups = [cell for cell in self._verdict.follow_ups if not self._refusal(cell)]
        hardest = [cell for cell in waiting if cell.hardest and self._selects]
        if controls := [cell for cell in waiting if cell.control]:
            return [*controls, *hardest] if side_by_side else list(controls)
        begun = [cell for cell in waiting if cell.follow_up]  # by a run that is now resumed
        cells = (
            begun
            or [cell for cell in follow_ups if cell.purpose == "rest"]
            or (hardest if self._ledger.tests else [])
            or [cell for cell in waiting if self._selects and self._ledger.tests and not cell.in_reserve]
            or [*waiting, *(cell for cell in self._cells_for_marked_tests() if not self._has_strayed)]
            or follow_ups
        )
        return list(self._with_selections(cells))


def next_steps(run: Run, side_by_side: Set[str] = frozenset(), may_stray: Set[str] = frozenset()) -> list[Step]:
    """Returns what to do now. The sets name the suites that may run side by side, and outside the allocation."""
    verdict = judge(run)
    steps: list[Step] = []
    for name, suite in verdict.suites.items():
        steps += _Suite(run, suite, may_stray=name in may_stray).steps(side_by_side=name in side_by_side)
    if steps:
        return steps
    if run.outdated and all(finding.accepted for finding in verdict.findings):
        # The failures that --failed ran again are gone. The change that mended them may have broken the other cells.
        kept = {cell.id for cell in run.cells.values() if cell.whole and not cell.follow_up} - run.outdated
        ran = {cell_id for cell_id, record in run.finished.items() if isinstance(record, Observation)}
        return [Forget(tuple(cell_id for cell_id in run.cells if cell_id not in kept & ran))]
    return [End()]


def cells_to_run_again(run: Run) -> set[str]:
    """Returns the cells of findings and of unchecked tests, with the follow-ups of their suites."""
    verdict = judge(run)
    findings = [finding for finding in verdict.findings if not finding.accepted]
    again = {cell_id for finding in findings for cell_id in (*finding.cells, *finding.shown_by[:1])}
    again |= {cell_id for each in verdict.unchecked if not each.known_reason for cell_id in each.cells}
    suites = {run.cells[cell_id].suite for cell_id in again}
    return again | {cell.id for cell in run.cells.values() if cell.follow_up and cell.suite in suites}
