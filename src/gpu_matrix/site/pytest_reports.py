"""Leaves pytest's reports, its cache and --basetemp as the suite's first cell made them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .reports import note_open_files, watch_writes
from .variables import NOTES, SHARED, SPARES_REPORTS

_VALUES = "v"
_FOLDERS = "d"
"""The cache's two parts. Plugins keep large downloads in the second, so cells share it."""


class Reports:
    """A plugin that says when the tests begin and end."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, None, None]:
        note_open_files()
        yield
        note_open_files()
        watch_writes()


def _copy_once(cache: Path, copy: Path) -> None:
    """Copies a cache's values, unless an earlier process has. Others may be doing so now."""
    if copy.exists():
        return
    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        draft = Path(scratch, "cache")
        draft.mkdir()
        (draft / "gpu-matrix").touch()  # a rename would replace a folder that is empty
        with contextlib.suppress(OSError):  # there may be no cache yet
            shutil.copytree(cache / _VALUES, draft / _VALUES)
        with contextlib.suppress(OSError):
            draft.rename(copy)


def _cache_folder(config: Any) -> Path | None:
    if not config.pluginmanager.has_plugin("cacheprovider"):
        return None
    return Path(config.rootdir, os.path.expandvars(os.path.expanduser(config.getini("cache_dir"))))


def use_own_folders(config: Any) -> None:
    """Gives every cell but the first its own --basetemp, and its own copy of the cache that the first one found.

    So --lf and --sw choose the same tests in every cell.
    """
    if SHARED not in os.environ or NOTES not in os.environ:
        return
    private = Path(os.environ[NOTES]).parent
    spares_reports = SPARES_REPORTS in os.environ
    if spares_reports and getattr(config.option, "basetemp", None) and not hasattr(config, "workerinput"):
        config.option.basetemp = str(private / "basetemp")
    cache = _cache_folder(config)
    if cache is None or private in cache.parents:
        return
    name = f"cache-{hashlib.sha256(os.fsencode(cache)).hexdigest()[:16]}"
    as_found = Path(os.environ[SHARED], name)
    with contextlib.suppress(OSError):  # a test runner that cannot write there still runs
        _copy_once(cache, as_found)
        if spares_reports:
            _copy_once(as_found, private / name)
            config._inicache["cache_dir"] = str(private / name)  # pytest has no public way to set an ini value
            if (cache / _FOLDERS).is_dir() and not config.getoption("cacheclear"):
                (private / name / _FOLDERS).symlink_to(cache / _FOLDERS)
