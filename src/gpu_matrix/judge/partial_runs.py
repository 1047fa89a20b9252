"""Does a test need the others? What it does in a part of the suite counts only if it does the same in the whole.

Say that a test fails in index-1, which ran a part. It is first repeated, since a flaky test must not cost a run of
the suite. If the same tests then give another outcome, that is chance, and every row counts. If not, index-1.whole
runs. If the test fails there too, the mask is to blame. If it passes, it needs tests that were left out: its rows
in such parts are set aside, and coverage/ asks for the whole suite in their place.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

from gpu_matrix.judge.follow_ups import Request, follow_ups_left, whole_rerun, with_all_but, with_only
from gpu_matrix.judge.ledger.model import COMMAND, Column, Gap, Ledger, Row, simplest
from gpu_matrix.judge.suite_verdict import SuiteVerdict
from gpu_matrix.plan.variations import repeat
from gpu_matrix.vocabulary.terms import TestOutcome, Uuid
from gpu_matrix.vocabulary.wording import some

RUNS_AGAINST_CHANCE = 4
"""How often a test must do the same without the others before a run of the whole suite is spent on it."""

Trouble: TypeAlias = Literal[TestOutcome, "wrong-gpu", "differs"]
Troubles: TypeAlias = dict[Row, frozenset[Trouble]]
"""What went wrong in each of one test's rows."""


class _Lines(NamedTuple):
    """Of one cell's uses. A context that is made once and cached is made by whichever test comes first."""

    wrong: set[str]
    cached: set[str]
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


def _fixed_device(in_whole: Sequence[Row]) -> Uuid | None:
    """Returns the one GPU that a test renders on under different masks, unless that is always CUDA's device 0."""
    drawn = {(use.uuid, row.column.cell.gpus) for row in in_whole for use in row.uses if use.work == "graphics"}
    devices = {uuid for uuid, _ in drawn}
    if len(devices) == 1 and len(drawn) > 1 and any(gpus[:1] != (uuid,) for uuid, gpus in drawn):
        return devices.pop()
    return None


def _differs(row: Row, in_whole: Sequence[Row], lines: _Lines) -> bool:
    """Returns whether a row lacks something that the test does whenever it passes in the whole suite."""
    fixed = _fixed_device(in_whole)  # which another test may have set, and no mask of a whole run hid
    if fixed and any(use.work == "graphics" and use.uuid != fixed for use in row.uses):
        return True
    for work in ("graphics", "nvml"):
        if all(each.has_used(work) for each in in_whole) and not row.has_used(work) and not row.has_touched(work):
            return lines.cached.isdisjoint(use.line for use in in_whole[0].uses if use.work == work)
    # Where tests run side by side, it is luck which of them fills a cache.
    always_reads_the_mask = all(each.has_touched("mask") and not each.column.ran_tests_at_once for each in in_whole)
    return always_reads_the_mask and not row.has_touched("mask")


def _troubles(rows: Sequence[Row], lines: Mapping[Column, _Lines]) -> Troubles:
    its_wrong_lines = {use.line for row in rows for use in row.uses if use.fault}
    in_whole = [row for row in rows if row.column.is_whole and row.outcome == "passed"]
    troubles: Troubles = {}
    for row in rows:
        found: set[Trouble] = {row.outcome} if row.outcome and row.outcome != "passed" else set()
        made_by_another = (its_wrong_lines & lines[row.column].wrong).difference(use.line for use in row.uses)
        if made_by_another or any(use.fault for use in row.uses):
            found.add("wrong-gpu")
        elif in_whole and not found and not its_wrong_lines and _differs(row, in_whole, lines[row.column]):
            found.add("differs")
        troubles[row] = frozenset(found)
    return troubles


