"""What is kept in the cache, beside a run's journal, for resuming that run."""

import contextlib
import hashlib
import os
import pickle
import shutil
import time
from pathlib import Path
from typing import Any

from gpu_matrix.paths import cache_folder

KEPT_SECONDS = 14 * 24 * 3600


def folder_for(out: Path) -> Path:
    """Returns the folder that belongs to the run in `out`. It may not exist."""
    return cache_folder() / "runs" / hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:16]


def forget_earlier_runs(out: Path) -> None:
    """Drops what was kept for the run in `out`, and for any run that is long past."""
    own = folder_for(out)
    shutil.rmtree(own, ignore_errors=True)
    with contextlib.suppress(OSError), os.scandir(own.parent) as folders:  # another run may be removing them too
        for folder in folders:
            if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def save(file: Path, state: object) -> None:
    """Writes a file in one step, or not at all: only a resumed run would miss it."""
    with contextlib.suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = file.with_suffix(".draft")
        draft.write_bytes(pickle.dumps(state))
        draft.replace(file)


def load(file: Path) -> Any:
    """Returns what was saved, or None."""
    try:
        return pickle.loads(file.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        return None
