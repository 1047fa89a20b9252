"""Picks the line of a failed command's output that gives the cause."""

import itertools
import re

LONGEST_QUOTE = 300
_FRAME = re.compile(r'  File "(.+)", line (\d{1,9})')
_TRACEBACK = "Traceback (most recent call last):"
_WRAPPERS_LINE = re.compile(
    r"""
    (subprocess\.)?CalledProcessError\b | [\w.]*ChildFailedError\b | [\w.]*ProcessExitedException\b
    | g?make(\[\d+\])?: | nox\ > | srun:\ error: | ninja:\ build\ stopped
    | \S+:\ (exit|FAIL\ code)\ -?\d+ | evaluation\ failed | (mpirun|prterun|mpiexec)\ (detected|noticed)
    | Exit\ code: | Process\ name: | [-=*_ ]*$
    """,
    re.VERBOSE,
)
"""Matches the start of a line in which a launcher says only that what it launched has failed."""


def _without_last_traceback(lines: list[str]) -> list[str]:
    """Takes the frames of a traceback off the end, if they are there."""
    end = len(lines)
    while end and lines[end - 1].startswith(" "):
        end -= 1
    if end and lines[end - 1] == _TRACEBACK:
        return lines[: end - 1]
    return lines


def _without_launchers_news(output: str) -> list[str]:
    all_lines = output.strip().splitlines()
    lines = list(all_lines)
    while lines and _WRAPPERS_LINE.match(lines[-1].strip()):
        lines = _without_last_traceback(lines[:-1])
    return lines or all_lines


def traceback_in(output: str) -> list[tuple[str, int]]:
    """Returns the frames above the line that gives the cause, innermost first."""
    above = itertools.takewhile(lambda line: line.startswith(" "), reversed(_without_launchers_news(output)[:-1]))
    return [(frame[1], int(frame[2])) for frame in map(_FRAME.match, above) if frame]


def cause_in(output: str) -> str:
    """Returns the last line that is not a launcher's news of its child's failure, or else the last line."""
    lines = _without_launchers_news(output)
    return lines[-1].strip()[:LONGEST_QUOTE] if lines else ""
