"""What is done to each Python as it starts. The rest of this package loads only when it is needed."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

from .imports import after_import, around_import
from .running import running
from .variables import LEARN, NOTES, TOX_STAGE

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

    from .imports import Load

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class _OwnPackageFinder:
    """Gives `import gpu_matrix` to an environment that lacks it, but none of the packages installed beside it."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "gpu_matrix":
            return None
        return PathFinder.find_spec(name, [os.path.dirname(_PACKAGE_FOLDER)])


def _adapt_cuda_runtime(*, is_simulated: bool, decoy_library: str | None) -> None:
    def adapt(cyruntime: Any) -> None:
        from .cuda_runtime import show_decoys, use_stand_in

        if is_simulated:
            use_stand_in(cyruntime)
        if decoy_library:
            show_decoys(cyruntime, decoy_library)

    if is_simulated or decoy_library:
        after_import("cuda.bindings.cyruntime", adapt)


def _simulate_pytorch(load: Load) -> Load:
    def load_simulated(torch: Any) -> None:
        from .pytorch.loading import load_torch

        load_torch(torch, load)

    return load_simulated


def _add_pytest_plugin(pytest_config: Any) -> None:
    # Not through PYTEST_PLUGINS, which would break every pytest that inherits it and cannot import us.
    pytest_config.default_plugins += (f"{__package__}.pytest_hooks",)


def _record_unittest(unittest_runner: Any) -> None:
    original = unittest_runner.TextTestRunner.run

    def run(self: Any, test: Any) -> Any:
        from .unittest_recorder import run_recorded

        return run_recorded(original, self, test)

    unittest_runner.TextTestRunner.run = run


def _watch_children(subprocess: Any) -> None:
    from .children import watch_children

    watch_children(subprocess)


def _watch_tasks(connection: Any) -> None:
    from .workers import watch_tasks

    watch_tasks(connection)


def _watch_coverage(coverage_control: Any) -> None:
    from .reports import watch_coverage

    watch_coverage(coverage_control)


def _watch_threshold(coverage_results: Any) -> None:
    from .thresholds import watch_threshold

    watch_threshold(coverage_results)


def _add_tox_plugin(tox_manager: Any) -> None:
    plugins = tox_manager.MANAGER.manager
    load_installed = plugins.load_setuptools_entrypoints

    def load_with_ours(*arguments: Any, **keywords: Any) -> Any:  # tox drops any plugin that was there before this
        from . import tox_plugin

        plugins.register(tox_plugin)
        return load_installed(*arguments, **keywords)

    plugins.load_setuptools_entrypoints = load_with_ours


def install() -> None:
    """Installs the hooks that this process's environment calls for."""
    if sys.version_info >= (3, 10):  # noqa: UP036  (the rest of gpu_matrix needs it)
        sys.meta_path.append(_OwnPackageFinder)
    is_watched = running.events_file is not None
    if is_watched:
        after_import("_pytest.config", _add_pytest_plugin)
        after_import("unittest.runner", _record_unittest)
        after_import("subprocess", _watch_children)
    if is_watched or TOX_STAGE in os.environ:
        after_import("tox.plugin.manager", _add_tox_plugin)
    if NOTES in os.environ:
        from .notes import watch_variables

        watch_variables()
        after_import("coverage.control", _watch_coverage)
        after_import("coverage.results", _watch_threshold)
    if LEARN in os.environ:
        from .touches import set_pytorchs_count_apart, watch_environment

        watch_environment()
        after_import("torch.cuda", set_pytorchs_count_apart)
    if is_watched and LEARN in os.environ:
        after_import("multiprocessing.connection", _watch_tasks)
    is_simulated = "GPU_MATRIX_SIMULATED" in os.environ
    _adapt_cuda_runtime(is_simulated=is_simulated, decoy_library=os.environ.get("GPU_MATRIX_DECOY_CUDA"))
    if is_simulated:
        around_import("torch", _simulate_pytorch)
    if "GPU_MATRIX_ALIGNED" in os.environ:
        from .mujoco import follow_alignment

        follow_alignment()
