"""What the quick strategy wants of its masks: to expose each mask-driven fault, and to tell the faults apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from gpu_matrix.hosts.model import Host
from gpu_matrix.plan.strategies import PlannedMask
from gpu_matrix.vocabulary.apis import APIS
from gpu_matrix.vocabulary.terms import Form, GraphicsApi, Uuid

Test: TypeAlias = Callable[[PlannedMask], bool]
DeviceList: TypeAlias = Sequence[Uuid | None]


@dataclass(frozen=True)
class Goal:
    """Something to show, and whether a mask would show it given the host's measured lists."""

    text: str
    met_by: Test
    is_fault: bool = True
    """False for a goal that only helps the diagnosis, and so is not missed."""
    is_needed: bool = True
    """False for one that can be given up to save a cell."""


def _aid(text: str, met_by: Test) -> Goal:
    return Goal(text, met_by, is_fault=False, is_needed=False)


def _at(listed: DeviceList, index: int) -> Uuid | None:
    return listed[index] if index < len(listed) else None


def _hides(mask: PlannedMask, listed: DeviceList, index: int | None) -> bool:
    """Returns whether the list has such an entry, and it is none of the mask's GPUs."""
    return index is not None and index < len(listed) and listed[index] not in mask.gpus


def _has_size(size: int) -> Test:
    return lambda mask: len(mask.gpus) == size


class Goals:
    """The goals for one host, and for one suite's sizes and spellings."""

    def __init__(self, host: Host, sizes: Sequence[int], forms: Sequence[Form], order: str) -> None:
        self._host = host
        self._sizes = sizes
        self._forms = forms
        self._usual_form: Form = "index" if "index" in forms else forms[0]
        self._cuda = host.cuda[order]

    def all(self) -> list[Goal]:
        """Returns every goal, in the order in which a cell's reasons are given."""
        lists = [*self._of_graphics("egl", "graphics", "an EGL index"), *self._of_nvml(), *self._of_cuda()]
        if self._host.devices("vulkan"):
            lists += self._of_graphics("vulkan", "Vulkan", "a Vulkan index")
        return [*lists, *self._of_spellings(), *self._of_sizes()]

    def of_counting(self) -> list[Goal]:
        """Returns the goals that matter even to code that does not render, read the mask or pick an NVML device."""
        return [*self._of_nvml(), *self._of_sizes()]

    def number_misleads_graphics(self, mask: PlannedMask) -> bool:
        return any(self._number_misleads(self._host.devices(api))(mask) for api in self._host.graphics)

    def _smallest(self, test: Test, form: Form | None = None) -> Test:
        """Narrows a test to the smallest masks. A program that cannot read another spelling would stop too early."""
        wanted = form or self._usual_form
        return lambda mask: len(mask.gpus) == self._sizes[0] and mask.form == wanted and test(mask)

    def _several(self, test: Test) -> Test:
        """Narrows a test to masks of more than one GPU that the host can run."""
        most = self._host.most_visible
        return lambda mask: 1 < len(mask.gpus) <= most and mask.form == self._usual_form and test(mask)

    def _numbers(self, mask: PlannedMask) -> list[int]:
        return [self._cuda.index(uuid) for uuid in mask.gpus]

    def _number_misleads(self, listed: DeviceList) -> Test:
        return self._smallest(lambda mask: _hides(mask, listed, self._numbers(mask)[0]), "index")

    def _hides_default_device(self, api: GraphicsApi) -> Test:
        listed = self._host.devices(api)
        return lambda mask: _hides(mask, listed, 0)

    def _of_graphics(self, api: GraphicsApi, work: str, index: str) -> list[Goal]:
        """Returns the goals of one API's list. `work` and `index` are its words in their texts."""
        listed = self._host.devices(api)
        default = _at(listed, 0)
        first_of_ours = next((uuid for uuid in listed if uuid in self._host.allocation), None)
        smallest = self._smallest
        several = self._several

        def number_names_another_device(mask: PlannedMask) -> bool:
            return _at(listed, self._numbers(mask)[0]) not in (default, None)

        return [
            Goal(f"{work} on the default device", smallest(self._hides_default_device(api))),
            _aid(f"{work} on the allocation's first device", smallest(lambda mask: first_of_ours not in mask.gpus)),
            _aid(f"a case where {work} is right by default", smallest(lambda mask: mask.gpus[0] == first_of_ours)),
            Goal(f"a mask number used as {index}", self._number_misleads(listed)),
            _aid(f"telling {index} that is fixed from a mask number", smallest(number_names_another_device, "index")),
            Goal(f"a CUDA ordinal above 0 used as {index}", several(lambda mask: _at(listed, 1) != mask.gpus[1])),
            _aid(f"a hidden GPU at {index} of 1", several(lambda mask: _hides(mask, listed, 1))),
            Goal(f"{work} and CUDA on different visible GPUs", several(lambda mask: default in mask.gpus[1:])),
        ]

    def _of_nvml(self) -> list[Goal]:
        nvml = self._host.devices("nvml")
        minors = {gpu.uuid: gpu.minor for gpu in self._host.gpus}
        smallest = self._smallest

        def minor_misleads(mask: PlannedMask) -> bool:
            return _hides(mask, nvml, minors[mask.gpus[0]])

        return [
            Goal("a CUDA ordinal used as an NVML index", smallest(lambda mask: _hides(mask, nvml, 0))),
            _aid("hidden GPUs at NVML indices 0 and 1", self._several(lambda mask: {*nvml[:2]}.isdisjoint(mask.gpus))),
            Goal("a minor number used as an NVML index", smallest(minor_misleads)),
            Goal("NVML's count used as CUDA's", smallest(lambda mask: len(mask.gpus) < len(nvml))),
        ]

    def _of_cuda(self) -> list[Goal]:
        def number_is_no_ordinal(mask: PlannedMask) -> bool:
            return self._numbers(mask)[0] >= len(mask.gpus)

        def rises(mask: PlannedMask) -> bool:
            return self._numbers(mask) == sorted(self._numbers(mask))

        def falls(mask: PlannedMask) -> bool:
            return self._numbers(mask) == sorted(self._numbers(mask), reverse=True)

        return [
            Goal("CUDA's order taken for PCI order", self._number_misleads(self._host.devices("nvml"))),
            Goal("a child's mask replacing its parent's", self._smallest(lambda mask: _hides(mask, self._cuda, 0))),
            Goal("a mask entry used as a CUDA ordinal", self._smallest(number_is_no_ordinal, "index")),
            Goal("the mask's order being discarded", self._several(falls)),
            _aid("rising order", self._several(rises)),
        ]

    def _of_spellings(self) -> list[Goal]:
        parsers = []
        fallbacks = []
        for form in self._forms:
            if form != "index":
                text = f"a parser that cannot read the {form} form of mask"
                parsers.append(Goal(text, self._smallest(lambda mask: True, form)))
            if form not in (self._usual_form, "mig"):  # a MIG instance has no graphics
                for api in self._host.graphics:
                    text = f"a fallback to {APIS[api].name}'s default device under the {form} form of mask"
                    fallbacks.append(_aid(text, self._smallest(self._hides_default_device(api), form)))
        return parsers + fallbacks

    def _of_sizes(self) -> list[Goal]:
        return [Goal(f"{size} visible", _has_size(size), is_fault=False) for size in self._sizes]
