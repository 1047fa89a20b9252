"""Boils a job's events down to a bounded number that still shows every distinct use of a GPU."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from gpu_matrix.journal import events

MOST_OF_A_PROCESS = 2000
MOST_KEPT = 20_000
"""Once this many events are kept, only wrong uses are added, up to as many again."""
MOST_GAPS = 100
"""Of each sort, so that a job that tests for many files cannot crowd out a program that was not watched."""
_DETAILS_OF_GAPS = ("api", "call", "limit", "path", "reason")
_ABOUT_GPUS = (
    events.CudaContext,
    events.CudaStart,
    events.CudaWork,
    events.DeviceMismatch,
    events.GraphicsContext,
    events.ListedProcess,
    events.MaskWrite,
    events.NvmlCall,
    events.PythonStack,
    events.VulkanAllocation,
)

Shown = TypeVar("Shown", bound=Hashable)


def _is_alive(pid: int) -> bool:
    return os.path.exists(f"/proc/{pid}")


def _lasting(of_process: Iterable[events.Event]) -> list[events.Event]:
    """Returns the events that a process's later ones are judged against: where it computes, and from which line."""
    lasting: list[events.Event] = []
    known: set[object] = set()
    threads_with_stack_to_come = set()
    for event in of_process:
        if isinstance(event, events.CudaStart | events.CudaContext):
            fact = event.result if isinstance(event, events.CudaStart) else (event.ordinal, event.uuid)
            if fact not in known:
                known.add(fact)
                lasting.append(replace(event, stack=None))
                threads_with_stack_to_come.add(event.thread)
        elif isinstance(event, events.PythonStack) and event.thread in threads_with_stack_to_come:
            threads_with_stack_to_come.remove(event.thread)
            lasting.append(event)
    return lasting


class Digest(Generic[Shown]):
    """Holds each live process's events. When one ends, they are kept only if they show something new."""

    def __init__(self, weigh: Callable[[Sequence[events.Event]], Mapping[Shown, bool]]) -> None:
        """`weigh` returns what one process's events show, each thing with whether it is wrong."""
        self.processes: Counter[Shown] = Counter()
        """How many processes showed each thing."""
        self.has_overflowed = False
        self._weigh = weigh
        self._live: dict[int, list[events.Event]] = defaultdict(list)
        self._counted: dict[int, set[Shown]] = defaultdict(set)
        self._frames: dict[int, dict[int | None, tuple[events.Frame, ...]]] = defaultdict(dict)
        self._kept: list[events.Event] = []
        self._gaps: dict[Hashable, dict[Hashable, events.Event]] = defaultdict(dict)
        """By sort, and then by details."""

    def add(self, new: Iterable[events.Event]) -> set[int]:
        """Takes events, and returns the processes that they are about."""
        pids = set()
        for event in new:
            if isinstance(event, events.PythonStack):
                self._give_frames(event)
            if isinstance(event, _ABOUT_GPUS):
                self._live[event.pid].append(event)
                pids.add(event.pid)
            elif isinstance(event, events.OF_GAPS):
                self._keep_gap(event)
        return pids

    def events_of(self, pid: int) -> Sequence[events.Event]:
        """Returns what is held of a process that has not been put away."""
        return self._live.get(pid, [])

    def put_away(self, still_writing: set[int]) -> None:
        """Frees what is held of the processes that have ended, and of any that has written very much."""
        for pid, of_process in list(self._live.items()):
            if pid not in still_writing and not _is_alive(pid):
                self._keep_if_new(pid)
                del self._counted[pid]
                self._frames.pop(pid, None)
            elif len(of_process) > MOST_OF_A_PROCESS:
                self._keep_if_new(pid)
                self._live[pid] = _lasting(of_process)

    def finish(self) -> list[events.Event]:
        """Returns all that is kept, with the live processes put away too."""
        for pid in list(self._live):
            self._keep_if_new(pid)
        return self._kept + [event for of_a_sort in self._gaps.values() for event in of_a_sort.values()]

    def _keep_gap(self, event: events.Event) -> None:
        opens_a_file = isinstance(event, events.DriverFileAccess) and event.opened
        of_its_sort = self._gaps[event.event, opens_a_file]
        if len(of_its_sort) < MOST_GAPS:
            details = tuple(getattr(event, member, None) for member in _DETAILS_OF_GAPS)
            of_its_sort.setdefault(details, event)

    def _give_frames(self, stack: events.PythonStack) -> None:
        """A process writes each stack's frames only once, and that event may not be kept."""
        by_digest = self._frames[stack.pid]
        if stack.frames is None:
            stack.frames = by_digest.get(stack.digest)
        else:
            by_digest[stack.digest] = stack.frames

    def _keep_if_new(self, pid: int) -> None:
        of_process = self._live.pop(pid)
        counted = self._counted[pid]
        shown = self._weigh(of_process)
        new = [each for each in shown if each not in self.processes]
        room = MOST_KEPT * 2 if any(shown[each] for each in new) else MOST_KEPT
        if new and len(self._kept) >= room:
            self.has_overflowed = True
            return
        if new:
            self._kept += of_process
        self.processes.update(shown.keys() - counted)
        counted.update(shown)
