"""Makes series of the failures and skips that no wrong use of a GPU explains."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from gpu_matrix.judge.dependence.diagnosis import diagnose
from gpu_matrix.judge.dependence.series import FAILED, NOT_RUN, PASSED, SKIPPED, Series
from gpu_matrix.judge.follow_ups import FollowUps
from gpu_matrix.judge.known import KnownEntries
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger, Row, Use
from gpu_matrix.judge.placement.causes import Cause
from gpu_matrix.judge.placement.confirmation import corrected_reruns
from gpu_matrix.others.runners import paths_above
from gpu_matrix.vocabulary.kinds import KINDS


def _without_trouble_in(series: Series, columns: Collection[Column]) -> Series:
    kept = {column: value for column, value in series.readings.items() if value == PASSED or column not in columns}
    return replace(series, readings=kept)


def _is_confinements_doing(row: Row) -> bool:
    """A shorter list may itself cause a new failure, or one before any context is made."""
    column = row.column
    if not column.cell.confined or row.outcome == PASSED:
        return False
    contexts = [use for use in column.uses if use.work == "graphics"]
    has_rendered = any(row.test in (COMMAND, *use.tests) or not use.tests for use in contexts)
    return not has_rendered or row.outcome != column.origin.row(row.test).outcome


def _readings(rows: Sequence[Row]) -> dict[Column, str]:
    # A cell under another device order answers one question, which explanation.py asks.
    rows = [row for row in rows if row.is_evidence and row.column.cell.purpose != "reordered"]
    passes_in = {row.column.cell.family for row in rows if row.outcome == PASSED}
    readings = {}
    for row in rows:
        if row.outcome == "xfailed":  # the mark accounts for a failure that no mask causes
            readings[row.column] = FAILED if row.column.cell.family in passes_in else PASSED
        elif not _is_confinements_doing(row):
            readings[row.column] = str(row.outcome)
    return readings


def _follows_something_else(ledger: Ledger, readings: dict[Column, str], worst: set[Column]) -> bool:
    """Returns whether tests can pass in spite of their wrong use, and fail by a clear pattern of their own."""
    if {value for column, value in readings.items() if column in worst} != {PASSED, FAILED}:
        return False
    series = Series({column: value for column, value in readings.items() if value != SKIPPED})
    diagnosis = diagnose(ledger.host, series)
    return diagnosis.kind == "flaky" or diagnosis.clear


def _goes_with(readings: dict[Column, str], cause: Cause) -> bool:
    """Returns whether tests go wrong only in a cause's cells, and in all of its worst."""
    uncorrected = {column: value for column, value in readings.items() if not column.cell.corrected}
    odd = {column for column, value in uncorrected.items() if value != PASSED}
    wrong = {column.conditions for column in cause.wrong_in}
    worst = {column.conditions for column in cause.worst_in}
    passes_at_worst = any(column.conditions in worst for column in uncorrected.keys() - odd)
    return not odd.isdisjoint(cause.wrong_in) and all(each.conditions in wrong for each in odd) and not passes_at_worst


def _blame(ledger: Ledger, series: Series, cause: Cause, known: KnownEntries) -> Series:
    """Gives a cause the tests that fail through its context, though they did not make it. Returns what is left."""
    if not _goes_with(series.readings, cause):
        return series
    accepted = (known.reason_for(cause.kind, [test], rule=cause.rule, site=cause.example.site) for test in series.tests)
    if cause.known_reason and not all(accepted):
        return series
    parents = {column.origin for column in cause.columns}
    when_cured = {
        value
        for column, value in series.readings.items()
        if column.cell.corrected and column.origin in parents and column not in cause.wrong_in
    }
    reruns = corrected_reruns(cause)
    if not when_cured and FollowUps(ledger, series.tests).once_each(reruns):
        cause.suspects += series.tests
        return replace(series, awaits_rerun=True)
    # With no way to correct it, only a use that belongs to no test explains another's failure.
    if when_cured == {PASSED} or (not reruns and cause.is_outside_tests and not cause.known_reason):
        cause.victims += filter(None, series.tests)
        return _without_trouble_in(series, cause.wrong_in)
    return series


def _can_reach_a_gpu(ledger: Ledger, test: str) -> bool:
    if test == COMMAND or not ledger.touched:
        return True
    return any(test in ledger.touched.get(work, ()) for work in ("cuda", "nvml", "graphics"))


def _wrong_uses(row: Row) -> Sequence[Use]:
    """A command that names no tests answers for all that its processes do."""
    if row.test == COMMAND and len(row.column.rows) > 1:
        return ()
    return [use for use in row.uses if use.fault]


def _by_uncollected_files(series: Series) -> Iterator[Series]:
    """The command fails for any file that it cannot collect. Files that fail in different cells are told apart."""
    broken = [column for column in series.readings if column.uncollected_files and series.tests == (COMMAND,)]
    if not broken:
        yield series
    files_by_cells: dict[frozenset[Column], list[str]] = defaultdict(list)
    for file in dict.fromkeys(file for column in broken for file in column.uncollected_files):
        files_by_cells[frozenset(column for column in broken if file in column.uncollected_files)].append(file)
    for failed_in, files in files_by_cells.items():
        readings = dict(series.readings)
        for column in set(broken) - failed_in:
            if any(files[0] in paths_above(test) for test in column.rows):
                readings[column] = PASSED
            else:  # the runner may have stopped before it came to the file
                del readings[column]
        yield replace(series, readings=readings, files=tuple(files))


