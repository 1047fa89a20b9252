"""A judged journal, in the shape that every format draws from."""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from gpu_matrix.config.known_file import Accepted
from gpu_matrix.errors import ExitCode
from gpu_matrix.hosts.model import Host
from gpu_matrix.journal.history import History, Run
from gpu_matrix.journal.records import EarlierFinding
from gpu_matrix.journal.results import Result
from gpu_matrix.judge.finding import Finding, Notes, Unchecked
from gpu_matrix.judge.ledger.model import Column, Row, Use
from gpu_matrix.judge.ledger.status import status_of
from gpu_matrix.judge.shards import missing_shards
from gpu_matrix.judge.verdict import Verdict, judge
from gpu_matrix.plan.cell import Cell
from gpu_matrix.vocabulary.terms import Status
from gpu_matrix.vocabulary.wording import counted, some


@dataclass(frozen=True, slots=True)
class CellReport:
    """One cell, with all that a report shows of it."""

    id: str
    """The cell's id, made unique among the hosts of a merged report."""
    cell: Cell
    status: Status
    reason: str
    log: str
    """There is no such file for a cell that the run never reached."""
    findings: list[Finding]
    column: Column
    """It is empty for a cell that never started."""

    @property
    def is_notable(self) -> bool:
        return bool(self.findings) or self.status != "passed"

    @property
    def tests(self) -> dict[str, Row]:
        """The tests that have an outcome here."""
        return {test: row for test, row in self.column.rows.items() if test and row.outcome}

    @property
    def uses(self) -> list[Use]:
        """With those that a test made in a context that it shares."""
        return list(dict.fromkeys(use for row in self.column.rows.values() for use in row.uses))


@dataclass(frozen=True)
class UncheckedGroup:
    """The tests of one suite that are unchecked for one reason."""

    suite: str
    reason: str
    known_reason: str | None
    tests: list[str]
    """Empty for a whole command."""
    label: str
    """Its host's, in a report of several."""

    @property
    def heading(self) -> str:
        what = f"{counted(len(self.tests), 'test')} went" if self.tests else "its command went"
        known = f" (known: {self.known_reason})" if self.known_reason else ""
        return f"{self.label}{': ' if self.label else ''}{self.suite}: {what} unchecked{known}: {self.reason}"


@dataclass
class Section:
    """One run on one host."""

    run: Run
    verdict: Verdict
    label: str
    """Empty unless the report has several hosts."""
    cells: list[CellReport]
    follow_ups: list[CellReport]
    findings: list[Finding]
    unchecked: list[Unchecked]
    not_needed: list[str]
    """The planned cells that no test needed, and that never started."""

    @property
    def host(self) -> Host:
        return self.run.header.host

    @functools.cached_property
    def by_suite(self) -> dict[str, list[CellReport]]:
        """The planned cells of each suite."""
        suites: dict[str, list[CellReport]] = {policy.name: [] for policy in self.run.header.suites}
        for each in self.cells:
            suites[each.cell.suite].append(each)
        return suites

    @property
    def checked(self) -> set[tuple[str, str]]:
        """Each suite with a test of it that ran and was checked. The test is empty for a command that names none."""
        ran = set()
        for suite in self.verdict.suites.values():
            ledger = suite.ledger
            rows = (row for column in ledger.columns for row in column.rows.values() if row.test or not ledger.tests)
            name = ledger.policy.written_name
            ran |= {(name, row.test) for row in rows if row.is_checked and row.outcome != "skipped"}
        return ran - {(each.suite, each.test or "") for each in self.unchecked}

    def contexts(self, suite: str) -> dict[str, int]:
        """Returns how many graphics and CUDA contexts a suite's planned cells made."""
        counts = Counter(use.work for each in self.by_suite[suite] for use in each.column.uses)
        return {"graphics": counts["graphics"], "cuda": counts["cuda"]}


