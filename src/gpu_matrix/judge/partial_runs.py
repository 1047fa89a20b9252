"""Does a test need the others? What it does in a part of the suite counts only if it does the same in the whole.

Two rows under one mask may differ by chance, or because of the other tests in their cells. Only a difference in the
same company is chance. Any other sets the smaller company's rows aside, and coverage/ then asks for the whole suite.
Trouble that has shown only in a part gets the whole suite too. Repeats come first in both cases, since a flaky test
must not cost a run of the suite.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gpu_matrix.judge.follow_ups import Request, whole_rerun, with_all_but, with_only
from gpu_matrix.judge.ledger.model import COMMAND, Column, Gap, Ledger, Row, simplest
from gpu_matrix.plan.variations import repeat

RUNS_AGAINST_CHANCE = 4
"""How often a test must do the same without the others before a run of the whole suite is spent on it."""


def _size(row: Row) -> int:
    return len(row.column.company)


class _Lines(NamedTuple):
    """Of one cell's uses. A context that is made once and kept is made by whichever test comes first."""

    wrong: set[str]
    kept: set[str]
    """Those that, in the whole suite, no process reaches for a second test."""


def _lines_in(ledger: Ledger) -> dict[Column, _Lines]:
    tests: dict[tuple[str, Column, int], set[str]] = defaultdict(set)
    for use in (use for column in ledger.columns if column.is_whole for use in column.uses):
        tests[use.line, use.column, use.pid].add(use.test)
    made_anew = {line for (line, _, _), its_tests in tests.items() if len(its_tests) > 1}
    return {
        column: _Lines({use.line for use in column.uses if use.fault}, {use.line for use in column.uses} - made_anew)
        for column in ledger.columns
    }


def _troubles(rows: list[Row], lines: Mapping[Column, _Lines]) -> dict[Row, set[str]]:
    """Returns what went wrong in each of one test's rows: its outcome, a wrong GPU, or that it did not do its work."""
    its_wrong_lines = {use.line for row in rows for use in row.uses if use.fault}
    in_whole = [row for row in rows if row.column.is_whole and row.outcome == "passed"]
    usual_work = [work for work in ("graphics", "nvml") if in_whole and all(row.has_used(work) for row in in_whole)]
    usual = {work: {use.line for use in in_whole[0].uses if use.work == work} for work in usual_work}
    troubles = {row: {str(row.outcome)} - {"passed"} for row in rows}
    for row in rows:
        wrong, kept = lines[row.column]
        made_by_another = (its_wrong_lines & wrong).difference(use.line for use in row.uses)
        if made_by_another or any(use.fault for use in row.uses):
            troubles[row].add("misplaced")
        elif not troubles[row]:
            undone = [work for work, its in usual.items() if not row.has_used(work) and its.isdisjoint(kept)]
            troubles[row] = {"idle" for work in undone if not row.has_touched(work)}
    return troubles


def _spoiled_by_parts(rows: list[Row]) -> list[Row]:
    """Returns a test's failures, if files that a part of the suite left behind could explain them all.

    Such failures begin after a part, and last until the whole suite has run and cleaned up.
    """
    in_turn = sorted(rows, key=lambda row: row.column.turn)
    failures = [row for row in in_turn if row.failed]
    if not failures or failures[0] is in_turn[0] or failures[0].column.is_whole or failures[0].column.cell.corrected:
        return []
    for before, row in itertools.pairwise(in_turn):
        fails_on_a_clean_start = before.column.is_whole and row.failed
        recovers_by_itself = not before.column.is_whole and before.failed and not row.failed
        if fails_on_a_clean_start or recovers_by_itself:
            return []
    return failures


def _is_flaky(rows: Iterable[Row]) -> bool:
    """Returns whether a test has had two outcomes under one mask and in one company."""
    outcomes: dict[object, set[str | None]] = defaultdict(set)
    for row in rows:
        outcomes[row.column.conditions, row.column.company].add(row.outcome)
    return any(len(each) > 1 for each in outcomes.values())


def _contradicted(troubles: dict[Row, set[str]]) -> dict[Row, int]:
    """Returns each row that differs from the largest company's under its mask, with how many tests are too few."""
    troubled = [row for row in troubles if troubles[row]]
    if len(troubled) == 1 and troubled[0].failed and troubled[0].column.cell.control:
        return {}  # a first run often fails by itself, as when it has to download something
    by_mask: dict[object, list[Row]] = defaultdict(list)
    for row in sorted(troubles, key=_size):
        by_mask[row.column.conditions].append(row)
    contradicted = {}
    for rows in by_mask.values():
        largest = rows[-1]
        enough = next(_size(row) for row in rows if troubles[row] == troubles[largest])
        for row in rows:
            if troubles[row] != troubles[largest] and row.column.company != largest.column.company:
                contradicted[row] = max(_size(row), enough - 1)
    return contradicted


