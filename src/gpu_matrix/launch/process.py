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


def _for_the_keeper(env: Environment) -> Environment:
    return {name: value for name, value in env.items() if name not in _LOADER_VARIABLES}


def record_if_unwatched(command: Sequence[str], env: Environment) -> None:
    """Writes an `unwatched` event if the witness could not enter a command, as a keeper that ran it would."""
    subprocess.run([built("gpu-matrix-keeper"), "--examine", *command], env=_for_the_keeper(env), check=True)


class ProcessTree:
    """A command and all that it starts. If we die, the tree does."""

    def __init__(
        self,
        command: Sequence[str],
        env: Environment,
        *,
        log: int,
        folder: Path | None = None,
        leases: Sequence[int] = (),
        tmpdir: str = "",
        private: str = "",
    ) -> None:
        """Starts the command.

        `tmpdir` is removed when the command ends. `private` outlasts it, until `close` or our own death.
        """
        self.log_error = 0
        """After `wait`, the errno with which writing the log failed."""
        self._code: int | None = None
        self._status, writing = os.pipe()
        arguments = [str(writing), ",".join(map(str, leases)), tmpdir, private]
        arguments += [f"{name}={env[name]}" for name in _LOADER_VARIABLES if name in env]
        try:
            self._keeper = subprocess.Popen(
                [built("gpu-matrix-keeper"), *arguments, "--", *command],
                env=_for_the_keeper(env),
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[writing, *leases],
                start_new_session=True,
            )
        finally:
            os.close(writing)

    @property
    def keeper_id(self) -> int:
        """The id of the command's parent."""
        return self._keeper.pid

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
            if report:
                self._code = os.waitstatus_to_exitcode(int(report[0]))
                self.log_error = int(report[1])
            else:
                self._code = self._keeper.wait()
        return self._code

    def close(self) -> None:
        """Ends whatever is left of the tree, and waits until the keeper has removed its folders and gone."""
        os.close(self._status)
        self._keeper.wait()

    def __enter__(self) -> "ProcessTree":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
