"""Which rule would put every use where it was seen."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpu_matrix.hosts.model import mask_numbers
from gpu_matrix.judge.model import CellResult
from gpu_matrix.judge.placement.sightings import Sighting
from gpu_matrix.vocabulary.terms import Api, Rule, Uuid


class Fit(NamedTuple):
    """A rule that nothing contradicts."""

    rule: Rule
    entry: Uuid | None = None
    """Where a fixed index leads."""


@dataclass(frozen=True)
class Rules:
    """What some sightings say of the rules."""

    possible: frozenset[Fit] | None = None
    """Those that nothing contradicts. None when there was nothing to go by."""
    shown: frozenset[Rule] = frozenset()
    """Those for which there is positive evidence."""

    @property
    def fitting(self) -> set[Rule]:
        return {fit.rule for fit in self.possible or ()} & self.shown

    def __and__(self, other: "Rules") -> "Rules":
        if self.possible is None:
            return other
        if other.possible is None:
            return self
        return Rules(self.possible & other.possible, self.shown | other.shown)

    def agrees_with(self, other: "Rules") -> bool:
        """Returns whether one rule could explain both, or no rule explains either."""
        return (self & other).possible != frozenset() or not (self.possible or other.possible)


class _Choice(NamedTuple):
    """All of a sighting that bears on the rules. A suite's tests mostly make the same few choices."""

    ran: CellResult
    api: Api
    gpu: Uuid | None
    mask: str | None
    ordinals: tuple[int, ...]
    is_wrong: bool

    def is_at(self, indices: Iterable[int]) -> bool:
        listed = self.ran.host.devices(self.api, self.ran.cell.order)
        return any(index < len(listed) and listed[index] == self.gpu for index in indices)


def _choice_in(seen: Sighting) -> _Choice:
    # A process that computes outside the cell's mask has another, which it made from the cell's.
    mask = seen.ran.cell.mask if seen.use.api == "cuda" else seen.use.mask
    return _Choice(seen.ran, seen.use.api, seen.use.uuid, mask, tuple(seen.computes_on) or (0,), bool(seen.kind))


def _rules_of(choices: tuple[_Choice, ...]) -> Rules:
    if not choices:
        return Rules()
    possible = set()
    shown: set[Rule] = {"fixed-index"}
    if all(choice.gpu == choices[0].gpu for choice in choices):
        possible.add(Fit("fixed-index", choices[0].gpu))

    numbered = [(choice, numbers) for choice in choices if (numbers := mask_numbers(choice.mask))]
    if all(choice.is_at(numbers) for choice, numbers in numbered):
        possible.add(Fit("mask-number-as-index"))
    if any(choice.is_wrong for choice, _ in numbered):
        shown.add("mask-number-as-index")

    if all(choice.is_at(choice.ordinals) for choice in choices):
        possible.add(Fit("ordinal-as-index"))
    if any(not choice.is_at([0]) for choice in choices):
        shown.add("ordinal-as-index")
    return Rules(frozenset(possible), frozenset(shown))


class RuleFinder:
    """Finds the rules behind one piece of code after another, within one suite."""

    def __init__(self) -> None:
        self._rules_of = functools.cache(_rules_of)

    def rules_behind(self, sightings: Sequence[Sighting]) -> Rules:
        """`sightings` are every use by one piece of code, right or wrong."""
        # A bare cell saw other lists, and a corrected one was told where to go.
        telling = [seen for seen in sightings if not seen.ran.cell.bare and not seen.ran.cell.corrected]
        return self._rules_of(tuple(map(_choice_in, telling)))
