"""Leaves the suite's own reports, such as its JUnit and coverage files, as a plain run would.

Every cell writes them where it was told to, so that a command's later steps find them. What a suite's first cell wrote
is then put back. site/reports.py says which files those are.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpu_matrix.launch.launcher import Invocation
from gpu_matrix.plan.cell import Cell, slug
from gpu_matrix.run import kept_state
from gpu_matrix.site.variables import SHARED, SPARES_REPORTS
from gpu_matrix.vocabulary.terms import Environment

LARGEST_REPORT = 256 << 20
_LIST = "reports.json"
_XML_PATH = re.compile(r"(?<![^\s=:'\"<>;])[^\s=:'\"<>;]+\.xml\b")
_XML_REPORT = re.compile(rb"<(testsuite|coverage)")


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= LARGEST_REPORT:
            return path.read_bytes()
    return None


def _named_files(invocation: Invocation) -> dict[Path, int]:
    """Returns the XML files that a command or its variables name, each with the time of its last change."""
    times = {}
    for name in _XML_PATH.findall(" ".join([*invocation.command, *invocation.env.values()])):
        with contextlib.suppress(OSError):
            times[invocation.folder / name] = (invocation.folder / name).stat().st_ctime_ns
    return times


def _named_reports(invocation: Invocation, before: dict[Path, int]) -> Iterator[str]:
    """A runner that is not Python, such as CTest, makes no notes. Its report is a named file that has changed."""
    for path, time in _named_files(invocation).items():
        if time != before.get(path) and _XML_REPORT.search(_read(path) or b""):
            yield str(path)


class UserReports:
    """Hears of each cell's start and end."""

    def __init__(self, out: Path) -> None:
        self._shared = kept_state.folder_for(out)
        self._copies = self._shared / ".copies"
        """Holds what is kept, while cells may overwrite it, in case we are killed."""
        self._first_cells: dict[str, str] = {}
        self._running: dict[str, dict[Path, int]] = {}
        """For each running cell, its named files as it found them."""
        self._kept: dict[Path, bytes] = {}
        self._overwritten: set[Path] = set()

    def plan(self, cells: Iterable[Cell]) -> None:
        """Chooses each suite's first cell. If that ran before the run was resumed, its reports are kept as they are."""
        for cell in sorted(cells, key=lambda cell: not cell.control):
            if not cell.not_covered and not cell.follow_up:
                self._first_cells.setdefault(cell.suite, cell.id)
        listed: list[Path] = []
        for suite in self._first_cells:
            with contextlib.suppress(OSError, ValueError):
                listed += map(Path, json.loads((self._folder_of(suite) / _LIST).read_bytes()))
        self._keep(map(str, listed))
        for path in listed:
            if (content := _read(self._copy_of(path))) is not None:
                self._kept[path] = content
                self._overwritten.add(path)

    def begin(self, cell: Cell, invocation: Invocation) -> Environment:
        """Returns the variables that tell a cell its part."""
        self._running[cell.id] = _named_files(invocation)
        variables = {SHARED: str(self._folder_of(cell.suite))}
        if not self.is_first(cell):
            variables[SPARES_REPORTS] = "1"
            if not self._copies.exists():
                self._save_copies()
        return variables

    def end(self, cell: Cell, invocation: Invocation, noted: Iterable[str]) -> None:
        """Keeps a first cell's reports, and puts back any that others changed, once no cell can be reading them."""
        written = [*noted, *_named_reports(invocation, self._running.pop(cell.id))]
        if not self.is_first(cell):
            self._overwritten.update(map(Path, written))
        elif paths := self._keep(written):
            folder = self._folder_of(cell.suite)
            with contextlib.suppress(OSError):  # only a resumed run would miss it
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                (folder / _LIST).write_text(json.dumps(paths))
            if self._running:
                self._save_copies()
        if not self._running:
            self._put_back()

    def is_first(self, cell: Cell) -> bool:
        """Returns whether a cell is the one whose reports are kept."""
        return self._first_cells.get(cell.suite) == cell.id

    def _folder_of(self, suite: str) -> Path:
        return self._shared / slug(suite)

    def _copy_of(self, path: Path) -> Path:
        return self._copies / hashlib.sha256(os.fsencode(path)).hexdigest()

    def _save_copies(self) -> None:
        with contextlib.suppress(OSError):  # only a resumed run would miss them
            for path, content in self._kept.items():
                self._copies.mkdir(mode=0o700, parents=True, exist_ok=True)
                draft = self._copies / "draft"
                draft.write_bytes(content)
                draft.replace(self._copy_of(path))

    def _keep(self, paths: Iterable[str]) -> list[str]:
        """Returns those that are files."""
        found = {Path(path): content for path in paths if (content := _read(Path(path))) is not None}
        self._kept |= found
        return list(map(str, found))

    def _put_back(self) -> None:
        """A file that something else has changed, and no cell, stays as it is."""
        overwritten, self._overwritten = self._overwritten, set()
        for path, content in self._kept.items():
            if (path in overwritten or not path.exists()) and _read(path) != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        shutil.rmtree(self._copies, ignore_errors=True)
