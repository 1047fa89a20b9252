"""Groups wrong uses: first by the test and line behind them, then by the rule that explains them."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from gpu_matrix.hosts.model import mask_numbers
from gpu_matrix.judge.known import KnownEntries
from gpu_matrix.judge.ledger.model import Column, Ledger, Use, simplest
from gpu_matrix.others.runners import function_of
from gpu_matrix.vocabulary.kinds import KINDS, RANKS
from gpu_matrix.vocabulary.terms import Kind, Rule, Uuid


@dataclass(frozen=True)
class RuleEvidence:
    """What some uses say of the rule by which their code takes a device."""

    possible: frozenset[tuple[Rule, Uuid | None]] | None = None
    """Those that nothing contradicts, with the GPU of a fixed index. None when there was nothing to go by."""
    supported: frozenset[Rule] = frozenset()
    """Those for which there is positive evidence."""

    @property
    def fitting(self) -> set[Rule]:
        return {rule for rule, _ in self.possible or ()} & self.supported

    def __and__(self, other: "RuleEvidence") -> "RuleEvidence":
        if self.possible is None:
            return other
        if other.possible is None or other == self:
            return self
        return RuleEvidence(self.possible & other.possible, self.supported | other.supported)

    def agrees_with(self, other: "RuleEvidence") -> bool:
        """Returns whether one rule could explain both, or no rule explains either."""
        return (self & other).possible != frozenset() or not (self.possible or other.possible)


def _rules_of(ledger: Ledger, use: Use) -> RuleEvidence:
    cell = use.column.cell
    # The release that wrote format 2 went by isolated cells too, and its verdicts stand.
    saw_other_lists = cell.bare or (cell.isolated and ledger.journal_format != 2)
    if saw_other_lists or cell.corrected:
        return RuleEvidence()
    listed = use.column.host.devices(use.api, cell.order)
    indices = {index for index, uuid in enumerate(listed) if uuid == use.uuid}
    # A process that computes outside the cell's mask has another, which it made from the cell's.
    numbers = mask_numbers(cell.mask if use.api == "cuda" else use.mask)
    possible: set[tuple[Rule, Uuid | None]] = {("fixed-index", use.uuid)}
    supported: set[Rule] = {"fixed-index"}
    if not numbers or not indices.isdisjoint(numbers):
        possible.add(("mask-number-as-index", None))
    if numbers and use.fault:
        supported.add("mask-number-as-index")
    if not indices.isdisjoint(use.computes_on or [0]):
        possible.add(("ordinal-as-index", None))
    if 0 not in indices:
        supported.add("ordinal-as-index")
    return RuleEvidence(frozenset(possible), frozenset(supported))


def _highest_kind(uses: Iterable[Use]) -> Kind:
    return min({use.fault for use in uses if use.fault}, key=RANKS.__getitem__)


@dataclass(eq=False)
class Cause:
    """Wrong uses that one rule explains, or that none does. At first, those of one line in one test."""

    category: str
    """The API, or a kind that follows no rule."""
    library: str | None
    rules: RuleEvidence
    wrong: list[Use]
    """In any cell."""
    reported: list[Use]
    """Those of them that a report names: in planned cells, if there are any."""
    known_reason: str | None = None
    victims: list[str] = field(default_factory=list)
    """Tests that made no wrong use themselves, and fail because of this one."""
    suspects: list[str] = field(default_factory=list)
    """Tests that may be victims, which a corrected rerun would tell."""
    out_of_range_in: list[Column] = field(default_factory=list)
    """Isolated cells in which its tests failed."""
    known_tests: set[str] = field(default_factory=set)
    """Tests that share its fixture or import, and in which it is known although it is new in others."""

    @functools.cached_property
    def kind(self) -> Kind:
        return _highest_kind(self.reported)

    @functools.cached_property
    def example(self) -> Use:
        worst = [use for use in self.reported if use.fault == self.kind]
        column = simplest(dict.fromkeys(use.column for use in worst))
        return next(use for use in worst if use.column is column)

    @functools.cached_property
    def columns(self) -> list[Column]:
        """The cells that a report names, with the example's first."""
        return list(dict.fromkeys(use.column for use in [self.example, *self.reported]))

    @property
    def cells(self) -> list[str]:
        return [column.origin.cell.id for column in self.columns]

    @functools.cached_property
    def wrong_in(self) -> set[Column]:
        """Every cell in which it went wrong, follow-ups too."""
        return {use.column for use in self.wrong}

    @functools.cached_property
    def worst_in(self) -> set[Column]:
        """The cells that a report names in which it showed as its highest kind."""
        return {use.column for use in self.reported if use.fault == self.kind}

    @functools.cached_property
    def own_tests(self) -> list[str]:
        """The tests that made its uses, with the example's first."""
        tests_by_owner = {use.owner: use.tests for use in [self.example, *self.reported]}
        return list(dict.fromkeys(test for tests in tests_by_owner.values() for test in tests))

    @property
    def tests(self) -> list[str]:
        tests = list(dict.fromkeys([*self.own_tests, *self.victims]))
        return [test for test in tests if test not in self.known_tests] or tests

    @functools.cached_property
    def is_outside_tests(self) -> bool:
        """One of its uses belongs to no test, as at import."""
        return any(not use.tests for use in self.reported)

    @property
    def rule(self) -> Rule | None:
        fitting = self.rules.fitting
        return fitting.pop() if len(fitting) == 1 else None

    def explains(self, other: "Cause") -> bool:
        if self.category != other.category:
            return False
        if self.category == "cuda":  # a lost mask, a rewritten one and a child's have different fixes
            return self.reported[0].mask_origin == other.reported[0].mask_origin
        if self.category == "wrong-current-device":  # each line needs a guard of its own
            return self.reported[0].line == other.reported[0].line
        if self.category == "ordinal-ignored":
            return self.reported[0].work == other.reported[0].work
        if self.library and other.library and self.library != other.library:  # two libraries need two fixes
            return False
        return self.rules == other.rules or self.rules.agrees_with(other.rules)


