"""Which tests a planned cell runs, once the control and the hardest mask have run them all.

A test that renders, asks NVML, reads the mask, calls MPI, UCX or NCCL, fails, has a gap, states a `same` fact, has the
`gpus` mark or differs between those two cells runs in every cell. One that skips in both runs in cells of other sizes.
One that only computes runs in the cells that `options` adds, and under one mask of numbers if shared code read the
mask.
"""

from collections.abc import Sequence

from gpu_matrix.hosts.model import form_of
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger, Row
from gpu_matrix.plan.cell import Cell

_CALLS_THAT_NEED_EVERY_MASK = {"graphics", "nvml", "transport"}
_USUAL_SPELLINGS = ("index", "uuid", "uuid-prefix")


def _touched(row: Row) -> set[str]:
    """Returns what a test called or read, with what its fixtures did."""
    if row.test == COMMAND:  # every shell and launcher copies the environment, and libraries count GPUs as they load
        return {use.work for use in row.uses if not use.excuse}
    touched = (row.column.touched.get(owner, ()) for owner in (row.test, *row.fixtures))
    return {str(use.work) for use in row.uses}.union(*touched)


def _reads_the_mask(row: Row) -> bool:
    return "mask" in _touched(row) or not row.column.mask_sharers.isdisjoint(row.scopes)


def _may_have_a_fault(row: Row) -> bool:
    return bool(row.gaps) or row.outcome == "failed" or any(use.fault for use in row.uses)


def _needs_every_mask(ledger: Ledger, in_control: Sequence[Row], in_hardest: Sequence[Row]) -> bool:
    compared_facts = {same.fact for same in ledger.policy.same}
    for row in (*in_control, *in_hardest):
        if row.gpus_needed or _may_have_a_fault(row):
            return True
        if _touched(row) & _CALLS_THAT_NEED_EVERY_MASK or _reads_the_mask(row):
            return True
        if any(name in compared_facts for name, _ in row.facts):
            return True
    before = {row.outcome for row in in_control if row.outcome not in (None, "skipped")}
    after = {row.outcome for row in in_hardest if row.outcome}
    if not after or (before and before != after):
        return True
    ordinals = {use.ordinal for row in in_control for use in row.uses if use.ordinal}
    return not ordinals <= {use.ordinal for row in in_hardest for use in row.uses}


def _wants_the_reserve(ledger: Ledger, control: Column, hardest: Column) -> bool:
    """Returns whether a test does more than compute and survey the GPUs, or stops passing under the hardest mask."""
    columns = [column for column in ledger.planned if column.cell.axes == control.cell.axes]
    rows = [row for column in columns for row in column.rows.values()]
    for row in rows:
        if _touched(row) & {"graphics", "transport"} or _reads_the_mask(row) or row.has_used("nvml"):
            return True
        if row.facts or _may_have_a_fault(row):
            return True
    passed = [row for row in rows if row.outcome == "passed"]
    in_hardest = {row.test for row in passed if row.column.origin is hardest}
    return any(row.column.origin is control and row.test not in in_hardest for row in passed)


def _hardness_as_numbers(ledger: Ledger, cell: Cell) -> tuple[bool, bool]:
    """Returns whether a mask's first number is no ordinal, and whether its numbers are out of order."""
    numbers = list(ledger.host.numbers(cell.gpus, cell.order))
    return numbers[0] >= len(numbers), numbers != sorted(numbers)


class Needs:
    """What the control and the hardest cell of one choice of axis values say of the other planned cells."""

    def __init__(self, ledger: Ledger, control: Column, hardest: Column, others: Sequence[Cell]) -> None:
        self._tests = list(dict.fromkeys([*ledger.tests, *ledger.skipped_at_import, COMMAND]))
        self._sizes_seen = {len(control.cell.gpus), len(hardest.cell.gpus)}
        self._every_mask: set[str] = set()
        self._another_size: set[str] = set()
        self._computing: set[str] = set()
        controls = [column for column in ledger.planned if column.origin is control]
        hardests = [column for column in ledger.planned if column.origin is hardest]
        for test in self._tests:
            in_hardest = [column.row(test) for column in hardests]
            if _needs_every_mask(ledger, [column.row(test) for column in controls], in_hardest):
                self._every_mask.add(test)
            elif any(row.outcome == "skipped" for row in in_hardest):
                self._another_size.add(test)
            elif any("cuda" in _touched(row) for row in in_hardest):
                self._computing.add(test)
        self._wants_the_reserve = _wants_the_reserve(ledger, control, hardest)
        self._sharers = {sharer for column in (*controls, *hardests) for sharer in column.mask_sharers}
        # Code that uses a mask's numbers may fall back on device 0 when it meets the UUIDs of the hardest mask.
        # So the tests that may have been given such a number get one mask of numbers too.
        numbered = [cell for cell in others if form_of(cell.mask) == "index" and not (cell.isolated or cell.control)]
        self._numbered = max(numbered, key=lambda cell: _hardness_as_numbers(ledger, cell)).id if numbered else None
        self._given_the_ordinal = self._computing | self._another_size | self._every_mask
        if not ledger.policy.gives_the_ordinal:
            self._given_the_ordinal &= ledger.tests_given_the_ordinal
        # Only where the ordinal is above 0 can code that ignores it be told from code that obeys it.
        soonest_first = (hardest.cell, *sorted(others, key=lambda cell: cell.in_reserve))
        several = (cell.id for cell in soonest_first if cell.gpu_ordinal and not cell.not_covered)
        self._several = next(several, None)
        # Only a scheduler's variables tell a container from a mask. What was read outside a test may reach any test.
        readers = ledger.touched.get("scheduler", set())
        self._isolated = readers.intersection(ledger.tests)
        if ledger.policy.asks_for_isolation or readers - self._isolated:
            self._isolated |= self._computing

    def tests_for(self, cell: Cell) -> set[str]:
        """Returns what a cell must run, which may be nothing."""
        if cell.id == self._numbered and COMMAND in self._sharers:
            return set(self._tests)
        tests: set[str] = set()
        if self._wants_the_reserve or not cell.in_reserve:
            tests |= self._every_mask
            if len(cell.gpus) not in self._sizes_seen:
                tests |= self._another_size
        if cell.id == self._several:
            tests |= self._given_the_ordinal
        if cell.isolated:
            tests |= self._isolated
        if form_of(cell.mask) not in _USUAL_SPELLINGS or (cell.id == self._numbered and self._sharers):
            tests |= self._computing
        return tests
