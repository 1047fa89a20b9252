"""`gpu-matrix merge`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gpu_matrix import pipeline
from gpu_matrix.config.loading import load
from gpu_matrix.errors import UsageError
from gpu_matrix.journal import folder
from gpu_matrix.journal.history import History, Run
from gpu_matrix.journal.records import End, Missing
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.journal.store import FILE_NAME, Journal, read_journal
from gpu_matrix.judge.shards import without_repeats
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.options import MergeOptions, Reporting
from gpu_matrix.pipeline.reporting import judge_and_report, read_baseline


def _report_folders(given: Path, out: Path) -> list[Path]:
    """Returns a report folder itself, or those in a folder of them such as a workflow downloads."""
    if (given / FILE_NAME).exists():
        return [given]
    inside = [journal.parent for journal in sorted(given.glob(f"*/{FILE_NAME}"))]
    return [each for each in inside if each.resolve() != out.resolve()] or [given]


def _copy_run(run: Run, source: Path, logs: str, journal: Journal, out: Path) -> None:
    journal.add(replace(run.header, logs=logs), *run.cells.values(), *run.finished.values())
    if run.ended:
        journal.add(End())
    (out / logs).mkdir(exist_ok=True)
    for cell_id in run.cells:
        log = source / run.log(cell_id)
        if log.is_file() and log.resolve().is_relative_to(source.resolve()):
            folder.write(out, f"{logs}/{log.name}", [SECRETS.hide_in_log(log.read_bytes())])


def _of_other_code(runs: Sequence[Run], source_of: dict[int, Path]) -> Iterator[str]:
    """Yields a problem for each run of the same suites as an earlier one, but of other code."""
    firsts: dict[str, Run] = {}
    for run in runs:
        if run.header.checkout:
            first = firsts.setdefault(run.header.config, run)
            if first.header.checkout != run.header.checkout:
                yield (
                    f"{source_of[id(run)]} tested other code than {source_of[id(first)]}. "
                    "Run every part from the same commit, with the same edits"
                )


def join_journals(
    sources: Sequence[Path], out: Path, options: Reporting, missing: Sequence[str] = (), runners: Sequence[str] = ()
) -> History:
    """Joins the journals and logs of `sources` in `out`, which the caller has claimed."""
    baseline, _ = read_baseline(options)
    gaps = list(missing)
    found = []
    source_of: dict[int, Path] = {}
    for source in sources:
        history, _ = read_journal(source)
        gaps += history.missing
        found += history.runs
        source_of |= {id(run): source for run in history.runs}
    runs, repeats = without_repeats(found)
    present = {run.header.runner for run in runs}
    gaps += [*repeats, *_of_other_code(runs, source_of)]
    gaps += [f"runner {name} is missing" for name in runners if name not in present]

    by_logs = {f"logs/{number}": run for number, run in enumerate(runs, 1)}
    folder.start_afresh(out, (f"{logs}/{cell_id}.log" for logs, run in by_logs.items() for cell_id in run.cells))
    journal = Journal(out)
    for logs, run in by_logs.items():
        _copy_run(run, source_of[id(run)], logs, journal, out)
    journal.add(*map(Missing, gaps))
    if baseline:
        journal.add(baseline)
    return journal.history


def _lost(sources: Sequence[Path], *, expecting_runners: bool) -> list[Path]:
    """Returns the folders of jobs that died before they wrote a journal, which are not typing errors."""
    without_journal = [source for source in sources if not (source / FILE_NAME).exists()]
    if expecting_runners:
        return without_journal
    lost = [source for source in without_journal if source.is_dir()]
    return lost if len(lost) < len(sources) else []


def main(options: MergeOptions) -> int:
    """Merges report folders into `--out`."""
    cancellation = Cancellation()
    sources = [each for given in options.folders for each in _report_folders(given, options.out)]
    for source in sources:
        if source.resolve() == options.out.resolve():
            raise UsageError(f"{source} is both merged and the --out, which would overwrite it. Choose another --out.")
    with pipeline.no_stale_reports(options.out):
        runners = []
        if options.config:
            runners = [runner.name for runner in load(options.config).matrix.runners]
        lost = _lost(sources, expecting_runners=bool(runners))
        missing = [f"{source} has no journal, so its shard is missing" for source in lost]
        found = [source for source in sources if source not in lost]
        with folder.claimed(options.out):
            history = join_journals(found, options.out, options, missing, runners)
            return judge_and_report(history, options.out, options, cancellation)
