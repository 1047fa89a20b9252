"""Leaves out the tests that a cell is not to run, and announces the rest."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest
from _pytest.reports import CollectReport  # public only since pytest 7

from .events import record, record_selected
from .marks import gpus_needed
from .run_numbers import RunNumbers
from .selection import Selection

NO_TESTS_COLLECTED = 5
_SOME_LEFT_OUT = "gpu_matrix_left_out"


def _forgive_low_coverage(config: Any) -> None:
    """A part of the suite cannot reach pytest-cov's threshold for the whole."""
    if coverage := config.pluginmanager.get_plugin("_cov"):
        coverage.options.cov_fail_under = 0


def _id_as_typed(node: Any) -> str:
    """Returns the id that starts at the working folder. pytest's own starts at its root folder."""
    file = getattr(node, "path", None) or node.fspath  # which pytest 6 has in its place
    _, separator, rest = node.nodeid.partition("::")
    return f"{os.path.relpath(file, node.config.invocation_params.dir)}{separator}{rest}"


class Selector:
    """A plugin that applies the cell's selection. Every xdist worker must, but only one of them `announces` it."""

    def __init__(self, ids: RunNumbers, *, announces: bool) -> None:
        self._ids = ids
        self._announces = announces
        self._selection = Selection.of_this_cell()
        self._left_out = 0
        self._is_partial = False

    def _note_partial(self, config: Any) -> None:
        self._is_partial = True
        _forgive_low_coverage(config)
        if hasattr(config, "workeroutput"):
            config.workeroutput[_SOME_LEFT_OUT] = True

    def _wants(self, item: Any) -> bool:
        other_ids = [_id_as_typed(item)] if self._selection.only else []
        return self._selection.wants(self._ids.of_test(item.nodeid), *other_ids)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: Any) -> None:
        if self._selection.goes_on:
            session.config.option.maxfail = 0
            session.config.option.continue_on_collection_errors = True
            if controller := session.config.pluginmanager.get_plugin("dsession"):  # xdist's, which has read it already
                controller.maxfail = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Spares a rerun of a few tests the import of every other file."""
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        if self._selection.may_want_from(collector.nodeid, _id_as_typed(collector)):
            return None
        if any("::" in argument for argument in collector.config.args):  # pytest insists on finding those
            return None
        self._note_partial(collector.config)
        return CollectReport(collector.nodeid, "passed", longrepr=None, result=[])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> Generator[None, None, None]:
        yield  # last of all, so that plugins that split or order the suite do as they did in the control
        if not config.getoption("collectonly"):
            self._ids.settle(item.nodeid for item in items)
        if not self._selection.is_partial:
            return
        is_wanted = {item: self._wants(item) for item in items}
        if unwanted := [item for item in items if not is_wanted[item]]:
            items[:] = [item for item in items if is_wanted[item]]
            config.hook.pytest_deselected(items=unwanted)
            self._left_out += len(unwanted)
            self._note_partial(config)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: Any) -> None:
        if not self._announces or session.config.getoption("collectonly"):
            return
        tests = [self._ids.of_test(item.nodeid) for item in session.items]
        record_selected(tests, self._left_out, self._selection.found)
        for item in session.items:
            if gpus := gpus_needed(item):
                record("needs", test=self._ids.of_test(item.nodeid), gpus=gpus)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if getattr(node, "workeroutput", {}).get(_SOME_LEFT_OUT):
            self._note_partial(node.config)

    def pytest_sessionfinish(self, session: Any) -> None:
        if self._is_partial and session.exitstatus == NO_TESTS_COLLECTED:
            session.exitstatus = 0
