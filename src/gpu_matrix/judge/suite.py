"""Judges one suite: where its contexts landed, then what its other failures follow."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, get_args

from gpu_matrix.hosts.model import form_of
from gpu_matrix.journal.results import WHOLE_CELL
from gpu_matrix.judge import format_1
from gpu_matrix.judge.acceptance import KnownEntries
from gpu_matrix.judge.attribution import Unexplained, unexplained_outcomes
from gpu_matrix.judge.dependence import skips
from gpu_matrix.judge.dependence.advice import Advice, advise
from gpu_matrix.judge.dependence.device_order import ORDER_FIX, evidence_of_an_order_fault
from gpu_matrix.judge.dependence.diagnosis import Diagnosis, diagnose, following
from gpu_matrix.judge.dependence.explanation import account_of, cells_of
from gpu_matrix.judge.dependence.explanation import finding_of as finding_of_series
from gpu_matrix.judge.dependence.facts import fact_series
from gpu_matrix.judge.dependence.failures import failure_series, needs_left_out_tests
from gpu_matrix.judge.dependence.features import GPU
from gpu_matrix.judge.dependence.requests import requests_for as requests_for_series
from gpu_matrix.judge.dependence.series import Series
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.model import CellResult, Request, SuiteRun
from gpu_matrix.judge.placement.causes import Cause, find_causes
from gpu_matrix.judge.placement.evidence import CellUses, weigh_uses
from gpu_matrix.judge.placement.explanation import finding_of as finding_of_cause
from gpu_matrix.judge.placement.notes import placement_notes
from gpu_matrix.judge.placement.requests import requests_for as requests_for_cause
from gpu_matrix.vocabulary.terms import Kind
from gpu_matrix.vocabulary.wording import some


@dataclass
class SuiteVerdict:
    """What the judge makes of one suite."""

    uses: dict[CellResult, CellUses]
    known: KnownEntries
    findings: list[Finding] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Likeness(NamedTuple):
    """Series that are alike in all of this make one finding."""

    kind: Kind
    axis: str | None
    known_reason: str | None
    is_about_tests: bool = True
    """A crash at exit or a changed fact is never merged with a test's failure."""
    account: tuple[object, ...] = ()


class _Diagnosed(NamedTuple):
    series: Series
    advice: Advice


