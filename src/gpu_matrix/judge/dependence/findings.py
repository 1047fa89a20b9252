"""Diagnoses each series, and joins those of which the same is to be said into one finding."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gpu_matrix.hosts.model import form_of
from gpu_matrix.judge.dependence.diagnosis import decides
from gpu_matrix.judge.dependence.explanation import Explanation, explanation_of
from gpu_matrix.judge.dependence.outcomes import Alike, failure_series, skip_series
from gpu_matrix.judge.dependence.requests import requests_for_series
from gpu_matrix.judge.dependence.series import Series
from gpu_matrix.judge.dependence.wording import account_of, cells_of, finding_of_series
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.follow_ups import Request
from gpu_matrix.judge.known import KnownEntries
from gpu_matrix.judge.ledger.model import Ledger
from gpu_matrix.vocabulary.wording import some


class Dependence:
    """Takes a suite's series one by one."""

    def __init__(self, ledger: Ledger, known: KnownEntries) -> None:
        self.requests: list[Request] = []
        self.notes: list[str] = []
        self._ledger = ledger
        self._known = known
        self._by_account: dict[tuple[str | None, object], list[tuple[Series, Explanation]]] = defaultdict(list)

    def take_outcomes(self, alike: Alike) -> None:
        if failures := failure_series(alike):
            explanation = explanation_of(self._ledger, failures)
            is_marked = all(column.row(alike.tests[0]).outcome == "xfailed" for column in failures.odd)
            if not is_marked or explanation.diagnosis.kind != "flaky":
                self.take(failures, explanation, asks=not alike.awaits_rerun)
        if skips := skip_series(alike):
            explanation = explanation_of(self._ledger, skips)
            if explanation.diagnosis.kind == "flaky":
                self.notes.append(f"{some(alike.tests)} is skipped only at times, under the same mask")
            elif not explanation.diagnosis.clear and self._follows_the_model(skips):
                self.notes.append(f"{some(alike.tests)} is skipped on some models of GPU")
            else:
                self.take(skips, explanation, asks=not alike.awaits_rerun)

    def _follows_the_model(self, series: Series) -> bool:
        """Returns whether a series goes with a kind of card, as a check of its memory or capability does."""
        host = self._ledger.host
        models = {gpu.uuid: (gpu.name, gpu.memory) for gpu in host.gpus}
        return host.has_unlike_cards and decides(series, lambda column: tuple(map(models.get, column.cell.gpus)))

    def _known_reason(self, series: Series, test: str, explanation: Explanation) -> str | None:
        """A failure to collect is known by its files' names, if every one of them is."""
        names = [test]
        if series.files and all(column.uncollected_files for column in series.odd):
            names = list(series.files)
        kind, axis = explanation.diagnosis.kind, explanation.diagnosis.axis
        fact = series.fact.fact if series.fact else None
        cells = [column.origin.cell.id for column in series.odd]
        reasons = [self._known.reason_for(kind, [name], axis=axis, fact=fact, seen_in=cells) for name in names]
        return None if None in reasons else "; ".join(dict.fromkeys(map(str, reasons)))

    def take(self, series: Series, explanation: Explanation, *, asks: bool = True) -> None:
        """Files a series under what is to be said of it, with its known tests apart from the others."""
        kind = explanation.diagnosis.kind
        tests_by_reason: dict[str | None, list[str]] = defaultdict(list)
        for test in series.tests:
            tests_by_reason[self._known_reason(series, test, explanation)].append(test)
        for reason, tests in tests_by_reason.items():
            part = replace(series, tests=tuple(tests))
            self._by_account[reason, account_of(self._ledger, part, explanation)].append((part, explanation))
            # A known finding is still followed up, since it may turn out to be another.
            is_settled = kind == self._ledger.policy.expect or (reason and kind == "axis-dependent")
            if asks and not is_settled:
                self.requests += requests_for_series(self._ledger, part)

    def _joins(self, series: Series, explanation: Explanation, known_reason: str | None, finding: Finding) -> bool:
        """Code that takes the mask for a number also trips over a mask that is not one, and that is one cause."""
        if series.fact or explanation.diagnosis.kind != "mask-dependent" or finding.rule != "mask-number-as-index":
            return False
        if any(form_of(column.cell.mask) == "index" for column in series.odd):
            return False
        is_planned = any(column.cell.id in finding.cells for column in self._ledger.planned)
        is_same_code = set(series.tests) <= set(finding.tests) or not self._ledger.tests
        return is_planned and is_same_code and bool(known_reason) == bool(finding.known_reason)

    def findings(self, placed: list[Finding]) -> Iterator[Finding]:
        """Yields a finding for each account, but for what belongs to one of the findings on placement."""
        for (known_reason, _), members in self._by_account.items():
            apart = []
            for series, explanation in members:
                finding = next((each for each in placed if self._joins(series, explanation, known_reason, each)), None)
                if finding is None:
                    apart.append((series, explanation))
                    continue
                sentence = "It also fails when the mask is not made of numbers."
                finding.explanation = list(dict.fromkeys([*finding.explanation, sentence]))
                finding.cells = list(dict.fromkeys([*finding.cells, *cells_of(series)]))
            if apart:
                yield finding_of_series(self._ledger, [series for series, _ in apart], apart[0][1], known_reason)
