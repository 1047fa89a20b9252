"""Compares a run with an earlier report: what is new, what is fixed, and what was not checked again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gpu_matrix.baseline.recheck import SuiteRun, kinds_like, suite_runs
from gpu_matrix.config.known_file import Fault
from gpu_matrix.hosts.model import SHORT_UUID_LENGTH, Host
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.records import Baseline, EarlierFinding
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.report import Report
from gpu_matrix.vocabulary.apis import APIS
from gpu_matrix.vocabulary.terms import Uuid


def _as_text(uuids: Iterable[Uuid | None]) -> str:
    return " ".join(uuid[:SHORT_UUID_LENGTH] if uuid else "software" for uuid in uuids)


def _lists_of(host: Host) -> dict[str, str]:
    return {f"{APIS[api].name} list": _as_text(host.devices(api)) for api in host.listed_apis}


def host_to_compare(host: Host) -> dict[str, str]:
    """Returns what a later run compares its host with."""
    described = {"mode": host.mode, "driver": host.driver, **_lists_of(host)}
    if host.real_uuid:
        described["real GPU"] = host.real_uuid
    return described


def _host_changes(run: Run, baseline: Baseline) -> list[str]:
    """Returns a sentence for each way in which the run's host differs from the baseline's."""
    before = baseline.hosts.get(run.header.runner or "")
    if before is None:
        return []
    host = run.header.host
    unknown_then = _lists_of(host).keys() - before.keys()  # an earlier release knew fewer lists
    return [
        f"the {key} changed from {before.get(key, 'none')} to {value}"
        for key, value in host_to_compare(host).items()
        if before.get(key) != value and key not in unknown_then
    ]


def _joined(records: Iterable[EarlierFinding]) -> list[EarlierFinding]:
    """Returns one record for all that differ only in their tests."""
    tests: dict[tuple[EarlierFinding, bool], dict[str, None]] = defaultdict(dict)
    for record in records:
        tests[replace(record, tests=()), bool(record.tests)].update(dict.fromkeys(record.tests))
    return [replace(record, tests=tuple(its_tests)) for (record, _), its_tests in tests.items()]


def _one_for_each_test(records: Iterable[EarlierFinding]) -> Iterator[EarlierFinding]:
    for record in records:
        yield from [replace(record, tests=(test,)) for test in record.tests] or [record]


def _fault_of(record: EarlierFinding) -> Fault:
    return Fault(record.kind, next(iter(record.tests), None), record.file, record.fact, record.axis)


def _records_of(suite: SuiteRun) -> Iterator[EarlierFinding]:
    runner = suite.section.run.header.runner
    for fault, sighting in suite.seen.items():
        if fault.kind != "unchecked":
            tests = (fault.test,) if fault.test else ()
            record = EarlierFinding(fault.kind, suite.name, tests, fault.axis, sighting.rule, runner)
            yield replace(record, cells=tuple(sighting.cells), host=suite.host, file=fault.file, fact=fault.fact)


def _is_same(record: EarlierFinding, fault: Fault) -> bool:
    if record.host is None:  # an earlier release gave one kind to all of a cause's tests, and named no file
        is_same_axis = record.axis == fault.axis or None in (record.axis, fault.axis)
        return is_same_axis and fault.kind in kinds_like(record.kind)
    return _fault_of(record).is_same_as(fault)


def _mark(findings: Sequence[Finding], new: Sequence[Fault]) -> None:
    for finding in findings:
        alike = [each for each in new if each.kind in kinds_like(finding.kind) and each.axis == finding.axis]
        new_tests = {fault.test for fault in alike}
        finding.new_tests = [test for test in finding.tests if test in new_tests]
        file = finding.site.rpartition(":")[0] if finding.site else ""
        is_new_outside_tests = any(
            not fault.test and (not finding.tests or (fault.file and file.endswith(fault.file))) for fault in alike
        )
        finding.change = "new" if finding.new_tests or is_new_outside_tests else "unchanged"


def _compare_suite(suite: SuiteRun, earlier: Sequence[EarlierFinding], report: Report) -> None:
    by_test: dict[str | None, list[EarlierFinding]] = defaultdict(list)
    for record in earlier:
        by_test[_fault_of(record).test].append(record)
    new = []
    still_there = set()
    for fault in suite.seen:
        same = [record for record in by_test[fault.test] if _is_same(record, fault)]
        still_there.update(same)
        if not same:
            new.append(fault)
    _mark([finding for finding in suite.section.findings if finding.suite == suite.name], new)
    for record in earlier:
        if record in still_there:
            continue
        if suite.has_fixed(_fault_of(record), record.cells, record.host):
            report.fixed.append(record)
            continue
        report.not_checked.append(record)
        is_deleted = suite.is_whole and record.host == suite.host and not suite.tests.issuperset(record.tests)
        if not is_deleted:
            report.faults.append(record)


def _to_show(records: Iterable[EarlierFinding]) -> list[EarlierFinding]:
    return _joined(replace(record, cells=()) for record in records)


def compare(report: Report, baseline: Baseline | None) -> None:
    """Lists the report's faults for a later run and, if there is a baseline, says how they differ from its own."""
    suites = suite_runs(report.sections)
    report.faults = [record for suite in suites for record in _records_of(suite)]
    if baseline:
        earlier: dict[tuple[str | None, str], list[EarlierFinding]] = defaultdict(list)
        for record in _one_for_each_test(baseline.findings):
            earlier[record.runner, record.suite].append(record)
        for suite in suites:
            _compare_suite(suite, earlier.pop((suite.section.run.header.runner, suite.name), []), report)
        for of_a_suite_that_did_not_run in earlier.values():
            report.not_checked += of_a_suite_that_did_not_run
            report.faults += of_a_suite_that_did_not_run
        report.host_changes = list(
            dict.fromkeys(
                f"{section.label}: {change}" if section.label else change
                for section in report.sections
                for change in _host_changes(section.run, baseline)
            )
        )
    report.faults = _joined(report.faults)
    report.fixed = _to_show(report.fixed)
    report.not_checked = _to_show(report.not_checked)
