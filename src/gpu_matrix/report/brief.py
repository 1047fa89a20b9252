"""What a run prints unless it is --verbose: the result, and what to do about it."""

import os
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.report import Report, UncheckedGroup
from gpu_matrix.report import text
from gpu_matrix.report.causes import CauseEntry, by_cause
from gpu_matrix.vocabulary.wording import counted, some

WIDTH = 200
MOST_LINES_IF_PASSED = 5
MOST_LINES_IF_FAILED = 16
MOST_LINES_OF_A_FINDING = 11
"""That leaves room for the result, how to accept it, a note, and a line that the run printed on its way."""
MOST_LINES_OF_A_PART = 3
MOST_NAMES = 5
_END_OF_SENTENCE = re.compile(r"(?<=[.?;]) ")
_SHELL_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")


class Line(NamedTuple):
    text: str
    style: str = ""


def _clipped(line: str) -> str:
    line = text.one_line(line)
    return line if len(line) <= WIDTH else f"{line[: WIDTH - len('...')]}..."


def _filled(start: str, words: Sequence[str], gap: str, line_end: str) -> list[str]:
    """Returns lines that split no word, so that each can be copied or searched for."""
    lines = [start + words[0]]
    for word in words[1:]:
        if len(lines[-1] + gap + word + line_end) <= WIDTH:
            lines[-1] += gap + word
        else:
            lines[-1] += line_end
            lines.append(f"    {word}")
    return lines


def _wrapped(line: str, most_lines: int = sys.maxsize) -> list[str]:
    """Breaks between sentences if it can, so that a command in one stays whole."""
    line = text.one_line(line)
    lines = _filled("", _END_OF_SENTENCE.split(line), " ", "")
    if len(lines) <= most_lines and max(map(len, lines)) <= WIDTH:
        return lines
    return textwrap.wrap(line, WIDTH, subsequent_indent="    ", break_on_hyphens=False, max_lines=most_lines)


def _naming(start: str, names: Sequence[str]) -> str:
    """Returns one line, with as many of the names as fit."""
    lines = (text.one_line(start + some(names, most)) for most in range(MOST_NAMES, 0, -1))
    return next((line for line in lines if len(line) <= WIDTH), _clipped(start + some(names, 1)))


def _reproduce(finding: Finding) -> list[str]:
    """Prefers a command that fits one line, even if it runs only the first test."""
    start = "  reproduce: "
    commands = [text.one_line(command) for command in (finding.reproduce, *finding.shorter_commands)]
    ways = [[start + command] for command in commands[:2]]
    ways += [_filled(start, _SHELL_WORD.findall(command), " ", " \\") for command in commands]
    fitting = (lines for lines in ways if len(lines) <= MOST_LINES_OF_A_PART and max(map(len, lines)) <= WIDTH)
    return next(fitting, [f"{start}the command is too long to show here, and is in the report"])


def _finding(cause: CauseEntry) -> list[Line]:
    finding = cause.example
    ending = [_clipped(f"  where: {finding.where}")] if finding.where else []
    if cause.tests:
        ending.append(_naming("  tests: ", cause.tests))
    if cause.new_tests and cause.new_tests != cause.tests:
        ending.append(_naming("  new in: ", cause.new_tests))
    if finding.fix:
        ending += _wrapped(f"  fix: {finding.fix}", MOST_LINES_OF_A_PART)
    ending += _reproduce(finding)

    room = MOST_LINES_OF_A_FINDING - 1 - len(ending)
    sentences = [line for sentence in finding.explanation for line in _wrapped(f"  {sentence}", 2)]
    if len(sentences) > room:
        sentences = _wrapped(f"  {' '.join(finding.explanation)}", room)
    title = _clipped(text.title(finding, ", ".join(cause.hosts), cause.suites))
    return [Line(title, "red"), *map(Line, [*sentences, *ending])]


def _unchecked(group: UncheckedGroup) -> Iterator[Line]:
    yield from (Line(line, "yellow") for line in _wrapped(group.heading))
    if group.tests:
        yield from map(Line, map(_clipped, _filled("    ", list(map(text.one_line, group.tests)), ", ", ",")))


