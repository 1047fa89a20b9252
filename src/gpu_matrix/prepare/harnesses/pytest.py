"""The harness for a suite that is given as pytest's arguments."""

from gpu_matrix.launch.launcher import Invocation
from gpu_matrix.plan.cell import Cell
from gpu_matrix.prepare.harnesses.harness import Harness


class PytestHarness(Harness):
    """Runs pytest in the suite's Python."""

    def invocation(self, cell: Cell) -> Invocation:
        python = str(self.programs.python)
        command = (python, "-m", "pytest", *self._expanded(self.suite.pytest or ()))
        return Invocation(command, self.env, self.config.folder, python)
