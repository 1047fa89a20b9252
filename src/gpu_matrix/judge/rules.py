"""Which rule would put every context where it was seen."""

from collections.abc import Sequence
from typing import NamedTuple

from gpu_matrix.hosts.model import Host, mask_numbers
from gpu_matrix.judge.strays import Sighting
from gpu_matrix.plan.cell import Cell
from gpu_matrix.terms import Api, Rule, Uuid


class Fit(NamedTuple):
    rule: Rule
    entry: Uuid | None = None
    """Where a fixed index leads."""


def list_of(api: Api, host: Host, cell: Cell) -> Sequence[Uuid | None]:
    if api == "cuda":
        return host.cuda[cell.order]
    return [entry.uuid for entry in host.egl] if api == "graphics" else [gpu.uuid for gpu in host.gpus]


def _leads_there(host: Host, seen: Sighting, indices: Sequence[int]) -> bool:
    listed = list_of(seen.use.api, host, seen.trial.cell)
    return any(index < len(listed) and listed[index] == seen.use.uuid for index in indices)


def _numbers(seen: Sighting) -> Sequence[int]:
    return mask_numbers(seen.trial.cell.mask if seen.use.api == "cuda" else seen.use.mask) or []


def fitting_rules(host: Host, sightings: Sequence[Sighting]) -> set[Fit]:
    """`sightings` are every use by one piece of code, right or wrong."""
    # A bare cell saw other lists, and a pinned one was told where to go.
    seen = [each for each in sightings if not each.trial.cell.bare and not each.trial.cell.pinned]
    fits = set()
    if len(places := {each.use.uuid for each in seen}) == 1:
        fits.add(Fit("fixed-index", places.pop()))
    numbered = [each for each in seen if _numbers(each)]
    if any(each.kind for each in numbered) and all(_leads_there(host, each, _numbers(each)) for each in numbered):
        fits.add(Fit("mask-number-as-index"))
    beyond_zero = any(not _leads_there(host, each, [0]) for each in seen)
    if beyond_zero and all(_leads_there(host, each, list(each.computes_on) or [0]) for each in seen):
        fits.add(Fit("ordinal-as-index"))
    return fits
