"""Which tests a planned cell runs, once the control and the hardest mask have run them all.

What a test did so far gives it one of the needs below. Each need gets the cells of those after it too.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from gpu_matrix.hosts.model import form_of
from gpu_matrix.judge.ledger.model import COMMAND, SHARED_MASK, Column, Ledger, Row
from gpu_matrix.plan.cell import Cell

Need: TypeAlias = Literal[
    "every-mask",  # it renders, reads or changes the mask, reads one GPU, uses a transport, or may have a fault
    "counting-masks",  # it counts or surveys the GPUs, so the cells in reserve would add nothing
    "another-size",  # it skips under the hardest mask, and not only there
    "computes",  # only some cells that are made for a special purpose
    "nothing",
]
_USUAL_SPELLINGS = ("index", "uuid", "uuid-prefix")


def _touched(row: Row) -> set[str]:
    """Returns what a test called or read, with what its fixtures did."""
    if row.test == COMMAND:  # every shell and launcher copies the environment, and libraries count GPUs as they load
        return {use.work for use in row.uses if not use.excuse}
    touched = (row.column.touched.get(owner, ()) for owner in (row.test, *row.fixtures))
    return {str(use.work) for use in row.uses}.union(*touched)


def needs_every_mask(ledger: Ledger, row: Row) -> bool:
    """Returns whether a test did more in a cell than compute, and count or survey the GPUs."""
    was_given_the_mask = any(SHARED_MASK in row.column.touched.get(scope, ()) for scope in row.scopes)
    if was_given_the_mask or _touched(row) & {"mask", "graphics", "transport"} or row.has_used("nvml"):
        return True
    if row.gaps or row.outcome == "failed" or any(use.fault or use.has_another_mask for use in row.uses):
        return True
    return any(name == same.fact for name, _ in row.facts for same in ledger.policy.same)


def _need_of(ledger: Ledger, test: str, control: Column, hardest: Column) -> Need:
    family = ledger.families[control.cell.family]
    rows = [column.row(test) for column in family if column.is_planned and test in column.rows]
    in_control = [column.row(test) for column in control.attempts]
    in_hardest = [column.row(test) for column in hardest.attempts]
    before = {row.outcome for row in in_control} - {None, "skipped"}
    after = {row.outcome for row in in_hardest} - {None}
    if any(needs_every_mask(ledger, row) for row in rows) or "passed" in before - after:
        return "every-mask"
    ordinals = {use.ordinal for row in in_control for use in row.uses if use.ordinal}
    has_lost_an_ordinal = not ordinals <= {use.ordinal for row in in_hardest for use in row.uses}
    differs = not after or (before and before != after) or has_lost_an_ordinal
    if differs or any(row.gpus_needed or "nvml" in _touched(row) for row in rows):
        return "counting-masks"
    if "skipped" in after:
        return "another-size"
    return "computes" if any("cuda" in _touched(row) for row in in_hardest) else "nothing"


def _hardest_in_numbers(ledger: Ledger, cells: Sequence[Cell]) -> list[Cell]:
    """Returns a mask whose first number is no ordinal, and one whose numbers are out of order. They may be one."""

    def hardness(cell: Cell) -> tuple[bool, bool]:
        numbers = list(ledger.host.numbers(cell.gpus, cell.order))
        return numbers[0] >= len(numbers), numbers != sorted(numbers)

    numbered = [cell for cell in cells if form_of(cell.mask) == "index" and not (cell.isolated or cell.control)]
    if not numbered:
        return []
    return [max(numbered, key=hardness), max(numbered, key=lambda cell: hardness(cell)[::-1])]


def select_tests(ledger: Ledger, control: Column, hardest: Column, cells: Sequence[Cell]) -> dict[str, set[str]]:
    """Takes the planned cells of one family. Returns what each must run, by its id. That may be nothing."""
    needs = {test: _need_of(ledger, test, control, hardest) for test in ledger.all_that_is_checked}

    def those_with(*wanted: Need) -> set[str]:
        return {test for test, need in needs.items() if need in wanted}

    computing = those_with("computes")
    chosen: dict[str, set[str]] = {cell.id: set() for cell in cells}
    for cell in cells:
        if not cell.in_reserve or "every-mask" in needs.values():
            chosen[cell.id] |= those_with("every-mask", "counting-masks")
            if len(cell.gpus) not in (len(control.cell.gpus), len(hardest.cell.gpus)):
                chosen[cell.id] |= those_with("another-size")
        if form_of(cell.mask) not in _USUAL_SPELLINGS:
            chosen[cell.id] |= computing
        if cell.isolated:  # only a scheduler's variables tell a container from a mask
            readers = ledger.touched.get("scheduler", set())
            chosen[cell.id] |= readers.intersection(ledger.tests)
            if ledger.policy.asks_for_isolation or "scheduler" in ledger.touched_outside_tests:
                chosen[cell.id] |= computing
        # An accepted test runs where it had failed, or nothing could ever show that it is fixed.
        accepted = {entry.test for entry in ledger.policy.accepted if entry.cell == cell.id}
        chosen[cell.id] |= ledger.tests.keys() & accepted

    # Code that uses a mask's numbers may fall back on device 0 when it meets the UUIDs of the hardest mask.
    if sharers := ledger.touched.get(SHARED_MASK):
        for cell in _hardest_in_numbers(ledger, cells):
            chosen[cell.id] |= set(needs) if COMMAND in sharers else computing

    # Only where the ordinal is above 0 can code that ignores it be told from code that obeys it.
    soonest_first = (hardest.cell, *sorted(cells, key=lambda cell: cell.in_reserve))
    if several := next((cell for cell in soonest_first if cell.gpu_ordinal and not cell.not_covered), None):
        given = set(needs) if ledger.policy.gives_the_ordinal else ledger.tests_given_the_ordinal
        chosen[several.id] |= given - those_with("nothing")
    return chosen
