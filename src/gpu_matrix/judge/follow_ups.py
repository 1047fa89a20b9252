"""Requests for more cells, and their joining into as few cells as will do."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger, conditions, rows_in
from gpu_matrix.plan.cell import Cell, SuitePolicy
from gpu_matrix.plan.variations import repeat

MOST_WHOLE_RERUNS = 3
"""Of one cell. It takes more than one only if the tests that it is for stop each other."""


@dataclass(frozen=True)
class Request:
    """A cell that is wanted for some tests."""

    cell: Cell
    tests: tuple[str, ...]
    looks_flaky: bool = False
    """So it runs only with what the others leave of the suite's follow-ups."""


def with_only(cell: Cell, tests: Iterable[str]) -> Cell:
    """Returns the cell with just these tests."""
    return replace(cell, tests=tuple(tests), leave_out=(), whole=False)


def with_all_but(cell: Cell, leave_out: tuple[str, ...] = ()) -> Cell:
    """Returns the cell with every other test."""
    return replace(cell, tests=(), leave_out=leave_out, whole=not leave_out)


def can_run_alone(ledger: Ledger, tests: Iterable[str]) -> bool:
    """Returns whether a runner can be told to run just these, and they are not known to need others."""
    return ledger.can_select and all(test in ledger.tests and test not in ledger.needing_others for test in tests)


def _smallest_company(ledger: Ledger, tests: Sequence[str], shown_in: Sequence[Column]) -> Column | None:
    """Returns the cell whose tests a follow-up should have. Once a part has proved too small, it takes the whole."""
    rows = (row for test in ledger.needing_others.intersection(tests) for row in ledger.rows_of(test))
    may_be_a_part = not any(row.state == "set-aside" and not row.column.cell.tests for row in rows)
    fitting = (column for column in shown_in if column.is_whole or (may_be_a_part and not column.cell.tests))
    return min(fitting, key=lambda column: len(column.company), default=None)


class FollowUps:
    """Asks for follow-ups on behalf of some tests, and never for one that they have had."""

    def __init__(
        self, ledger: Ledger, tests: Sequence[str], shown_in: Sequence[Column] = (), *, looks_flaky: bool = False
    ) -> None:
        """Tests that cannot run alone get the smallest company that they were `shown_in`."""
        self._tests = tuple(dict.fromkeys(tests))
        self._looks_flaky = looks_flaky
        self._is_alone = can_run_alone(ledger, self._tests)
        self._was_shown_alone = any(column.cell.tests for column in shown_in)
        self._beside = None if self._is_alone else _smallest_company(ledger, tests, shown_in)
        self._tried: dict[object, list[Column]] = defaultdict(list)
        for column in filter(self._has_tried, ledger.columns):
            self._tried[column.conditions].append(column)

    def _has_tried(self, column: Column) -> bool:
        rows = [column.row(test) for test in self._tests]
        if all(row.state == "never-reached" for row in rows):  # try again only if some other test was in the way
            return not any(row.outcome for row in column.rows.values() if row.test != COMMAND)
        # If they are set aside even in the whole suite, no cell can do better.
        return all(row.state != "left-out" and (row.state != "set-aside" or column.is_whole) for row in rows)

    def _is_in_their_company(self, column: Column) -> bool:
        if self._beside:
            return column.company.difference(self._tests) <= self._beside.company
        return bool(column.cell.tests) or not self._is_alone

    def repeat(self, column: Column, times: int = 1) -> list[Request]:
        """Asks for a cell again, until it has had so many repeats, and one in the company of their follow-ups."""
        if any(column.row(test).failure == "timed-out" for test in self._tests):
            times = 1  # waiting out a hang again and again costs more than it tells
        tried = self._tried[column.conditions]
        is_done = len(tried) > times and any(map(self._is_in_their_company, tried))
        return [] if is_done else [self._request(repeat(column.cell))]

    def repeat_exactly(self, column: Column) -> list[Request]:
        """Asks for a cell again with all the tests that it had, unless it has been repeated."""
        is_done = len(self._tried[column.conditions]) > 1
        return [] if is_done else [Request(repeat(column.cell), self._tests, self._looks_flaky)]

    def try_alone(self, column: Column) -> list[Request]:
        """Asks whether the tests show it without the rest of the suite, unless some cell has told that."""
        has_others = len(column.rows) - 1 > len(self._tests)
        return self.repeat(column) if self._is_alone and has_others and not self._was_shown_alone else []

    def once_each(self, cells: Iterable[Cell]) -> list[Request]:
        """Asks for those of the cells whose conditions have not been tried."""
        return [self._request(cell) for cell in cells if not self._tried[conditions(cell)]]

    def _request(self, cell: Cell) -> Request:
        if self._is_alone:
            cell = with_only(cell, self._tests)
        elif self._beside:
            cell = replace(cell, tests=(), leave_out=self._beside.cell.leave_out, whole=self._beside.is_whole)
        else:
            cell = with_all_but(cell)
        return Request(cell, self._tests, self._looks_flaky)


