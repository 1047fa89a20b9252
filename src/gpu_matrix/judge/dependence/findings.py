"""Diagnoses each series, and joins those of which the same is to be said into one finding."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from gpu_matrix.hosts.model import Host, form_of
from gpu_matrix.judge.dependence.diagnosis import Diagnosis, decides
from gpu_matrix.judge.dependence.explanation import explained_diagnosis
from gpu_matrix.judge.dependence.requests import requests_for_series
from gpu_matrix.judge.dependence.series import SKIPPED, Series
from gpu_matrix.judge.dependence.wording import account_of, cells_of, finding_of_series
from gpu_matrix.judge.known import KnownEntries
from gpu_matrix.judge.suite_verdict import SuiteVerdict
from gpu_matrix.vocabulary.wording import some


def _note_on_harmless_skips(host: Host, series: Series, diagnosis: Diagnosis) -> str | None:
    if series.fact or series.readings[series.example] != SKIPPED:
        return None
    if diagnosis.kind == "flaky":
        return f"{some(series.tests)} is skipped only at times, under the same mask"
    # A check of a card's memory or capability goes with its model.
    models = {gpu.uuid: (gpu.name, gpu.memory) for gpu in host.gpus}
    follows_the_model = decides(series, lambda column: tuple(map(models.get, column.cell.gpus)))
    if not diagnosis.clear and host.has_unlike_cards and follows_the_model:
        return f"{some(series.tests)} is skipped on some models of GPU"
    return None


def _is_flaky_and_marked(series: Series, diagnosis: Diagnosis) -> bool:
    return diagnosis.kind == "flaky" and all(each.row(series.tests[0]).outcome == "xfailed" for each in series.odd)


def _by_known_reason(known: KnownEntries, series: Series, diagnosis: Diagnosis) -> dict[str | None, Series]:
    """Splits a series, so that its known tests stand apart from the others."""
    fact = series.fact.fact if series.fact else None
    cells = [column.origin.cell.id for column in series.odd]
    # A failure to collect is known by its files' names, if every one of them is.
    files = series.files if all(column.uncollected_files for column in series.odd) else ()
    tests: dict[str | None, list[str]] = defaultdict(list)
    for test in series.tests:
        reasons = [
            known.reason_for(diagnosis.kind, [name], axis=diagnosis.axis, fact=fact, seen_in=cells)
            for name in files or [test]
        ]
        tests[None if None in reasons else "; ".join(dict.fromkeys(map(str, reasons)))].append(test)
    return {reason: replace(series, tests=tuple(its_tests)) for reason, its_tests in tests.items()}


def _join_to_placement(verdict: SuiteVerdict, series: Series, diagnosis: Diagnosis, *, is_known: bool) -> bool:
    """Code that takes the mask for a number also trips over a mask that is not one. Returns whether that is so."""
    if series.fact or diagnosis.kind != "mask-dependent":
        return False
    if any(form_of(column.cell.mask) == "index" for column in series.odd):
        return False
    for finding in verdict.findings:
        if finding.rule != "mask-number-as-index" or bool(finding.known_reason) != is_known:
            continue
        is_same_code = set(series.tests) <= set(finding.tests) or not verdict.ledger.tests
        if is_same_code and any(column.cell.id in finding.cells for column in verdict.ledger.planned):
            sentence = "It also fails when the mask is not made of numbers."
            finding.explanation = list(dict.fromkeys([*finding.explanation, sentence]))
            finding.cells = list(dict.fromkeys([*finding.cells, *cells_of(series)]))
            return True
    return False


def weigh_series(verdict: SuiteVerdict, all_series: Iterable[Series]) -> None:
    """Adds their findings, notes and requests to a verdict that has its findings on placement."""
    ledger = verdict.ledger
    by_account: dict[tuple[str | None, object], tuple[Diagnosis, list[Series]]] = {}
    for series in all_series:
        diagnosis = explained_diagnosis(ledger, series)
        if _is_flaky_and_marked(series, diagnosis):
            continue
        if note := _note_on_harmless_skips(ledger.host, series, diagnosis):
            verdict.notes[note] = "likely-fault"
            continue
        for reason, part in _by_known_reason(verdict.known, series, diagnosis).items():
            # A known finding is still followed up, since it may turn out to be another.
            is_settled = diagnosis.kind == ledger.policy.expect or (reason and diagnosis.kind == "axis-dependent")
            if not is_settled and not part.awaits_rerun:
                verdict.requests += requests_for_series(ledger, part)
            if not _join_to_placement(verdict, part, diagnosis, is_known=bool(reason)):
                _, members = by_account.setdefault((reason, account_of(ledger, part, diagnosis)), (diagnosis, []))
                members.append(part)
    for (reason, _), (diagnosis, members) in by_account.items():
        verdict.findings.append(finding_of_series(ledger, members, diagnosis, reason))
