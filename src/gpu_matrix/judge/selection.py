"""Which tests a planned cell runs, once the control and the hardest mask have run them all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

from gpu_matrix.hosts.model import form_of
from gpu_matrix.judge.follow_ups import with_all_but
from gpu_matrix.judge.ledger.model import COMMAND, SHARED_MASK, Column, Ledger, Row
from gpu_matrix.plan.cell import Cell
from gpu_matrix.vocabulary.terms import CudaOrdinal

Need: TypeAlias = Literal["every-mask", "goes-wrong", "renders", "counts", "other-sizes", "computes", "nothing"]
"""Why a test may get further cells. It has the first reason that fits, as the table in docs/suites.md has them."""
_NEEDS: tuple[Need, ...] = get_args(Need)
_USUAL_SPELLINGS = ("index", "uuid", "uuid-prefix")


def _touched(row: Row) -> set[str]:
    """Returns what a test called or read, with what its fixtures did."""
    if row.test == COMMAND:  # every shell and launcher copies the environment, and libraries count GPUs as they load
        return {use.work for use in row.uses if not use.excuse}
    touched = (row.column.touched.get(owner, ()) for owner in (row.test, *row.fixtures))
    return {str(use.work) for use in row.uses}.union(*touched)


def need_in(ledger: Ledger, row: Row) -> Need:
    """Returns what a test calls for by what it did in one cell."""
    touched = _touched(row)
    was_given_the_mask = any(SHARED_MASK in row.column.touched.get(scope, ()) for scope in row.scopes)
    if was_given_the_mask or touched & {"mask", "transport"} or any(use.has_another_mask for use in row.uses):
        return "every-mask"
    states_a_fact = any(name == same.fact for name, _ in row.facts for same in ledger.policy.same)
    may_be_told_where_to_render = "graphics" in touched and (SHARED_MASK in ledger.touched or "nvml" in touched)
    if row.gaps or row.has_used("nvml") or states_a_fact or may_be_told_where_to_render:
        return "every-mask"
    if row.outcome == "failed" or any(use.fault for use in row.uses):
        return "goes-wrong"
    if "graphics" in touched:
        return "renders"
    if "nvml" in touched or row.gpus_needed:
        return "counts"
    return "computes" if "cuda" in touched else "nothing"


def _ordinals(rows: Sequence[Row]) -> set[CudaOrdinal]:
    return {use.ordinal for row in rows for use in row.uses if use.ordinal}


def _may_go_by_nvmls_count(ledger: Ledger, with_one: Sequence[Row], with_several: Sequence[Row]) -> bool:
    """Takes a test's rows with one GPU and none hidden, and with several and some hidden.

    One GPU among hidden ones is new to it only if NVML, which counts them all, may decide how many it uses.
    """
    asks_with_one = any("nvml" in _touched(row) for row in with_one)
    if asks_with_one and not any("nvml" in _touched(row) for row in with_several):
        return True
    starts_to_run = all(row.outcome != "passed" for row in with_one) and any(
        row.outcome == "passed" for row in with_several
    )
    uses_more = _ordinals(with_several) or any(row.test in row.column.working_beyond_0 for row in with_several)
    return (asks_with_one or "nvml" in ledger.touched_outside_tests) and bool(starts_to_run or uses_more)


def _need_of(ledger: Ledger, test: str, control: Column, hardest: Column) -> Need:
    family = ledger.families[control.cell.family]
    needs = {need_in(ledger, column.rows[test]) for column in family if column.is_planned and test in column.rows}
    in_control = [column.row(test) for column in control.attempts]
    in_hardest = [column.row(test) for column in hardest.attempts]
    before = {row.outcome for row in in_control} - {None, "skipped"}
    after = {row.outcome for row in in_hardest} - {None}
    if len(control.cell.gpus) < len(hardest.cell.gpus):  # as on decoys
        if _may_go_by_nvmls_count(ledger, in_control, in_hardest):
            needs.add("counts")
        elif "counts" in needs and not any(row.gpus_needed for row in in_hardest):
            needs = needs - {"counts"} | {"other-sizes"}
    if "passed" in before - after and "failed" not in after:
        needs.add("every-mask")
    elif not after or (before and before != after) or _ordinals(in_control) - _ordinals(in_hardest):
        needs.add("counts")
    elif "skipped" in after:
        needs.add("other-sizes")
    return min(needs, key=_NEEDS.index)


def _hardest_in_numbers(ledger: Ledger, cells: Sequence[Cell]) -> list[Cell]:
    """Returns a mask whose first number is no ordinal, and one whose numbers are out of order. They may be one."""

    def hardness(cell: Cell) -> tuple[bool, bool]:
        numbers = list(ledger.host.numbers(cell.gpus, cell.order))
        return numbers[0] >= len(numbers), numbers != sorted(numbers)

    numbered = [cell for cell in cells if form_of(cell.mask) == "index" and not (cell.isolated or cell.control)]
    if not numbered:
        return []
    return [max(numbered, key=hardness), max(numbered, key=lambda cell: hardness(cell)[::-1])]


def _running(ledger: Ledger, cell: Cell, tests: set[str], going_wrong: set[str]) -> Cell:
    """A cell that is only to explain faults already seen names its tests, and so need not import the others' files."""
    part = with_all_but(cell, tuple(test for test in (*ledger.tests, COMMAND) if test not in tests))
    is_only_to_explain = tests <= going_wrong & ledger.tests.keys()
    return replace(part, tests=tuple(sorted(tests))) if is_only_to_explain else part


