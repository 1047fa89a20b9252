"""The layer that makes EGL and Vulkan obey the mask."""

import functools
import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from gpu_matrix.hosts.layers.layer import Layer
from gpu_matrix.hosts.layers.standins import EGL_VENDOR_FILE, EGL_VENDORS
from gpu_matrix.paths import built, cache_folder, made_in_one_step
from gpu_matrix.vocabulary.terms import Environment

LIBRARY = "libgpu_matrix_confine.so"
FALLBACK_LIBRARY = "libgpu_matrix_fallback.so"
LISTER = "gpu-matrix-lister"
EGL_VENDOR_FOLDERS = "__EGL_VENDOR_LIBRARY_DIRS"
FALLBACK_VENDOR_FILE = "fallback_vendor.json"
MESA = "libEGL_mesa.so.0"

VULKAN_LAYER = "VK_LAYER_GPU_MATRIX_confine"
VULKAN_LAYER_FOLDER = "vulkan/implicit_layer.d"
# The Vulkan loader looks here before it looks where Mesa's device-select layer is. Ours is then the nearer to the
# program, and has the last word on the order.
CONFIG_FOLDERS = "XDG_CONFIG_DIRS"
USUAL_CONFIG_FOLDERS = "/etc/xdg"
# Where this is set, even to nothing, a recent loader looks nowhere else.
LAYER_FOLDERS = "VK_IMPLICIT_LAYER_PATH"
# A layer that the second names is loaded whatever the first says.
DISABLED_LAYERS = "VK_LOADER_LAYERS_DISABLE"
ENABLED_LAYERS = "VK_LOADER_LAYERS_ENABLE"


@dataclass(frozen=True)
class Confinement(Layer):
    """A libglvnd vendor and a Vulkan layer that list the visible GPUs only, in CUDA's order.

    It goes on after the layers of a host, because it stands on their EGL vendor.
    """

    egl_vendor: str | None
    """The library beneath ours. None is NVIDIA's, wherever the dynamic loader finds it."""
    config_folders: str
    """What XDG_CONFIG_DIRS means beneath."""
    egl_fallback: str | None = None
    """The library that is offered the window-system displays which the first declines."""
    layer_folders: str | None = None
    """VK_IMPLICIT_LAYER_PATH beneath, if it is set."""
    enabled_layers: str | None = None
    """VK_LOADER_LAYERS_ENABLE beneath, if any layers are disabled there."""

    def entries(self) -> list[tuple[str, str]]:
        return []

    def variables(self) -> dict[str, str | None]:
        folder = _folder()
        variables = {
            EGL_VENDORS: str(folder / EGL_VENDOR_FILE),
            "GPU_MATRIX_CONFINE_EGL": self.egl_vendor,
            "GPU_MATRIX_CONFINE_EGL_FALLBACK": self.egl_fallback,
            CONFIG_FOLDERS: f"{folder}:{self.config_folders}",
        }
        if self.egl_fallback:
            variables[EGL_VENDORS] = f"{folder / EGL_VENDOR_FILE}:{folder / FALLBACK_VENDOR_FILE}"
        if self.layer_folders is not None:
            variables[LAYER_FOLDERS] = f"{folder / VULKAN_LAYER_FOLDER}:{self.layer_folders}".rstrip(":")
        if self.enabled_layers is not None:
            variables[ENABLED_LAYERS] = f"{VULKAN_LAYER},{self.enabled_layers}".rstrip(",")
        return variables


def confine(env: Environment) -> None:
    """Put a confinement on `env`, over the EGL vendors and the Vulkan layers that `env` chooses."""
    Confinement.remove(env)
    vendor, fallback = _vendor_and_fallback(env)
    Confinement(
        egl_vendor=vendor,
        egl_fallback=fallback,
        config_folders=env.get(CONFIG_FOLDERS) or USUAL_CONFIG_FOLDERS,
        layer_folders=env.get(LAYER_FOLDERS),
        enabled_layers=env.get(ENABLED_LAYERS, "") if env.get(DISABLED_LAYERS) else None,
    ).apply(env)


def _vendor_and_fallback(env: Mapping[str, str]) -> tuple[str | None, str | None]:
    """Return the first vendor that is not Mesa, and the one to fall back on: Mesa if it is chosen, or else the next."""
    if EGL_VENDORS not in env and EGL_VENDOR_FOLDERS not in env:
        return None, MESA
    chosen = list(_chosen_vendors(env))
    mesas = [library for library in chosen if "mesa" in Path(library).name]
    others = [library for library in chosen if library not in mesas]
    return next(iter(others), None), next(iter(mesas + others[1:]), None)


def _chosen_vendors(env: Mapping[str, str]) -> Iterator[str]:
    """Yield the libraries that libglvnd's variables name, in the order in which it would load them."""
    if EGL_VENDORS in env:
        files = [Path(name) for name in env[EGL_VENDORS].split(":")]
    else:
        folders = [Path(name) for name in env.get(EGL_VENDOR_FOLDERS, "").split(":") if name]
        files = [file for folder in folders for file in sorted(folder.glob("*.json"))]
    for file in files:
        try:
            library = str(json.loads(file.read_bytes())["ICD"]["library_path"])
        except (OSError, ValueError, LookupError, TypeError):
            continue  # as libglvnd does
        if "/" in library:
            library = str(file.resolve().parent / library)
        yield library


def _manifests(folder: Path) -> dict[str, object]:
    """Return the files through which the two loaders find the libraries in `folder`."""
    layer = {
        "name": VULKAN_LAYER,
        "type": "GLOBAL",
        "library_path": str(folder / LIBRARY),
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "Lists the GPUs of CUDA_VISIBLE_DEVICES only",
        "disable_environment": {"GPU_MATRIX_CONFINE_NO_VULKAN": "1"},  # the loader requires one
    }
    return {
        EGL_VENDOR_FILE: {"file_format_version": "1.0.0", "ICD": {"library_path": str(folder / LIBRARY)}},
        FALLBACK_VENDOR_FILE: {"file_format_version": "1.0.0", "ICD": {"library_path": str(folder / FALLBACK_LIBRARY)}},
        f"{VULKAN_LAYER_FOLDER}/confine.json": {"file_format_version": "1.1.0", "layer": layer},
    }


@functools.cache
def _folder() -> Path:
    """Return a folder that holds all that confinement needs.

    The native parts are copies. So a container needs this folder alone, and a job outlasts an upgrade of gpu-matrix.
    """
    parts = [built(LIBRARY), built(FALLBACK_LIBRARY), built(LISTER)]
    digest = hashlib.sha256()
    for path in [*parts, Path(__file__)]:
        digest.update(path.read_bytes())
    digest.update(bytes(cache_folder()))  # which the manifests name
    folder = cache_folder() / f"confine-{digest.hexdigest()[:16]}"
    if folder.exists():
        return folder
    with made_in_one_step(folder) as draft:
        for part in parts:
            shutil.copy(part, draft)
        for name, manifest in _manifests(folder).items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(json.dumps(manifest, ensure_ascii=False), errors="surrogateescape")
    return folder