def _spoiled_by_parts(rows: Iterable[Row]) -> list[Row]:
    """Returns the failures that a file could explain, which a part left behind and the whole suite would remove.

    They come straight after a part, and go on until the whole suite has run.
    """
    in_turn = sorted(rows, key=lambda row: row.column.turn)
    suspects = [row for row in in_turn if row.failed and row.column.follows_a_part]
    on_a_clean_start = [row.column for row in in_turn if row.failed and row not in suspects]
    recovers = (before.failed and not before.column.is_whole and not row.failed for before, row in pairwise(in_turn))
    if any(recovers) or not suspects or not all(column.is_whole for column in on_a_clean_start):
        return []
    if suspects[0].column.cell.hardest or suspects[0].column.cell.corrected:
        return []
    return [row for row in suspects if all(row.column.conditions != each.conditions for each in on_a_clean_start)]


def _varies_by_chance(troubles: Troubles) -> bool:
    """Returns whether a test's outcome, or the GPU that it passes on, differs under one mask and in one company."""
    seen: dict[object, set[tuple[TestOutcome | None, bool]]] = defaultdict(set)
    for row, found in troubles.items():
        seen[row.column.conditions, row.column.company].add((row.outcome, found == {"wrong-gpu"}))
    return any(len(each) > 1 for each in seen.values())


def _size(row: Row) -> int:
    return len(row.column.company)


def _contradicted(troubles: Troubles) -> dict[Row, Row]:
    """Returns each row that differs from the largest company under its mask, with the smallest that does not."""
    troubled = [row for row in troubles if troubles[row]]
    if len(troubled) == 1 and troubled[0].failed and troubled[0].column.cell.control:
        return {}  # a first run often fails by itself, as when it has to download something
    by_mask: dict[object, list[Row]] = defaultdict(list)
    for row in sorted(troubles, key=_size):
        by_mask[row.column.conditions].append(row)
    contradicted = {}
    for rows in by_mask.values():
        largest = rows[-1]
        agreeing = [row for row in rows if troubles[row] == troubles[largest]]
        for row in rows:
            if row not in agreeing and row.column.company != largest.column.company:
                contradicted[row] = agreeing[0]
    return contradicted


def _set_aside(ledger: Ledger, row: Row) -> None:
    ledger.needing_others.add(row.test)
    row.state = "set-aside"
    row.column.rows[row.test] = row


def _set_aside_small_companies(ledger: Ledger, rows: Iterable[Row], contradicted: Mapping[Row, Row]) -> None:
    """Any part that is smaller than one which proved enough is taken to lack the needed tests too."""
    lacks_a_stopper = any(row.column.is_whole for row in contradicted)
    for row in rows:
        is_too_small = any(_size(row) <= _size(small) or _size(row) < _size(its) for small, its in contradicted.items())
        if is_too_small and (lacks_a_stopper or not row.column.is_whole):
            _set_aside(ledger, row)
            if row.column.is_whole:  # so no cell can do better
                row.gaps += (Gap(f"it needs a test that stops the run: {some(row.column.cell.leave_out)}"),)


def _unconfirmed(troubles: Troubles) -> Row | None:
    """Returns a row with a trouble that the test has never had in the whole suite."""
    confirmed = {trouble for row in troubles if row.column.is_whole for trouble in troubles[row]}
    rows = (row for row in troubles if row.is_evidence and not row.column.cell.corrected)
    unconfirmed = {row.column: row for row in rows if troubles[row] - confirmed}
    return unconfirmed[simplest(unconfirmed)] if unconfirmed else None


def _repeat_a_pass(troubles: Troubles, spoiled: Sequence[Row]) -> list[Request]:
    """If the test still passes where it did, then no file that was left behind fails it."""
    passed_in = {row.column.conditions: row.column for row in troubles if row.outcome == "passed"}
    test = spoiled[0].test
    if not passed_in or test == COMMAND or any(row.column.conditions in passed_in for row in spoiled):
        return []
    return [Request(with_only(repeat(simplest(passed_in.values()).cell), [test]), (test,))]


