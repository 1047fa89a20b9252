"""Turns SIGINT, SIGTERM and SIGHUP into an orderly stop."""

import contextlib
import os
import signal
from collections.abc import Iterator
from types import FrameType

from gpu_matrix.errors import Cancelled

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PARENT = "GPU_MATRIX_PARENT"
GRACE_CPU_SECONDS = 2
_PR_SET_PDEATHSIG = 1


def _follow_parent() -> None:
    """nox and tox pass no signal on when they are killed, so they ask us to notice."""
    parent = os.environ.pop(PARENT, None)
    if parent is None:
        return
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
    if str(os.getppid()) != parent:
        raise Cancelled(signal.SIGTERM)


class Cancellation:
    """A signal raises Cancelled, except inside `deferred()`, where it sets `number` and wakes `fileno()`.

    Only the first counts, since a terminal, nox and Slurm can each deliver the same one.
    """

    def __init__(self) -> None:
        self.number: int | None = None
        """The first signal that came."""
        self._deferring = False
        self._reading, self._writing = os.pipe()
        for number in SIGNALS:
            under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
            if not under_nohup:
                signal.signal(number, self._receive)
        _follow_parent()

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if self.number is not None:
            return
        self.number = number
        os.write(self._writing, b"!")
        if not self._deferring:
            raise Cancelled(number)

    def fileno(self) -> int:
        """Returns a descriptor that becomes readable when a signal has come."""
        return self._reading

    def check(self) -> None:
        """Raises Cancelled if a signal has come."""
        if self.number is not None:
            raise Cancelled(self.number)

    @contextlib.contextmanager
    def _deferring_set_to(self, deferring: bool) -> Iterator[None]:
        before = self._deferring
        try:
            self._deferring = deferring
            yield
        finally:
            self._deferring = before

    def deferred(self) -> contextlib.AbstractContextManager[None]:
        """Lets the code inside choose when to stop."""
        return self._deferring_set_to(True)

    @contextlib.contextmanager
    def immediate(self) -> Iterator[None]:
        """Stops the code inside wherever it is, even within `deferred()`."""
        with self._deferring_set_to(False):
            self.check()
            yield

    @contextlib.contextmanager
    def grace(self) -> Iterator[None]:
        """After a signal, gives the code inside a short time before it raises Cancelled."""
        signal.signal(signal.SIGPROF, lambda number, frame: self.check())
        signal.setitimer(signal.ITIMER_PROF, GRACE_CPU_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def close(self) -> None:
        """Ignores any later signal, which would make the exit code disagree with the reports."""
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
