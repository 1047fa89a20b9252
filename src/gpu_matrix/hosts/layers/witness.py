"""The layer that gets the witness into a process tree."""

from dataclasses import dataclass

from gpu_matrix.hosts.layers.layer import Layer
from gpu_matrix.paths import SITE, built
from gpu_matrix.site.variables import EVENTS

LIBRARY = "libgpu_matrix_witness.so"


def witness_entries() -> list[tuple[str, str]]:
    """Return the search paths' entries that load the audit library and our hooks for Python."""
    return [("LD_AUDIT", str(built(LIBRARY))), ("PYTHONPATH", str(SITE))]


@dataclass(frozen=True)
class Witness(Layer):
    """The audit library that records each process's contexts and their GPUs, and our hooks for Python."""

    events: str
    """The file that events are added to. It must exist."""

    def entries(self) -> list[tuple[str, str]]:
        return witness_entries()

    def variables(self) -> dict[str, str | None]:
        return {EVENTS: self.events, "GPU_MATRIX_SITE": str(SITE)}
