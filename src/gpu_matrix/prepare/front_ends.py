"""What the nox, tox and pytest front ends share. It needs only the standard library."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpu_matrix.errors import UsageError

OPTIONS = "GPU_MATRIX_OPTIONS"
"""The user's flags for `gpu-matrix run`, where the front end's own arguments belong to the tests."""
LAUNCHER = "GPU_MATRIX_LAUNCHER"
"""The words with which the user started us, if that was through nox, tox or pytest."""
SESSION = "GPU_MATRIX_NOX_SESSION"
"""The name of the nox session whose command is the suite."""
SESSION_COMMAND = "GPU_MATRIX_NOX_COMMAND"
"""The command that runs that session again, for reproduce lines."""
REPORTS = Path("gpu-matrix-report")
OWN_NAME = "gpu-matrix"
"""The name of our nox session, and of our tox environment and factor."""
GRACE_SECONDS = 10
"""nox and tox would otherwise kill an interrupted gpu-matrix before it had written its report."""


class Caller(NamedTuple):
    """What a front end said in LAUNCHER, SESSION and SESSION_COMMAND as it started us. With none, all are empty."""

    launcher: list[str]
    session: str | None
    session_command: list[str]


def take_caller() -> Caller:
    """Returns what the front end said, and keeps it from any run that a cell starts."""
    return Caller(
        shlex.split(os.environ.pop(LAUNCHER, "")),
        os.environ.pop(SESSION, None),
        shlex.split(os.environ.pop(SESSION_COMMAND, "")),
    )


def in_a_cell() -> bool:
    """Returns whether a matrix is already running this process, so that it must not start another."""
    return os.environ.get("GPU_MATRIX_CELL", "exec") != "exec"


def plain_name(session: str) -> str:
    """Returns the name of a session or environment as a folder or a suite can have it."""
    return re.sub(r"[^A-Za-z0-9_.]+", "-", session).strip("-.")


def run_arguments(
    command: Sequence[str], out: Path | None = None, env: Mapping[str, str | None] = os.environ
) -> list[str]:
    """Returns gpu-matrix's arguments for running a command under the matrix."""
    try:
        options = shlex.split(env.get(OPTIONS) or "")
    except ValueError as error:
        raise UsageError(f"{OPTIONS} cannot be split into arguments: {error}") from None
    folder = ["--out", str(out)] if out else []
    return ["run", *folder, *options, "--", *command]


def without_factor(environment: str) -> str | None:
    """Returns `py311` for the tox environment `py311-gpu-matrix`. None if the name lacks that factor."""
    rest, found = re.subn(rf"(^|-){OWN_NAME}(?=-|$)", "", environment, count=1)
    return rest.strip("-") if found else None
