"""What the judge reports: findings, and tests that went unchecked."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from gpu_matrix.vocabulary.terms import Kind, Rule

MOST_TESTS_TO_REPRODUCE = 10

Notes: TypeAlias = dict[str, Literal["likely-fault", "warning", "remark"]]
"""What changes no verdict, each with its weight. A remark would be true of any run on such a host."""


@dataclass
class Finding:
    """One cause, however many cells and tests show it."""

    kind: Kind
    suite: str
    """The suite as its user wrote it."""
    tests: list[str]
    cells: list[str]
    shown_by: list[str]
    """The fewest cells that show it: one, or two for a difference."""
    explanation: list[str]
    """Sentences."""
    rule: Rule | None = None
    axis: str | None = None
    fix: str | None = None
    site: str | None = None
    function: str | None = None
    """The native function that has the site."""
    library_site: str | None = None
    mask_site: str | None = None
    """The line that rewrote the mask."""
    values: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a finding that follows something: by its value, the outcome and the facts."""
    shows_alone: bool = False
    """Its tests are enough to show it, with none of the suite's others."""
    known_reason: str | None = None
    expected: bool = False
    reproduce: str = ""
    shorter_commands: list[str] = field(default_factory=list)
    """They reproduce it too, and name only its first test, or none."""
    sessions: list[str] = field(default_factory=list)
    """The nox sessions or tox environments that show it."""
    change: Literal["new", "unchanged"] | None = None
    new_tests: list[str] = field(default_factory=list)
    """Those of its tests in which the baseline did not have it."""

    @property
    def accepted(self) -> bool:
        return self.expected or self.known_reason is not None

    @property
    def where(self) -> str:
        """Every line that has a part in it."""
        places = [self.site] if self.site else []
        if self.function:
            places = [f"{self.site} in {self.function}"]
        if self.library_site:
            places.append(f"through {self.library_site}" if places else self.library_site)
        if self.mask_site:
            places.append(f"the mask was written at {self.mask_site}")
        return "; ".join(places)


@dataclass
class Unchecked:
    """A test of which the run cannot say that it is sound."""

    suite: str
    test: str | None
    """None for a whole command."""
    reason: str
    cells: list[str]
    known_reason: str | None = None


def add_unchecked(by_test: dict[str, Unchecked], new: Unchecked) -> None:
    """Keeps one entry for each test, with all its reasons and cells."""
    entry = by_test.setdefault(new.test or "", new)
    if entry is not new:
        entry.cells += new.cells
    if new.reason not in entry.reason:
        entry.reason += f"; {new.reason}"
