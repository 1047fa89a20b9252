"""Groups wrong uses: first by the test and line behind them, then by the rule that explains them."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from gpu_matrix.judge.acceptance import KnownEntries
from gpu_matrix.judge.model import CellResult, SuiteRun, simplicity
from gpu_matrix.judge.phrases import function_of
from gpu_matrix.judge.placement.rules import RuleFinder, Rules
from gpu_matrix.judge.placement.sightings import Sighting
from gpu_matrix.vocabulary.terms import GRAPHICS_APIS, Kind, Rule

_RANK = {kind: rank for rank, kind in enumerate(get_args(Kind))}
_KINDS_WITHOUT_RULES = ("mask-set-too-late", "stray-cuda-context")


def _highest_kind(sightings: Iterable[Sighting]) -> Kind:
    return min({seen.kind for seen in sightings if seen.kind}, key=_RANK.__getitem__)


class _Source(NamedTuple):
    """One piece of code, as one test or shared fixture runs it."""

    family: str
    """The API, or a kind that has no rules."""
    line: str
    call: str | None
    owner: str | None


@dataclass(eq=False)
class Occurrence:
    """The wrong uses of one source."""

    family: str
    tests: list[str]
    wrong: list[Sighting]
    """In any cell."""
    shown: list[Sighting]
    """Those of them that a report names: in planned cells, if there are any."""
    rules: Rules
    needs_neighbours: bool
    """It did not show when its tests ran without the others."""

    @property
    def library(self) -> str | None:
        return self.shown[0].use.library

    @property
    def function(self) -> str:
        """The test without its parameters, or else the line."""
        use = self.shown[0].use
        return function_of(use.owner) if use.owner else use.site or use.program


@dataclass(eq=False)
class Cause:
    """Occurrences that one rule explains, or that none does."""

    family: str
    library: str | None
    rules: Rules
    occurrences: list[Occurrence]
    known_reason: str | None = None
    victims: list[str] = field(default_factory=list)
    """Tests that made no wrong use themselves, and fail because of this one."""
    suspects: list[str] = field(default_factory=list)
    """Tests that may be victims, which a corrected rerun would tell."""

    @functools.cached_property
    def shown(self) -> list[Sighting]:
        return [seen for occurrence in self.occurrences for seen in occurrence.shown]

    @functools.cached_property
    def kind(self) -> Kind:
        return _highest_kind(self.shown)

    @functools.cached_property
    def example(self) -> Sighting:
        first_in_cell: dict[CellResult, Sighting] = {}
        for seen in self.shown:
            if seen.kind == self.kind:
                first_in_cell.setdefault(seen.ran, seen)
        return first_in_cell[min(first_in_cell, key=lambda ran: simplicity(ran.cell))]

    @functools.cached_property
    def cells(self) -> list[CellResult]:
        """The cells that a report names, with the example's first."""
        return list(dict.fromkeys(seen.ran for seen in [self.example, *self.shown]))

    @functools.cached_property
    def wrong_in(self) -> set[CellResult]:
        """Every cell in which it went wrong, follow-ups too."""
        return {seen.ran for occurrence in self.occurrences for seen in occurrence.wrong}

    @property
    def rule(self) -> Rule | None:
        fitting = self.rules.fitting
        return fitting.pop() if len(fitting) == 1 else None

    @property
    def tests(self) -> list[str]:
        """Its tests, with the example's first."""
        in_order = sorted(self.occurrences, key=lambda occurrence: self.example not in occurrence.shown)
        own = [test for occurrence in in_order for test in occurrence.tests]
        return list(dict.fromkeys([*own, *self.victims]))

    def explains(self, occurrence: Occurrence) -> bool:
        if self.family != occurrence.family:
            return False
        if self.family == "cuda":  # a lost mask, a rewritten one and a child's have different fixes
            return self.occurrences[0].shown[0].mask_origin == occurrence.shown[0].mask_origin
        if self.family not in (*GRAPHICS_APIS, "nvml"):
            return True
        # Two libraries need two fixes.
        if self.library and occurrence.library and self.library != occurrence.library:
            return False
        return self.rules.agrees_with(occurrence.rules)


