"""A series is one thing, read in each cell: whether some tests passed, or a fact. It may follow a cell's features."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gpu_matrix.config.matrix import Same
from gpu_matrix.hosts.model import Host, form_of
from gpu_matrix.judge.ledger.model import Column, simplest
from gpu_matrix.plan.cell import Cell

PASSED = "passed"
FAILED = "failed"
SKIPPED = "skipped"
NOT_RUN = "not run"
"""The cell ran to its end and had no such test, as when a test has a case for each visible GPU."""


@dataclass(frozen=True)
class Series:
    """Readings that are not all as they should be. Tests with the same readings share a series."""

    readings: dict[Column, str]
    tests: tuple[str, ...] = ()
    """It may hold COMMAND alone."""
    normal: frozenset[str] = frozenset({PASSED})
    """The values that are not odd."""
    fact: Same | None = None
    untested: tuple[Column, ...] = ()
    """Planned cells that ended before they came to it."""
    files: tuple[str, ...] = ()
    """Those that the command could not collect."""
    awaits_rerun: bool = False
    """A corrected rerun will tell whether a wrong use explains it."""

    @functools.cached_property
    def odd(self) -> list[Column]:
        return [column for column, value in self.readings.items() if value not in self.normal]

    @functools.cached_property
    def usual(self) -> list[Column]:
        return [column for column, value in self.readings.items() if value in self.normal]

    @functools.cached_property
    def example(self) -> Column:
        """The simplest cell with an odd reading."""
        return simplest(self.odd)


class Feature(NamedTuple):
    """A declared axis, or a property of the mask."""

    source: Literal["axis", "mask"]
    name: str


FORM = Feature("mask", "form")
COUNT = Feature("mask", "count")
MASK_ORDER = Feature("mask", "order")
ISOLATION = Feature("mask", "isolation")
GPU = Feature("mask", "gpu")
"""Which GPUs are named. It is a difference between two cells, and has no value of its own."""


def _count(host: Host, cell: Cell) -> str:
    # None is hidden from the bare GPU of a decoy host, or inside a container.
    total = len(cell.gpus) if cell.bare or cell.isolated else len(host.gpus)
    return f"{len(cell.gpus)} of {total} visible"


def _order(host: Host, cell: Cell) -> str:
    listed = host.cuda[cell.order]
    numbers = [listed.index(uuid) for uuid in cell.gpus if uuid in listed]
    return "rising" if numbers == sorted(numbers) else "not rising"


MASK_FEATURES: dict[Feature, Callable[[Host, Cell], Hashable]] = {
    FORM: lambda host, cell: form_of(cell.mask),
    COUNT: _count,
    MASK_ORDER: _order,
    ISOLATION: lambda host, cell: "isolated" if cell.isolated else "not isolated",
}


def features_of(cell: Cell) -> list[Feature]:
    """Returns the features that have a value, with the declared axes first."""
    return [*(Feature("axis", name) for name in cell.axes), *MASK_FEATURES]


def value_of(feature: Feature, host: Host, cell: Cell) -> Hashable:
    """Returns a feature's value in a cell."""
    if feature.source == "axis":
        return cell.axes.get(feature.name)
    return MASK_FEATURES[feature](host, cell)


def differences(host: Host, one: Cell, other: Cell) -> set[Feature]:
    """Returns what changes from one cell to the other."""
    changed = {each for each in features_of(one) if value_of(each, host, one) != value_of(each, host, other)}
    if ISOLATION in changed and len(one.gpus) == len(other.gpus):
        changed.discard(COUNT)
    if COUNT in changed:
        changed.discard(MASK_ORDER)
    ours = set(one.gpus)
    theirs = set(other.gpus)
    if ours == theirs and one.gpus != other.gpus:
        changed.add(MASK_ORDER)
    elif not (ours <= theirs or theirs <= ours) and one.bare == other.bare:
        changed.add(GPU)
    return changed