def whole_rerun(ledger: Ledger, column: Column, test: str) -> list[Request]:
    """Asks for the whole suite under the conditions of a cell that ran a part of it, unless the test has had that."""
    whole = [each.row(test) for each in ledger.whole_runs_like(column)]
    is_settled = any(row.state in ("ran", "absent") or row.gaps or row.column.out_of_time for row in whole)
    if is_settled or len(whole) >= MOST_WHOLE_RERUNS:
        return []
    parent = column.origin.cell
    why = "the whole suite, in case some tests need others that were left out"
    cell = replace(column.cell, id=f"{parent.id}.whole", purpose="whole", parent=parent.id, why=why)
    return [Request(with_all_but(cell), (test,))]


def _tests_in_the_way(ledger: Ledger, cell: Cell, tests: Collection[str]) -> list[str]:
    """Returns the other tests whose failure has kept one of these from running, and may do so in this cell."""
    in_the_way = []
    for column in ledger.columns:
        if stopped := {test for test in tests if column.row(test).state == "never-reached"}:
            failed = [row for test, row in column.rows.items() if test and row.outcome == "failed"]
            crashed = [row for row in failed if row.failure]
            # In a follow-up the runner goes on after a failure, in spite of -x. A script may still stop.
            stops_again = COMMAND in stopped or (column.cell.follow_up and not crashed)
            in_the_way += failed if stops_again else crashed
    alike = [column for column in ledger.columns if column.conditions == conditions(cell)]
    outcomes = {row.test: {each.outcome for each in rows_in(alike, row.test)} for row in in_the_way}
    return [test for test, seen in outcomes.items() if "failed" in seen or "passed" not in seen]


def _joined(ledger: Ledger, requests: Sequence[Request], taken: Collection[str]) -> Cell:
    cell = replace(requests[0].cell, control=False, hardest=False)
    tests = dict.fromkeys(test for request in requests for test in request.tests)
    if cell.tests:
        cell = with_only(cell, dict.fromkeys(test for request in requests for test in request.cell.tests))
    elif cell.purpose != "rest":
        leave_out = dict.fromkeys([*cell.leave_out, *_tests_in_the_way(ledger, cell, tests)])
        cell = replace(cell, leave_out=tuple(test for test in leave_out if test not in tests))
    if cell.id not in taken:
        return cell
    free_id = next(name for n in itertools.count(1) if (name := f"{cell.id}.again-{n}") not in taken)
    if cell.purpose in ("neighbour", "reordered"):
        return replace(cell, id=free_id, purpose="repeat", parent=cell.id)
    return replace(cell, id=free_id)


def _counts_against_limit(cell: Cell) -> bool:
    return cell.purpose not in ("planned", "rest", "whole")


def follow_ups_left(policy: SuitePolicy, cells: Iterable[Cell]) -> int:
    """Returns how many more `follow_ups` allows. A cell that does the plan's work does not count."""
    return max(policy.follow_ups - sum(map(_counts_against_limit, cells)), 0)


def cells_for_requests(ledger: Ledger, requests: Iterable[Request], taken: Collection[str], most: int) -> list[Cell]:
    """Returns the cells, with at most `most` that explain findings. Tests that want the same cell share it."""
    by_cell: dict[object, list[Request]] = defaultdict(list)
    crashers = {test for column in ledger.columns for test, row in column.rows.items() if test and row.failure}
    for request in requests:
        cell = request.cell
        # A test that takes its runner down shares a cell with no other's request.
        apart = request.tests if cell.purpose != "rest" and not crashers.isdisjoint(request.tests) else ()
        company = "named tests" if cell.tests else cell.leave_out
        sort_of_cell = company, cell.purpose == "rest", apart
        by_cell[conditions(cell), _counts_against_limit(cell), sort_of_cell].append(request)
    finishing = [shared for shared in by_cell.values() if not _counts_against_limit(shared[0].cell)]
    explaining = [shared for shared in by_cell.values() if _counts_against_limit(shared[0].cell)]
    pressing = [shared for shared in explaining if not all(request.looks_flaky for request in shared)]
    ids = set(taken)
    cells = []
    for shared in [*finishing, *(pressing or explaining)[:most]]:
        cells.append(_joined(ledger, shared, ids))
        ids.add(cells[-1].id)
    return cells
