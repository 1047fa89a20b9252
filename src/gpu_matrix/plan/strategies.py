"""The cover, all and random strategies. `gpus` is the allocation in rising order of mask numbers."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpu_matrix.terms import Form, Uuid


class Choice(NamedTuple):
    gpus: tuple[Uuid, ...]
    form: Form
    why: str


def rotation(gpus: Sequence[Uuid], start: int, size: int) -> tuple[Uuid, ...]:
    return tuple(gpus[(start + step) % len(gpus)] for step in range(size))


def cover(gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form]) -> Iterator[Choice]:
    """Rotations put every GPU at every ordinal, in the fewest cells that can."""
    main, *others = sorted(forms, key=lambda form: form != "index")
    for size in sizes:
        for start in range(len(gpus)):
            yield Choice(rotation(gpus, start, size), main, f"with {size} visible, every GPU takes every ordinal")
        if size > 2:  # of two, the rotation that wraps round already falls
            yield Choice(tuple(reversed(gpus))[:size], main, "falling order")
        for step, form in enumerate(others, 1):
            yield Choice(rotation(gpus, -step, size), form, f"the {form} spelling")


def every(gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form]) -> Iterator[Choice]:
    for size in sizes:
        for chosen, form in itertools.product(itertools.permutations(gpus, size), forms):
            yield Choice(chosen, form, "every ordered mask")


def count_every(gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form]) -> int:
    return sum(math.perm(len(gpus), size) for size in sizes) * len(forms)


def drawn(gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form], seed: str) -> Iterator[Choice]:
    """Every mask once, in an order that the seed fixes. Sizes take turns, so a large one cannot crowd out the rest."""
    # random() is the one method whose sequence Python promises to keep.
    draw = random.Random(seed).random
    left = {size: count_every(gpus, [size], forms) for size in sizes}
    seen: set[Choice] = set()
    while any(left.values()):
        for size in (size for size in sizes if left[size]):
            choice = None
            while choice is None or choice in seen:
                shuffled = tuple(sorted(gpus, key=lambda _: draw())[:size])
                choice = Choice(shuffled, forms[int(draw() * len(forms))], f"drawn with seed {seed}")
            seen.add(choice)
            left[size] -= 1
            yield choice
