"""What a journal holds. docs/reference.md describes the format; later releases must go on reading it."""

from dataclasses import dataclass

from gpu_matrix.hosts.model import Host
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.results import Result
from gpu_matrix.plan.cell import Cell, SuitePolicy
from gpu_matrix.vocabulary.terms import Kind, Rule

FORMAT = 3


@dataclass(frozen=True)
class Header:
    format: int
    started: str
    host: Host
    suites: tuple[SuitePolicy, ...]
    cell_count: int
    """How many cells were planned, so that a journal cut short among them is known to be."""
    config: str
    """A digest of the chosen suites."""
    plan: str
    """A digest of the cells."""
    launcher: tuple[str, ...]
    """A command that runs this again, before any --suite or --cell."""
    command: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
    runner: str | None = None
    seed: str | None = None
    chosen_cells: bool = False
    """Only cells named with --cell ran."""
    sources: str = ""
    """A digest of the project's code."""
    logs: str = "logs"
    chosen_tests: bool = False
    """--test, or arguments for pytest, may have kept tests from running."""
    folder: str | None = None
    """The folder that cells run in, to which the lines of findings are relative."""
    workspace: str | None = None
    """The root of the repository, on GitHub."""
    only_tests: tuple[str, ...] = ()
    """The names that were given with --test."""
    config_file: str | None = None
    """What was given with -c."""
    checkout: str | None = None
    """A digest of the files that git tracks, which is the same on any machine."""

    @property
    def merged(self) -> bool:
        """A merge gives each run a numbered folder of logs."""
        return self.logs != "logs"


@dataclass(frozen=True)
class Forget:
    """These cells are to run again. Follow-ups among them leave the run."""

    cells: tuple[str, ...]
    outdated: tuple[str, ...] = ()
    """These keep their results, which are from before a change. They must run again before the run can pass."""
    sources: str = ""
    """The digest of the project's code from here on, if it is given."""
    checkout: str | None = None


@dataclass(frozen=True)
class End:
    """Every cell that was going to run has."""


@dataclass(frozen=True)
class EarlierFinding:
    """Tests that had one kind of fault in the same cells."""

    kind: Kind
    suite: str
    tests: tuple[str, ...] = ()
    axis: str | None = None
    rule: Rule | None = None
    runner: str | None = None
    cells: tuple[str, ...] = ()
    host: str | None = None
    """None in the report of an earlier release."""
    file: str | None = None
    fact: str | None = None


@dataclass(frozen=True)
class Baseline:
    """What matters of the report that this one is compared with."""

    findings: tuple[EarlierFinding, ...]
    hosts: dict[str, dict[str, str]]
    """By runner, each list as text."""


@dataclass(frozen=True)
class Missing:
    """A part of a merged run that should be there and is not."""

    reason: str


Record = Header | Cell | Observation | Result | Forget | End | Baseline | Missing