@dataclass
class Report:
    """The verdict on every run of a journal."""

    sections: list[Section] = field(default_factory=list)
    run_problems: list[str] = field(default_factory=list)
    """The reasons for exit code 3 that concern no one test."""
    notes: Notes = field(default_factory=dict)
    complete: bool = True
    is_part_of_workflow: bool = False
    """It is one runner's, and a merge will speak for them all."""

    # baseline/ fills in the rest.
    fixed: list[EarlierFinding] = field(default_factory=list)
    not_checked: list[EarlierFinding] = field(default_factory=list)
    """The baseline's faults that did not show, and were not checked again where they had."""
    faults: list[EarlierFinding] = field(default_factory=list)
    """What a later run is compared with: this one's faults, and those that it did not check."""
    host_changes: list[str] = field(default_factory=list)
    prunable: list[Accepted] = field(default_factory=list)

    @property
    def findings(self) -> list[tuple[Section, Finding]]:
        """Those that fail the run come first, and of those the ones that the baseline did not have."""
        pairs = [(section, finding) for section in self.sections for finding in section.findings]
        return sorted(pairs, key=lambda pair: (pair[1].accepted, pair[1].change == "unchanged"))

    @property
    def unchecked(self) -> list[UncheckedGroup]:
        """Those that fail the run come first."""
        groups: dict[object, UncheckedGroup] = {}
        for section in self.sections:
            for each in section.unchecked:
                key = section.label, each.suite, each.reason, each.known_reason, each.test is None
                empty = UncheckedGroup(each.suite, each.reason, each.known_reason, [], section.label)
                group = groups.setdefault(key, empty)
                group.tests.extend([each.test] if each.test else [])
        return sorted(groups.values(), key=lambda group: bool(group.known_reason))

    @property
    def likely_faults(self) -> list[str]:
        return [note for note, weight in self.notes.items() if weight == "likely-fault"]

    @property
    def problems(self) -> list[str]:
        """Every reason for exit code 3."""
        groups = [group for group in self.unchecked if not group.known_reason]
        lines = [f"{group.heading} ({some(group.tests)})" if group.tests else group.heading for group in groups]
        return [*lines, *self.run_problems]

    @property
    def exit_code(self) -> ExitCode:
        if any(not finding.accepted for _, finding in self.findings):
            return ExitCode.FINDING
        return ExitCode.COULD_NOT_TEST if self.problems else ExitCode.OK


def _labels(runs: list[Run]) -> list[str]:
    """Shards of one runner share a label. So does everything, if no two runs have a cell in common."""
    ids = Counter(cell_id for run in runs for cell_id in run.cells)
    if max(ids.values(), default=1) == 1:
        return [""] * len(runs)
    labels = [run.header.runner or f"host{number}" for number, run in enumerate(runs, 1)]
    labelled_ids = Counter((label, cell_id) for label, run in zip(labels, runs, strict=True) for cell_id in run.cells)
    if max(labelled_ids.values()) == 1:
        return labels
    return [f"{label}-{number}" for number, label in enumerate(labels, 1)]


def _section(run: Run, label: str, verdict: Verdict) -> Section:
    prefix = f"{label}." if label else ""
    findings = [replace(each, cells=[prefix + cell_id for cell_id in each.cells]) for each in verdict.findings]
    unchecked = [replace(each, cells=[prefix + cell_id for cell_id in each.cells]) for each in verdict.unchecked]
    findings_in: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        for cell_id in finding.cells:
            findings_in[cell_id].append(finding)
    columns = {column.cell.id: column for suite in verdict.suites.values() for column in suite.ledger.columns}
    section = Section(run, verdict, label, [], [], findings, unchecked, [])
    for cell in run.cells.values():
        record = run.finished.get(cell.id)
        status: Status = "cancelled"
        reason = "the run ended first"
        if cell.id in columns:
            status, reason = status_of(columns[cell.id])
        elif isinstance(record, Result):
            status, reason = record.status, record.reason
        column = columns.get(cell.id) or Column(cell, run.header.host, 0)
        its_id = prefix + cell.id
        shown = CellReport(its_id, cell, status, reason, run.log(cell.id), findings_in.get(its_id, []), column)
        if status == "not-needed":
            section.not_needed.append(its_id)
        else:
            (section.follow_ups if cell.follow_up else section.cells).append(shown)
    return section


def _add_run(report: Report, run: Run, label: str) -> None:
    verdict = judge(run)
    where = f"{label}: " if label else ""
    report.sections.append(_section(run, label, verdict))
    report.run_problems += [where + problem for problem in verdict.problems]
    report.notes |= {where + note: weight for note, weight in verdict.notes.items()}
    report.complete &= run.complete


def _tested_nothing(report: Report) -> bool:
    """One shard of several may rightly have no suite, and on a simulation every suite may rightly need hardware."""
    headers = [section.run.header for section in report.sections]
    if len(headers) == 1 and headers[0].shard and not headers[0].suites and not headers[0].merged:
        return False
    cells = [each for section in report.sections for each in section.cells]
    all_need_hardware = all("hardware" in policy.needs for header in headers for policy in header.suites)
    is_simulated = not any(header.host.reaches_real_drivers for header in headers)
    if cells and all_need_hardware and is_simulated:
        return False
    return not any(each.column.seconds for each in cells)


def build_report(history: History) -> Report:
    """Judges every run of a journal."""
    runs = history.runs
    is_merged = any(run.header.merged for run in runs)
    gaps = list(history.missing)
    # One shard's own report speaks for that shard. Only a merge can know that another is missing.
    if is_merged:
        gaps += missing_shards(runs)
    report = Report(run_problems=gaps, complete=not gaps)
    report.is_part_of_workflow = len(runs) == 1 and bool(runs[0].header.runner) and not is_merged
    for run, label in zip(runs, _labels(runs), strict=True):
        _add_run(report, run, label)
    if not report.problems and _tested_nothing(report):
        report.run_problems.append("no cell ran, so nothing was tested")
    return report
