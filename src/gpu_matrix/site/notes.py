"""Tells gpu-matrix what it must know of a cell and must not journal. Each note is a letter, a text and a NUL.

A noxfile, tox or a conftest can bring in secrets that gpu-matrix's own environment lacks. Whatever may hold one is
noted, and journal/secret_search.py decides. Every Python of a cell loads this, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys

from .variables import NOTES

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

VARIABLE = b"V"
"""NAME=VALUE."""
COMMAND = b"C"
"""A command's words, a line for each."""
REPORT = b"R"
"""The path of a report that the suite's tools wrote."""
REPORT_PATTERN = b"P"
"""The same, as a pattern for `glob`."""
ENVIRONMENT = b"E"
"""The prefix of a Python that ran."""
_HINTS = (
    b"TOKEN SECRET PASS PW CRED KEY PRIVATE AUTH PAT COOKIE JWT BEARER SALT SIG WEBHOOK DSN CONN :// -P REDIS"
).split()

# Taken now, because tests replace these functions and variables.
_open, _write, _close, _putenv = os.open, os.write, os.close, os.putenv
_file = os.environ.get(NOTES)
_noted: set[bytes] = set()


def note(kind: bytes, *texts: bytes) -> None:
    """Appends those that are new, in one write. Outside a cell it does nothing."""
    new = [text for text in texts if kind + text not in _noted]
    if not _file or not new:
        return
    _noted.update(kind + text for text in new)
    try:
        descriptor = _open(_file, os.O_WRONLY | os.O_APPEND)
        try:
            _write(descriptor, b"".join(kind + text + b"\0" for text in new))
        finally:
            _close(descriptor)
    except OSError:
        return  # this process has outlived its cell, or the disk is full, which the log will show


def _may_hold_secret(text: bytes) -> bool:
    capitals = text.upper().replace(b"PATH", b"")
    return any(map(capitals.count, _HINTS))  # `in` is several times slower on bytes


def _entry(name: Any, value: Any) -> bytes:
    return os.fsencode(name) + b"=" + os.fsencode(value)


def note_program(command: Any, env: Mapping[Any, Any]) -> None:
    """Notes what a program is started with."""
    words = command if isinstance(command, (list, tuple)) else [command]
    line = b"\n".join(map(os.fsencode, words))
    if _may_hold_secret(line):
        note(COMMAND, line)
    note(VARIABLE, *filter(_may_hold_secret, map(_entry, env.keys(), env.values())))


def watch_variables() -> None:
    """Notes what this Python started with, and from now on each variable that it sets."""

    def putenv(name: Any, value: Any) -> None:
        _putenv(name, value)
        if _may_hold_secret(entry := _entry(name, value)):
            note(VARIABLE, entry)

    note(ENVIRONMENT, os.fsencode(sys.prefix))
    note_program(getattr(sys, "orig_argv", []), os.environb)
    os.putenv = putenv  # which os.environ calls