def _by_source(sightings: Iterable[Sighting]) -> dict[_Source, list[Sighting]]:
    sources: dict[_Source, list[Sighting]] = defaultdict(list)
    for seen in sightings:
        use = seen.use
        family: str = use.api
        if seen.kind in _KINDS_WITHOUT_RULES:
            family = seen.kind
        elif use.api == "cuda" and not seen.kind and use.mask == seen.ran.cell.mask:
            continue  # a parent's own context often comes from the same line as its child's
        sources[_Source(family, use.site or use.program, use.call, use.owner)].append(seen)
    return sources


def _hid_when_alone(suite: SuiteRun, tests: list[str], wrong: list[Sighting]) -> bool:
    wrong_cells = {seen.ran for seen in wrong}
    wrong_conditions = {ran.conditions for ran in wrong_cells if not ran.cell.tests}
    return any(
        ran.conditions in wrong_conditions and ran not in wrong_cells and any(map(ran.was_given, tests))
        for ran in suite.narrowed
    )


def _occurrences(suite: SuiteRun, sightings: Iterable[Sighting]) -> Iterator[Occurrence]:
    sources = _by_source(sightings)
    wrong_in_the_plan = {
        (source.family, source.line)
        for source, seen_there in sources.items()
        if any(seen.kind and not seen.ran.cell.follow_up for seen in seen_there)
    }
    finder = RuleFinder()
    for source, seen_there in sources.items():
        wrong = [seen for seen in seen_there if seen.kind]
        shown = [seen for seen in wrong if not seen.ran.cell.follow_up]
        # In a follow-up, another test may be the first to reach a line that the plan has already shown to be wrong.
        if not shown and (source.family, source.line) not in wrong_in_the_plan:
            shown = [seen for seen in wrong if not seen.ran.cell.corrected]
        if not shown:
            continue
        tests = suite.tests_of(shown[0].use)
        needs_neighbours = _hid_when_alone(suite, tests, wrong)
        if needs_neighbours:
            seen_there = [seen for seen in seen_there if not seen.ran.cell.tests]
        rules = Rules() if source.family in _KINDS_WITHOUT_RULES else finder.rules_behind(seen_there)
        yield Occurrence(source.family, tests, wrong, shown, rules, needs_neighbours)


def _merged(occurrences: Iterable[Occurrence], known_reason: str | None = None) -> list[Cause]:
    causes: list[Cause] = []
    for occurrence in occurrences:
        cause = next((cause for cause in causes if cause.explains(occurrence)), None)
        if cause is None:
            causes.append(Cause(occurrence.family, occurrence.library, occurrence.rules, [occurrence], known_reason))
        else:
            cause.rules &= occurrence.rules
            cause.library = cause.library or occurrence.library
            cause.occurrences.append(occurrence)
    return causes


def _kinds_by_function(cause: Cause) -> dict[str, Kind]:
    """The cases of one test have one fault, though it may reach a hidden GPU in only some of them."""
    shown: dict[str, list[Sighting]] = defaultdict(list)
    for occurrence in cause.occurrences:
        shown[occurrence.function] += occurrence.shown
    return {function: _highest_kind(sightings) for function, sightings in shown.items()}


def find_causes(suite: SuiteRun, sightings: Iterable[Sighting], known: KnownEntries) -> list[Cause]:
    """Returns the causes. What `known` accepts is never merged with what it does not."""
    by_reason: dict[str | None, list[Occurrence]] = defaultdict(list)
    # One occurrence alone may fit several rules, so `known` is matched against the rule of all that agree with it.
    for cause in _merged(_occurrences(suite, sightings)):
        rule = cause.rule
        kinds = _kinds_by_function(cause)
        for occurrence in cause.occurrences:
            kind = kinds[occurrence.function]
            site = occurrence.shown[0].use.site
            reason = known.reason_for(kind, occurrence.tests, rule=rule, site=site)
            by_reason[reason].append(occurrence)
    return [cause for reason, occurrences in by_reason.items() for cause in _merged(occurrences, reason)]
