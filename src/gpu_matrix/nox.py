"""For noxfiles. `run` puts one of a session's commands under the matrix, and `add_sessions` runs matrix.yaml."""

import contextlib
import os
import re
import shlex
import signal
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import nox
from nox.command import CommandFailed

from gpu_matrix.config import document
from gpu_matrix.errors import SIGNAL_BASE, UsageError
from gpu_matrix.prepare import front_ends

__all__ = ["add_sessions", "run"]

NIGHTLY = ("--all-suites", "--strategy", "cover", "--tests", "all", "--sample", "4")

_reports_written: Counter[str] = Counter()
"""By the name of their folder, since a session may call `run` more than once."""


def _suite_names(config: Path) -> list[str]:
    """A broken file must not break the project's other sessions. Running any of ours reports it."""
    try:
        return [name for name in document.read(config).data()["suites"] if re.fullmatch(r"[\w.-]+", name)]
    except (UsageError, TypeError, KeyError):
        return []


@contextlib.contextmanager
def _passing_signals_on() -> Iterator[list[int]]:
    """Passes signals on to nox's child, which nox does not. Yields the list of those received."""
    received: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        try:
            children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        except FileNotFoundError:  # this kernel does not list children, so let nox end it
            raise KeyboardInterrupt from None
        for child in children:
            os.kill(int(child), number)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    handlers = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _nox_program() -> str:
    return os.environ.get("GPU_MATRIX_NOX", "nox")


def _call(session: nox.Session, python: str, arguments: Sequence[str], env: Mapping[str, str | None]) -> None:
    """Runs gpu-matrix. A signal ends nox too, and any other failure fails only the session."""
    env = {**env, "GPU_MATRIX_PARENT": str(os.getpid())}
    command = [python, "-m", "gpu_matrix", *arguments]
    with _passing_signals_on() as received:
        try:
            session.run(*command, env=env, external=True, stderr=None, interrupt_timeout=front_ends.GRACE_SECONDS)
        except CommandFailed:
            if received:
                raise SystemExit(SIGNAL_BASE + received[0]) from None
            raise


def _report_folder(session: nox.Session, noxfile: Path) -> Path:
    name = front_ends.plain_name(session.name)
    _reports_written[name] += 1
    if _reports_written[name] > 1:
        name += f"-run{_reports_written[name]}"
    return Path(os.path.relpath(noxfile.parent / front_ends.REPORTS / name))


def _session_command(session: nox.Session, noxfile: Path) -> list[str]:
    """Returns the command that runs this session again, from where nox was started."""
    command = [_nox_program(), "-s", session.name]
    if noxfile != Path(session.invoked_from, "noxfile.py").resolve() and "GPU_MATRIX_NOX" not in os.environ:
        command += ["-f", os.path.relpath(noxfile, session.invoked_from)]
    if session.posargs:
        command += ["--", *session.posargs]
    return command


def run(
    session: nox.Session,
    *command: str | os.PathLike[str],
    env: Mapping[str, str | None] | None = None,
    external: bool | None = None,
) -> None:
    """Runs the command in the session's environment, under the matrix. It takes the place of `session.run`.

    A finding fails the session. The report goes to gpu-matrix-report/SESSION, beside the noxfile.
    GPU_MATRIX_OPTIONS, from `env` or from the shell, holds flags for `gpu-matrix run`.
    """
    if not command:
        raise ValueError("gpu_matrix.nox.run needs a command, as in run(session, 'pytest')")
    if front_ends.in_a_cell():
        session.run(*command, env=env, external=external)
        return
    noxfile = Path(session._runner.global_config.noxfile)  # nox 2025.5 has no public name for it
    env = {
        **(env or {}),
        front_ends.SESSION: session.name,
        front_ends.SESSION_COMMAND: shlex.join(_session_command(session, noxfile)),
    }
    words = [os.fspath(word) for word in command]
    arguments = front_ends.run_arguments(words, _report_folder(session, noxfile), {**os.environ, **session.env, **env})
    _call(session, sys.executable, arguments, env)


def add_sessions(config: str | os.PathLike[str] | None = None, *, install: Sequence[str] = ()) -> None:
    """Adds `gpu-matrix`, `gpu-nightly`, and `gpu-matrix-SUITE` for each suite. Only the first is a default.

    `config` is relative to the noxfile. gpu-matrix runs in nox's own environment, unless `install`
    gives the arguments that install it into one of the session's.
    """
    config_arguments = ["-c", os.fspath(config)] if config else []
    backend = "uv|virtualenv" if install else "none"

    def add(name: str, summary: str, *arguments: str) -> None:
        def body(session: nox.Session) -> None:
            python = sys.executable
            if install:
                session.install(*install, env={"UV_COMPILE_BYTECODE": "1"})  # or every cell would compile pytest
                python = "python"
            launcher = {front_ends.LAUNCHER: f"{_nox_program()} -s gpu-matrix --"}
            _call(session, python, ["run", *config_arguments, *arguments, *session.posargs], launcher)

        body.__doc__ = summary
        nox.session(name=name, default=not arguments, venv_backend=backend, reuse_venv=True)(body)

    add("gpu-matrix", "Run the default suites under CUDA_VISIBLE_DEVICES permutations.")
    add("gpu-nightly", "Run every suite at `cover`, with today's sample of extra masks.", *NIGHTLY)
    noxfile = Path(sys._getframe(1).f_globals.get("__file__", "noxfile.py"))
    for name in _suite_names(noxfile.parent / (config or "matrix.yaml")):
        add(f"gpu-matrix-{name}", f"Run the suite {name}.", f"--suite={name}")
