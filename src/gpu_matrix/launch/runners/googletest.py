"""Gives GoogleTest its filter, and reads its stream of results as native/witness/googletest.c passed it on."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from gpu_matrix.journal import events
from gpu_matrix.launch.runners import Selection

RUNNER = "GoogleTest"
_NOT_PASSED = re.compile(rb"\[  (SKIPPED|FAILED ) \] (?:\x1b\[m)?([^\s,]+\.[^\s,]+)")
_MILLISECONDS = re.compile(r"elapsed_time=(\d+)ms")


def _patterns(name: str) -> tuple[str, ...]:
    """A name given with --test may be a suite's, or that of a test with parameters."""
    suite, dot, test = name.partition(".")
    if not dot:
        return f"{name}.*", f"{name}/*"
    # GoogleTest looks whole names up at once, and tries each pattern on each test.
    return (name, f"{name}/*") if "/" in suite and "/" not in test else (name,)


def filter_for(selection: Selection) -> str:
    """Returns the value of --gtest_filter. A `?` stands for each character that would part it."""
    wanted = [pattern for name in selection.only for pattern in _patterns(name)]
    return "-".join(":".join(re.sub("[-:]", "?", name) for name in names) for names in (wanted, selection.leave_out))


def _names_found(selection: Selection, tests: set[str]) -> tuple[str, ...]:
    def is_found(name: str) -> bool:
        return name in tests or any(fnmatch.filter(tests, pattern) for pattern in _patterns(name))

    return tuple(filter(is_found, selection.only))


class _Stream:
    """One process's. It says only whether a test passed, so what the program printed tells a skip from a failure."""

    def __init__(self, printed: dict[str, bytes], keeper: int) -> None:
        self._printed = printed
        self._keeper = keeper
        self._suite_scope = ""
        self._messages: dict[str | None, str] = {}
        """The first of each test in the suite, and of the suite's own set-up."""
        self._endings: list[events.TestPhaseEnded] = []
        """Those of the suite's tests."""
        self._message_outside_suites: str | None = None

    def _end_test(self, line: events.RunnerText, *, has_passed: bool) -> Iterator[events.Event]:
        ended = events.TestPhaseEnded(pid=line.pid, test=line.test, outcome="passed")
        if not has_passed:
            ended.outcome = "skipped" if self._printed.get(line.test or "") == b"SKIPPED" else "failed"
            ended.message = self._messages.get(line.test) or "no reason was given"
        self._endings.append(ended)
        yield ended
        took = _MILLISECONDS.search(line.text)
        seconds = int(took[1]) / 1000 if took else 0
        yield events.TestFinished(pid=line.pid, test=line.test, fixtures=(self._suite_scope,), seconds=seconds)

    def _end_suite(self, *, has_passed: bool) -> None:
        """Changes events already yielded: outcomes may go unprinted, as under --gtest_brief, or fail with the suite."""
        not_passed = [ended for ended in self._endings if ended.outcome != "passed"]
        names_failures = any(self._printed.get(each.test or "") == b"FAILED " for each in not_passed)
        for ended in self._endings:
            if ended.outcome == "passed" and not has_passed and None in self._messages:  # as when its tear-down fails
                ended.outcome, ended.message = "failed", self._messages[None]
        for ended in not_passed:
            if has_passed or (names_failures and ended.test not in self._printed):
                ended.outcome = "skipped"
            elif not names_failures and None in self._messages:  # its set-up failed, and its tests were skipped
                ended.outcome, ended.message = "failed", self._messages[None]

    def take(self, line: events.RunnerText) -> Iterator[events.Event]:
        """Yields the events that a line stands for."""
        members = dict(member.partition("=")[::2] for member in line.text.strip().split("&"))
        step = members.get("event")
        has_passed = members.get("passed") == "1"
        if step == "TestProgramStart":
            yield events.TestRunStart(
                pid=line.pid,
                runner=RUNNER,
                launchers=(line.pid, line.parent),
                is_the_command=line.parent == self._keeper,
                lists_its_tests=False,
            )
        elif step == "TestCaseStart":
            self._suite_scope, self._messages, self._endings = line.scope or "", {}, []
        elif step == "TestStart":
            yield events.TestStarted(pid=line.pid, test=line.test)
        elif step == "TestPartResult" and not members.get("message", "").startswith("Succeeded"):
            message = " ".join(unquote(members.get("message", "")).split())
            if line.test or line.scope:
                self._messages.setdefault(line.test or None, message)
            else:
                self._message_outside_suites = self._message_outside_suites or message
        elif step == "TestEnd":
            yield from self._end_test(line, has_passed=has_passed)
        elif step == "TestCaseEnd":
            self._end_suite(has_passed=has_passed)
        elif step == "TestProgramEnd":
            if self._endings and self._message_outside_suites and not has_passed:  # a global environment has failed
                yield events.TestPhaseEnded(pid=line.pid, outcome="failed", message=self._message_outside_suites)
            yield events.TestRunEnd(pid=line.pid, code=int(not has_passed))


def read_streams(seen: Sequence[events.Event], output: bytes, selection: Selection, keeper: int) -> list[events.Event]:
    """Returns the events, with those that GoogleTest's lines stand for in their place. `keeper` started the command."""
    starts = [each for each in seen if isinstance(each, events.RunnerText) and each.text == "event=TestProgramStart\n"]
    if not starts:
        return list(seen)
    printed = {test.decode(errors="replace"): word for word, test in _NOT_PASSED.findall(output)}
    streams = {start.pid: _Stream(printed, keeper) for start in starts}
    read: list[events.Event] = []
    for event in seen:
        if isinstance(event, events.RunnerText) and event.pid in streams:
            read += streams[event.pid].take(event)
            continue
        if isinstance(event, events.Touch) and event.pid in streams and event.what == "mask":
            event.may_be_shared = not event.test  # as by a static's initialiser, or by main
        read.append(event)
    tests = {event.test for event in read if isinstance(event, events.TestStarted) and event.test}
    left_out = len(set(selection.leave_out) - tests - {""})
    return [*read, events.TestsSelected(tests=(), left_out=left_out, found=_names_found(selection, tests))]
