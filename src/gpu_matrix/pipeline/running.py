"""From a plan to a journal."""

import os
from collections.abc import Mapping, Set

from gpu_matrix.config.loading import Config
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.lease import Leases
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.store import Journal
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.options import RunOptions
from gpu_matrix.prepare.environments import Installer
from gpu_matrix.report.progress import Progress
from gpu_matrix.run.executor import Executor
from gpu_matrix.run.loop import Loop
from gpu_matrix.run.scheduler import Scheduler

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
    leases = Leases(private=access.is_private)
    executor = Executor(config, access, leases, options)
    progress = Progress(verbose=options.verbose)
    unprepared = executor.prepare(this_run.cells.values(), Installer(config.folder, cancellation, progress.note))
    jobs = options.jobs or _usual_jobs(config, access)
    scheduler = Scheduler(executor, leases, cancellation, progress, jobs, durations)
    suites = config.suites.items()
    side_by_side = {name for name, suite in suites if config.runs_side_by_side(suite, options.jobs)}
    may_stray = {name for name, suite in suites if options.allow_outside or suite.allow_outside}
    with progress.live(), executor.process_lists.polled():
        Loop(journal, executor, scheduler, progress, unprepared, side_by_side, may_stray).run(cancellation)
    executor.note_data()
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
