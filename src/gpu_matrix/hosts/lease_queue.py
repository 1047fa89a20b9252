"""The queue for leases, which serves waiting runs in the order that they came.

A waiter keeps a ticket in the lease folder: a file that lists the GPUs it wants, named by the time that it began to
wait. A ticket counts while it is locked, so a dead run's does not, and while it is touched, so a suspended run's
does not. The queue only sets the order. It is the leases that keep runs apart.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterable
from pathlib import Path

from gpu_matrix.vocabulary.terms import Uuid

PREFIX = "waiting-"
SILENCE_SECONDS = 10
_LONGEST_TICKET = 1 << 16


class Ticket:
    """This run's place in the queue for some GPUs."""

    def __init__(self, folder: Path, gpus: Iterable[Uuid]) -> None:
        """Joins the queue at its end. Raises OSError if the folder cannot be written."""
        self.name = f"{PREFIX}{time.time_ns():020}-{os.getpid()}"
        self._path = folder / self.name
        draft = folder / f".{self.name}"  # so that nobody finds it before it is locked
        self._file = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        try:
            os.fchmod(self._file, 0o444)
            fcntl.flock(self._file, fcntl.LOCK_EX)
            os.write(self._file, " ".join(gpus).encode())
            draft.rename(self._path)
        except OSError:
            os.close(self._file)
            draft.unlink()
            raise

    def renew(self) -> None:
        """Shows that this run is still waiting."""
        os.utime(self._file)

    def withdraw(self) -> None:
        """Leaves the queue."""
        self._path.unlink(missing_ok=True)
        os.close(self._file)


def _is_locked(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _wanted_by(ticket: Path) -> list[str]:
    file = os.open(ticket, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        if not _is_locked(file):
            ticket.unlink()
            return []
        if time.time() - os.fstat(file).st_mtime > SILENCE_SECONDS:
            return []
        return os.read(file, _LONGEST_TICKET).decode(errors="replace").split()
    finally:
        os.close(file)


def wanted_ahead_of(ours: Ticket | None, folder: Path) -> set[str]:
    """Returns the GPUs that earlier tickets are for. With no ticket of ours, every ticket is earlier."""
    wanted = set()
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(PREFIX) and (ours is None or name < ours.name):
                with contextlib.suppress(OSError):  # it has just left, or is another user's to remove
                    wanted.update(_wanted_by(folder / name))
    return wanted
