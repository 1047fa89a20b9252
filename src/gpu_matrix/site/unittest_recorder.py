"""Records a run of unittest's own runner, with the events that pytest_recorder.py writes for pytest."""

from __future__ import annotations

import contextlib
import re
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic
from typing import Any

from .events import LONGEST_MESSAGE, MOST_FRAMES_OF_A_FAILURE, naming_python, record, record_selected, record_session
from .run_numbers import RunNumbers, this_session
from .running import running
from .selection import Selection

_SHARED_STEP = re.compile(r"(setUp|tearDown)(?:Class|Module) \((.+)\)")
"""How unittest names a failure or a skip outside any test."""


def _cases(test: Any) -> Iterator[Any]:
    if isinstance(test, unittest.BaseTestSuite):
        for each in test:
            yield from _cases(each)
    elif hasattr(test, "id"):
        yield test


def _prune(suite: Any, selection: Selection, ids: RunNumbers) -> None:
    """Removes the tests that are not wanted. Suites stay, since a project's own may do something."""
    members = getattr(suite, "_tests", [])
    for member in members:
        _prune(member, selection, ids)
    members[:] = [each for each in members if not hasattr(each, "id") or selection.wants(ids.of_test(each.id()))]


def _describe(error: Any) -> str:
    kind, value, _traceback = error
    return naming_python("".join(traceback.format_exception_only(kind, value)).strip())


def _module_scope(test_class: type, ids: RunNumbers) -> str:
    return ids.of_fixture(f"fixture:{test_class.__module__}")


def _class_scope(test_class: type, ids: RunNumbers) -> str:
    return ids.of_fixture(f"fixture:{test_class.__module__}.{test_class.__qualname__}")


def _in_scope(step: Callable[..., None], scope_of: Callable[[type], str], *, sets_up: bool) -> Callable[..., None]:
    def step_in_scope(suite: Any, *arguments: Any) -> None:
        """The arguments are the next test, for most steps, and then the result."""
        test_class = type(arguments[0]) if sets_up else getattr(arguments[-1], "_previousTestClass", None)
        outer = running.scope
        if test_class and not running.test:  # or else it is a suite that some test runs
            running.set_scope(scope_of(test_class))
        try:
            step(suite, *arguments)
        finally:
            running.set_scope(outer)

    return step_in_scope


@contextlib.contextmanager
def _naming_shared_steps(ids: RunNumbers) -> Iterator[None]:
    """Makes a shared fixture of each class's and module's set-up and teardown. unittest has no public hook there."""
    steps = {
        "_handleModuleFixture": (_module_scope, True),
        "_handleClassSetUp": (_class_scope, True),
        "_tearDownPreviousClass": (_class_scope, False),
        "_handleModuleTearDown": (_module_scope, False),
    }
    originals = {name: getattr(unittest.TestSuite, name) for name in steps}
    for name, (scope_of, sets_up) in steps.items():
        setattr(unittest.TestSuite, name, _in_scope(originals[name], partial(scope_of, ids=ids), sets_up=sets_up))
    try:
        yield
    finally:
        for name, step in originals.items():
            setattr(unittest.TestSuite, name, step)


class _Listener:
    """Hears the calls that are made on a TestResult. The methods have its names."""

    def __init__(self, cases: Iterator[Any], ids: RunNumbers) -> None:
        self._ids = ids
        self._fixtures = {
            ids.of_test(case.id()): [_module_scope(type(case), ids), _class_scope(type(case), ids)] for case in cases
        }
        self._partly_passed: Any = None
        self._started = monotonic()

    def _outcome(self, test: Any, outcome: str, message: str | None = None, **more: object) -> None:
        names = [self._ids.of_test(test.id())]
        step = _SHARED_STEP.fullmatch(test.id())
        if step:  # no test starts below a set-up that fails, and a teardown is the last one's, as in pytest
            below = [name for name in self._fixtures if name.startswith(f"{step[2]}.")] or names
            names = below if step[1] == "setUp" else below[-1:]
        for name in names:
            record("outcome", test=name, outcome=outcome, message=message and message[:LONGEST_MESSAGE], **more)
            if name != running.test:
                record("finished", test=name, fixtures=self._fixtures.get(name))

    def startTest(self, test: Any) -> None:
        running.set_test(self._ids.of_test(test.id()))
        self._started = monotonic()
        record("started")

    def stopTest(self, test: Any) -> None:
        name = self._ids.of_test(test.id())
        record("finished", test=name, fixtures=self._fixtures.get(name), seconds=round(monotonic() - self._started, 3))
        running.set_test(None)

    def addSuccess(self, test: Any) -> None:
        self._outcome(test, "passed")

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self._outcome(test, "xfailed", _describe(err))

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._outcome(test, "failed", "it was expected to fail")

    def addFailure(self, test: Any, err: Any) -> None:
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(err[2])]
        self._outcome(test, "failed", _describe(err), raised_at=frames[::-1][:MOST_FRAMES_OF_A_FAILURE])

    addError = addFailure

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            self.addFailure(test, err)
        elif test is not self._partly_passed:  # if another subtest is skipped, unittest reports no success
            self._partly_passed = test
            self.addSuccess(test)

    def addSkip(self, test: Any, reason: str) -> None:
        self._outcome(getattr(test, "test_case", test), "skipped", str(reason))  # a subtest stands for its test


def _one_then_other(first: Callable[..., None], second: Callable[..., Any]) -> Callable[..., Any]:
    def both(*arguments: Any, **keywords: Any) -> Any:
        first(*arguments, **keywords)
        return second(*arguments, **keywords)

    return both


def _listen_to(result: Any, listener: _Listener) -> Any:
    for name in vars(_Listener):
        if not name.startswith("_") and hasattr(result, name):
            setattr(result, name, _one_then_other(getattr(listener, name), getattr(result, name)))
    return result


def run_recorded(run: Callable[[Any, Any], Any], runner: Any, suite: Any) -> Any:
    """Calls TextTestRunner's `run`."""
    if not running.claim_session():
        return run(runner, suite)
    record_session("unittest", is_the_program=True)
    ids = RunNumbers(this_session(sys.argv))
    ids.settle(case.id() for case in _cases(suite))
    found = sum(1 for _ in _cases(suite))
    selection = Selection.of_this_cell()
    if selection.goes_on:
        runner.failfast = False
    if selection.is_partial:
        _prune(suite, selection, ids)
    tests = [ids.of_test(case.id()) for case in _cases(suite)]
    record_selected(tests, found - len(tests), selection.found)
    make_result = runner._makeResult
    runner._makeResult = lambda: _listen_to(make_result(), _Listener(_cases(suite), ids))
    try:
        with _naming_shared_steps(ids):
            result = run(runner, suite)
    finally:
        del runner._makeResult
        running.release_session()
    if found and not tests:  # from Python 3.12, unittest would exit with 5 and stop the script that it is part of
        result.testsRun = found
    record("session-end", code=int(not result.wasSuccessful()))
    return result
