"""Sets a judged run against what came before it: an earlier report, and the known file."""

from gpu_matrix.baseline.comparison import compare
from gpu_matrix.baseline.known import prunable_entries
from gpu_matrix.journal.history import History
from gpu_matrix.judge.report import Report, build_report


def compared_report(history: History) -> Report:
    """Judges a journal, and adds what is new, fixed or not checked since then."""
    report = build_report(history)
    compare(report, history.baseline)
    report.prunable = prunable_entries(report)
    return report
