"""A host's lists, joined by UUID."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias
from uuid import NAMESPACE_OID, uuid5

from gpu_matrix.vocabulary.terms import (
    FASTEST_FIRST,
    Api,
    EglIndex,
    Form,
    GraphicsApi,
    MaskNumber,
    Mode,
    NvmlIndex,
    Uuid,
    VulkanIndex,
)

UUID_LENGTH = 40
SHORT_UUID_LENGTH = 12
UNIDENTIFIED = "GPU-unknown-"
"""Starts the name that takes the place of a UUID that the driver would not give."""

Trouble: TypeAlias = Literal["denied", "lost", "no-pci", "failing"]


@dataclass(frozen=True)
class Gpu:
    """A device in NVML's list."""

    uuid: Uuid
    nvml_index: NvmlIndex
    name: str = ""
    pci: str = ""
    minor: int | None = None
    memory: int | None = None
    mig: bool = False
    trouble: Trouble | None = None
    """Why NVML could not describe it in full."""

    @property
    def is_identified(self) -> bool:
        """The driver gave its UUID."""
        return not self.uuid.startswith(UNIDENTIFIED)


@dataclass(frozen=True)
class GraphicsDevice:
    """An entry in a graphics API's list."""

    uuid: Uuid | None = None
    """None for a software or non-NVIDIA entry."""
    cuda_extension: bool = False
    broken: bool = False


@dataclass(frozen=True)
class Host:
    """A machine's GPUs, and how each API lists them."""

    mode: Mode
    spec: str
    """The --host that gives this host again."""
    driver: str
    gpus: tuple[Gpu, ...]
    """In NVML's order."""
    graphics: dict[GraphicsApi, tuple[GraphicsDevice, ...]]
    """The list of each graphics API that has one here. GLX never has."""
    cuda: dict[str, tuple[Uuid, ...]]
    """CUDA's list with no mask, under each CUDA_DEVICE_ORDER."""
    allocation: tuple[Uuid, ...]
    """The GPUs that cells may be given, as the caller's own mask orders them."""
    order: str = FASTEST_FIRST
    """The caller's CUDA_DEVICE_ORDER."""
    mask: str | None = None
    """The caller's own mask."""
    real_uuid: Uuid | None = None
    beneath: Mode | None = None
    """With real_uuid, set on decoy hosts only."""
    notes: tuple[str, ...] = ()
    """Which GPUs were left out of the allocation, and why."""
    decoys_compute: bool = False
    """Each decoy is a CUDA ordinal too. In journals of earlier releases, only the real GPU's slot is."""

    @property
    def gpus_are_distinct(self) -> bool:
        """Each listed GPU is a device of its own. Decoys are all one GPU."""
        return self.real_uuid is None

    @property
    def most_visible(self) -> int:
        """How many GPUs one cell can be given."""
        return len(self.allocation) if self.gpus_are_distinct or self.decoys_compute else 1

    @property
    def control_sees_every_gpu(self) -> bool:
        """The control's mask hides nothing."""
        if self.control_mask(self.order) is None:
            return True
        return self.gpus_are_distinct and len(self.allocation) == len(self.gpus)

    @property
    def has_unlike_cards(self) -> bool:
        """Its GPUs are of more than one model."""
        return len({(gpu.name, gpu.memory) for gpu in self.gpus}) > 1

    @property
    def models_differ_in_more_than_name(self) -> bool:
        """Unlike cards have unlike capabilities and limits. A profile gives them only a name and a memory size."""
        return self.has_unlike_cards and self.mode == "real"

    @property
    def lists_real_processes(self) -> bool:
        """NVML's process lists tell on which GPU any process renders."""
        return self.mode == "real"

    @property
    def reaches_real_drivers(self) -> bool:
        """An API that has no list here can still land on the host's GPUs."""
        return self.mode != "simulated"

    @property
    def can_change_its_lists(self) -> bool:
        """Its lists are ours, so a cell can be shown a part of them."""
        return self.mode != "real"

    @property
    def can_name_mig_instances(self) -> bool:
        """Its driver can be told to take a MIG- name for any GPU."""
        return self.mode == "simulated"

    @property
    def egl(self) -> tuple[GraphicsDevice, ...]:
        """EGL's list."""
        return self.graphics.get("egl", ())

    @property
    def listed_apis(self) -> tuple[Api, ...]:
        """The APIs that have a list here."""
        return ("nvml", "cuda", *self.graphics)

    def devices(self, api: Api, order: str | None = None) -> tuple[Uuid | None, ...]:
        """Returns an API's list with no mask set, which is empty if it has none. None is a software device."""
        if api == "cuda":
            return self.cuda[order or self.order]
        if api == "nvml":
            return tuple(gpu.uuid for gpu in self.gpus)
        return tuple(device.uuid for device in self.graphics.get(api, ()))

    def egl_index(self, uuid: Uuid) -> EglIndex | None:
        """Returns the EGL device to render on for this GPU, if EGL lists it."""
        return best_entry(self.egl, uuid)

    def isolated_to(self, gpus: Sequence[Uuid]) -> "Host":
        """Returns the host as a container that has only these GPUs sees it. Only the minor numbers are kept."""
        kept = [gpu for gpu in self.gpus if gpu.uuid in gpus]
        return replace(
            self,
            gpus=tuple(replace(gpu, nvml_index=NvmlIndex(index)) for index, gpu in enumerate(kept)),
            graphics={
                api: tuple(device for device in devices if device.uuid is None or device.uuid in gpus)
                for api, devices in self.graphics.items()
            },
            cuda={order: tuple(uuid for uuid in listed if uuid in gpus) for order, listed in self.cuda.items()},
            allocation=tuple(gpus),
        )

    def control_mask(self, order: str) -> str | None:
        """Returns the caller's own mask, unless it would not give the allocation under this device order."""
        if self.real_uuid:
            return self.real_uuid if self.mask is not None and order != self.order else self.mask
        if self.mask is None:
            allocated = [uuid for uuid in self.cuda[order] if uuid in self.allocation]
            return self.spell(allocated, "index", order) if len(allocated) < len(self.cuda[order]) else None
        return self.mask if order == self.order else self.spell(self.allocation, "index", order)

    def vulkan_index(self, uuid: Uuid) -> VulkanIndex | None:
        listed = self.devices("vulkan")
        return VulkanIndex(listed.index(uuid)) if uuid in listed else None

    def numbers(self, gpus: Sequence[Uuid], order: str) -> tuple[MaskNumber, ...]:
        """Returns the number that names each of these GPUs in a mask."""
        return tuple(MaskNumber(self.cuda[order].index(uuid)) for uuid in gpus)

    def spell(self, gpus: Sequence[Uuid], form: Form, order: str) -> str:
        """Returns the mask that leaves these GPUs visible."""
        if form == "index":
            return ",".join(map(str, self.numbers(gpus, order)))
        if form == "mig":
            return ",".join(map(instance_name, gpus))
        length = UUID_LENGTH if form == "uuid" else self._prefix_length()
        return ",".join(uuid[:length] for uuid in gpus)

    def _prefix_length(self) -> int:
        """Returns the shortest length, from SHORT_UUID_LENGTH up, that tells this host's UUIDs apart."""
        names = {gpu.uuid for gpu in self.gpus if gpu.is_identified}
        if self.real_uuid:
            names.add(self.real_uuid)
        lengths = range(SHORT_UUID_LENGTH, UUID_LENGTH + 1)
        return next(length for length in lengths if len({name[:length] for name in names}) == len(names))

    def resolve(self, mask: str, order: str) -> list[Uuid | None]:
        """Returns what each entry of a plainly spelled mask names: None for one that names no GPU, or several."""
        listed = self.cuda[order]
        numbers = mask_numbers(mask)
        if numbers is not None:
            return [listed[number] if number < len(listed) else None for number in numbers]
        named: list[Uuid | None] = []
        for entry in map(self.gpu_named, mask.split(",")):
            matches = [uuid for uuid in listed if entry and uuid.startswith(entry)]
            named.append(matches[0] if len(matches) == 1 else None)
        return named

    def gpu_named(self, name: str) -> Uuid:
        """Returns the GPU that has a simulated MIG instance of this name. Any other name stays as it is."""
        if name.startswith("MIG-"):
            for gpu in self.gpus:
                if instance_name(gpu.uuid) == name:
                    return gpu.uuid
        return Uuid(name)

    def label(self, uuid: Uuid | None) -> str:
        """Returns a GPU's name in sentences. The number is nvidia-smi's."""
        if uuid is None:
            return "a software renderer"
        for gpu in self.gpus:
            if gpu.uuid == uuid:
                return f"GPU {gpu.nvml_index}"
        return uuid[:SHORT_UUID_LENGTH]


