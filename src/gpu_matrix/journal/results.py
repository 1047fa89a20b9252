"""A cell's result, which the judge derives from its observation.

The journal holds a result only where it has no observation: for a cell that never started, and in format 1.
"""

from dataclasses import dataclass, field

from gpu_matrix.vocabulary.terms import (
    FAILURES,
    GRAPHICS_APIS,
    Api,
    CudaOrdinal,
    GraphicsApi,
    Status,
    TestOutcome,
    Uuid,
)

WHOLE_CELL = ""
"""Stands for a test's id when a failure or a fact belongs to no test."""


@dataclass(slots=True, unsafe_hash=True)  # frozen would make a large suite's many uses three times as slow to make
class Use:
    """A process made a context on a GPU, or read its state."""

    api: Api
    pid: int
    uuid: Uuid | None
    """None for a software or non-NVIDIA device."""
    program: str = ""
    mask: str | None = None
    """The process's own mask at the time."""
    ordinal: CudaOrdinal | None = None
    test: str | None = None
    site: str | None = None
    """The innermost Python line outside installed packages."""
    library: str | None = None
    """The rendering library that made a graphics context, or the installed package that asked NVML."""
    library_site: str | None = None
    """The line in an installed package that made the call, with the package's version."""
    scope: str | None = None
    """The shared fixture or the import that made it, as in the event."""
    call: str | None = None
    """The NVML function."""
    refused: bool = False
    """NVML gave an error and no answer."""

    @property
    def owner(self) -> str | None:
        """The shared scope or else the test that it belongs to."""
        return self.scope or self.test

    @property
    def is_graphics(self) -> bool:
        return self.api in GRAPHICS_APIS


@dataclass(slots=True, unsafe_hash=True)
class Start:
    """A process called cuInit."""

    pid: int
    result: int
    program: str = ""
    mask: str | None = None
    test: str | None = None


@dataclass(frozen=True, slots=True)
class MaskChange:
    """A process wrote its own mask, or gave a child another."""

    pid: int
    mask: str | None
    site: str | None
    test: str | None = None
    child: int | None = None


@dataclass(frozen=True, slots=True)
class Result:
    """What became of a cell and its tests, and what they did with GPUs."""

    cell: str
    status: Status
    reason: str = ""
    seconds: float = 0
    """0 for a cell that never started."""
    tests: dict[str, TestOutcome] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    """Why each failed test did. A failure outside any test is under WHOLE_CELL."""
    facts: dict[str, str] = field(default_factory=dict)
    uses: tuple[Use, ...] = ()
    starts: tuple[Start, ...] = ()
    unwatched: tuple[GraphicsApi, ...] = ()
    """APIs whose driver was NVIDIA's, and did not say which GPU."""
    elsewhere: tuple[GraphicsApi, ...] = ()
    """APIs that were used on something that is none of the host's GPUs."""
    left_allocation: bool = False
    """A context landed on a GPU that may be someone else's."""
    mask_changes: tuple[MaskChange, ...] = ()
    met_our_variables: frozenset[str] = frozenset()
    """Tests whose failure quotes what gpu-matrix added to the environment of a child of theirs."""
    gaps: tuple[str, ...] = ()
    """Why a cell that failed did not test all that it should."""
    remarks: tuple[str, ...] = ()
    """What its user should know, though it changes no verdict."""
    left_out: int = 0
    """How many tests the selection left out."""
    skip_reasons: dict[str, str] = field(default_factory=dict)
    skipped_files: dict[str, str] = field(default_factory=dict)
    """Why each file or folder was skipped as it was imported."""
    uncollected_files: tuple[str, ...] = ()
    """The files that could not be collected, if that is what failed outside the tests."""
    gpus_needed: dict[str, int] = field(default_factory=dict)
    """By test, what its `gpus` marker says."""
    fixture_users: dict[str, list[str]] = field(default_factory=dict)
    """The tests that used each shared fixture, by its scope."""
    fact_sources: dict[str, list[str]] = field(default_factory=dict)
    """The tests that stated each fact."""
    callers: dict[str, frozenset[str]] = field(default_factory=dict)
    """The tests and scopes that called `cuda` or `graphics` at all. Only a control looks out for that."""

    @property
    def failures(self) -> list[str]:
        """The tests that failed, and WHOLE_CELL if something failed outside them."""
        if self.status not in FAILURES:
            return []
        failed = [test for test, outcome in self.tests.items() if outcome == "failed"]
        if WHOLE_CELL in self.messages or not failed:
            failed.append(WHOLE_CELL)
        return failed

    def why_skipped(self, test: str) -> str:
        """Returns the reason that a test gave, or its file, if it was skipped."""
        file = test.partition("::")[0]
        of_files = (why for path, why in self.skipped_files.items() if f"{file}/".startswith(f"{path}/"))
        return self.skip_reasons.get(test) or next(of_files, "")
