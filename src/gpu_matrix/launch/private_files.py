"""Where a running cell's output, events and facts are, secrets and all. Only its user can read the folder.

The keeper removes it, even if gpu-matrix is killed.
"""

import functools
import glob
import os
import tempfile
from pathlib import Path

from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.site.notes import COMMAND, REPORT, REPORT_PATTERN, VARIABLE
from gpu_matrix.site.variables import NOTES
from gpu_matrix.vocabulary.terms import Environment

_NEW_FILE = os.O_RDWR | os.O_CREAT | os.O_EXCL


def _read(descriptor: int) -> bytes:
    """This still works when the cell has removed the file."""
    return Path(f"/proc/self/fd/{descriptor}").read_bytes()


class PrivateFiles:
    """One cell's folder."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="gpu-matrix-"))
        self.facts = self.folder / "facts"
        self.junit = self.folder / "junit.xml"
        self.log = os.open(self.folder / "log", _NEW_FILE, 0o600)
        self._notes = os.open(self.folder / "notes", _NEW_FILE, 0o600)

    def variables(self) -> Environment:
        """Returns what tells the cell where to write."""
        return {"GPU_MATRIX_FACTS": str(self.facts), NOTES: str(self.folder / "notes")}

    def _notes_of(self, kind: bytes) -> list[str]:
        """Returns the cell's notes of one kind (site/notes.py), each once."""
        notes = dict.fromkeys(_read(self._notes).split(b"\0"))
        return [os.fsdecode(note.removeprefix(kind)) for note in notes if note.startswith(kind)]

    def reports(self) -> list[str]:
        """Returns the paths of the reports that the cell wrote for its user."""
        paths = self._notes_of(REPORT)
        paths += [path for pattern in self._notes_of(REPORT_PATTERN) for path in glob.glob(pattern)]
        return [path for path in paths if self.folder.name not in Path(path).parts and not path.endswith(".pyc")]

    @functools.cached_property
    def output(self) -> bytes:
        """The log of a cell that has ended, without secrets. Those that its processes brought in are then known."""
        for note in self._notes_of(VARIABLE):
            name, _, value = note.partition("=")
            SECRETS.learn_from_variables({name: value})
        for note in self._notes_of(COMMAND):
            SECRETS.learn_from_command(note.split("\n"))
        return SECRETS.hide_in_log(_read(self.log))

    def close(self) -> None:
        """Lets go of the files."""
        os.close(self.log)
        os.close(self._notes)
