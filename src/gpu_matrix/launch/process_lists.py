"""NVML's process lists, which place the GLX and Vulkan contexts whose driver did not tell the witness their GPU."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.layers.witness import Witness
from gpu_matrix.journal.events import Event, GraphicsContext, ListedProcess
from gpu_matrix.vocabulary.terms import Uuid


class ProcessLists:
    """Runs nvml_poller.py on a host whose NVML lists real processes, and reads what it prints."""

    def __init__(self, access: HostAccess) -> None:
        self._access = access
        self._output: IO[bytes] | None = None
        self._bytes_read = 0
        self._seen: dict[int, list[tuple[float, Uuid]]] = defaultdict(list)
        """By pid, when it was listed and on which GPU."""

    @contextlib.contextmanager
    def polled(self) -> Iterator[None]:
        """Keeps the poller running."""
        if not self._access.host.lists_real_processes:
            yield
            return
        env = dict(self._access.environment)
        Witness.remove(env)
        command = [sys.executable, "-I", str(Path(__file__).with_name("nvml_poller.py"))]
        with (
            tempfile.TemporaryFile() as self._output,
            subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=self._output, stderr=subprocess.DEVNULL),
        ):
            yield
        self._output = None

    def listings(self, events: Iterable[Event], since: float) -> list[ListedProcess]:
        """Returns where NVML listed the processes that made these graphics contexts."""
        if self._output is None:
            return []
        self._read_on(self._output.fileno())
        listings = []
        # Only for the cell's own processes, since NVML's pids may be another namespace's.
        for pid in sorted({event.pid for event in events if isinstance(event, GraphicsContext)}):
            gpus = {uuid for moment, uuid in self._seen.pop(pid, []) if moment >= since}
            listings += [ListedProcess(pid=pid, uuid=uuid) for uuid in sorted(gpus)]
        return listings

    def _read_on(self, file: int) -> None:
        unread = os.pread(file, os.fstat(file).st_size - self._bytes_read, self._bytes_read)
        whole_lines = unread[: unread.rfind(b"\n") + 1]
        self._bytes_read += len(whole_lines)
        for line in whole_lines.decode().splitlines():
            moment, pid, uuid = line.split()
            self._seen[int(pid)].append((float(moment), Uuid(uuid)))
