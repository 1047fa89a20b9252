"""Decides when each cell starts and stops, so that cells run side by side and each under its lease."""

import selectors
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from gpu_matrix.journal.observation import Observation
from gpu_matrix.plan.cell import Cell
from gpu_matrix.run.cancellation import Cancellation
from gpu_matrix.run.executor import Executor
from gpu_matrix.run.launcher import Launch, RunningCell
from gpu_matrix.run.lease import POLL_SECONDS, Leases
from gpu_matrix.run.queue import Demand, Job, Queue
from gpu_matrix.run.selection import Selection
from gpu_matrix.vocabulary.terms import Uuid

TICK_SECONDS = 1
"""How often the listener hears of the tests in running cells."""


class Listener(Protocol):
    """Says what each cell is to run, and hears of what the scheduler does."""

    def selection_for(self, cell: Cell) -> Selection: ...
    def started(self, cell: Cell) -> None: ...
    def advanced(self, cell: Cell, finished_tests: int, all_tests: int) -> None: ...
    def ended(self, launch: Launch, observation: Observation) -> None: ...
    def note(self, text: str) -> None: ...


class Scheduler:
    """Takes cells from a queue, and hands them to the executor."""

    def __init__(
        self,
        executor: Executor,
        leases: Leases,
        cancellation: Cancellation,
        most_at_once: int,
        durations: Mapping[str, float],
    ) -> None:
        """`durations` says how long cells took before, by id."""
        self._executor = executor
        self._leases = leases
        self._cancellation = cancellation
        self._most_at_once = most_at_once
        self._durations = durations
        self._queue = Queue([])
        self._running: dict[RunningCell, Demand] = {}
        self._announced: set[Uuid] = set()
        self._next_tick = time.monotonic() + TICK_SECONDS
        self._selector = selectors.DefaultSelector()
        self._selector.register(cancellation, selectors.EVENT_READ)

    def run(self, cells: Iterable[Cell], listener: Listener) -> None:
        """Runs these cells, or fewer if it is cancelled. However it ends, no process is left."""
        usual = statistics.median(self._durations.values() or [1])
        jobs = (Job(cell, self._executor.demand(cell), self._durations.get(cell.id, usual)) for cell in cells)
        self._queue = Queue(jobs)
        try:
            while (self._queue or self._running) and not self._cancellation.number:
                self._step(listener)
        finally:
            self._stop_all()

    def drop(self, is_unwanted: Callable[[Cell], bool]) -> list[Cell]:
        """Removes waiting cells from the queue, and returns them. A listener may call it."""
        return self._queue.drop(is_unwanted)

    def _step(self, listener: Listener) -> None:
        held_by_others = self._start_what_fits(listener)
        if not self._running:
            for uuid in sorted(held_by_others - self._announced):
                listener.note(self._leases.waiting_for(uuid))
            self._announced |= held_by_others

        now = time.monotonic()
        if now >= self._next_tick:
            self._next_tick = now + TICK_SECONDS
            self._count_tests(listener)
        wait = POLL_SECONDS if held_by_others else TICK_SECONDS
        for running in self._running:
            if running.deadline <= now:
                running.time_out()
            wait = min(wait, running.deadline - now)

        for key, _ in self._selector.select(wait):
            if key.data is not None:
                self._finish(key.data, listener)

    def _count_tests(self, listener: Listener) -> None:
        for running in self._running:
            running.tally.update()
            if running.tally.total:
                listener.advanced(running.launch.cell, running.tally.finished, running.tally.total)

    def _start_what_fits(self, listener: Listener) -> set[Uuid]:
        """Returns the GPUs on which another run's lease is in the way."""
        held_by_others: set[Uuid] = set()
        refused: set[frozenset[Uuid]] = set()
        while len(self._running) < self._most_at_once:
            demand = self._lease_for_next(held_by_others, refused)
            if demand is None:
                break
            cell = self._queue.start(demand).cell
            running = self._executor.start(cell, listener.selection_for(cell))
            self._running[running] = demand
            self._selector.register(running.process, selectors.EVENT_READ, running)
            listener.started(cell)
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

    def _finish(self, running: RunningCell, listener: Listener) -> None:
        self._selector.unregister(running.process)
        demand = self._running.pop(running)
        self._leases.give_back(demand.gpus)
        self._queue.finish(demand)
        observation = self._executor.finish(running)
        # Slurm signals every process of a job at once, and a cell that died of that did not fail.
        if observation.ending.code == 0 or not self._cancellation.number:
            listener.ended(running.launch, observation)

    def _stop_all(self) -> None:
        self._leases.stop_waiting()
        for running in self._running:
            self._selector.unregister(running.process)
            running.process.stop()
        while self._running:
            running, demand = self._running.popitem()
            self._executor.clean_up(running)
            self._leases.give_back(demand.gpus)
