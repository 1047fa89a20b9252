"""Reads a file of events while it is written, and keeps it small however long that goes on."""

import os
import stat
from pathlib import Path
from typing import BinaryIO

from gpu_matrix.journal.events import Event, Gap
from gpu_matrix.journal.observation import EVENTS_LOST, parse_events

LARGEST_FILE_BYTES = 1 << 20
MOST_BYTES_AT_ONCE = 1 << 22


def _whole_lines(file: BinaryIO) -> list[bytes]:
    lines = file.readlines(MOST_BYTES_AT_ONCE)
    if lines and not lines[-1].endswith(b"\n"):  # it is still being written
        file.seek(-len(lines.pop()), os.SEEK_CUR)
    return lines


def _read_on(file: BinaryIO) -> list[Event]:
    events = list(parse_events(_whole_lines(file)))
    mode = os.fstat(file.fileno()).st_mode
    if mode & stat.S_ISVTX:  # a writer's sign that it could not append
        os.fchmod(file.fileno(), mode & ~stat.S_ISVTX)
        events.append(Gap(reason=EVENTS_LOST))
    return events


class EventTail:
    """Owns the file. Writers open it by name for each event, so a new one can take its place at any time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_behind = False
        self._current: BinaryIO = path.open("xb+")
        self._replaced: BinaryIO | None = None
        """The file before. A writer may have opened it just as it was replaced."""

    def read(self) -> list[Event]:
        """Returns the events that have come since the last call, or the first of them if it `is_behind` afterwards."""
        events = []
        for file in filter(None, (self._replaced, self._current)):
            start = file.tell()
            events += _read_on(file)
            self.is_behind = file.tell() - start >= MOST_BYTES_AT_ONCE // 2
            if self.is_behind:
                return events
        status = os.fstat(self._current.fileno())
        if not status.st_nlink:
            self._replace()
            events.append(Gap(reason=f"something removed {self.path}"))
        elif status.st_size > LARGEST_FILE_BYTES:
            self._replace()
        return events

    def _replace(self) -> None:
        draft = self.path.with_suffix(".next")
        try:
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            fresh = draft.open("wb+")
            draft.replace(self.path)
        except OSError:
            return  # the writers will say if they lose anything
        if self._replaced:
            self._replaced.close()
        self._replaced = self._current
        self._current = fresh


class BorrowedTail:
    """Reads what is added from now on to an outer gpu-matrix's file, and changes nothing in it."""

    def __init__(self, path: Path, test: str | None) -> None:
        """Other tests may be writing to the file too, so only the events of this one are read."""
        self.path = path
        self.is_behind = False
        self._test = test
        self._file: BinaryIO = path.open("rb")
        self._file.seek(0, os.SEEK_END)

    def read(self) -> list[Event]:
        """Returns the events that have come since the last call, or the first of them if it `is_behind` afterwards."""
        was_replaced = self.path.exists() and not os.path.samestat(os.fstat(self._file.fileno()), self.path.stat())
        lines = _whole_lines(self._file)
        if was_replaced and not lines:
            self._file.close()
            self._file = self.path.open("rb")
        self.is_behind = was_replaced or sum(map(len, lines)) >= MOST_BYTES_AT_ONCE // 2
        return [event for event in parse_events(lines) if self._test in (None, event.test)]
