"""The follow-ups that a cause wants: to settle its rule, to confirm it, and to learn if its tests show it alone."""

from gpu_matrix.judge.follow_ups import FollowUps, Request
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger, Use
from gpu_matrix.judge.placement.causes import Cause
from gpu_matrix.others.renderers import EVERY_SELECTOR, SELECTORS, WITHOUT_SELECTOR
from gpu_matrix.plan.cell import Cell
from gpu_matrix.plan.variations import Variations, confined, pinned

MOST_CORRECTED = 3
REPEATS_FOR_SUSPECTS = 2
"""A flaky test can fail in just the cells of a cause, but will hardly go on doing so."""


def is_of_a_rank(use: Use) -> bool:
    """Returns whether the process or test behind a use computes only on other ordinals than 0."""
    return bool(use.computes_on) and 0 not in use.computes_on


def tests_that_show(cause: Cause) -> list[str]:
    """Returns what a cell must run for a cause to show."""
    return [*cause.tests, COMMAND] if cause.is_outside_tests else cause.tests


def can_be_confined(cause: Cause) -> bool:
    """Returns whether confinement might cure a cause. The mask's number is no index into a confined list."""
    return cause.category in cause.example.column.host.graphics and cause.rule != "mask-number-as-index"


def _correction(cause: Cause, column: Column) -> list[Cell]:
    """Returns a cell with its selectors pinned, and with confinement where that cannot help or has not."""
    # A selector points every process at CUDA device 0, which is wrong for one that computes elsewhere.
    has_ranks = any(use.column is column and is_of_a_rank(use) for use in cause.reported)
    cell = column.origin.cell
    cells = []
    if cause.category == "egl" and cause.library not in WITHOUT_SELECTOR and not has_ranks:
        cells.append(pinned(cell, SELECTORS.get(cause.library or "", EVERY_SELECTOR)))
        if not any(other.cell.pinned and other.cell.parent == cell.id for other in cause.wrong_in):
            return cells
    if can_be_confined(cause):
        cells.append(confined(cell))
    return cells


def corrected_reruns(cause: Cause) -> list[Cell]:
    """Returns cells for each way of failing, in case a failure has a second cause beneath this one."""
    if cause.example.work != "graphics" or cause.kind == "ordinal-ignored":
        return []
    its_tests = {*cause.tests, *cause.suspects, COMMAND}
    by_failures: dict[frozenset[str], list[Cell]] = {}
    for column in [cause.example.column, *sorted(cause.columns, key=lambda column: column.simplicity)]:
        if not column.cell.gpus or column.cell.bare:
            continue
        failed = frozenset(test for test, row in column.rows.items() if row.failed and test in its_tests)
        if not any(failed <= earlier for earlier in by_failures) and (cells := _correction(cause, column)):
            by_failures[failed] = cells
    return [cell for cells in list(by_failures.values())[:MOST_CORRECTED] for cell in cells]


def requests_for_cause(ledger: Ledger, cause: Cause) -> list[Request]:
    """Returns the follow-ups that a cause has not yet had."""
    example = cause.example.column
    follow_ups = FollowUps(
        ledger, [*tests_that_show(cause), *cause.suspects], [*dict.fromkeys(use.column for use in cause.wrong)]
    )
    corrections = follow_ups.once_each(corrected_reruns(cause))
    requests = []
    if cause.suspects and cause.suspects != [COMMAND]:
        requests += follow_ups.repeat(example, REPEATS_FOR_SUSPECTS)
    elif not corrections:  # one that does not cure it shows that its tests are enough, and so spares a repeat
        requests += follow_ups.try_alone(example)
    if len(cause.rules.fitting) > 1:
        requests += follow_ups.once_each(Variations(ledger.host, ledger.policy, example.origin.cell).every())
    return requests + corrections
