"""What a run's cells may have read, beyond the code that its header has a digest of: data, and their own Pythons.

Neither can be known beforehand. A file is data only if the run did not write it, and only a cell can tell which
environment nox, tox or a script gave it.
"""

import contextlib
import os
import stat
import time
from pathlib import Path

from gpu_matrix.config.loading import Config
from gpu_matrix.launch.running_cell import RunningCell
from gpu_matrix.prepare.environments import environments_in_use
from gpu_matrix.prepare.local_sources import data_files, packages_fingerprint
from gpu_matrix.run import kept_state
from gpu_matrix.site.notes import ENVIRONMENT

LONGEST_AFTERLIFE_SECONDS = 4
"""How long after `mark_cells_alive` a killed run's cells may still be writing."""


def _being_written() -> set[str]:
    """Returns the files that our session's processes have open for writing, as `tee -a` has our output."""
    files = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            descriptors = (process / "fd").iterdir() if os.getsid(int(process.name)) == os.getsid(0) else ()
            for descriptor in descriptors:
                with contextlib.suppress(OSError):
                    if descriptor.lstat().st_mode & stat.S_IWUSR:
                        files.add(os.readlink(descriptor))
    return files


def _version(status: os.stat_result | None) -> tuple[int, int] | None:
    """An empty file is a marker or a lock, and holds no more data than a missing one."""
    return (status.st_size, status.st_mtime_ns) if status and status.st_size else None


class Inputs:
    """Keeps a record of them in the cache. While cells run, that file's time is kept a little in the future."""

    def __init__(self, out: Path, config: Config) -> None:
        self._record = kept_state.folder_for(out) / ".inputs"
        self._config = config
        self._started_ns = time.time_ns()
        self._suites_seen: set[str] = set()
        self._in_the_header = set(map(str, environments_in_use()))
        self._packages: dict[str, str] = {}
        """By environment."""

    def _data(self) -> dict[str, os.stat_result | None]:
        """Returns None for a file that has been written since this run started, or is being written."""
        logs = _being_written()
        files = {}
        for file, status in data_files(self._config):
            is_data = status.st_ctime_ns < self._started_ns and os.path.realpath(file) not in logs
            files[str(file)] = status if is_data else None
        return files

    def find_change(self) -> str | None:
        """Names something that has changed since the last record. The suites must have been prepared again."""
        record: tuple[dict[str, os.stat_result | None], dict[str, str]] | None = kept_state.load(self._record)
        if record is None:
            return None
        files, packages = record
        for environment, fingerprint in packages.items():
            if packages_fingerprint(Path(environment), self._config.folder) != fingerprint:
                return f"a package in {environment}"
        for name, before in files.items():
            if before and _version(before) != _version(os.stat(name) if os.path.exists(name) else None):
                return name
        last_cell_ended = self._record.stat().st_mtime_ns
        for name, status in self._data().items():
            if status and _version(status) and name not in files and status.st_ctime_ns >= last_cell_ended:
                return name
        self._packages = packages
        return None

    def add(self, ended: RunningCell) -> None:
        """Takes a cell's environments. The record is saved early too, in case we are killed."""
        environments = set(ended.noted[ENVIRONMENT]) - self._in_the_header - self._packages.keys()
        for environment in filter(os.path.isdir, environments):
            self._packages[environment] = packages_fingerprint(Path(environment), self._config.folder)
        if ended.launch.cell.suite not in self._suites_seen:
            self._suites_seen.add(ended.launch.cell.suite)
            self.save()
            self.mark_cells_alive()

    def mark_cells_alive(self) -> None:
        """If we are killed, a file that has appeared by now will not count as new data."""
        soon = time.time() + LONGEST_AFTERLIFE_SECONDS
        with contextlib.suppress(OSError):
            os.utime(self._record, (soon, soon))

    def save(self) -> None:
        """Replaces the record."""
        kept_state.save(self._record, (self._data(), self._packages))