class _SuiteJudge:
    def __init__(self, suite: SuiteRun) -> None:
        self._suite = suite
        self.verdict = SuiteVerdict(weigh_uses(suite), KnownEntries(suite.policy.known))
        self._alike: dict[_Likeness, list[_Diagnosed]] = defaultdict(list)
        self._never_masked: list[skips.NeverMasked] = []

    def judge(self) -> None:
        suite = self._suite
        verdict = self.verdict
        sightings = (seen for uses in verdict.uses.values() for seen in uses.sightings)
        causes = find_causes(suite, sightings, verdict.known)
        if suite.is_format_1:
            groups = format_1.unexplained_outcomes(suite, causes)
        else:
            groups = unexplained_outcomes(suite, causes, verdict.known)
        for group in groups:
            self._take_failures(group)
            self._take_skips(group)
        for series in fact_series(suite):
            self._take(series, self._advise(series))

        placed = {cause: finding_of_cause(suite, cause) for cause in causes}
        wanted = [cause for cause in causes if cause.kind != suite.policy.expect]
        verdict.requests[:0] = [request for cause in wanted for request in requests_for_cause(suite, cause)]
        verdict.findings = [*placed.values(), *self._dependence_findings(placed)]
        verdict.findings.sort(key=lambda finding: get_args(Kind).index(finding.kind))
        verdict.notes += placement_notes(suite, verdict.uses)
        verdict.notes += skips.never_masked_notes(self._never_masked)

    def _advise(self, series: Series) -> Advice:
        diagnosis = diagnose(self._suite.host, series)
        if series.is_about_skips and diagnosis.kind == "gpu-dependent":
            diagnosis = following(GPU, clear=False)
        if diagnosis.kind != "flaky" and (evidence := evidence_of_an_order_fault(self._suite, series)):
            return Advice(following(GPU, clear=False), evidence, ORDER_FIX)
        return advise(self._suite, series, diagnosis, self.verdict.uses[series.example].surveyed)

    def _take_failures(self, group: Unexplained) -> None:
        series = failure_series(self._suite, group.tests, group.readings, group.read_in)
        if series is None:
            return
        if not series.odd:
            self.verdict.notes.append(f"{some(group.tests)} passes in the suite, and fails when run by itself")
        elif needs_left_out_tests(series):
            self.verdict.problems.append(
                f"{some(group.tests)} passes in the whole suite, and fails without the tests that were left out, "
                "so it was not tested under any mask. Give the suite `tests: all`"
            )
        else:
            self._take(series, self._advise(series), asks=not group.awaits_rerun)

    def _take_skips(self, group: Unexplained) -> None:
        if series := skips.skip_series(self._suite, group.tests, group.readings):
            advice = self._advise(series)
            if advice.diagnosis.kind == "flaky":
                self.verdict.notes.append(f"{some(group.tests)} is skipped only at times, under the same mask")
            elif skips.follows_the_model(self._suite, series, advice.diagnosis):
                self.verdict.notes.append(f"{some(group.tests)} is skipped on some models of GPU")
            else:
                self._take(series, advice, asks=not group.awaits_rerun)
            return
        never_masked = skips.NeverMasked(self._suite, group.tests, group.readings)
        if never_masked.applies():
            self._never_masked.append(never_masked)
            self.verdict.requests += never_masked.requests()

    def _known_reason(self, series: Series, test: str, diagnosis: Diagnosis) -> str | None:
        """A failure to collect is known by its files' names, if every one of them is."""
        reason_for = functools.partial(self.verdict.known.reason_for, diagnosis.kind, axis=diagnosis.axis)
        if test != WHOLE_CELL:
            return reason_for([test])
        if series.fact or not all(ran.result.uncollected_files for ran in series.odd):
            return reason_for([])
        files = dict.fromkeys(file for ran in series.odd for file in ran.result.uncollected_files)
        reasons = [reason_for([file]) for file in files]
        if None in reasons:
            return None
        return "; ".join(dict.fromkeys(map(str, reasons)))

    def _take(self, series: Series, advice: Advice, *, asks: bool = True) -> None:
        """Files a series under its diagnosis, with its known tests apart from the others."""
        diagnosis = advice.diagnosis
        tests_by_reason: dict[str | None, list[str]] = defaultdict(list)
        for test in series.tests or (WHOLE_CELL,):
            reason = self._known_reason(series, test, diagnosis)
            if diagnosis.kind == "always-fails" and not reason and test in series.example.result.met_our_variables:
                subject = "the command" if test == WHOLE_CELL else test
                self.verdict.problems.append(
                    f"{subject} fails on the variables that gpu-matrix adds to a child's "
                    "environment, so it was not tested. With GPU_MATRIX_KEPT= in that environment, nothing is added"
                )
            else:
                tests_by_reason[reason].append(test)
        for reason, tests in tests_by_reason.items():
            part = replace(series, tests=tuple(tests)) if series.tests else series
            likeness = _Likeness(diagnosis.kind, diagnosis.axis, reason)
            if not self._suite.is_format_1:
                account = account_of(self._suite, series, advice)
                likeness = likeness._replace(is_about_tests=tests != [WHOLE_CELL], account=account)
            self._alike[likeness].append(_Diagnosed(part, advice))
            # A known finding is still followed up, since it may turn out to be another.
            is_settled = diagnosis.kind == self._suite.policy.expect or (reason and diagnosis.kind == "axis-dependent")
            if asks and not is_settled:
                self.verdict.requests += requests_for_series(self._suite, part, diagnose(self._suite.host, part))

    def _dependence_findings(self, placed: dict[Cause, Finding]) -> Iterator[Finding]:
        for likeness, members in self._alike.items():
            apart = [each for each in members if not self._joins_a_cause(each.series, likeness, placed)]
            if apart:
                alike = [each.series for each in apart]
                yield finding_of_series(self._suite, alike, apart[0].advice, likeness.known_reason)

    def _joins_a_cause(self, series: Series, likeness: _Likeness, placed: dict[Cause, Finding]) -> bool:
        """Code that takes the mask for a number also trips over a mask that is not one, and that is one cause."""
        if series.fact or likeness.kind != "mask-dependent":
            return False
        if any(form_of(ran.cell.mask) == "index" for ran in series.odd):
            return False
        for cause, finding in placed.items():
            is_planned = not cause.example.ran.cell.follow_up
            is_accepted_alike = bool(cause.known_reason) == bool(likeness.known_reason)
            is_same_code = set(series.tests) <= set(finding.tests) or not self._suite.tests
            if cause.rule == "mask-number-as-index" and is_planned and is_accepted_alike and is_same_code:
                sentence = "It also fails when the mask is not made of numbers."
                if sentence not in finding.explanation:
                    finding.explanation.append(sentence)
                finding.cells = list(dict.fromkeys([*finding.cells, *cells_of(self._suite, series)]))
                return True
        return False


def judge_suite(suite: SuiteRun) -> SuiteVerdict:
    """Returns a suite's findings, one for each cause, and the follow-ups that would sharpen them."""
    judge = _SuiteJudge(suite)
    judge.judge()
    return judge.verdict
