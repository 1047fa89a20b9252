"""Does a test need the others? What it does in a part of the suite counts only if it does the same in the whole.

Where the two differ under one mask, the narrower rows are set aside. Where trouble has shown only in a part, the
whole suite is asked for. Repeats come first in both cases, since a flaky test must not cost a run of the suite.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Set

from gpu_matrix.judge.dependence.diagnosis import follows_a_feature
from gpu_matrix.judge.dependence.series import FAILED, PASSED, SKIPPED, Series
from gpu_matrix.judge.follow_ups import Request, whole_rerun, with_all_but, with_only
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger, Row, Width, simplest
from gpu_matrix.plan.variations import repeat

RUNS_AGAINST_CHANCE = 4
"""How often a test must do the same without the others before a run of the whole suite is spent on it."""


def _troubles(rows: list[Row], wrong_lines: Mapping[Column, Set[str]]) -> dict[Row, set[str]]:
    """Returns what went wrong in each of one test's rows: its outcome, a wrong GPU, or that it did not do its work."""
    its_lines = {use.line for row in rows for use in row.uses if use.fault}
    in_whole = [row for row in rows if row.column.width == Width.WHOLE and row.outcome == PASSED]
    usual_work = [work for work in ("graphics", "nvml") if in_whole and all(row.has_used(work) for row in in_whole)]
    troubles = {row: {str(row.outcome)} - {PASSED} for row in rows}
    for row in rows:
        # A context that is made once and kept is made by whichever test comes first.
        made_by_another = (its_lines & wrong_lines[row.column]).difference(use.line for use in row.uses)
        if made_by_another or any(use.fault for use in row.uses):
            troubles[row].add("misplaced")
        elif not troubles[row] and any(not row.has_used(work) and not row.has_touched(work) for work in usual_work):
            troubles[row].add("idle")
    return troubles


def _are_steady(rows: Iterable[Row]) -> bool:
    """Returns whether a test has had one outcome wherever the mask and the other tests were the same."""
    outcomes: dict[object, set[str | None]] = defaultdict(set)
    for row in rows:
        outcomes[row.column.conditions, row.column.company].add(row.outcome)
    return all(len(each) == 1 for each in outcomes.values())


def _are_orderly(ledger: Ledger, rows: list[Row]) -> bool:
    """Returns whether, in the same company, a test's outcomes are all the same or track a feature of the mask."""
    outcomes: dict[object, dict[Column, str]] = defaultdict(dict)
    for row in rows:
        outcomes[row.column.company][row.column] = str(row.outcome)
    all_series = map(Series, outcomes.values())
    return all(not each.odd or not each.usual or follows_a_feature(ledger.host, each) for each in all_series)


def _contradicted(ledger: Ledger, troubles: dict[Row, set[str]], width: Width) -> Row | None:
    """Returns a row of at most this width that differs from a wider one under the same mask, and not by chance."""
    narrow = [row for row in troubles if row.column.width <= width]
    wider = {row.column.conditions: troubles[row] for row in troubles if row.column.width == width + 1}
    differing = [row for row in narrow if wider.get(row.column.conditions, troubles[row]) != troubles[row]]
    troubled = [row for row in troubles if troubles[row]]
    failed_only_in_the_control = len(troubled) == 1 and troubled[0].column.cell.control and troubled[0].failed
    if not differing or failed_only_in_the_control:
        return None
    most_repeats = max(Counter(row.column.conditions for row in differing).values())
    return differing[0] if most_repeats >= RUNS_AGAINST_CHANCE or _are_orderly(ledger, narrow) else None


def _set_aside_what_the_parts_spoiled(rows: list[Row]) -> None:
    """Files that a partial cell leaves behind can fail all later ones, and the first whole rerun too.

    If a test has passed in just one partial cell, ignore that rerun, and let a second one decide.
    """
    passes_in_parts = sum(row.column.width < Width.WHOLE and not row.failed for row in rows)
    first_whole = next((row for row in rows if row.column.cell.purpose == "whole"), None)
    if first_whole and first_whole.failed and passes_in_parts == 1:
        first_whole.state = "set-aside"


def _set_aside(ledger: Ledger, test: str, width: Width) -> None:
    ledger.needing_others.add(test)
    for row in ledger.rows_of(test):
        if row.column.width <= width and row.state == "ran":
            row.state = "set-aside"
            row.column.rows[test] = row


def _unconfirmed(troubles: dict[Row, set[str]]) -> Row | None:
    """Returns a row with a trouble that the test has never had in the whole suite."""
    confirmed = {trouble for row in troubles if row.column.width == Width.WHOLE for trouble in troubles[row]}
    doubtful = {row.column: row for row in troubles if row.is_evidence and troubles[row] - confirmed}
    return doubtful[simplest(doubtful)] if doubtful else None


def _repeat_against_chance(ledger: Ledger, doubtful: Row) -> list[Request]:
    column, test = doubtful.column, doubtful.test
    same_mask = [row for row in ledger.rows_of(test) if row.column.conditions == column.conditions]
    whole = [row for row in same_mask if row.column.width == Width.WHOLE]
    if all(row.outcome in (PASSED, SKIPPED, None) for row in same_mask) or any(
        row.failure == "timed-out" for row in same_mask
    ):
        return []
    if len(same_mask) - len(whole) < RUNS_AGAINST_CHANCE:
        cell = repeat(column.cell)
        has_failed_once = doubtful.outcome == FAILED and len(same_mask) - len(whole) == 1
        if test != COMMAND and not has_failed_once:  # the first repeat of a failure has the same tests
            cell = with_only(cell, [test])
        return [Request(cell, (test,))]
    if len(whole) == 1 and whole[0].failed:
        return [Request(with_all_but(repeat(column.cell)), (test,))]
    return []


def _is_notable(row: Row) -> bool:
    return row.is_evidence and (row.outcome != PASSED or any(use.work != "cuda" or use.fault for use in row.uses))


def doubt_partial_runs(ledger: Ledger, *, may_repeat: bool) -> list[Request]:
    """Sets aside the rows of tests that ran without others that they need. Returns the runs that would tell more."""
    if all(column.width == Width.WHOLE for column in ledger.columns):
        return []
    wrong_lines = {column: {use.line for use in column.uses if use.fault} for column in ledger.columns}
    notable = [test for column in ledger.columns for test, row in column.rows.items() if _is_notable(row)]
    requests = []
    for test in dict.fromkeys([*notable, *ledger.skipped_at_import]):
        rows = [row for row in ledger.rows_of(test) if row.is_evidence and not row.column.cell.corrected]
        _set_aside_what_the_parts_spoiled(rows)
        rows = [row for row in rows if row.is_evidence]
        if not _are_steady(rows):
            continue  # it is flaky
        troubles = _troubles(rows, wrong_lines)
        contradicted = None
        for width in (Width.PART, Width.SOME_FILES, Width.NAMED_TESTS):
            if contradicted := _contradicted(ledger, troubles, width):
                _set_aside(ledger, test, width)
                break
        unconfirmed = _unconfirmed(troubles)
        doubtful = contradicted or unconfirmed
        if doubtful and may_repeat and (repeats := _repeat_against_chance(ledger, doubtful)):
            requests += repeats
        elif unconfirmed:
            requests += whole_rerun(ledger, unconfirmed.column, test)
    return requests
