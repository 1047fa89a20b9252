"""Leaves the suite's own reports, such as its JUnit and coverage files, as a plain run would.

Every cell writes them where it was told to, so that a command's later steps find them. What a suite's first cell wrote
is then put back. site/reports.py says which files those are.
"""

import contextlib
import glob
import re
from collections.abc import Iterable
from pathlib import Path

from gpu_matrix.launch.launcher import Invocation, Launch
from gpu_matrix.launch.running_cell import RunningCell
from gpu_matrix.plan.cell import Cell, slug
from gpu_matrix.run import kept_state
from gpu_matrix.site.notes import REPORT, REPORT_PATTERN
from gpu_matrix.site.variables import SHARED, SPARES_REPORTS
from gpu_matrix.vocabulary.terms import Environment

LARGEST_REPORT = 256 << 20
_XML_PATH = re.compile(r"(?<![^\s=:'\"<>;])[^\s=:'\"<>;]+\.xml\b")
_XML_REPORT = re.compile(rb"<(testsuite|coverage)")


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= LARGEST_REPORT:
            return path.read_bytes()
    return None


def _named_files(invocation: Invocation) -> dict[Path, int]:
    """Returns the XML files that a command or its variables name, each with the time of its last change."""
    if ".xml" not in invocation.text:
        return {}
    times = {}
    for name in _XML_PATH.findall(invocation.text):
        with contextlib.suppress(OSError):
            times[invocation.folder / name] = (invocation.folder / name).stat().st_ctime_ns
    return times


def _written_by(ended: RunningCell, named_before: dict[Path, int]) -> list[Path]:
    noted = ended.noted[REPORT] + [name for pattern in ended.noted[REPORT_PATTERN] for name in glob.glob(pattern)]
    paths = [path for path in map(Path, noted) if ended.folder.name not in path.parts and path.suffix != ".pyc"]
    # Most runners that are not Python make no notes. Their report is a named file that has changed.
    for path, time in _named_files(ended.launch.invocation).items():
        if time != named_before.get(path) and _XML_REPORT.search(_read(path) or b""):
            paths.append(path)
    return paths


class UserReports:
    """Hears of each cell's start and end. Until `close`, the cache has a copy of the reports in case we are killed."""

    def __init__(self, out: Path, cells: Iterable[Cell]) -> None:
        """If a suite's first cell ran before the run was resumed, its reports are kept as they are."""
        self._first_cells: dict[str, str] = {}
        for cell in sorted(cells, key=lambda cell: not cell.control):
            if not cell.not_covered and not cell.follow_up:
                self._first_cells.setdefault(cell.suite, cell.id)
        self._running: dict[str, dict[Path, int]] = {}
        """For each running cell, its named files as it found them."""
        self._record = kept_state.folder_for(out) / ".reports"
        self._kept: dict[Path, bytes | None] = kept_state.load(self._record) or {}
        self._overwritten = set(self._kept)
        self._put_back()
        self._keep(list(self._kept))

    def is_first(self, cell: Cell) -> bool:
        """Returns whether a cell is the one whose reports are kept."""
        return self._first_cells.get(cell.suite) == cell.id

    def begin(self, launch: Launch) -> Environment:
        """Returns the variables that tell a cell its part."""
        self._running[launch.cell.id] = _named_files(launch.invocation)
        variables = {SHARED: str(self._record.with_name(slug(launch.cell.suite)))}
        if not self.is_first(launch.cell):
            variables[SPARES_REPORTS] = "1"
        return variables

    def end(self, ended: RunningCell) -> None:
        """Keeps a first cell's reports, and puts back any that others changed, once no cell can be reading them."""
        written = _written_by(ended, self._running.pop(ended.launch.cell.id))
        if self.is_first(ended.launch.cell):
            self._keep(written)
        else:
            self._overwritten.update(written)
        if not self._running:
            self._put_back()

    def close(self) -> None:
        """Leaves only the reports' names in the cache."""
        if self._kept:
            kept_state.save(self._record, dict.fromkeys(self._kept))

    def _keep(self, paths: list[Path]) -> None:
        if found := {path: content for path in paths if (content := _read(path)) is not None}:
            self._kept |= found
            kept_state.save(self._record, self._kept)

    def _put_back(self) -> None:
        """A file that something else has changed, and no cell, stays as it is."""
        overwritten, self._overwritten = self._overwritten, set()
        for path, content in self._kept.items():
            if content is not None and (path in overwritten or not path.exists()) and _read(path) != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
