"""Finds the files on this machine that an installation or a suite reads, so that a change to them is noticed."""

import contextlib
import functools
import hashlib
import itertools
import json
import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gpu_matrix.config.loading import Config
from gpu_matrix.config.matrix import Suite
from gpu_matrix.journal.folder import names_written
from gpu_matrix.journal.store import FILE_NAME

_NEVER_SOURCE = ("__pycache__", "node_modules")
_BUILD_FOLDERS = ("build", "dist", "target")
_BUILD_FILES = ("pyproject.toml", "setup.py", "Cargo.toml", "CMakeLists.txt")
"""A folder named like a build's is one only beside such a file. Elsewhere it may be a package."""
_SETTINGS_FILES = ("pyproject.toml", "uv.toml")
"""uv reads dependency groups and its own settings from these."""
_OPTION = re.compile(r"^(--[\w-]+=|-[rcef])")
_INCLUSION = re.compile(r"^\s*(?:-[rc]|--requirements?|--constraints?)[\s=]*(\S+)", re.MULTILINE)
_REQUIREMENTS_SUFFIXES = ("", ".txt", ".in", ".pip", ".lock")
_SOURCE = re.compile(r"\.(py[xi]?|c|cc|cpp|cxx|cuh?|h|hpp|rs|go|jl|js|ts|java|lua|f90|sh|bash|glsl|vert|frag|comp)$")
_OTHER_CODE = re.compile(r"\.(ipynb|so|cmake|toml|ini|cfg)$|^(Makefile|CMakeLists\.txt|requirements.*\.txt)$")
"""A build or a run may write these, and differently on each machine."""
_INSTALLED_CODE = re.compile(rb"^(?!\.\./|[^/]*\.dist-info/).*,sha256=.*", re.MULTILINE)
"""Lines of a RECORD, but for scripts and the installer's notes, which differ between installations of one wheel."""
_LOG_SUFFIXES = (".log", ".out", ".err")
MOST_FILES_SEARCHED = 50_000
LARGEST_FILE_READ = 1 << 20
"""A larger file is known by its size and time."""


def _may_hold_source(name: str, files_beside: list[str]) -> bool:
    if name in _BUILD_FOLDERS:
        return not any(file in files_beside for file in _BUILD_FILES)
    return not (name in _NEVER_SOURCE or name.startswith(".") or name.endswith(".egg-info"))


def _files_under(project: Path) -> Iterator[Path]:
    """Yields a project's files, without those that gpu-matrix wrote there."""
    visited = set()
    ours: set[str] = set()  # a path object for each log of a large run would cost more than the walk
    for parent, folders, files in os.walk(project, followlinks=True):
        here = Path(parent)
        real_path = os.path.realpath(parent)
        is_environment = here != project and ("pyvenv.cfg" in files or "conda-meta" in folders)
        if is_environment or parent in ours or real_path in visited:
            folders.clear()
            continue
        visited.add(real_path)
        if FILE_NAME in files:
            with contextlib.suppress(OSError):
                ours.update(os.path.join(parent, name) for name in names_written(here))
        if here.name == "slurm":
            ours.add(os.path.join(parent, "submitit"))
        folders[:] = sorted(name for name in folders if _may_hold_source(name, files))
        unhidden = (name for name in sorted(files) if not name.startswith(".") or name.startswith(".env"))
        yield from (here / name for name in unhidden if os.path.join(parent, name) not in ours)


def _add_with_inclusions(file: Path, found: set[Path]) -> None:
    """Adds a file and, if it lists requirements, the files that it includes."""
    if not os.path.isfile(file) or file.resolve() in found:
        return
    found.add(file.resolve())
    if file.suffix in _REQUIREMENTS_SUFFIXES:
        for name in _INCLUSION.findall(file.read_text(errors="surrogateescape")):
            _add_with_inclusions(file.parent / os.path.expandvars(name), found)


def installed_from_here(environment: Path) -> dict[str, Path]:
    """Returns, by name, the project folder or archive of each package that was installed from this machine.

    The environment's own records (PEP 610) say so, however the package came to be required.
    """
    sources = {}
    for record in sorted(environment.glob("lib/*/site-packages/*.dist-info/direct_url.json")):
        with contextlib.suppress(OSError, ValueError, KeyError):
            url = urlsplit(json.loads(record.read_bytes())["url"])
            if url.scheme == "file":
                name = record.parent.name.partition("-")[0]
                sources[name] = Path(unquote(url.path, errors="surrogateescape"))
    return sources


