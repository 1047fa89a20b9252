"""The folders through which programs find the stand-in libraries and nvidia-smi."""

import functools
import hashlib
import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from gpu_matrix.paths import PACKAGE, built, cache_folder, made_in_one_step

EGL_VENDORS = "__EGL_VENDOR_LIBRARY_FILENAMES"
EGL_VENDOR_FILE = "egl.json"
SMI = "nvidia-smi"
_STANDS_IN_FOR = {
    "libgpu_matrix_engines.so": [
        "libnvcuvid.so.1",
        "libnvidia-encode.so.1",
        "libnvidia-fbc.so.1",
        "libnvidia-opticalflow.so.1",
        "libnvoptix.so.1",
    ]
}
VULKAN_DRIVER_FILE = "nvidia_icd.json"  # as NVIDIA names its own, since VK_LOADER_DRIVERS_SELECT goes by that


@functools.cache
def standin_folder(kind: Literal["simulated", "decoy"]) -> Path:
    """Return a folder that has the libraries under every name that loaders try, and the files that hold paths."""
    libraries = built(kind)
    vendor = {"file_format_version": "1.0.0", "ICD": {"library_path": str(libraries / f"libEGL_{kind}.so")}}
    smi_command = shlex.join([sys.executable, "-I", str(PACKAGE / "smi" / "main.py")])
    vulkan_driver = {
        "file_format_version": "1.0.0",
        "ICD": {"library_path": str(libraries / f"libvulkan_{kind}.so"), "api_version": "1.3.0"},
    }
    files = {
        EGL_VENDOR_FILE: json.dumps(vendor),
        VULKAN_DRIVER_FILE: json.dumps(vulkan_driver),
        SMI: f'#!/bin/sh\nexec {smi_command} "$@"\n',
    }
    links = {}
    for library in sorted(libraries.iterdir()):
        for name in [library.name, *_STANDS_IN_FOR.get(library.name, [])]:
            links[name] = library
            links[name.removesuffix(".1")] = library
    digest = hashlib.sha256(ascii([files, links]).encode()).hexdigest()
    folder = cache_folder() / f"{kind}-{digest[:16]}"
    if not folder.exists():
        _create(folder, files, links)
    return folder


@functools.cache
def standin_variables(kind: Literal["simulated", "decoy"]) -> Mapping[str, str | None]:
    """Return the variables that lead EGL's loader to our vendor, and the witness to our nvidia-smi."""
    folder = standin_folder(kind)
    return {EGL_VENDORS: str(folder / EGL_VENDOR_FILE), "GPU_MATRIX_SMI": str(folder / SMI)}


@functools.cache
def vulkan_variables(kind: Literal["simulated", "decoy"]) -> Mapping[str, str | None]:
    """Return the variables that give Vulkan's loader our driver alone, and keep its list in the profile's order."""
    driver_file = str(standin_folder(kind) / VULKAN_DRIVER_FILE)
    return {
        "VK_DRIVER_FILES": driver_file,
        "VK_ICD_FILENAMES": driver_file,  # its name in loaders before 1.3.207
        "VK_LOADER_DISABLE_SELECT": "1",  # the loader would sort by type and bus
        "NODEVICE_SELECT": "1",  # and so would Mesa's layer
    }


def _create(folder: Path, files: dict[str, str], links: dict[str, Path]) -> None:
    with made_in_one_step(folder) as draft:
        for name, target in links.items():
            (draft / name).symlink_to(target)
        for name, text in files.items():
            (draft / name).write_text(text, errors="surrogateescape")
            if text.startswith("#!"):
                (draft / name).chmod(0o755)
