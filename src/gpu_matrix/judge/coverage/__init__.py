"""Which rows are missing, or have gaps? Each such test gets a cell that may settle it, or else is unchecked."""

from collections import Counter
from collections.abc import Iterator

from gpu_matrix.journal.history import Run
from gpu_matrix.journal.results import Result
from gpu_matrix.judge.coverage.planned import cover_planned_cell
from gpu_matrix.judge.coverage.under_masks import cover_under_masks
from gpu_matrix.judge.dependence.facts import sources_of
from gpu_matrix.judge.ledger.model import COMMAND, Ledger
from gpu_matrix.judge.suite_verdict import SuiteVerdict
from gpu_matrix.vocabulary.wording import counted


def _notes(ledger: Ledger, never_started: list[Result]) -> Iterator[str]:
    limits = Counter(result.reason for result in never_started if result.status == "not-covered")
    for column in ledger.planned:
        gaps = (gap for row in column.rows.values() for gap in row.gaps if gap.status == "not-covered")
        limits.update({gap.reason for gap in gaps})
    for reason, count in limits.items():
        yield f"{counted(count, 'cell')} {'is' if count == 1 else 'are'} not-covered: {reason}"
    if ledger.columns and all(column.work <= {"nvml"} for column in ledger.planned):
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
            cover_planned_cell(verdict, column)
    # Earlier releases ran under a mask only the tests that they had chosen, and their verdicts stand.
    if not ledger.is_of_an_earlier_release:
        cover_under_masks(verdict)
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
