"""Tells apart tests that have one id in several sessions of a cell, as in two tox environments or two packages.

The second is "ID (run 2)", so that neither hides the other's outcome. A repeat, or another rank of one job, is no
second test: whether it runs, and which comes first, differs from cell to cell.
"""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import json
import os
import sys
import time
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .running import running
from .variables import SHARED

_SET_BY_SHELLS = ("_", "SHLVL", "OLDPWD")


def _digest(*values: object) -> int:
    """Arguments and variables may hold secrets, so they are not written down."""
    return zlib.crc32(ascii(values).encode())


def this_session(arguments: Iterable[object], *, reruns_failures: bool = False) -> dict[str, Any]:
    """Describes a session that starts now, in values that JSON and xdist can carry."""
    place = _digest(os.path.realpath("/proc/self/cwd"), sys.prefix)  # getcwd() fails in a removed folder
    command = _digest(place, *map(str, arguments))
    variables = sorted(item for item in os.environ.items() if item[0] not in _SET_BY_SHELLS)
    return {
        "key": f"{time.monotonic_ns():020}-{os.getpid()}",
        "began": running.began,
        "place": place,
        "command": command,
        "setting": _digest(command, variables),
        "reruns_failures": reruns_failures,
    }


def _with_number(name: str, number: int) -> str:
    return name if number == 1 else f"{name} (run {number})"


class RunNumbers:
    """The ids of one session's tests. Each session of a cell leaves a file for those that follow."""

    def __init__(self, session: dict[str, Any]) -> None:
        self.session = session
        self._folder = Path(f"{running.events_file}.sessions")
        self._file = self._folder / f"{session['key']}.json"
        self._numbers: dict[str, int] = {}
        self._highest = 1

    def of_test(self, test: str) -> str:
        """Takes the runner's own id."""
        return _with_number(test, self._numbers.get(test, 1))

    def of_fixture(self, scope: str) -> str:
        """Returns the scope of this session's own instance of a shared fixture."""
        return _with_number(scope, self._highest)

    def settle(self, tests: Iterable[str]) -> None:
        """Takes all that was collected, whatever the cell leaves out. Under xdist, the first to come decides."""
        with contextlib.suppress(OSError):  # a test runner that cannot write there still runs
            self._folder.mkdir(exist_ok=True)
            with open(self._folder / "lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if self._file.exists():
                    self._numbers = _read(self._file)["numbers"]
                else:
                    self._numbers = self._choose_numbers(tests)
                    _write(self._file, {**self.session, "collected": time.monotonic(), "numbers": self._numbers})
                    self._tell_other_cells()
        self._highest = max(self._numbers.values(), default=1)

    def _goes_with(self, earlier: dict[str, Any]) -> bool:
        """Returns whether this session started beside the earlier one, or repeats it."""
        if earlier["place"] != self.session["place"]:
            return False
        started_beside_it = self.session["began"] < earlier["collected"]
        return bool(
            started_beside_it or self.session["reruns_failures"] or earlier["setting"] == self.session["setting"]
        )

    def _choose_numbers(self, tests: Iterable[str]) -> dict[str, int]:
        earlier = [_read(file) for file in sorted(self._folder.glob("*.json"))]
        inherited: dict[str, int] = {}
        for session in filter(self._goes_with, earlier):
            inherited.update(session["numbers"])
        shared = self._shared_file()
        usual = _read(shared) if shared and shared.exists() else {}
        numbers = {}
        for test in tests:
            taken = {session["numbers"].get(test) for session in earlier}
            choices = itertools.chain([usual.get(test, 1)], itertools.count(1))
            numbers[test] = inherited.get(test) or next(number for number in choices if number not in taken)
        return numbers

    def _shared_file(self) -> Path | None:
        """Keeps a command's numbers alike in cells where sessions come in another order, as under `tox -p`."""
        return Path(os.environ[SHARED], f"ids-{self.session['command']}.json") if SHARED in os.environ else None

    def _tell_other_cells(self) -> None:
        shared = self._shared_file()
        if shared and not shared.exists():
            shared.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _write(shared, {test: number for test, number in self._numbers.items() if number > 1})


def _read(file: Path) -> Any:
    return json.loads(file.read_text())


def _write(file: Path, value: object) -> None:
    """No reader meets half a file."""
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(value))
    draft.replace(file)
