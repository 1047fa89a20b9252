"""The layer of an isolated cell, beside the stand-ins that list only its GPUs."""

from dataclasses import dataclass

from gpu_matrix.hosts.layers.layer import Layer
from gpu_matrix.site.variables import SCHEDULER_VARIABLES


@dataclass(frozen=True)
class Allotment(Layer):
    """The variables in which Slurm and container runtimes name a job's GPUs by the whole host's numbers."""

    nvml_indices: list[int]

    def entries(self) -> list[tuple[str, str]]:
        return []

    def variables(self) -> dict[str, str | None]:
        return dict.fromkeys(SCHEDULER_VARIABLES, ",".join(map(str, self.nvml_indices)))
