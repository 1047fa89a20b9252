"""The tox plugin.

`tox -e gpu-matrix [-- ARGS]` is `gpu-matrix run ARGS`, and `tox -e NAME-gpu-matrix` is `gpu-matrix run -- tox -e NAME`.
Every tox that shares an environment with gpu-matrix loads this, even tox 3. So it imports nothing of tox's as it loads,
and its hooks are optional: tox refuses to start beside any other hook that it does not know.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pluggy import HookimplMarker

from gpu_matrix.prepare.front_ends import (
    GRACE_SECONDS,
    LAUNCHER,
    OWN_NAME,
    REPORTS,
    in_a_cell,
    plain_name,
    run_arguments,
    without_factor,
)

if TYPE_CHECKING:
    from tox.config.sets import EnvConfigSet
    from tox.session.state import State

hook = HookimplMarker("tox")


@hook(optionalhook=True)
def tox_extend_envs() -> Iterable[str]:
    """Makes `gpu-matrix` a name and a factor that the project's configuration need not mention."""
    return [OWN_NAME]


def _tox_again(environment: str, state: State) -> list[str]:
    """Returns the command that runs one environment as this tox would."""
    options = state.conf.options
    command = [sys.executable, "-m", "tox", "run", "-e", environment]
    places = {"--conf": "config_file", "--workdir": "work_dir", "--root": "root_dir", "--installpkg": "install_pkg"}
    for flag, attribute in places.items():
        if place := getattr(options, attribute, None):
            command += [flag, str(Path(place).absolute())]
    for override in getattr(options, "override", None) or ():
        command += ["-x", str(override)]
    for flag in ("--recreate", "--develop", "--skip-pkg-install"):
        if getattr(options, flag.lstrip("-").replace("-", "_"), False):
            command.append(flag)
    if posargs := state.conf.pos_args(None):
        command += ["--", *posargs]
    return command


def _define(env_conf: EnvConfigSet, description: str, arguments: list[str], **settings: object) -> None:
    """Makes the environment one that installs nothing, and only starts gpu-matrix."""
    from tox.config.loader.memory import MemoryLoader
    from tox.config.types import Command

    definition = MemoryLoader(
        description=description,
        package="skip",
        skip_install=True,
        deps=[],
        dependency_groups=set(),
        pass_env=["*"],
        allowlist_externals=[sys.executable],
        commands_pre=[],
        commands=[Command([sys.executable, "-m", "gpu_matrix", *arguments])],
        commands_post=[],
        interrupt_timeout=GRACE_SECONDS,
        **settings,
    )
    env_conf.loaders.insert(0, definition)


@hook(optionalhook=True)
def tox_add_env_config(env_conf: EnvConfigSet, state: State) -> None:
    """Defines the `gpu-matrix` environment, and any that has it as a factor."""
    variables = {"GPU_MATRIX_PARENT": str(os.getpid())}
    if env_conf.name == OWN_NAME:
        variables[LAUNCHER] = f"tox -e {OWN_NAME} --"
        arguments = ["run", *(state.conf.pos_args(None) or ())]
        _define(env_conf, "run suites under CUDA_VISIBLE_DEVICES permutations", arguments, set_env=variables)
    elif (environment := without_factor(env_conf.name)) and not in_a_cell():
        out = state.conf.core["tox_root"] / REPORTS / plain_name(env_conf.name)
        arguments = run_arguments(_tox_again(environment, state), out)
        description = f"run {environment} under CUDA_VISIBLE_DEVICES permutations"
        _define(env_conf, description, arguments, set_env=variables, change_dir=Path.cwd())
