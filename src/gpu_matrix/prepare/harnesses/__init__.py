"""One harness for each way of giving a suite."""

from gpu_matrix.config.loading import Config
from gpu_matrix.prepare.harnesses.command import CommandHarness
from gpu_matrix.prepare.harnesses.harness import Harness
from gpu_matrix.prepare.harnesses.nox import NoxHarness
from gpu_matrix.prepare.harnesses.pytest import PytestHarness
from gpu_matrix.prepare.harnesses.sessions import ToolCommand
from gpu_matrix.prepare.harnesses.tox import ToxHarness
from gpu_matrix.vocabulary.terms import Environment


def harness_for(name: str, config: Config, environment: Environment) -> Harness:
    """Returns the harness that runs the named suite, starting from the caller's `environment`."""
    if config.suites[name].pytest is not None:
        return PytestHarness(name, config, environment)
    for harness in (NoxHarness, ToxHarness):
        command = ToolCommand.parse(config.suites[name].command or (), harness.tool)
        if command and harness.runs_sessions(command):
            return harness(name, config, environment, command)
    return CommandHarness(name, config, environment)
