"""The layer of a decoy host."""

from dataclasses import dataclass

from gpu_matrix.hosts.layers.layer import Layer
from gpu_matrix.hosts.layers.standins import standin_folder, standin_variables, vulkan_variables
from gpu_matrix.hosts.layers.witness import witness_entries
from gpu_matrix.vocabulary.terms import MASK

CUDA_LIBRARY = "libgpu_matrix_decoy.so"


@dataclass(frozen=True)
class Decoys(Layer):
    """Shows one real GPU as all the GPUs of a profile, to CUDA, NVML, EGL, Vulkan and nvidia-smi."""

    profile: str
    """A built-in profile's name, or an absolute path."""
    topology: str
    slot: int
    """The real GPU's position among the profile's GPUs."""
    libraries: dict[str, str]
    """The files of the libraries beneath, as the probe found them."""

    def entries(self) -> list[tuple[str, str]]:
        folder = str(standin_folder("decoy"))
        # CUDA's calls reach the decoys through the witness, whether or not it is recording.
        return [("LD_LIBRARY_PATH", folder), ("PATH", folder), *witness_entries()]

    def variables(self) -> dict[str, str | None]:
        return {
            "GPU_MATRIX_DECOY": self.topology,
            "GPU_MATRIX_DECOY_CUDA": str(standin_folder("decoy") / CUDA_LIBRARY),
            "GPU_MATRIX_DECOY_NVML": self.libraries.get("nvml"),
            "GPU_MATRIX_DECOY_EGL": self.libraries.get("egl"),
            **standin_variables("decoy"),
            **self._vulkan_variables(),
            # A mask from beneath is in the machine's numbers, and above the decoys masks are in the profile's.
            MASK: None,
        }

    def _vulkan_variables(self) -> dict[str, str | None]:
        """Where the real GPU has no Vulkan driver, the machine's Vulkan is left as it is."""
        if "vulkan" not in self.libraries:
            return {}
        return {"GPU_MATRIX_DECOY_VULKAN": self.libraries["vulkan"], **vulkan_variables("decoy")}
