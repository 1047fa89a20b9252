"""Leases on GPUs, which hold between runs and between users.

A lease is an flock on an empty file. The kernel frees it when its holder dies. The file is opened
read-only and never through a link, so anyone can lock it and nobody can turn it against another
file. A cell's GPUs are taken all together or not at all, so runs cannot deadlock. Runs that
must wait are served in order (lease_queue.py).
"""

import contextlib
import fcntl
import os
import pwd
import re
import stat
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from gpu_matrix.errors import HostError
from gpu_matrix.hosts.lease_queue import Ticket, wanted_ahead_of
from gpu_matrix.vocabulary.terms import Environment, Uuid

FOLDER_VARIABLE = "GPU_MATRIX_LEASE_DIR"
USUAL_FOLDER = "/tmp/gpu-matrix-leases"
INHERITED = "GPU_MATRIX_LEASES"
POLL_SECONDS = 0.05


@contextlib.contextmanager
def _without_umask() -> Iterator[None]:
    before = os.umask(0)
    try:
        yield
    finally:
        os.umask(before)


def _open_lease(folder: Path, uuid: Uuid) -> int:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with _without_umask():
        with contextlib.suppress(FileExistsError):
            folder.mkdir(mode=0o1777)
        parent = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            # O_CREAT on another user's file in a shared folder is refused (fs.protected_regular).
            return os.open(uuid, flags | os.O_CREAT | os.O_EXCL, 0o444, dir_fd=parent)
        except FileExistsError:
            return os.open(uuid, flags, dir_fd=parent)
        finally:
            os.close(parent)


def _holder_of(lease_file: Path) -> str:
    """Says who has a file locked. A holder's arguments are left out, since they may hold secrets."""
    with contextlib.suppress(OSError, KeyError):
        lock = rf"FLOCK +ADVISORY +WRITE +(\d+) +\w+:\w+:{lease_file.stat().st_ino} "
        if match := re.search(lock, Path("/proc/locks").read_text()):
            process = Path("/proc", match[1])
            user = pwd.getpwuid(process.stat().st_uid).pw_name
            program = (process / "comm").read_text(errors="replace").strip()
            return f"{user}'s process {match[1]} ({program})"
    return "another run, or promised to one that has waited longer"


def _inherited() -> set[str]:
    return set(filter(None, os.environ.get(INHERITED, "").split(",")))


def pass_on_leases(env: Environment, gpus: Iterable[Uuid]) -> None:
    """Tells any gpu-matrix that starts with `env` that these leases, and those that we inherited, are held for it."""
    env[INHERITED] = ",".join(sorted(_inherited().union(gpus)))


class Leases:
    """This run's leases. One that an outer gpu-matrix holds for us is not taken again."""

    def __init__(self, *, private: bool = False) -> None:
        """`private` GPUs, as a simulation of our own has, are always free."""
        self._private = private
        # Not TMPDIR, which differs between users and between cells.
        self.folder = Path(os.environ.get(FOLDER_VARIABLE) or USUAL_FOLDER)
        self.inherited = _inherited()
        self._files: dict[Uuid, int] = {}
        self._users: Counter[Uuid] = Counter()
        self._tickets: dict[frozenset[Uuid], Ticket] = {}

    def _lock(self, uuid: Uuid) -> bool:
        try:
            file = _open_lease(self.folder, uuid)
            if not stat.S_ISREG(os.fstat(file).st_mode):
                raise OSError(0, "it is not a plain file")
        except OSError as error:
            raise HostError(
                f"cannot use the lease file {self.folder / uuid}: {error.strerror}. "
                "Remove it, or set GPU_MATRIX_LEASE_DIR to a folder that all users share."
            ) from None
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(file)
            return False
        self._files[uuid] = file
        return True

    def take(self, gpus: Iterable[Uuid]) -> Uuid | None:
        """Takes them all, or else keeps a place in the queue and returns one that is another run's."""
        if self._private:
            return None
        wanted = frozenset(gpus)
        ticket = self._tickets.get(wanted)
        obstacle = self._promised_to_others(wanted, ticket) or self._lock_all(wanted)
        if obstacle is None:
            self.stop_waiting(except_for=self._tickets.keys() - {wanted})
        elif ticket:
            ticket.renew()
        elif all(map(wanted.isdisjoint, self._tickets)):  # a run has one place in the queue for each GPU
            with contextlib.suppress(OSError):  # without a ticket we still get the GPUs, after those who have one
                self._tickets[wanted] = Ticket(self.folder, wanted)
        return obstacle

    def is_waiting_for(self, gpus: frozenset[Uuid]) -> bool:
        """Returns whether this run has a place in the queue for just these GPUs."""
        return gpus in self._tickets

    def stop_waiting(self, except_for: Collection[frozenset[Uuid]] = ()) -> None:
        """Gives up this run's places in the queue."""
        for wanted in [each for each in self._tickets if each not in except_for]:
            self._tickets.pop(wanted).withdraw()

    def _promised_to_others(self, gpus: frozenset[Uuid], ticket: Ticket | None) -> Uuid | None:
        if self.inherited:  # whoever is ahead may be waiting for the outer gpu-matrix, which is waiting for us
            return None
        return min(gpus & wanted_ahead_of(ticket, self.folder), default=None)

    def _lock_all(self, gpus: frozenset[Uuid]) -> Uuid | None:
        taken: list[Uuid] = []
        for uuid in sorted(gpus):
            if uuid not in self.inherited and uuid not in self._files and not self._lock(uuid):
                self.give_back(taken)
                return uuid
            self._users[uuid] += 1
            taken.append(uuid)
        return None

    def take_when_free(self, gpus: frozenset[Uuid], announce: Callable[[str], None]) -> None:
        """Waits until it can take them all, and says once who holds each."""
        announced = set()
        while held := self.take(gpus):
            if held not in announced:
                announce(self.waiting_for(held))
                announced.add(held)
            time.sleep(POLL_SECONDS)

    def give_back(self, gpus: Iterable[Uuid]) -> None:
        """Undoes one `take`. A lease is freed when the last of this run's cells has given it back."""
        for uuid in gpus:
            self._users[uuid] -= 1
            if not self._users[uuid] and uuid in self._files:
                os.close(self._files.pop(uuid))

    def descriptors(self, gpus: Iterable[Uuid]) -> list[int]:
        """Returns the descriptors that a process must keep open to go on holding these leases."""
        return [self._files[uuid] for uuid in gpus if uuid in self._files]

    def waiting_for(self, uuid: Uuid) -> str:
        """Returns the note that a lease is being waited for."""
        return f"waiting for the lease on {uuid}, held by {_holder_of(self.folder / uuid)}"
