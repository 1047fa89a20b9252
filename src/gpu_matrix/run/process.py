"""A process tree under the keeper (native/keeper)."""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from gpu_matrix.paths import built
from gpu_matrix.vocabulary.terms import Environment

_LOADER_VARIABLES = ("LD_AUDIT", "LD_PRELOAD", "LD_LIBRARY_PATH")
"""They go to the keeper as arguments, so that they act on the command alone."""
_LONGEST_STATUS = 64


class ProcessTree:
    """A command and all that it starts. If we die, the tree does."""

    def __init__(
        self,
        command: Sequence[str],
        env: Environment,
        *,
        folder: Path | None = None,
        log: int | None = None,
        leases: Sequence[int] = (),
        tmpdir: str = "",
    ) -> None:
        """Starts the command. With no log, it shares our terminal."""
        self.log_error = 0
        """After `wait`, the errno with which writing the log failed."""
        self._code: int | None = None
        self._status, writing = os.pipe()
        shares_terminal = log is None
        arguments = [str(writing), "share" if shares_terminal else "log", ",".join(map(str, leases)), tmpdir]
        arguments += [f"{name}={env[name]}" for name in _LOADER_VARIABLES if name in env]
        try:
            self._keeper = subprocess.Popen(
                [built("gpu-matrix-keeper"), *arguments, "--", *command],
                env={name: value for name, value in env.items() if name not in _LOADER_VARIABLES},
                cwd=folder,
                stdin=None if shares_terminal else subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[writing, *leases],
                start_new_session=not shares_terminal,
            )
        finally:
            os.close(writing)

    def fileno(self) -> int:
        """Returns a descriptor that becomes readable when the whole tree is gone."""
        return self._status

    def stop(self) -> None:
        """Sends SIGTERM to every process, and SIGKILL two seconds later."""
        self._keeper.send_signal(signal.SIGALRM)

    def wait(self) -> int:
        """Returns the command's exit code, or minus the signal that ended it."""
        if self._code is None:
            report = os.read(self._status, _LONGEST_STATUS).split()
            self._code = self._keeper.wait()
            os.close(self._status)
            if report:
                self._code = os.waitstatus_to_exitcode(int(report[0]))
                self.log_error = int(report[1])
        return self._code
