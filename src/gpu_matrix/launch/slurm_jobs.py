"""Commands that run as Slurm jobs: submitted together, waited for, and cancelled if we end first."""

import contextlib
import logging
import math
import os
import select
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gpu_matrix.config.matrix import Slurm
from gpu_matrix.errors import HostError, UsageError
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.launch.process import ProcessTree

FIRST_POLL_SECONDS = 0.5
LONGEST_POLL_SECONDS = 15
POLL_GROWTH = 1.2
ANSWER_SECONDS = 20
SILENCE_SECONDS = 300
"""How long the controller may fail to answer before its jobs count as lost."""
_CANCEL_WHEN_STOPPED = """trap 'scancel "$@"; exit' TERM; while :; do sleep 3600 & wait; done"""


class Controller:
    """The Slurm controller that has our jobs."""

    def __init__(self, request: Slurm) -> None:
        # These variables hold the user's own filters, which would hide our jobs or keep them from being cancelled.
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
        # As for sbatch, the environment comes before the job's script.
        asked = (os.environ.get("SBATCH_CLUSTERS"), os.environ.get("SLURM_CLUSTERS"))
        cluster = next(filter(None, (*asked, request.sbatch.get("clusters"), request.sbatch.get("cluster"))), None)
        if cluster and ("," in cluster or cluster == "all"):
            raise UsageError(f"name one Slurm cluster, not {cluster!r}: a job's id means another job on the others")
        self._where = [f"--clusters={cluster}"] if cluster else []

    def queued_ids(self) -> set[str] | None:
        """Returns None if Slurm gave no answer. Without accounting, only squeue can tell that a job has gone."""
        # Without --all, a job in a hidden partition is not listed.
        command = ["squeue", "--noheader", "--me", "--all", "--format=%i", *self._where]
        try:
            listing = subprocess.run(
                command, env=self._env, capture_output=True, text=True, timeout=ANSWER_SECONDS, check=True
            )
        except (OSError, subprocess.SubprocessError):
            return None
        return {line.strip() for line in listing.stdout.splitlines()}

    def canceller(self, job_id: str) -> ProcessTree:
        """Starts a script that cancels a job when it is closed. Its keeper stops it even if we die of SIGKILL."""
        command = ["sh", "-c", _CANCEL_WHEN_STOPPED, "sh", *self._where, job_id]
        with open(os.devnull, "w") as nowhere:
            return ProcessTree(command, self._env, log=nowhere.fileno())


class SlurmJob:
    """One submitted command."""

    def __init__(self, job: Any) -> None:
        self._job = job
        self.id: str = job.job_id

    def exit_code(self) -> int | None:
        """Returns the command's exit code, or None if it never ended by itself."""
        if not self._job.paths.result_pickle.exists():
            return None
        try:
            return int(self._job.result())
        except RuntimeError:  # submitit's way of saying that the job failed
            return None

    def last_words(self) -> str:
        """Returns the last line of the job's error output."""
        return str(self._job.stderr() or "").strip().rpartition("\n")[2]


def _sbatch_options(request: Slurm, gpus: int) -> dict[str, str | bool]:
    """Returns the options as submitit takes them, where True is an option with no value."""
    options: dict[str, str | bool] = {"gres": f"gpu:{gpus}"}
    for key, value in request.sbatch.items():
        name = key.replace("_", "-")
        if value.lower() == "false":
            options.pop(name, None)
        else:
            options[name] = True if value.lower() in ("true", "") else value
    return options


def _executor(request: Slurm, gpus: int, folder: Path) -> Any:
    try:
        import submitit
    except ImportError:
        raise UsageError("--slurm needs submitit. Install it beside gpu-matrix: pip install submitit") from None
    logging.getLogger("submitit").setLevel(logging.ERROR)
    options = _sbatch_options(request, gpus)
    executor = submitit.SlurmExecutor(folder, max_num_timeout=0)
    executor.update_parameters(
        job_name="gpu-matrix", time=math.ceil(request.time / 60), signal_delay_s=5, additional_parameters=options
    )
    return executor


@contextlib.contextmanager
def submitted(
    commands: Sequence[Sequence[str]], controller: Controller, request: Slurm, gpus: int, folder: Path
) -> Iterator[list[SlurmJob]]:
    """Submits a job for each command. Any that is left at the end is cancelled."""
    jobs = []
    with contextlib.ExitStack() as cancellers:
        try:
            executor = _executor(request, gpus, folder)
            for command in commands:
                jobs.append(SlurmJob(executor.submit(subprocess.call, command, cwd=os.getcwd())))
                cancellers.enter_context(controller.canceller(jobs[-1].id))
        except (RuntimeError, OSError) as error:
            raise HostError(f"Slurm did not take the job: {error}") from None
        yield jobs


def wait_for(
    jobs: Sequence[SlurmJob], controller: Controller, cancellation: Cancellation, announce: Callable[[str], None]
) -> bool:
    """Returns whether every job had ended when we stopped waiting."""
    waiting = {job.id for job in jobs}
    last_answer = time.monotonic()
    pause = FIRST_POLL_SECONDS
    while waiting and time.monotonic() - last_answer < SILENCE_SECONDS:
        select.select([cancellation], [], [], pause)
        if cancellation.number:
            break
        pause = min(pause * POLL_GROWTH, LONGEST_POLL_SECONDS)
        queued = controller.queued_ids()
        if queued is not None:
            last_answer = time.monotonic()
            for job_id in sorted(waiting - queued):
                announce(f"Slurm job {job_id} has ended")
            waiting &= queued
    return not waiting