def _repeat_against_chance(ledger: Ledger, row: Row) -> list[Request]:
    """Repeats a row in the same company, then its test alone, and last of all a whole run that failed."""
    column, test = row.column, row.test
    same_mask = [each for each in ledger.rows_of(test) if each.column.conditions == column.conditions]
    # A wrong use needs no repeat to be believed, only to be excused.
    is_excused = row.state == "set-aside" and any(use.fault for use in row.uses)
    has_failed = any(each.outcome in ("failed", "xfailed") for each in same_mask)
    if not (has_failed or is_excused) or any(each.failure == "timed-out" for each in same_mask):
        return []
    whole = [each for each in same_mask if each.column.is_whole]
    if len(same_mask) - len(whole) < RUNS_AGAINST_CHANCE:
        in_its_company = [each.outcome for each in same_mask if each.column.company == column.company]
        is_exact = is_excused or test == COMMAND or in_its_company == ["failed"]
        return [Request(repeat(column.cell) if is_exact else with_only(repeat(column.cell), [test]), (test,))]
    if len(whole) == 1 and whole[0].failed:
        return [Request(with_all_but(repeat(column.cell)), (test,))]
    return []


def _is_large_follow_up(column: Column) -> bool:
    return column.cell.follow_up and not column.cell.tests


def _weigh(ledger: Ledger, test: str, lines: Mapping[Column, _Lines], *, may_repeat: bool) -> list[Request]:
    ran = [row for row in ledger.rows_of(test) if row.state == "ran"]
    spoiled = _spoiled_by_parts(row for row in ran if row.is_evidence)
    for row in spoiled:
        _set_aside(ledger, row)
    troubles = _troubles([row for row in ran if row.is_evidence], lines)
    # An earlier release gave a test a larger follow-up unless it took the test for flaky, and its verdicts stand.
    was_called_flaky = ledger.is_of_an_earlier_release and not any(_is_large_follow_up(row.column) for row in ran)
    if was_called_flaky or _varies_by_chance(troubles):
        return []
    contradicted = _contradicted(troubles)
    _set_aside_small_companies(ledger, ran, contradicted)

    # What is still open? Once repeats under one mask have ruled out chance, the others need none.
    unconfirmed = _unconfirmed(troubles)
    runs = Counter(row.column.conditions for row in ran)
    in_parts = [row for row in spoiled if not row.column.is_whole]
    to_repeat = max(contradicted or in_parts, key=lambda row: runs[row.column.conditions], default=unconfirmed)
    if may_repeat and in_parts and (repeats := _repeat_a_pass(troubles, in_parts)):
        return repeats
    if may_repeat and to_repeat and (repeats := _repeat_against_chance(ledger, to_repeat)):
        return repeats
    to_widen = spoiled[0] if spoiled else unconfirmed
    return whole_rerun(ledger, to_widen.column, test) if to_widen else []


def _is_notable(row: Row) -> bool:
    does_more_than_compute = row.has_touched("mask") or any(use.work != "cuda" or use.fault for use in row.uses)
    return row.is_evidence and (row.outcome != "passed" or does_more_than_compute)


def weigh_partial_runs(verdict: SuiteVerdict) -> list[Request]:
    """Sets aside the rows of tests that ran without others that they need. Returns the runs that would tell more."""
    ledger = verdict.ledger
    if len({column.company for column in ledger.columns}) == 1:
        return []
    lines = _lines_in(ledger)
    may_repeat = follow_ups_left(ledger.policy, verdict.cells) > 0
    notable = [test for column in ledger.columns for test, row in column.rows.items() if _is_notable(row)]
    requests = []
    for test in dict.fromkeys([*notable, *ledger.skipped_at_import]):
        requests += _weigh(ledger, test, lines, may_repeat=may_repeat)
    if names := some(sorted(ledger.needing_others - {COMMAND})):
        verdict.notes[f"{names} did not do the same without the other tests, so larger cells ran instead"] = "warning"
    return requests
