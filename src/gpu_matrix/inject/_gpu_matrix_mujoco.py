"""MUJOCO_EGL_DEVICE_ID is an EGL index in MuJoCo 3.3.7 and a CUDA ordinal in 4.2.0 (both measured)."""

import os
from importlib.util import find_spec


def use_ordinal_if_wanted(ordinal: str) -> None:
    """Goes by the installed source, without importing it."""
    try:
        spec = find_spec("mujoco")
        with open(os.path.join(os.path.dirname((spec and spec.origin) or ""), "egl", "__init__.py"), "rb") as source:
            if b"EGL_CUDA_DEVICE_NV" in source.read():
                os.environ["MUJOCO_EGL_DEVICE_ID"] = ordinal
    except (OSError, ValueError):
        return  # no MuJoCo here
