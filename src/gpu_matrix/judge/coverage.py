"""Which rows are missing, or have gaps? Each such test gets a cell that may settle it, or else is unchecked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from gpu_matrix.judge.follow_ups import Asker, Request, can_run_alone, whole_rerun
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger, Row, Width
from gpu_matrix.others.runners import function_of, paths_above
from gpu_matrix.plan.variations import Variations, repeat
from gpu_matrix.vocabulary.terms import Axes, Work
from gpu_matrix.vocabulary.wording import counted, some

FIRST_FORMAT_WITH_A_HARDEST_CELL = 3
_DID: dict[Work, str] = {"graphics": "rendered", "cuda": "used CUDA", "nvml": "read a GPU through NVML"}


@dataclass
class Coverage:
    """What is left to check in one suite."""

    unchecked: dict[str, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(dict))
    """By test and then by reason, the ids of the cells."""
    requests: list[Request] = field(default_factory=list)
    needs: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By what they need, the tests that skip under every planned mask."""

    def add(self, test: str, reason: str, columns: Sequence[Column]) -> None:
        cells = self.unchecked[test].setdefault(reason, [])
        cells += dict.fromkeys(each.origin.cell.id for each in columns if each.origin.cell.id not in cells)

    @property
    def notes(self) -> Iterator[str]:
        for need, tests in self.needs.items():
            yield f"{counted(len(tests), 'test')} never ran under any planned mask: {some(sorted(tests))}: {need}"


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
    if row.state == "set-aside":
        return ["it needs tests that were left out. Give the suite `tests: all`"]
    if row.is_beyond_the_decoys:
        return []
    return [gap.reason for gap in row.gaps if gap.status != "not-covered"]


def _rest_of(ledger: Ledger, alike: list[Column], owed: list[Row]) -> list[Request]:
    """Asks for a cell that runs what an earlier test kept from being checked, without the tests that have run."""
    first, last = alike[0], alike[-1]
    rests = [column for column in alike if column.cell.purpose == "rest"]
    wanted = {row.test for row in owed if row.state == "never-reached"}
    for row in owed:  # one that came after another's gap gets a second try without it
        tries = sum(column.row(row.test).state == "ran" for column in alike if column.cell.purpose != "whole")
        if tries == 1 and row.gaps and all(gap.is_inherited for gap in row.gaps):
            wanted.add(row.test)
    has_come_further = any(row.outcome for test, row in last.rows.items() if test != COMMAND and last.was_given(test))
    is_worth_trying = has_come_further and not last.out_of_time if rests else len(first.rows) > 1
    if not wanted or not is_worth_trying or len(rests) >= ledger.policy.follow_ups:
        return []
    leave_out = tuple(test for test in (*ledger.tests, COMMAND) if test not in wanted)
    why = "the tests that another test kept from being checked"
    cell = replace(first.cell, id=f"{first.cell.id}.rest", purpose="rest", parent=first.cell.id, why=why)
    return [Request(replace(cell, leave_out=leave_out, whole=False), tuple(wanted))]


def _cover_planned_cell(ledger: Ledger, alike: list[Column], coverage: Coverage) -> None:
    """`alike` is a planned cell, and then those that ran the rest or the whole of it."""
    first = alike[0]
    named = [test for column in alike for test, row in column.rows.items() if not row.is_checked]
    owed = []
    for test in dict.fromkeys([*named, *ledger.tests] if first.was_cut_short else named):
        rows = [row for column in alike if (row := column.row(test)).state != "left-out"]
        if rows and not any(row.is_checked or row.state == "absent" for row in rows):
            owed.append(next((row for row in reversed(rows) if row.state == "ran"), rows[-1]))
    rest = _rest_of(ledger, alike, owed)
    coverage.requests += rest
    for row in owed:
        for reason in _reasons(row):
            coverage.add(row.test, reason, [first])
        was_stopped_in_a_part = row.state == "never-reached" and first.width < Width.WHOLE and not first.out_of_time
        if row.state == "set-aside" or (was_stopped_in_a_part and not rest and ledger.policy.follow_ups):
            coverage.requests += whole_rerun(ledger, first, row.test)


def _has_run(row: Row) -> bool:
    return row.counts and row.outcome != "skipped"


