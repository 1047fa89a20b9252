"""Names the test, shared fixture or import that pytest is at work on, so that each event says whose it is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator
from typing import Any

import pytest

from .run_numbers import RunNumbers
from .running import running

FIXTURES_ATTRIBUTE = "gpu_matrix_fixtures"
"""Set on a teardown report, which xdist carries to its controller."""
GAVE_UP_ATTRIBUTE = "gpu_matrix_gave_up"
"""Set on the report of a test that called `pytest.xfail()`. Unlike the mark, that is a skip by another name."""


class Scopes:
    """A plugin that keeps GPU_MATRIX_TEST and GPU_MATRIX_SCOPE true, and lists the shared fixtures of each test."""

    def __init__(self, ids: RunNumbers) -> None:
        self._ids = ids
        self._entered: list[str] = []
        self._alive: dict[str, set[str]] = defaultdict(set)
        """By name, the scopes of the shared fixtures that are set up."""
        self._asked_for: dict[str, set[str]] = defaultdict(set)
        """By scope, the names of the fixtures that it asked for while it was set up."""
        self._used: list[str] = []

    def _enter(self, scope: str) -> None:
        self._entered.append(scope)
        running.set_scope(scope)

    def _leave(self, scope: str) -> None:
        if scope in self._entered:
            self._entered.remove(scope)
        running.set_scope(self._entered[-1] if self._entered else None)

    def _scopes_behind(self, names: list[str]) -> list[str]:
        found: set[str] = set()
        while names:
            for scope in self._alive.get(names.pop(), set()) - found:
                found.add(scope)
                names.extend(self._asked_for[scope])
        return sorted(found)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        if not isinstance(collector, pytest.File):
            yield
            return
        scope = f"import:{collector.nodeid}"
        self._enter(scope)
        yield
        self._leave(scope)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, None, None]:
        running.set_test(self._ids.of_test(item.nodeid))
        yield
        running.set_test(None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, None, None]:
        if request.scope == "function":
            yield
            return
        name = fixturedef.argname
        scope = f"fixture:{fixturedef.baseid}::{name}"
        if hasattr(request, "param"):  # each parameter may choose another GPU
            scope += f"[{request.param_index}]"
        scope = self._ids.of_fixture(scope)

        def after_teardown() -> None:
            self._leave(scope)
            self._alive[name].discard(scope)

        # Finalizers run in reverse, so these two enclose the fixture's own.
        request.addfinalizer(after_teardown)
        self._alive[name].add(scope)
        self._enter(scope)
        known = set(request.fixturenames)
        yield
        self._asked_for[scope] |= set(request.fixturenames) - known
        self._leave(scope)
        request.addfinalizer(lambda: self._enter(scope))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: Any) -> Generator[None, None, None]:
        # The request also knows the fixtures that the test asked for as it ran.
        holder = getattr(item, "_request", None) or item
        self._used = self._scopes_behind(list(getattr(holder, "fixturenames", ())))
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        outcome = yield
        if call.excinfo and isinstance(call.excinfo.value, pytest.xfail.Exception) and outcome.excinfo is None:
            setattr(outcome.get_result(), GAVE_UP_ATTRIBUTE, True)
        if call.when == "teardown" and self._used and outcome.excinfo is None:
            setattr(outcome.get_result(), FIXTURES_ATTRIBUTE, self._used)
