"""Profiles: the GPUs that a simulated or decoy host shows."""

import re
import uuid
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gpu_matrix.config import document
from gpu_matrix.config.fields import Listed, Model, invalid, validate
from gpu_matrix.config.matrix import FORMAT, Version
from gpu_matrix.errors import UsageError, suggest
from gpu_matrix.vocabulary.terms import FASTEST_FIRST, Uuid

SIMULATION_DEFAULT = "awkward8"
DECOY_DEFAULT = "shuffled8"  # decoys are all one card, so they cannot be unlike
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("profiles").glob("*.yaml"))}
MOST_GPUS = 64  # as in native/shared/topology.h
MOST_ENTRIES = 128


def _name(text: str) -> str:
    """A semicolon would end a record of the topology, and NVML's buffer sets the length."""
    if not re.fullmatch(r"[!-:<-~][ -:<-~]{0,90}", text):
        raise ValueError(f"{text!r} is not a GPU's name, which is 1 to 91 ASCII characters with no semicolon")
    return text


def _driver(text: str) -> str:
    if not re.fullmatch(r"[0-9][0-9.]{0,30}", text):
        raise ValueError(f"{text!r} is not a driver's version, which looks like 580.178.04")
    return text


def _uuid(text: str) -> str:
    try:
        return f"GPU-{uuid.UUID(text.lower().removeprefix('gpu-'))}"
    except ValueError:
        raise ValueError(f"{text!r} is not a GPU's UUID, which looks like GPU-{uuid.UUID(int=0)}") from None


def _pci(text: str) -> str:
    match = re.fullmatch(r"(?:([0-9A-F]{1,8}):)?([0-9A-F]{2}):([0-9A-F]{2})\.0", text.upper())
    if not match:
        raise ValueError(f"{text!r} is not a PCI address, which looks like 00000000:1B:00.0")
    domain, bus, device = match.groups(default="")
    return f"{domain.zfill(8)}:{bus}:{device}.0"


def _count_as_list(value: Any) -> Any:
    """Turn `gpus: N` into N default GPUs, and an empty item into one."""
    if isinstance(value, str):
        if not re.fullmatch(r"[0-9]+", value):
            raise ValueError(f"expected a number of GPUs or a list of them, found {value!r}")
        _check_count(float(value))  # int() refuses very long numbers
        return [{}] * int(float(value))
    if isinstance(value, list):
        _check_count(len(value))
        return [gpu or {} for gpu in value]
    return value


def _check_count(count: float) -> None:
    if count > MOST_GPUS:
        raise ValueError(f"that is past the limit of {MOST_GPUS} GPUs")


def _entry(value: Any) -> Any:
    """Turn the short forms of an entry, a position or `software`, into a mapping."""
    if isinstance(value, int):
        return {"gpu": value}
    if not isinstance(value, str):
        return value
    if value == "software":
        return {}
    if not re.fullmatch(r"[0-9]{1,9}", value):
        raise ValueError(f"GPU {value} does not exist; an entry is a position in `gpus`, or software")
    return {"gpu": value}


class ProfileGpu(Model):
    """One GPU of a profile."""

    name: Annotated[str, AfterValidator(_name)] = "NVIDIA H100 80GB HBM3"
    uuid: Annotated[str, AfterValidator(_uuid)] | None = None
    speed: float = 1
    """CUDA's default order puts higher speeds first."""
    minor: Annotated[int, Field(ge=0, lt=1 << 16)] | None = None
    pci: Annotated[str, AfterValidator(_pci)] | None = None
    memory: Annotated[int, Field(ge=1, lt=1 << 24)] = 81559
    """In MiB."""
    used: Annotated[int, Field(ge=0)] = 0
    """The memory that other people's work holds, in MiB."""
    busy: Annotated[int, Field(ge=0, le=100)] = 0
    """The utilisation by other people's work, in percent."""
    cuda: bool = True
    """False for a GPU that NVML lists and CUDA does not."""
    mig: bool = False
    """True for a GPU in MIG mode, which hides the others from CUDA until a mask names them."""
    trouble: Literal["denied", "lost", "no-pci", "failing"] | None = None
    """What NVML answers for it: no permission, a lost GPU, no PCI information, or an unknown error."""

    @property
    def is_reachable(self) -> bool:
        """A program can open it."""
        return self.trouble in (None, "no-pci")

    @property
    def in_cuda(self) -> bool:
        """A mask can name it."""
        return self.cuda and self.is_reachable

    @model_validator(mode="after")
    def _check(self) -> "ProfileGpu":
        if self.used > self.memory:
            raise invalid(f"that is more than this GPU's memory, {self.memory} MiB", "used")
        return self


class ProfileEntry(Model):
    """One device in EGL's list."""

    gpu: Annotated[int, Field(ge=0)] | None = None
    """None for a software entry."""
    cuda_extension: bool | None = None
    """By default only a GPU's first entry has EGL_NV_device_cuda."""
    broken: bool = False


class VulkanEntry(Model):
    """One device in Vulkan's list."""

    gpu: Annotated[int, Field(ge=0)] | None = None
    """None for a software entry."""


