"""The hardest mask: the one under which the most kinds of fault show."""

from collections.abc import Sequence

from gpu_matrix.hosts.model import Host
from gpu_matrix.vocabulary.terms import Uuid

_SPELLINGS = ("index", "uuid", "uuid-prefix")
"""Each trips all the parsers that those before it do. A MIG name is none of them, since an instance cannot render."""


def hardness(host: Host, gpus: Sequence[Uuid], form: str, order: str) -> tuple[int, ...]:
    """Returns a key that is highest for the hardest mask."""
    lists = [host.devices(api, order) for api in host.listed_apis]
    numbers = host.numbers(gpus, order)
    # Between them, this mask and the control should see both one GPU and several. On decoys the control sees one.
    best_size = 1 if host.gpus_are_distinct else min(2, host.most_visible)
    return (
        _SPELLINGS.index(form) if form in _SPELLINGS else -1,
        -abs(len(gpus) - best_size),
        host.gpus[0].uuid not in gpus,
        sum(listed[0] not in gpus for listed in lists if listed),
        sum(all(ours != theirs for ours, theirs in zip(gpus, listed, strict=False)) for listed in lists),
        list(numbers) == sorted(numbers, reverse=True),
    )
