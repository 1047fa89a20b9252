"""From a journal to its reports, however the run ended."""

import contextlib
from pathlib import Path

from gpu_matrix.baseline import compared_report
from gpu_matrix.errors import Cancelled, GpuMatrixError, UsageError
from gpu_matrix.journal import folder
from gpu_matrix.journal.history import History
from gpu_matrix.journal.records import Baseline
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.judge.report import Report, build_report
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.options import Reporting
from gpu_matrix.report import json_report
from gpu_matrix.report.terminal import say
from gpu_matrix.report.writing import write_files, write_reports
from gpu_matrix.run.resumption import mark_unfinished


def read_baseline(options: Reporting) -> tuple[Baseline | None, dict[str, float]]:
    """Returns the report to compare with, if there is one, and how long its cells took."""
    if options.baseline:
        return json_report.read_baseline(options.baseline)
    if options.history and options.history.exists():
        return json_report.read_baseline(options.history)
    return None, {}


def last_durations(out: Path) -> dict[str, float]:
    """Returns how long each cell took in the report that is about to be replaced, if there is one."""
    try:
        _, durations = json_report.read_baseline(out)
    except UsageError:
        return {}
    return durations


def judge_and_report(history: History, out: Path, options: Reporting, cancellation: Cancellation) -> int:
    """Judges a journal, writes every report of it into `out`, and returns the exit code."""
    try:
        with cancellation.immediate():
            report = compared_report(history)
            write_reports(report, out, verbose=options.verbose)
            if options.history and report.complete:  # an incomplete run would make tomorrow's findings look new
                _keep_as_history(report, options.history)
            cancellation.close()
    except Cancelled as cancelled:
        _report_cancelled(history, out, options, cancelled, cancellation)
        return cancelled.exit_code
    return report.exit_code


def _report_cancelled(
    history: History, out: Path, options: Reporting, cancelled: Cancelled, cancellation: Cancellation
) -> None:
    """Reports what had finished, if that can be done in a moment. The reports are red in any case."""
    folder.remove_reports(out)
    if all(each.complete for each in history.runs):
        history.missing.append(f"{cancelled} before its reports were written")
    try:
        with cancellation.grace():
            write_reports(compared_report(history), out, verbose=options.verbose)
    except Cancelled:
        reason = f"{cancelled}, with no time to judge. `gpu-matrix report {out}` judges what had finished."
        say(f"gpu-matrix: {reason}", "red", error=True)
        _report_failure(out, reason)


def _report_failure(out: Path, reason: str) -> None:
    folder.remove_reports(out)
    write_files(build_report(History(missing=[SECRETS.hide(reason)])), out)


def _keep_as_history(report: Report, path: Path) -> None:
    if path.is_dir():
        path /= "report.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    folder.write_whole(path, json_report.render(report))


def replace_stale_reports(out: Path, reason: str) -> None:
    """Keeps the earlier run in `out` from passing for one that was stopped.

    Its reports then give the reason. Its journal keeps every result, and is marked as unfinished.
    """
    with contextlib.suppress(GpuMatrixError, OSError):  # the first error is the one to tell
        if folder.is_ours(out):
            with folder.claimed(out):
                folder.remove_reports(out)
                with contextlib.suppress(UsageError):  # a journal that cannot be read passes for nothing
                    mark_unfinished(out)
                _report_failure(out, reason)