def _unconfirmed(troubles: dict[Row, set[str]]) -> Row | None:
    """Returns a row with a trouble that the test has never had in the whole suite."""
    confirmed = {trouble for row in troubles if row.column.is_whole for trouble in troubles[row]}
    rows = (row for row in troubles if row.is_evidence and not row.column.cell.corrected)
    doubtful = {row.column: row for row in rows if troubles[row] - confirmed}
    return doubtful[simplest(doubtful)] if doubtful else None


def _set_aside(ledger: Ledger, row: Row) -> None:
    ledger.needing_others.add(row.test)
    row.state = "set-aside"
    row.column.rows[row.test] = row


def _repeat_against_chance(ledger: Ledger, doubtful: Row) -> list[Request]:
    """Repeats a failure once in the same company, then the test alone, and last of all a whole run that failed."""
    column, test = doubtful.column, doubtful.test
    same_mask = [row for row in ledger.rows_of(test) if row.column.conditions == column.conditions]
    has_hung = any(row.failure == "timed-out" for row in same_mask)
    if has_hung or all(row.outcome in ("passed", "skipped", None) for row in same_mask):
        return []
    whole = [row for row in same_mask if row.column.is_whole]
    if len(same_mask) - len(whole) < RUNS_AGAINST_CHANCE:
        in_its_company = [row.outcome for row in same_mask if row.column.company == column.company]
        is_exact = test == COMMAND or in_its_company == ["failed"]
        return [Request(repeat(column.cell) if is_exact else with_only(repeat(column.cell), [test]), (test,))]
    if len(whole) == 1 and whole[0].failed:
        return [Request(with_all_but(repeat(column.cell)), (test,))]
    return []


def _repeat_a_pass(evidence: list[Row], spoiled: list[Row]) -> list[Request]:
    """If the test still passes where it did, then no file that was left behind fails it."""
    passed_in = {row.column.conditions: row.column for row in evidence if row.outcome == "passed"}
    test = spoiled[0].test
    if not passed_in or test == COMMAND or any(row.column.conditions in passed_in for row in spoiled):
        return []
    return [Request(with_only(repeat(simplest(passed_in.values()).cell), [test]), (test,))]


def _is_notable(row: Row) -> bool:
    return row.is_evidence and (row.outcome != "passed" or any(use.work != "cuda" or use.fault for use in row.uses))


def _doubt(ledger: Ledger, test: str, lines: Mapping[Column, _Lines], *, may_repeat: bool) -> list[Request]:
    ran = [row for row in ledger.rows_of(test) if row.state == "ran"]
    spoiled = _spoiled_by_parts([row for row in ran if row.is_evidence])
    for row in spoiled:
        _set_aside(ledger, row)
    evidence = [row for row in ran if row.is_evidence]
    if _is_flaky(evidence):
        return []

    troubles = _troubles(evidence, lines)
    contradicted = _contradicted(troubles)
    too_few = max(contradicted.values(), default=-1)
    for row in ran:
        if _size(row) <= too_few and not row.column.is_whole:
            _set_aside(ledger, row)
        elif _size(row) <= too_few and any(each.column.is_whole for each in contradicted):
            _set_aside(ledger, row)  # and no cell can do better
            row.gaps += (Gap(f"it needs {row.column.cell.leave_out[0]}, which stops the run"),)

    unconfirmed = _unconfirmed(troubles)
    if spoiled and may_repeat and (repeats := _repeat_a_pass(evidence, spoiled)):
        return repeats
    runs = Counter(row.column.conditions for row in ran)
    doubtful = max(contradicted or spoiled, key=lambda row: runs[row.column.conditions], default=unconfirmed)
    if doubtful and may_repeat and (repeats := _repeat_against_chance(ledger, doubtful)):
        return repeats
    unsettled = next(iter(spoiled), unconfirmed)
    return whole_rerun(ledger, unsettled.column, test) if unsettled else []


def doubt_partial_runs(ledger: Ledger, *, may_repeat: bool) -> list[Request]:
    """Sets aside the rows of tests that ran without others that they need. Returns the runs that would tell more."""
    if len({column.company for column in ledger.columns}) == 1:
        return []
    lines = _lines_in(ledger)
    notable = [test for column in ledger.columns for test, row in column.rows.items() if _is_notable(row)]
    requests = []
    for test in dict.fromkeys([*notable, *ledger.skipped_at_import]):
        requests += _doubt(ledger, test, lines, may_repeat=may_repeat)
    return requests