def _had_its_chance(use: Use, planned: Iterable[Column]) -> bool:
    """Returns whether the test also ran where another reached its line first, as one does that fills a cache."""
    rows = (column.row(use.test) for column in planned if len(column.cell.gpus) == len(use.column.cell.gpus))
    return any(row.outcome in ("passed", "failed") for row in rows)


def _of_each_line_and_test(ledger: Ledger, uses: Iterable[Use]) -> Iterator[Cause]:
    sources: dict[tuple[str, str, str | None, str], list[Use]] = defaultdict(list)
    for use in uses:
        if ledger.needing_others and use.is_set_aside:
            continue
        if use.api == "cuda" and not use.fault and not use.has_another_mask:
            continue  # a parent's own context often comes from the same line as its child's
        category: str = use.fault if use.fault and not KINDS[use.fault].follows_a_rule else use.api
        sources[category, use.line, use.call, use.owner].append(use)
    wrong_in_the_plan: dict[tuple[str, str], set[Column]] = defaultdict(set)
    for source, there in sources.items():
        wrong_in_the_plan[source[:2]].update(use.column for use in there if use.fault and use.column.is_planned)
    known_rules: dict[object, RuleEvidence] = {}

    def rules_of(use: Use) -> RuleEvidence:
        key = use.column, use.api, use.uuid, use.mask, use.fault, *use.computes_on  # thousands of tests may share it
        return known_rules.get(key) or known_rules.setdefault(key, _rules_of(ledger, use))

    for (category, line, _, _), there in sources.items():
        wrong = [use for use in there if use.fault]
        reported = [use for use in wrong if use.column.is_planned]
        if not reported:
            new = (use for use in wrong if not _had_its_chance(use, wrong_in_the_plan[category, line]))
            reported = [use for use in new if not use.column.cell.corrected]
        if reported:
            evidence = (rules_of(use) for use in there if category == use.api)
            rules = functools.reduce(operator.and_, evidence, RuleEvidence())
            yield Cause(category, reported[0].library, rules, wrong, reported)


def _merged(parts: Iterable[Cause]) -> dict[Cause, list[Cause]]:
    """Returns the fewest causes that explain these, each with its parts."""
    merged: dict[Cause, list[Cause]] = {}
    for part in parts:
        cause = next((cause for cause in merged if cause.explains(part)), None)
        if cause is None:
            cause = Cause(part.category, part.library, part.rules, [], [], part.known_reason)
        cause.rules &= part.rules
        cause.library = cause.library or part.library
        cause.known_tests |= part.known_tests
        cause.wrong += part.wrong
        cause.reported += part.reported
        merged.setdefault(cause, []).append(part)
    return merged


def _function_behind(use: Use) -> str:
    return function_of(use.owner) if use.owner else use.line


def find_causes(ledger: Ledger, uses: Iterable[Use], known: KnownEntries) -> list[Cause]:
    """Returns the causes. What `known` accepts is never merged with what it does not."""
    by_reason: dict[str | None, list[Cause]] = defaultdict(list)
    # One part alone may fit several rules, so `known` is matched against the rule of all that agree with it.
    for cause, parts in _merged(_of_each_line_and_test(ledger, uses)).items():
        # The cases of one test have one fault, though it may reach a hidden GPU in only some of them.
        by_function: dict[str, list[Use]] = defaultdict(list)
        for use in cause.reported:
            by_function[_function_behind(use)].append(use)
        kinds = {function: _highest_kind(its_uses) for function, its_uses in by_function.items()}
        rule = cause.rule
        for part in parts:
            use = part.reported[0]
            cells = [each.column.origin.cell.id for each in part.reported]
            reason_for = functools.partial(known.reason_for, kinds[_function_behind(use)], rule=rule, site=use.site)
            part.known_reason = reason_for(use.tests, program=use.program, seen_in=cells)
            if not part.known_reason and use.scope:
                part.known_tests = {test for test in use.tests if reason_for([test])}
            by_reason[part.known_reason].append(part)
    return [cause for parts in by_reason.values() for cause in _merged(parts)]
