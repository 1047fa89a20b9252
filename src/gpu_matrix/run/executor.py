"""Runs the cells of suites, each with a log. When they run is the scheduler's business."""

import os
import tempfile
import time
from collections.abc import Collection
from dataclasses import replace

from gpu_matrix.config.loading import Config
from gpu_matrix.errors import HostError
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.lease import Leases
from gpu_matrix.journal import folder
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.journal.store import write_error
from gpu_matrix.launch.launcher import Launch, Launcher, RunningCell
from gpu_matrix.launch.process_lists import ProcessLists
from gpu_matrix.launch.selection import Selection
from gpu_matrix.options import RunOptions
from gpu_matrix.plan.cell import Cell
from gpu_matrix.prepare.environments import Installer
from gpu_matrix.prepare.harnesses import harness_for
from gpu_matrix.prepare.harnesses.harness import Harness
from gpu_matrix.run import kept_state
from gpu_matrix.run.queue import Demand
from gpu_matrix.run.user_reports import UserReports
from gpu_matrix.vocabulary.kinds import KINDS
from gpu_matrix.vocabulary.terms import GPU_ORDINAL


class Executor:
    """Joins each suite's harness to the launcher."""

    def __init__(self, config: Config, access: HostAccess, leases: Leases, options: RunOptions) -> None:
        self.process_lists = ProcessLists(access)
        self._config = config
        self._access = access
        self._launcher = Launcher(access, leases)
        self._options = options
        self._out = options.out
        self._user_reports = UserReports(options.out)
        self._started_ns = time.time_ns()
        self._harnesses: dict[str, Harness] = {}

    def prepare(self, cells: Collection[Cell], installer: Installer) -> dict[str, str]:
        """Prepares each suite that has a cell to run. Returns, for any that could not be prepared, the reason."""
        self._user_reports.plan(cells)
        unprepared = {}
        for name in dict.fromkeys(cell.suite for cell in cells if not cell.not_covered):
            harness = harness_for(name, self._config, self._access.environment)
            try:
                harness.prepare(installer)
            except HostError as error:
                unprepared[name] = SECRETS.hide(str(error))
            else:
                self._harnesses[name] = harness
        return unprepared

    def demand(self, cell: Cell) -> Demand:
        """Returns what a cell needs before it can start."""
        suite = self._config.suites[cell.suite]
        gpus = cell.gpus
        if suite.expect and KINDS[suite.expect].shown_by == "hidden-gpu":
            gpus = self._access.host.allocation  # a canary strays on purpose, to anywhere in it
        # The user's suites all work in one folder. With `serial`, those who ask for more jobs set one suite apart.
        has_own_room = suite.shipped or (suite.serial and self._options.jobs)
        # A repeat runs by itself, to tell a failure that comes of running side by side.
        is_a_repeat = cell.purpose in ("repeat", "whole") and not suite.shipped
        is_alone = is_a_repeat or not self._config.runs_side_by_side(suite, self._options.jobs)
        room = cell.suite if has_own_room else ""
        return Demand(self._access.physical(gpus), self._config.share_of(suite), room, is_alone)

    def start(self, cell: Cell) -> RunningCell:
        """Starts a cell whose demand has been met."""
        reveal = SECRETS.reveal
        only = cell.tests or self._options.only_tests
        invocation = self._harnesses[cell.suite].invocation(cell).filled_in(GPU_ORDINAL, cell.gpu_ordinal)
        demand = self.demand(cell)
        launch = Launch(
            invocation,
            cell,
            real_slot=None if cell.bare else self._access.slot_for(cell.gpus),
            leased=demand.gpus,
            timeout=self._options.timeout or self._config.suites[cell.suite].timeout,
            selection=Selection(tuple(map(reveal, only)), tuple(map(reveal, cell.leave_out)), cell.follow_up),
            is_beside_the_first=not demand.is_alone and not self._user_reports.is_first(cell),
            variables=self._user_reports.begin(cell, invocation),
        )
        return self._launcher.start(launch)

    def finish(self, running: RunningCell) -> Observation:
        """Returns what the journal is to hold of a cell that has ended."""
        try:
            observation = running.observe()
        finally:
            self.clean_up(running)
        if error := running.process.log_error:  # so events may have been lost too
            raise write_error(
                f"{running.launch.cell.id}.log in {tempfile.gettempdir()}", OSError(error, os.strerror(error))
            )
        evidence = observation.evidence
        if listings := self.process_lists.listings(evidence.events, running.started):
            observation = replace(observation, evidence=replace(evidence, events=(*evidence.events, *listings)))
        return SECRETS.hide_in_record(observation)

    def clean_up(self, running: RunningCell) -> None:
        """Waits for a cell to end, and leaves only its log, with no secret in it."""
        launch = running.launch
        running.process.wait()
        try:
            self._user_reports.end(launch.cell, launch.invocation, running.files.reports())
            folder.write(self._out, _log(launch.cell), [running.files.output])
        finally:
            running.close()
        if self._user_reports.is_first(launch.cell):  # in case we are killed before the end
            self.note_data()

    def note_data(self) -> None:
        """Notes the user's data files, so that a resumed run can tell whether they have changed."""
        if not all(suite.shipped for suite in self._config.suites.values()):
            kept_state.note_data(self._out, self._config.folder, self._started_ns)

    def log_reason(self, cell: Cell, reason: str) -> None:
        """Writes the log of a cell that will not start."""
        folder.write(self._out, _log(cell), [SECRETS.hide(reason), "\n"])


def _log(cell: Cell) -> str:
    return f"logs/{cell.id}.log"
