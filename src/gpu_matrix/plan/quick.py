"""The quick strategy: the fewest cells that expose every mask-driven fault that this host can.

Each fault is a goal, with a test of whether a mask would expose it given the host's measured lists.
The plan is a smallest set of masks that meets every goal that any mask meets.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gpu_matrix.hosts.model import Host
from gpu_matrix.plan.strategies import Choice, rotation
from gpu_matrix.terms import Form, Uuid


@dataclass(frozen=True)
class Goal:
    text: str
    met_by: Callable[[Choice], bool]
    is_fault: bool = True
    """False for a goal that only helps the diagnosis, and so is not missed."""


def _at(listed: Sequence[Uuid | None], index: int) -> Uuid | None:
    return listed[index] if index < len(listed) else None


def _goals(host: Host, sizes: Sequence[int], forms: Sequence[Form], order: str) -> list[Goal]:
    egl, nvml, cuda = [entry.uuid for entry in host.egl], [gpu.uuid for gpu in host.gpus], host.cuda[order]
    minors = {gpu.uuid: gpu.minor for gpu in host.gpus}
    default = next((uuid for uuid in egl if uuid in host.allocation), None)
    spelling = "index" if "index" in forms else forms[0]

    def smallest(test: Callable[[Choice], bool], form: Form = spelling) -> Callable[[Choice], bool]:
        # A program that cannot read another spelling would stop before it reached the fault.
        return lambda choice: len(choice.gpus) == sizes[0] and choice.form == form and test(choice)

    def several(test: Callable[[Choice], bool]) -> Callable[[Choice], bool]:
        return lambda choice: 1 < len(choice.gpus) <= host.most_visible and choice.form == spelling and test(choice)

    def number(choice: Choice) -> int:
        return cuda.index(choice.gpus[0])

    def strays(choice: Choice, listed: Sequence[Uuid | None], index: int | None) -> bool:
        return index is not None and index < len(listed) and listed[index] not in choice.gpus

    def hides_default(choice: Choice) -> bool:
        return strays(choice, egl, 0)

    def numbers(choice: Choice) -> list[int]:
        return [cuda.index(uuid) for uuid in choice.gpus]

    def by_number(listed: Sequence[Uuid | None]) -> Callable[[Choice], bool]:
        return smallest(lambda each: strays(each, listed, number(each)), "index")

    def telling(listed: Sequence[Uuid | None]) -> Callable[[Choice], bool]:
        return smallest(lambda each: _at(listed, number(each)) not in (_at(listed, 0), None), "index")

    return [
        Goal("graphics on the default device", smallest(hides_default)),
        Goal("graphics on the allocation's first device", smallest(lambda each: default not in each.gpus), False),
        Goal("a case where the default device is right", smallest(lambda each: each.gpus[0] == default), False),
        Goal("a mask number used as an EGL index", by_number(egl)),
        Goal("telling a fixed EGL index from a mask number", telling(egl), False),
        Goal("a CUDA ordinal above 0 used as an EGL index", several(lambda each: _at(egl, 1) != each.gpus[1])),
        Goal("a hidden GPU at EGL index 1", several(lambda each: strays(each, egl, 1)), False),
        Goal("graphics and CUDA on different visible GPUs", several(lambda each: _at(egl, 0) in each.gpus[1:])),
        Goal("a CUDA ordinal used as an NVML index", smallest(lambda each: strays(each, nvml, 0))),
        Goal("hidden GPUs at NVML indices 0 and 1", several(lambda each: not {*nvml[:2]} & {*each.gpus}), False),
        Goal("CUDA's order taken for PCI order", by_number(nvml)),
        Goal("a minor number used as an NVML index", smallest(lambda each: strays(each, nvml, minors[each.gpus[0]]))),
        Goal("NVML's count used as CUDA's", smallest(lambda each: len(each.gpus) < len(nvml))),
        Goal("a child's mask replacing its parent's", smallest(lambda each: strays(each, cuda, 0))),
        Goal("a mask entry used as a CUDA ordinal", smallest(lambda each: number(each) >= len(each.gpus), "index")),
        Goal(
            "the mask's order being discarded",
            several(lambda each: numbers(each) == sorted(numbers(each), reverse=True)),
        ),
        Goal("rising order", several(lambda each: numbers(each) == sorted(numbers(each))), False),
        *(
            Goal(f"a parser that cannot read the {form} spelling", smallest(bool, form))
            for form in forms
            if form != "index"
        ),
        *(
            Goal(f"a fallback to the default device under the {form} spelling", smallest(hides_default, form), False)
            for form in forms
            if form != spelling
        ),
        *(Goal(f"{size} visible", _has_size(size), False) for size in sizes),
    ]


def _has_size(size: int) -> Callable[[Choice], bool]:
    return lambda choice: len(choice.gpus) == size


def _candidates(gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form]) -> Iterator[Choice]:
    for size, form in itertools.product(sizes, sorted(forms, key=lambda form: form != "index")):
        windows = (rotation(each, start, size) for each in (gpus, gpus[::-1]) for start in range(len(gpus)))
        for chosen in itertools.permutations(gpus, size) if size <= 2 else windows:
            yield Choice(chosen, form, "")


def _smallest_cover(missing: frozenset[int], offers: list[frozenset[int]], room: int) -> list[frozenset[int]] | None:
    if not missing or not room:
        return None if missing else []
    rarest = min(sorted(missing), key=lambda goal: sum(goal in offer for offer in offers))
    for offer in offers:
        if rarest in offer and (rest := _smallest_cover(missing - offer, offers, room - 1)) is not None:
            return [offer, *rest]
    return None


def quick(
    host: Host, gpus: Sequence[Uuid], sizes: Sequence[int], forms: Sequence[Form], order: str
) -> tuple[list[Choice], list[str]]:
    """The masks, and the faults that no mask of these sizes and forms can expose here."""
    goals = _goals(host, sizes, forms, order)
    by_goals: dict[frozenset[int], Choice] = {}
    for choice in _candidates(gpus, sizes, forms):
        by_goals.setdefault(frozenset(n for n, goal in enumerate(goals) if goal.met_by(choice)), choice)
    offers = [offer for offer in by_goals if not any(offer < other for other in by_goals)]
    reachable: frozenset[int] = frozenset().union(*offers)
    best = next(filter(None, (_smallest_cover(reachable, offers, room) for room in itertools.count(1))))

    choices, told = [], set[int]()
    for offer in sorted(best, key=offers.index):
        faults = [goals[n].text for n in sorted(offer - told) if goals[n].is_fault]
        aids = [goals[n].text for n in sorted(offer - told) if not goals[n].is_fault]
        choices.append(
            by_goals[offer]._replace(why=f"exposes {'; '.join(faults)}" if faults else f"adds {'; '.join(aids)}")
        )
        told |= offer
    return choices, [goal.text for n, goal in enumerate(goals) if goal.is_fault and n not in reachable]
