"""The --out folder: one writer at a time, and only files that are as we wrote them are replaced or removed."""

import contextlib
import fcntl
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpu_matrix.errors import UsageError
from gpu_matrix.journal.history import History
from gpu_matrix.journal.records import Forget
from gpu_matrix.journal.store import FILE_NAME, Journal, read_journal, write_error

CHECKSUMS = "gpu-matrix-checksums"
"""Has a line for each file that we wrote, as sha256sum prints them. The journal, which grows, speaks for itself."""
REPORT_FILES = ("report.json", "junit.xml", "report.md", "report.html")
CONFORMANCE_FILE = "conformance.yaml"
_JOURNAL_START = re.compile(rb'\{"header": ?\{"format":|\{"missing": ?\{"reason":')
_REPORT_STARTS = {
    "report.json": rb'\{\n"format": 1,\n"complete": ',
    "junit.xml": rb'<\?xml.*\n<testsuites name="gpu-matrix">',
    "report.md": rb"#+ gpu-matrix",
    "report.html": rb"(?s)<!doctype html>.*<title>gpu-matrix: ",
    CONFORMANCE_FILE: rb"#.*(gpu-matrix|conformance)",
}
"""What tells our reports in a folder with no checksums, as an earlier release leaves it."""
_START_BYTES = 512


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Makes the folder if need be, and keeps other runs out of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UsageError(f"cannot use {folder} as the report folder: {error.strerror}") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another gpu-matrix run is writing to {folder}. Wait, or choose another --out.") from None
        except OSError:
            pass  # some network file systems cannot lock a folder
        if is_ours(folder) and not (folder / CHECKSUMS).exists():
            _add_checksums(folder, {name: _checksum(folder / name) for name in _recognised(folder)})
        yield
    finally:
        os.close(handle)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _start_of(path: Path) -> bytes:
    if not _is_plain_file(path):
        return b""
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def is_ours(folder: Path) -> bool:
    """Returns whether the folder's journal is ours. One that was killed inside its first line is."""
    path = folder / FILE_NAME
    start = _start_of(path)
    if _JOURNAL_START.match(start):
        return True
    was_just_begun = b'{"header":{"format":'.startswith(start) or b'{"missing":{"reason":'.startswith(start)
    return was_just_begun and _is_plain_file(path) and (bool(start) or (folder / CHECKSUMS).exists())


def has_journal(folder: Path) -> bool:
    """Returns whether a run has written anything there."""
    path = folder / FILE_NAME
    return path.exists() and path.stat().st_size > 0


def earlier_history(folder: Path) -> History:
    """Returns what the folder's journal holds, which is nothing if it has none."""
    with contextlib.suppress(UsageError):
        return read_journal(folder)[0]
    return History()


def _checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _add_checksums(folder: Path, checksums: dict[str, str]) -> None:
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
    with open(os.open(folder / CHECKSUMS, flags, 0o666), "w") as file:
        # The newline comes first, so that a line that a full disk tore spoils no later one.
        file.writelines(f"\n{checksum}  {name}" for name, checksum in checksums.items())


def _checksums(folder: Path) -> set[tuple[str, str]]:
    """Returns names with checksums. A folder can come from anywhere, so no name leads out of it."""
    if not _is_plain_file(folder / CHECKSUMS):
        return set()
    text = (folder / CHECKSUMS).read_text(errors="replace")
    return {(name, checksum) for checksum, name in re.findall(r"(?m)^(\w+)  ((?:logs/(?:\d+/)?)?\w[\w.-]*)$", text)}


def _recognised(folder: Path) -> list[str]:
    reports = [name for name, start in _REPORT_STARTS.items() if re.match(start, _start_of(folder / name))]
    logs = [Path(run.log(cell_id)) for run in earlier_history(folder).runs for cell_id in run.cells]
    of_cells = [log.with_suffix(suffix) for log in logs for suffix in (".log", ".events", ".facts")]
    return reports + [str(name) for name in of_cells if _is_plain_file(folder / name)]


