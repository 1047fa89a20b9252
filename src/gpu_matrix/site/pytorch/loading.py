"""What is done around `import torch`, and which releases it is done for."""

from __future__ import annotations

import ctypes
import os
import runpy
import sys
from collections.abc import Callable
from typing import Any

from ..events import record

OLDEST = (2, 6)
NEWEST_TRIED = (2, 16)
CUDA_MAJORS = ("12", "13")
_STAND_INS = os.path.join(os.path.dirname(__file__), os.pardir, os.pardir, "_built", "simulated")


def _advise(text: str) -> None:
    print(f"gpu-matrix: {text}", file=sys.stderr)
    record("advice", text=text)


def load_stand_in(name: str, mode: int = ctypes.RTLD_LOCAL) -> ctypes.PyDLL:
    """Returns one of the simulated host's libraries."""
    return ctypes.PyDLL(os.path.normpath(os.path.join(_STAND_INS, name)), mode)


def load_torch(torch: Any, load: Callable[[Any], None]) -> None:
    """Loads the module. If it is a CUDA build, it gets the stand-ins and our kernels."""
    version_file = os.path.join(os.path.dirname(torch.__file__), "version.py")
    build = runpy.run_path(version_file) if os.path.exists(version_file) else {}
    if not build.get("cuda"):
        load(torch)
        return

    name = f"PyTorch {build['__version__']}"
    release = tuple(int(number) for number in build["__version__"].split(".")[:2])
    cuda_major = build["cuda"].partition(".")[0]
    if release < OLDEST or cuda_major not in CUDA_MAJORS:
        _advise(
            f"{name}, built for CUDA {build['cuda']}, finds no GPU on the simulated host. Install PyTorch "
            f"{OLDEST[0]}.{OLDEST[1]} or later for CUDA {' or '.join(CUDA_MAJORS)}, or use --host decoy or real."
        )
        load(torch)
        return
    if release > NEWEST_TRIED:
        _advise(
            f"{name} has not been tried on the simulated host. If it fails in every cell, install PyTorch "
            f"{NEWEST_TRIED[0]}.{NEWEST_TRIED[1]}, or use --host decoy or real."
        )

    # PyTorch names the folders of NVIDIA's libraries, so the loader prefers ours only if they are there already.
    load_stand_in(f"libcudart.so.{cuda_major}", ctypes.RTLD_GLOBAL)
    load_stand_in("libnccl_simulated.so", ctypes.RTLD_GLOBAL)
    load(torch)
    from .features import avoid_what_is_not_simulated
    from .registration import replace_cuda_kernels

    replace_cuda_kernels()
    avoid_what_is_not_simulated()
