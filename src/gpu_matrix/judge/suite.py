"""Judges one suite. `judge_suite` shows the steps in order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpu_matrix.journal.history import Run
from gpu_matrix.journal.results import Result
from gpu_matrix.judge.coverage import weigh_coverage
from gpu_matrix.judge.dependence.explanation import explanation_of
from gpu_matrix.judge.dependence.facts import fact_series, sources_of
from gpu_matrix.judge.dependence.findings import Dependence
from gpu_matrix.judge.dependence.outcomes import outcomes_in_format_1, unexplained_outcomes
from gpu_matrix.judge.finding import Finding, Unchecked
from gpu_matrix.judge.follow_ups import counts_against_limit, schedule
from gpu_matrix.judge.known import KnownEntries
from gpu_matrix.judge.ledger.model import COMMAND, Ledger
from gpu_matrix.judge.ledger.reading import read_ledger
from gpu_matrix.judge.partial_runs import doubt_partial_runs
from gpu_matrix.judge.placement import mark_uses
from gpu_matrix.judge.placement.causes import find_causes
from gpu_matrix.judge.placement.confirmation import requests_for_cause
from gpu_matrix.judge.placement.notes import placement_notes
from gpu_matrix.judge.placement.wording import finding_of_cause
from gpu_matrix.plan.cell import Cell, SuitePolicy
from gpu_matrix.vocabulary.kinds import RANKS
from gpu_matrix.vocabulary.wording import counted


@dataclass
class SuiteVerdict:
    """What the judge makes of one suite, or of one of its nox sessions or tox environments."""

    ledger: Ledger
    cells: Sequence[Cell]
    known: KnownEntries
    findings: list[Finding]
    unchecked: list[Unchecked]
    notes: list[str]
    likely_faults: list[str]
    """Those of the notes that may well be faults."""
    follow_ups: list[Cell]


def _never_started(run: Run, cells: Sequence[Cell]) -> Iterator[Result]:
    for cell in cells:
        record = run.finished.get(cell.id)
        if isinstance(record, Result) and not record.seconds and not cell.follow_up:
            yield record


def _notes(ledger: Ledger, never_started: Sequence[Result]) -> Iterator[str]:
    limits = Counter(result.reason for result in never_started if result.status == "not-covered")
    for column in ledger.planned:
        gaps = (gap for row in column.rows.values() for gap in row.gaps if gap.status == "not-covered")
        limits.update({gap.reason for gap in gaps})
    for reason, count in limits.items():
        yield f"{counted(count, 'cell')} {'is' if count == 1 else 'are'} not-covered: {reason}"
    if ledger.columns and all(use.api == "nvml" for column in ledger.planned for use in column.uses):
        yield "no GL or CUDA context was seen. If there should be one, say so with `needs`"
    yield from dict.fromkeys(note for column in ledger.planned for note in column.notes)


def judge_suite(run: Run, policy: SuitePolicy, cells: Sequence[Cell]) -> SuiteVerdict:
    """Returns the verdict on a suite's cells as they stand, with the follow-ups that it still wants."""
    room = policy.follow_ups - sum(map(counts_against_limit, cells))
    ledger = read_ledger(run, policy, cells)
    known = KnownEntries(ledger)

    # Placement: was each use on the right GPU?
    uses = mark_uses(ledger)
    doubts = doubt_partial_runs(ledger, may_repeat=room > 0)
    causes = find_causes((use for use in uses if not use.is_set_aside), known)

    # Dependence: what does each other failure, skip or changed fact follow?
    dependence = Dependence(ledger, known)
    is_format_1 = ledger.journal_format == 1
    for alike in outcomes_in_format_1(ledger, causes) if is_format_1 else unexplained_outcomes(ledger, causes, known):
        dependence.take_outcomes(alike)
    for series in fact_series(ledger):
        dependence.take(series, explanation_of(ledger, series))
    for cause in (cause for cause in causes if cause.victims):
        known.reason_for(cause.kind, cause.victims, rule=cause.rule, site=cause.example.site, seen_in=cause.cells)
    findings = [finding_of_cause(ledger, cause) for cause in causes]
    findings += list(dependence.findings(findings))
    findings.sort(key=lambda finding: RANKS[finding.kind])

    # Coverage: which rows are missing, or have gaps?
    has_masks = any(cell.gpus and not (cell.control or cell.follow_up or cell.not_covered) for cell in cells)
    coverage = weigh_coverage(ledger, has_masks=has_masks)
    never_started = list(_never_started(run, cells))
    for result in never_started:
        if result.status in ("not-exercised", "cancelled"):
            coverage.unchecked[COMMAND].setdefault(result.reason, []).append(result.cell)
    has_come_to_an_end = any(column.rows[COMMAND].outcome == "passed" for column in ledger.columns)
    for same in policy.same:
        if has_come_to_an_end and not sources_of(ledger, same.fact):
            coverage.add(COMMAND, f"no cell stated the fact {same.fact!r}, so it could not be compared", [])
    unchecked = [
        Unchecked(
            policy.name,
            test or None,
            "; ".join(reasons),
            list(dict.fromkeys(cell for cells_of_reason in reasons.values() for cell in cells_of_reason)),
            known.reason_for("unchecked", [test], seen_in=[cell for cells in reasons.values() for cell in cells]),
        )
        for test, reasons in coverage.unchecked.items()
    ]

    # Until it is known whether a test needs the others, any other question about it would be wasted.
    in_doubt = {test for request in doubts for test in request.tests}
    confirming = [each for cause in causes if cause.kind != policy.expect for each in requests_for_cause(ledger, cause)]
    others = (*coverage.requests, *confirming, *dependence.requests)
    requests = [*doubts, *(each for each in others if each.cell.purpose == "rest" or in_doubt.isdisjoint(each.tests))]
    follow_ups = [] if run.header.chosen_cells else schedule(ledger, requests, run.cells, room)

    likely_faults = [*dependence.notes, *placement_notes(ledger)]
    notes = [*_notes(ledger, never_started), *likely_faults, *coverage.notes]
    return SuiteVerdict(ledger, cells, known, findings, unchecked, notes, likely_faults, follow_ups)
