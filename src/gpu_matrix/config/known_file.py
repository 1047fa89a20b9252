"""gpu-matrix-known.yaml: the findings and unchecked tests that `gpu-matrix accept` has accepted."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, TypeAdapter

from gpu_matrix.config import document
from gpu_matrix.config.document import Document
from gpu_matrix.config.fields import Model, Text, validate
from gpu_matrix.vocabulary.terms import Kind

KNOWN_FILE = "gpu-matrix-known.yaml"
LIMITS = document.Limits(most_bytes=32 << 20, most_values=2_000_000)
"""Room for 100,000 entries."""
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


def _escaped(character: re.Match[str]) -> str:
    return ascii(character[0])[1:-1]


class Fault(NamedTuple):
    """One kind of finding in one test, whatever its line, its cell or its host. Outside tests, `test` is None."""

    kind: Literal[Kind, "unchecked"]
    test: str | None = None
    file: str | None = None
    fact: str | None = None
    axis: str | None = None

    @property
    def without_axis(self) -> "Fault":
        """What faults that may be the same have in common."""
        return self._replace(kind="mask-dependent" if self.kind == "gpu-dependent" else self.kind, axis=None)

    @property
    def as_written(self) -> "Fault":
        """YAML cannot hold a NUL, nor a byte of a name that is not UTF-8."""
        test, file = (name and _UNWRITABLE.sub(_escaped, name) for name in (self.test, self.file))
        return self._replace(test=test, file=file)

    def is_same_as(self, other: "Fault") -> bool:
        """A run with few cells may not be able to tell the axis, nor that a failure follows one GPU."""
        axes = {"gpu" if fault.kind == "gpu-dependent" else fault.axis for fault in (self, other)}
        return self.without_axis == other.without_axis and len(axes - {None}) <= 1


class Accepted(Model):
    """An entry. Unlike one in matrix.yaml it is exact: with no `test`, it accepts no test."""

    test: Text | None = None
    file: Text | None = None
    """The file or program with a fault outside any test."""
    fact: Text | None = None
    command: Text | None = None
    """What followed `--`, if that was the suite and the fault is in no test."""
    kind: Literal[Kind, "unchecked"]
    axis: Text | None = None
    suite: Text
    cell: Text | None = None
    """With `host`, where it must be checked again before it is pruned. It is accepted everywhere."""
    host: Text | None = None
    reason: Annotated[Text, Field(min_length=1)] = "accepted"
    note: Text | None = None

    @property
    def fault(self) -> Fault:
        return Fault(self.kind, self.test, self.file, self.fact, self.axis)


def known_file_beside(config: Path | None) -> Path:
    """Returns where the file is, for a run that was given this matrix.yaml or none."""
    return config.parent / KNOWN_FILE if config else Path(KNOWN_FILE)


def entries_of(source: Document) -> tuple[Accepted, ...]:
    """Returns a parsed file's entries, or raises an error that names the line."""
    if source.root.value is None:
        return ()
    return validate(TypeAdapter(tuple[Accepted, ...]).validate_python, source)


def read_known_file(path: Path) -> tuple[Accepted, ...]:
    """Returns the file's entries. There are none if there is no file."""
    return entries_of(document.read(path, LIMITS)) if os.path.lexists(path) else ()