def _troubled_tests(ledger: Ledger, causes: Sequence[Cause]) -> Iterator[tuple[Series, dict[Cause, set[Column]]]]:
    """Yields the tests that did not always pass, with the cells of their own wrong uses. Like tests come together."""
    cause_of = {use: cause for cause in causes for use in cause.wrong}
    troubled = [test for column in ledger.columns for test, row in column.rows.items() if row.outcome != PASSED]
    groups: dict[object, tuple[list[str], dict[Cause, set[Column]]]] = {}
    for test in dict.fromkeys([*troubled, *ledger.skipped_at_import]):
        rows = ledger.rows_of(test)
        own: dict[Cause, set[Column]] = defaultdict(set)
        for use in (use for row in rows for use in _wrong_uses(row) if use in cause_of):
            own[cause_of[use]].add(use.column)
        key = (
            (test == COMMAND, _can_reach_a_gpu(ledger, test), ledger.may_touch(test, "nvml")),
            tuple((row.column, row.state, row.outcome, row.failure, row.is_in_doubt) for row in rows),
            tuple((cause, frozenset(columns)) for cause, columns in own.items()),
        )
        groups.setdefault(key, ([], own))[0].append(test)
    for tests, own in groups.values():
        yield Series(_readings(ledger.rows_of(tests[0])), tuple(tests)), own


def _unexplained(ledger: Ledger, causes: Sequence[Cause], known: KnownEntries) -> Iterator[Series]:
    for series, own in _troubled_tests(ledger, causes):
        readings = series.readings
        for cause, wrong_in in own.items():
            if not _follows_something_else(ledger, readings, wrong_in & cause.worst_in):
                series = _without_trouble_in(series, wrong_in)
            if KINDS[cause.kind].follows_a_rule:  # the entry that it takes may not exist in a container's short list
                isolated = [each for each, value in readings.items() if each.cell.isolated and value != PASSED]
                cause.out_of_range_in += isolated
                series = _without_trouble_in(series, isolated)
        for cause in causes:
            if cause not in own and _can_reach_a_gpu(ledger, series.tests[0]):
                series = _blame(ledger, series, cause, known)
        yield from _by_uncollected_files(series)


def _unexplained_in_format_1(ledger: Ledger, causes: Sequence[Cause]) -> Iterator[Series]:
    """The release that wrote that format gave a wrong use every failure of its cell, and took no skip for evidence."""
    with_wrong_use = {column for cause in causes for column in cause.wrong_in}
    for test in (*ledger.tests, COMMAND):
        rows = [row for row in ledger.rows_of(test) if row.is_evidence and row.outcome != SKIPPED]
        failed_in = {row.column for row in rows if row.failed}
        if all(column.cell.follow_up and not column.cell.pinned for column in failed_in - with_wrong_use):
            for cause in causes:
                if test and not failed_in.isdisjoint(cause.columns):
                    cause.victims.append(test)
        else:
            yield _without_trouble_in(Series(_readings(rows), (test,)), with_wrong_use)


def _failures(ledger: Ledger, outcomes: Series) -> Series | None:
    if FAILED not in outcomes.readings.values():
        return None
    ran = {column: value for column, value in outcomes.readings.items() if value != SKIPPED}
    series = replace(outcomes, readings=ran)
    if series.usual:
        return series
    # A test that never passed does not always fail, if there are cells with GPUs in which it did not run.
    rows = ledger.rows_of(series.tests[0]) if ledger.journal_format > 1 else []
    ran_under = {row.column.conditions for row in rows if row.is_evidence and row.outcome != SKIPPED}
    idle = [row for row in rows if row.column.cell.gpus and row.column.conditions not in ran_under]
    others = {row.column: SKIPPED for row in idle if outcomes.readings.get(row.column) == SKIPPED}
    others |= {row.column: NOT_RUN for row in idle if row.state == "absent" and row.column.is_planned and row.test}
    if others:
        return replace(series, readings=ran | others, normal=frozenset({SKIPPED, NOT_RUN}))
    return replace(series, untested=tuple(row.column for row in idle if row.column.is_planned))


def _skips(outcomes: Series) -> Series | None:
    """Returns a series if tests skip in one cell, and pass in another of its family that has as many GPUs."""
    passes = {column: value for column, value in outcomes.readings.items() if value == PASSED}
    passes_with = {(len(column.cell.gpus), column.cell.family) for column in passes}
    skips = {
        column: value
        for column, value in outcomes.readings.items()
        if value == SKIPPED and column.cell.gpus and (len(column.cell.gpus), column.cell.family) in passes_with
    }
    return replace(outcomes, readings=passes | skips, files=()) if skips else None


def outcome_series(ledger: Ledger, causes: Sequence[Cause], known: KnownEntries) -> list[Series]:
    """Gives each cause the tests that fail through it. Returns the series of the failures and skips that are left."""
    is_format_1 = ledger.journal_format == 1
    outcomes = list(_unexplained_in_format_1(ledger, causes) if is_format_1 else _unexplained(ledger, causes, known))
    for cause in (cause for cause in causes if cause.victims):
        known.reason_for(cause.kind, cause.victims, rule=cause.rule, site=cause.example.site, seen_in=cause.cells)
    return [series for each in outcomes for series in (_failures(ledger, each), _skips(each)) if series]
