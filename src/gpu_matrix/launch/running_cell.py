"""Starts a cell of a run under the keeper, and observes it.

Its output, events and facts are in a folder that only its user can read, secrets and all. The keeper removes that
folder, even if gpu-matrix is killed.
"""

import functools
import math
import os
import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gpu_matrix.journal import events
from gpu_matrix.journal.observation import Ending, Observation, gather, read_facts
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.launch.event_tail import EventTail
from gpu_matrix.launch.launcher import FACTS, Launch
from gpu_matrix.launch.process import ProcessTree
from gpu_matrix.launch.runners import ctest, googletest, junit
from gpu_matrix.site import notes
from gpu_matrix.site.variables import JUNIT, LEARN, NOTES, PYTHON

TAIL_BYTES = 4096
SECONDS_WITHOUT_PROGRESS = 600
_COUNT = r"\d+ (passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?)"
_PYTEST_SUMMARY = re.compile(rf"^(=+ )?({_COUNT}(, \d+ [a-z ]+)*|no tests ran) in \d+\.\d+s\b", re.MULTILINE)
_UNSEEN_PYTEST = "pytest ran without our plugin, as in a container or with -S, so its tests are unknown"


class RunningCell:
    """A launch that has started, with a TMPDIR of its own."""

    def __init__(
        self,
        launch: Launch,
        *,
        leases: Sequence[int],
        timeout: float | None,
        spares_coverage: bool,
        process_lists: Path | None,
    ) -> None:
        """With no `timeout`, it may go on for as long as it keeps finishing tests.

        With `spares_coverage`, it leaves the project's file of coverage data alone.
        """
        self.launch = launch
        self.folder = Path(tempfile.mkdtemp(prefix="gpu-matrix-"))
        self.finished_tests = 0
        self.all_tests = 0
        self._events: list[events.Event] = []
        self._tail = EventTail(self.folder / "events")
        self._listed = EventTail(process_lists) if process_lists else None
        # These are held open, so that the cell may even remove them.
        self._log = open(self.folder / "log", "xb+", buffering=0)  # noqa: SIM115
        self._notes = open(self.folder / "notes", "xb+", buffering=0)  # noqa: SIM115

        tmpdir = tempfile.mkdtemp(prefix="gpu-matrix-")
        ours = {"TMPDIR": tmpdir, FACTS: f"{self.folder}/facts", NOTES: f"{self.folder}/notes"}
        ours |= {LEARN: "1", PYTHON: sys.executable}
        if spares_coverage:
            ours["COVERAGE_FILE"] = f"{tmpdir}/.coverage"
        launch = replace(launch, variables=launch.variables | ours).with_files_in(self.folder)
        self.process = ProcessTree(
            launch.invocation.command,
            launch.environment(self._tail.path),
            folder=launch.invocation.folder,
            log=self._log.fileno(),
            leases=leases,
            tmpdir=tmpdir,
            private=str(self.folder),
        )
        self._timeout = timeout
        self._limit = timeout or SECONDS_WITHOUT_PROGRESS
        self._started = time.monotonic()
        self.deadline = self._started + self._limit
        """Infinite once it has been stopped for taking too long."""

    def count_tests(self) -> None:
        """Reads the events that have come. Unless the user gave a timeout, each finished test puts off the deadline."""
        for event in self._tail.read_to_the_end():
            self._events.append(event)
            if isinstance(event, events.TestsSelected):
                self.all_tests += len(event.tests)
            elif isinstance(event, events.TestFinished) or (isinstance(event, events.RunnerText) and event.ends_a_test):
                self.finished_tests += 1
                if not self._timeout:
                    self.deadline = max(self.deadline, time.monotonic() + self._limit)

    def time_out(self) -> None:
        """Stops the command, because its deadline has come."""
        self.deadline = math.inf
        self.process.stop()

    @functools.cached_property
    def noted(self) -> Mapping[bytes, list[str]]:
        """By kind, the notes (site/notes.py) of a cell that has ended, each once."""
        by_kind = defaultdict(list)
        for note in dict.fromkeys(self._notes.read().split(b"\0")):
            by_kind[note[:1]].append(os.fsdecode(note[1:]))
        return by_kind

    @functools.cached_property
    def output(self) -> bytes:
        """The log of a cell that has ended, without secrets. Those that its processes brought in are then known."""
        for note in self.noted[notes.VARIABLE]:
            name, _, value = note.partition("=")
            SECRETS.learn_from_variables({name: value})
        for note in self.noted[notes.COMMAND]:
            SECRETS.learn_from_command(note.split("\n"))
        self._log.seek(0)
        return SECRETS.hide_in_log(self._log.read())

    def has_junit_file(self) -> bool:
        """Returns whether its suite has written a JUnit file, or says that it will."""
        invocation = self.launch.invocation
        is_named = junit.PLACEHOLDER in invocation.text or any(JUNIT in word for word in invocation.command)
        return is_named or (self.folder / junit.FILE_NAME).exists()

    def observe(self, *, expects_junit_file: bool) -> Observation:
        """Waits for the command to end, and returns all that was seen of it."""
        launch = self.launch
        code = self.process.wait()
        seconds = max(round(time.monotonic() - self._started, 3), 0.001)  # 0 would mean that it never started
        last_output = re.sub(r"\x1b\[[0-9;]*m", "", self.output[-TAIL_BYTES:].decode(errors="replace")).strip()

        seen = ctest.read_logs([*self._events, *self._tail.read_to_the_end(), *self._tail.gaps()])
        seen = googletest.read_streams(seen, self.output, launch.selection, self.process.keeper_id)
        if expects_junit_file:
            seen += list(junit.read_report(self.folder / junit.FILE_NAME, seen, launch.selection))
        if _PYTEST_SUMMARY.search(last_output) and not any(isinstance(each, events.TestRunStart) for each in seen):
            seen.append(events.Gap(reason=_UNSEEN_PYTEST))  # its skips would look like passes
        if self._listed:  # only for the cell's own processes, since NVML's pids may be another namespace's
            rendering = {each.pid for each in seen if isinstance(each, events.GraphicsContext)}
            seen += [each for each in self._listed.read_to_the_end() if each.pid in rendering]

        timed_out_after = self._limit if self.deadline == math.inf else None
        return Observation(
            launch.cell.id,
            seconds,
            Ending(code, timed_out_after, last_output if code else "", not self._timeout),
            gather(seen),
            read_facts(self.folder / "facts"),
            folder=str(launch.invocation.folder),
            python=launch.invocation.python,
            real_slot=launch.real_slot,
        )

    def close(self) -> None:
        """Ends the command if need be, and removes every file of the cell."""
        for each in (self._tail, self._listed, self._log, self._notes, self.process):
            if each:
                each.close()
