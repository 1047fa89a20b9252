"""Gives an environment to a job that gpu-matrix then has no more to do with."""

import os
import shlex
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from gpu_matrix.errors import CannotRun, UsageError
from gpu_matrix.hosts.layers.confinement import Confinement
from gpu_matrix.vocabulary.terms import Environment

_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def become(command: Sequence[str], env: Environment) -> NoReturn:
    """Replaces this process with the command, which so gets its id, its signals and its descriptors."""
    if not command[0]:
        raise UsageError("the command after -- is empty")
    for number in _IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), env)
    except OSError as error:
        raise CannotRun(command[0], error) from None


def print_shell_lines(env: Environment) -> None:
    """Prints the POSIX shell lines that turn our own environment, confined or not, into `env`."""
    own = dict(os.environ)
    Confinement.remove(own)
    lines = [f"unset {name}\n" for name in own if name not in env]
    lines += [f"export {name}={shlex.quote(value)}\n" for name, value in env.items() if value != own.get(name)]
    sys.stdout.buffer.write(os.fsencode("".join(lines)))
