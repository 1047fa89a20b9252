"""JUnit XML, with a case for each cell, finding, unchecked test and problem. It fails unless the exit code is 0."""

import html
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.report import CellReport, Report, Section, UncheckedGroup
from gpu_matrix.report import text

MOST_MESSAGES = 20
MOST_TESTS = 100
LONGEST_NAME = 200


class _TestCase(NamedTuple):
    name: str
    outcome: Literal["failure", "error", "skipped"] | None
    """The element inside the case. A pass has none."""
    message: str = ""
    body: str = ""
    seconds: float = 0


def _escaped(value: object) -> str:
    return html.escape(text.visible(value))


def _attributes(**values: object) -> str:
    """A parser would turn a plain newline or tab in an attribute into a space."""
    written = " ".join(f'{name}="{_escaped(value)}"' for name, value in values.items())
    return written.replace("\n", "&#10;").replace("\t", "&#9;")


def _case_of_cell(row: CellReport) -> _TestCase:
    """A cell that did not pass, and has no finding that fails the run, leaves the verdict to its tests' own cases."""
    seconds = row.column.seconds
    kinds = ", ".join(finding.kind for finding in row.findings)
    if any(not finding.accepted for finding in row.findings):
        failed = [each for each in row.column.rows.values() if each.failed][:MOST_MESSAGES]
        body = "\n".join([*(f"{each.test or 'the cell'}: {each.message}" for each in failed), f"log: {row.log}"])
        return _TestCase(row.id, "failure", f"{kinds}: {row.reason or 'the cell itself passed'}", body, seconds)
    if row.status == "passed":
        return _TestCase(row.id, None, seconds=seconds)
    status = f"{row.status} (accepted {kinds})" if row.findings else row.status
    return _TestCase(row.id, "skipped", f"{status}: {row.reason}", seconds=seconds)


def _cases_of_unchecked(group: UncheckedGroup) -> Iterator[_TestCase]:
    for test in group.tests or ["the command"]:
        name = ": ".join(filter(None, [group.label, group.suite, test]))
        yield _TestCase(name, "skipped" if group.known_reason else "error", group.heading)


def _case_of_finding(finding: Finding) -> _TestCase:
    name = text.title(finding)
    if finding.expected:
        return _TestCase(name, None)
    body = "\n".join([*finding.explanation, *finding.tests[:MOST_TESTS], finding.fix or "", finding.reproduce])
    if finding.known_reason:
        return _TestCase(name, "skipped", finding.known_reason, body)
    return _TestCase(name, "failure", finding.explanation[0], body)


def _suite(name: str, cases: list[_TestCase], host: str) -> Iterator[str]:
    outcomes = Counter(case.outcome for case in cases)
    counts = _attributes(
        name=name,
        tests=len(cases),
        failures=outcomes["failure"],
        errors=outcomes["error"],
        skipped=outcomes["skipped"],
        time=round(sum(case.seconds for case in cases), 3),
    )
    yield f"<testsuite {counts}>\n<properties><property {_attributes(name='host', value=host)}/></properties>\n"
    for case in cases:
        yield f"<testcase {_attributes(classname=name, name=case.name, time=case.seconds)}>"
        if case.outcome:
            yield f"<{case.outcome} {_attributes(message=case.message)}>{_escaped(case.body)}</{case.outcome}>"
        yield "</testcase>\n"
    yield "</testsuite>\n"


def _findings_under(section: Section, suite: str) -> list[Finding]:
    """Returns the findings whose first cell is in a suite, which may be one of several sessions."""
    cell_ids = {each.id for each in (*section.cells, *section.follow_ups) if each.cell.suite == suite}
    return [finding for finding in section.findings if finding.cells[0] in cell_ids]


def render(report: Report) -> Iterator[str]:
    """Yields the XML in pieces."""
    yield '<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="gpu-matrix">\n'
    for section in report.sections:
        for suite, rows in section.by_suite.items():
            name = f"{section.label}.{suite}" if section.label else suite
            cases = [*map(_case_of_finding, _findings_under(section, suite)), *map(_case_of_cell, rows)]
            yield from _suite(name, cases, text.describe_host(section.host))
    cases = [case for group in report.unchecked for case in _cases_of_unchecked(group)]
    cases += [_TestCase(problem[:LONGEST_NAME], "error", problem) for problem in report.run_problems]
    if cases:
        yield from _suite("could not test", cases, "")
    yield "</testsuites>\n"
