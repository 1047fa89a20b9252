"""The tox plugin: `tox -e gpu-matrix [-- ARGS]` is `gpu-matrix run ARGS`."""

import os
import sys
from collections.abc import Iterable

from tox.config.loader.memory import MemoryLoader
from tox.config.sets import EnvConfigSet
from tox.config.types import Command
from tox.plugin import impl
from tox.session.state import State

ENVIRONMENT = "gpu-matrix"
GRACE_SECONDS = 10
# tox drops these, which would lose the caller's allocation, and the host of an outer gpu-matrix.
KEPT = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "GPU_MATRIX_*", "LD_AUDIT", "LD_PRELOAD", "__EGL_*", "LIBGL_*"]


@impl
def tox_extend_envs() -> Iterable[str]:
    return [ENVIRONMENT]


@impl
def tox_add_env_config(env_conf: EnvConfigSet, state: State) -> None:
    if env_conf.name != ENVIRONMENT:
        if "GPU_MATRIX_CELL" in os.environ and "pass_env" in env_conf:  # a suite that is itself `tox -e ...`
            env_conf["pass_env"].extend(KEPT)
        return
    env_conf.loaders.insert(
        0,
        MemoryLoader(
            description="run suites under CUDA_VISIBLE_DEVICES permutations",
            package="skip",
            deps=[],
            pass_env=["*"],
            set_env={"GPU_MATRIX_PARENT": str(os.getpid()), "GPU_MATRIX_LAUNCHER": "tox -e gpu-matrix --"},
            allowlist_externals=[sys.executable],
            commands_pre=[],
            commands=[Command([sys.executable, "-m", "gpu_matrix", "run", *(state.conf.pos_args(None) or ())])],
            commands_post=[],
            interrupt_timeout=GRACE_SECONDS,
        ),
    )
