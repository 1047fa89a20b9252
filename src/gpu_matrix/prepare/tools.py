"""Commands that run a project's own nox or tox. Each session's environment is made once, for all its cells."""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from gpu_matrix.config.loading import Config
from gpu_matrix.errors import HostError, UsageError
from gpu_matrix.paths import SITE, put_first
from gpu_matrix.prepare.environments import LONGEST_COMPLAINT, call
from gpu_matrix.prepare.front_ends import OWN_NAME, without_factor
from gpu_matrix.site.variables import TOX_STAGE
from gpu_matrix.vocabulary.terms import Environment

_PYTHON = re.compile(r"python[0-9.]*t?")
_RELEASE = re.compile(r"^\d+(\.\d+)+", re.MULTILINE)
_WRAPPERS = {"env", "gpu-matrix", "hatch", "nice", "pdm", "pipx", "pixi", "poetry", "uv", "uvx", "xvfb-run"}
"""Programs whose arguments are another command."""


@dataclass(frozen=True)
class Tool(ABC):
    """A suite's command that runs nox or tox, in its parts."""

    name: ClassVar[str]
    oldest_release: ClassVar[tuple[int, ...]]
    """The first that has every option that we give it."""

    suite: str
    folder: Path
    program: tuple[str, ...]
    """All that starts the tool, such as `uv run nox`."""
    options: tuple[str, ...]
    posargs: tuple[str, ...]
    """With their `--`, if there are any."""

    @abstractmethod
    def runs_sessions(self) -> bool:
        """Returns False for a command that only lists, installs or explains."""

    @abstractmethod
    def commands_by_session(self, env: Environment) -> dict[str, tuple[str, ...]]:
        """Asks the tool which sessions the command chooses, and returns a command for each alone."""

    @abstractmethod
    def install(self, env: Environment) -> None:
        """Makes the sessions' environments."""

    @abstractmethod
    def cell_command(self) -> tuple[str, ...]:
        """Returns a command that installs nothing, since several cells run it at once."""

    def _with_options(self, *options: str) -> tuple[str, ...]:
        return (*self.program, *options, *self.posargs)

    def _call(self, env: Environment, *options: str) -> "subprocess.CompletedProcess[str]":
        if "/" not in self.program[0] and not shutil.which(self.program[0], path=env["PATH"]):
            raise HostError(f"the suite {self.suite} needs {self.program[0]}, which is not on PATH.")
        command = [*self.program, *options]
        return subprocess.run(
            command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )

    def refuse_old_release(self, env: Environment) -> None:
        """Raises HostError if the tool is missing or too old."""
        done = self._call(env, "--version")
        release = _RELEASE.search(f"{done.stdout}\n{done.stderr}")
        if release and tuple(map(int, release[0].split("."))) < self.oldest_release:
            oldest = ".".join(map(str, self.oldest_release))
            raise HostError(
                f"{self.name} {release[0]} is too old to run the suite {self.suite}. Upgrade it to {oldest} or later."
            )

    def _list(self, env: Environment, *options: str) -> str:
        done = self._call(env, *options)
        if done.returncode:
            self.refuse_old_release(env)
            said = (done.stdout + done.stderr).strip()[-LONGEST_COMPLAINT:]
            raise UsageError(f"{self.name} could not list what the suite {self.suite} names:\n{said}")
        return done.stdout

    def _sorted_options(self, *groups: dict[str, str]) -> list[list[str]]:
        """Returns the options of each group, and then the others. A group gives argparse's `nargs` for each flag."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        taken: list[list[str]] = []
        for group in groups:
            for flag, count in group.items():
                if count:
                    parser.add_argument(flag, dest=flag, action="append", nargs=count)
                else:
                    parser.add_argument(flag, dest=flag, action="append_const", const=[])
        given, others = parser.parse_known_args(self.options)
        for group in groups:
            taken.append([])
            for flag in group:
                for value in getattr(given, flag) or ():
                    taken[-1] += [flag, *value] if isinstance(value, list) else [flag, value or ""]
        return [*taken, others]


_NOX_CHOOSING = dict.fromkeys(["-s", "-e", "--sessions", "--session", "-t", "--tags", "-k", "--keywords"], "*")
_NOX_REUSING = dict.fromkeys(["-r", "-R", "-N", "--reuse-existing-virtualenvs", "--no-reuse-existing-virtualenvs"], "")
_NOX_REUSING["--reuse-venv"] = "?"
_NOX_RUNS_NO_SESSION = {"-h", "--help", "--version", "-l", "--list", "--list-sessions", "--usage", "--install-only"}


class Nox(Tool):
    """Installs with `nox --install-only`, and runs each cell with `--no-install`."""

    name = "nox"
    oldest_release = (2024, 3, 2)

    def runs_sessions(self) -> bool:
        return _NOX_RUNS_NO_SESSION.isdisjoint(self.options)

    def commands_by_session(self, env: Environment) -> dict[str, tuple[str, ...]]:
        output = self._list(env, *self.options, "--list", "--json")
        try:
            listed = json.loads(output.strip().rpartition("\n")[2])  # a noxfile may print before it
        except ValueError:
            raise UsageError(f"nox did not list the sessions of the suite {self.suite}. It said: {output}") from None
        _, others = self._sorted_options(_NOX_CHOOSING)
        commands = {}
        for entry in listed:
            session = entry["session"]
            runs_the_matrix = session in (OWN_NAME, "gpu-nightly") or session.startswith(f"{OWN_NAME}-")
            if not runs_the_matrix:
                commands[session] = self._with_options(*others, "-s", session)
        return commands

    def install(self, env: Environment) -> None:
        with tempfile.TemporaryDirectory(prefix="gpu-matrix-") as scratch:
            report = Path(scratch, "nox.json")
            output = call(self._with_options(*self.options, "--install-only", f"--report={report}"), self.folder, env)
            results = json.loads(report.read_text())["sessions"] if report.exists() else []
        # nox exits with 0 for a session that it skips, as it does when its Python is missing.
        if all(result["result"] == "skipped" for result in results):
            last_words = output.strip().rpartition("\n")[2]
            raise HostError(f"nox skipped it: {last_words}")

    def cell_command(self) -> tuple[str, ...]:
        _, others = self._sorted_options(_NOX_REUSING)
        return self._with_options(*others, "--reuse-venv=always", "--no-install")


_TOX_CHOOSING = {"-e": "?", "-m": "*", "-f": "*"}
_TOX_READING = dict.fromkeys(["-c", "--conf", "--workdir", "--root", "-x", "--override", "--skip-env"], "?")
"""Where the configuration is, and how it is changed."""
_TOX_RECREATING = {"-r": "", "--recreate": ""}
_TOX_PARALLEL = {"-p": "?", "--parallel": "?", "-o": "", "--parallel-live": "", "--parallel-no-spinner": ""}
_TOX_RUNNING_COMMANDS = {"run", "r", "run-parallel", "p", "legacy", "le"}
_TOX_RUNS_NO_TESTS = {"-h", "--help", "--version", "-n", "--notest", "-b", "--pkg-only", "--showconfig", "-l", "-a"}


def _with_tox_plugin(env: Environment) -> Environment:
    """Returns the environment for a tox that is not running a cell, and so has no witness to load the plugin."""
    env = env | {TOX_STAGE: "prepare"}
    put_first(env, "PYTHONPATH", SITE)
    return env


class Tox(Tool):
    """Installs with `tox run --notest`, and runs each cell with `--skip-pkg-install`. See site/tox_plugin.py."""

    name = "tox"
    oldest_release = (4,)

    def _parts(self) -> list[list[str]]:
        """Returns the options that choose, read and recreate, and the others. They are for `tox run`."""
        *parts, _, others = self._sorted_options(_TOX_CHOOSING, _TOX_READING, _TOX_RECREATING, _TOX_PARALLEL)
        if others and others[0] in _TOX_RUNNING_COMMANDS:
            del others[0]
        return [*parts, others]

    def runs_sessions(self) -> bool:
        *_, others = self._parts()
        is_another_command = others and not others[0].startswith("-")
        return not is_another_command and _TOX_RUNS_NO_TESTS.isdisjoint(self.options)

    def commands_by_session(self, env: Environment) -> dict[str, tuple[str, ...]]:
        choosing, reading, recreating, others = self._parts()
        env = _with_tox_plugin(env)
        if choosing or env.get("TOXENV"):
            output = self._list(env, "config", "--colored=no", *reading, *choosing, "-k", "env_name")
            names = re.findall(r"^\[testenv:(.+)\]$", output, re.MULTILINE)
        else:  # older releases would show every environment's configuration
            output = self._list(env, "list", "--colored=no", *reading, "-d", "--no-desc")
            names = re.findall(r"^\S+$", output, re.MULTILINE) or ["py"]
        # A name that starts with a dot is an environment for building packages.
        names = [without_factor(name) or name for name in names if name != OWN_NAME and not name.startswith(".")]
        return {name: self._with_options("run", *reading, *recreating, *others, "-e", name) for name in names}

    def install(self, env: Environment) -> None:
        choosing, reading, recreating, others = self._parts()
        options = [*reading, *others, *choosing, *recreating, "--notest", "--skip-missing-interpreters=false"]
        call(self._with_options("run", *options), self.folder, _with_tox_plugin(env))

    def cell_command(self) -> tuple[str, ...]:
        choosing, reading, _, others = self._parts()
        return self._with_options("run", *reading, *others, *choosing, "--skip-pkg-install")


def _leads_up_to_a_tool(words: Sequence[str]) -> bool:
    """Returns whether these words do nothing but start the program that follows them."""
    names = [os.path.basename(word) for word in words]
    if not names:
        return True
    if names[-1] == "-m":
        return "pytest" not in names and any(map(_PYTHON.fullmatch, names))
    wants_a_value = names[-1].startswith("--") and names[-1] != "--"
    return names[0] in _WRAPPERS and not wants_a_value and "pytest" not in names


def tool_of(name: str, config: Config) -> Tool | None:
    """Returns None unless the named suite's command runs sessions of nox or tox."""
    words = config.suites[name].command or ()
    kinds: dict[str, type[Nox | Tox]] = {"nox": Nox, "tox": Tox}
    for position, word in enumerate(words):
        kind = kinds.get(os.path.basename(word))
        if kind and _leads_up_to_a_tool(words[:position]):
            program, rest = words[: position + 1], words[position + 1 :]
            end = rest.index("--") if "--" in rest else len(rest)
            tool = kind(name, config.folder, program, rest[:end], rest[end:])
            return tool if tool.runs_sessions() else None
    return None
