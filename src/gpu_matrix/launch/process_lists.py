"""NVML's process lists, which place the GLX and Vulkan contexts whose driver did not tell the witness their GPU."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.layers.witness import Witness


@contextlib.contextmanager
def polled(access: HostAccess) -> Iterator[Path | None]:
    """Runs nvml_poller.py, and yields its file of events. Yields None on a host whose NVML lists no real processes."""
    if not access.host.lists_real_processes:
        yield None
        return
    env = dict(access.environment)
    Witness.remove(env)
    command = [sys.executable, "-I", str(Path(__file__).with_name("nvml_poller.py"))]
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL),
    ):
        yield Path(f"/proc/self/fd/{output.fileno()}")
