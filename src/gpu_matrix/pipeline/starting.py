"""The first two stages: config and host. They import nothing of the later ones, so that the probe starts early."""

from gpu_matrix.config.loading import Config, load
from gpu_matrix.errors import HostError
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.discovery import discover
from gpu_matrix.hosts.probe_client import Meanwhile
from gpu_matrix.options import Planning, are_pytest_arguments


def load_config(options: Planning) -> Config:
    """Returns the configuration, narrowed to the chosen suites."""
    command = () if are_pytest_arguments(options.command) else options.command
    return load(options.config, command).choose(options.suites, everything=options.all_suites)


def find_host(options: Planning, config: Config, meanwhile: Meanwhile = None) -> HostAccess:
    """Returns the way onto the host, if it is healthy. `meanwhile` is called while the driver is being asked."""
    if options.host or not options.config:
        access = discover(options.host or config.matrix.host, meanwhile=meanwhile)
    else:  # a profile that the file names is relative to the file
        access = discover(config.matrix.host, options.config.parent, meanwhile=meanwhile)
    if access.problems:
        raise HostError(" ".join(access.problems))
    return access
