"""A judged journal, in the shape that every format draws from."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from gpu_matrix.errors import ExitCode
from gpu_matrix.hosts.model import Host
from gpu_matrix.journal.history import History, Run
from gpu_matrix.journal.records import EarlierFinding
from gpu_matrix.journal.results import Result
from gpu_matrix.judge import baseline
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.results import result_of
from gpu_matrix.judge.shards import missing_shards
from gpu_matrix.judge.verdict import Placements, Verdict, judge
from gpu_matrix.plan.cell import Cell
from gpu_matrix.vocabulary.terms import FAILURES
from gpu_matrix.vocabulary.wording import counted

_OUTCOMES = {ExitCode.OK: "Passed", ExitCode.FINDING: "Failed", ExitCode.COULD_NOT_TEST: "Could not test"}


@dataclass(frozen=True, slots=True)
class Row:
    """One cell, with all that a report shows of it."""

    id: str
    """The cell's id, made unique among the hosts of a merged report."""
    cell: Cell
    result: Result
    log: str
    """There is no such file for a cell that the run never reached."""
    findings: list[Finding]
    placements: Placements

    @property
    def is_notable(self) -> bool:
        return bool(self.findings) or self.result.status != "passed"


@dataclass
class Section:
    """One run on one host."""

    run: Run
    label: str
    """Empty unless the report has several hosts."""
    rows: list[Row]
    follow_ups: list[Row]
    findings: list[Finding]
    contexts: dict[str, dict[str, int]]
    left_out: dict[str, int]

    @property
    def host(self) -> Host:
        return self.run.header.host

    def findings_under(self, suite: str) -> list[Finding]:
        """Returns the findings whose first cell is in a suite, which may be one of several sessions."""
        cell_ids = {row.id for row in (*self.rows, *self.follow_ups) if row.cell.suite == suite}
        return [finding for finding in self.findings if finding.cells[0] in cell_ids]

    def by_suite(self) -> dict[str, list[Row]]:
        """Returns the planned cells of each suite."""
        suites: dict[str, list[Row]] = {policy.name: [] for policy in self.run.header.suites}
        for row in self.rows:
            suites[row.cell.suite].append(row)
        return suites


@dataclass
class Report:
    """The verdict on every run of a journal."""

    sections: list[Section] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fixed: list[EarlierFinding] = field(default_factory=list)
    host_changes: list[str] = field(default_factory=list)
    complete: bool = True
    is_part_of_workflow: bool = False
    """It is one runner's, and a merge will speak for them all."""

    @property
    def findings(self) -> list[tuple[Section, Finding]]:
        """Those that fail the run come first."""
        pairs = [(section, finding) for section in self.sections for finding in section.findings]
        return sorted(pairs, key=lambda pair: pair[1].accepted)

    @property
    def exit_code(self) -> ExitCode:
        if any(not finding.accepted for _, finding in self.findings):
            return ExitCode.FINDING
        return ExitCode.COULD_NOT_TEST if self.problems else ExitCode.OK

    @property
    def headline(self) -> str:
        """The whole report in two sentences."""
        outcome = _OUTCOMES[self.exit_code]
        if modes := dict.fromkeys(section.host.mode for section in self.sections):
            outcome += f" on a {' and '.join(modes)} host"
        nouns = Counter(_noun_for(finding) for _, finding in self.findings)
        findings = ", ".join(counted(count, noun) for noun, count in nouns.items())
        statuses = Counter(row.result.status for section in self.sections for row in section.rows)
        cells = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        return f"{outcome}: {findings or 'no findings'}. Cells: {cells or 'none'}."


def _noun_for(finding: Finding) -> str:
    if finding.expected:
        return "expected finding"
    return "known finding" if finding.accepted else "finding"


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
    by_row: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        for row_id in finding.cells:
            by_row[row_id].append(finding)
    section = Section(run, label, [], [], findings, verdict.contexts, verdict.left_out)
    for cell in run.cells.values():
        row_id = prefix + cell.id
        placements = verdict.placements.get(cell.id, Placements())
        row = Row(row_id, cell, result_of(run, cell), run.log(cell.id), by_row.get(row_id, []), placements)
        if cell.follow_up:
            section.follow_ups.append(row)
        else:
            section.rows.append(row)
    return section


def _add_run(report: Report, run: Run, label: str, history: History) -> None:
    verdict = judge(run)
    where = f"{label}: " if label else ""
    if history.baseline:
        report.fixed += baseline.compare(run, verdict.findings, history.baseline)
        report.host_changes += [where + change for change in baseline.host_changes(run, history.baseline)]
    report.sections.append(_section(run, label, verdict))
    report.problems += [where + problem for problem in verdict.problems]
    report.notes += [where + note for note in verdict.notes]
    report.complete &= run.complete


def _tested_nothing(report: Report) -> bool:
    """One shard of several may rightly have no suite, and on a simulation every suite may rightly need hardware."""
    headers = [section.run.header for section in report.sections]
    if len(headers) == 1 and headers[0].shard and not headers[0].suites and not headers[0].merged:
        return False
    statuses = {row.result.status for section in report.sections for row in section.rows}
    all_need_hardware = all("hardware" in policy.needs for header in headers for policy in header.suites)
    is_simulated = not any(header.host.reaches_real_drivers for header in headers)
    if statuses == {"not-covered"} and all_need_hardware and is_simulated:
        return False
    return "passed" not in statuses and statuses.isdisjoint(FAILURES)


def build_report(history: History) -> Report:
    """Judges every run of a journal."""
    runs = history.runs
    is_merged = any(run.header.merged for run in runs)
    gaps = list(history.missing)
    # One shard's own report speaks for that shard. Only a merge can know that another is missing.
    if is_merged:
        gaps += missing_shards(runs)
    report = Report(problems=gaps, complete=not gaps)
    report.is_part_of_workflow = len(runs) == 1 and bool(runs[0].header.runner) and not is_merged
    for run, label in zip(runs, _labels(runs), strict=True):
        _add_run(report, run, label, history)
    if not report.problems and _tested_nothing(report):
        report.problems.append("no cell ran, so nothing was tested")
    report.notes = list(dict.fromkeys(report.notes))
    report.host_changes = list(dict.fromkeys(report.host_changes))
    return report
