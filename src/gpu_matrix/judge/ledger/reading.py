"""Reads each cell into a column, and then settles what only the columns together can tell."""

import itertools
from collections import defaultdict
from collections.abc import Iterable

from gpu_matrix.hosts.model import Host
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.results import Result
from gpu_matrix.judge.ledger.format_1 import read_result
from gpu_matrix.judge.ledger.gaps import read_gaps
from gpu_matrix.judge.ledger.model import COMMAND, Column, Gap, Ledger
from gpu_matrix.judge.ledger.outcomes import OUR_LIMIT, read_outcomes, with_late_events_shared
from gpu_matrix.judge.ledger.uses import read_uses
from gpu_matrix.plan.cell import Cell, SuitePolicy

_GAP_IF_UNSEEN = {
    "graphics": Gap("the suite needs graphics, and no GL context or Vulkan device was seen"),
    "cuda": Gap("the suite needs cuda, and no CUDA context was seen"),
}


def read_column(host: Host, cell: Cell, record: Observation | Result) -> Column:
    """Returns what one cell that ran says by itself."""
    column = Column(cell, cell.host_inside(host), record.seconds)
    if isinstance(record, Result):
        read_result(column, record)
    else:
        record = with_late_events_shared(column, record)
        read_outcomes(column, record)
        read_gaps(column, record, unplaced=read_uses(host, column, record))
        column.overlapped = record.overlapped
        if not cell.follow_up and not column.rows.keys() >= set(cell.tests):
            column.was_cut_short = True  # a test's cases may come from the import of another file
    for row in column.rows.values():
        if any(gap.explains_failure and (row.outcome != "passed" or gap.reach == "inherited") for gap in row.gaps):
            row.is_in_doubt = True
    return column


def _note_company(ledger: Ledger, column: Column) -> None:
    cell = column.cell
    given = frozenset(filter(column.was_given, ledger.tests))
    column.is_whole = (cell.whole and not cell.tests) or len(given) == len(ledger.tests)
    column.company = given | {COMMAND} if column.is_whole or not cell.tests else given


def _give_uses_to_rows(ledger: Ledger) -> None:
    """A shared fixture's use belongs to every test that has the fixture, whichever was first to ask for it."""
    users: dict[str | None, dict[str, None]] = defaultdict(dict)
    for column in ledger.columns:
        for row in column.rows.values():
            for fixture in row.fixtures:
                users[fixture][row.test] = None
    tests_of = {fixture: tuple(tests) for fixture, tests in users.items()}
    for column in ledger.columns:
        for use in (*column.uses, *column.calls):
            use.tests = tests_of.get(use.scope) or ((use.test,) if use.test else ())
        seen: set[object] = set()
        for use in column.uses:
            # A fixture that is made again for each module makes the same use each time.
            key = use.owner, use.pid, use.api, use.uuid, use.line, use.call, use.mask
            is_repeated = use.scope in tests_of and key in seen
            seen.add(key)
            column.add_to_rows(use, [use.test] if is_repeated else use.tests)


def _withdraw_doubts(ledger: Ledger) -> None:
    """A gap does not explain the failure of a test that passes in spite of it, nor a hang of one that can finish."""
    for test in {row.test for column in ledger.columns for row in column.rows.values() if row.is_in_doubt}:
        rows = ledger.rows_of(test)
        passed = [row for row in rows if row.is_evidence and row.outcome == "passed"]
        if not passed:
            continue
        harmless = {gap.reason for row in passed for gap in (*row.gaps, *row.column.rows[COMMAND].gaps)}
        for row in rows:
            row.gaps = tuple(gap for gap in row.gaps if gap != OUR_LIMIT)
            if row.is_in_doubt and all(gap.reason in harmless for gap in row.gaps if gap.explains_failure):
                row.is_in_doubt = False
                row.gaps = tuple(gap for gap in row.gaps if gap.reach != "inherited")


def _why_no_test_ran(columns: list[Column]) -> str | None:
    rows = [row for column in columns for row in column.rows.values() if row.test != COMMAND]
    if not columns[0].runner or any(column.was_cut_short for column in columns):
        return None
    if any(row.outcome != "skipped" or row.gaps for row in rows):
        return None
    if rows:
        return f"all tests were skipped ({rows[0].message})"
    for path, why in columns[0].skipped_files.items():
        return f"all tests were skipped ({path}: {why})"
    return f"{columns[0].runner} ran no tests"


def _add_gaps_of_commands(ledger: Ledger, family: list[Column]) -> None:
    """Takes planned cells that have GPUs, since with none it is right to do nothing."""
    for column in family:
        command = column.rows[COMMAND]
        if ledger.tests and not column.runner and command.outcome == "passed" and ledger.journal_format > 1:
            column.was_cut_short = True
            command.gaps += (Gap("it exited with code 0, and its test runner never started"),)
    if family and (reason := _why_no_test_ran(family)):
        for column in family:
            column.rows[COMMAND].gaps += (Gap(reason),)
    for first in family:
        seen = {work for column in first.attempts for work in column.work}
        unmet = tuple(gap for work, gap in _GAP_IF_UNSEEN.items() if work in ledger.policy.needs and work not in seen)
        # A part of the suite need not make a context.
        is_whole_plan = first.is_whole and not first.cell.follow_up
        if is_whole_plan and not any(row.is_in_doubt for row in first.rows.values()):
            for column in first.attempts:
                column.rows[COMMAND].gaps += unmet


def ledger_of(host: Host, policy: SuitePolicy, columns: list[Column]) -> Ledger:
    """Returns the ledger that has these columns."""
    ledger = Ledger(host, policy, columns)
    for column in columns:
        _note_company(ledger, column)
    for before, column in itertools.pairwise(sorted(columns, key=lambda column: column.turn)):
        column.follows_a_part = not before.is_whole
    _give_uses_to_rows(ledger)
    _withdraw_doubts(ledger)
    return ledger


def read_ledger(run: Run, policy: SuitePolicy, cells: Iterable[Cell]) -> Ledger:
    """Returns the ledger of those of a suite's cells that have run."""
    columns: dict[str | None, Column] = {}
    turns = {cell_id: turn for turn, cell_id in enumerate(run.finished)}
    for cell in cells:
        record = run.finished.get(cell.id)
        if record and record.seconds:
            column = read_column(run.header.host, cell, record)
            column.turn = turns[cell.id]
            column.parent = columns.get(cell.parent)
            if column.is_planned:
                column.origin.attempts.append(column)
            columns[cell.id] = column
    ledger = ledger_of(run.header.host, policy, list(columns.values()))
    ledger.journal_format = run.header.format
    for family in ledger.families.values():
        planned = [column for column in family if column.is_planned and column.cell.gpus]
        if run.header.only_tests:  # they may all be another suite's
            planned = [column for column in planned if len(column.rows) > 1]
        _add_gaps_of_commands(ledger, planned)
    return ledger
