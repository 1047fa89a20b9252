"""The harness for a project's own tox environments. site/tox_plugin.py does the part that is inside each cell."""

import argparse
import re
from dataclasses import dataclass

from gpu_matrix.launch.launcher import Invocation
from gpu_matrix.paths import SITE, put_first
from gpu_matrix.plan.cell import Cell
from gpu_matrix.prepare.environments import Installer
from gpu_matrix.prepare.front_ends import OWN_NAME, without_factor
from gpu_matrix.prepare.harnesses.sessions import SessionHarness, ToolCommand
from gpu_matrix.site.variables import TOX_STAGE, VARIABLES
from gpu_matrix.vocabulary.terms import Environment

_RUNNING_COMMANDS = {"run", "r", "run-parallel", "p", "legacy", "le"}
_RUNS_NO_TESTS = {"-h", "--help", "--version", "-n", "--notest", "-b", "--pkg-only", "--showconfig", "-l", "-a"}


@dataclass(frozen=True)
class _Options:
    """tox's options, sorted by which of its commands they suit."""

    choosing: list[str]
    """Which environments."""
    reading: list[str]
    """Where the configuration is, and how it is changed."""
    recreating: list[str]
    others: list[str]
    subcommand: str | None


def _sort(command: ToolCommand) -> _Options:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    choosing = {"-e": "?", "-m": "*", "-f": "*"}
    reading = dict.fromkeys(["-c", "--conf", "--workdir", "--root", "-x", "--override", "--skip-env"], "?")
    parallel = {"-p": "?", "--parallel": "?"}
    for flag, count in (choosing | reading | parallel).items():
        parser.add_argument(flag, dest=flag, nargs=count, action="append", default=[])
    parser.add_argument("-r", "--recreate", action="store_true")
    parser.add_argument("-o", "--parallel-live", "--parallel-no-spinner", action="store_true")
    known, others = parser.parse_known_args(command.options)

    def given(flags: dict[str, str]) -> list[str]:
        words = []
        for flag in flags:
            for value in getattr(known, flag):
                words += [flag, *value] if isinstance(value, list) else [flag, value or ""]
        return words

    subcommand = others.pop(0) if others and not others[0].startswith("-") else None
    return _Options(given(choosing), given(reading), ["-r"] if known.recreate else [], others, subcommand)


class ToxHarness(SessionHarness):
    """Installs with `tox run --notest`, and runs each cell with `--skip-pkg-install`."""

    tool = "tox"
    oldest_release = (4,)

    @staticmethod
    def runs_sessions(command: ToolCommand) -> bool:
        subcommand = _sort(command).subcommand
        return (subcommand is None or subcommand in _RUNNING_COMMANDS) and _RUNS_NO_TESTS.isdisjoint(command.options)

    def _preparing_env(self) -> Environment:
        env = self.env | {TOX_STAGE: "prepare"}
        put_first(env, "PYTHONPATH", SITE)
        return env

    def commands_by_session(self) -> dict[str, tuple[str, ...]]:
        options = _sort(self.command)
        if options.choosing or self.env.get("TOXENV"):
            output = self._ask("config", "--colored=no", *options.reading, *options.choosing, "-k", "env_name")
            names = re.findall(r"^\[testenv:(.+)\]$", output, re.MULTILINE)
        else:  # older releases would show every environment's configuration
            output = self._ask("list", "--colored=no", *options.reading, "-d", "--no-desc")
            names = re.findall(r"^\S+$", output, re.MULTILINE) or ["py"]
        # A name that starts with a dot is an environment for building packages.
        names = [without_factor(name) or name for name in names if name != OWN_NAME and not name.startswith(".")]
        kept = [*options.reading, *options.recreating, *options.others]
        return {name: self.command.with_options("run", *kept, "-e", name) for name in names}

    def _run(self, *extra: str) -> tuple[str, ...]:
        options = _sort(self.command)
        return self.command.with_options("run", *options.reading, *options.others, *options.choosing, *extra)

    def _install(self, installer: Installer) -> None:
        recreating = _sort(self.command).recreating
        installer.call(
            *self._run(*recreating, "--notest", "--skip-missing-interpreters=false"), env=self._preparing_env()
        )

    def invocation(self, cell: Cell) -> Invocation:
        passed = " ".join([self.env.get(VARIABLES, ""), *self.suite.env])  # even where the caller has the same value
        env = self.env | {TOX_STAGE: "cell", VARIABLES: passed}
        return Invocation(self._run("--skip-pkg-install"), env, self.config.folder)
