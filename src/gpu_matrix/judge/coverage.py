"""Which rows are missing, or have gaps? Each such test gets a cell that may settle it, or else is unchecked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gpu_matrix.journal.history import Run
from gpu_matrix.journal.results import Result
from gpu_matrix.judge.dependence.facts import sources_of
from gpu_matrix.judge.follow_ups import FollowUps, Request, can_run_alone, whole_rerun, with_all_but, with_only
from gpu_matrix.judge.ledger.model import COMMAND, SHARED_MASK, Column, Ledger, Row, rows_in
from gpu_matrix.judge.selection import need_in
from gpu_matrix.judge.suite_verdict import SuiteVerdict
from gpu_matrix.others.runners import function_of, paths_above
from gpu_matrix.plan.variations import Variations, repeat
from gpu_matrix.vocabulary.terms import Work
from gpu_matrix.vocabulary.wording import counted, some

FIRST_FORMAT_WITH_A_HARDEST_CELL = 3
_DID: dict[Work, str] = {"graphics": "rendered", "cuda": "used CUDA", "nvml": "read a GPU through NVML"}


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
    rests = [column for column in first.sequels if column.cell.purpose == "rest"]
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


def _cover_planned_cell(verdict: SuiteVerdict, first: Column) -> None:
    """Each test that a planned cell was given must be checked there, or in one of its sequels."""
    ledger = verdict.ledger
    doubtful = [test for column in first.attempts for test, row in column.rows.items() if not row.is_checked]
    attempts = list(dict.fromkeys([*first.attempts, *ledger.whole_runs_like(first)]))
    owed = []
    for test in dict.fromkeys([*doubtful, *ledger.tests] if first.was_cut_short else doubtful):
        rows = rows_in(attempts, test)
        if rows and not any(row.is_checked or row.state == "absent" for row in rows):
            owed.append(next((row for row in reversed(rows) if row.state == "ran"), rows[-1]))
    rest = _rest_of(ledger, first, owed)
    verdict.requests += rest
    for row in owed:
        for reason in _reasons(row):
            verdict.leave_unchecked(row.test, reason, [first.cell.id])
        was_stopped = row.state == "never-reached" and not first.out_of_time
        may_need_others = not first.is_whole or row.test in ledger.needing_others
        if row.state == "set-aside" or (was_stopped and may_need_others and not rest and ledger.policy.follow_ups):
            verdict.requests += whole_rerun(ledger, first, row.test)


def _has_run(row: Row) -> bool:
    return row.is_evidence and row.outcome != "skipped"


def _work_of(row: Row) -> set[str]:
    return {work for work in _DID if row.has_used(work) or row.has_touched(work)}


def _call_paths(row: Row) -> set[object]:
    return row.column.call_paths.get(row.test, set())


class _UnderMasks:
    """Each test of one family must do under some mask what it does in the control."""

    def __init__(self, verdict: SuiteVerdict, family: list[Column], *, has_masks: bool) -> None:
        """`has_masks` says whether the plan has a masked cell that this host can run."""
        self._verdict = verdict
        self._ledger = verdict.ledger
        self._columns = [column for column in family if column.cell.gpus]
        self._has_masks = has_masks
        masked = [column for column in family if column.is_planned and column.is_masked]
        self._hardest = next((column for column in masked if column.cell.hardest), masked[0] if masked else None)
        unmasked = [column for column in family if column.is_planned and not column.is_masked]
        in_the_control = {test for column in unmasked for test in column.rows}
        # Where a case is named after the mask or a GPU, each cell has other cases in its place.
        new_cases = (row for column in masked for test, row in column.rows.items() if test not in in_the_control)
        self._work_of_new_cases: dict[str, set[str]] = {}
        for row in new_cases:
            if row.outcome != "skipped" and function_of(row.test) != row.test:
                self._work_of_new_cases.setdefault(function_of(row.test), set()).update(_work_of(row))

    def check(self, test: str) -> str | None:
        """Returns what a test needs, if it is skipped under every planned mask."""
        rows = rows_in(self._columns, test)
        masked = [row for row in rows if row.column.is_masked or not self._has_masks]
        checked = [row for row in masked if _has_run(row) and row.is_checked]
        unmasked = [row for row in rows if self._has_masks and row.column.origin.cell.control and _has_run(row)]
        if not any(row.is_checked for row in masked) and (limited := [row for row in masked if row.gaps]):
            for gap in limited[0].gaps:
                self._leave_unchecked(test, gap.reason, limited)
        elif any(row.column.is_planned for row in checked):
            self._check_work(test, unmasked, checked)
        elif test != COMMAND or not self._ledger.tests:
            return self._check_run(test, [*checked, *unmasked], masked)
        return None

    def _leave_unchecked(self, test: str, reason: str, rows: Iterable[Row]) -> None:
        self._verdict.leave_unchecked(test, reason, (row.column.origin.cell.id for row in rows))

    def _variations(self, column: Column) -> Variations:
        return Variations(self._ledger.host, self._ledger.policy, column.cell)

    def _ask_for_size(self, test: str, size: int) -> None:
        if self._hardest:
            cells = self._variations(self._hardest).hardest_of_size(size)
            self._verdict.requests += FollowUps(self._ledger, [test]).once_each(cells)

    def _only_computes(self, row: Row) -> bool:
        return need_in(self._ledger, row) in ("computes", "nothing") and SHARED_MASK not in self._ledger.touched

    def _check_run(self, test: str, ran: list[Row], masked: list[Row]) -> str | None:
        skips = [row for row in masked if row.is_evidence and row.outcome == "skipped"]
        if not ran:
            never_runs = self._has_masks and not any(map(_has_run, self._ledger.rows_of(test)))
            return _why_always_skipped(skips[0]) if skips and never_runs else None
        ran_masked = [row.column for row in ran if row.column.is_masked]
        enough = min(len(row.column.cell.gpus) for row in ran)
        if ran_masked and not skips and all(map(self._only_computes, ran)):
            return None  # as for any such test, one mask is enough
        lacking = [row for row in masked if ran_masked and row.state == "absent"]
        too_few = max((len(row.column.cell.gpus) for row in (*skips, *lacking)), default=enough - 1)
        # The fewer GPUs it is given, the more are hidden, and the more faults can show.
        self._ask_for_size(test, (too_few + enough) // 2 if too_few + 1 < enough else enough)
        if ran_masked and too_few + 1 >= enough:  # code that uses a mask's numbers may fall back on 0 under UUIDs
            respelled = self._variations(min(ran_masked, key=lambda column: len(column.cell.gpus))).respelled()
            self._verdict.requests += FollowUps(self._ledger, [test]).once_each(respelled)
        done_in_its_place = self._work_of_new_cases.get(function_of(test))
        is_renamed = not skips and done_in_its_place is not None and _work_of(ran[0]) <= done_in_its_place
        if not ran_masked and not is_renamed:
            reason = f"it skips under every mask ({skips[0].message})" if skips else "it ran only in the control"
            self._leave_unchecked(test, reason, (row for row in masked if row.column.is_planned))
        return f"needs `gpus: [{enough}]`" if ran_masked and skips else None

    def _check_work(self, test: str, unmasked: list[Row], checked: list[Row]) -> None:
        """A test may do its work only once, as when the control leaves a file that later cells find."""
        if not unmasked or any(row.outcome != "passed" for row in checked):
            return
        unmasked = [row for row in unmasked if test not in row.column.ran_beside_a_worker]
        for work, did in _DID.items():
            controls = [row.column for row in unmasked if row.has_used(work)]
            # If it does so again with no mask, it takes another path under one.
            if len(controls) != 1 or any(row.has_used(work, surveys=True) for row in checked):
                continue
            beside_a_context = [row for row in checked if any(use.work == work for use in row.column.uses)]
            if work == "cuda" and any(row.has_touched(work) for row in beside_a_context):
                continue  # a process has one context on each GPU, whichever test made it
            reason = f"it {did} only in the control. Does that leave a file behind, which later cells find?"
            self._leave_unchecked(test, reason, (row for row in checked if row.column.is_planned))
            self._ask_for_size(test, len(controls[0].cell.gpus))
            # In a cell of its own, no other test can make a shared context first.
            if self._hardest and can_run_alone(self._ledger, [test]) and beside_a_context == checked:
                self._verdict.requests.append(Request(with_only(repeat(self._hardest.cell), [test]), (test,)))
            self._verdict.requests += FollowUps(self._ledger, [test]).repeat(controls[0])
        if unmasked and test not in self._verdict.unchecked:
            self._check_call_paths(test, unmasked, checked)

    def _check_call_paths(self, test: str, unmasked: list[Row], checked: list[Row]) -> None:
        """A cached file may hide only some of a test's GPU calls. A repeat of the control then lacks them too."""
        first, *repeats = unmasked
        # The paths are only counted, since code that a test writes has another name each time.
        missing = len(_call_paths(first)) > max(len(_call_paths(row)) for row in (*checked, *repeats))
        if missing and repeats:
            reason = "some of its use of a GPU came only the first time. Does that leave a file behind?"
            self._leave_unchecked(test, reason, (row for row in checked if row.column.is_planned))
        elif missing:
            self._verdict.requests += FollowUps(self._ledger, [test]).repeat(first.column)


