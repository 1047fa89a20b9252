"""Picks the line of a failed command's output that gives the cause."""

from gpu_matrix.others.libraries import WRAPPERS_LINE

LONGEST_QUOTE = 300
_TRACEBACK = "Traceback (most recent call last):"


def _without_last_traceback(lines: list[str]) -> list[str]:
    """Takes the frames of a traceback off the end, if they are there."""
    end = len(lines)
    while end and lines[end - 1].startswith(" "):
        end -= 1
    if end and lines[end - 1] == _TRACEBACK:
        return lines[: end - 1]
    return lines


def cause_in(output: str) -> str:
    """Returns the last line that is not a launcher's news of its child's failure, or else the last line."""
    all_lines = output.strip().splitlines()
    lines = list(all_lines)
    while lines and WRAPPERS_LINE.match(lines[-1].strip()):
        lines = _without_last_traceback(lines[:-1])
    lines = lines or all_lines
    return lines[-1].strip()[:LONGEST_QUOTE] if lines else ""
