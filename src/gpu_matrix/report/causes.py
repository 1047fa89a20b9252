"""Groups findings for a reader: those that come from one line are one entry, whatever their suite or host."""

from dataclasses import dataclass

from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.report import Report, Section


@dataclass
class CauseEntry:
    """Findings with one cause. The first is the example."""

    members: list[tuple[Section, Finding]]

    @property
    def example(self) -> Finding:
        return self.members[0][1]

    @property
    def suites(self) -> list[str]:
        return list(dict.fromkeys(finding.suite for _, finding in self.members))

    @property
    def hosts(self) -> list[str]:
        """Their labels, in a report of several."""
        return list(dict.fromkeys(section.label for section, _ in self.members if section.label))

    @property
    def new_tests(self) -> list[str]:
        """Those in which the baseline did not have it."""
        return list(dict.fromkeys(test for _, finding in self.members for test in finding.new_tests))

    @property
    def tests(self) -> list[str]:
        """New ones first."""
        return list(dict.fromkeys([*self.new_tests, *(test for _, each in self.members for test in each.tests)]))

    @property
    def cells(self) -> list[str]:
        return list(dict.fromkeys(cell for _, finding in self.members for cell in finding.cells))

    @property
    def known_reasons(self) -> list[str]:
        return list(dict.fromkeys(finding.known_reason for _, finding in self.members if finding.known_reason))


def by_cause(report: Report) -> list[CauseEntry]:
    """Returns the report's findings in their own order, which has the new ones first."""
    entries: dict[object, CauseEntry] = {}
    for section, finding in report.findings:
        line = finding.library_site or finding.site or id(finding)
        key = line, finding.kind, finding.rule, finding.axis, finding.accepted, finding.expected
        entries.setdefault(key, CauseEntry([])).members.append((section, finding))
    return list(entries.values())
