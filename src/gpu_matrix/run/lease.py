"""Leases on GPUs, which hold between runs and between users.

A lease is an flock on an empty file. The kernel frees it when its holder dies. The file is opened
read-only and never through a link, so anyone can lock it and nobody can turn it against another
file. A cell's GPUs are taken all together or not at all, so runs cannot deadlock.
"""

import contextlib
import fcntl
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import psutil

from gpu_matrix.errors import HostError
from gpu_matrix.terms import Uuid

INHERITED = "GPU_MATRIX_LEASES"
POLL_SECONDS = 0.05


def _open_folder(folder: Path) -> int:
    with contextlib.suppress(FileExistsError):
        mask = os.umask(0)
        try:
            folder.mkdir(mode=0o1777)
        finally:
            os.umask(mask)
    return os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)


def _open_lease(folder: Path, uuid: Uuid) -> int:
    flags, parent = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, _open_folder(folder)
    mask = os.umask(0)
    try:
        # O_CREAT on another user's file in a shared folder is refused (fs.protected_regular).
        try:
            return os.open(uuid, flags | os.O_CREAT | os.O_EXCL, 0o444, dir_fd=parent)
        except FileExistsError:
            return os.open(uuid, flags, dir_fd=parent)
    finally:
        os.umask(mask)
        os.close(parent)


class Leases:
    """This run's leases. One that an outer gpu-matrix holds for us is not taken again."""

    def __init__(self) -> None:
        # Not TMPDIR, which differs between users and between cells.
        self.folder = Path(os.environ.get("GPU_MATRIX_LEASE_DIR") or "/tmp/gpu-matrix-leases")
        self.inherited = set(filter(None, os.environ.get(INHERITED, "").split(",")))
        self._files: dict[Uuid, int] = {}
        self._users: Counter[Uuid] = Counter()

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
        """Takes them all, or else returns one that another run holds."""
        taken: list[Uuid] = []
        for uuid in sorted(gpus):
            if uuid not in self.inherited and uuid not in self._files and not self._lock(uuid):
                self.give_back(taken)
                return uuid
            self._users[uuid] += 1
            taken.append(uuid)
        return None

    def give_back(self, gpus: Iterable[Uuid]) -> None:
        for uuid in gpus:
            self._users[uuid] -= 1
            if not self._users[uuid] and uuid in self._files:
                os.close(self._files.pop(uuid))

    def descriptors(self, gpus: Iterable[Uuid]) -> list[int]:
        return [self._files[uuid] for uuid in gpus if uuid in self._files]

    def for_children(self, gpus: Iterable[Uuid]) -> str:
        return ",".join(sorted(self.inherited.union(gpus)))

    def waiting_for(self, uuid: Uuid) -> str:
        """Says who holds it. A holder's arguments are left out, since they may hold secrets."""
        holder = "another run"
        with contextlib.suppress(OSError, psutil.Error):
            inode = (self.folder / uuid).stat().st_ino
            if match := re.search(rf"FLOCK +ADVISORY +WRITE +(\d+) +\w+:\w+:{inode} ", Path("/proc/locks").read_text()):
                process = psutil.Process(int(match[1]))
                holder = f"{process.username()}'s process {process.pid} ({process.name()})"
        return f"waiting for the lease on {uuid}, held by {holder}"
