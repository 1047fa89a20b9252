"""Shows how far a run has come: a live bar on a terminal, and with --verbose a line for each cell as it ends."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gpu_matrix.plan.cell import Cell
from gpu_matrix.report.terminal import say
from gpu_matrix.report.text import one_line
from gpu_matrix.vocabulary.terms import Status
from gpu_matrix.vocabulary.wording import some

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

PAUSES_IF_VERBOSE = (3, 60)
USUAL_PAUSES = (60, 300)
"""The first and the longest, in seconds."""


class _Pace:
    """Spaces the plain lines about one cell's tests ever further apart."""

    def __init__(self, first_pause: float, longest_pause: float) -> None:
        self._pause = first_pause
        self._longest_pause = longest_pause
        self._last = time.monotonic()

    def is_due(self) -> bool:
        if time.monotonic() < self._last + self._pause:
            return False
        self._last = time.monotonic()
        self._pause = min(self._pause * 2, self._longest_pause)
        return True


class Progress:
    """Shows how far a run has come."""

    def __init__(self, *, verbose: bool) -> None:
        self._is_verbose = verbose
        self._has_waited = False
        self._total = 0
        self._done = 0
        self._running: dict[str, str] = {}
        """By cell, what the bar says of it."""
        self._pace: dict[str, _Pace] = {}
        self._bar: Bar | None = None

    @contextlib.contextmanager
    def live(self) -> Iterator[None]:
        if not sys.stdout.isatty() or os.environ.get("CI"):
            yield
            return
        from rich import progress  # slow to import, and CI never needs it

        running = progress.TextColumn("{task.description}", markup=False)
        self._bar = progress.Progress(
            progress.BarColumn(20), progress.MofNCompleteColumn(), progress.TimeElapsedColumn(), running, transient=True
        )
        self._bar.add_task("")
        self._bar.start()
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # the terminal has hung up
                self._bar.stop()
            self._bar = None

    def _redraw(self) -> None:
        if self._bar:
            self._bar.update(
                self._bar.task_ids[0],
                total=self._total,
                completed=self._done,
                description=some(list(self._running.values()), 3),
            )

    def planned(self, done: int, total: int) -> None:
        self._done = done
        self._total = total

    def started(self, cell: Cell) -> None:
        self._running[cell.id] = cell.id
        self._pace[cell.id] = _Pace(*(PAUSES_IF_VERBOSE if self._is_verbose else USUAL_PAUSES))
        self._redraw()

    def advanced(self, cell: Cell, finished_tests: int, all_tests: int) -> None:
        self._running[cell.id] = f"{cell.id}: {finished_tests} of {all_tests} tests"
        self._redraw()
        if not self._bar and (self._is_verbose or os.environ.get("CI")) and self._pace[cell.id].is_due():
            say(f"  {self._running[cell.id]}")

    def finished(self, cell: Cell, status: Status, reason: str, seconds: float) -> None:
        self._done += 1
        self._running.pop(cell.id, None)
        self._pace.pop(cell.id, None)
        self._redraw()
        if not self._is_verbose:
            return
        details = [
            f"{seconds:.1f} s" if seconds else "",
            "follow-up" if cell.follow_up else "",
            one_line(reason)[:200],
        ]
        say(f"[{self._done}/{max(self._done, self._total)}] {status} {cell.id} ({'; '.join(filter(None, details))})")

    def note(self, text: str) -> None:
        """Says what the run is doing, to someone who is watching or has asked."""
        if self._is_verbose or sys.stdout.isatty():
            say(text)

    def waiting(self, text: str) -> None:
        """A run that waits for another always says so once, or it would seem to hang."""
        if self._has_waited:
            self.note(text)
        else:
            say(text)
        self._has_waited = True
