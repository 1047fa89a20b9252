"""A command that is simply our child. It has no keeper, so neither its end nor ours kills anything."""

import os
import signal
from collections.abc import Sequence

from gpu_matrix.errors import CannotRun
from gpu_matrix.run.cancellation import SIGNALS
from gpu_matrix.run.process import FROM_TERMINAL
from gpu_matrix.vocabulary.terms import Environment

_PASSED_ON = {*SIGNALS, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
"""Batch systems warn a job with the last two."""
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class ForegroundProcess:
    """Has our terminal and our descriptors, and gets the signals that are sent to us."""

    def __init__(self, command: Sequence[str], env: Environment) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # or the caller's ignoring it would lose the exit code
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {*_PASSED_ON, signal.SIGCHLD})
        try:
            self._pid = os.posix_spawnp(command[0], list(command), env, setsigmask=before, setsigdef=_IGNORED_BY_PYTHON)
        except OSError as error:
            raise CannotRun(command[0], error) from None

    def wait(self, seconds: float) -> int | None:
        """Returns the exit code or minus the signal, or None if the command is still running after about this long."""
        sent = signal.sigtimedwait({*_PASSED_ON, signal.SIGCHLD}, seconds)
        if sent and sent.si_signo in _PASSED_ON and sent.si_code != FROM_TERMINAL:
            os.kill(self._pid, sent.si_signo)
        pid, status = os.waitpid(self._pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if pid else None
