"""Records a pytest session: each test's start, outcome and facts."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .events import LONGEST_MESSAGE, naming_python, record
from .pytest_scopes import FIXTURES_ATTRIBUTE, GAVE_UP_ATTRIBUTE


def _reason(report: Any) -> str:
    if isinstance(report.longrepr, (tuple, list)):
        _file, _line, skip_reason = report.longrepr
        return str(skip_reason)[:LONGEST_MESSAGE]
    if crash := getattr(report.longrepr, "reprcrash", None):
        return str(crash.message)[:LONGEST_MESSAGE]
    return str(report.longrepr)[-LONGEST_MESSAGE:]


def _message(report: Any) -> str:
    return naming_python(_reason(report))


def _outcome(report: Any) -> str | None:
    """Returns what one phase says of its test, if anything."""
    if report.failed:
        return "failed"
    if hasattr(report, "context"):  # a subtest, whose test is still to report
        return None
    failed_as_marked = report.skipped and hasattr(report, "wasxfail") and not hasattr(report, GAVE_UP_ATTRIBUTE)
    if report.when == "call" and (report.passed or failed_as_marked):
        return "passed"
    if report.skipped:
        return "skipped"
    return None


class Recorder:
    """A plugin that turns pytest's reports into events."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        record("pytest")

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            record("collected", test=report.nodeid, outcome=report.outcome, message=_message(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        record("started", test=nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        outcome = _outcome(report)
        if outcome == "passed":
            record("outcome", test=report.nodeid, outcome=outcome)
        elif outcome:
            record("outcome", test=report.nodeid, outcome=outcome, message=_message(report))
        if report.when not in ("setup", "call"):  # its teardown, or the news that it took its worker down
            facts = [[str(name), str(value)] for name, value in report.user_properties]
            record("finished", test=report.nodeid, facts=facts, fixtures=getattr(report, FIXTURES_ATTRIBUTE, None))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> Generator[None, None, None]:
        yield  # other plugins may still change the code
        record("session-end", code=int(session.exitstatus))
