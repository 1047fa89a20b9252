"""Runs the cells of suites, each with a log. When they run is the scheduler's business."""

import os
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpu_matrix.config.loading import Config
from gpu_matrix.errors import HostError
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.journal import folder
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.journal.store import write_error
from gpu_matrix.launch.launcher import Invocation, Launch
from gpu_matrix.launch.runners import Selection
from gpu_matrix.launch.running_cell import RunningCell
from gpu_matrix.options import RunOptions
from gpu_matrix.plan.cell import Cell
from gpu_matrix.prepare.suites import prepare
from gpu_matrix.run.inputs import Inputs
from gpu_matrix.run.queue import Demand
from gpu_matrix.run.user_reports import UserReports
from gpu_matrix.vocabulary.kinds import KINDS


@dataclass
class Executor:
    """Makes each cell's launch, and keeps what is left of it."""

    options: RunOptions
    config: Config
    access: HostAccess
    inputs: Inputs
    user_reports: UserReports
    process_lists: Path | None
    unprepared: dict[str, str] = field(default_factory=dict)
    """By suite, why it could not be prepared."""
    _invocations: dict[str, Invocation] = field(default_factory=dict)
    _junit_writers: set[str] = field(default_factory=set)
    """The suites that are known to write a JUnit file."""

    def prepare(self, cells: Collection[Cell], announce: Callable[[str], None]) -> None:
        """Prepares each suite that has a cell to run."""
        for name in dict.fromkeys(cell.suite for cell in cells if not cell.not_covered):
            try:
                self._invocations[name] = prepare(name, self.config, self.access.environment, announce)
            except HostError as error:
                self.unprepared[name] = SECRETS.hide(str(error))

    def demand(self, cell: Cell) -> Demand:
        """Returns what a cell needs before it can start."""
        suite = self.config.suites[cell.suite]
        gpus = cell.gpus
        if suite.expect and KINDS[suite.expect].shown_by == "hidden-gpu":
            gpus = self.access.host.allocation  # a canary strays on purpose, to anywhere in it
        # The user's suites all work in one folder. With `serial`, those who ask for more jobs set one suite apart.
        has_own_room = suite.shipped or (suite.serial and self.options.jobs)
        # A repeat runs by itself, to tell a failure that comes of running side by side.
        is_a_repeat = cell.purpose in ("repeat", "whole") and not suite.shipped
        is_alone = is_a_repeat or not self.config.runs_side_by_side(suite, self.options.jobs)
        room = cell.suite if has_own_room else ""
        return Demand(self.access.physical(gpus), self.config.share_of(suite), room, is_alone)

    def start(self, cell: Cell, demand: Demand, leases: Sequence[int]) -> RunningCell:
        """Starts a cell whose demand has been met."""
        only = tuple(map(SECRETS.reveal, cell.tests or self.options.only_tests))
        selection = Selection(only, tuple(map(SECRETS.reveal, cell.leave_out)), cell.follow_up)
        launch = Launch.of_planned(self._invocations[cell.suite], cell, self.access, selection)
        is_beside_the_first = not demand.is_alone and not self.user_reports.is_first(cell)
        try:
            return RunningCell(
                replace(launch, leased=demand.gpus, variables=self.user_reports.begin(launch)),
                leases=leases,
                timeout=self.options.timeout or self.config.suites[cell.suite].timeout,
                spares_coverage=is_beside_the_first or bool(only or cell.leave_out),
                process_lists=self.process_lists,
            )
        except OSError as error:
            raise write_error(error.filename or tempfile.gettempdir(), error) from None

    def finish(self, running: RunningCell) -> Observation:
        """Returns all that was seen of a cell that has ended."""
        cell = running.launch.cell
        try:
            if running.has_junit_file():
                self._junit_writers.add(cell.suite)
            observation = running.observe(expects_junit_file=cell.suite in self._junit_writers)
            self.inputs.add(running)
        finally:
            self.clean_up(running)
        if error := running.process.log_error:  # so events may have been lost too
            raise write_error(f"{cell.id}.log in {tempfile.gettempdir()}", OSError(error, os.strerror(error)))
        return observation

    def clean_up(self, running: RunningCell) -> None:
        """Waits for a cell to end, and leaves only its log, with no secret in it."""
        running.process.wait()
        try:
            self.user_reports.end(running)
            folder.write(self.options.out, f"logs/{running.launch.cell.id}.log", [running.output])
        finally:
            running.close()