def fingerprint(arguments: Iterable[str], folder: Path, environment: Path) -> str:
    """Returns a text that changes when anything does that these pip arguments put in `environment` from here."""
    files: set[Path] = set()
    for argument in (*arguments, *_SETTINGS_FILES):
        _add_with_inclusions(folder / _OPTION.sub("", argument), files)
    for source in installed_from_here(environment).values():
        files.update(_files_under(source) if source.is_dir() else [source])
    return _digest_of(files, folder, _size_and_time)


@functools.cache
def _tracked_by_git(folder: Path) -> dict[Path, bytes]:
    """Returns each file of the repository, with the line of git's index that gives its path and checksum."""
    try:
        listing = subprocess.run(["git", "ls-files", "--stage", "-z", ":/"], cwd=folder, capture_output=True).stdout
    except OSError:
        return {}
    return {folder / os.fsdecode(line.partition(b"\t")[2]): line for line in listing.split(b"\0") if line}


def _is_code(file: Path) -> bool:
    return bool(_SOURCE.search(file.name) or _OTHER_CODE.search(file.name)) or os.access(file, os.X_OK)


def _code_at(path: Path) -> Iterator[Path]:
    files = itertools.islice(_files_under(path), MOST_FILES_SEARCHED) if os.path.isdir(path) else [path]
    return filter(_is_code, files)


def _size_and_time(file: Path) -> bytes:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}".encode()


def _state_of(file: Path) -> bytes:
    """A fresh checkout of the same code has new times, so it is the text that counts."""
    if file.is_file() and file.stat().st_size <= LARGEST_FILE_READ:
        return file.read_bytes()
    return _size_and_time(file)


def _digest_of(files: Iterable[Path], folder: Path, state_of: Callable[[Path], bytes], *more: bytes) -> str:
    digest = hashlib.sha256()
    for file in sorted(files):
        with contextlib.suppress(OSError):
            digest.update(os.fsencode(os.path.relpath(file, folder)) + b"\0" + state_of(file))
    digest.update(b"".join(more))
    return digest.hexdigest()


def _installed_code(environment: Path, but_for: Collection[str] = ()) -> Iterator[bytes]:
    """Yields each package's list of its files and their checksums."""
    for record in sorted(environment.glob("lib/*/site-packages/*.dist-info/RECORD")):
        if record.parent.name.partition("-")[0] not in but_for:
            with contextlib.suppress(OSError):
                yield b"".join(sorted(_INSTALLED_CODE.findall(record.read_bytes())))


def packages_fingerprint(environment: Path, project: Path) -> str:
    """Returns a text that changes with an environment's packages. Those built from the project may differ each time."""
    built = [name for name, path in installed_from_here(environment).items() if path.is_relative_to(project.resolve())]
    return hashlib.sha256(b"".join(_installed_code(environment, built))).hexdigest()


def _own_suites(config: Config) -> list[Suite]:
    return [suite for suite in config.suites.values() if not suite.shipped]


def data_files(config: Config) -> Iterator[tuple[Path, os.stat_result]]:
    """Yields the files that `project_fingerprint` leaves out, since the tests may write them. Logs are no data."""
    if not _own_suites(config):
        return
    tracked = _tracked_by_git(config.folder)
    for file in itertools.islice(_files_under(config.folder), MOST_FILES_SEARCHED):
        if file not in tracked and not _is_code(file) and file.suffix not in _LOG_SUFFIXES:
            with contextlib.suppress(OSError):
                yield file, file.stat()


def project_fingerprint(config: Config, environments: Iterable[Path] = ()) -> str:
    """Returns a text that changes with the code under test or these environments, and not with what tests write.

    It covers what git tracks, and the code and programs in the suites' folder and at the paths that they name.
    """
    files = set()
    if _own_suites(config):
        files = {*_tracked_by_git(config.folder), *_code_at(config.folder)}
    for suite in _own_suites(config):
        for word in (*(suite.command or ()), *(suite.pytest or ()), *suite.install):
            path = config.folder / re.split(r"::|\[", word)[0]
            if os.path.isfile(path) or word.startswith(".."):
                files.update(_code_at(path))
    return _digest_of(files, config.folder, _state_of, *itertools.chain(*map(_installed_code, environments)))


def checkout_fingerprint(config: Config) -> str | None:
    """Returns what is the same for every checkout of the same code. Only git can tell code from what a run wrote."""
    tracked = _tracked_by_git(config.folder) if _own_suites(config) else {}
    if not any(os.pardir not in file.relative_to(config.folder).parts for file in tracked):
        return None
    sources = [file for file in tracked if _SOURCE.search(file.name)]
    return _digest_of(sources, config.folder, Path.read_bytes, *tracked.values())
