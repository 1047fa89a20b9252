"""Every use of a GPU in a suite, with whether it was in the wrong place."""

from dataclasses import dataclass
from typing import Literal

from gpu_matrix.journal.results import Use
from gpu_matrix.judge.model import CellResult
from gpu_matrix.vocabulary.terms import CudaOrdinal, Kind, Uuid

Contexts = dict[CudaOrdinal, Uuid]
"""The GPUs on which something has CUDA contexts."""


@dataclass(slots=True, eq=False)
class Sighting:
    """One use in one cell, as the judge sees it."""

    ran: CellResult
    use: Use
    kind: Kind | None
    """None for a use in the right place."""
    computes_on: Contexts
    """The contexts of the same test, or of its process if the test made none."""

    @property
    def mask_origin(self) -> Literal["lost", "written", "inherited"]:
        """How the process came by its mask."""
        if (self.use.pid, self.use.mask) in self.ran.own_masks:
            return "written"
        return "lost" if self.use.mask is None else "inherited"
