"""`gpu-matrix accept`."""

import os
from pathlib import Path

from gpu_matrix.baseline.editing import KnownFile
from gpu_matrix.baseline.known import entries_to_add, judged_with, prunable_entries
from gpu_matrix.config.known_file import known_file_beside
from gpu_matrix.config.loading import USUAL_FILES
from gpu_matrix.errors import ExitCode, UsageError
from gpu_matrix.journal import folder
from gpu_matrix.journal.history import History
from gpu_matrix.journal.store import read_journal
from gpu_matrix.options import AcceptOptions
from gpu_matrix.report import text
from gpu_matrix.report.terminal import say

MOST_NAMES = 20


def _config_of(options: AcceptOptions, history: History) -> Path | None:
    """Returns the run's matrix.yaml, as it is found from here. The report may have come from another machine."""
    header = history.runs[0].header
    candidates = [Path(name) for name in (header.config_file, *USUAL_FILES) if name]
    if header.folder and options.folder.resolve().is_relative_to(header.folder):
        candidates += [Path(header.folder, name) for name in USUAL_FILES]
    return next(filter(Path.exists, candidates), None)


def _accept(history: History, file: KnownFile) -> None:
    if not all(run.complete for run in history.runs):
        raise UsageError("that run is incomplete, so its findings may be too. Run again, or finish it with --resume.")
    added, report = entries_to_add(history, file.entries)
    if added:
        file.change(add=added)
        unchecked = sum(entry.kind == "unchecked" for entry in added)
        counts = f"{len(added) - unchecked} for findings, {unchecked} for unchecked tests"
        say(f"Entries added to {file.path}: {counts}. Commit the file.")
    else:
        say(f"Nothing to add to {file.path}.")
    for problem in report.problems:
        say(text.one_line(f"This cannot be accepted, and still fails the run: {problem}"), "yellow")


def _prune(history: History, file: KnownFile) -> None:
    fixed = prunable_entries(judged_with(history, file.entries))
    if fixed:
        file.change(remove=set(fixed))
    for name in text.at_most([text.name_of_entry(entry) for entry in fixed], MOST_NAMES):
        say(f"fixed: {text.one_line(name)}", "green")
    say(f"Entries removed from {file.path}: {len(fixed)} of {len(file.entries)}.")


def main(options: AcceptOptions) -> int:
    """Writes a run's findings and unchecked tests to the known file, or prunes the entries that it found fixed."""
    if not folder.has_journal(options.folder):
        raise UsageError(f"there is no run in {options.folder}. Call `gpu-matrix run` first, or name its --out folder.")
    history, _ = read_journal(options.folder)
    if not history.runs:
        raise UsageError(f"no cell ran in {options.folder}, so there is nothing to accept. Run again.")
    if options.config and not os.path.isfile(options.config):
        raise UsageError(f"there is no file {options.config}")
    file = KnownFile(known_file_beside(options.config or _config_of(options, history)))
    if options.prune:
        _prune(history, file)
    else:
        _accept(history, file)
    return ExitCode.OK
