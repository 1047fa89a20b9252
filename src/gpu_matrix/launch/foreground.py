"""Starts a user's job as a shell would: in our place, or else as a child for which we stand in."""

import contextlib
import ctypes
import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar

from gpu_matrix.errors import SIGNAL_BASE, CannotRun, UsageError
from gpu_matrix.vocabulary.terms import Environment

_CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_STOPPING = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_TO_THE_WHOLE_GROUP = {*_STOPPING, signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH}
"""A terminal sends these to the job as well as to us."""
_OF_A_HANGUP = {signal.SIGHUP, signal.SIGCONT}
"""These go to the whole group too, but first to the leader of the session alone."""
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_SI_KERNEL = 0x80
_PR_SET_PDEATHSIG = 1
_STDERR = 2

_Started = TypeVar("_Started")


def _start(start: Callable[[Sequence[str]], _Started], command: Sequence[str], env: Environment) -> _Started:
    if not command[0]:
        raise UsageError("the command after -- is empty")
    try:
        return start(command)
    except OSError as error:
        script = shutil.which(command[0], path=env.get("PATH"))
        if error.errno == errno.ENOEXEC and script:  # it has no #! line
            return start(["/bin/sh", script, *command[1:]])
        raise CannotRun(command[0], error) from None


def become(command: Sequence[str], env: Environment) -> NoReturn:
    """Replaces this process with the command, which so gets its id, its signals and its descriptors."""
    for number in _IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    _start(lambda words: os.execvpe(words[0], list(words), env), command, env)


def end_as(code: int) -> NoReturn:
    """Ends this process as a job ended: with its exit code, or by the signal that a negative code stands for."""
    if code >= 0:
        sys.exit(code)
    number = -code
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # or our core file would replace the job's
    if number in _CATCHABLE:
        signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    signal.raise_signal(number)
    sys.exit(SIGNAL_BASE + number)  # the first process of a container cannot kill itself


def _give_up_descriptors() -> None:
    """Drops our copies of the job's descriptors, so that the other end of a pipe notices when the job closes it."""
    with open(os.devnull, "r+b") as nowhere:
        for entry in Path("/proc/self/fd").iterdir():
            descriptor = int(entry.name)
            with contextlib.suppress(OSError):  # the listing's own is closed by now
                if descriptor != _STDERR and os.get_inheritable(descriptor):
                    os.dup2(nowhere.fileno(), descriptor)


def _is_for_the_job(sent: signal.struct_siginfo) -> bool:
    """Returns False for a signal that the job has had already, or that concerns only us."""
    if sent.si_signo == signal.SIGCHLD:
        return sent.si_code <= 0  # a process sent it
    if sent.si_pid == os.getpid():  # such as the SIGPIPE of a warning that nobody reads
        return False
    if sent.si_code != _SI_KERNEL:
        return True
    if sent.si_signo in _OF_A_HANGUP:
        return os.getsid(0) == os.getpid()
    return sent.si_signo not in _TO_THE_WHOLE_GROUP


class ForegroundProcess:
    """A child that has our terminal and our descriptors, and gets the signals that are sent to us.

    It has no keeper, so what it leaves running goes on.
    """

    def __init__(self, command: Sequence[str], env: Environment, *, dies_with_us: bool = False) -> None:
        on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # or the caller's ignoring it would lose the exit code
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _CATCHABLE)

        def prepare_child() -> None:
            if dies_with_us:
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
            signal.signal(signal.SIGCHLD, on_child)
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

        def start(words: Sequence[str]) -> "subprocess.Popen[bytes]":
            return subprocess.Popen(words, env=env, close_fds=False, preexec_fn=prepare_child)

        self._child = _start(start, command, env)
        _give_up_descriptors()

    def wait(self) -> int:
        """Returns the exit code, or minus the signal that ended the command."""
        while (code := self._child.poll()) is None:
            self._pass_on(signal.sigwaitinfo(_CATCHABLE))
        return code

    def wait_for(self, seconds: float) -> int | None:
        """Is like `wait`, but returns None if the command is still running after about this long."""
        if sent := signal.sigtimedwait(_CATCHABLE, seconds):
            self._pass_on(sent)
        return self._child.poll()

    def _pass_on(self, sent: signal.struct_siginfo) -> None:
        if _is_for_the_job(sent):
            self._child.send_signal(sent.si_signo)
        if sent.si_signo in _STOPPING:  # the shell waits for us to stop too
            signal.raise_signal(sent.si_signo)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {sent.si_signo})
            signal.pthread_sigmask(signal.SIG_BLOCK, {sent.si_signo})
