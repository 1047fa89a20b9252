"""The stages, as verbs: config -> host -> plan -> run -> journal -> judge -> reports. `run` shows them in order."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from gpu_matrix.baseline.known import with_entries
from gpu_matrix.config.known_file import known_file_beside, read_known_file
from gpu_matrix.errors import Cancelled
from gpu_matrix.journal import folder
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.options import RunOptions
from gpu_matrix.pipeline import planning, reporting, running
from gpu_matrix.prepare.environments import environments_in_use
from gpu_matrix.prepare.front_ends import take_caller
from gpu_matrix.prepare.local_sources import project_fingerprint
from gpu_matrix.report.terminal import say
from gpu_matrix.run import header, resumption


def run(options: RunOptions, cancellation: Cancellation) -> int:
    """Runs the suites on this machine, and returns the exit code."""
    caller = take_caller()
    config = planning.load_config(options)
    accepted = read_known_file(known_file_beside(options.config))
    access = planning.find_host(options, config)
    options = planning.fix_seed(options)
    config = planning.settle_suites(options, config, caller.session)
    baseline, durations = reporting.read_baseline(options)
    plan = planning.plan_cells(options, config, access)
    planning.check_graphics(access, plan)
    sources = project_fingerprint(config, environments_in_use())
    first_record = header.make_header(options, caller, config, access.host, plan, sources)
    first_record = with_entries(first_record, accepted)
    if options.verbose:
        planning.announce(options, access, plan)

    with folder.claimed(options.out):
        durations |= reporting.last_durations(options.out)
        journal = resumption.open_journal(options, first_record, plan, say)
        if baseline:
            journal.add(baseline)
        with cancellation.deferred():
            running.run_cells(options, config, access, journal, durations, cancellation)
            return reporting.judge_and_report(journal.history, options.out, options, cancellation)


@contextlib.contextmanager
def no_stale_reports(out: Path) -> Iterator[None]:
    """If anything stops the code inside, keeps the earlier run in `out` from passing for this one."""
    try:
        yield
    except (Exception, Cancelled) as error:
        reporting.replace_stale_reports(out, str(error))
        raise
