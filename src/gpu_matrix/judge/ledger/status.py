"""Reads a cell's status from its rows."""

from typing import get_args

from gpu_matrix.judge.ledger.model import COMMAND, Column
from gpu_matrix.vocabulary.terms import Shortfall, Status
from gpu_matrix.vocabulary.wording import counted


def status_of(column: Column) -> tuple[Status, str]:
    """Returns the status, and the reason for it."""
    rows = list(column.rows.values())
    tests = [row for row in rows if row.test != COMMAND]
    failed = [row for row in rows if row.failed]
    for row in failed:
        if row.failure:
            return row.failure, row.message
    if failed:
        return "failed", f"{len(failed)} of {sum(row.outcome is not None for row in tests)} tests failed"
    if column.out_of_time:
        return "timed-out", f"no result after {column.out_of_time:g} s"
    for status in get_args(Shortfall):
        if reasons := dict.fromkeys(gap.reason for row in rows for gap in row.gaps if gap.status == status):
            return status, "; ".join(list(reasons)[:3])
    if waiting := [row.test for row in tests if row.state == "never-reached"]:
        return "not-exercised", f"{counted(len(waiting), 'collected test')} never ran, such as {waiting[0]}"
    return "passed", ""
