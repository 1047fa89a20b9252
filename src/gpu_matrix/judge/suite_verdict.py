"""What the judge makes of one suite. Each step of suite.py adds to it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from gpu_matrix.judge.finding import Finding, Notes, Unchecked, add_unchecked
from gpu_matrix.judge.follow_ups import Request
from gpu_matrix.judge.known import KnownEntries
from gpu_matrix.judge.ledger.model import Ledger
from gpu_matrix.plan.cell import Cell


@dataclass
class SuiteVerdict:
    """Each nox session or tox environment of a suite has its own."""

    ledger: Ledger
    cells: Sequence[Cell]
    """Those that are still to run too."""
    known: KnownEntries
    findings: list[Finding] = field(default_factory=list)
    unchecked: dict[str, Unchecked] = field(default_factory=dict)
    """By test."""
    notes: Notes = field(default_factory=dict)
    requests: list[Request] = field(default_factory=list)
    """The cells that would settle a question, with the most pressing first."""

    def leave_unchecked(self, test: str, reason: str, cell_ids: Iterable[str]) -> None:
        add_unchecked(self.unchecked, Unchecked(self.ledger.policy.name, test or None, reason, list(cell_ids)))
