"""Starts a command as a cell, and observes it. Every command that runs a user's program does so through here."""

import json
import math
import os
import re
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.layers.confinement import confine
from gpu_matrix.hosts.layers.witness import Witness
from gpu_matrix.hosts.lease import INHERITED, Leases
from gpu_matrix.journal.events import Event
from gpu_matrix.journal.observation import Ending, Observation, gather, read_events, read_facts
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.journal.store import write_error
from gpu_matrix.launch.private_files import PrivateFiles
from gpu_matrix.launch.process import ProcessTree
from gpu_matrix.launch.runners import ctest, googletest, junit
from gpu_matrix.launch.selection import EVERY_TEST, Selection
from gpu_matrix.launch.tally import Tally
from gpu_matrix.launch.unseen_runner import unseen_runner
from gpu_matrix.others.renderers import pointing_at
from gpu_matrix.paths import assign
from gpu_matrix.plan.cell import Cell
from gpu_matrix.site.variables import (
    GTEST_FILTER,
    JUNIT,
    LEARN,
    NOTES,
    ORDINAL,
    PYTHON,
    SCOPE,
    SELECTION,
    SHARED,
    SPARES_REPORTS,
    TEST,
    VARIABLES,
)
from gpu_matrix.vocabulary.terms import EglIndex, Environment, Uuid

TAIL_BYTES = 4096
SECONDS_WITHOUT_PROGRESS = 600
_NEW_FILE = os.O_RDWR | os.O_CREAT | os.O_EXCL
_OUTER_TEST_VARIABLES = (
    "PYTEST_CURRENT_TEST",
    TEST,
    SCOPE,
    SELECTION,
    LEARN,
    NOTES,
    SHARED,
    SPARES_REPORTS,
    GTEST_FILTER,
    JUNIT,
    PYTHON,
)
"""They are set if gpu-matrix itself runs in a test, and would be taken for this cell's."""


@dataclass(frozen=True)
class Invocation:
    """A command, before anything that belongs to a cell is added to it."""

    command: tuple[str, ...]
    env: Environment
    folder: Path
    python: str | None = None
    """The Python that the command runs, if that is known."""

    def filled_in(self, placeholder: str, value: object) -> "Invocation":
        """Returns it with a cell's value in place of a placeholder, in the command and in each variable."""
        command = tuple(word.replace(placeholder, str(value)) for word in self.command)
        env = {name: text.replace(placeholder, str(value)) for name, text in self.env.items()}
        return replace(self, command=command, env=env)


@dataclass(frozen=True)
class Launch:
    """A command, and the cell that it is to run as."""

    invocation: Invocation
    cell: Cell
    real_slot: int | None = None
    """Where the real GPU stands among decoys. None leaves the decoys out."""
    leased: frozenset[Uuid] = frozenset()
    """The GPUs whose leases have been taken for it."""
    timeout: float | None = None
    """For the whole command. With none, it may go on for as long as it keeps finishing tests."""
    selection: Selection = EVERY_TEST
    is_beside_the_first: bool = False
    """It may run while its suite's first cell does."""
    variables: Environment = field(default_factory=dict)
    """More variables of ours, for the code in the cell's Pythons."""

    def with_junit_file(self, file: Path) -> "Launch":
        """Returns it with the place where its runner may report its tests."""
        invocation = self.invocation.filled_in(junit.PLACEHOLDER, file)
        return replace(self, invocation=invocation, variables=self.variables | {JUNIT: str(file)})


class RunningCell:
    """A launch that has started."""

    def __init__(
        self, launch: Launch, process: ProcessTree, events: int, files: PrivateFiles, junit_writers: set[str]
    ) -> None:
        """`junit_writers` are the suites that are known to write a JUnit file. This one may be added."""
        self._junit_writers = junit_writers
        self.launch = launch
        self.process = process
        self.files = files
        self.started = time.monotonic()
        self._limit = launch.timeout or SECONDS_WITHOUT_PROGRESS
        self.deadline = self.started + self._limit
        self._events = events
        self._timed_out = False
        self.tally = Tally(self.events_file)

    @property
    def events_file(self) -> Path:
        """A path that still leads to the events when their file has been removed."""
        return Path(f"/proc/self/fd/{self._events}")

    def count_tests(self) -> None:
        """Brings the tally up to date. Unless the user gave a timeout, each finished test puts off the deadline."""
        before = self.tally.finished
        self.tally.update()
        if self.tally.finished > before and not self.launch.timeout and not self._timed_out:
            self.deadline = time.monotonic() + self._limit

    def time_out(self) -> None:
        """Stops the command, because its deadline has come."""
        self._timed_out = True
        self.deadline = math.inf
        self.process.stop()

    def _events_and_tests(self) -> list[Event]:
        """Returns the cell's events, with those of the runners that write none themselves."""
        launch = self.launch
        events = list(ctest.read_logs(list(read_events(self.events_file))))
        events = googletest.read_streams(events, self.files.output, launch.selection, self.process.keeper_id)
        if self.files.junit.exists() or junit.is_named_in(launch.invocation.command, launch.invocation.env):
            self._junit_writers.add(launch.cell.suite)
        if launch.cell.suite in self._junit_writers:
            events += list(junit.read_report(self.files.junit, events, launch.selection))
        return events

    def observe(self) -> Observation:
        """Waits for the command to end, and returns all that was seen of it."""
        launch = self.launch
        code = self.process.wait()
        seconds = max(round(time.monotonic() - self.started, 3), 0.001)  # 0 would mean that it never started
        facts = read_facts(self.files.facts)
        last_output = _end_of(self.files.output)
        events = self._events_and_tests()
        events += unseen_runner(events, last_output)
        return Observation(
            launch.cell.id,
            seconds,
            Ending(code, self._limit if self._timed_out else None, last_output if code else "", not launch.timeout),
            gather(events),
            facts,
            folder=str(launch.invocation.folder),
            python=launch.invocation.python,
            real_slot=launch.real_slot,
        )

    def close(self) -> None:
        """Waits for the command to end, and removes every file of the cell."""
        self.process.wait()
        os.close(self._events)
        self.files.close()
        self.process.close()


