"""Decides when each cell starts and stops, so that cells run side by side and each under its lease."""

import selectors
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

from gpu_matrix.hosts.lease import POLL_SECONDS, Leases
from gpu_matrix.journal.observation import Observation
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.launch.running_cell import RunningCell
from gpu_matrix.plan.cell import Cell
from gpu_matrix.run.executor import Executor
from gpu_matrix.run.queue import Demand, Queue
from gpu_matrix.vocabulary.terms import Status, Uuid

TICK_SECONDS = 1
"""How often the tests of running cells are counted."""


class Display(Protocol):
    """Shows how far a run has come."""

    def planned(self, done: int, total: int) -> None: ...
    def started(self, cell: Cell) -> None: ...
    def advanced(self, cell: Cell, finished_tests: int, all_tests: int) -> None: ...
    def finished(self, cell: Cell, status: Status, reason: str, seconds: float) -> None: ...
    def note(self, text: str) -> None: ...
    def waiting(self, text: str) -> None: ...


@dataclass
class Scheduler:
    """Takes cells from a queue, and hands them to the executor."""

    executor: Executor
    leases: Leases
    cancellation: Cancellation
    display: Display
    most_at_once: int
    _running: dict[RunningCell, Demand] = field(default_factory=dict)
    _overlapped: set[str] = field(default_factory=set)
    """The ids of the running cells that have had another in their room."""
    _announced: set[Uuid] = field(default_factory=set)

    def run(self, queue: Queue) -> Iterator[Observation]:
        """Runs the queue's cells, or fewer if it is cancelled, and yields each as it ends. No process is ever left."""
        next_tick = 0.0
        try:
            while (queue.lines or self._running) and not self.cancellation.number:
                is_waiting_for_a_lease = self._start_what_fits(queue)
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + TICK_SECONDS
                    self._tick()
                for running in self._wait(POLL_SECONDS if is_waiting_for_a_lease else TICK_SECONDS):
                    observation = self._finish(running)
                    # Slurm signals every process of a job at once, and a cell that died of that did not fail.
                    if observation.ending.code == 0 or not self.cancellation.number:
                        yield observation
        finally:
            self.leases.stop_waiting()
            for running in self._running:
                running.process.stop()
            for running, demand in self._running.items():
                self.executor.clean_up(running)
                self.leases.give_back(demand.gpus)

    def _start_what_fits(self, queue: Queue) -> bool:
        """Returns whether another run's lease is in the way."""
        held_by_others: set[Uuid] = set()
        refused: set[frozenset[Uuid]] = set()
        while len(self._running) < self.most_at_once:
            for demand in queue.ready(self._running.values()):
                if demand.gpus & held_by_others and not self.leases.is_waiting_for(demand.gpus):
                    continue
                if held := self.leases.take(demand.gpus):
                    held_by_others.add(held)
                    refused.add(demand.gpus)
                else:
                    self._start(queue.pop(demand), demand)
                    break
            else:
                break
        self.leases.stop_waiting(except_for=refused)
        if not self._running:
            for uuid in sorted(held_by_others - self._announced):
                self.display.waiting(self.leases.waiting_for(uuid))
            self._announced |= held_by_others
        return bool(held_by_others)

    def _start(self, cell: Cell, demand: Demand) -> None:
        if beside := [other.launch.cell.id for other, its in self._running.items() if its.room == demand.room]:
            self._overlapped.update([cell.id, *beside])
        self._running[self.executor.start(cell, demand, self.leases.descriptors(demand.gpus))] = demand
        self.display.started(cell)

    def _tick(self) -> None:
        self.executor.inputs.mark_cells_alive()
        for running in self._running:
            running.count_tests()
            if running.all_tests:
                self.display.advanced(running.launch.cell, running.finished_tests, running.all_tests)

    def _wait(self, seconds: float) -> list[RunningCell]:
        """Stops the cells whose time is up, and returns those that end within about this long."""
        with selectors.PollSelector() as selector:
            selector.register(self.cancellation, selectors.EVENT_READ)
            for running in self._running:
                if running.deadline <= time.monotonic():
                    running.time_out()
                seconds = min(seconds, running.deadline - time.monotonic())
                selector.register(running.process, selectors.EVENT_READ, running)
            return [key.data for key, _ in selector.select(seconds) if key.data]

    def _finish(self, running: RunningCell) -> Observation:
        self.leases.give_back(self._running.pop(running).gpus)
        observation = self.executor.finish(running)
        if observation.cell not in self._overlapped:
            return observation
        self._overlapped.remove(observation.cell)
        return replace(observation, overlapped=True)
