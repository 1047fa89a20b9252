"""What is kept in the cache, beside a run's journal, for resuming that run."""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import time
from pathlib import Path

from gpu_matrix.paths import cache_folder
from gpu_matrix.prepare.local_sources import data_files

KEPT_SECONDS = 14 * 24 * 3600
_DATA = ".data.json"


def folder_for(out: Path) -> Path:
    """Returns the folder that belongs to the run in `out`. It may not exist."""
    return cache_folder() / "runs" / hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:16]


def forget_earlier_runs(out: Path) -> None:
    """Drops what was kept for the run in `out`, and for any run that is long past."""
    own = folder_for(out)
    for folder in own.parent.glob("*"):
        with contextlib.suppress(OSError):  # another run may be removing it
            if folder == own or time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _being_written() -> set[str]:
    """Returns the files that our session's processes have open for writing, as `tee -a` has our output."""
    files = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            descriptors = (process / "fd").iterdir() if os.getsid(int(process.name)) == os.getsid(0) else ()
            for descriptor in descriptors:
                with contextlib.suppress(OSError):
                    if descriptor.lstat().st_mode & stat.S_IWUSR:
                        files.add(os.readlink(descriptor))
    return files


def note_data(out: Path, project: Path, started_ns: int) -> None:
    """Notes the data that the tests may have read: the files that nothing has written since the run started."""
    logs = _being_written()
    files = {
        str(file.absolute()): [status.st_size, status.st_mtime_ns]
        for file, status in data_files(project)
        if status.st_ctime_ns < started_ns and os.path.realpath(file) not in logs
    }
    folder = folder_for(out)
    with contextlib.suppress(OSError):  # only a resumed run would miss it
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = folder / f"{_DATA}.draft"
        draft.write_text(json.dumps(files))
        draft.replace(folder / _DATA)


def changed_data(out: Path) -> str | None:
    """Returns a file that `note_data` noted and that has been changed since."""
    try:
        files: dict[str, list[int]] = json.loads((folder_for(out) / _DATA).read_bytes())
    except (OSError, ValueError):
        return None
    for name, state in files.items():
        with contextlib.suppress(OSError):
            status = os.stat(name)
            if [status.st_size, status.st_mtime_ns] != state:
                return name
    return None
