"""The follow-ups that a series wants. They come in stages, since each may make the next needless."""

from collections.abc import Iterator
from dataclasses import replace

from gpu_matrix.hosts.model import form_of
from gpu_matrix.judge.dependence.diagnosis import Diagnosis, diagnose, follows_a_feature, nearest_usual
from gpu_matrix.judge.dependence.series import COUNT, GPU, Series
from gpu_matrix.judge.follow_ups import FollowUps, Request
from gpu_matrix.judge.ledger.model import Ledger
from gpu_matrix.plan.cell import Cell, CellMaker
from gpu_matrix.plan.variations import Variations
from gpu_matrix.vocabulary.terms import FASTEST_FIRST, ORDER, PCI_ORDER

REPEATS = 2
MORE_REPEATS = 4
"""Before a mask is blamed without one clear pattern: a coin would agree with itself once in 256 times."""


def fewest_gpus_that_pass(series: Series) -> int | None:
    """Returns how many GPUs it takes, if every cell with fewer is odd and none with more is."""
    enough = min((len(column.cell.gpus) for column in series.usual), default=0)
    return enough if all(len(column.cell.gpus) < enough for column in series.odd) else None


def _next_size(variations: Variations, series: Series) -> list[Cell]:
    """Returns the next cell in the search for the fewest GPUs that pass."""
    enough = fewest_gpus_that_pass(series)
    too_few = max(len(column.cell.gpus) for column in series.odd)
    if enough is None or too_few + 1 == enough:
        return []
    # Code that counts with NVML fails until no GPU is hidden, which one cell with all but one settles.
    return variations.resized(enough - 1 if enough == len(variations.pool) else (too_few + enough) // 2)


def _in_pci_order(ledger: Ledger, series: Series) -> list[Cell]:
    """Code that reads every GPU and picks rows by the mask's numbers makes no wrong read, so only this shows it."""
    host = ledger.host
    if ledger.policy.listed or series.fact or not ledger.may_touch(series.tests[0], "nvml"):
        return []
    for cell in (column.origin.cell for column in series.odd if column.is_planned):
        if cell.bare or cell.isolated or form_of(cell.mask) != "index":
            continue
        numbers = host.numbers(cell.gpus, PCI_ORDER)
        is_reordered = ORDER not in cell.axes and numbers != host.numbers(cell.gpus, cell.order)
        # Numbers that are also ordinals would let code pass that takes a mask's entry for one.
        if cell.order == FASTEST_FIRST and is_reordered and numbers[0] >= len(numbers):
            maker = CellMaker(host, ledger.policy, {**cell.axes, ORDER: PCI_ORDER})
            reordered = maker.masked(cell.gpus, "index", f"only {ORDER} changes")
            return [replace(reordered, purpose="reordered", parent=cell.id)]
    return []


def _stages(ledger: Ledger, series: Series, diagnosis: Diagnosis, follow_ups: FollowUps) -> Iterator[list[Request]]:
    example = series.example
    usual = nearest_usual(ledger.host, series)
    if diagnosis.kind == "flaky":
        if all(column.overlapped for column in series.odd):  # it may not be chance, but the other cells
            yield follow_ups.repeat(example, REPEATS)
        return
    if usual is None:
        if example.row(series.tests[0]).failure != "timed-out":
            may_be_chance = len(series.readings) == 1 or example.overlapped
            yield follow_ups.repeat(example) if may_be_chance else follow_ups.try_alone(example)
        return

    # Another outcome beside the same tests can only be chance. Alone, it could be for want of the others.
    smallest = min(series.odd, key=lambda column: len(column.company))
    if not smallest.is_whole and not follows_a_feature(ledger.host, series):
        yield follow_ups.repeat_exactly(smallest)
    yield follow_ups.repeat(example, REPEATS)
    yield follow_ups.repeat(usual, REPEATS)
    if diagnosis.kind == "axis-dependent" and diagnosis.clear:
        return
    variations = Variations(ledger.host, ledger.policy, example.origin.cell)
    yield follow_ups.once_each(variations.every())
    if diagnosis.feature in (COUNT, GPU, None):
        yield follow_ups.once_each(_in_pci_order(ledger, series))
    for gpu in diagnosis.bad_gpus:  # it may only have been seen together with many others
        yield follow_ups.once_each(
            Variations(ledger.host, ledger.policy, replace(example.cell, gpus=(gpu,))).resized(1)
        )
    if diagnosis.feature == COUNT:
        yield follow_ups.once_each(_next_size(variations, series))
    if not diagnosis.clear:
        yield follow_ups.once_each(Variations(ledger.host, ledger.policy, usual.origin.cell).respelled())
        yield follow_ups.repeat(example, MORE_REPEATS) + follow_ups.repeat(usual, MORE_REPEATS)


def requests_for_series(ledger: Ledger, series: Series) -> list[Request]:
    """Returns the first stage of follow-ups that the series has not had."""
    follow_ups = FollowUps(ledger, series.tests, series.odd, looks_flaky=not follows_a_feature(ledger.host, series))
    return next(filter(None, _stages(ledger, series, diagnose(ledger.host, series), follow_ups)), [])
