"""The record of a cell that has no observation: one that never started, or any cell of format 1."""

from dataclasses import dataclass, field

from gpu_matrix.vocabulary.terms import Api, CudaOrdinal, GraphicsApi, Status, TestOutcome, Uuid


@dataclass(frozen=True)
class StoredUse:
    """A context or an NVML read, as format 1 held it."""

    api: Api
    pid: int
    uuid: Uuid | None
    program: str = ""
    mask: str | None = None
    ordinal: CudaOrdinal | None = None
    test: str | None = None
    site: str | None = None
    library: str | None = None


@dataclass(frozen=True)
class StoredStart:
    """A call of cuInit, as format 1 held it."""

    pid: int
    result: int
    program: str = ""
    mask: str | None = None
    test: str | None = None


@dataclass(frozen=True, slots=True)
class Result:
    """Why a cell never started. Only format 1 has the members after `reason`."""

    cell: str
    status: Status
    reason: str = ""
    seconds: float = 0
    tests: dict[str, TestOutcome] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    uses: tuple[StoredUse, ...] = ()
    starts: tuple[StoredStart, ...] = ()
    unwatched: tuple[GraphicsApi, ...] = ()
    elsewhere: tuple[GraphicsApi, ...] = ()
