"""Runs the cells of suites, each with a log. When they run is the scheduler's business."""

import os
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from gpu_matrix.config.loading import Config
from gpu_matrix.errors import HostError
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.journal.store import write_error
from gpu_matrix.plan.cell import Cell
from gpu_matrix.run import folder
from gpu_matrix.run.environments import Installer
from gpu_matrix.run.harnesses import harness_for
from gpu_matrix.run.harnesses.harness import Harness
from gpu_matrix.run.launcher import Launch, Launcher, RunningCell
from gpu_matrix.run.lease import Leases
from gpu_matrix.run.process_lists import ProcessLists
from gpu_matrix.run.queue import Demand
from gpu_matrix.run.selection import Selection
from gpu_matrix.run.user_reports import UserReports


class Executor:
    """Joins each suite's harness to the launcher."""

    def __init__(self, config: Config, access: HostAccess, leases: Leases, out: Path, timeout: float | None) -> None:
        """`timeout` replaces each suite's own."""
        self.process_lists = ProcessLists(access)
        self._config = config
        self._access = access
        self._launcher = Launcher(access, leases)
        self._out = out
        self._user_reports = UserReports(out)
        self._timeout = timeout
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
        if suite.expect and suite.expect.endswith("-on-hidden-gpu"):
            gpus = self._access.host.allocation  # a canary strays on purpose, to anywhere in it
        serial_suite = cell.suite if suite.serial else None
        return Demand(self._access.physical(gpus), self._config.share_of(suite), serial_suite)

    def start(self, cell: Cell, selection: Selection) -> RunningCell:
        """Starts a cell whose demand has been met."""
        reveal = SECRETS.reveal
        invocation = self._harnesses[cell.suite].invocation(cell)
        launch = Launch(
            invocation,
            cell,
            real_slot=None if cell.bare else self._access.slot_for(cell.gpus),
            leased=self.demand(cell).gpus,
            timeout=self._timeout or self._config.suites[cell.suite].timeout,
            selection=Selection(tuple(map(reveal, selection.only)), tuple(map(reveal, selection.leave_out))),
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

    def log_reason(self, cell: Cell, reason: str) -> None:
        """Writes the log of a cell that will not start."""
        folder.write(self._out, _log(cell), [SECRETS.hide(reason), "\n"])

    def discard_log(self, cell: Cell) -> None:
        """Lets a cell run again, as if it never had."""
        folder.remove(self._out, [_log(cell)])


def _log(cell: Cell) -> str:
    return f"logs/{cell.id}.log"
