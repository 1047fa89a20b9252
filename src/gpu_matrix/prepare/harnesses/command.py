"""The harness for a suite that is any program."""

import functools
import re
import shutil
from pathlib import Path

from gpu_matrix.launch.launcher import Invocation
from gpu_matrix.plan.cell import Cell
from gpu_matrix.prepare.harnesses.harness import Harness
from gpu_matrix.vocabulary.terms import Environment

_PYTHON_NAME = re.compile(r"(python|pypy)[0-9.]*t?")
_LONGEST_SHEBANG = 256


def python_behind(program: str, env: Environment, folder: Path) -> str | None:
    """Returns the Python that a program is, or that its #! line names."""
    path = shutil.which(folder / program if "/" in program else program, path=env.get("PATH"))
    if path is None:
        return None
    if _PYTHON_NAME.fullmatch(Path(path).name):
        return str(path)
    try:
        with open(path, errors="replace") as file:
            first_line = file.readline(_LONGEST_SHEBANG)
    except OSError:
        return None
    if first_line.startswith("#!"):
        for word in first_line[2:].split():
            if _PYTHON_NAME.fullmatch(Path(word).name):
                return shutil.which(word, path=env.get("PATH"))
    return None


class CommandHarness(Harness):
    """Runs the suite's `command` as it is written."""

    def invocation(self, cell: Cell) -> Invocation:
        return self._invocation

    @functools.cached_property
    def _invocation(self) -> Invocation:
        command = self._expanded(self.suite.command or ())
        folder = self.config.folder
        return Invocation(command, self.env, folder, python_behind(command[0], self.env, folder))
