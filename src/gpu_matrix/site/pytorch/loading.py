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


def _load_stand_in(name: str) -> None:
    """PyTorch names the folder of NVIDIA's libraries, so the loader prefers ours only if it is loaded already."""
    ctypes.CDLL(os.path.normpath(os.path.join(_STAND_INS, name)), mode=ctypes.RTLD_GLOBAL)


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

    _load_stand_in(f"libcudart.so.{cuda_major}")
    _load_stand_in("libgpu_matrix_nccl.so")
    load(torch)
    from .registration import replace_cuda_kernels

    replace_cuda_kernels()