def _why_always_skipped(skip: Row) -> str:
    if size := skip.gpus_needed:
        return f"needs `gpus: [{size}]` and a host with {counted(size, 'GPU')}"
    return f"skipped in every cell ({skip.message.removeprefix('Skipped: ')})"


def _cover_tests(verdict: SuiteVerdict) -> None:
    ledger = verdict.ledger
    has_masks = any(cell.gpus and not (cell.control or cell.follow_up or cell.not_covered) for cell in verdict.cells)
    tests_by_need: dict[str, set[str]] = defaultdict(set)
    for family in ledger.families.values():
        under_masks = _UnderMasks(verdict, family, has_masks=has_masks)
        for test in ledger.everything_to_check:
            if test not in verdict.unchecked and (need := under_masks.check(test)):
                tests_by_need[need].add(test)
    for need, tests in tests_by_need.items():
        note = f"{counted(len(tests), 'test')} never ran under any planned mask: {some(sorted(tests))}: {need}"
        verdict.notes[note] = "warning"


def _notes(ledger: Ledger, never_started: list[Result]) -> Iterator[str]:
    limits = Counter(result.reason for result in never_started if result.status == "not-covered")
    for column in ledger.planned:
        gaps = (gap for row in column.rows.values() for gap in row.gaps if gap.status == "not-covered")
        limits.update({gap.reason for gap in gaps})
    for reason, count in limits.items():
        yield f"{counted(count, 'cell')} {'is' if count == 1 else 'are'} not-covered: {reason}"
    if ledger.columns and all(use.api == "nvml" for column in ledger.planned for use in column.uses):
        yield "no GL or CUDA context was seen. If there should be one, say so with `needs`"
    yield from (note for column in ledger.planned for note in column.notes)


