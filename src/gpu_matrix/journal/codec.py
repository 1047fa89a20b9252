"""Records as lines: one JSON object, whose one key is the record's tag."""

import dataclasses
import functools
import json
import re
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_jsonable_python

from gpu_matrix.errors import UsageError
from gpu_matrix.journal import format_1
from gpu_matrix.journal.events import ProcessEvent
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.records import FORMAT, Baseline, End, Forget, Header, Missing, Record
from gpu_matrix.journal.results import Result
from gpu_matrix.plan.cell import Cell
from gpu_matrix.vocabulary.terms import ORDERS

RECORD_TYPES: dict[str, type[Record]] = {
    "header": Header,
    "cell": Cell,
    "observation": Observation,
    "result": Result,
    "forget": Forget,
    "end": End,
    "baseline": Baseline,
    "missing": Missing,
}
"""By tag. The tags are the stored format, and the classes' names are not."""
_TAGS = {record_type: tag for tag, record_type in RECORD_TYPES.items()}
_SAFE_CELL_ID = re.compile(r"\w[\w.-]{0,240}", re.ASCII)


@functools.cache
def _adapter(tag: str) -> TypeAdapter[Any]:
    return TypeAdapter(RECORD_TYPES[tag])


def _as_json(value: Any) -> Any:
    """Returns every member, so that a changed default cannot change a stored run. Only events leave out their nulls."""
    if not dataclasses.is_dataclass(value):
        return to_jsonable_python(value)
    names = value.__dataclass_fields__
    if isinstance(value, ProcessEvent):
        return {name: member for name in names if (member := getattr(value, name)) is not None}
    return {name: getattr(value, name) for name in names}


def encode(record: Record) -> bytes:
    """Returns a record's line. pydantic could write it, but takes longer to build its schemas than most runs save."""
    return json.dumps({_TAGS[type(record)]: record}, default=_as_json, separators=(",", ":")).encode() + b"\n"


def _parse(line: bytes) -> Any:
    """pydantic's parser keeps one copy of each repeated string, which halves the memory of a large suite."""
    try:
        return from_json(line)
    except ValueError:  # as for a lone surrogate, which Python's own parser takes
        return json.loads(line)


class Decoder:
    """Decodes a journal's lines in their order, since a header gives the format of what follows it."""

    def __init__(self) -> None:
        self._format = FORMAT
        self._suites: set[str] = set()

    def decode(self, line: bytes) -> Record:
        """Raises UsageError for a later format, and ValueError, LookupError or TypeError for a damaged line."""
        [(tag, members)] = _parse(line).items()
        if tag == "header":
            self._format = members["format"]
            if self._format not in range(1, FORMAT + 1):
                raise UsageError(f"this journal has format {self._format}, and this release reads 1 to {FORMAT}")
        if self._format == 1:
            format_1.upgrade(tag, members)
        record: Record = _adapter(tag).validate_python(members)
        # Names from a journal become paths, and a journal can come from anywhere.
        if isinstance(record, Header):
            _check_header(record)
            self._suites = {policy.name for policy in record.suites}
        elif isinstance(record, Cell):
            self._check_cell(record)
        return record

    def _check_cell(self, cell: Cell) -> None:
        if not _SAFE_CELL_ID.fullmatch(cell.id) or cell.suite not in self._suites or cell.order not in ORDERS:
            raise ValueError("the cell's id, suite or order is impossible")


def _check_header(header: Header) -> None:
    if not re.fullmatch(r"logs(/\d+)?", header.logs):
        raise ValueError("the logs are outside the report folder")
    if set(header.host.cuda) != set(ORDERS) or header.host.order not in ORDERS:
        raise ValueError("the host has an unknown device order")
    if header.shard and not 1 <= header.shard[0] <= header.shard[1]:
        raise ValueError("the shard is impossible")