class _NeverMasked:
    """Finds the tests that did something in the control, and under no mask, with one choice of axis values."""

    def __init__(self, ledger: Ledger, axes: Axes, coverage: Coverage, *, has_masks: bool) -> None:
        self._axes = axes
        self._ledger = ledger
        self._coverage = coverage
        self._has_masks = has_masks
        masked = [column for column in ledger.planned if column.is_masked and column.cell.axes == axes]
        self._hardest = next((column for column in masked if column.cell.hardest), masked[0] if masked else None)
        in_the_control = {test for column in ledger.planned if not column.is_masked for test in column.rows}
        # Where a case is named after the mask or a GPU, each cell has other cases in its place.
        new_cases = (row for column in masked for test, row in column.rows.items() if test not in in_the_control)
        self._renamed = {function_of(row.test) for row in new_cases if row.outcome != "skipped"}

    def check(self, test: str) -> None:
        rows = [row for row in self._ledger.rows_of(test, self._axes) if row.column.cell.gpus]
        masked = [row for row in rows if row.column.is_masked or not self._has_masks]
        checked = [row for row in masked if _has_run(row) and row.is_checked]
        unmasked = [row for row in rows if self._has_masks and row.column.origin.cell.control and _has_run(row)]
        if test in self._coverage.unchecked:
            return
        if not any(row.is_checked for row in masked) and (limited := [row for row in masked if row.gaps]):
            self._coverage.add(test, "; ".join(gap.reason for gap in limited[0].gaps), [row.column for row in limited])
        elif any(row.column.is_planned for row in checked):
            self._check_work(test, unmasked, checked)
        elif test != COMMAND or not self._ledger.tests:
            self._check_run(test, [*checked, *unmasked], masked)

    def _ask_for_size(self, test: str, size: int) -> None:
        if self._hardest:
            cells = Variations(self._ledger.host, self._ledger.policy, self._hardest.cell).hardest_of_size(size)
            self._coverage.requests += Asker(self._ledger, [test]).once_each(cells)

    def _ask_for_another_spelling(self, test: str, ran_in: list[Column]) -> None:
        """Code that uses a mask's numbers may fall back on device 0 when it meets UUIDs."""
        smallest = min(ran_in, key=lambda column: len(column.cell.gpus))
        cells = Variations(self._ledger.host, self._ledger.policy, smallest.cell).respelled()
        self._coverage.requests += Asker(self._ledger, [test]).once_each(cells)

    def _check_run(self, test: str, ran: list[Row], masked: list[Row]) -> None:
        skips = [row for row in masked if row.counts and row.outcome == "skipped"]
        if not ran:
            if skips and self._has_masks and not any(map(_has_run, self._ledger.rows_of(test))):
                self._coverage.needs[self._need_of(skips[0])].add(test)
            return
        has_run_masked = any(row.column.is_masked for row in ran)
        enough = min(len(row.column.cell.gpus) for row in ran)
        lacking = [row for row in masked if has_run_masked and row.state == "absent"]
        too_few = max((len(row.column.cell.gpus) for row in (*skips, *lacking)), default=enough - 1)
        # The fewer GPUs it is given, the more are hidden, and the more faults can show.
        self._ask_for_size(test, (too_few + enough) // 2 if too_few + 1 < enough else enough)
        if has_run_masked and too_few + 1 >= enough:
            self._ask_for_another_spelling(test, [row.column for row in ran if row.column.is_masked])
        if not skips and function_of(test) in self._renamed and function_of(test) != test:
            return
        if not has_run_masked:
            reason = f"it skips under every mask ({skips[0].message})" if skips else "it ran only in the control"
            self._coverage.add(test, reason, [row.column for row in masked if row.column.is_planned])
        elif skips:
            self._coverage.needs[f"needs `gpus: [{enough}]`"].add(test)

    def _need_of(self, skip: Row) -> str:
        if size := skip.gpus_needed:
            return f"needs `gpus: [{size}]` and a host with {counted(size, 'GPU')}"
        return f"skipped in every cell ({skip.message.removeprefix('Skipped: ')})"

    def _check_work(self, test: str, unmasked: list[Row], checked: list[Row]) -> None:
        """A test may do its work only once, as when the control leaves a file that later cells find."""
        if any(row.outcome != "passed" for row in checked):
            return
        for work, did in _DID.items():
            controls = [row.column for row in unmasked if row.has_used(work)]
            # If it does so again with no mask, it takes another path under one.
            if len(controls) != 1 or any(row.has_used(work, surveys=True) for row in checked):
                continue
            beside_a_context = [row for row in checked if any(use.work == work for use in row.column.uses)]
            if work == "cuda" and any(row.has_touched(work) for row in beside_a_context):
                continue  # a process has one context on each GPU, whichever test made it
            reason = f"it {did} only in the control. Does that leave a file behind, which later cells find?"
            self._coverage.add(test, reason, [row.column for row in checked if row.column.is_planned])
            self._ask_for_size(test, len(controls[0].cell.gpus))
            # In a cell of its own, no other test can make a shared context first.
            if self._hardest and can_run_alone(self._ledger, [test]) and beside_a_context == checked:
                alone = replace(repeat(self._hardest.cell), tests=(test,), leave_out=(), whole=False)
                self._coverage.requests.append(Request(alone, (test,)))
            self._coverage.requests += Asker(self._ledger, [test]).repeats(controls[0], 1)


def weigh_coverage(ledger: Ledger, *, has_masks: bool) -> Coverage:
    """`has_masks` says whether the plan has a masked cell that this host can run."""
    coverage = Coverage()
    by_origin: dict[Column, list[Column]] = defaultdict(list)
    for column in ledger.planned:
        by_origin[column.origin].append(column)
    for alike in by_origin.values():
        _cover_planned_cell(ledger, alike, coverage)
    # Earlier releases ran under a mask only the tests that they had chosen, and their verdicts stand.
    if ledger.journal_format >= FIRST_FORMAT_WITH_A_HARDEST_CELL:
        for columns in ledger.by_axes.values():
            never_masked = _NeverMasked(ledger, columns[0].cell.axes, coverage, has_masks=has_masks)
            for test in dict.fromkeys([*ledger.tests, *ledger.skipped_at_import, COMMAND]):
                never_masked.check(test)
    return coverage
