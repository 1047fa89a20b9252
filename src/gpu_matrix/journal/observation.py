"""All that was seen of one cell, before anything is made of it."""

import functools
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from gpu_matrix.journal.events import Address, Event, Frame, PythonStack
from gpu_matrix.journal.native_frames import NativeFrame, resolve
from gpu_matrix.journal.packages import distributions_of

MOST_FACT_BYTES = 1 << 20
_Event = TypeVar("_Event", bound=Event)


@dataclass(frozen=True)
class Ending:
    """How a cell's command ended."""

    code: int
    """The exit code, or minus the signal."""
    timeout: float | None = None
    """The limit in seconds, if the command was stopped at it."""
    last_output: str = ""
    """The end of the log, for a command that failed."""
    is_our_limit: bool = False
    """The user gave no timeout. Ours is on the time since the last test finished."""


@dataclass(frozen=True)
class Evidence:
    """A cell's events in their order. Stacks repeat, so each frame and each stack is held once."""

    events: tuple[Event, ...] = ()
    stacks: tuple[tuple[int, ...], ...] = ()
    """Positions in `frames`, innermost first."""
    frames: tuple[Frame, ...] = ()
    distributions: dict[str, str] = field(default_factory=dict)
    """The name and version of each installed package among the frames, by its path."""
    native_stacks: tuple[tuple[NativeFrame, ...], ...] = ()

    def of(self, kind: type[_Event]) -> list[_Event]:
        """Returns the events of one class."""
        return self._by_class.get(kind, [])

    @functools.cached_property
    def _by_class(self) -> dict[type, list[Any]]:
        by_class: dict[type, list[Any]] = defaultdict(list)
        for event in self.events:
            by_class[type(event)].append(event)
        return by_class


@dataclass(frozen=True)
class Observation:
    """The journal's record of a cell that ran."""

    cell: str
    seconds: float
    ending: Ending
    evidence: Evidence = field(default_factory=Evidence)
    facts: tuple[tuple[str, str], ...] = ()
    """The names and values in the cell's file of facts."""
    folder: str = ""
    """Where the command ran."""
    python: str | None = None
    """The Python that ran the command, if that is known."""
    real_slot: int | None = None
    """Where the real GPU stood among decoys."""
    overlapped: bool = False
    """Another cell of the user's suites ran at the same time."""


@functools.cache
def _event_adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def _parse_event(line: bytes) -> Event:
    """Raises ValueError for a line that is not an event."""
    try:
        return _event_adapter().validate_json(line)
    except ValueError:
        # Broken UTF-8 comes raw from C and as lone surrogates from Python. No report could hold either.
        members = json.loads(line.decode(errors="replace"))
        return _event_adapter().validate_json(json.dumps(members, ensure_ascii=False).encode(errors="replace"))


def parse_events(lines: Iterable[bytes]) -> Iterator[Event]:
    """Yields the events among these lines. Any process of the cell can write them, so others are passed over."""
    for line in lines:
        try:
            yield _parse_event(line)
        except (ValueError, RecursionError):
            continue


def gather(events: Iterable[Event]) -> Evidence:
    """Joins each `stack` event to the events that it belongs to, and finds the lines of native callers."""
    kept: list[Event] = []
    frames: dict[Frame, int] = {}
    stacks: dict[tuple[int, ...], int] = {}
    native_stacks: dict[tuple[Address, ...], int] = {}
    by_digest: dict[int | None, int] = {}
    awaiting_stack: dict[tuple[int, int | None], list[Event]] = defaultdict(list)
    for event in events:
        if isinstance(event, PythonStack):
            if event.frames is not None:
                stack = tuple(frames.setdefault(frame, len(frames)) for frame in event.frames)
                by_digest[event.digest] = stacks.setdefault(stack, len(stacks))
            for earlier in awaiting_stack.pop((event.pid, event.thread), []):
                earlier.stack = by_digest.get(event.digest)
            continue
        if event.addresses:
            position = native_stacks.setdefault(event.addresses, len(native_stacks))
            event = replace(event, addresses=None, native_stack=position)
        kept.append(event)
        if event.main_thread or event.thread:
            awaiting_stack[event.pid, event.thread].append(event)
    distributions = distributions_of(file for file, _ in frames)
    return Evidence(tuple(kept), tuple(stacks), tuple(frames), distributions, resolve(native_stacks))


def read_facts(path: Path) -> tuple[tuple[str, str], ...]:
    """Reads the NAME=VALUE lines that a suite wrote to GPU_MATRIX_FACTS."""
    if not os.path.isfile(path):
        return ()
    with path.open(encoding="utf-8", errors="replace") as file:
        lines = file.read(MOST_FACT_BYTES).splitlines()
    pairs = (line.partition("=") for line in lines)
    return tuple((name.strip(), value.strip()) for name, equals, value in pairs if equals)
