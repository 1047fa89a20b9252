"""Makes a column of a result in format 1, which holds no events."""

from dataclasses import asdict, replace

from gpu_matrix.journal.events import CudaStart
from gpu_matrix.journal.results import Result, StoredStart
from gpu_matrix.judge.ledger.model import COMMAND, Column, Gap, Row, Use
from gpu_matrix.judge.ledger.uses import trace_masks

CUDA_NO_DEVICE = 100


def _refused_context(column: Column, start: StoredStart) -> Use | None:
    """Decoys did not compute then, so a process whose mask named one got no device. It would have computed there."""
    cell = column.cell
    if start.result != CUDA_NO_DEVICE or not start.mask or start.mask == cell.mask or cell.bare:
        return None
    named = column.host.resolve(start.mask, cell.order)
    if named[0] is None or len(named) != len(set(named)):
        return None  # the mask is wrong on any host
    test = start.test or COMMAND
    hidden = next((uuid for uuid in named if uuid not in cell.gpus), None)
    return Use(column, "cuda", start.pid, hidden, start.program, start.mask, test=test) if hidden else None


def read_result(column: Column, result: Result) -> None:
    """Fills in a column."""
    command = column.rows[COMMAND] = Row(column, COMMAND, "ran", "passed", facts=tuple(result.facts.items()))
    for test, outcome in result.tests.items():
        column.rows[test] = Row(column, test, "ran", outcome, message=result.messages.get(test, ""))
    failed = [row for row in column.rows.values() if row.outcome == "failed"]
    if result.status in ("failed", "crashed", "timed-out"):
        column.was_cut_short = result.status != "failed" or not failed
        if column.was_cut_short:
            command.state = "absent"
            last = failed[-1] if failed else command
            last.state, last.outcome, last.failure, last.message = "ran", "failed", result.status, result.reason
    else:
        for row in failed:
            row.is_in_doubt = True
    if result.status in ("unsupported", "not-exercised"):
        command.gaps = (Gap(result.reason, result.status),)

    column.uses = [Use(column, **asdict(replace(use, test=use.test or COMMAND))) for use in result.uses]
    succeeded = {start.pid for start in result.starts if start.result == 0}
    for start in result.starts:
        if not column.host.decoys_compute and start.pid not in succeeded:
            column.uses += filter(None, [_refused_context(column, start)])
    trace_masks(column, [CudaStart(**asdict(start)) for start in result.starts], [])
