"""Opens the journal for a run: a new one, or with --resume and --failed the one that is there.

--resume starts again if the header's digest of the code and packages has changed. inputs.py notices other changes.
"""

from collections.abc import Callable
from pathlib import Path

from gpu_matrix.errors import UsageError
from gpu_matrix.journal import folder
from gpu_matrix.journal.events import Gap
from gpu_matrix.journal.history import History, Run
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.records import Forget, Header
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.journal.results import Result
from gpu_matrix.journal.store import Journal, read_journal
from gpu_matrix.judge.next_step import cells_to_run_again
from gpu_matrix.options import RunOptions
from gpu_matrix.plan.cell import Cell
from gpu_matrix.plan.planner import Plan
from gpu_matrix.run import kept_state

CHANGED = "gpu-matrix: {} has changed since that run, so every cell runs again"
_MUST_MATCH = {
    "format": "format of journals",
    "config": "config",
    "host": "host",
    "plan": "choice of cells",
    "shard": "shard",
    "suites": "choice of options, or gpu-matrix-known.yaml,",
}
"""Members of the header, and what a user calls them."""


def earlier_seed(out: Path) -> str | None:
    """Returns the seed of the run in a folder, so that a nightly run keeps its sample when resumed after midnight."""
    runs = folder.earlier_history(out).runs
    return runs[0].header.seed if runs else None


def mark_unfinished(out: Path) -> None:
    """Takes back the end of the run in a folder, so that neither `report` nor `merge` passes it."""
    history, length = read_journal(out)
    if history.runs and history.runs[-1].ended:
        Journal(out, (history, length)).add(Forget(()))


def _same_run(history: History, header: Header, out: Path) -> Run:
    if len(history.runs) != 1 or history.runs[0].header.merged:
        raise UsageError(f"cannot resume {out}: it holds a merged report. Resume each part, then merge again.")
    [run] = history.runs
    for member, name in _MUST_MATCH.items():
        if getattr(run.header, member) != getattr(header, member):
            raise UsageError(
                f"cannot resume {out}: the {name} has changed since that run, or another release wrote it. "
                "Start afresh without the flag."
            )
    return run


def _is_worth_keeping(cell: Cell, record: Observation | Result) -> bool:
    """Returns False for a cell that never started, or that lost events, and for a control that ran out of time."""
    if isinstance(record, Result):
        return record.seconds > 0
    if cell.control and record.ending.timeout:
        return False
    return not any(isinstance(event, Gap) for event in record.evidence.events)


def _reopen(options: RunOptions, earlier: tuple[History, int], header: Header, plan: Plan) -> Journal:
    out = options.out
    history, _ = earlier
    [run] = history.runs
    again = {cell_id for cell_id, record in run.finished.items() if not _is_worth_keeping(run.cells[cell_id], record)}
    outdated: set[str] = set()
    if options.failed:
        again |= cells_to_run_again(run)
        outdated = run.finished.keys() - again

    folder.require_room(out)
    folder.remove_reports(out)
    folder.remove(out, map(run.log, run.cells.keys() - run.finished.keys()))
    (out / header.logs).mkdir(exist_ok=True)
    journal = Journal(out, earlier)
    folder.forget(journal, Forget(tuple(sorted(again)), tuple(sorted(outdated)), header.sources, header.checkout))
    journal.add(*(cell for cell in plan.cells if cell.id not in run.cells))
    return journal


def open_journal(options: RunOptions, header: Header, plan: Plan, announce: Callable[[str], None]) -> Journal:
    """Returns the journal, with the plan in it."""
    # --resume needs no earlier run, so that a job can always pass it.
    if options.failed or (options.resume and folder.has_journal(options.out)):
        stored = read_journal(options.out)
        run = _same_run(stored[0], SECRETS.hide_in_record(header), options.out)
        if options.failed or run.header.sources == header.sources:
            return _reopen(options, stored, header, plan)
        announce(CHANGED.format("the project's code or an installed package"))
    folder.start_afresh(options.out, (f"{header.logs}/{cell.id}.log" for cell in plan.cells))
    kept_state.forget_earlier_runs(options.out)
    journal = Journal(options.out)
    journal.add(header, *plan.cells)
    return journal
