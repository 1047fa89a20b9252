"""GitHub Actions: annotations, the step summary and step outputs, within GitHub's limits."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePath

from gpu_matrix.journal.records import Header
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.report import Report
from gpu_matrix.report import markdown, text
from gpu_matrix.report.terminal import say

MOST_ANNOTATIONS = 10
LONGEST_MESSAGE = 4096
LONGEST_PROPERTY = 250
MOST_SUMMARY_BYTES = 1 << 20
_CUT = "\n**Cut short at GitHub's size limit. The uploaded report has the rest.**\n"


def _escape(message: str) -> str:
    escaped = text.visible(message).replace("##[", "##\\[").replace("%", "%25").replace("\n", "%0A")
    if len(escaped) <= LONGEST_MESSAGE:
        return escaped
    start = escaped[: LONGEST_MESSAGE - len("...")]
    return re.sub(r"%.?$", "", start) + "..."  # never half of an escape


def _escape_property(value: str) -> str:
    return _escape(value[:LONGEST_PROPERTY]).replace(":", "%3A").replace(",", "%2C")


def _annotation(level: str, message: str, **properties: str) -> str:
    listed = ",".join(f"{name}={_escape_property(value)}" for name, value in properties.items())
    return f"::{level} {listed}::{_escape(message)}"


def _in_the_repository(file: str, header: Header) -> str | None:
    """Returns the file's path as GitHub wants it: from the root of the workspace that the run had."""
    if not header.folder or not header.workspace:
        return None if os.path.isabs(file) else file
    path = PurePath(os.path.normpath(os.path.join(header.folder, file)))
    return str(path.relative_to(header.workspace)) if path.is_relative_to(header.workspace) else None


def _annotation_of(level: str, finding: Finding, header: Header) -> str:
    properties = {"title": text.title(finding)}
    file, _, line = (finding.site or "").rpartition(":")
    if file and (path := _in_the_repository(file, header)):
        properties.update(file=path, line=line)
    lines = [*finding.explanation, finding.fix, finding.reproduce]
    return _annotation(level, "\n".join(filter(None, lines)), **properties)


def _within_the_limit(level: str, lines: list[str]) -> list[str]:
    if len(lines) <= MOST_ANNOTATIONS:
        return lines
    shown = lines[: MOST_ANNOTATIONS - 1]
    return [*shown, _annotation(level, f"{len(lines) - len(shown)} more are in the summary", title="gpu-matrix")]


def annotations(report: Report, *, with_known: bool) -> list[str]:
    """In GitHub Actions, returns an error for each finding and problem, and a notice for each known finding."""
    if not os.environ.get("GITHUB_ACTIONS"):
        return []
    errors = []
    notices = []
    for section, finding in report.findings:
        if finding.expected or (finding.accepted and not with_known):
            continue
        if finding.accepted:
            notices.append(_annotation_of("notice", finding, section.run.header))
        else:
            errors.append(_annotation_of("error", finding, section.run.header))
    errors += [_annotation("error", problem, title="gpu-matrix could not test") for problem in report.problems]
    return [*_within_the_limit("error", errors), *_within_the_limit("notice", notices)]


def _append_summary(report: Report, path: str) -> None:
    room = MOST_SUMMARY_BYTES - len(_CUT)
    with open(path, "ab") as file:
        for piece in markdown.render(report):
            encoded = piece.encode()
            if file.tell() + len(encoded) > room:
                if file.tell() <= room:
                    file.write(_CUT.encode())
                return
            file.write(encoded)


def publish(report: Report, its_annotations: Sequence[str]) -> None:
    """Prints the annotations and appends the summary, if we run in GitHub Actions."""
    try:
        for line in its_annotations:
            print(line, flush=True)
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            _append_summary(report, path)
    except OSError as error:
        say(f"gpu-matrix: cannot write GitHub's summary: {error.strerror}", error=True)


def set_output(name: str, value: str) -> None:
    """Sets an output of the step. `value` is one line."""
    if path := os.environ.get("GITHUB_OUTPUT"):
        with open(path, "a") as file:
            print(f"{name}={value}", file=file)
