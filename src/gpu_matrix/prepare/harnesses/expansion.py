"""Makes one suite of each nox session and tox environment, so that each has its own control and findings."""

import os
from dataclasses import replace

from gpu_matrix.config.loading import Config, SessionOrigin
from gpu_matrix.config.matrix import Suite
from gpu_matrix.errors import UsageError
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.prepare.front_ends import plain_name
from gpu_matrix.prepare.harnesses import harness_for
from gpu_matrix.prepare.harnesses.sessions import SessionHarness, has_own_environment


def _as_command(suite: Suite) -> Suite:
    """The keys `nox` and `tox` are short for a command."""
    if suite.nox is not None:
        command = ["nox", "-s", *suite.nox] if suite.nox else ["nox"]
    elif suite.tox is not None:
        command = ["tox", "-e", ",".join(suite.tox)] if suite.tox else ["tox"]
    else:
        return suite
    return suite.model_copy(update={"command": tuple(command), "nox": None, "tox": None})


def _unused(wanted: str, taken: set[str]) -> str:
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def expand_sessions(config: Config, outer_session: str | None = None) -> Config:
    """Returns the configuration with a command for each session, named SUITE-SESSION where there are several.

    `outer_session` is the nox session that started us, if its command is the suite.
    """
    config = replace(config, suites={name: _as_command(suite) for name, suite in config.suites.items()})
    suites: dict[str, Suite] = {}
    origins: dict[str, SessionOrigin] = {}
    for group, suite in config.suites.items():
        harness = harness_for(group, config, dict(os.environ))
        # A tool that is still to be installed cannot be asked, so its sessions stay together.
        if not isinstance(harness, SessionHarness) or has_own_environment(suite):
            suites[group] = suite
            if outer_session:
                origins[group] = SessionOrigin(group, outer_session)
            continue
        commands = harness.commands_by_session()
        if not commands:
            raise UsageError(f"the suite {group} chooses nothing for {harness.tool} to run, apart from gpu-matrix.")
        for session, command in commands.items():
            name = group
            if len(commands) > 1:
                ending = plain_name(SECRETS.mark(session)).replace(".", "_")  # dots part a cell's id
                name = _unused(f"{group}-{ending}", {*suites, *config.matrix.suites})
            suites[name] = suite.model_copy(update={"command": command})
            origins[name] = SessionOrigin(group, session)
    return replace(config, suites=suites, sessions=origins)
