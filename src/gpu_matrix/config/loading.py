"""Finds the configuration for a command, and picks its suites."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpu_matrix.config import document
from gpu_matrix.config.document import Document
from gpu_matrix.config.fields import validate
from gpu_matrix.config.matrix import Matrix, Suite
from gpu_matrix.errors import UsageError, suggest
from gpu_matrix.paths import PACKAGE

USUAL_FILES = ("matrix.yaml", "matrix.yml")


@dataclass(frozen=True)
class SessionOrigin:
    """The nox session or tox environment that a suite runs."""

    group: str
    """The suite that its user wrote, which may have named several."""
    session: str


@dataclass(frozen=True)
class Config:
    """A matrix, where it came from, and which of its suites are to run."""

    matrix: Matrix
    source: Document
    file: Path | None
    suites: dict[str, Suite]
    """The suites that were chosen."""
    sessions: dict[str, SessionOrigin] = field(default_factory=dict)
    """By suite."""

    @property
    def folder(self) -> Path:
        """Where cells run, and where the file's relative paths start."""
        return self.file.parent.absolute() if self.file else Path.cwd()

    @property
    def digest(self) -> str:
        """Identifies the chosen suites, wherever the file is and however it is laid out."""
        chosen = self.matrix.model_copy(update={"suites": self.suites}).model_dump(exclude_defaults=True)["suites"]
        return hashlib.sha256(ascii(list(chosen.items())).encode()).hexdigest()

    def share_of(self, suite: Suite) -> int:
        """Return how many of the suite's cells may use a GPU at once."""
        return suite.share or self.matrix.share

    def runs_side_by_side(self, suite: Suite, jobs: int | None) -> bool:
        """Return whether the suite's cells may run while others do. All of a project's work in the same folder."""
        if suite.serial is not None:
            return not suite.serial
        return bool(suite.shipped) or self.share_of(suite) > 1 or (jobs or 1) > 1

    def choose(self, names: Sequence[str], *, everything: bool = False) -> "Config":
        """Choose the named suites. With no names, choose the default ones, or everything."""
        suites = self.matrix.suites
        for name in names:
            if name not in suites:
                raise UsageError(f"{self.source.name} has no suite {name!r}. {suggest(name, suites)}")
        wanted = names or [name for name, suite in suites.items() if everything or suite.default]
        return replace(self, suites={name: suite for name, suite in suites.items() if name in wanted})


def from_document(source: Document, file: Path | None = None) -> Config:
    """Validate a document, and choose its default suites."""
    matrix = validate(Matrix.model_validate, source)
    return Config(matrix, source, file, {}).choose([])


def _usual_file() -> Path | None:
    # A broken link counts. The shipped suites in its place would be a green run of the wrong thing.
    return next((Path(name) for name in USUAL_FILES if os.path.lexists(name)), None)


def load(file: Path | None, command: Sequence[str] = ()) -> Config:
    """Load the first that there is of: a suite made of `command`, `file`, ./matrix.yaml, the shipped suites."""
    if command:
        # Only a file that was asked for lends its settings. The command runs where it was typed.
        base = load(file).matrix if file else Matrix.model_construct(suites={})
        suites = {"command": Suite.model_construct(command=tuple(command))}
        return Config(base.model_copy(update={"suites": suites}), document.parse("the command", b""), None, suites)
    file = file or _usual_file()
    if file:
        return from_document(document.read(file), file)
    return from_document(replace(document.read(PACKAGE / "suites" / "matrix.yaml"), name="the shipped matrix"))
