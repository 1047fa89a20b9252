"""Which test is running, and whose test session it is. The witness and child processes read both from variables."""

from __future__ import annotations

import os
import time

from .variables import EVENTS, IN_TEST_RUN, SCOPE, TEST

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable

_environ = os.environ  # a test may put a dict in its place


def _publish(variable: str, value: str | None) -> None:
    if value is None:
        _environ.pop(variable, None)
    else:
        # An id can hold characters that a variable cannot.
        _environ[variable] = value.replace("\0", "(null)").encode(errors="replace").decode()


class Running:
    """What this process is doing for the suite. A child starts with what its parent was doing."""

    def __init__(self) -> None:
        self.test = _environ.get(TEST)
        self.scope = _environ.get(SCOPE)
        """`fixture:ID` or `import:ID`, while something that several tests share is being made or undone."""
        self.events_file = _environ.get(EVENTS)
        self._in_test_run = _environ.get(IN_TEST_RUN) == self.events_file
        self.began = time.monotonic()
        """When this process started, or its last session ended."""
        self.on_next_test: Callable[[], None] | None = None

    def set_test(self, test: str | None) -> None:
        """Names the test that later events belong to."""
        self.test = test
        _publish(TEST, test)
        if self.on_next_test:
            self.on_next_test()

    def set_scope(self, scope: str | None) -> None:
        """Names the shared fixture or import that later events belong to."""
        self.scope = scope
        _publish(SCOPE, scope)

    @property
    def is_between_sessions(self) -> bool:
        """Whether a test runner that starts now can claim the session."""
        return not self._in_test_run

    def claim_session(self) -> bool:
        """Returns whether a test runner that starts now is the suite's, and not one that a test started."""
        if self._in_test_run or not self.events_file:
            return False
        self._in_test_run = True
        _publish(IN_TEST_RUN, self.events_file)
        return True

    def release_session(self) -> None:
        """Lets a later runner be the suite's too, as when a script calls pytest twice."""
        self._in_test_run = False
        self.began = time.monotonic()
        _publish(IN_TEST_RUN, None)


running = Running()
