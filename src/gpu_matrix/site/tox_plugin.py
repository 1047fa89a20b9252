"""The plugin that every tox that gpu-matrix starts loads, whether or not gpu-matrix is installed beside it."""

from __future__ import annotations

import fnmatch
import os
import tempfile
from pathlib import Path
from typing import Any

from pluggy import HookimplMarker
from tox.config.loader.memory import MemoryLoader

from .events import record
from .running import running
from .variables import TOX_STAGE, VARIABLES

MASK = "CUDA_VISIBLE_DEVICES"
ORDER = "CUDA_DEVICE_ORDER"
# tox makes its own PATH from the cell's. PYTHONPATH may hold the caller's folders, and the witness does without it.
_LEFT_TO_TOX = {"PATH", "PYTHONPATH", "VIRTUAL_ENV"}

hook = HookimplMarker("tox")


def _share_between_cells(env_conf: Any) -> None:
    """tox empties these folders as it starts, while other cells are using them."""
    own = Path(tempfile.mkdtemp(prefix="tox-"))  # in the cell's TMPDIR, which is removed with it
    env_conf.loaders.insert(0, MemoryLoader(env_tmp_dir=own / "tmp", env_log_dir=own / "log", recreate=False))


def _spare_the_search_for_python(env_conf: Any) -> None:
    """To name its wheel's environment, tox looks for the Python of every environment. That can take a minute."""
    env_conf.loaders.insert(0, MemoryLoader(wheel_build_env=".pkg"))


@hook
def tox_add_env_config(env_conf: Any, state: Any) -> None:
    """Makes tox fit to be started many times, and several times at once."""
    stage = os.environ.get(TOX_STAGE)
    chosen = list(getattr(state.conf.options, "env", None) or ())
    if stage and chosen and env_conf.name not in chosen:
        _spare_the_search_for_python(env_conf)
    if stage == "cell":
        _share_between_cells(env_conf)


@hook(tryfirst=True)
def tox_before_run_commands(tox_env: Any) -> None:
    """Passes the cell's variables to the commands, and says so if the project's own settings would not."""
    os.environ.pop(TOX_STAGE, None)  # it does not hold for a tox that a test starts
    passed = tox_env.conf["pass_env"]
    keeps_mask = any(fnmatch.fnmatch(MASK, pattern.upper()) for pattern in passed) or MASK in tox_env.conf["set_env"]
    if not keeps_mask and not running.test:
        record(
            "advice",
            text=f"Without gpu-matrix, tox drops {MASK}, so the tests see every GPU. "
            f"Add this to [testenv]: pass_env = {MASK}, {ORDER}",
        )
    ours = set(os.environ.get(VARIABLES, "").split()) - _LEFT_TO_TOX
    passed.extend([MASK, ORDER, "GPU_MATRIX_*", *sorted(ours)])
    # Early releases of tox 4 would otherwise reuse the variables that they chose before.
    tox_env.conf["set_env"].changed = True
