"""The first three stages: the configuration, the host and the plan."""

import datetime
from dataclasses import replace
from typing import TypeVar

from gpu_matrix.config.loading import Config, load
from gpu_matrix.errors import HostError
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.discovery import discover
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.options import Planning, RunOptions, are_pytest_arguments
from gpu_matrix.plan.planner import Choices, Plan, make_plan
from gpu_matrix.prepare.suites import expand_sessions, with_pytest_arguments
from gpu_matrix.report.terminal import say
from gpu_matrix.report.text import describe_host
from gpu_matrix.run.resumption import earlier_seed

_Options = TypeVar("_Options", bound=Planning)


def load_config(options: Planning) -> Config:
    """Returns the configuration, narrowed to the chosen suites."""
    command = () if are_pytest_arguments(options.command) else options.command
    SECRETS.learn_from_command(options.command)
    config = SECRETS.mark_in_config(load(options.config, command))
    return config.choose(options.suites, everything=options.all_suites)


def find_host(options: Planning, config: Config) -> HostAccess:
    """Returns the way onto the host, if it is healthy."""
    if options.host or not options.config:
        access = discover(options.host or config.matrix.host)
    else:  # a profile that the file names is relative to the file
        access = discover(config.matrix.host, options.config.parent)
    if access.problems:
        raise HostError(" ".join(access.problems))
    return access


def settle_suites(options: Planning, config: Config, outer_session: str | None = None) -> Config:
    """Returns a suite for each nox session and tox environment, and gives them any arguments for pytest."""
    config = expand_sessions(config, outer_session)
    if are_pytest_arguments(options.command):
        return with_pytest_arguments(config, options.command)
    return config


def read_config(options: Planning) -> Config:
    """Returns the chosen suites, as they will run."""
    return settle_suites(options, load_config(options))


def fix_seed(options: _Options) -> _Options:
    """Returns the options with a seed for any sample: that of the run which they continue, or else today's date."""
    if options.seed or not options.sample:
        return options
    seed = None
    if isinstance(options, RunOptions) and options.continues:
        seed = earlier_seed(options.out)
    return replace(options, seed=seed or datetime.datetime.now(datetime.timezone.utc).date().isoformat())


def plan_cells(options: Planning, config: Config, access: HostAccess) -> Plan:
    """Returns the cells that the suites need on this host."""
    return make_plan(config, access.host, choices_of(options), access.visible_under)


def check_graphics(access: HostAccess, plan: Plan) -> None:
    """Raises HostError if a suite may render and the host's graphics cannot be trusted."""
    may_render = any(set(policy.needs) - {"hardware"} != {"cuda"} for policy in plan.policies)
    if access.graphics_problems and may_render:
        hint = "A suite that never renders can run here with `needs: [cuda]`."
        raise HostError(f"{' '.join(access.graphics_problems)}\n{hint}")


def announce(options: Planning, access: HostAccess, plan: Plan) -> None:
    """Says what is about to run."""
    say(f"gpu-matrix: {len(plan.cells)} cells on a {describe_host(access.host)}", "bold")
    for note in access.host.notes:
        say(f"gpu-matrix: {note}", "yellow")
    if options.sample:
        say(f"gpu-matrix: replay this sample of extra masks with --sample {options.sample} --seed {options.seed}")


def choices_of(options: Planning) -> Choices:
    """Returns what the options say of the plan."""
    choices = Choices(options.strategy, options.sample, options.seed, options.cells, options.shard)
    if isinstance(options, RunOptions):
        return replace(choices, tests=options.tests, follow_ups=options.follow_ups)
    return choices
