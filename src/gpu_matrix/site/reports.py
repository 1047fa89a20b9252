"""Notes the reports that a suite's tools write, whichever tools and options they are. run/user_reports.py keeps them.

A report is a file that a test runner writes from its start, outside any test: it has it open as the tests begin or end,
or writes it after them.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import sys
from typing import Any

from .notes import REPORT, note
from .running import running

_COVERAGE_WRITERS = ("save", "combine", "annotate", "html_report", "json_report", "lcov_report", "xml_report")


def _note_report(path: Any) -> None:
    if not running.test and isinstance(path, (str, bytes, os.PathLike)):
        with contextlib.suppress(OSError):  # the working folder may be gone
            note(REPORT, os.fsencode(os.path.abspath(path)))


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and arguments[2] & os.O_TRUNC:
        _note_report(arguments[0])
    elif event == "os.rename":
        _note_report(arguments[1])


@functools.lru_cache(maxsize=None)  # noqa: UP033  (older Pythons run this too)
def watch_writes() -> None:
    """Notes each file that is written from now on. An audit hook would slow the tests, so this comes after them."""
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_audit)


def note_open_files() -> None:
    """Notes the files that are being written, as a report that grows test by test is."""
    with contextlib.suppress(OSError):
        for number in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):  # the listing's own descriptor has been closed
                if fcntl.fcntl(int(number), fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND) == os.O_WRONLY:
                    _note_report(os.readlink(f"/proc/self/fd/{number}"))


def _watching(method: Any) -> Any:
    @functools.wraps(method)
    def watch_and_call(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if running.test:
            return method(self, *arguments, **keywords)
        watch_writes()
        _note_report(self.config.data_file)
        result = method(self, *arguments, **keywords)
        if method.__name__ == "html_report":  # which does not write again the pages that are up to date
            with contextlib.suppress(OSError):
                for page in os.scandir(keywords.get("directory") or self.config.html_dir):
                    if page.name.endswith(".html"):
                        _note_report(page)
        return result

    return watch_and_call


def watch_coverage(coverage_control: Any) -> None:
    """coverage.py also writes from processes that run no tests, as `coverage xml` is."""
    coverage = getattr(coverage_control, "Coverage", None)
    for name in _COVERAGE_WRITERS:
        if hasattr(coverage, name):
            setattr(coverage, name, _watching(getattr(coverage, name)))