def instance_name(gpu: str) -> str:
    """Returns the name of the one MIG instance that the simulation can make of a GPU."""
    return f"MIG-{uuid5(NAMESPACE_OID, gpu)}"


def best_entry(egl: Sequence[GraphicsDevice], uuid: Uuid) -> EglIndex | None:
    """Chooses among a GPU's entries: one that works, then one that knows CUDA, then the first."""
    indices = [EglIndex(index) for index, entry in enumerate(egl) if entry.uuid == uuid]
    return min(indices, key=lambda index: (egl[index].broken, not egl[index].cuda_extension), default=None)


def mask_numbers(mask: str | None) -> list[MaskNumber] | None:
    """Returns a mask's numbers, or None unless it is a plain list of them."""
    if mask is None or not re.fullmatch(r"(0|[1-9][0-9]{0,8})(,(0|[1-9][0-9]{0,8}))*", mask):
        return None
    return [MaskNumber(int(entry)) for entry in mask.split(",")]


def swap_uuid(mask: str, old: str, new: str) -> str:
    """Returns the mask with each entry that is `old`, or its start, changed to as much of `new`."""
    return ",".join(new[: len(entry)] if old.startswith(entry) else entry for entry in mask.split(","))


def form_of(mask: str | None) -> str:
    """Returns a mask's spelling: one of the generated forms, or unset, empty or odd."""
    if not mask:
        return "unset" if mask is None else "empty"
    if mask_numbers(mask) is not None:
        return "index"
    entries = mask.split(",")
    if all(re.fullmatch(r"MIG-[0-9a-f-]{36}", entry) for entry in entries):
        return "mig"
    if not all(re.fullmatch(r"GPU-[0-9a-f][0-9a-f-]{0,35}", entry) for entry in entries):
        return "odd"
    return "uuid" if all(len(entry) == UUID_LENGTH for entry in entries) else "uuid-prefix"
