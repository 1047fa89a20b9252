"""From a suite as its user wrote it to what its cells start: any program, pytest, or a session of nox or tox."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from gpu_matrix.config.loading import Config, SessionOrigin
from gpu_matrix.config.matrix import Suite
from gpu_matrix.errors import UsageError
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.launch.launcher import Invocation
from gpu_matrix.paths import PACKAGE, assign
from gpu_matrix.prepare import environments
from gpu_matrix.prepare.front_ends import plain_name
from gpu_matrix.prepare.tools import Tox, tool_of
from gpu_matrix.site.variables import TOX_STAGE, VARIABLES
from gpu_matrix.vocabulary.terms import Environment

_PYTHON_NAME = re.compile(r"(python|pypy)[0-9.]*t?")
_LONGEST_SHEBANG = 256


def _as_command(suite: Suite) -> Suite:
    """The keys `nox` and `tox` are short for a command."""
    if suite.nox is not None:
        command = ["nox", "-s", *suite.nox] if suite.nox else ["nox"]
    elif suite.tox is not None:
        command = ["tox", "-e", ",".join(suite.tox)] if suite.tox else ["tox"]
    else:
        return suite
    return suite.model_copy(update={"command": tuple(command), "nox": None, "tox": None})


def _unused(wanted: str, taken: set[str]) -> str:
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def expand_sessions(config: Config, outer_session: str | None = None) -> Config:
    """Makes a suite of each session, so that each has its own control. Several are named SUITE-SESSION.

    `outer_session` is the nox session that started us, if its command is the suite.
    """
    config = replace(config, suites={name: _as_command(suite) for name, suite in config.suites.items()})
    suites: dict[str, Suite] = {}
    origins: dict[str, SessionOrigin] = {}
    for group, suite in config.suites.items():
        tool = tool_of(group, config)
        # A tool that is still to be installed cannot be asked, so its sessions stay together.
        if not tool or _has_own_environment(suite):
            suites[group] = suite
            if outer_session:
                origins[group] = SessionOrigin(group, outer_session)
            continue
        env, _ = _environment_of(group, config, dict(os.environ), print)
        commands = tool.commands_by_session(env)
        if not commands:
            raise UsageError(f"the suite {group} chooses nothing for {tool.name} to run, apart from gpu-matrix.")
        for session, command in commands.items():
            name = group
            if len(commands) > 1:
                ending = plain_name(SECRETS.mark(session)).replace(".", "_")  # dots part a cell's id
                name = _unused(f"{group}-{ending}", {*suites, *config.matrix.suites})
            suites[name] = suite.model_copy(update={"command": command})
            origins[name] = SessionOrigin(group, session)
    return replace(config, suites=suites, sessions=origins)


def with_arguments(name: str, config: Config, words: Sequence[str], arguments: Sequence[str]) -> tuple[str, ...]:
    """Returns one of a suite's commands with more arguments for its tests. They are a session's posargs."""
    tool = tool_of(name, config)
    if tool and arguments and not tool.posargs:
        return (*words, "--", *arguments)
    return (*words, *arguments)


def with_pytest_arguments(config: Config, arguments: Sequence[str]) -> Config:
    """Adds the arguments after `--` to the user's own suites, or to the shipped ones if there are no others."""
    candidates = [
        name
        for name, suite in config.suites.items()
        if (suite.runs_pytest or tool_of(name, config)) and not suite.expect
    ]
    if not candidates:
        raise UsageError(
            f"{arguments[0]!r} after `--` is an argument for pytest, and no chosen suite of {config.source.name} "
            "runs pytest, nox or tox. Give a whole command, as in: -- pytest -k name"
        )
    own = [name for name in candidates if not config.suites[name].shipped]
    suites = dict(config.suites)
    for name in own or candidates:
        key = "command" if suites[name].pytest is None else "pytest"
        words = with_arguments(name, config, getattr(suites[name], key), arguments)
        suites[name] = suites[name].model_copy(update={key: words})
    return replace(config, suites=suites)


def _has_own_environment(suite: Suite) -> bool:
    return bool(suite.shipped or suite.install or suite.python or suite.conda)


def _environment_of(
    name: str, config: Config, callers: Environment, announce: Callable[[str], None]
) -> tuple[Environment, Path]:
    """Returns what every cell of a suite starts from, and its Python. Installs only what the suite asks for."""
    suite = config.suites[name]
    env = dict(callers)
    was_typed = config.file is None
    if _has_own_environment(suite):
        python = environments.enter_own(env, name, suite, config.folder, announce)
    elif tool_of(name, config):  # the caller's own nox or tox has the plugins that the project needs
        python = Path(sys.executable)
        env["PATH"] = f"{env.get('PATH', os.defpath)}:{python.parent}"
    elif was_typed or environments.is_installed_as_tool():
        python = environments.follow_caller(env)
    else:
        python = environments.enter_ours(env)
    for variable, value in suite.env.items():
        assign(env, variable, value)
    return env, python


def _python_behind(program: str, env: Environment, folder: Path) -> str | None:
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


def prepare(name: str, config: Config, callers: Environment, announce: Callable[[str], None]) -> Invocation:
    """Does the work that a suite's cells share. Raises HostError with the reason that it could not."""
    suite = config.suites[name]
    env, python = _environment_of(name, config, callers, announce)
    if tool := tool_of(name, config):
        tool.refuse_old_release(env)
        announce(f"{name}: preparing its environment with {tool.name}")
        tool.install(env)
        if isinstance(tool, Tox):  # it must pass the suite's variables on, even where the caller has the same value
            env |= {TOX_STAGE: "cell", VARIABLES: " ".join([env.get(VARIABLES, ""), *suite.env])}
        return Invocation(tool.cell_command(), env, config.folder)
    words = suite.pytest or suite.command or ()
    if suite.shipped:
        words = tuple(word.replace("$SUITES", str(PACKAGE / "suites")) for word in words)
    if suite.pytest is not None:
        return Invocation((str(python), "-m", "pytest", *words), env, config.folder, str(python))
    return Invocation(words, env, config.folder, _python_behind(words[0], env, config.folder))
