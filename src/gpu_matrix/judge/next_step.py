"""Decides what a run does next. It goes by the journal alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from typing import TypeAlias

from gpu_matrix.hosts.model import form_of
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.records import End, Forget
from gpu_matrix.journal.results import Result
from gpu_matrix.judge.follow_ups import cells_for_requests, follow_ups_left, with_all_but
from gpu_matrix.judge.ledger.model import Column
from gpu_matrix.judge.selection import select_tests
from gpu_matrix.judge.suite_verdict import SuiteVerdict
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


def _hung_tests(control: Column) -> list[str]:
    """Returns those that would only keep the family's other cells waiting too."""
    rows = (row for column in control.attempts for row in column.rows.values())
    return list(dict.fromkeys(row.test for row in rows if row.test and row.failure == "timed-out"))


class _SuiteSteps:
    """The next steps of one suite."""

    def __init__(self, run: Run, verdict: SuiteVerdict, *, may_stray: bool) -> None:
        self._run = run
        self._verdict = verdict
        self._ledger = ledger = verdict.ledger
        self._controls = {each.cell.family: each for each in ledger.columns if each.cell.control}
        self._has_strayed = not may_stray and any(column.left_allocation for column in ledger.columns)
        self._selects = ledger.policy.tests == "gpu" and not run.header.chosen_cells and not run.header.only_tests
        self._hung = {family: _hung_tests(control) for family, control in self._controls.items()}
        self._planned: dict[object, list[Cell]] = defaultdict(list)
        for cell in verdict.cells:
            if not cell.follow_up:
                self._planned[cell.family].append(cell)

    def steps(self, *, side_by_side: bool) -> Sequence[Step]:
        """Returns the first stage that has anything left to do."""
        for stage in self._stages(side_by_side=side_by_side):
            refusals = {cell.id: refusal for cell in stage if (refusal := self._refusal(cell))}
            steps: list[Step] = [refusal for cell_id, refusal in refusals.items() if cell_id in self._run.cells]
            if cells := [cell for cell in stage if cell.id not in refusals]:
                chosen = list(self._with_their_tests(cells))
                # Cells that only explain faults already seen run last, since the others may show more to explain.
                steps += [
                    each for each in chosen if isinstance(each, Cell) and (each.follow_up or not each.tests)
                ] or chosen
            if steps:
                return steps
        return []

    def _stages(self, *, side_by_side: bool) -> Iterator[list[Cell]]:
        waiting = [cell for cell in self._verdict.cells if cell.id not in self._run.finished]
        hardest = [cell for cell in waiting if cell.hardest and self._selects]
        if controls := [cell for cell in waiting if cell.control]:
            yield [*controls, *hardest] if side_by_side else controls
        yield [cell for cell in waiting if cell.follow_up]  # which were begun by a run that is now resumed
        records = (self._run.finished.get(cell.id) for cell in self._verdict.cells)
        cannot_start = any(isinstance(record, Result) and record.status == "not-exercised" for record in records)
        if self._run.header.chosen_cells or cannot_start:
            yield waiting
            return
        most = follow_ups_left(self._ledger.policy, self._verdict.cells)
        follow_ups = cells_for_requests(self._ledger, self._verdict.requests, self._run.cells, most)
        yield [cell for cell in follow_ups if cell.purpose == "rest"]
        yield hardest if self._ledger.tests else []  # which tells what the others must run
        yield [*waiting, *self._cells_for_marked_tests()]
        yield [cell for cell in follow_ups if cell.purpose == "whole"][:1]  # which may make the others needless
        yield follow_ups

    def _refusal(self, cell: Cell) -> Result | None:
        if cell.not_covered:
            return Result(cell.id, "not-covered", cell.not_covered)
        if self._has_strayed:
            return Result(cell.id, "cancelled", LEFT_ALLOCATION)
        control = self._controls.get(cell.family)
        finishes_the_control = control and cell.purpose == "rest" and cell.parent == control.cell.id
        if control and not finishes_the_control and (seconds := control.attempts[-1].out_of_time):
            reason = CONTROL_TIMED_OUT.format(seconds=seconds, more=seconds * LONGER, cell=control.cell.id)
            return Result(cell.id, "cancelled", reason)
        return None

    def _cells_for_marked_tests(self) -> Iterator[Cell]:
        """Yields cells of each size that a test is marked as needing, and that the plan lacks."""
        for family, control in self._controls.items():
            masked = [cell for cell in self._planned[family] if not cell.control]
            sizes = {row.gpus_needed for row in control.rows.values() if row.gpus_needed}
            forms = {form_of(cell.mask) for cell in masked}
            for size in sorted(sizes - {len(cell.gpus) for cell in masked}):
                cells = cells_of_size(self._ledger.host, self._ledger.policy, control.cell.axes, forms, size)
                yield from (cell for cell in cells if cell.id not in self._run.cells)

    def _selections(self, cells: Sequence[Cell]) -> dict[object, dict[str, Cell]]:
        """Returns the needed cells of each family whose control and hardest mask have told what the others must run."""
        ledger = self._ledger
        if not (self._selects and ledger.tests and ledger.can_select):
            return {}
        hardest = {each.cell.family: each for each in ledger.planned if each.cell.hardest}
        planned: dict[object, dict[str, Cell]] = {}
        for cell in cells:
            if cell.follow_up or cell.family not in hardest or cell.family not in self._controls:
                continue
            if cell.family not in planned:
                planned[cell.family] = {each.id: each for each in self._planned[cell.family]}
            planned[cell.family][cell.id] = cell
        return {
            family: select_tests(ledger, self._controls[family], hardest[family], [*its.values()], self._hung[family])
            for family, its in planned.items()
        }

    def _with_their_tests(self, cells: Sequence[Cell]) -> Iterator[Cell | Result]:
        selections = self._selections(cells)
        for cell in cells:
            hung = self._hung.get(cell.family, [])
            if cell.follow_up:
                yield cell if cell.tests else replace(cell, leave_out=tuple(dict.fromkeys([*cell.leave_out, *hung])))
            elif cell.family not in selections:
                yield replace(with_all_but(cell), leave_out=tuple(hung))
            elif cell.id in selections[cell.family]:
                yield selections[cell.family][cell.id]
            elif cell.id in self._run.cells:
                yield Result(cell.id, "not-needed", "no test needs this mask")


def next_steps(run: Run, side_by_side: Set[str] = frozenset(), may_stray: Set[str] = frozenset()) -> list[Step]:
    """Returns what to do now. The sets name the suites that may run side by side, and outside the allocation."""
    verdict = judge(run)
    steps: list[Step] = []
    for name, suite in verdict.suites.items():
        steps += _SuiteSteps(run, suite, may_stray=name in may_stray).steps(side_by_side=name in side_by_side)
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
