"""Turns a cell's test events into what became of each test."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from gpu_matrix.journal.events import (
    CollectionProblem,
    Event,
    SessionStart,
    TestFinished,
    TestNeeds,
    TestPhaseEnded,
    TestsSelected,
    TestStarted,
    Touch,
)
from gpu_matrix.journal.results import WHOLE_CELL
from gpu_matrix.vocabulary.terms import TestOutcome

_PHASES = (" (setup)", " (call)", " (teardown)")


def test_id(running: str | None) -> str | None:
    """Returns a test's id without the phase that pytest's own variable adds."""
    if not running:
        return None
    if running.endswith(_PHASES):
        running = running.rpartition(" (")[0]
    return sys.intern(running)


@dataclass
class Session:
    """What the test runners of one cell reported."""

    runner: str | None = None
    """None if no test runner was seen."""
    waiting: dict[str, None] = field(default_factory=dict)
    """The tests that were collected and never started."""
    running: dict[str, None] = field(default_factory=dict)
    """The tests that started and never finished."""
    outcomes: dict[str, TestOutcome] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    """Why each test failed or was skipped."""
    first_skip_at_import: CollectionProblem | None = None
    skipped_files: dict[str, str] = field(default_factory=dict)
    """Why each file or folder was skipped as it was imported."""
    uncollected_files: dict[str, str] = field(default_factory=dict)
    """Why each file could not be collected."""
    left_out: int = 0
    facts: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """By name, then by test."""
    fixture_users: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    gpus_needed: dict[str, int] = field(default_factory=dict)
    touched: dict[str | None, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By what was touched, the tests and scopes that did."""

    def take(self, event: Event) -> None:
        test = event.test or WHOLE_CELL
        if isinstance(event, TestStarted):
            self.running[test] = None
        elif isinstance(event, TestPhaseEnded):
            self._take_outcome(test, event)
        elif isinstance(event, TestFinished):
            self._take_finish(test, event)
        elif isinstance(event, Touch):
            self.touched[event.what].add(event.scope or test_id(event.test) or WHOLE_CELL)
        elif isinstance(event, TestNeeds):
            self.gpus_needed[test] = event.gpus
        elif isinstance(event, TestsSelected):
            self.waiting.update(dict.fromkeys(event.tests))
            self.left_out = max(self.left_out, event.left_out)
        elif isinstance(event, CollectionProblem):
            self._take_collection_problem(test, event)
        elif isinstance(event, SessionStart):
            self.runner = event.runner

    def _take_collection_problem(self, file: str, event: CollectionProblem) -> None:
        if event.outcome == "failed":
            self.uncollected_files.setdefault(file, event.message)
        elif event.outcome == "skipped":
            self.first_skip_at_import = self.first_skip_at_import or event
            if file != WHOLE_CELL:
                self.skipped_files[file] = event.message

    def _take_outcome(self, test: str, event: TestPhaseEnded) -> None:
        if self.outcomes.get(test) == "failed":
            return
        self.outcomes[test] = event.outcome
        if event.message is not None:
            self.messages[test] = event.message

    def _take_finish(self, test: str, event: TestFinished) -> None:
        self.running.pop(test, None)
        self.waiting.pop(test, None)
        for name, value in event.facts:
            self.facts[name][test] = value
        for fixture in event.fixtures:
            self.fixture_users[fixture].append(test)

    def messages_of(self, outcome: TestOutcome) -> dict[str, str]:
        """Returns the messages of the tests that had this outcome."""
        return {test: message for test, message in self.messages.items() if self.outcomes[test] == outcome}


def read_session(events: Iterable[Event]) -> Session:
    """Returns what a cell's events say of its tests."""
    session = Session()
    for event in events:
        session.take(event)
    for test in (*session.running, *session.outcomes):
        session.waiting.pop(test, None)
    return session


def stated_facts(session: Session, from_file: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Returns each fact's value. One that was stated with several values holds them all."""
    statements: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for name, by_test in session.facts.items():
        statements[name].update(by_test.items())
    for name, value in from_file:
        statements[name].add((WHOLE_CELL, value))
    return {name: _joined(pairs) for name, pairs in statements.items()}


def _joined(statements: set[tuple[str, str]]) -> str:
    values = {value for _, value in statements}
    if len(values) == 1:
        return values.pop()
    return "; ".join(f"{test}: {value}" if test else value for test, value in sorted(statements))