def names_written(folder: Path) -> set[str]:
    """Returns the files that we have written there, whatever has become of them."""
    if not is_ours(folder):
        return set()
    if not (folder / CHECKSUMS).exists():
        return {FILE_NAME, *_recognised(folder)}
    return {FILE_NAME, CHECKSUMS, *(name for name, _ in _checksums(folder))}


def _unchanged(folder: Path, names: Iterable[str]) -> set[str]:
    """Returns those of the files that are as we wrote them."""
    present = [name for name in names if _is_plain_file(folder / name)]
    written = _checksums(folder) if present else set()
    return {name for name in present if (name, _checksum(folder / name)) in written}


def _in_the_way(path: Path) -> UsageError:
    return UsageError(
        f"{path} is in the way: gpu-matrix did not write it, or it has been changed since. "
        "Move it, or choose another --out."
    )


def require_room(folder: Path, names: Iterable[str] = REPORT_FILES) -> None:
    """Raises UsageError if one of these files is there and is not ours to replace."""
    present = {name for name in names if os.path.lexists(folder / name)}
    if others := present - _unchanged(folder, present):
        raise _in_the_way(folder / min(others))


def remove(folder: Path, names: Iterable[str]) -> None:
    """Removes those of the files that are as we wrote them."""
    for name in _unchanged(folder, names):
        (folder / name).unlink()


def remove_reports(folder: Path) -> None:
    """Removes the reports, which can be made again from the journal."""
    remove(folder, [*REPORT_FILES, CONFORMANCE_FILE])


def forget(journal: Journal, record: Forget) -> None:
    """Makes way for cells to run again."""
    journal.add(record)
    remove(journal.path.parent, map(journal.history.runs[-1].log, record.cells))


def start_afresh(folder: Path, new_logs: Iterable[str]) -> None:
    """Removes the earlier run. Refuses first if a file that is not ours is in the way."""
    journal = folder / FILE_NAME
    is_empty = _is_plain_file(journal) and not has_journal(folder)
    if os.path.lexists(journal) and not is_empty and not is_ours(folder):
        raise _in_the_way(journal)
    require_room(folder, [*REPORT_FILES, *(new_logs if (folder / "logs").exists() else ())])
    remove(folder, {name for name, _ in _checksums(folder)})
    journal.unlink(missing_ok=True)
    (folder / CHECKSUMS).unlink(missing_ok=True)
    _add_checksums(folder, {})
    (folder / "logs").mkdir(exist_ok=True)


@contextlib.contextmanager
def _drafted(path: Path, pieces: Iterable[str | bytes]) -> Iterator[tuple[int, str]]:
    """Yields a finished draft's descriptor and checksum. It then takes the path, so that no reader finds a part."""
    draft = path.with_name(f".gpu-matrix-draft-{os.getpid()}")
    digest = hashlib.sha256()
    try:
        with draft.open("xb") as file:
            for piece in pieces:
                encoded = piece.encode(errors="replace") if isinstance(piece, str) else piece
                digest.update(encoded)
                file.write(encoded)
            file.flush()
            yield file.fileno(), digest.hexdigest()
        draft.replace(path)
    except OSError as error:
        raise write_error(path, error) from None
    finally:
        draft.unlink(missing_ok=True)


def write(folder: Path, name: str, pieces: Iterable[str | bytes]) -> None:
    """Writes a file of the report folder. Raises UsageError if one that is not ours is in the way."""
    require_room(folder, [name])
    with _drafted(folder / name, pieces) as (_, checksum):
        _add_checksums(folder, {name: checksum})


def write_whole(path: Path, pieces: Iterable[str]) -> None:
    """Writes a file that the user has named, in one step."""
    with _drafted(path, pieces) as (draft, _):
        os.fsync(draft)  # or a power cut could leave an empty file in place of the old one
        if path.exists():
            os.fchmod(draft, stat.S_IMODE(path.stat().st_mode))
