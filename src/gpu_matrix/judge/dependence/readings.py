"""Reads each test's outcome in each cell, and the outcome of what lies outside the tests."""

from collections.abc import Iterator

from gpu_matrix.journal.results import WHOLE_CELL, Result
from gpu_matrix.judge.dependence.series import FAILED, PASSED, SKIPPED, Reading
from gpu_matrix.judge.model import CellResult, SuiteRun
from gpu_matrix.vocabulary.terms import FAILURES


def _outside_tests(ran: CellResult) -> str | None:
    result = ran.result
    if WHOLE_CELL in result.failures:
        return FAILED
    # A cell that died in a test never came to its end, and a few chosen tests say nothing of the others.
    if result.status in ("passed", "failed") and not ran.cell.tests:
        return PASSED
    return None


def _unaffected_by_our_gaps(suite: SuiteRun) -> set[str]:
    """Returns the tests that have passed in a cell that met a gap in a stand-in."""
    results = (ran.result for ran in suite.cells if ran.result.status == "unsupported")
    return {test for result in results for test, outcome in result.tests.items() if outcome == PASSED}


def _outcomes(result: Result, trusted: set[str]) -> Iterator[tuple[str, str]]:
    for test, outcome in result.tests.items():
        if outcome == PASSED:
            yield test, PASSED
        elif result.status == "unsupported":
            if test in trusted:
                yield test, outcome
        elif outcome == SKIPPED or result.status in FAILURES:
            yield test, outcome


def _skipped_with_their_file(suite: SuiteRun, ran: CellResult) -> Iterator[str]:
    """Yields the tests that a skip at import kept from being collected, or their file if no cell has collected it."""
    if ran.result.status != "unsupported":
        for path in ran.result.skipped_files:
            yield from filter(ran.was_given, suite.tests_in(path) or [path])


def _without_confinements_harm(
    suite: SuiteRun, ran: CellResult, outcomes: dict[str, str], unconfined: dict[str, str]
) -> dict[str, str]:
    """Leaves out what a shorter list may itself have caused: a new failure, or one before any context was made."""
    users = [suite.tests_of(use) for use in ran.result.uses if use.is_graphics]
    rendered = {test for tests in users for test in [*tests, WHOLE_CELL]}
    all_rendered = not all(users)  # a context that belongs to no test is every test's
    return {
        test: value
        for test, value in outcomes.items()
        if value == PASSED or (value == unconfined.get(test) and (all_rendered or test in rendered))
    }


def readings_by_test(suite: SuiteRun) -> dict[str, list[Reading]]:
    """Returns the readings of each test that ever failed or was skipped, and of WHOLE_CELL if that ever failed."""
    trusted = _unaffected_by_our_gaps(suite)
    # A cell under another device order answers one question, which device_order.py asks.
    cells = [ran for ran in suite.cells if ran.cell.purpose != "reordered"]
    by_cell = {ran: dict(_outcomes(ran.result, trusted)) for ran in cells}
    for ran, outcomes in by_cell.items():
        for test in _skipped_with_their_file(suite, ran):
            outcomes.setdefault(test, SKIPPED)
        if outside := _outside_tests(ran):
            outcomes[WHOLE_CELL] = outside
    for ran in cells:
        if ran.cell.confined:
            by_cell[ran] = _without_confinements_harm(suite, ran, by_cell[ran], by_cell[suite.first_of_its_kind(ran)])
    notable = dict.fromkeys(test for each in by_cell.values() for test, value in each.items() if value != PASSED)
    return {
        test: [Reading(ran, outcomes[test]) for ran, outcomes in by_cell.items() if test in outcomes]
        for test in notable
    }
