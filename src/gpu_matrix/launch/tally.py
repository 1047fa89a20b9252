"""Counts a running cell's tests from its events, for showing progress."""

import contextlib
import json
from pathlib import Path


class Tally:
    """How many tests a cell has finished, of how many. Nothing is judged by it."""

    def __init__(self, events_file: Path) -> None:
        self.finished = 0
        self.total = 0
        self._file = events_file
        self._bytes_read = 0

    def update(self) -> None:
        """Reads the events that have come since the last call."""
        with self._file.open("rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._bytes_read += len(line)
                if b'"finished"' in line or b'"selected"' in line or b'"ends_a_test":true' in line:
                    self._count(line)

    def _count(self, line: bytes) -> None:
        with contextlib.suppress(ValueError, LookupError, TypeError):
            event = json.loads(line)
            if event["event"] == "finished" or event.get("ends_a_test"):
                self.finished += 1
            elif event["event"] == "selected":
                self.total += len(event["tests"])
