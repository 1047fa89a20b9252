"""Where our own files are, and search-path variables."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator, MutableMapping
from pathlib import Path

from gpu_matrix.errors import HostError
from gpu_matrix.vocabulary.terms import Environment

PACKAGE = Path(__file__).resolve().parent
SITE = PACKAGE / "site" / "startup"
"""On PYTHONPATH, this folder gets site/ into a Python. It holds nothing but a sitecustomize."""


@functools.cache
def built(name: str) -> Path:
    """Return the path of a native part, which was compiled when the package was built."""
    path = PACKAGE / "_built" / name
    if not path.exists():
        raise HostError(
            f"{path} is missing, so gpu-matrix's native libraries cannot load. "
            "Reinstall gpu-matrix from its wheel or its repository."
        )
    return path


@functools.cache
def cache_folder() -> Path:
    """Return the folder for suite environments and the stand-in driver's links. Anything in it can be made again."""
    chosen = os.environ.get("GPU_MATRIX_CACHE")
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "gpu-matrix")
    fallback = Path(tempfile.gettempdir(), f"gpu-matrix-{os.getuid()}")
    candidates = [Path(chosen)] if chosen else [usual, fallback]
    for folder in candidates:
        if not can_be_searched(folder.resolve()):
            continue
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        # Libraries are loaded from it, so one that another user made is used only when it was asked for.
        if os.access(folder, os.W_OK) and (chosen or folder.stat().st_uid == os.getuid()):
            return folder.resolve()
    if not can_be_searched(candidates[0].resolve()):
        raise HostError(
            f"the cache, {candidates[0].resolve()}, has a colon or a semicolon in its path, so programs and libraries "
            "cannot be found there. Set GPU_MATRIX_CACHE to a folder that has neither."
        )
    raise HostError(f"cannot write to {chosen or usual}. Set GPU_MATRIX_CACHE to a folder that you can write to.")


def can_be_searched(path: object) -> bool:
    """Say whether a path can be an entry of PATH and LD_LIBRARY_PATH. The loader splits at semicolons too."""
    return not set(str(path)) & set(":;")


@contextlib.contextmanager
def made_in_one_step(folder: Path) -> Iterator[Path]:
    """Yield a draft to fill, which then becomes `folder`. Other runs may be looking for it, or making it too."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        yield draft
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():  # otherwise another run made it first
                raise


def remove_entry(env: MutableMapping[str, str], name: str, entry: object) -> None:
    """Take an entry out of a colon-separated variable, and unset the variable if that empties it."""
    if name in env:
        env[name] = ":".join(each for each in env[name].split(":") if each != str(entry))
        if not env[name]:
            del env[name]


def put_first(env: MutableMapping[str, str], name: str, entry: object) -> None:
    """Make an entry the first of a colon-separated variable."""
    remove_entry(env, name, entry)
    env[name] = f"{entry}:{env[name]}" if name in env else str(entry)


def assign(env: Environment, name: str, value: str | None) -> None:
    """Set a variable, or unset it for None."""
    if value is None:
        env.pop(name, None)
    else:
        env[name] = value