def select_tests(
    ledger: Ledger, control: Column, hardest: Column, cells: Sequence[Cell], hung: Sequence[str]
) -> dict[str, Cell]:
    """Takes the planned cells of one family. Returns, by id, those that some test needs, each with its own tests."""
    needs = {test: _need_of(ledger, test, control, hardest) for test in ledger.everything_to_check}

    def those_with(*wanted: Need) -> set[str]:
        return {test for test, need in needs.items() if need in wanted}

    reasons = set(needs.values()) & {"every-mask", "renders", "counts"}
    on_a_gpu = those_with("renders", "counts", "other-sizes", "computes")
    going_wrong = those_with("goes-wrong")
    with_a_reason = those_with("every-mask", "renders", "counts")
    of_other_sizes = those_with("other-sizes")
    chosen = {cell.id: set(going_wrong) for cell in cells}
    for cell in cells:
        if reasons.difference(cell.needless_for):
            chosen[cell.id] |= with_a_reason
        is_a_new_size = len(cell.gpus) not in (len(control.cell.gpus), len(hardest.cell.gpus))
        if is_a_new_size and ("every-mask" in reasons or "counts" not in cell.needless_for):
            chosen[cell.id] |= of_other_sizes
        if form_of(cell.mask) not in _USUAL_SPELLINGS:
            chosen[cell.id] |= on_a_gpu
        if cell.isolated:  # only a scheduler's variables tell a container from a mask
            chosen[cell.id] |= ledger.tests.keys() & ledger.touched.get("scheduler", set())
            if ledger.policy.asks_for_isolation or "scheduler" in ledger.touched_outside_tests:
                chosen[cell.id] |= on_a_gpu
        # An accepted test runs where it had failed, or nothing could ever show that it is fixed.
        accepted = {entry.test for entry in ledger.policy.accepted if entry.cell == cell.id}
        chosen[cell.id] |= ledger.tests.keys() & accepted

    # Code that uses a mask's numbers may fall back on device 0 when it meets the UUIDs of the hardest mask.
    if sharers := ledger.touched.get(SHARED_MASK):
        numbered = _hardest_in_numbers(ledger, cells)
        for cell in numbered if COMMAND in sharers else numbered[:1]:
            chosen[cell.id] |= set(needs) if COMMAND in sharers else on_a_gpu

    # Only where the ordinal is above 0 can code that ignores it be told from code that obeys it.
    soonest_first = (hardest.cell, *sorted(cells, key=lambda cell: "counts" in cell.needless_for))
    if several := next((cell for cell in soonest_first if cell.gpu_ordinal and not cell.not_covered), None):
        given = set(needs) if ledger.policy.gives_the_ordinal else ledger.tests_given_the_ordinal
        chosen[several.id] |= given - those_with("nothing")

    return {
        cell.id: _running(ledger, cell, tests, going_wrong)
        for cell in cells
        if (tests := chosen[cell.id].difference(hung))
    }
