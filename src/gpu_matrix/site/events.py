"""The one writer of events from Python. journal/events.py is their schema."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import sys
from types import SimpleNamespace

from .running import running

MOST_FRAMES_OF_A_FAILURE = 30
LONGEST_MESSAGE = 2000
"""How much is kept of the reason that a test failed or was skipped."""
TESTS_IN_AN_EVENT = 200
_KEEPER = b"(gpu-matrix-keep"
"""The kernel cuts its name short."""
_LOST_EVENTS_MODE = stat.S_ISVTX | stat.S_IRUSR | stat.S_IWUSR
"""The sticky bit says that an event was lost. Setting it needs no disk space and no descriptor."""

# Taken now, because tests replace these functions and the file system with them.
_real = SimpleNamespace(
    dumps=json.dumps, getpid=os.getpid, open=os.open, write=os.write, close=os.close, chmod=os.chmod
)


def _append(file: str, line: bytes) -> bool:
    try:
        # Not kept open: a program may close descriptors that it does not know, or count them.
        descriptor = _real.open(file, os.O_WRONLY | os.O_APPEND)
        try:
            return bool(_real.write(descriptor, line) == len(line))
        finally:
            _real.close(descriptor)
    except OSError:
        return False


def record(event: str, **members: object) -> None:
    """Appends an event in one write, so that processes never interleave. Outside a cell it does nothing."""
    if not running.events_file:
        return
    members = {"event": event, "pid": _real.getpid(), "test": running.test, "scope": running.scope, **members}
    line = _real.dumps({name: value for name, value in members.items() if value is not None})
    if not _append(running.events_file, f"{line}\n".encode()):
        with contextlib.suppress(OSError):  # the file is gone if this process has outlived its cell
            _real.chmod(running.events_file, _LOST_EVENTS_MODE)


def naming_python(message: str) -> str:
    """Adds which Python lacked a module. Behind nox, tox or a script, only this process knows."""
    if "No module named" in message:
        return f"{message} (the Python was {sys.executable})"
    return message


def _launchers() -> list[int]:
    """Returns the ids of the processes between this one and the cell's keeper, nearest first."""
    pids = []
    pid = os.getppid()
    with contextlib.suppress(OSError):
        while pid > 1:
            with open(f"/proc/{pid}/stat", "rb") as file:
                start, _, rest = file.read().rpartition(b")")
            if start.endswith(_KEEPER):
                break
            pids.append(pid)
            pid = int(rest.split()[1])
    return pids


def record_session(runner: str, *, is_the_program: bool) -> None:
    """Announces the suite's test runner. `is_the_program` says that its process ends when it does."""
    launchers = _launchers()
    record(
        "pytest", runner=runner, launchers=[os.getpid(), *launchers], is_the_command=is_the_program and not launchers
    )


def record_selected(tests: list[str], left_out: int, found: set[str]) -> None:
    """Announces the tests that are to run, in lines of a size that any reader takes."""
    record("selected", tests=tests[:TESTS_IN_AN_EVENT], left_out=left_out, found=sorted(found))
    for start in range(TESTS_IN_AN_EVENT, len(tests), TESTS_IN_AN_EVENT):
        record("selected", tests=tests[start : start + TESTS_IN_AN_EVENT])