def weigh_coverage(verdict: SuiteVerdict, run: Run) -> None:
    """Adds the unchecked tests, the cells that may check them, and notes on what the plan could not show."""
    ledger = verdict.ledger
    records = (run.finished.get(cell.id) for cell in verdict.cells if not cell.follow_up)
    never_started = [record for record in records if isinstance(record, Result) and not record.seconds]
    verdict.notes |= dict.fromkeys(_notes(ledger, never_started), "warning")

    for column in ledger.columns:
        if not column.cell.follow_up:
            _cover_planned_cell(verdict, column)
    # Earlier releases ran under a mask only the tests that they had chosen, and their verdicts stand.
    if ledger.journal_format >= FIRST_FORMAT_WITH_A_HARDEST_CELL:
        _cover_tests(verdict)
    for result in never_started:
        if result.status in ("not-exercised", "cancelled"):
            verdict.leave_unchecked(COMMAND, result.reason, [result.cell])
    has_come_to_an_end = any(column.rows[COMMAND].outcome == "passed" for column in ledger.columns)
    for same in ledger.policy.same:
        if has_come_to_an_end and not sources_of(ledger, same.fact):
            verdict.leave_unchecked(COMMAND, f"no cell stated the fact {same.fact!r}, so it could not be compared", [])

    for test, unchecked in verdict.unchecked.items():
        unchecked.cells = list(dict.fromkeys(unchecked.cells))
        unchecked.known_reason = verdict.known.reason_for("unchecked", [test], seen_in=unchecked.cells)
