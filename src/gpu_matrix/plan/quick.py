"""The quick strategy: a smallest set of masks that meets every goal (goals.py) that any mask meets on this host."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from gpu_matrix.hosts.model import Host
from gpu_matrix.plan.goals import Goal, Goals
from gpu_matrix.plan.hardest import hardness
from gpu_matrix.plan.strategies import PlannedMask, rotation
from gpu_matrix.vocabulary.terms import Form, Habit, Uuid

LARGEST_PERMUTED = 2
"""Of larger masks, only runs of neighbouring GPUs are considered."""
SPARE_MASKS = 3
"""Beyond one for each size and form. That makes 8 cells by default. Past it, goals that only help are given up."""

GoalSet: TypeAlias = frozenset[int]
"""Positions in the list of goals."""


def orderings(gpus: Sequence[Uuid], size: int) -> Iterator[tuple[Uuid, ...]]:
    """Yields the masks of one size that are worth considering."""
    if size <= LARGEST_PERMUTED:
        yield from itertools.permutations(gpus, size)
        return
    for direction in (gpus, gpus[::-1]):
        for start in range(len(gpus)):
            yield rotation(direction, start, size)


def _candidates(gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form]) -> Iterator[PlannedMask]:
    index_first = sorted(forms, key=lambda form: form != "index")
    for size, form in itertools.product(sizes, index_first):
        for chosen in orderings(gpus, size):
            yield PlannedMask(chosen, form, "")


def _cover(missing: GoalSet, offers: list[GoalSet], most: int) -> list[GoalSet] | None:
    """Returns at most `most` offers that together meet the missing goals, if there are such."""
    if not missing:
        return []
    if not most:
        return None
    rarest = min(sorted(missing), key=lambda goal: sum(goal in offer for offer in offers))
    for offer in offers:
        if rarest in offer:
            rest = _cover(missing - offer, offers, most - 1)
            if rest is not None:
                return [offer, *rest]
    return None


def _smallest_cover(goals: GoalSet, offers: list[GoalSet]) -> list[GoalSet]:
    most = 1
    while (cover := _cover(goals, offers, most)) is None:
        most += 1
    return sorted(cover, key=offers.index)


def _why(goals: Sequence[Goal]) -> str:
    if faults := [goal.text for goal in goals if goal.is_fault]:
        return f"exposes {'; '.join(faults)}"
    return f"adds {'; '.join(goal.text for goal in goals)}"


def _fewest_for(goals: Sequence[Goal], hardest_first: list[PlannedMask], forms: Sequence[Form]) -> list[PlannedMask]:
    """Returns the hardest mask and the fewest others that meet these goals. Spellings are alike to such code."""

    def offer_of(mask: PlannedMask) -> GoalSet:
        spellings = [mask._replace(form=form) for form in forms]
        return frozenset(position for position, goal in enumerate(goals) if any(map(goal.met_by, spellings)))

    offers = [offer_of(mask) for mask in hardest_first]
    missing = frozenset().union(*offers) - offers[0]
    return [hardest_first[0], *(hardest_first[offers.index(offer)] for offer in _smallest_cover(missing, offers))]


def _one_spelling_each(hardest_first: list[PlannedMask]) -> list[PlannedMask]:
    """Returns the hardest mask, and for each other choice of GPUs its plainest spelling."""
    hardest, *others = hardest_first
    return list({mask.gpus: mask for mask in (*others, hardest)}.values())


def _shows_nothing_more(host: Host, mask: PlannedMask, masks: list[PlannedMask], order: str) -> bool:
    """Returns whether every list begins with a mask's GPUs, and the others have its size and hide all that it does."""
    lists = [host.devices(api, order) for api in host.listed_apis]
    others = [other.gpus for other in masks if other.gpus != mask.gpus]
    return (
        all(tuple(listed[: len(mask.gpus)]) == mask.gpus for listed in lists)
        and len(mask.gpus) in map(len, others)
        and set(host.allocation).intersection(*others) <= set(mask.gpus)
    )


def quick(
    host: Host, gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form], order: str
) -> tuple[list[PlannedMask], list[str]]:
    """Returns the masks, and the faults that no mask of these sizes and forms can expose here."""
    candidates = {mask: hardness(host, mask.gpus, mask.form, order) for mask in _candidates(gpus, sizes, forms)}
    highest = max(candidates.values())
    hardest = Goal("the hardest mask", lambda mask: candidates[mask] == highest, is_fault=False)
    of_the_host = Goals(host, sizes, forms, order)
    goals = [*of_the_host.all(), hardest]
    first_to_meet: dict[GoalSet, PlannedMask] = {}
    for mask in candidates:
        met = frozenset(position for position, goal in enumerate(goals) if goal.met_by(mask))
        first_to_meet.setdefault(met, mask)
    offers = [offer for offer in first_to_meet if not any(offer < other for other in first_to_meet)]
    reachable: GoalSet = frozenset().union(*offers)

    cover = _smallest_cover(reachable, offers)
    if len(cover) > len(sizes) + len(forms) + SPARE_MASKS:
        needed = frozenset(position for position in reachable if goals[position].is_needed)
        cover = _smallest_cover(needed, offers)

    chosen = [first_to_meet[offer] for offer in cover]
    hardest_first = sorted(chosen, key=candidates.__getitem__, reverse=True)
    distinct = _one_spelling_each(hardest_first)
    telling = [mask for mask in distinct if not _shows_nothing_more(host, mask, distinct, order)]
    needed_for: dict[Habit, list[PlannedMask]] = {
        "renders": [*telling, *filter(of_the_host.number_misleads_graphics, chosen)],
        "counts": _fewest_for(of_the_host.of_counting(), hardest_first, forms),
    }

    masks = []
    explained: set[int] = set()
    for offer, mask in zip(cover, chosen, strict=True):
        why = _why([goals[position] for position in sorted(offer - explained)])
        needless_for = tuple(habit for habit, needed in needed_for.items() if mask not in needed)
        masks.append(mask._replace(why=why, needless_for=needless_for))
        explained |= offer
    missed = [goal.text for position, goal in enumerate(goals) if goal.is_fault and position not in reachable]
    return masks, missed
