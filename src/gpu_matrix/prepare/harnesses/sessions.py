"""What the nox and tox harnesses share. Each makes a session's environment once, for all its cells."""

import os
import re
import shutil
import subprocess
import sys
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from gpu_matrix.config.loading import Config
from gpu_matrix.config.matrix import Suite
from gpu_matrix.errors import HostError, UsageError
from gpu_matrix.paths import assign
from gpu_matrix.prepare.environments import LONGEST_COMPLAINT, Installer
from gpu_matrix.prepare.harnesses.harness import Harness
from gpu_matrix.vocabulary.terms import Environment

_PYTHON = re.compile(r"python[0-9.]*t?")
_RELEASE = re.compile(r"^\d+(\.\d+)+", re.MULTILINE)
_WRAPPERS = {"env", "gpu-matrix", "hatch", "nice", "pdm", "pipx", "pixi", "poetry", "uv", "uvx", "xvfb-run"}
"""Programs whose arguments are another command."""


@dataclass(frozen=True)
class ToolCommand:
    """A command that runs nox or tox, in its parts."""

    program: tuple[str, ...]
    """All that starts the tool, such as `uv run nox`."""
    options: tuple[str, ...]
    posargs: tuple[str, ...]
    """With their `--`, if there are any."""

    @staticmethod
    def parse(words: Sequence[str], tool: str) -> "ToolCommand | None":
        """Returns None unless the command runs that tool."""
        position = next((n for n in range(len(words)) if _starts_tool(words[: n + 1], tool)), None)
        if position is None:
            return None
        rest = tuple(words[position + 1 :])
        end = rest.index("--") if "--" in rest else len(rest)
        return ToolCommand(tuple(words[: position + 1]), rest[:end], rest[end:])

    def with_options(self, *options: str) -> tuple[str, ...]:
        """Returns the command with these options in place of its own."""
        return (*self.program, *options, *self.posargs)


def _starts_tool(words: Sequence[str], tool: str) -> bool:
    """Returns whether the last word is the tool, and those before it only lead up to it."""
    *before, last = [os.path.basename(word) for word in words]
    if last != tool:
        return False
    if not before:
        return True
    if before[-1] == "-m":
        return "pytest" not in before and any(map(_PYTHON.fullmatch, before))
    is_a_value = before[-1].startswith("--") and before[-1] != "--"
    return before[0] in _WRAPPERS and not is_a_value and "pytest" not in before


def has_own_environment(suite: Suite) -> bool:
    """Returns whether the suite asks for an environment in which the tool itself is to run."""
    return bool(suite.install or suite.python or suite.conda)


class SessionHarness(Harness):
    """Runs a command that is nox or tox."""

    tool: ClassVar[str]
    oldest_release: ClassVar[tuple[int, ...]]
    """The first that has every option that we give it."""

    def __init__(self, name: str, config: Config, environment: Environment, command: ToolCommand) -> None:
        super().__init__(name, config, environment)
        self.command = command
        if not has_own_environment(self.suite):
            # The caller's own nox or tox comes first, since it has the plugins that the project needs.
            self.env["PATH"] = f"{self.env.get('PATH', os.defpath)}:{Path(sys.executable).parent}"
            for variable, value in self.suite.env.items():
                assign(self.env, variable, value)

    @staticmethod
    @abstractmethod
    def runs_sessions(command: ToolCommand) -> bool:
        """Returns False for a command that only lists, installs or explains."""

    @abstractmethod
    def commands_by_session(self) -> dict[str, tuple[str, ...]]:
        """Asks the tool which sessions the command chooses, and returns a command for each alone."""

    @abstractmethod
    def _install(self, installer: Installer) -> None:
        """Makes the sessions' environments."""

    def prepare(self, installer: Installer) -> None:
        if has_own_environment(self.suite):
            super().prepare(installer)
        self._refuse_old_release()
        installer.announce(f"{self.name}: preparing its environment with {self.tool}")
        self._install(installer)

    @property
    def takes_pytest_arguments(self) -> bool:
        return True

    def with_arguments(self, command: Sequence[str], arguments: Sequence[str]) -> tuple[str, ...]:
        """They become the session's posargs."""
        if self.command.posargs or not arguments:
            return (*command, *arguments)
        return (*command, "--", *arguments)

    def _preparing_env(self) -> Environment:
        """Returns the environment for the tool when it is not running a cell."""
        return self.env

    def _call(self, *options: str) -> "subprocess.CompletedProcess[str]":
        program = self.command.program
        if "/" not in program[0] and not shutil.which(program[0], path=self.env["PATH"]):
            raise HostError(f"the suite {self.name} needs {program[0]}, which is not on PATH.")
        return subprocess.run(
            [*program, *options],
            cwd=self.config.folder,
            env=self._preparing_env(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def _refuse_old_release(self) -> None:
        done = self._call("--version")
        release = _RELEASE.search(f"{done.stdout}\n{done.stderr}")
        if release and tuple(map(int, release[0].split("."))) < self.oldest_release:
            oldest = ".".join(map(str, self.oldest_release))
            raise HostError(
                f"{self.tool} {release[0]} is too old to run the suite {self.name}. Upgrade it to {oldest} or later."
            )

    def _ask(self, *options: str) -> str:
        """Runs the tool for a listing, and returns its output."""
        done = self._call(*options)
        if done.returncode:
            self._refuse_old_release()
            said = (done.stdout + done.stderr).strip()[-LONGEST_COMPLAINT:]
            raise UsageError(f"{self.tool} could not list what the suite {self.name} names:\n{said}")
        return done.stdout
