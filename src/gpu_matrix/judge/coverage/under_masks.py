"""Each test must do under some mask all that it does in the control."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from gpu_matrix.hosts.model import form_of
from gpu_matrix.judge.follow_ups import FollowUps
from gpu_matrix.judge.ledger.model import COMMAND, SHARED_MASK, Column, Row, rows_in, simplest
from gpu_matrix.judge.selection import need_in
from gpu_matrix.judge.suite_verdict import SuiteVerdict
from gpu_matrix.others.runners import function_of
from gpu_matrix.plan.cell import Cell
from gpu_matrix.plan.variations import Variations, cells_of_size
from gpu_matrix.vocabulary.terms import Work
from gpu_matrix.vocabulary.wording import counted, some

_DID: dict[Work, str] = {"graphics": "rendered", "cuda": "used CUDA", "nvml": "read a GPU through NVML"}
_IN_UUIDS = {"uuid", "uuid-prefix"}
_CACHED = "Does that leave a file behind, which later cells find?"


def _has_run(row: Row) -> bool:
    return row.is_evidence and row.outcome != "skipped"


def _work_of(row: Row) -> set[str]:
    return {work for work in _DID if row.has_used(work) or row.has_touched(work)}


def _ways_to(row: Row, work: Work) -> int:
    """Counts the paths by which a test came to use a GPU. Code that a test writes has another name each time."""
    paths = [path for its_work, path in row.column.call_paths.get(row.test, ()) if its_work == work]
    # A process has one CUDA context on each GPU, whichever test made it.
    shares_a_context = work == "cuda" and row.has_touched(work) and work in row.column.work
    has_used = row.has_used(work, surveys=True) or shares_a_context
    return len(paths) + has_used if work == "cuda" else len(paths) or int(has_used)


def _does_as_much(row: Row, other: Row) -> bool:
    has_as_many_gpus = len(row.column.cell.gpus) == len(other.column.cell.gpus)
    return has_as_many_gpus or all(_ways_to(row, work) >= _ways_to(other, work) for work in _DID)


class _UnderMasks:
    """Checks the tests of one family of cells."""

    def __init__(self, verdict: SuiteVerdict, family: list[Column], *, has_masks: bool) -> None:
        """`has_masks` says whether the plan has a masked cell that this host can run."""
        self._verdict = verdict
        self._ledger = verdict.ledger
        self._columns = [column for column in family if column.cell.gpus]
        self._has_masks = has_masks
        masked = [column for column in family if column.is_planned and column.is_masked]
        self._hardest = next((column for column in masked if column.cell.hardest), masked[0] if masked else None)
        self._forms = {form_of(column.cell.mask) for column in masked}
        self._plans: dict[int, list[Cell]] = {}
        unmasked = [column for column in family if column.is_planned and not column.is_masked]
        in_the_control = {test for column in unmasked for test in column.rows}
        # Where a case is named after the mask or a GPU, each cell has other cases in its place.
        new_cases = (row for column in masked for test, row in column.rows.items() if test not in in_the_control)
        self._work_of_new_cases: dict[str, set[str]] = {}
        for row in new_cases:
            if row.outcome != "skipped" and function_of(row.test) != row.test:
                self._work_of_new_cases.setdefault(function_of(row.test), set()).update(_work_of(row))

    def check(self, test: str) -> str | None:
        """Checks one test. Returns advice on it, if it is skipped under every planned mask."""
        rows = rows_in(self._columns, test)
        masked = [row for row in rows if row.column.is_masked or not self._has_masks]
        checked = [row for row in masked if _has_run(row) and row.is_checked]
        unmasked = [row for row in rows if self._has_masks and row.column.origin.cell.control and _has_run(row)]
        if not any(row.is_checked for row in masked) and (limited := [row for row in masked if row.gaps]):
            for gap in limited[0].gaps:
                self._leave_unchecked(test, gap.reason, limited)
        elif any(row.column.is_planned for row in checked):
            self._check_work(test, unmasked, checked)
            self._check_spellings(test, checked)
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

    def _search_sizes(self, test: str, enough: list[Row], too_few: list[Row]) -> int:
        """Asks for the next mask on the way to the fewest GPUs that will do, and returns the fewest so far.

        The fewer GPUs a test is given, the more are hidden, and the more faults can show.
        """
        smallest = min((row.column for row in enough), key=lambda column: (len(column.cell.gpus), not column.is_masked))
        high = len(smallest.cell.gpus)
        low = max((len(row.column.cell.gpus) for row in too_few), default=high - 1)
        self._ask_for_size(test, (low + high) // 2 if low + 1 < high else high)
        if smallest.is_masked and low + 1 >= high and not all(map(self._only_computes, enough)):
            self._verdict.requests += FollowUps(self._ledger, [test]).once_each(self._plan_for(high))
        return high

    def _plan_for(self, size: int) -> list[Cell]:
        """Returns the masks that the plan would have had for this many GPUs."""
        if size not in self._plans and self._hardest:
            parent = self._hardest.cell
            cells = cells_of_size(self._ledger.host, self._ledger.policy, parent.axes, self._forms, size)
            self._plans[size] = [replace(cell, purpose="neighbour", parent=parent.id) for cell in cells]
        return self._plans.get(size, [])

    def _check_run(self, test: str, ran: list[Row], masked: list[Row]) -> str | None:
        skips = [row for row in masked if row.is_evidence and row.outcome == "skipped"]
        if not ran:
            never_runs = self._has_masks and not any(map(_has_run, self._ledger.rows_of(test)))
            return _why_always_skipped(skips[0]) if skips and never_runs else None
        ran_masked = any(row.column.is_masked for row in ran)
        if ran_masked and not skips and all(map(self._only_computes, ran)):
            return None  # as for any such test, one mask is enough
        lacking = [row for row in masked if ran_masked and row.state == "absent"]
        enough = self._search_sizes(test, ran, [*skips, *lacking])
        done_in_its_place = self._work_of_new_cases.get(function_of(test))
        is_renamed = not skips and done_in_its_place is not None and _work_of(ran[0]) <= done_in_its_place
        if not ran_masked and not is_renamed:
            reason = f"it skips under every mask ({skips[0].message})" if skips else "it ran only in the control"
            self._leave_unchecked(test, reason, (row for row in masked if row.column.is_planned))
        return f"needs `gpus: [{enough}]`" if ran_masked and skips else None

    def _check_work(self, test: str, unmasked: list[Row], checked: list[Row]) -> None:
        """A test may do less under a mask: for want of GPUs, or because the control left a file that it finds."""
        unmasked = [row for row in unmasked if test not in row.column.ran_beside_a_worker]
        if not unmasked or not unmasked[0].uses or any(row.outcome != "passed" for row in checked):
            return
        control, *repeats = unmasked
        for work in filter(control.has_used, _DID):
            in_full = [row for row in checked if _ways_to(row, work) >= _ways_to(control, work)]
            if not in_full:
                self._explain_less_work(control, work, repeats, checked)
            elif not any(row.column.is_planned for row in in_full):
                self._search_sizes(test, in_full, [row for row in checked if row not in in_full])

    def _check_spellings(self, test: str, checked: list[Row]) -> None:
        """The plan has UUIDs for one count of GPUs. A test may read the mask, or do its work, only with another."""
        reading = [row for row in checked if row.reads_the_mask and row.column.is_masked]
        in_uuids = [row for row in reading if form_of(row.column.cell.mask) in _IN_UUIDS]
        unmatched = [row.column for row in reading if not any(_does_as_much(other, row) for other in in_uuids)]
        if self._forms & _IN_UUIDS and (numbered := [column for column in unmatched if not column.cell.isolated]):
            respelled = self._variations(simplest(numbered)).respelled()
            self._verdict.requests += FollowUps(self._ledger, [test]).once_each(respelled)

    def _explain_less_work(self, control: Row, work: Work, repeats: list[Row], checked: list[Row]) -> None:
        self._ask_for_size(control.test, len(control.column.cell.gpus))
        if any(_ways_to(row, work) >= _ways_to(control, work) for row in repeats):
            return  # it does as much again with no mask, so it takes another path under one
        follow_ups = FollowUps(self._ledger, [control.test], [row.column for row in checked])
        if self._hardest and work in self._hardest.work:
            self._verdict.requests += follow_ups.try_alone(self._hardest)  # where no other test makes a context first
        self._verdict.requests += follow_ups.repeat(control.column)
        planned = [row for row in checked if row.column.is_planned]
        if not any(_ways_to(row, work) for row in checked):
            self._leave_unchecked(control.test, f"it {_DID[work]} only in the control. {_CACHED}", planned)
        elif repeats:
            self._leave_unchecked(control.test, f"some of its GPU work came only the first time. {_CACHED}", planned)


def _why_always_skipped(skip: Row) -> str:
    if size := skip.gpus_needed:
        return f"needs `gpus: [{size}]` and a host with {counted(size, 'GPU')}"
    return f"skipped in every cell ({skip.message.removeprefix('Skipped: ')})"


def cover_under_masks(verdict: SuiteVerdict) -> None:
    """Names the tests that did less under every mask, and asks for masks under which they might do it all."""
    ledger = verdict.ledger
    has_masks = any(cell.gpus and not (cell.control or cell.follow_up or cell.not_covered) for cell in verdict.cells)
    tests_by_advice: dict[str, set[str]] = defaultdict(set)
    for family in ledger.families.values():
        under_masks = _UnderMasks(verdict, family, has_masks=has_masks)
        for test in ledger.everything_to_check:
            if test not in verdict.unchecked and (advice := under_masks.check(test)):
                tests_by_advice[advice].add(test)
    for advice, tests in tests_by_advice.items():
        note = f"{counted(len(tests), 'test')} never ran under any planned mask: {some(sorted(tests))}: {advice}"
        verdict.notes[note] = "warning"
