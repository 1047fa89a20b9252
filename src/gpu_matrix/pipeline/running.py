"""From a plan to a journal."""

import functools
import os
from collections.abc import Mapping

from gpu_matrix.config.loading import Config
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.store import Journal
from gpu_matrix.judge.results import result_of
from gpu_matrix.judge.verdict import judge
from gpu_matrix.options import RunOptions
from gpu_matrix.pipeline.planning import choices_of
from gpu_matrix.plan.cell import Cell
from gpu_matrix.plan.planner import cells_of_size
from gpu_matrix.report.progress import Progress
from gpu_matrix.report.terminal import say
from gpu_matrix.run.cancellation import Cancellation
from gpu_matrix.run.environments import Installer
from gpu_matrix.run.executor import Executor
from gpu_matrix.run.lease import Leases
from gpu_matrix.run.rounds import Judge, Rounds
from gpu_matrix.run.scheduler import Scheduler
from gpu_matrix.run.steering import Rules, Steering

JOBS_PER_CORE = 4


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
    executor = Executor(config, access, leases, options.out, options.timeout)
    unprepared = executor.prepare(this_run.cells.values(), Installer(config.folder, cancellation, say))
    jobs = options.jobs or _usual_jobs(config, access)
    scheduler = Scheduler(executor, leases, cancellation, jobs, durations)
    rules = Rules(
        functools.partial(cells_of_size, config, access.host, choices_of(options)),
        options.only_tests,
        {name for name, suite in config.suites.items() if options.allow_outside or suite.allow_outside},
        unprepared,
    )
    progress = Progress()
    with progress.live(), executor.process_lists.polled():
        Rounds(journal, executor, scheduler, Steering(this_run, rules), JUDGE, progress).run_all(cancellation)


def _usual_jobs(config: Config, access: HostAccess) -> int:
    share = max(map(config.share_of, config.suites.values()), default=1)
    cores = len(os.sched_getaffinity(0))
    return min(len(access.physical(access.host.allocation)), JOBS_PER_CORE * cores) * share


def _follow_ups(run: Run) -> list[Cell]:
    return judge(run).follow_ups


def _cells_at_fault(run: Run) -> set[str]:
    findings = [finding for finding in judge(run).findings if not finding.accepted]
    return {cell_id for finding in findings for cell_id in (*finding.cells, *finding.shown_by[:1])}


JUDGE = Judge(result_of, _follow_ups, _cells_at_fault)
