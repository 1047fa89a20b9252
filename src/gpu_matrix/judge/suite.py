"""Judges one suite. `judge_suite` shows the steps in order."""

from collections.abc import Sequence

from gpu_matrix.journal.history import Run
from gpu_matrix.judge.coverage import weigh_coverage
from gpu_matrix.judge.dependence.facts import fact_series
from gpu_matrix.judge.dependence.findings import weigh_series
from gpu_matrix.judge.dependence.outcomes import outcome_series
from gpu_matrix.judge.known import KnownEntries
from gpu_matrix.judge.ledger.reading import read_ledger
from gpu_matrix.judge.partial_runs import weigh_partial_runs
from gpu_matrix.judge.placement import mark_uses
from gpu_matrix.judge.placement.causes import find_causes
from gpu_matrix.judge.placement.confirmation import requests_for_cause
from gpu_matrix.judge.placement.notes import placement_notes
from gpu_matrix.judge.placement.wording import finding_of_cause
from gpu_matrix.judge.suite_verdict import SuiteVerdict
from gpu_matrix.plan.cell import Cell, SuitePolicy
from gpu_matrix.vocabulary.kinds import RANKS


def judge_suite(run: Run, policy: SuitePolicy, cells: Sequence[Cell]) -> SuiteVerdict:
    """Returns the verdict on a suite's cells as they stand."""
    ledger = read_ledger(run, policy, cells)
    known = KnownEntries(ledger)
    verdict = SuiteVerdict(ledger, cells, known)

    # Placement: was each use on the right GPU?
    uses = mark_uses(ledger)
    verdict.notes |= dict.fromkeys(placement_notes(ledger), "likely-fault")

    # Partial runs: which rows say nothing, because their tests need others that were left out?
    about_company = weigh_partial_runs(verdict)

    # Coverage: which rows are missing, or have gaps?
    weigh_coverage(verdict, run)

    # Causes: which code made the wrong uses, and which failures does that explain?
    causes = find_causes(ledger, uses, known)
    unexplained = [*outcome_series(ledger, causes, known), *fact_series(ledger)]  # which gives causes their victims
    for cause in causes:
        verdict.findings.append(finding_of_cause(ledger, cause))
        if cause.kind != policy.expect:
            verdict.requests += requests_for_cause(ledger, cause)

    # Dependence: what does each other failure, skip or changed fact follow?
    weigh_series(verdict, unexplained)
    verdict.findings.sort(key=lambda finding: RANKS[finding.kind])

    # Until it is known whether a test needs the others, any other question about it would be wasted.
    waiting = {test for request in about_company for test in request.tests}
    others = [each for each in verdict.requests if each.cell.purpose == "rest" or waiting.isdisjoint(each.tests)]
    verdict.requests = [*about_company, *others]
    return verdict
