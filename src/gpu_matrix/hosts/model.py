"""A host's lists, joined by UUID."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gpu_matrix.terms import FASTEST_FIRST, EglIndex, Form, MaskNumber, Mode, NvmlIndex, Uuid

UUID_LENGTH = 40
SHORT_UUID_LENGTH = 12


@dataclass(frozen=True)
class Gpu:
    uuid: Uuid
    nvml_index: NvmlIndex
    name: str = ""
    pci: str = ""
    minor: int | None = None
    memory: int | None = None
    mig: bool = False


@dataclass(frozen=True)
class EglEntry:
    uuid: Uuid | None = None
    """None for a software or non-NVIDIA entry."""
    cuda_extension: bool = False
    broken: bool = False


@dataclass(frozen=True)
class Host:
    mode: Mode
    spec: str
    """The --host that gives this host again."""
    driver: str
    gpus: tuple[Gpu, ...]
    """In NVML's order."""
    egl: tuple[EglEntry, ...]
    cuda: dict[str, tuple[Uuid, ...]]
    """CUDA's list with no mask, under each CUDA_DEVICE_ORDER."""
    allocation: tuple[Uuid, ...]
    """The GPUs that cells may be given, as the caller's own mask orders them."""
    order: str = FASTEST_FIRST
    """The caller's CUDA_DEVICE_ORDER."""
    mask: str | None = None
    """The control's mask: the caller's own."""
    real_uuid: Uuid | None = None
    beneath: Mode | None = None
    """With real_uuid, set on decoy hosts only."""

    @property
    def most_visible(self) -> int:
        """How many GPUs one cell can really be given."""
        return 1 if self.mode == "decoy" else len(self.allocation)

    def egl_index(self, uuid: Uuid) -> EglIndex | None:
        return best_entry(self.egl, uuid)

    def numbers(self, gpus: Sequence[Uuid], order: str) -> tuple[MaskNumber, ...]:
        return tuple(MaskNumber(self.cuda[order].index(uuid)) for uuid in gpus)

    def spell(self, gpus: Sequence[Uuid], form: Form, order: str) -> str:
        if form == "index":
            return ",".join(map(str, self.numbers(gpus, order)))
        length = UUID_LENGTH if form == "uuid" else self._prefix_length()
        return ",".join(uuid[:length] for uuid in gpus)

    def _prefix_length(self) -> int:
        uuids = {gpu.uuid for gpu in self.gpus} | ({self.real_uuid} if self.real_uuid else set())
        lengths = range(SHORT_UUID_LENGTH, UUID_LENGTH + 1)
        return next(length for length in lengths if len({uuid[:length] for uuid in uuids}) == len(uuids))

    def resolve(self, mask: str, order: str) -> list[Uuid | None]:
        """What each entry of a plainly spelled mask names. None for an entry that names no GPU, or several."""
        listed = self.cuda[order]
        if (numbers := mask_numbers(mask)) is not None:
            return [listed[number] if number < len(listed) else None for number in numbers]
        matches = [[uuid for uuid in listed if entry and uuid.startswith(entry)] for entry in mask.split(",")]
        return [each[0] if len(each) == 1 else None for each in matches]

    def label(self, uuid: Uuid | None) -> str:
        """A GPU's name in sentences. The number is nvidia-smi's."""
        index = next((gpu.nvml_index for gpu in self.gpus if gpu.uuid == uuid), None)
        return "a software renderer" if uuid is None else uuid[:SHORT_UUID_LENGTH] if index is None else f"GPU {index}"


def best_entry(egl: Sequence[EglEntry], uuid: Uuid) -> EglIndex | None:
    """A GPU can be listed more than once."""
    entries = [(entry.broken, not entry.cuda_extension, n) for n, entry in enumerate(egl) if entry.uuid == uuid]
    return EglIndex(min(entries)[2]) if entries else None


def mask_numbers(mask: str | None) -> list[MaskNumber] | None:
    """None unless the mask is a plain list of numbers."""
    if mask is None or not re.fullmatch(r"(0|[1-9][0-9]{0,8})(,(0|[1-9][0-9]{0,8}))*", mask):
        return None
    return [MaskNumber(int(entry)) for entry in mask.split(",")]


def swap_uuid(mask: str, old: str, new: str) -> str:
    """Each entry that is `old`, or its start, becomes as much of `new`."""
    return ",".join(new[: len(entry)] if old.startswith(entry) else entry for entry in mask.split(","))


def form_of(mask: str | None) -> str:
    """One of the generated forms, or unset, empty or odd."""
    if not mask:
        return "unset" if mask is None else "empty"
    if mask_numbers(mask) is not None:
        return "index"
    entries = mask.split(",")
    if not all(re.fullmatch(r"GPU-[0-9a-f][0-9a-f-]{0,35}", entry) for entry in entries):
        return "odd"
    return "uuid" if all(len(entry) == UUID_LENGTH for entry in entries) else "uuid-prefix"
