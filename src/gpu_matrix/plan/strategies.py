"""The cover, all and random strategies. `gpus` is the allocation in rising order of mask numbers."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpu_matrix.vocabulary.terms import Form, Habit, Uuid


class PlannedMask(NamedTuple):
    """A mask that a strategy chose, before it is spelled out."""

    gpus: tuple[Uuid, ...]
    form: Form
    why: str
    needless_for: tuple[Habit, ...] = ()


def rotation(gpus: Sequence[Uuid], start: int, size: int) -> tuple[Uuid, ...]:
    """Returns `size` GPUs in a row from position `start`, wrapping round."""
    return tuple(gpus[(start + step) % len(gpus)] for step in range(size))


def cover(gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form]) -> Iterator[PlannedMask]:
    """Yields rotations, which put every GPU at every ordinal in the fewest cells that can."""
    main, *others = sorted(forms, key=lambda form: form != "index")
    for size in sizes:
        for start in range(len(gpus)):
            yield PlannedMask(rotation(gpus, start, size), main, f"with {size} visible, every GPU takes every ordinal")
        if size > 2:  # of two, the rotation that wraps round already falls
            yield PlannedMask(tuple(reversed(gpus))[:size], main, "falling order")
        for step, form in enumerate(others, 1):
            yield PlannedMask(rotation(gpus, -step, size), form, f"the {form} form of mask")


def every(gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form]) -> Iterator[PlannedMask]:
    """Yields every ordered mask of each size, in each spelling."""
    for size in sizes:
        for chosen, form in itertools.product(itertools.permutations(gpus, size), forms):
            yield PlannedMask(chosen, form, "every ordered mask")


def count_every(gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form]) -> int:
    """Returns how many masks `every` would yield."""
    return sum(math.perm(len(gpus), size) for size in sizes) * len(forms)


def drawn(gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form], seed: str) -> Iterator[PlannedMask]:
    """Yields every mask once, in an order that the seed fixes. Sizes take turns, so that none is crowded out."""
    # random() is the one method whose sequence Python promises to keep.
    draw = random.Random(seed).random
    left = {size: count_every(gpus, [size], forms) for size in sizes}
    seen: set[PlannedMask] = set()

    def draw_unseen(size: int) -> PlannedMask:
        while True:
            shuffled = sorted(gpus, key=lambda _: draw())
            form = forms[int(draw() * len(forms))]
            mask = PlannedMask(tuple(shuffled[:size]), form, f"drawn with seed {seed}")
            if mask not in seen:
                seen.add(mask)
                return mask

    while any(left.values()):
        for size in sizes:
            if left[size]:
                left[size] -= 1
                yield draw_unseen(size)