def _what_was_checked(report: Report) -> str:
    tests = {name for section in report.sections for name in section.checked}
    commands = sum(not test for _, test in tests)
    counts = {"test": len(tests) - commands, "command": commands}
    checked = " and ".join(counted(count, noun) for noun, count in counts.items() if count) or "no test"
    ran = [each.cell for section in report.sections for each in section.cells if each.column.seconds]
    masks = {cell.mask or "" for cell in ran if not cell.control}
    under = f"under {counted(len(masks), 'mask')}" if masks else "with no mask"
    hosts = list(dict.fromkeys(text.describe_host(section.host) for section in report.sections))
    where = f"a {hosts[0]}" if len(hosts) == 1 else counted(len(report.sections), "host")
    return _clipped(f"Checked {checked} {under} on {where}")


def _notes(report: Report, folder: os.PathLike[str]) -> Iterator[Line]:
    """Yields what does not change the verdict, a line each, with the most pressing first."""
    yield from (Line(_clipped(f"note: {note}"), "yellow") for note in report.likely_faults)
    if report.prunable:
        yield Line(_naming(text.how_to_prune(folder), list(map(text.name_of_entry, report.prunable))), "green")
    for start, faults in {"fixed: ": report.fixed, "not checked where it had failed: ": report.not_checked}.items():
        if faults:
            yield Line(_naming(start, [text.name_of_earlier(fault, 3) for fault in faults]))
    known = [group for group in report.unchecked if group.known_reason]
    if names := [name for group in known for name in group.tests or [f"the command of {group.suite}"]]:
        lines = _filled("unchecked, and known: ", list(map(text.one_line, names)), ", ", ",")
        yield Line(_clipped(lines[0]) if len(lines) == 1 else _naming("unchecked, and known: ", names))
    if report.host_changes:
        yield Line(_naming("host: ", report.host_changes))
    yield from (Line(_clipped(f"note: {note}")) for note, weight in report.notes.items() if weight == "warning")
    for seed in dict.fromkeys(section.run.header.seed for section in report.sections if section.run.header.seed):
        yield Line(_clipped(f"To draw the same random masks again, add --seed {seed}"))


def _problems(report: Report) -> list[Line]:
    """Returns what fails the run and is no finding."""
    lines = [line for group in report.unchecked if not group.known_reason for line in _unchecked(group)]
    for problem in report.run_problems:
        lines += (Line(line, "yellow") for line in _wrapped(f"could not test: {problem}"))
    return lines


def _result(report: Report, folder: os.PathLike[str], notes_left_out: int = 0) -> list[Line]:
    """Returns as many lines whatever the number of notes."""
    where = f"Report: {os.path.join(folder, 'report.html')}"
    headline = [f"{text.result(report)} {where}"]
    if len(headline[0]) > WIDTH - len(" (with 1000 more notes)"):
        headline = [text.result(report), where]
    if notes_left_out:
        headline[-1] += f" (with {counted(notes_left_out, 'more note')})"
    lines = [Line(_clipped(line), "red" if report.exit_code else "green") for line in headline]
    if report.sections:
        lines.append(Line(_what_was_checked(report)))
    if command := text.how_to_accept(report, folder):
        lines.append(Line(_clipped(f"{text.TO_ACCEPT} {command}")))
    return lines


def summary(report: Report, folder: os.PathLike[str], lines_used: int) -> list[Line]:
    """Returns the lines. What fails the run is never left out, and notes get the room that is left."""
    findings = [_finding(cause) for cause in by_cause(report) if not cause.example.accepted]
    problems = _problems(report)
    notes = list(_notes(report, folder))

    most_lines = MOST_LINES_IF_FAILED if report.exit_code else MOST_LINES_IF_PASSED
    room = max(0, most_lines - lines_used - len(_result(report, folder)) - len(problems) - sum(map(len, findings)))
    if len(findings) > 1 or problems:  # such a run is long in any case
        room = max(room, len(report.likely_faults) + MOST_NAMES)
    result = _result(report, folder, len(notes[room:]))

    if len(findings) == 1:  # it ends on what to do
        return [*result, *notes[:room], *problems, *findings[0]]
    # Above several findings, the result would scroll away.
    spaced = [line for finding in findings for line in (*finding, Line(""))]
    return [*spaced, *notes[:room], *problems, *result]
