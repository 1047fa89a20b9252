"""The journal's file. It is only ever appended to, so a run that is killed keeps every whole line."""

import errno
import os
from pathlib import Path

from gpu_matrix.errors import HostError, UsageError
from gpu_matrix.journal.codec import Decoder, encode
from gpu_matrix.journal.history import History
from gpu_matrix.journal.records import Record
from gpu_matrix.journal.redaction import SECRETS

FILE_NAME = "journal.jsonl"


def read_journal(folder: Path) -> tuple[History, int]:
    """Returns the history and the length of its whole lines. A killed run's torn last line is skipped."""
    path = folder / FILE_NAME
    history = History()
    decoder = Decoder()
    length = 0
    damaged = []
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    break
                length += len(line)
                try:
                    history.add(decoder.decode(line))
                except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    damaged.append(number)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Is {folder} the --out of a run?") from None
    if not history.runs and not history.missing:
        raise UsageError(f"{path} is not a gpu-matrix journal: it does not start with a run's header")
    if damaged:
        history.missing.append(f"line {damaged[0]} of the journal is damaged, and {len(damaged)} in all were skipped")
    return history, length


class Journal:
    """Writes records, with no secret in them, and keeps the history that reading them back would give."""

    def __init__(self, folder: Path, earlier: tuple[History, int] | None = None) -> None:
        self.path = folder / FILE_NAME
        self.history, self._length = earlier or (History(), 0)
        self._file = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        os.ftruncate(self._file, self._length)

    def add(self, *records: Record) -> None:
        for record in records:
            hidden = SECRETS.hide_in_record(record)
            line = encode(hidden)
            try:
                written = 0
                while written < len(line):
                    written += os.write(self._file, line[written:])
            except OSError as error:
                os.ftruncate(self._file, self._length)
                raise write_error(self.path, error) from None
            self._length += len(line)
            self.history.add(hidden)


def write_error(path: Path | str, error: OSError) -> HostError:
    if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return HostError(f"cannot use {path}: {error.strerror}")
    return HostError(
        f"cannot write {path}: {error.strerror}. Is the disk full? Finished cells are safe in the journal: "
        "make room, then run again with --resume."
    )
