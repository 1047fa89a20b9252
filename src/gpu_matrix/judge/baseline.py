"""Compares a run with an earlier report."""

from collections.abc import Iterable

from gpu_matrix.hosts.model import SHORT_UUID_LENGTH, Host
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.records import Baseline, EarlierFinding
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.verdict import Verdict
from gpu_matrix.vocabulary.apis import APIS
from gpu_matrix.vocabulary.terms import Uuid


def _as_text(uuids: Iterable[Uuid | None]) -> str:
    return " ".join(uuid[:SHORT_UUID_LENGTH] if uuid else "software" for uuid in uuids)


def describe_host(host: Host) -> dict[str, str]:
    """Returns what a later run compares its host with."""
    described = {"mode": host.mode, "driver": host.driver}
    for api in host.listed_apis:
        described[f"{APIS[api].name} list"] = _as_text(host.devices(api))
    if host.real_uuid:
        described["real GPU"] = host.real_uuid
    return described


def host_changes(run: Run, baseline: Baseline) -> list[str]:
    """Returns a sentence for each way in which the run's host differs from the baseline's."""
    before = baseline.hosts.get(run.header.runner or "")
    if before is None:
        return []
    # An earlier release knew fewer lists.
    now = {key: value for key, value in describe_host(run.header.host).items() if key in before or "list" not in key}
    return [
        f"the {key} changed from {before.get(key, 'none')} to {value}"
        for key, value in now.items()
        if before.get(key) != value
    ]


def _is_same(earlier: EarlierFinding, finding: Finding) -> bool:
    same_rule = earlier.rule == finding.rule or None in (earlier.rule, finding.rule)
    same_tests = not earlier.tests or not finding.tests or bool(set(earlier.tests) & set(finding.tests))
    return (
        (earlier.kind, earlier.suite, earlier.axis) == (finding.kind, finding.suite, finding.axis)
        and same_rule
        and same_tests
    )


def compare(run: Run, verdict: Verdict, baseline: Baseline) -> list[EarlierFinding]:
    """Marks each finding new or unchanged, and returns those that are fixed."""
    findings = verdict.findings
    earlier = [each for each in baseline.findings if each.runner == run.header.runner]
    for finding in findings:
        finding.change = "unchanged" if any(_is_same(each, finding) for each in earlier) else "new"
    # A finding is not fixed by a suite that did not run.
    tested = verdict.whole_suites
    return [
        each for each in earlier if each.suite in tested and not any(_is_same(each, finding) for finding in findings)
    ]
