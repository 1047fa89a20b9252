"""Finds the cell that `gpu-matrix exec --cell ID` names, and what its suite would run there."""

import re
from collections.abc import Callable
from dataclasses import replace

from gpu_matrix.config.loading import Config
from gpu_matrix.errors import HostError, UsageError
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.launch.launcher import Launch
from gpu_matrix.launch.runners import Selection
from gpu_matrix.options import ExecOptions, Planning, are_pytest_arguments
from gpu_matrix.others.renderers import EVERY_SELECTOR
from gpu_matrix.pipeline.planning import find_host, plan_cells, read_config
from gpu_matrix.plan.cell import Cell
from gpu_matrix.plan.variations import confined, pinned
from gpu_matrix.prepare.suites import prepare, with_arguments

TYPED_SUITE = "command"
"""The suite that `run -- COMMAND` makes."""


def _read_config(options: ExecOptions, cell_id: str, *, has_command: bool) -> Config:
    planning = Planning(config=options.config, all_suites=True)
    if not cell_id.startswith(f"{TYPED_SUITE}."):
        return read_config(planning)
    if has_command:
        return read_config(replace(planning, command=options.command))
    config = read_config(planning)
    if TYPED_SUITE not in config.suites:
        raise UsageError(f"{cell_id} is a cell of `run -- COMMAND`, so give that command after -- here too")
    return config


def _cell_named(cell_id: str, planning: Planning, config: Config, access: HostAccess) -> Cell:
    """Returns a cell that a plan could have, or a follow-up that finishes, repeats, pins or confines one."""
    try:
        [cell] = plan_cells(replace(planning, cells=(cell_id,)), config, access).cells
    except UsageError:
        parent_id, _, change = cell_id.rpartition(".")
        if not re.fullmatch(r"again-[0-9]+|rest|whole|pinned|confined", change):
            raise
        cell = _cell_named(parent_id, planning, config, access)
        if change == "pinned" and cell.gpus:
            return pinned(cell, EVERY_SELECTOR)
        if change == "confined":
            return confined(cell)
    return cell


def launch_of_cell(options: ExecOptions, cell_id: str, announce: Callable[[str], None]) -> Launch:
    """Prepares the cell's suite. A command after `--` runs in place of the suite's, and arguments are added to it."""
    if options.mask is not None or options.slot is not None:
        raise UsageError("a cell has its own mask, so --cell cannot go with --mask or --slot")
    has_command = bool(options.command) and not are_pytest_arguments(options.command)
    config = _read_config(options, cell_id, has_command=has_command)
    planning = Planning(config=options.config, host=options.host)
    access = find_host(planning, config)
    cell = _cell_named(cell_id, planning, config, access)
    if cell.not_covered:
        raise HostError(f"{cell.id} {cell.not_covered}")

    invocation = prepare(cell.suite, config, access.environment, announce)
    command = options.command
    if not has_command:
        command = with_arguments(cell.suite, config, invocation.command, options.command)
    return Launch.of_planned(replace(invocation, command=command), cell, access, Selection(only=options.only_tests))
