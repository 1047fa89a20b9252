"""Hands the arguments after `--` to the suites that can pass them on to pytest."""

import os
from collections.abc import Sequence
from dataclasses import replace

from gpu_matrix.config.loading import Config
from gpu_matrix.errors import UsageError
from gpu_matrix.prepare.harnesses import harness_for


def with_pytest_arguments(config: Config, arguments: Sequence[str]) -> Config:
    """Adds arguments to the user's own suites, or to the shipped ones if there are no others."""
    harnesses = (harness_for(name, config, dict(os.environ)) for name in config.suites)
    candidates = [harness for harness in harnesses if harness.takes_pytest_arguments and not harness.suite.expect]
    if not candidates:
        raise UsageError(
            f"{arguments[0]!r} after `--` is an argument for pytest, and no chosen suite of {config.source.name} "
            "runs pytest, nox or tox. Give a whole command, as in: -- pytest -k name"
        )
    own = [harness for harness in candidates if not harness.suite.shipped]
    changed = {}
    for harness in own or candidates:
        key = "command" if harness.suite.pytest is None else "pytest"
        words = harness.with_arguments(getattr(harness.suite, key), arguments)
        changed[harness.name] = harness.suite.model_copy(update={key: words})
    return replace(config, suites=config.suites | changed)
