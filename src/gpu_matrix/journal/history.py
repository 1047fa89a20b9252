"""What a journal's records add up to."""

from dataclasses import dataclass, field, replace

from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.records import Baseline, End, Forget, Header, Missing, Record
from gpu_matrix.journal.results import Result
from gpu_matrix.plan.cell import Cell


@dataclass
class Run:
    """One header and what followed it."""

    header: Header
    cells: dict[str, Cell] = field(default_factory=dict)
    finished: dict[str, Observation | Result] = field(default_factory=dict)
    """By cell id."""
    outdated: set[str] = field(default_factory=set)
    """The finished cells that ran before the code under test was changed."""
    ended: bool = False

    @property
    def complete(self) -> bool:
        return self.ended and self.header.cell_count <= len(self.cells) == len(self.finished)

    def log(self, cell_id: str) -> str:
        """Returns the path of a cell's log within the report folder."""
        return f"{self.header.logs}/{cell_id}.log"

    def add(self, record: Cell | Observation | Result | Forget | End) -> None:
        self.ended = isinstance(record, End)
        if isinstance(record, Cell):
            self.cells[record.id] = record
        elif isinstance(record, Forget):
            self._forget(record)
        elif not isinstance(record, End) and record.cell in self.cells:
            self.finished[record.cell] = record

    def _forget(self, record: Forget) -> None:
        if record.sources:
            self.header = replace(self.header, sources=record.sources, checkout=record.checkout)
        self.outdated |= self.finished.keys() & set(record.outdated)
        self.outdated -= set(record.cells)
        for cell_id in self.cells.keys() & set(record.cells):
            self.finished.pop(cell_id, None)
            if self.cells[cell_id].follow_up:
                del self.cells[cell_id]


@dataclass
class History:
    """A whole journal. A merged one has several runs."""

    runs: list[Run] = field(default_factory=list)
    baseline: Baseline | None = None
    missing: list[str] = field(default_factory=list)

    def add(self, record: Record) -> None:
        if isinstance(record, Header):
            self.runs.append(Run(record))
        elif isinstance(record, Baseline):
            self.baseline = record
        elif isinstance(record, Missing):
            self.missing.append(record.reason)
        elif self.runs:
            self.runs[-1].add(record)
