"""From a plan to a journal."""

import os
from collections.abc import Mapping, Set
from contextlib import closing

from gpu_matrix.config.loading import Config
from gpu_matrix.errors import Cancelled
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.lease import Leases
from gpu_matrix.journal import folder
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.records import Forget
from gpu_matrix.journal.store import Journal
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.launch.process_lists import polled
from gpu_matrix.options import RunOptions
from gpu_matrix.report.progress import Progress
from gpu_matrix.report.terminal import say
from gpu_matrix.run.executor import Executor
from gpu_matrix.run.inputs import Inputs
from gpu_matrix.run.loop import run_to_the_end
from gpu_matrix.run.resumption import CHANGED
from gpu_matrix.run.scheduler import Scheduler
from gpu_matrix.run.user_reports import UserReports

JOBS_PER_CORE = 4
SECONDS_WORTH_SAVING = 8


def run_cells(
    options: RunOptions,
    config: Config,
    access: HostAccess,
    journal: Journal,
    durations: Mapping[str, float],
    cancellation: Cancellation,
) -> None:
    """Prepares the suites, then runs the journal's unfinished cells and their follow-ups."""
    this_run = journal.history.runs[-1]
    progress = Progress(verbose=options.verbose)
    suites = config.suites.items()
    side_by_side = {name for name, suite in suites if config.runs_side_by_side(suite, options.jobs)}
    may_stray = {name for name, suite in suites if options.allow_outside or suite.allow_outside}
    inputs = Inputs(options.out, config)
    with polled(access) as process_lists, closing(UserReports(options.out, this_run.cells.values())) as user_reports:
        executor = Executor(options, config, access, inputs, user_reports, process_lists)
        try:
            with cancellation.immediate():
                executor.prepare(this_run.cells.values(), progress.note)
        except Cancelled:
            return
        if not options.failed and (changed := inputs.find_change()):
            say(CHANGED.format(changed))
            folder.forget(journal, Forget(tuple(this_run.cells)))
        leases = Leases(private=access.is_private)
        scheduler = Scheduler(executor, leases, cancellation, progress, options.jobs or _usual_jobs(config, access))
        with progress.live():
            run_to_the_end(journal, scheduler, durations, side_by_side, may_stray)
    inputs.save()
    if not options.jobs:
        undecided = {name for name, suite in suites if suite.serial is None} - side_by_side
        _suggest_side_by_side(this_run, undecided, progress)


def _suggest_side_by_side(run: Run, suites: Set[str], progress: Progress) -> None:
    cells = [cell for cell in run.cells.values() if cell.suite in suites and not cell.follow_up]
    seconds = [run.finished[cell.id].seconds for cell in cells if cell.id in run.finished]
    saving = sum(seconds) - max(seconds, default=0)
    if saving >= SECONDS_WORTH_SAVING:
        host = run.header.host
        has_spare_gpus = host.gpus_are_distinct and len(host.allocation) > 1
        how = "`serial: false`, or pass --jobs 4" if has_spare_gpus else "`share: 2` in matrix.yaml"
        progress.note(
            f"gpu-matrix: running cells side by side could save {saving:.0f} s. "
            f"If the tests are safe beside each other in one folder, give the suite {how}."
        )


def _usual_jobs(config: Config, access: HostAccess) -> int:
    share = max(map(config.share_of, config.suites.values()), default=1)
    cores = len(os.sched_getaffinity(0))
    return min(len(access.physical(access.host.allocation)), JOBS_PER_CORE * cores) * share
