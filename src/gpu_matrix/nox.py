"""nox sessions for a project:

from gpu_matrix.nox import add_sessions

add_sessions()
"""

import contextlib
import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import nox
from nox.command import CommandFailed

from gpu_matrix.config import document
from gpu_matrix.errors import SIGNAL_BASE, UsageError

__all__ = ["add_sessions"]

NIGHTLY = ("--all-suites", "--strategy", "cover", "--sample", "4")
GRACE_SECONDS = 10  # nox's own 0.3 s would kill gpu-matrix before it had written its report


def _suite_names(config: Path) -> list[str]:
    """A broken file must not break the project's other sessions. Running any of ours reports it."""
    with contextlib.suppress(UsageError, TypeError, KeyError):
        return [name for name in document.read(config).data()["suites"] if re.fullmatch(r"[\w.-]+", name)]
    return []


@contextlib.contextmanager
def _passing_signals_on() -> Iterator[list[int]]:
    """nox passes no signal on to its child. Yields the list of those received."""
    received: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        try:
            children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        except FileNotFoundError:  # this kernel does not list children, so let nox end it
            raise KeyboardInterrupt from None
        for child in children:
            os.kill(int(child), number)

    numbers = [
        n
        for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN
    ]
    before = [signal.signal(number, pass_on) for number in numbers]
    try:
        yield received
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def _run(session: nox.Session, python: str, arguments: Sequence[str]) -> None:
    launcher = f"{os.environ.get('GPU_MATRIX_NOX', 'nox')} -s gpu-matrix --"
    env = {"GPU_MATRIX_PARENT": str(os.getpid()), "GPU_MATRIX_LAUNCHER": launcher}
    with _passing_signals_on() as received:
        try:
            session.run(
                python,
                "-m",
                "gpu_matrix",
                "run",
                *arguments,
                env=env,
                external=True,
                stderr=None,
                interrupt_timeout=GRACE_SECONDS,
            )
        except CommandFailed as failure:
            # nox would turn every failure into exit code 1.
            code = failure.return_code or 1
            raise SystemExit(
                SIGNAL_BASE + received[0] if received else SIGNAL_BASE - code if code < 0 else code
            ) from None


def add_sessions(config: str | os.PathLike[str] | None = None, *, install: Sequence[str] = ()) -> None:
    """Adds `gpu-matrix`, `gpu-nightly`, and `gpu-matrix-SUITE` for each suite. Only the first is a default.

    `config` is relative to the noxfile. gpu-matrix runs in nox's own environment, unless `install`
    gives the arguments that install it into one of the session's.
    """
    chosen = ["-c", os.fspath(config)] if config else []

    def add(name: str, summary: str, *arguments: str) -> None:
        def run(session: nox.Session) -> None:
            if install:
                session.install(*install, env={"UV_COMPILE_BYTECODE": "1"})  # or every cell would compile pytest
            _run(session, "python" if install else sys.executable, [*chosen, *arguments, *session.posargs])

        run.__doc__ = summary
        nox.session(
            name=name, default=not arguments, venv_backend="uv|virtualenv" if install else "none", reuse_venv=True
        )(run)

    add("gpu-matrix", "Run the default suites under CUDA_VISIBLE_DEVICES permutations.")
    add("gpu-nightly", "Run every suite at `cover`, with today's sample of extra masks.", *NIGHTLY)
    noxfile_folder = Path(sys._getframe(1).f_globals.get("__file__", "noxfile.py")).parent
    for name in _suite_names(noxfile_folder / (config or "matrix.yaml")):
        add(f"gpu-matrix-{name}", f"Run the suite {name}.", f"--suite={name}")
