"""Exit codes, and the errors that end a command. `cli.main` catches them once."""

import difflib
import signal
import textwrap
from collections.abc import Iterable
from enum import IntEnum


class ExitCode(IntEnum):
    """How a command ended, unless a signal ended it."""

    OK = 0
    FINDING = 1
    USAGE = 2
    COULD_NOT_TEST = 3


SIGNAL_BASE = 128
"""A command that signal N ends exits with this plus N, as in a shell."""
MOST_CHOICES_SHOWN = 30
WIDEST_CHOICES = 100


class GpuMatrixError(Exception):
    """Something kept gpu-matrix from doing its job. The message gives the cause and the next step."""

    exit_code: int = ExitCode.COULD_NOT_TEST


class UsageError(GpuMatrixError):
    """An argument or a file is wrong."""

    exit_code = ExitCode.USAGE


class HostError(GpuMatrixError):
    """This machine cannot run the tests."""


class CannotRun(GpuMatrixError):
    """The user's command could not be started. The exit code is a shell's."""

    def __init__(self, program: str, error: OSError) -> None:
        super().__init__(f"cannot run {program}: {error.strerror}")
        self.exit_code = 127 if isinstance(error, FileNotFoundError) else 126


class Cancelled(BaseException):
    """A signal ended the command. Like KeyboardInterrupt, this passes through `except Exception`."""

    def __init__(self, number: int) -> None:
        super().__init__(f"cancelled by {signal_name(number)}")
        self.exit_code = SIGNAL_BASE + number


def signal_name(number: int) -> str:
    """Name a signal, even one that Python has no name for."""
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def suggest(typed: str, choices: Iterable[str]) -> str:
    """Return the sentence that follows "unknown X": the nearest choice, or else the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(typed.lower()[:200], by_lower, n=1):
        return f"Perhaps you meant {by_lower[nearest[0]]!r}."
    names = list(by_lower.values())
    choices_shown = ", ".join(names[:MOST_CHOICES_SHOWN])
    shown = "\n    ".join(textwrap.wrap(choices_shown, WIDEST_CHOICES, break_long_words=False, break_on_hyphens=False))
    if len(names) > MOST_CHOICES_SHOWN:
        return f"Choose from: {shown}, ..."
    return f"Choose from: {shown}."
