"""The plugin that every pytest in a cell loads. It adds the others, according to the part that this process plays."""

from __future__ import annotations

import functools
import sys
from collections.abc import Generator
from importlib import import_module
from typing import Any

import pytest

from .events import record
from .pytest_recorder import Recorder, record_failure_to_start
from .pytest_reports import Reports, use_own_folders
from .pytest_scopes import Scopes
from .pytest_selector import Selector
from .run_numbers import RunNumbers, this_session
from .running import running

PUBLIC_PLUGIN = "gpu_matrix"
"""The name of the entry point that gives `gl_context` and the `gpus` mark."""
_WORKER_NUMBER = "gpu_matrix_worker"
_SESSION = "gpu_matrix_session"


class _WorkerNumbering:
    """Tells xdist's workers that they are the suite's, and not those of a pytest that a test started."""

    def __init__(self, ids: RunNumbers) -> None:
        self._ids = ids
        self._started = 0

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_WORKER_NUMBER] = self._started
        node.workerinput[_SESSION] = self._ids.session
        self._started += 1

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._ids.settle(ids)  # which reads what the worker chose


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, None, None]:
    """Adds the public plugin, unless an entry point or a conftest has, or `-p no:gpu_matrix` forbids it."""
    if running.is_between_sessions:
        early_config.add_cleanup(functools.partial(record_failure_to_start, sys.exc_info()[1]))
    yield
    plugins = early_config.pluginmanager
    if sys.version_info < (3, 10) or plugins.has_plugin(PUBLIC_PLUGIN):
        return
    plugin = import_module("gpu_matrix.pytest_plugin")
    if not plugins.is_registered(plugin):
        plugins.register(plugin, PUBLIC_PLUGIN)


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Generator[None, Any, None]:
    """This comes before any plugin reads the cache, and ends after one that fails to configure itself."""
    is_the_suites = running.is_between_sessions
    if is_the_suites or _WORKER_NUMBER in getattr(config, "workerinput", ()):
        use_own_folders(config)
    outcome = yield
    if is_the_suites and outcome.excinfo is None and outcome.get_result() == pytest.ExitCode.INTERNAL_ERROR:
        record("session-end", code=int(pytest.ExitCode.INTERNAL_ERROR))


@pytest.hookimpl(trylast=True)
def pytest_configure(config: Any) -> None:
    """Under xdist the controller records, since it hears of every test, and the workers select and name them."""
    plugins: list[object] = []
    if hasattr(config, "workerinput"):
        if _WORKER_NUMBER in config.workerinput:
            ids = RunNumbers(config.workerinput[_SESSION])
            plugins = [Scopes(ids), Selector(ids, announces=config.workerinput[_WORKER_NUMBER] == 0)]
    elif running.claim_session():
        config.add_cleanup(running.release_session)
        ids = RunNumbers(this_session(config.invocation_params.args, reruns_failures=config.getoption("lf", False)))
        plugins = [Scopes(ids), Selector(ids, announces=True), Recorder(ids), Reports(), _WorkerNumbering(ids)]
    for plugin in plugins:
        config.pluginmanager.register(plugin)