def _end_of(log: bytes) -> str:
    text = log[-TAIL_BYTES:].decode(errors="replace")
    return re.sub(r"\x1b\[[0-9;]*m", "", text).strip()


def _write_selection(selection: Selection, folder: Path) -> Environment:
    """Returns the variables that name its files. Ten thousand ids would not fit in a variable."""
    file = folder / ".gpu-matrix-selection"
    file.write_text(json.dumps(asdict(selection)))
    filter_file = folder / ".gpu-matrix-gtest-filter"
    filter_file.write_bytes(os.fsencode(googletest.filter_for(selection)))
    return {SELECTION: str(file), GTEST_FILTER: str(filter_file), PYTHON: sys.executable}


class Launcher:
    """Starts commands on one host."""

    def __init__(self, access: HostAccess, leases: Leases) -> None:
        self._access = access
        self._leases = leases
        self._junit_writers: set[str] = set()
        self._own_environment = dict(os.environ)  # which is slow to read for every cell

    def _list_changes(self, env: Environment, cell: Cell) -> None:
        """Names the variables that we have set, for a tool such as tox, which passes on only those it is told to."""
        changed = {name for name, value in env.items() if self._own_environment.get(name) != value}
        env[VARIABLES] = " ".join(sorted({*env.get(VARIABLES, "").split(), *changed, *cell.axes}))

    def environment(self, launch: Launch) -> Environment:
        """Returns the command's environment with the cell's mask and axes, and the host's layers."""
        cell = launch.cell
        env = dict(launch.invocation.env)
        for name, value in cell.axes.items():
            assign(env, name, value and SECRETS.reveal(value))
        if cell.pinned and (index := cell.host_inside(self._access.host).egl_index(cell.gpus[0])) is not None:
            env |= pointing_at(index, cell.pinned)
        self._access.enter(env, cell.mask, launch.real_slot, cell.gpus if cell.isolated else ())
        if cell.confined or self._access.confined:
            confine(env)
            env |= pointing_at(EglIndex(0), cell.pinned)
        env[INHERITED] = self._leases.for_children(launch.leased)
        self._list_changes(env, cell)
        return env

    def job_environment(self, launch: Launch, events_file: Path | None, scratch: Path) -> Environment:
        """Returns the environment of a job that has no TMPDIR or keeper of ours.

        With no file of events, the watching is left to whichever gpu-matrix started us.
        """
        if events_file:
            env = self._environment_of_own_cell(launch)
            env.pop("GPU_MATRIX_SPILL", None)  # an outer keeper's, which would take our events for its own
            env.setdefault("GPU_MATRIX_FACTS", os.devnull)
            Witness(str(events_file)).apply(env)
        else:
            env = self.environment(launch)
        if launch.selection.is_partial:
            env |= _write_selection(launch.selection, scratch)
        self._list_changes(env, launch.cell)
        return env

    def start(self, launch: Launch) -> RunningCell:
        """Starts a command under the witness, with a TMPDIR of its own."""
        try:
            return self._start(launch)
        except OSError as error:
            raise write_error(error.filename or tempfile.gettempdir(), error) from None

    def _environment_of_own_cell(self, launch: Launch) -> Environment:
        env = self.environment(launch)
        for name in _OUTER_TEST_VARIABLES:
            env.pop(name, None)
        env["GPU_MATRIX_CELL"] = launch.cell.id
        env[ORDINAL] = str(launch.cell.gpu_ordinal)
        return env | launch.variables

    def _start(self, launch: Launch) -> RunningCell:
        files = PrivateFiles()
        filled_in = launch.with_junit_file(files.junit)
        env = self._environment_of_own_cell(filled_in)
        env[PYTHON] = sys.executable
        env["TMPDIR"] = tempfile.mkdtemp(prefix="gpu-matrix-")
        env[LEARN] = "1"
        if launch.selection != EVERY_TEST:
            env |= _write_selection(launch.selection, Path(env["TMPDIR"]))
        if launch.selection.is_partial or launch.is_beside_the_first:
            env["COVERAGE_FILE"] = os.path.join(env["TMPDIR"], ".coverage")  # the first cell's is the one to keep
        events_file = files.folder / "events"
        env |= files.variables()
        events = os.open(events_file, _NEW_FILE, 0o666)
        Witness(str(events_file)).apply(env)
        self._list_changes(env, launch.cell)
        process = ProcessTree(
            filled_in.invocation.command,
            env,
            folder=launch.invocation.folder,
            log=files.log,
            leases=self._leases.descriptors(launch.leased),
            tmpdir=env["TMPDIR"],
            private=str(files.folder),
        )
        return RunningCell(launch, process, events, files, self._junit_writers)
