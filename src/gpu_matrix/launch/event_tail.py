"""Reads a file of events while it is written. Writers open it by name for each event, so it can be replaced."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from gpu_matrix.journal.events import Event, Gap
from gpu_matrix.journal.observation import parse_events

LARGEST_FILE_BYTES = 1 << 20
MOST_BYTES_AT_ONCE = 1 << 22


class EventTail:
    """Reads what is added to a file from now on, and to any file that takes its place."""

    def __init__(self, path: Path) -> None:
        """Makes the file if it is not there."""
        self.path = path
        self.is_behind = False
        self._files: list[BinaryIO] = [path.open("ab+")]
        """The current one is last. The one before is kept, as a writer may have opened it just as it was replaced."""
        self._losses: set[str] = set()

    def read(self) -> list[Event]:
        """Returns the events that have come since the last call, or the first of them if it `is_behind` afterwards."""
        with contextlib.suppress(OSError):
            if not os.path.samestat(self.path.stat(), os.fstat(self._files[-1].fileno())):
                self._files.append(self.path.open("rb"))
        events: list[Event] = []
        for file in self._files:
            lines = file.readlines(MOST_BYTES_AT_ONCE)
            if lines and not lines[-1].endswith(b"\n"):  # it is still being written
                file.seek(-len(lines.pop()), os.SEEK_CUR)
            events += parse_events(lines)
            if os.fstat(file.fileno()).st_mode & stat.S_ISVTX:  # a writer's sign that it could not append
                self._losses.add("some events could not be written. Is the disk full?")
            self.is_behind = sum(map(len, lines)) >= MOST_BYTES_AT_ONCE // 2
            if self.is_behind:
                return events
        while len(self._files) > 2:
            self._files.pop(0).close()
        return events

    def read_to_the_end(self) -> Iterator[Event]:
        """Yields all the events that have come since the last call."""
        yield from self.read()
        while self.is_behind:
            yield from self.read()

    def gaps(self) -> list[Gap]:
        """Returns an event for each way in which events have been lost."""
        return [Gap(reason=reason) for reason in sorted(self._losses)]

    def keep_small(self) -> None:
        """Puts an empty file in the place of one that has grown large or is gone. Only its owner may call this."""
        status = os.fstat(self._files[-1].fileno())
        if self.is_behind or (status.st_nlink and status.st_size <= LARGEST_FILE_BYTES):
            return
        if not status.st_nlink:
            self._losses.add(f"something removed {self.path}")
        draft = self.path.with_suffix(".next")
        with contextlib.suppress(OSError):  # the writers will say if they lose anything
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            draft.touch()
            draft.replace(self.path)

    def close(self) -> None:
        """Lets go of the files."""
        for file in self._files:
            file.close()
