"""What every harness does: prepare its suite once, then give the command for each cell."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from gpu_matrix.config.loading import Config
from gpu_matrix.launch.launcher import Invocation
from gpu_matrix.paths import PACKAGE, assign
from gpu_matrix.plan.cell import Cell
from gpu_matrix.prepare.environments import Installer, SuiteEnvironment, follow_caller, is_installed_as_tool
from gpu_matrix.vocabulary.terms import Environment


class Harness(ABC):
    """Knows how one suite is started. Masks, hosts and the witness are the launcher's business."""

    def __init__(self, name: str, config: Config, environment: Environment) -> None:
        self.name = name
        self.config = config
        self.suite = config.suites[name]
        self.env = dict(environment)
        """After `prepare`, what every cell of the suite starts from."""
        self.programs = SuiteEnvironment()

    def prepare(self, installer: Installer) -> None:
        """Does the work that the suite's cells share. Raises HostError with the reason that it could not."""
        self.programs = installer.prepare(self.name, self.suite)
        if self._follows_the_caller():
            self.programs = follow_caller(self.env)
        else:
            self.programs.activate(self.env)
        for variable, value in self.suite.env.items():
            assign(self.env, variable, value)

    @abstractmethod
    def invocation(self, cell: Cell) -> Invocation:
        """Returns what to start for a cell. Several cells run at once, so it must install nothing."""

    @property
    def takes_pytest_arguments(self) -> bool:
        """Whether `run -- -k x` is meant for this suite."""
        return self.suite.runs_pytest

    def with_arguments(self, command: Sequence[str], arguments: Sequence[str]) -> tuple[str, ...]:
        """Returns one of this suite's commands with more arguments for its tests."""
        return (*command, *arguments)

    def _follows_the_caller(self) -> bool:
        """The suite means the programs of the caller's active environment, and not those beside gpu-matrix."""
        if self.suite.shipped or self.programs.prefixes:
            return False
        was_typed = self.config.file is None
        return was_typed or is_installed_as_tool()

    def _expanded(self, words: Iterable[str]) -> tuple[str, ...]:
        """Returns the words with $SUITES, which only a shipped suite may use, filled in."""
        if not self.suite.shipped:
            return tuple(words)
        return tuple(word.replace("$SUITES", str(PACKAGE / "suites")) for word in words)
