"""Exit codes, and the errors that end a command. `cli.main` catches them once."""

import difflib
import signal
from collections.abc import Iterable
from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FINDING = 1
    USAGE = 2
    COULD_NOT_TEST = 3


SIGNAL_BASE = 128


class GpuMatrixError(Exception):
    """Something kept gpu-matrix from doing its job. The message gives the cause and the next step."""

    exit_code: int = ExitCode.COULD_NOT_TEST


class UsageError(GpuMatrixError):
    """Bad arguments or a bad file."""

    exit_code = ExitCode.USAGE


class HostError(GpuMatrixError):
    """This machine cannot run the tests."""


class Cancelled(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(f"cancelled by {signal_name(number)}")
        self.exit_code = SIGNAL_BASE + number


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def suggest(typed: str, choices: Iterable[str]) -> str:
    """The sentence that follows "unknown X": the nearest choice, or else the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(typed.lower()[:200], by_lower, n=1):
        return f"Perhaps you meant {by_lower[nearest[0]]!r}."
    names = list(by_lower.values())
    return f"Choose from: {', '.join(names[:30])}{', ...' if names[30:] else '.'}"
