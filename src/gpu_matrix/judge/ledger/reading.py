"""Reads each cell into a column, and then settles what only the columns together can tell."""

from collections import defaultdict
from collections.abc import Iterable

from gpu_matrix.hosts.model import Host
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.results import Result
from gpu_matrix.judge.ledger.format_1 import read_result
from gpu_matrix.judge.ledger.gaps import read_gaps
from gpu_matrix.judge.ledger.model import COMMAND, Column, Gap, Ledger, Use, Width
from gpu_matrix.judge.ledger.outcomes import OUR_LIMIT, read_outcomes
from gpu_matrix.judge.ledger.uses import read_uses
from gpu_matrix.plan.cell import Cell, SuitePolicy

_NEEDS = {
    "graphics": Gap("the suite needs graphics, and no GL context or Vulkan device was seen"),
    "cuda": Gap("the suite needs cuda, and no CUDA context was seen"),
}


def read_column(host: Host, cell: Cell, record: Observation | Result) -> Column:
    """Returns what one cell that ran says by itself."""
    column = Column(cell, cell.host_inside(host), record.seconds)
    if isinstance(record, Result):
        read_result(column, record)
    else:
        read_outcomes(column, record)
        read_gaps(column, record, unplaced=read_uses(host, column, record))
        column.overlapped = record.overlapped
    for row in column.rows.values():
        if row.outcome != "passed" and any(gap.explains_failure for gap in row.gaps):
            row.is_excused = True
    return column


def _grouped_by(columns: Iterable[Column], axes_only: bool = False) -> list[list[Column]]:
    groups: dict[object, list[Column]] = defaultdict(list)
    for column in columns:
        groups[tuple(column.cell.axes.items()) if axes_only else column.conditions].append(column)
    return list(groups.values())


def _width(ledger: Ledger, column: Column) -> Width:
    cell = column.cell
    if (cell.whole and not cell.tests) or all(map(column.was_given, ledger.tests)):
        return Width.WHOLE
    return Width.NAMED_TESTS if cell.tests else Width.PART


def _give_uses_to_rows(ledger: Ledger) -> None:
    """A shared fixture's use belongs to every test that has the fixture, whichever was first to ask for it."""
    users: dict[str | None, dict[str, None]] = defaultdict(dict)
    for column in ledger.columns:
        for row in column.rows.values():
            for fixture in row.fixtures:
                users[fixture][row.test] = None
    tests_of = {fixture: tuple(tests) for fixture, tests in users.items()}
    for column in ledger.columns:
        uses_of: dict[str, list[Use]] = defaultdict(list)
        for use in (*column.uses, *column.calls):
            use.tests = tests_of.get(use.scope) or ((use.test,) if use.test else ())
        seen: set[object] = set()
        for use in column.uses:
            # A fixture that is made again for each module makes the same use each time.
            key = use.owner, use.pid, use.api, use.uuid, use.line, use.call, use.mask
            is_repeated = use.scope in tests_of and key in seen
            seen.add(key)
            tests = [use.test or COMMAND] if is_repeated else use.tests
            for test in [test for test in tests if test in column.rows] or [COMMAND]:
                uses_of[test].append(use)
        for test, uses in uses_of.items():
            column.rows[test].uses = tuple(uses)


def _withdraw_excuses(ledger: Ledger) -> None:
    """A gap does not explain the failure of a test that passes in spite of it, nor a hang of one that can finish."""
    for test in {row.test for column in ledger.columns for row in column.rows.values() if row.is_excused}:
        rows = ledger.rows_of(test)
        passed = [row for row in rows if row.counts and row.outcome == "passed"]
        harmless = {gap for row in passed for gap in row.gaps}
        for row in rows:
            if passed:
                row.gaps = tuple(gap for gap in row.gaps if gap != OUR_LIMIT)
            if row.is_excused and passed and all(gap in harmless for gap in row.gaps if gap.explains_failure):
                row.is_excused = False


def _excuse_tests_that_need_a_stopper(ledger: Ledger) -> None:
    """A test that stops its cell is left out even of the whole suite. Another may fail only for the lack of it."""
    for column in ledger.columns:
        stoppers = [test for test in column.cell.leave_out if test] if column.width == Width.WHOLE else []
        for test in [test for test, row in column.rows.items() if stoppers and test and row.failed]:
            rows = [row for row in ledger.rows_of(test) if row.counts]
            lacking = [row for row in rows if not all(map(row.column.was_given, stoppers))]
            alike = [row for row in rows if row.column.conditions == column.conditions]
            if any(not row.failed for row in alike) and all(row.failed == (row in lacking) for row in alike):
                gap = Gap(f"it fails without {stoppers[0]}, which stops the run", explains_failure=True)
                for row in filter(lambda row: row.failed, lacking):
                    row.gaps += (gap,)
                    row.is_excused = True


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


def _add_gaps_of_whole_cells(ledger: Ledger, *, has_chosen_tests: bool) -> None:
    """With no GPU visible it is right to do nothing, and a part of the suite need not make a context."""
    columns = [column for column in ledger.planned if column.cell.gpus]
    if has_chosen_tests:  # they may all be another suite's
        columns = [column for column in columns if len(column.rows) > 1]
    for column in columns:
        if (
            ledger.tests
            and not column.runner
            and column.rows[COMMAND].outcome == "passed"
            and ledger.journal_format > 1
        ):
            column.was_cut_short = True  # its runner never started, and a wrapper hid that
            column.rows[COMMAND].gaps += (Gap("it exited with code 0, and its test runner never started"),)
    for family in _grouped_by(columns, axes_only=True):
        if reason := _why_no_test_ran(family):
            for column in family:
                column.rows[COMMAND].gaps += (Gap(reason),)
    for alike in _grouped_by(columns):
        seen = {use.work for column in alike for use in column.uses}
        unmet = tuple(gap for work, gap in _NEEDS.items() if work in ledger.policy.needs and work not in seen)
        if alike[0].width == Width.WHOLE and not any(row.is_excused for row in alike[0].rows.values()):
            for column in alike:
                column.rows[COMMAND].gaps += unmet


def ledger_of(host: Host, policy: SuitePolicy, columns: list[Column]) -> Ledger:
    """Returns the ledger that has these columns."""
    ledger = Ledger(host, policy, columns)
    for column in columns:
        column.width = _width(ledger, column)
    _give_uses_to_rows(ledger)
    _withdraw_excuses(ledger)
    _excuse_tests_that_need_a_stopper(ledger)
    return ledger


def read_ledger(run: Run, policy: SuitePolicy, cells: Iterable[Cell]) -> Ledger:
    """Returns the ledger of those of a suite's cells that have run."""
    columns: dict[str | None, Column] = {}
    for cell in cells:
        record = run.finished.get(cell.id)
        if record and record.seconds:
            column = read_column(run.header.host, cell, record)
            column.parent = columns.get(cell.parent)
            column.journal_format = run.header.format
            columns[cell.id] = column
    ledger = ledger_of(run.header.host, policy, list(columns.values()))
    ledger.journal_format = run.header.format
    _add_gaps_of_whole_cells(ledger, has_chosen_tests=bool(run.header.only_tests))
    return ledger
