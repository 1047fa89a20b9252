"""A host together with the way onto it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from gpu_matrix.errors import UsageError
from gpu_matrix.hosts.decoy_rig import DecoyRig
from gpu_matrix.hosts.layers.allotment import Allotment
from gpu_matrix.hosts.layers.layer import Layer
from gpu_matrix.hosts.layers.simulation import Simulation
from gpu_matrix.hosts.model import Host, form_of, swap_uuid
from gpu_matrix.hosts.probe_client import ask
from gpu_matrix.paths import assign
from gpu_matrix.vocabulary.terms import MASK, ORDER, Environment, Uuid

ALLOCATION = "GPU_MATRIX_ALLOCATION"


@dataclass(frozen=True)
class HostAccess:
    """What is needed to start a process on a host. Unlike the Host, it is never journalled."""

    host: Host
    environment: Environment
    """The caller's, without the decoys and the confinement of an outer gpu-matrix."""
    simulation: Simulation | None = None
    decoys: DecoyRig | None = None
    problems: list[str] = field(default_factory=list)
    """Why no suite can be trusted here."""
    graphics_problems: list[str] = field(default_factory=list)
    """Why no suite that renders can be."""
    confined: bool = False
    """The caller is under `exec --confine`, so all that it starts must be."""
    is_private: bool = False
    """This gpu-matrix began the simulation, so no other run has these GPUs."""

    def slot_for(self, gpus: Sequence[Uuid]) -> int | None:
        """Return where the real GPU goes for a mask that names these GPUs, or None if there are no decoys."""
        if not self.decoys:
            return None
        for gpu in self.host.gpus:
            if gpu.uuid in gpus[:1]:
                return gpu.nvml_index
        return self.decoys.usual_slot

    def enter(self, env: Environment, mask: str | None, slot: int | None, isolated_to: Sequence[Uuid] = ()) -> None:
        """Put the host's layers and this mask on `env`. With no slot, a decoy host is the bare real GPU.

        With `isolated_to`, every list holds only those GPUs, as in a container.
        """
        layers = self._isolated_layers(isolated_to) if isolated_to else self._layers(mask, slot)
        for layer in layers:
            layer.apply(env)
        assign(env, MASK, mask)
        env[ALLOCATION] = ",".join(self._as_seen_at(slot, isolated_to or self.host.allocation))

    def _layers(self, mask: str | None, slot: int | None) -> Iterator[Layer]:
        if self.simulation and mask and form_of(mask) == "mig":
            yield self.simulation.with_instances([self.host.gpu_named(name) for name in mask.split(",")])
        elif self.simulation:
            yield self.simulation
        if self.decoys and slot is not None:
            yield self.decoys.layer(slot)

    def _isolated_layers(self, gpus: Sequence[Uuid]) -> Iterator[Layer]:
        if self.simulation:
            yield self.simulation if self.decoys else self.simulation.isolated_to(gpus)
        if self.decoys:
            yield self.decoys.isolated_layer(gpus)
        yield Allotment([gpu.nvml_index for gpu in self.host.gpus if gpu.uuid in gpus])

    def _as_seen_at(self, slot: int | None, gpus: Sequence[Uuid]) -> Sequence[Uuid]:
        """Return the GPUs as a process sees them, where the real GPU has its own UUID and not its slot's."""
        if not self.decoys:
            return gpus
        real = self.decoys.real.uuid
        if slot is None:
            return [real]
        replaced = self.host.gpus[slot].uuid
        return [real if uuid == replaced else uuid for uuid in gpus]

    def physical(self, gpus: Iterable[Uuid]) -> frozenset[Uuid]:
        """Return what must be leased to use these GPUs."""
        if self.decoys:
            return frozenset([self.decoys.real.uuid])
        return frozenset(gpus)

    def visible_under(self, mask: str, order: str) -> tuple[Uuid, ...]:
        """Return the GPUs that a mask leaves visible.

        Plain masks follow from discovery, and one that names no GPU is a UsageError. For any other spelling
        the driver is asked.
        """
        if not mask:
            return ()
        if form_of(mask) == "odd":
            return self.ask_driver(mask, order)
        entries = mask.split(",")
        if form_of(mask) == "mig" and None in self.host.resolve(mask, order):
            return self.ask_driver(mask, order)
        gpus = []
        for entry, uuid in zip(entries, self.host.resolve(mask, order), strict=True):
            if uuid is not None:
                gpus.append(uuid)
            elif not self._names_the_real_gpu(entry):
                count = len(self.host.cuda[order])
                raise UsageError(f"GPU {entry} does not exist on this host, which has {count} (0 to {count - 1})")
        if len(set(gpus)) < len(entries):
            return self.ask_driver(mask, order)
        return tuple(gpus)

    def _names_the_real_gpu(self, entry: str) -> bool:
        return self.decoys is not None and self.decoys.real.uuid.startswith(entry)

    def in_slot_terms(self, mask: str, slot: int) -> str:
        """Return the mask with the real GPU's UUID, whole or in part, written as that of its slot."""
        return swap_uuid(mask, self.host.real_uuid or "", self.host.gpus[slot].uuid)

    def ask_driver(self, mask: str, order: str) -> tuple[Uuid, ...]:
        """Return the GPUs that CUDA lists under this mask and order."""
        env = dict(self.environment)
        if self.decoys:
            mask = self.in_slot_terms(mask, self.decoys.usual_slot)
            self.decoys.simulation().apply(env)
        [answer] = ask(env, [{MASK: mask, ORDER: order}]).cuda
        return tuple(answer.uuids)