class Profile(Model):
    """A host's GPUs in NVML's order, and how the other APIs list them."""

    version: Version = FORMAT
    gpus: Annotated[tuple[ProfileGpu, ...], BeforeValidator(_count_as_list), Field(min_length=1)]
    egl: Listed[Annotated[ProfileEntry, BeforeValidator(_entry)]] | None = None
    vulkan: Listed[Annotated[VulkanEntry, BeforeValidator(_entry)]] | None = None
    driver: Annotated[str, AfterValidator(_driver)] = "580.178.04"
    cross_gpu_interop: Literal["error", "copy", "blank"] = "error"

    @model_validator(mode="after")
    def _check(self) -> "Profile":
        self._check_list("egl", [entry.gpu for entry in self.entries])
        self._check_list("vulkan", self.vulkan_list)
        for key, values in (("uuid", self.uuids), ("pci", self.pci_addresses)):
            for position, value in enumerate(values):
                if value in values[:position]:
                    raise invalid(f"duplicate {key} {value}", "gpus", position, key)
        return self

    def _check_list(self, key: str, positions: list[int | None]) -> None:
        if len(positions) > MOST_ENTRIES:
            raise invalid(f"that is past the limit of {MOST_ENTRIES} entries", key)
        for index, position in enumerate(positions):
            if position is not None and position >= len(self.gpus):
                raise invalid(f"GPU {position} does not exist; `gpus` has 0 to {len(self.gpus) - 1}", key, index)

    @property
    def vulkan_list(self) -> list[int | None]:
        """The position of each GPU in Vulkan's list, with None for a software entry."""
        if self.vulkan is None:
            return [position for position, gpu in enumerate(self.gpus) if gpu.is_reachable]
        return [entry.gpu for entry in self.vulkan]

    @property
    def entries(self) -> list[ProfileEntry]:
        """EGL's list with every default filled in."""
        if self.egl is None:
            reachable = [position for position, gpu in enumerate(self.gpus) if gpu.is_reachable]
            return [ProfileEntry(gpu=position, cuda_extension=True) for position in reachable]
        entries: list[ProfileEntry] = []
        for entry in self.egl:
            has_extension = entry.cuda_extension
            if entry.gpu is None:
                has_extension = False
            elif has_extension is None:
                has_extension = all(earlier.gpu != entry.gpu for earlier in entries)
            entries.append(entry.model_copy(update={"cuda_extension": has_extension}))
        return entries

    @property
    def uuids(self) -> list[Uuid]:
        """Each GPU's UUID. A default follows from the profile's lists; leases and stored reports rely on that."""
        lists = f"{[gpu.name for gpu in self.gpus]} {[entry.gpu for entry in self.entries]}"
        return [
            Uuid(gpu.uuid or f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, f'{lists} {position}')}")
            for position, gpu in enumerate(self.gpus)
        ]

    @property
    def pci_addresses(self) -> list[str]:
        """Each GPU's PCI address. The defaults rise with the position."""
        given = {gpu.pci for gpu in self.gpus}
        addresses = []
        for position, gpu in enumerate(self.gpus):
            usual = f"00000000:{0x10 + 3 * position:02X}:00.0"
            spare = usual.replace(":00.0", ":1F.0")
            addresses.append(gpu.pci or (spare if usual in given else usual))
        return addresses

    @property
    def minors(self) -> list[int]:
        """Each GPU's minor number, which by default is its position."""
        return [position if gpu.minor is None else gpu.minor for position, gpu in enumerate(self.gpus)]

    @property
    def fastest_first(self) -> list[int]:
        """Every GPU's position, by falling speed and then by bus."""
        return sorted(range(len(self.gpus)), key=lambda position: -self.gpus[position].speed)

    def cuda_list(self, order: str) -> list[int]:
        """Return the positions of the GPUs that CUDA lists with no mask, under this CUDA_DEVICE_ORDER."""
        positions = self.fastest_first if order == FASTEST_FIRST else range(len(self.gpus))
        return [position for position in positions if self.gpus[position].in_cuda]

    def isolated_to(self, gpus: Collection[Uuid]) -> "Profile":
        """Return the profile of a container that has only these GPUs. Each keeps its identity and its minor number."""
        uuids = self.uuids
        kept = [position for position, uuid in enumerate(uuids) if uuid in gpus]
        kept_gpus = []
        for position in kept:
            identity = {"uuid": uuids[position], "pci": self.pci_addresses[position], "minor": self.minors[position]}
            kept_gpus.append(self.gpus[position].model_copy(update=identity))
        entries = []
        for entry in self.entries:
            if entry.gpu is None:
                entries.append(entry)
            elif entry.gpu in kept:
                entries.append(entry.model_copy(update={"gpu": kept.index(entry.gpu)}))
        vulkan = []
        for listed in self.vulkan_list:
            if listed is None:
                vulkan.append(VulkanEntry())
            elif listed in kept:
                vulkan.append(VulkanEntry(gpu=kept.index(listed)))
        return self.model_copy(update={"gpus": tuple(kept_gpus), "egl": tuple(entries), "vulkan": tuple(vulkan)})


def load_profile(name: str) -> Profile:
    """Read the built-in profile of this name, or else the file."""
    path = BUILT_IN.get(name) or Path(name)
    if not path.exists():
        raise UsageError(f"{name!r} is neither a built-in profile nor a file. {suggest(name, BUILT_IN)}")
    return validate(Profile.model_validate, document.read(path))
