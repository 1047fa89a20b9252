"""The follow-ups that a cause wants: to settle its rule, to confirm it, and to learn if its tests show it alone."""

from gpu_matrix.journal.results import WHOLE_CELL
from gpu_matrix.judge.follow_ups import Asker
from gpu_matrix.judge.model import CellResult, Request, SuiteRun, simplicity
from gpu_matrix.judge.neighbours import Neighbours, confined, pinned
from gpu_matrix.judge.placement.causes import Cause
from gpu_matrix.others.renderers import EVERY_SELECTOR, SELECTORS, WITHOUT_SELECTOR
from gpu_matrix.plan.cell import Cell
from gpu_matrix.vocabulary.terms import GRAPHICS_APIS

MOST_CORRECTED = 3
REPEATS_FOR_SUSPECTS = 2
"""A flaky test can fail in just the cells of a cause, but will hardly go on doing so."""


def shows_alone(suite: SuiteRun, cause: Cause) -> bool:
    """Returns whether a cause's tests are enough to show it, as far as is known."""
    return all(
        occurrence.tests and suite.tests.issuperset(occurrence.tests) and not occurrence.needs_neighbours
        for occurrence in cause.occurrences
    )


def can_be_confined(cause: Cause) -> bool:
    """Returns whether confinement might cure a cause. The mask's number is no index into a confined list."""
    return cause.family in cause.example.ran.host.graphics and cause.rule != "mask-number-as-index"


def _correction(cause: Cause, ran: CellResult) -> list[Cell]:
    """Returns a cell with its selectors pinned, and with confinement where that cannot help or has not."""
    # A selector points every process at CUDA device 0, which is wrong for one that computes elsewhere.
    has_ranks = any(seen.ran is ran and seen.computes_on and 0 not in seen.computes_on for seen in cause.shown)
    cells = []
    if cause.family == "egl" and cause.library not in WITHOUT_SELECTOR and not has_ranks:
        cells.append(pinned(ran.cell, SELECTORS.get(cause.library or "", EVERY_SELECTOR)))
        if not any(other.cell.pinned and other.cell.parent == ran.cell.id for other in cause.wrong_in):
            return cells
    if can_be_confined(cause):
        cells.append(confined(ran.cell))
    return cells


def corrected_reruns(cause: Cause) -> list[Cell]:
    """Returns cells for each way of failing, in case a failure has a second cause beneath this one."""
    if cause.family not in GRAPHICS_APIS:
        return []
    its_tests = {*cause.tests, *cause.suspects, WHOLE_CELL}
    by_failures: dict[frozenset[str], list[Cell]] = {}
    for ran in [cause.example.ran, *sorted(cause.cells, key=lambda ran: simplicity(ran.cell))]:
        if not ran.cell.gpus or ran.cell.bare:
            continue
        failed = frozenset(its_tests.intersection(ran.result.failures))
        if not any(failed <= earlier for earlier in by_failures) and (cells := _correction(cause, ran)):
            by_failures[failed] = cells
    return [cell for cells in list(by_failures.values())[:MOST_CORRECTED] for cell in cells]


def requests_for(suite: SuiteRun, cause: Cause) -> list[Request]:
    """Returns the follow-ups that a cause has not yet had."""
    tests = [*cause.tests, *cause.suspects]
    is_narrow = shows_alone(suite, cause) and WHOLE_CELL not in tests
    if is_narrow:
        tried = [ran for ran in suite.cells if all(map(ran.was_given, tests))]
    else:
        tried = [ran for ran in suite.cells if not ran.cell.tests]
    asker = Asker(tried, tests if is_narrow else ())
    example = cause.example.ran
    requests = []
    if cause.suspects and cause.suspects != [WHOLE_CELL]:
        requests += asker.repeats(example, REPEATS_FOR_SUSPECTS)
    elif is_narrow and len(set(tests)) < len(example.result.tests):
        requests += asker.repeats(example, 1)
    if len(cause.rules.fitting) > 1:
        requests += asker.once_each(Neighbours(suite, example.cell).every())
    return requests + asker.once_each(corrected_reruns(cause))
