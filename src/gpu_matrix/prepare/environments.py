"""Where a suite's programs come from: one cached environment for each suite that asks for its own."""

import fcntl
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path

from gpu_matrix.config.matrix import Suite
from gpu_matrix.errors import HostError
from gpu_matrix.launch.process import ProcessTree
from gpu_matrix.paths import cache_folder, put_first
from gpu_matrix.prepare.local_sources import fingerprint, installed_from_here
from gpu_matrix.vocabulary.terms import Environment

LONGEST_COMPLAINT = 1500
SHIPPED_REQUIREMENTS = ("cuda-bindings>=12.8", "nvidia-ml-py>=12.535.108", "pyglet>=2.0,<3")
"""What a shipped suite needs, unless it says."""
_CONDA_TOOLS = ("micromamba", "mamba", "conda")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_TOOL_MARKS = ("uv-receipt.toml", "pipx_metadata.json", "gpu-matrix-tool")  # the last is from action.yml
_LOCAL_IN_PLAN = re.compile(r"^ \+ ([\w.-]+)\S* (?:@|\(from) file:", re.MULTILINE)
"""A line of `uv pip install --dry-run` that names a package from this machine."""


def enter_ours(env: Environment) -> Path:
    """Puts the programs beside gpu-matrix ahead of the caller's, and returns our Python."""
    python = Path(sys.executable)
    # A system Python's folder holds much else, so it is not moved ahead of the caller's choices.
    if sys.prefix != sys.base_prefix or str(python.parent) not in env.get("PATH", "").split(":"):
        put_first(env, "PATH", python.parent)
    return python


def _active_python(env: Environment) -> Path | None:
    """Returns the first Python on PATH, if it belongs to a virtual or conda environment or the caller activated one."""
    was_activated = "VIRTUAL_ENV" in env or "CONDA_PREFIX" in env
    for folder in env.get("PATH", os.defpath).split(":"):
        if found := shutil.which("python", path=folder) or shutil.which("python3", path=folder):
            python = Path(found).absolute()
            if was_activated or any((python.parent.parent / mark).exists() for mark in _ENVIRONMENT_MARKS):
                return python
            return None
    return None


def follow_caller(env: Environment) -> Path:
    """Returns the caller's active Python, and puts our programs behind its own. With none, ours is entered."""
    python = _active_python(env)
    if python is None:
        return enter_ours(env)
    env["PATH"] = f"{env.get('PATH', os.defpath)}:{Path(sys.executable).parent}"
    return python


def environments_in_use() -> list[Path]:
    """Returns our own environment and the caller's, where suites that ask for none find their packages."""
    python = _active_python(dict(os.environ))
    return list(dict.fromkeys([Path(sys.prefix), *([python.parent.parent] if python else [])]))


def is_installed_as_tool() -> bool:
    """Returns whether gpu-matrix has an environment to itself, which then holds nothing of the user's project."""
    return any(Path(sys.prefix, mark).exists() for mark in _TOOL_MARKS)


def _has_cuda_bindings() -> bool:
    """gpu-matrix does not depend on it, since that would replace the release that a project's CUDA needs."""
    return any(metadata.distributions(name="cuda-bindings"))


def _pip_arguments(suite: Suite) -> list[str]:
    arguments = []
    for item in suite.install:
        if item.startswith("-"):  # "-r requirements.txt" is one item to a person and two arguments to uv
            arguments += item.split(maxsplit=1)
        else:
            arguments.append(item)
    if suite.runs_pytest:
        arguments.append("pytest")
    return arguments


def enter_own(env: Environment, name: str, suite: Suite, folder: Path, announce: Callable[[str], None]) -> Path:
    """Puts the environment that a suite asks for on `env`, after making it if need be, and returns its Python."""
    if suite.shipped and not suite.install and (suite.python or not _has_cuda_bindings()):
        suite = suite.model_copy(update={"install": SHIPPED_REQUIREMENTS})

    def enter(variable: str, key: object, state: Callable[[Path], str], build: Callable[[Path], None]) -> Path:
        """Builds the folder for `key` first, if it is new or its `state` has changed."""
        place = cache_folder() / "environments" / hashlib.sha256(ascii(key).encode()).hexdigest()[:16]
        place.parent.mkdir(exist_ok=True)
        stamp = place / "gpu-matrix-ready"
        with place.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not stamp.exists():
                shutil.rmtree(place, ignore_errors=True)  # it may be half made
            if not stamp.exists() or stamp.read_text() != state(place):
                announce(f"{name}: preparing its environment")
                build(place)
                stamp.write_text(state(place))  # afresh, since building a project may write into it
        put_first(env, "PATH", place / "bin")
        env[variable] = str(place)
        return place / "bin/python"

    wants_a_python = suite.install or suite.python
    if not wants_a_python:
        python = enter_ours(env)
    if suite.conda:
        enter("CONDA_PREFIX", ("conda", suite.conda), lambda place: "", partial(_build_with_conda, suite.conda, folder))
    if wants_a_python:
        base = suite.python or os.path.realpath(sys.executable)
        wanted = _pip_arguments(suite)
        key = (base, wanted, None if suite.shipped else str(folder))
        build = partial(_build_with_uv, base, wanted, folder)
        python = enter("VIRTUAL_ENV", key, partial(fingerprint, wanted, folder), build)
    return python


def call(command: Sequence[str], folder: Path, env: Environment | None = None) -> str:
    """Runs an installer, and returns its output. Raises HostError if it fails."""
    with tempfile.TemporaryFile() as log:
        with ProcessTree(command, env or dict(os.environ), folder=folder, log=log.fileno()) as process:
            code = process.wait()
        log.seek(0)
        output = log.read().decode(errors="replace")
    if code:
        raise HostError(f"its environment could not be made: {output.strip()[-LONGEST_COMPLAINT:]}")
    return output


def _build_with_uv(python: str, wanted: Sequence[str], folder: Path, place: Path) -> None:
    from uv import find_uv_bin

    uv = find_uv_bin()
    if not place.exists():
        call([uv, "venv", "--no-project", "--python", python, str(place)], folder)
    if not wanted:
        return
    install = [uv, "pip", "install", "--color=never", "--exact", "--python", str(place / "bin/python"), *wanted]
    # uv reuses its build of a local project until the project's metadata changes, whatever became of the code.
    local = set(installed_from_here(place))
    if any(word.startswith(("-", ".")) or "/" in word for word in wanted):
        local.update(_LOCAL_IN_PLAN.findall(call([*install, "--dry-run"], folder)))
    call([*install, "--compile-bytecode", *(f"--reinstall-package={name}" for name in sorted(local))], folder)


def _build_with_conda(packages: Sequence[str], folder: Path, place: Path) -> None:
    tool = next(filter(shutil.which, _CONDA_TOOLS), None)
    if not tool:
        raise HostError(
            f"it needs {' '.join(packages)} from conda-forge, and there is no micromamba, mamba or conda on "
            "PATH. Install one of them, or put your own build on PATH and write `conda: []` in the suite."
        )
    channel = ["--override-channels", "-c", "conda-forge"]
    call([tool, "create", "--yes", "--prefix", str(place), *channel, *packages], folder)
