"""Records a pytest session: each test's start, outcome and facts."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Generator
from typing import Any

import pytest
from _pytest.config import ConftestImportFailure  # which has no public name

from .events import LONGEST_MESSAGE, MOST_FRAMES_OF_A_FAILURE, naming_python, record, record_session
from .pytest_scopes import FIXTURES_ATTRIBUTE, GAVE_UP_ATTRIBUTE
from .run_numbers import RunNumbers


def _reason(report: Any) -> str:
    if isinstance(report.longrepr, (tuple, list)):
        _file, _line, skip_reason = report.longrepr
        return str(skip_reason)[:LONGEST_MESSAGE]
    if crash := getattr(report.longrepr, "reprcrash", None):
        return str(crash.message)[:LONGEST_MESSAGE]
    return str(report.longrepr)[-LONGEST_MESSAGE:]


def _message(report: Any) -> str:
    return naming_python(_reason(report))


def _raised_at(report: Any) -> list[tuple[str, int]] | None:
    """Returns as much of a failure's traceback as the --tb style keeps, innermost first."""
    entries = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", [])
    places = [getattr(entry, "reprfileloc", None) for entry in reversed(entries)]
    places.insert(0, getattr(report.longrepr, "reprcrash", None))
    frames = [(os.path.abspath(place.path), place.lineno) for place in places if place and os.path.isfile(place.path)]
    return frames[:MOST_FRAMES_OF_A_FAILURE] or None


def _outcome(report: Any) -> str | None:
    """Returns what one phase says of its test, if anything."""
    if report.failed:
        return "failed"
    if hasattr(report, "context"):  # a subtest, whose test is still to report
        return None
    if report.skipped and hasattr(report, "wasxfail") and not hasattr(report, GAVE_UP_ATTRIBUTE):
        return "xfailed" if report.when == "call" else "skipped"
    if report.when == "call" and report.passed:
        return "passed"
    if report.skipped:
        return "skipped"
    return None


def record_failure_to_start(callers_error: BaseException | None) -> None:
    """Records the exception that pytest is ending on, if there is one. A wrapper may drop its exit code."""
    error = sys.exc_info()[1]
    if error is None or error is callers_error or (isinstance(error, SystemExit) and not error.code):
        return
    if isinstance(error, ConftestImportFailure):
        cause = "".join(traceback.format_exception_only(type(error.__cause__), error.__cause__)).strip()
        message = naming_python(cause[-LONGEST_MESSAGE:])
        record("collected", test=os.path.relpath(error.path), outcome="failed", message=message)
    else:
        record("session-end", code=int(pytest.ExitCode.USAGE_ERROR) if isinstance(error, pytest.UsageError) else 1)


class Recorder:
    """A plugin that turns pytest's reports into events."""

    def __init__(self, ids: RunNumbers) -> None:
        self._ids = ids
        self._seconds: dict[str, float] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: Any) -> None:
        # A script that calls pytest.main() may go on to do more.
        record_session("pytest", is_the_program=list(session.config.invocation_params.args) == sys.argv[1:])

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            record("collected", test=report.nodeid, outcome=report.outcome, message=_message(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        record("started", test=self._ids.of_test(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._ids.of_test(report.nodeid)
        self._seconds[test] = self._seconds.get(test, 0) + report.duration
        outcome = _outcome(report)
        if outcome == "passed":
            record("outcome", test=test, outcome=outcome)
        elif outcome:
            record("outcome", test=test, outcome=outcome, message=_message(report), raised_at=_raised_at(report))
        if report.when not in ("setup", "call"):  # its teardown, or the news that it took its worker down
            facts = [[str(name), str(value)] for name, value in report.user_properties]
            fixtures = getattr(report, FIXTURES_ATTRIBUTE, None)
            seconds = round(self._seconds.pop(test), 3)
            record("finished", test=test, facts=facts, fixtures=fixtures, seconds=seconds)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> Generator[None, None, None]:
        yield  # other plugins may still change the code
        record("session-end", code=int(session.exitstatus))
