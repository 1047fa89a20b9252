"""Makes series of the facts that a suite says must stay the same."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator

from gpu_matrix.judge.dependence.series import Series
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger

MISSING = "(missing)"
_NEAR = "near the highest"
_FAR = "far below the highest"


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _by_tolerance(readings: dict[Column, str], tolerance: float) -> dict[Column, str]:
    """Replaces each number by whether its conditions' median is near the highest."""
    numbers = {column: number for column, value in readings.items() if (number := _number(value)) is not None}
    measured: dict[object, list[float]] = defaultdict(list)
    for column, number in numbers.items():
        measured[column.conditions].append(number)
    medians = {conditions: statistics.median(each) for conditions, each in measured.items()}
    highest = max(medians.values(), default=0)
    lowest_allowed = highest - abs(highest) * tolerance
    return readings | {column: _NEAR if medians[column.conditions] >= lowest_allowed else _FAR for column in numbers}


def sources_of(ledger: Ledger, fact: str) -> set[str]:
    """Returns the tests that state a fact in any cell."""
    rows = (row for column in ledger.columns for row in column.rows.values())
    return {row.test for row in rows if any(name == fact for name, _ in row.facts)}


def _can_state(column: Column, fact: str, sources: set[str]) -> bool:
    """Returns whether each test that states a fact did so here, or ran to its end without. Others do not matter."""
    if not column.cell.gpus or column.cell.corrected or column.cell.tests:
        return False
    for row in map(column.row, sources):
        has_stated = any(name == fact for name, _ in row.facts) and not row.failure
        was_silent = row.state == "absent" or (row.is_evidence and not row.failed and not row.gaps)
        if row.state == "set-aside" or row.is_in_doubt or not (has_stated or (was_silent and row.state != "left-out")):
            return False
    return COMMAND not in sources or column.rows[COMMAND].state != "absent" or fact in column.facts


def fact_series(ledger: Ledger) -> Iterator[Series]:
    """Yields a series for each `same` fact that differs between planned cells."""
    for same in ledger.policy.same:
        sources = sources_of(ledger, same.fact)
        columns = [column for column in ledger.columns if _can_state(column, same.fact, sources)]
        readings = {column: column.facts.get(same.fact, MISSING) for column in columns}
        if same.tolerance is not None:
            readings = _by_tolerance(readings, same.tolerance)
        planned = [value for column, value in readings.items() if column.is_planned]
        if len(set(planned)) > 1:
            normal = _NEAR if _NEAR in planned else next(value for value in planned if value != MISSING)
            yield Series(readings, (COMMAND,), frozenset({normal}), fact=same)
