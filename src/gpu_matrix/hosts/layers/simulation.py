"""The layer of a simulated host."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from gpu_matrix.config.profile import Profile
from gpu_matrix.hosts.layers import topology
from gpu_matrix.hosts.layers.layer import Layer
from gpu_matrix.hosts.layers.standins import standin_folder, standin_variables, vulkan_variables
from gpu_matrix.paths import SITE
from gpu_matrix.vocabulary.terms import Uuid


@dataclass(frozen=True)
class Simulation(Layer):
    """Stand-ins for CUDA, NVML, EGL, Vulkan and nvidia-smi, which show the GPUs of a profile."""

    profile_name: str
    """A built-in profile's name, or an absolute path."""
    profile_json: str
    instances: list[Uuid] = field(default_factory=list)
    """The GPUs that are each shown as one MIG instance."""

    @staticmethod
    def of(name: str, profile: Profile) -> "Simulation":
        """Return the layer for a profile."""
        return Simulation(name, profile.model_dump_json(exclude_defaults=True))

    @property
    def profile(self) -> Profile:
        """The profile that it shows."""
        return _parse(self.profile_json)

    @functools.cached_property
    def _topology(self) -> str:
        return topology.encode(self.profile, instances=self.instances)

    def isolated_to(self, gpus: Collection[Uuid]) -> "Simulation":
        """Return the layer in which only these GPUs are listed."""
        return self.of(self.profile_name, self.profile.isolated_to(gpus))

    def with_instances(self, gpus: Collection[Uuid]) -> "Simulation":
        """Return the layer in which these GPUs have MIG- names."""
        return replace(self, instances=list(gpus))

    def entries(self) -> list[tuple[str, str]]:
        folder = str(standin_folder("simulated"))
        return [("LD_LIBRARY_PATH", folder), ("PATH", folder), ("PYTHONPATH", str(SITE))]

    def variables(self) -> dict[str, str | None]:
        return {
            "GPU_MATRIX_SIMULATED": self._topology,
            **standin_variables("simulated"),
            **vulkan_variables("simulated"),
            "LIBGL_ALWAYS_SOFTWARE": "1",
        }


@functools.lru_cache
def _parse(profile_json: str) -> Profile:
    return Profile.model_validate_json(profile_json)
