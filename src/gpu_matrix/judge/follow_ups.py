"""Requests for more cells, and their joining into as few cells as will do."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger, Width, conditions
from gpu_matrix.plan.cell import Cell, SuitePolicy
from gpu_matrix.plan.variations import repeat

MOST_WHOLE_RERUNS = 3
"""Of one cell. It takes more than one only if the tests that it is for stop each other."""
_PARTS = (Width.SOME_FILES, Width.PART)


@dataclass(frozen=True)
class Request:
    """A cell that is wanted for some tests."""

    cell: Cell
    tests: tuple[str, ...]
    turn: int = 0
    """Tells apart several repeats that are wanted at once."""
    looks_flaky: bool = False
    """So it runs only with what the others leave of the suite's follow-ups."""


def with_only(cell: Cell, tests: Iterable[str]) -> Cell:
    """Returns the cell with just these tests."""
    return replace(cell, tests=tuple(tests), leave_out=(), whole=False, imports_only=())


def with_all_but(cell: Cell, leave_out: tuple[str, ...] = ()) -> Cell:
    """Returns the cell with every other test."""
    return replace(cell, tests=(), leave_out=leave_out, whole=not leave_out, imports_only=())


def can_run_alone(ledger: Ledger, tests: Iterable[str]) -> bool:
    """Returns whether a runner can be told to run just these, and they are not known to need others."""
    return ledger.can_select and all(test in ledger.tests and test not in ledger.needing_others for test in tests)


class FollowUps:
    """Asks for follow-ups on behalf of some tests, and never for one that they have had."""

    def __init__(
        self, ledger: Ledger, tests: Sequence[str], shown_in: Iterable[Column] = (), *, looks_flaky: bool = False
    ) -> None:
        """Tests that cannot run alone are given the narrowest selection among the cells that they were `shown_in`."""
        self._tests = tuple(dict.fromkeys(tests))
        self._looks_flaky = looks_flaky
        self._is_alone = can_run_alone(ledger, self._tests)
        self._leave_out = next((each.cell.leave_out for each in shown_in if each.width in _PARTS), ())
        self._runs = Counter(column.conditions for column in ledger.columns if self._has_tried(column))

    def _has_tried(self, column: Column) -> bool:
        states = {column.row(test).state for test in self._tests}
        if states == {"never-reached"}:  # it is worth trying again only if some other test was in the way
            return not any(row.outcome for row in column.rows.values() if row.test != COMMAND)
        return states.isdisjoint({"left-out", "set-aside"})

    def leaves_out_some_of(self, column: Column) -> bool:
        """Returns whether the follow-ups would run without some test that this cell had."""
        return self._is_alone and len(self._tests) < len(column.rows) - 1

    def repeats(self, column: Column, count: int) -> list[Request]:
        """Returns what is still needed for `count` repeats of a cell."""
        if any(column.row(test).failure == "timed-out" for test in self._tests):
            count = 1  # waiting out a hang again and again costs more than it tells
        done = max(self._runs[column.conditions] - 1, 0)
        return [self._request(repeat(column.cell), turn) for turn in range(count - done)]

    def exact_repeat(self, column: Column) -> list[Request]:
        """Returns a request for a cell with all the tests that it had, unless it has been repeated."""
        if self._runs[column.conditions] > 1:
            return []
        return [Request(repeat(column.cell), self._tests, looks_flaky=self._looks_flaky)]

    def once_each(self, cells: Iterable[Cell]) -> list[Request]:
        """Returns requests for those of the cells whose conditions have not been tried."""
        return [self._request(cell) for cell in cells if not self._runs[conditions(cell)]]

    def _request(self, cell: Cell, turn: int = 0) -> Request:
        cell = with_only(cell, self._tests) if self._is_alone else with_all_but(cell, self._leave_out)
        return Request(cell, self._tests, turn, self._looks_flaky)


def whole_rerun(ledger: Ledger, column: Column, test: str) -> list[Request]:
    """Asks for the whole suite under the conditions of a cell that ran a part of it, unless the test has had that."""
    whole = [each for each in ledger.columns if each.conditions == column.conditions and each.width == Width.WHOLE]
    is_settled = any(each.row(test).state in ("ran", "absent") or each.out_of_time for each in whole)
    if is_settled or len(whole) >= MOST_WHOLE_RERUNS:
        return []
    parent = column.origin.cell
    why = "the whole suite, in case some tests need others that were left out"
    cell = replace(column.cell, id=f"{parent.id}.whole", purpose="whole", parent=parent.id, why=why)
    return [Request(with_all_but(cell), (test,))]


def _tests_in_the_way(ledger: Ledger, tests: Collection[str]) -> list[str]:
    """Returns the other tests whose failure has kept one of these from running, and would again."""
    in_the_way = []
    for column in ledger.columns:
        stopped = {test for test in tests if column.row(test).state == "never-reached"}
        # In a follow-up the runner goes on after a failure, in spite of -x. A script may still stop.
        stops_again = COMMAND in stopped or (stopped and column.cell.follow_up)
        for test, row in column.rows.items() if stopped else ():
            if test and test not in tests and (row.failure or (stops_again and row.outcome == "failed")):
                in_the_way.append(test)
    return in_the_way


def _joined(ledger: Ledger, requests: Sequence[Request], taken: Collection[str]) -> Cell:
    cell = replace(requests[0].cell, control=False, hardest=False)
    tests = dict.fromkeys(test for request in requests for test in request.tests)
    if cell.tests:
        cell = replace(cell, tests=tuple(tests))
    elif cell.purpose != "rest":
        leave_out = dict.fromkeys([*cell.leave_out, *_tests_in_the_way(ledger, tests)])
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
        sort_of_cell = bool(cell.tests), cell.whole, cell.purpose == "rest", cell.imports_only, apart
        by_cell[conditions(cell), request.turn, _counts_against_limit(cell), sort_of_cell].append(request)
    finishing = [shared for shared in by_cell.values() if not _counts_against_limit(shared[0].cell)]
    explaining = [shared for shared in by_cell.values() if _counts_against_limit(shared[0].cell)]
    pressing = [shared for shared in explaining if not all(request.looks_flaky for request in shared)]
    ids = set(taken)
    cells = []
    for shared in [*finishing, *(pressing or explaining)[:most]]:
        cells.append(_joined(ledger, shared, ids))
        ids.add(cells[-1].id)
    return cells
