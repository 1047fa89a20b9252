"""`gpu-matrix report`."""

from dataclasses import replace
from pathlib import Path

from gpu_matrix.baseline.known import with_entries
from gpu_matrix.config.known_file import known_file_beside, read_known_file
from gpu_matrix.config.loading import load
from gpu_matrix.errors import UsageError
from gpu_matrix.journal import folder
from gpu_matrix.journal.history import History
from gpu_matrix.journal.store import Journal, read_journal
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.options import ReportOptions
from gpu_matrix.pipeline.reporting import judge_and_report, read_baseline


def _apply_known(history: History, file: Path) -> None:
    """Gives each suite today's entries, from this file and the known file. The journal keeps those that it ran with."""
    suites = load(file).matrix.suites
    accepted = read_known_file(known_file_beside(file))
    names = [policy.written_name for run in history.runs for policy in run.header.suites]
    if names and suites.keys().isdisjoint(names):
        raise UsageError(f"{file} has none of this run's suites ({', '.join(dict.fromkeys(names))})")
    for run in history.runs:
        policies = []
        for policy in run.header.suites:
            suite = suites.get(policy.written_name)
            policies.append(replace(policy, known=suite.known) if suite else policy)
        run.header = with_entries(replace(run.header, suites=tuple(policies)), accepted)
        if run.outdated:
            history.missing.append("--failed kept some results from before your change. Run it again to renew them.")


def main(options: ReportOptions) -> int:
    """Judges a folder's journal again, and replaces its reports."""
    cancellation = Cancellation()
    baseline, _ = read_baseline(options)
    if not folder.has_journal(options.folder):
        read_journal(options.folder)  # which says what is wrong, before claiming the folder would create it
    with folder.claimed(options.folder):
        history, length = read_journal(options.folder)
        if options.config:
            _apply_known(history, options.config)
        if baseline:
            Journal(options.folder, (history, length)).add(baseline)
        return judge_and_report(history, options.folder, options, cancellation)
