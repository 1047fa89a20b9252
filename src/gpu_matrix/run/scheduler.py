"""Decides when each cell starts and stops, so that cells run side by side and each under its lease."""

import selectors
import statistics
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Protocol

from gpu_matrix.hosts.lease import POLL_SECONDS, Leases
from gpu_matrix.journal.observation import Observation
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.launch.launcher import RunningCell
from gpu_matrix.plan.cell import Cell
from gpu_matrix.run.executor import Executor
from gpu_matrix.run.queue import Demand, Job, Queue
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


class Scheduler:
    """Takes cells from a queue, and hands them to the executor."""

    def __init__(
        self,
        executor: Executor,
        leases: Leases,
        cancellation: Cancellation,
        display: Display,
        most_at_once: int,
        durations: Mapping[str, float],
    ) -> None:
        """`durations` says how long cells took before, by id."""
        self._executor = executor
        self._leases = leases
        self._cancellation = cancellation
        self._display = display
        self._most_at_once = most_at_once
        self._durations = durations
        self._queue = Queue([])
        self._running: dict[RunningCell, Demand] = {}
        self._overlapped: set[RunningCell] = set()
        self._announced: set[Uuid] = set()
        self._next_tick = time.monotonic() + TICK_SECONDS
        self._selector = selectors.DefaultSelector()
        self._selector.register(cancellation, selectors.EVENT_READ)

    def run(self, cells: Iterable[Cell]) -> Iterator[Observation]:
        """Runs these cells, or fewer if it is cancelled, and yields each as it ends. No process is ever left."""
        usual = statistics.median(self._durations.values() or [1])
        jobs = (Job(cell, self._executor.demand(cell), self._durations.get(cell.id, usual)) for cell in cells)
        self._queue = Queue(jobs)
        try:
            while (self._queue or self._running) and not self._cancellation.number:
                yield from self._step()
        finally:
            self._stop_all()

    def drop(self, suite: str) -> None:
        """Keeps a suite's waiting cells from starting."""
        self._queue.drop(suite)

    def _step(self) -> Iterator[Observation]:
        held_by_others = self._start_what_fits()
        if not self._running:
            for uuid in sorted(held_by_others - self._announced):
                self._display.waiting(self._leases.waiting_for(uuid))
            self._announced |= held_by_others

        now = time.monotonic()
        if now >= self._next_tick:
            self._next_tick = now + TICK_SECONDS
            self._count_tests()
        wait = POLL_SECONDS if held_by_others else TICK_SECONDS
        for running in self._running:
            if running.deadline <= now:
                running.time_out()
            wait = min(wait, running.deadline - now)

        for key, _ in self._selector.select(wait):
            if key.data is not None:
                observation = self._finish(key.data)
                # Slurm signals every process of a job at once, and a cell that died of that did not fail.
                if observation.ending.code == 0 or not self._cancellation.number:
                    yield observation

    def _count_tests(self) -> None:
        for running in self._running:
            running.count_tests()
            if running.tally.total:
                self._display.advanced(running.launch.cell, running.tally.finished, running.tally.total)

    def _start_what_fits(self) -> set[Uuid]:
        """Returns the GPUs on which another run's lease is in the way."""
        held_by_others: set[Uuid] = set()
        refused: set[frozenset[Uuid]] = set()
        while len(self._running) < self._most_at_once:
            demand = self._lease_for_next(held_by_others, refused)
            if demand is None:
                break
            cell = self._queue.start(demand).cell
            running = self._executor.start(cell)
            if beside := [other for other, its_demand in self._running.items() if its_demand.room == demand.room]:
                self._overlapped.update([running, *beside])
            self._running[running] = demand
            self._selector.register(running.process, selectors.EVENT_READ, running)
            self._display.started(cell)
        self._leases.stop_waiting(except_for=refused)
        return held_by_others

    def _lease_for_next(self, held_by_others: set[Uuid], refused: set[frozenset[Uuid]]) -> Demand | None:
        for demand in self._queue.ready():
            if demand.gpus & held_by_others and not self._leases.is_waiting_for(demand.gpus):
                continue
            held = self._leases.take(demand.gpus)
            if held is None:
                return demand
            held_by_others.add(held)
            refused.add(demand.gpus)
        return None

    def _finish(self, running: RunningCell) -> Observation:
        self._selector.unregister(running.process)
        demand = self._running.pop(running)
        self._leases.give_back(demand.gpus)
        self._queue.finish(demand)
        overlapped = running in self._overlapped
        self._overlapped.discard(running)
        return replace(self._executor.finish(running), overlapped=overlapped)

    def _stop_all(self) -> None:
        self._leases.stop_waiting()
        for running in self._running:
            self._selector.unregister(running.process)
            running.process.stop()
        while self._running:
            running, demand = self._running.popitem()
            self._executor.clean_up(running)
            self._leases.give_back(demand.gpus)
