"""Where a suite's programs come from: one cached environment for each suite that asks for its own."""

import contextlib
import fcntl
import hashlib
import os
import re
import select
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from gpu_matrix.config.matrix import Suite
from gpu_matrix.errors import HostError
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.launch.process import ProcessTree
from gpu_matrix.paths import cache_folder, put_first
from gpu_matrix.prepare.local_sources import fingerprint, installed_from_here
from gpu_matrix.vocabulary.terms import Environment

LOCK_POLL_SECONDS = 0.2
LONGEST_COMPLAINT = 1500
SHIPPED_REQUIREMENTS = ("cuda-bindings>=12.8", "nvidia-ml-py>=12.535.108", "pyglet>=2.0,<3")
"""What a shipped suite needs, unless it says."""
_CONDA_TOOLS = ("micromamba", "mamba", "conda")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_TOOL_MARKS = ("uv-receipt.toml", "pipx_metadata.json", "gpu-matrix-tool")  # the last is from action.yml
_LOCAL_IN_PLAN = re.compile(r"^ \+ ([\w.-]+)\S* (?:@|\(from) file:", re.MULTILINE)
"""A line of `uv pip install --dry-run` that names a package from this machine."""


@dataclass(frozen=True)
class SuiteEnvironment:
    """A Python and the programs beside it. By default, the one that gpu-matrix runs in."""

    python: Path = Path(sys.executable)
    prefixes: dict[str, Path] = field(default_factory=dict)
    """VIRTUAL_ENV and CONDA_PREFIX, for environments that we made."""

    def activate(self, env: Environment) -> None:
        """Puts these programs ahead of the caller's."""
        # A system Python's folder holds much else, so it is not moved ahead of the caller's choices.
        if sys.prefix != sys.base_prefix or str(self.python.parent) not in env.get("PATH", "").split(":"):
            put_first(env, "PATH", self.python.parent)
        for name, prefix in self.prefixes.items():
            put_first(env, "PATH", prefix / "bin")
            env[name] = str(prefix)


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


def follow_caller(env: Environment) -> SuiteEnvironment:
    """Returns the caller's active environment, with our programs behind its own. With none, ours is activated."""
    ours = SuiteEnvironment()
    python = _active_python(env)
    if python is None:
        ours.activate(env)
        return ours
    env["PATH"] = f"{env.get('PATH', os.defpath)}:{ours.python.parent}"
    return SuiteEnvironment(python)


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


class Installer:
    """Makes suites' environments, and runs whatever else a harness needs done once."""

    def __init__(self, folder: Path, cancellation: Cancellation, announce: Callable[[str], None]) -> None:
        self.folder = folder
        self.cancellation = cancellation
        self.announce = announce

    def prepare(self, name: str, suite: Suite) -> SuiteEnvironment:
        """Returns the suite's environment. Raises HostError with the reason that it could not be made."""
        if suite.shipped and not suite.install and (suite.python or not _has_cuda_bindings()):
            suite = suite.model_copy(update={"install": SHIPPED_REQUIREMENTS})
        prefixes = {}
        if suite.conda:
            prefixes["CONDA_PREFIX"] = self._conda(name, suite.conda)
        if not suite.install and not suite.python:
            return SuiteEnvironment(prefixes=prefixes)
        prefixes["VIRTUAL_ENV"] = self._virtual_environment(name, suite)
        return SuiteEnvironment(prefixes["VIRTUAL_ENV"] / "bin/python", prefixes)

    def call(self, *command: str, env: Environment | None = None) -> str:
        """Runs a command that a signal can cancel, and returns its output. Raises HostError if it fails."""
        with tempfile.TemporaryFile() as log:
            process = ProcessTree(command, env or dict(os.environ), folder=self.folder, log=log.fileno())
            ready, _, _ = select.select([process.fileno(), self.cancellation.fileno()], [], [])
            if process.fileno() not in ready:
                process.stop()
            code = process.wait()
            log.seek(0)
            output = log.read().decode(errors="replace")
        if code:
            raise HostError(f"its environment could not be made: {output.strip()[-LONGEST_COMPLAINT:]}")
        return output

    @contextlib.contextmanager
    def locked(self, lock_file: Path) -> Iterator[None]:
        """Keeps other runs out, after waiting for any that is in."""
        with lock_file.open("a") as lock:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    select.select([self.cancellation], [], [], LOCK_POLL_SECONDS)
                if self.cancellation.number:
                    raise HostError("cancelled")
            yield

    def _cached(self, name: str, key: object, state: Callable[[Path], str], build: Callable[[Path], None]) -> Path:
        """Returns the folder for `key`, after building it if it is new or its `state` has changed."""
        place = cache_folder() / "environments" / hashlib.sha256(ascii(key).encode()).hexdigest()[:16]
        place.parent.mkdir(exist_ok=True)
        stamp = place / "gpu-matrix-ready"
        with self.locked(place.with_suffix(".lock")):
            if not stamp.exists():
                shutil.rmtree(place, ignore_errors=True)  # it may be half made
            if not stamp.exists() or stamp.read_text() != state(place):
                self.announce(f"{name}: preparing its environment")
                build(place)
                stamp.write_text(state(place))  # afresh, since building a project may write into it
        return place

    def _virtual_environment(self, name: str, suite: Suite) -> Path:
        from uv import find_uv_bin

        uv = find_uv_bin()
        python = suite.python or os.path.realpath(sys.executable)
        wanted = _pip_arguments(suite)

        def build(place: Path) -> None:
            if not place.exists():
                self.call(uv, "venv", "--no-project", "--python", python, str(place))
            if wanted:
                self._install(uv, place, wanted)

        key = (python, wanted, None if suite.shipped else str(self.folder))
        return self._cached(name, key, lambda place: fingerprint(wanted, self.folder, place), build)

    def _install(self, uv: str, place: Path, wanted: Sequence[str]) -> None:
        install = [uv, "pip", "install", "--color=never", "--exact", "--python", str(place / "bin/python"), *wanted]
        # uv reuses its build of a local project until the project's metadata changes, whatever became of the code.
        local = set(installed_from_here(place))
        if any(word.startswith(("-", ".")) or "/" in word for word in wanted):
            local.update(_LOCAL_IN_PLAN.findall(self.call(*install, "--dry-run")))
        self.call(*install, "--compile-bytecode", *(f"--reinstall-package={name}" for name in sorted(local)))

    def _conda(self, name: str, packages: Sequence[str]) -> Path:
        def build(place: Path) -> None:
            tools = [tool for tool in _CONDA_TOOLS if shutil.which(tool)]
            if not tools:
                raise HostError(
                    f"it needs {' '.join(packages)} from conda-forge, and there is no micromamba, mamba or conda on "
                    "PATH. Install one of them, or put your own build on PATH and write `conda: []` in the suite."
                )
            channel = ["--override-channels", "-c", "conda-forge"]
            self.call(tools[0], "create", "--yes", "--prefix", str(place), *channel, *packages)

        return self._cached(name, ("conda", packages), lambda place: "", build)
