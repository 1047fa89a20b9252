"""One real GPU and a profile, from which come a decoy host and its layer for each slot."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gpu_matrix.config.profile import Profile
from gpu_matrix.hosts.allocation import leave_out_unusable
from gpu_matrix.hosts.layers import topology
from gpu_matrix.hosts.layers.decoys import Decoys
from gpu_matrix.hosts.layers.simulation import Simulation
from gpu_matrix.hosts.model import Gpu, GraphicsDevice, Host
from gpu_matrix.vocabulary.terms import ORDERS, GraphicsApi, NvmlIndex, Uuid


@dataclass(frozen=True)
class DecoyRig:
    """Shows the real GPU at any slot, which is a position among the profile's GPUs."""

    profile_name: str
    profile: Profile
    real: Gpu
    libraries: dict[str, str]
    usual_slot: int = 0
    """Where the real GPU is when no mask says."""
    inherited_mask: str | None = None
    """The mask of an outer gpu-matrix on these decoys."""
    _layers: dict[int, Decoys] = field(default_factory=dict, init=False, compare=False, repr=False)
    """By slot, since every cell needs one."""

    def isolated_layer(self, gpus: Sequence[Uuid]) -> Decoys:
        """Return the lists of a container that has only these slots' GPUs. The real GPU stands in the first."""
        profile = self.profile.isolated_to(gpus)
        return replace(self, profile=profile).layer(profile.uuids.index(gpus[0]))

    def layer(self, slot: int) -> Decoys:
        """Return the decoys with the real GPU at this slot."""
        if slot not in self._layers:
            encoded = topology.encode(self.profile, slot, self.real)
            self._layers[slot] = Decoys(self.profile_name, encoded, slot, self.libraries)
        return self._layers[slot]

    def simulation(self) -> Simulation:
        """Return the same profile with no real GPU. Only its driver can say what a mask means for all the slots."""
        return Simulation.of(self.profile_name, self.profile)

    def host(self, beneath: Host, spec: str) -> Host:
        """Return the host that these decoys make of the one beneath. Each slot has the profile's UUID."""
        uuids = self.profile.uuids
        cuda = {order: tuple(uuids[position] for position in self.profile.cuda_list(order)) for order in ORDERS}
        control_mask = beneath.control_mask(beneath.order)
        if len(beneath.allocation) > 1:
            control_mask = self.real.uuid
        host = replace(
            beneath,
            mode="decoy",
            spec=spec,
            gpus=self._gpus(),
            graphics=self._graphics(),
            cuda=cuda,
            allocation=cuda[beneath.order],
            mask=control_mask,
            real_uuid=self.real.uuid,
            beneath=beneath.mode,
            decoys_compute=True,
        )
        return leave_out_unusable(host)

    def _gpus(self) -> tuple[Gpu, ...]:
        profile = self.profile
        uuids = profile.uuids
        return tuple(
            replace(
                self.real,
                nvml_index=NvmlIndex(position),
                uuid=uuids[position],
                pci=profile.pci_addresses[position],
                minor=profile.minors[position],
                trouble=gpu.trouble,
            )
            for position, gpu in enumerate(profile.gpus)
        )

    def _graphics(self) -> dict[GraphicsApi, tuple[GraphicsDevice, ...]]:
        graphics: dict[GraphicsApi, tuple[GraphicsDevice, ...]] = {"egl": self._egl_devices()}
        uuids = self.profile.uuids
        listed = [None if position is None else uuids[position] for position in self.profile.vulkan_list]
        if "vulkan" in self.libraries and any(listed):
            graphics["vulkan"] = tuple(map(GraphicsDevice, listed))
        return graphics

    def _egl_devices(self) -> tuple[GraphicsDevice, ...]:
        uuids = self.profile.uuids
        devices = []
        for entry in self.profile.entries:
            uuid = None if entry.gpu is None else uuids[entry.gpu]
            devices.append(GraphicsDevice(uuid, bool(entry.cuda_extension), entry.broken))
        return tuple(devices)
