"""A command, the cell that it is to run as, and the environment that makes it so.

Every command that runs a user's program makes a Launch.
"""

import functools
import json
import os
import sys
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.layers.confinement import confine
from gpu_matrix.hosts.layers.witness import Witness
from gpu_matrix.hosts.lease import pass_on_leases
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.launch.runners import Selection, googletest, junit
from gpu_matrix.others.renderers import pointing_at
from gpu_matrix.paths import assign
from gpu_matrix.plan.cell import Cell
from gpu_matrix.site import variables
from gpu_matrix.vocabulary.terms import GPU_ORDINAL, EglIndex, Environment, Uuid

FACTS = "GPU_MATRIX_FACTS"
_OUTER_TEST_VARIABLES = (
    "PYTEST_CURRENT_TEST",
    "GPU_MATRIX_SPILL",
    variables.TEST,
    variables.SCOPE,
    variables.SELECTION,
    variables.LEARN,
    variables.NOTES,
    variables.SHARED,
    variables.SPARES_REPORTS,
    variables.GTEST_FILTER,
    variables.JUNIT,
    variables.PYTHON,
)
"""They are set if gpu-matrix itself runs in a test, and would be taken for this cell's."""


@dataclass(frozen=True)
class Invocation:
    """A command, before anything that belongs to a cell is added to it."""

    command: tuple[str, ...]
    env: Environment
    folder: Path
    python: str | None = None
    """The Python that the command runs, if that is known."""

    @functools.cached_property
    def text(self) -> str:
        """The command's words and the variables' values, to be searched for each cell."""
        return " ".join([*self.command, *self.env.values()])

    def filled_in(self, placeholder: str, value: object) -> "Invocation":
        """Returns it with a cell's value in place of a placeholder, in the command and in each variable."""
        if placeholder not in self.text:
            return self
        command = tuple(word.replace(placeholder, str(value)) for word in self.command)
        env = {name: text.replace(placeholder, str(value)) for name, text in self.env.items()}
        return replace(self, command=command, env=env)


@functools.cache
def _own_environment() -> Environment:
    return dict(os.environ)  # which is slow to read for every cell


@dataclass(frozen=True)
class Launch:
    """A command, and the cell that it is to run as."""

    invocation: Invocation
    cell: Cell
    access: HostAccess
    real_slot: int | None = None
    """Where the real GPU stands among decoys. None leaves the decoys out."""
    leased: frozenset[Uuid] = frozenset()
    """The GPUs whose leases are taken for it."""
    selection: Selection = field(default_factory=Selection)
    variables: Environment = field(default_factory=dict)
    """More variables of ours, for the code in the cell's Pythons."""

    @staticmethod
    def of_planned(invocation: Invocation, cell: Cell, access: HostAccess, selection: Selection) -> "Launch":
        """Returns the launch of one of a suite's cells."""
        invocation = invocation.filled_in(GPU_ORDINAL, cell.gpu_ordinal)
        real_slot = None if cell.bare else access.slot_for(cell.gpus)
        return Launch(invocation, cell, access, real_slot, access.physical(cell.gpus), selection)

    def with_files_in(self, folder: Path) -> "Launch":
        """Returns it with the files that tell its runner which tests to run, and the one for the runner's report."""
        report = folder / junit.FILE_NAME
        added = {variables.JUNIT: str(report)}
        if self.selection != Selection():  # ten thousand ids would not fit in a variable
            chosen, gtest_filter = folder / "selection", folder / "gtest-filter"
            chosen.write_text(json.dumps(asdict(self.selection)))
            gtest_filter.write_bytes(os.fsencode(googletest.filter_for(self.selection)))
            added[variables.SELECTION] = str(chosen)
            added[variables.GTEST_FILTER] = str(gtest_filter)
            added[variables.PYTHON] = sys.executable
        invocation = self.invocation.filled_in(junit.PLACEHOLDER, report)
        return replace(self, invocation=invocation, variables=self.variables | added)

    def environment(self, events_file: Path | None = None) -> Environment:
        """Returns the command's environment with the cell's mask and axes, and the host's layers.

        With no file of events, any watching is left to whichever gpu-matrix started us.
        """
        cell, access = self.cell, self.access
        env = dict(self.invocation.env)
        for name, value in cell.axes.items():
            assign(env, name, value and SECRETS.reveal(value))
        if cell.pinned and (index := cell.host_inside(access.host).egl_index(cell.gpus[0])) is not None:
            env |= pointing_at(index, cell.pinned)
        access.enter(env, cell.mask, self.real_slot, cell.gpus if cell.isolated else ())
        if cell.confined or access.confined:
            confine(env)
            env |= pointing_at(EglIndex(0), cell.pinned)
        pass_on_leases(env, self.leased)
        if events_file:
            for name in _OUTER_TEST_VARIABLES:
                env.pop(name, None)
            env["GPU_MATRIX_CELL"] = cell.id
            env[variables.ORDINAL] = str(cell.gpu_ordinal)
            env.setdefault(FACTS, os.devnull)
            Witness(str(events_file)).apply(env)
        env |= self.variables
        # A tool such as tox passes on only the variables that it is told to.
        changed = [name for name, _ in env.items() - _own_environment().items()]
        told = env.get(variables.VARIABLES, "").split()
        env[variables.VARIABLES] = " ".join(sorted({*told, *changed, *cell.axes}))
        return env
