"""Reads CTest's log, as native/witness/ctest.c passed it on. site/ctest_selector.py has announced the tests."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpu_matrix.journal import events
from gpu_matrix.site.ctest_selector import RUNNER
from gpu_matrix.site.events import LONGEST_MESSAGE
from gpu_matrix.site.selection import told_apart
from gpu_matrix.vocabulary.terms import TestOutcome

_START = re.compile(r" *Start +(\d+): .*\n")
_HEADING = re.compile(r" *(?:\d+/\d+)? *(?:Test|MemCheck) +#(\d+): ")
_RESULT = re.compile(r"(?:   (Passed)|\*\*\*((?:(?!\*\*\*).)*?)) *(\d+\.\d+) sec\n", re.DOTALL)
_SUMMARY = re.compile(r"\n?\d+% tests passed")
_GOOGLETEST_FAILURE = re.compile(r": Failure\n(.+?)\n(?:\x1b\[[\d;]*m)?\[  FAILED  \]", re.DOTALL)
_SKIPS = ("Skipped", "Not Run (Disabled)")


@dataclass
class _Run:
    """One run of a test."""

    label: str
    """`NUMBER: NAME`. The events of its processes have it too, since tests in different folders may share a name."""
    text: str = ""
    """Its line of the log, and then its output if it failed."""
    is_last: bool = True
    """Under --repeat, CTest goes by the last."""

    @property
    def name(self) -> str:
        return self.label.partition(": ")[2]


def _message_in(output: str) -> str:
    """GoogleTest's output starts with a banner, and says what failed only further down."""
    if failure := _GOOGLETEST_FAILURE.search(output):
        return " ".join(failure[1].split())[:LONGEST_MESSAGE]
    return output.strip()[-LONGEST_MESSAGE:]


def _ending(run: _Run, pid: int) -> Iterator[events.Event]:
    result = _RESULT.search(run.text)
    if not result:
        return
    status = " ".join((result[1] or result[2]).split())
    outcome: TestOutcome = "passed" if result[1] else "skipped" if status.startswith(_SKIPS) else "failed"
    output = _message_in(run.text[result.end() :])
    if run.is_last:
        message = None if outcome == "passed" else output if output and status == "Failed" else status
        yield events.TestPhaseEnded(pid=pid, test=run.label, outcome=outcome, message=message)
    yield events.TestFinished(pid=pid, test=run.label, seconds=float(result[3]))


class _Log:
    """One CTest's. A test's result comes in several pieces, after those of any that ended before it."""

    def __init__(self) -> None:
        self._runs: dict[int, _Run] = {}
        self._ending: _Run | None = None

    def ids(self) -> dict[str | None, str]:
        """By label, once the whole log is read. Tests that share a name always run together."""
        runs = [self._runs[number] for number in sorted(self._runs)]
        return dict(zip((run.label for run in runs), told_apart(run.name for run in runs), strict=True))

    def take(self, piece: events.RunnerText) -> events.Event | _Run | None:
        """Returns the event that a piece stands for, or the run whose result begins with it."""
        heading = _HEADING.match(piece.text)
        if piece.test and (start := _START.fullmatch(piece.text)):
            if earlier := self._runs.get(int(start[1])):
                earlier.is_last = False
            self._runs[int(start[1])] = _Run(piece.test)
            self._ending = None
            return events.TestStarted(pid=piece.pid, test=piece.test)
        if heading and (run := self._runs.get(int(heading[1]))) and not run.text:
            run.text = piece.text.replace(f": {run.name} ", ": ", 1)  # a name may look like a result
            self._ending = run
            return run
        if _SUMMARY.match(piece.text):
            self._ending = None
            return events.TestRunEnd(pid=piece.pid, code=int("100% tests passed" not in piece.text))
        if self._ending:
            self._ending.text += piece.text
        return None


def read_logs(seen: Sequence[events.Event]) -> list[events.Event]:
    """Returns the events, with those that CTest's text stands for in its place, and with ids in place of labels."""
    logs = {each.pid: _Log() for each in seen if isinstance(each, events.TestRunStart) and each.runner == RUNNER}
    steps: list[tuple[int, events.Event | _Run | None]] = []
    for event in seen:
        if isinstance(event, events.RunnerText) and event.pid in logs:
            steps.append((event.pid, logs[event.pid].take(event)))
        else:
            steps.append((event.pid, event))
    read: list[events.Event] = []
    for pid, step in steps:
        if isinstance(step, _Run):
            read += _ending(step, pid)
        elif step:
            read.append(step)
    ids_by_ctest = {pid: log.ids() for pid, log in logs.items()}
    ids: dict[str | None, str] = {}
    for event in read:
        if isinstance(event, events.TestStarted) and event.test in ids_by_ctest.get(event.pid, ()):
            ids[event.test] = ids_by_ctest[event.pid][event.test]  # another CTest may have had this label
        event.test = ids.get(event.test, event.test)
    return read
