"""Makes the first record of a run's journal."""

import datetime
import hashlib
import os
import shutil
import sys

from gpu_matrix.config.loading import Config
from gpu_matrix.hosts.model import Host
from gpu_matrix.journal.records import FORMAT, Header
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.options import RunOptions, are_pytest_arguments
from gpu_matrix.plan.planner import Plan
from gpu_matrix.prepare.front_ends import Caller
from gpu_matrix.prepare.local_sources import checkout_fingerprint


def _own_command() -> list[str]:
    if shutil.which("gpu-matrix"):
        return ["gpu-matrix", "run"]
    return [sys.executable, "-m", "gpu_matrix", "run"]


def make_header(
    options: RunOptions, caller: Caller, config: Config, host: Host, plan: Plan, sources: str = ""
) -> Header:
    """Returns the header of a run that starts now."""
    digest = hashlib.sha256()
    for cell in plan.cells:
        digest.update(f"{cell.id} {cell.gpus}".encode())
    if options.only_tests:
        digest.update(ascii(options.only_tests).encode())
    launcher = [*caller.launcher] or _own_command()
    if options.config:
        launcher += ["-c", str(options.config)]
    launcher += ["--host", host.spec]
    if options.timeout:
        launcher += ["--timeout", f"{options.timeout:g}"]
    # A command from inside a nox session would not find its environment if it were run again alone.
    command = caller.session_command or options.command
    workspace = os.environ.get("GITHUB_WORKSPACE")
    return Header(
        format=FORMAT,
        started=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        host=host,
        suites=tuple(plan.policies),
        cell_count=len(plan.cells),
        config=config.digest,
        plan=digest.hexdigest(),
        sources=sources,
        checkout=checkout_fingerprint(config) if sources else None,
        launcher=SECRETS.mark_in_command(launcher),
        command=SECRETS.mark_in_command(command),
        shard=(options.shard.number, options.shard.total) if options.shard else None,
        runner=options.runner,
        seed=options.seed,
        folder=os.path.realpath(config.folder),
        workspace=os.path.realpath(workspace) if workspace else None,
        chosen_cells=bool(options.cells),
        config_file=str(options.config) if options.config else None,
        only_tests=options.only_tests,
        chosen_tests=bool(options.only_tests) or are_pytest_arguments(options.command),
    )
