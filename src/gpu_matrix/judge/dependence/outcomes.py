"""Makes series of the failures and skips that no wrong use of a GPU explains."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gpu_matrix.judge.dependence.diagnosis import diagnose
from gpu_matrix.judge.dependence.series import FAILED, NOT_RUN, PASSED, SKIPPED, Series
from gpu_matrix.judge.follow_ups import Asker
from gpu_matrix.judge.known import KnownEntries
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger, Row, Use
from gpu_matrix.judge.placement.causes import Cause
from gpu_matrix.judge.placement.confirmation import corrected_reruns
from gpu_matrix.others.runners import paths_above
from gpu_matrix.vocabulary.kinds import KINDS


@dataclass
class Alike:
    """Tests whose rows are the same in every cell."""

    tests: list[str]
    rows: list[Row]
    """Those of the first."""
    readings: dict[Column, str]
    """Without the failures and skips that a cause explains."""
    awaits_rerun: bool = False
    """A corrected rerun will tell whether a cause explains these too."""
    files: tuple[str, ...] = ()
    """Those that the command could not collect."""

    def drop_trouble_in(self, columns: set[Column]) -> None:
        self.readings = {each: value for each, value in self.readings.items() if value == PASSED or each not in columns}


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
    rows = [row for row in rows if row.counts and row.column.cell.purpose != "reordered"]
    passes_with = [row.column.cell.axes for row in rows if row.outcome == PASSED]
    readings = {}
    for row in rows:
        if row.outcome == "xfailed":  # the mark accounts for a failure that no mask causes
            readings[row.column] = FAILED if row.column.cell.axes in passes_with else PASSED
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


def _are_victims(ledger: Ledger, alike: Alike, cause: Cause, known: KnownEntries) -> bool:
    """Returns whether tests fail through a context that something else made. Marks them if a rerun must tell."""
    if not _goes_with(alike.readings, cause):
        return False
    accepted = (known.reason_for(cause.kind, [test], rule=cause.rule, site=cause.example.site) for test in alike.tests)
    if cause.known_reason and not all(accepted):
        return False
    parents = {column.origin for column in cause.columns}
    when_cured = {
        value
        for column, value in alike.readings.items()
        if column.cell.corrected and column.origin in parents and column not in cause.wrong_in
    }
    reruns = corrected_reruns(cause)
    if not when_cured and Asker(ledger, alike.tests).once_each(reruns):
        cause.suspects += alike.tests
        alike.awaits_rerun = True
        return False
    # With no way to correct it, only a use that belongs to no test is everyone's.
    return when_cured == {PASSED} or (not reruns and cause.is_everyones and not cause.known_reason)


def _can_reach_a_gpu(ledger: Ledger, row: Row) -> bool:
    if row.test == COMMAND or not ledger.touched:
        return True
    return any(row.test in ledger.touched.get(work, ()) for work in ("cuda", "nvml", "graphics"))


def _wrong_uses(row: Row) -> Sequence[Use]:
    """A command that names no tests answers for all that its processes do."""
    if row.test == COMMAND and len(row.column.rows) > 1:
        return ()
    return [use for use in row.uses if use.fault]


def _by_uncollected_files(alike: Alike) -> Iterator[Alike]:
    """The command fails for any file that it cannot collect. Files that fail in different cells are told apart."""
    broken = [column for column in alike.readings if column.uncollected_files and alike.tests == [COMMAND]]
    if not broken:
        yield alike
    files_by_cells: dict[frozenset[Column], list[str]] = defaultdict(list)
    for file in dict.fromkeys(file for column in broken for file in column.uncollected_files):
        files_by_cells[frozenset(column for column in broken if file in column.uncollected_files)].append(file)
    for failed_in, files in files_by_cells.items():
        readings = dict(alike.readings)
        for column in set(broken) - failed_in:
            if any(files[0] in paths_above(test) for test in column.rows):
                readings[column] = PASSED
            else:  # the runner may have stopped before it came to the file
                del readings[column]
        yield replace(alike, readings=readings, files=tuple(files))


def unexplained_outcomes(ledger: Ledger, causes: Sequence[Cause], known: KnownEntries) -> Iterator[Alike]:
    """Yields the tests that ever failed or were skipped, and gives each cause its victims."""
    cause_of = {use: cause for cause in causes for use in cause.wrong}
    notable = [test for column in ledger.columns for test, row in column.rows.items() if row.outcome != PASSED]
    groups: dict[object, tuple[Alike, dict[Cause, set[Column]]]] = {}
    for test in dict.fromkeys([*notable, *ledger.skipped_at_import]):
        rows = ledger.rows_of(test)
        own: dict[Cause, set[Column]] = defaultdict(set)
        for use in (use for row in rows for use in _wrong_uses(row) if use in cause_of):
            own[cause_of[use]].add(use.column)
        key = (
            (test == COMMAND, _can_reach_a_gpu(ledger, rows[0]), ledger.may_touch(test, "nvml")),
            tuple((row.column, row.state, row.outcome, row.failure, row.is_excused) for row in rows),
            tuple((cause, frozenset(columns)) for cause, columns in own.items()),
        )
        if key not in groups:
            groups[key] = Alike([], rows, _readings(rows)), own
        groups[key][0].tests.append(test)

    for alike, own in groups.values():
        readings = alike.readings
        for cause, wrong_in in own.items():
            if not _follows_something_else(ledger, readings, wrong_in & cause.worst_in):
                alike.drop_trouble_in(wrong_in)
            if KINDS[cause.kind].follows_a_rule:  # the entry that it takes may not exist in a container's short list
                isolated = [each for each, value in readings.items() if each.cell.isolated and value != PASSED]
                cause.out_of_range_in += isolated
                alike.drop_trouble_in(set(isolated))
        for cause in causes:
            if (
                cause not in own
                and _can_reach_a_gpu(ledger, alike.rows[0])
                and _are_victims(ledger, alike, cause, known)
            ):
                cause.victims += filter(None, alike.tests)
                alike.drop_trouble_in(cause.wrong_in)
        yield from _by_uncollected_files(alike)


def outcomes_in_format_1(ledger: Ledger, causes: Sequence[Cause]) -> Iterator[Alike]:
    """The release that wrote that format gave a wrong use every failure of its cell, and took no skip for evidence."""
    with_wrong_use = {column for cause in causes for column in cause.wrong_in}
    for test in (*ledger.tests, COMMAND):
        rows = [row for row in ledger.rows_of(test) if row.counts and row.outcome != SKIPPED]
        failed_in = {row.column for row in rows if row.failed}
        if all(column.cell.follow_up and not column.cell.pinned for column in failed_in - with_wrong_use):
            for cause in causes:
                if test and not failed_in.isdisjoint(cause.columns):
                    cause.victims.append(test)
        else:
            alike = Alike([test], rows, _readings(rows))
            alike.drop_trouble_in(with_wrong_use)
            yield alike


def failure_series(alike: Alike) -> Series | None:
    """Returns the series of tests that have failed."""
    if FAILED not in alike.readings.values():
        return None
    ran = {column: value for column, value in alike.readings.items() if value != SKIPPED}
    series = Series(ran, tuple(alike.tests), files=alike.files)
    if series.usual:
        return series
    # A test that never passed does not always fail, if there are cells with GPUs in which it did not run.
    ran_under = {row.column.conditions for row in alike.rows if row.counts and row.outcome != SKIPPED}
    idle = [row for row in alike.rows if row.column.cell.gpus and row.column.conditions not in ran_under]
    others = {row.column: SKIPPED for row in idle if alike.readings.get(row.column) == SKIPPED}
    others |= {row.column: NOT_RUN for row in idle if row.state == "absent" and row.column.is_planned and row.test}
    if others:
        return replace(series, readings=ran | others, normal=frozenset({SKIPPED, NOT_RUN}))
    return replace(series, untested=tuple(row.column for row in idle if row.column.is_planned))


def skip_series(alike: Alike) -> Series | None:
    """Returns a series if tests skip in one cell, and pass in another that has as many GPUs and the same axes."""

    def size_and_axes(column: Column) -> object:
        return len(column.cell.gpus), tuple(column.cell.axes.items())

    passes = {column: value for column, value in alike.readings.items() if value == PASSED}
    passes_with = set(map(size_and_axes, passes))
    skips = {
        column: value
        for column, value in alike.readings.items()
        if value == SKIPPED and column.cell.gpus and size_and_axes(column) in passes_with
    }
    return Series(passes | skips, tuple(alike.tests)) if skips else None
