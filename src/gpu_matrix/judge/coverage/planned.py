"""Each test that a planned cell was given must be checked there, or in a cell that finishes or widens it."""

from dataclasses import replace

from gpu_matrix.judge.follow_ups import Request, whole_rerun, with_all_but
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger, Row, rows_in
from gpu_matrix.judge.suite_verdict import SuiteVerdict
from gpu_matrix.others.runners import paths_above


def _why_never_reached(row: Row) -> str:
    column = row.column
    if column.out_of_time:
        return f"its cell ran out of time after {column.out_of_time:g} s. Raise `timeout`"
    if row.test == COMMAND:
        return f"it stopped when {column.last_failure} failed, so its later steps did not run"
    if why := column.why_uncollected(paths_above(row.test)):
        return f"it never ran: {why}"
    if column.last_failure:
        return f"it never ran, because {column.last_failure} failed"
    return f"it never ran: {column.rows[COMMAND].message or 'its runner stopped early, or never started'}"


def _reasons(row: Row) -> list[str]:
    """Returns why a planned row leaves its test unchecked. A host's limit on some cells is no fault of the run."""
    if row.state == "never-reached":
        return [_why_never_reached(row)]
    if row.state == "set-aside" and not row.gaps:
        return ["it needs tests that were left out. Give the suite `tests: all`"]
    if row.is_beyond_the_decoys:
        return []
    return [gap.reason for gap in row.gaps if gap.status != "not-covered"]


def _rest_of(ledger: Ledger, first: Column, owed: list[Row]) -> list[Request]:
    """Asks for a cell that runs what an earlier test kept from being checked, without the tests that have run."""
    rests = [column for column in first.attempts if column.cell.purpose == "rest"]
    wanted = {row.test for row in owed if row.state == "never-reached"} - ledger.needing_others
    in_every_run = {gap.reason for gap in first.rows[COMMAND].gaps}
    for row in owed:  # one that came after another test's gap gets a second try without it
        tries = sum(column.row(row.test).outcome is not None for column in (first, *rests))
        if (
            tries == 1
            and row.gaps
            and all(gap.reach == "inherited" and gap.reason not in in_every_run for gap in row.gaps)
        ):
            wanted.add(row.test)
    last = first.attempts[-1]
    has_come_further = any(row.outcome for test, row in last.rows.items() if test != COMMAND and last.was_given(test))
    is_worth_trying = has_come_further and not last.out_of_time if rests else len(first.rows) > 1
    if not wanted or not is_worth_trying or len(rests) >= ledger.policy.follow_ups:
        return []
    leave_out = tuple(test for test in (*ledger.tests, COMMAND) if test not in wanted)
    why = "the tests that another test kept from being checked"
    cell = replace(first.cell, id=f"{first.cell.id}.rest", purpose="rest", parent=first.cell.id, why=why)
    return [Request(replace(with_all_but(cell, leave_out), whole=False), tuple(wanted))]


def _whole_in_one_piece(ledger: Ledger, hardest: Column) -> list[Request]:
    """The rest of a cell runs without the tests before the one that stopped it, and a fault may need them."""
    passed_before = any(test and row.outcome == "passed" for test, row in hardest.rows.items())
    stopped = [test for test, row in hardest.rows.items() if test and row.state == "never-reached"]
    passed_later = (test for test in stopped if any(each.row(test).outcome == "passed" for each in hardest.attempts))
    return [request for test in passed_later for request in whole_rerun(ledger, hardest, test)] if passed_before else []


def cover_planned_cell(verdict: SuiteVerdict, first: Column) -> None:
    """Names the cell's tests that went unchecked, and asks for the rest or the whole of it."""
    ledger = verdict.ledger
    lacking = [test for column in first.attempts for test, row in column.rows.items() if not row.is_checked]
    attempts = list(dict.fromkeys([*first.attempts, *ledger.whole_runs_like(first)]))
    owed = []
    for test in dict.fromkeys([*lacking, *ledger.tests] if first.was_cut_short else lacking):
        rows = rows_in(attempts, test)
        if rows and not any(row.is_checked or row.state == "absent" for row in rows):
            owed.append(next((row for row in reversed(rows) if row.state == "ran"), rows[-1]))
    rest = _rest_of(ledger, first, owed)
    verdict.requests += rest
    if first.cell.hardest and not rest:
        verdict.requests += _whole_in_one_piece(ledger, first)
    for row in owed:
        for reason in _reasons(row):
            verdict.leave_unchecked(row.test, reason, [first.cell.id])
        was_stopped = row.state == "never-reached" and not first.out_of_time
        may_need_others = not first.is_whole or row.test in ledger.needing_others
        if row.state == "set-aside" or (was_stopped and may_need_others and not rest and ledger.policy.follow_ups):
            verdict.requests += whole_rerun(ledger, first, row.test)
