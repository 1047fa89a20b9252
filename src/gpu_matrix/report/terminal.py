"""The summary at the end of a run, and the console that it is printed on."""

import contextlib
import os
import sys
from collections.abc import Iterable, Sequence

from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.report import CellReport, Report, Section
from gpu_matrix.report import brief, text
from gpu_matrix.vocabulary.wording import some

MOST_ROWS = 40
MOST_NAMES = 5
_STYLES = {"red": "1;31", "green": "1;32", "yellow": "33", "bold": "1", "dim": "2"}
_lines_said = 0
"""The brief summary makes room for what a run has already printed."""


def say(line: object = "", style: str = "", *, error: bool = False) -> None:
    """Prints a line safely, as every line of ours is printed. A reader that has gone away does not stop the run."""
    global _lines_said
    _lines_said += 1
    stream = sys.stderr if error else sys.stdout
    shown = text.for_terminal(line)
    if style and stream.isatty() and not os.environ.get("NO_COLOR"):
        shown = f"\x1b[{_STYLES[style]}m{shown}\x1b[0m"
    try:
        print(shown, file=stream, flush=True)
    except OSError:
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def columns(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    """Returns a table's lines, with its columns lined up."""
    table = [[text.one_line(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def _style(row: CellReport) -> str:
    if any(not finding.accepted for finding in row.findings):
        return "red"
    if row.findings or row.status == "passed":
        return ""
    return "yellow"


def _print_grid(section: Section, suite: str, rows: list[CellReport]) -> None:
    counts = section.contexts(suite)
    say()
    say(f"{text.one_line(suite)}: {counts['graphics']} GL and {counts['cuda']} CUDA contexts seen", "bold")
    shown = text.most_notable(rows, MOST_ROWS)
    table = [["cell", "mask", *text.places(section.host).values(), "status"]]
    for row in shown:
        marks = [mark or "." for mark in text.marks(section.host, row)]
        table.append([row.id, text.short_mask(row.cell.mask), *marks, row.status])
    heading, *lines = columns(table, "  ")
    say(heading, "dim")
    for row, line in zip(shown, lines, strict=True):
        say(line, _style(row))
    if len(rows) > len(shown):
        say(f"  and {len(rows) - len(shown)} more cells", "dim")


def _print_finding(section: Section, finding: Finding) -> None:
    say()
    say(text.one_line(text.title(finding, section.label)), "yellow" if finding.accepted else "red")
    for sentence in finding.explanation:
        say(f"  {text.one_line(sentence)}")
    for line in columns(text.value_table(finding), "    "):
        say(line)
    if finding.expected:
        return
    for heading, value in text.details(finding, MOST_NAMES).items():
        say(f"  {heading}: {text.one_line(value)}")
    say(f"  reproduce: {text.one_line(finding.reproduce)}")


def print_brief_summary(report: Report, folder: os.PathLike[str], lines_to_come: int) -> None:
    """Prints the result, and what to do about it."""
    for line in brief.summary(report, folder, lines_to_come + (0 if sys.stdout.isatty() else _lines_said)):
        say(*line)


def print_full_summary(report: Report, folder: os.PathLike[str]) -> None:
    """Prints the grids, the findings, what else there is to know, and the headline."""
    for section in report.sections:
        host = text.describe_host(section.host)
        say()
        say(f"{section.label}: {host}" if section.label else host, "bold")
        for suite, rows in section.by_suite.items():
            _print_grid(section, suite, rows)
    say(f"  {text.LEGEND}", "dim")
    for section, finding in report.findings:
        _print_finding(section, finding)
    say()
    for earlier in report.fixed:
        say(text.one_line(f"fixed: {text.name_of_earlier(earlier, MOST_NAMES)}"), "green")
    for earlier in report.not_checked:
        say(text.one_line(f"not checked: {text.name_of_earlier(earlier, MOST_NAMES)}"), "yellow")
    if report.prunable:
        names = some(list(map(text.name_of_entry, report.prunable)), MOST_NAMES)
        say(text.one_line(text.how_to_prune(folder) + names), "green")
    for change in report.host_changes:
        say(f"host: {change}")
    for note in report.notes:
        say(f"note: {note}")
    for group in report.unchecked:
        say(text.one_line(group.heading), "" if group.known_reason else "yellow")
        for name in group.tests:
            say(f"  {text.one_line(name)}")
    for problem in report.run_problems:
        say(f"could not test: {problem}", "yellow")
    if command := text.how_to_accept(report, folder):
        say(f"{text.TO_ACCEPT} {command}")
    say(
        f"{text.headline(report)} Report: {os.path.join(folder, 'report.html')}", "red" if report.exit_code else "green"
    )
