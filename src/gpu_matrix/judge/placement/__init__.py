"""Was each use on the right GPU? Marks the wrong ones, and finds the code behind them."""

from gpu_matrix.judge.ledger.model import Ledger, Use
from gpu_matrix.judge.placement.contexts import mark_contexts, processes_of
from gpu_matrix.judge.placement.nvml import mark_reads
from gpu_matrix.judge.placement.visible import mark_visible


def mark_uses(ledger: Ledger) -> list[Use]:
    """Gives each wrong use its fault. Returns the uses that are evidence, right and wrong."""
    processes = {column: processes_of(column) for column in ledger.columns}
    uses = [use for each in processes.values() for process in each for use in mark_contexts(ledger, process)]
    mark_reads(processes)
    uses += mark_visible(ledger, processes, uses)
    for use in uses:
        if use.fault and use.row.is_beyond_the_decoys:
            use.fault, use.excuse = None, "decoy-limit"
    return [use for use in uses if not use.excuse]
