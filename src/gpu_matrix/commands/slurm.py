"""`gpu-matrix run --slurm`: one allocation for each shard, then a merge.

Slurm picks the GPUs, so each job permutes masks inside its own allocation.
"""

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from gpu_matrix.commands.merge import join_journals
from gpu_matrix.config.known_file import known_file_beside, read_known_file
from gpu_matrix.config.loading import Config
from gpu_matrix.errors import ExitCode, UsageError
from gpu_matrix.journal import folder
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.launch.slurm_jobs import Controller, SlurmJob, submitted, wait_for
from gpu_matrix.options import RunOptions, Shard, as_arguments
from gpu_matrix.pipeline.planning import fix_seed, read_config
from gpu_matrix.pipeline.reporting import judge_and_report
from gpu_matrix.report.progress import Progress
from gpu_matrix.report.terminal import say

USUAL_GPUS = 2


def _shard_command(options: RunOptions, config: Config, shard: Shard, out: Path) -> list[str]:
    """Returns the command of one job, which has every option but those that belong to the merge."""
    its_options = replace(options, slurm=False, shard=shard, out=out.absolute(), baseline=None, history=None)
    if not options.host and config.matrix.host == "auto":
        its_options = replace(its_options, host="hardware")  # a GPU job never simulates by accident
    return _without_secrets([sys.executable, "-m", "gpu_matrix", "run", *as_arguments(its_options)], shard)


def _without_secrets(command: list[str], shard: Shard) -> list[str]:
    """submitit stores a job's command in the report folder, so words with secrets go in the job's environment."""
    variables: dict[str, str] = {}
    words = []
    for word, marked in zip(command, SECRETS.mark_in_command(command), strict=True):
        if word == marked:
            words.append(shlex.quote(word))
        else:
            variable = f"GPU_MATRIX_WORD_{shard.number}_{len(variables)}"
            variables[variable] = word
            words.append(f'"${variable}"')
    if not variables:
        return command
    os.environ.update(variables)
    return ["sh", "-uc", f'set -- {" ".join(words)}; unset {" ".join(variables)}; exec "$@"']


def _gpus_per_job(config: Config) -> int:
    sizes = [size for suite in config.suites.values() for size in suite.gpus if size != "all"]
    return config.matrix.slurm.gpus or max(sizes, default=USUAL_GPUS)


def _describe_loss(job: SlurmJob) -> str:
    loss = f"Slurm job {job.id} was lost or cancelled before it ran any cell"
    if last_words := job.last_words():
        return f"{loss}: {last_words}"
    return loss


def run_shards(options: RunOptions, cancellation: Cancellation) -> int:
    """Runs each shard as a job, merges their journals into `--out`, and returns the exit code."""
    config = read_config(options)
    read_known_file(known_file_beside(options.config))  # so that a malformed one takes no allocation
    if options.shard or options.cells:
        raise UsageError("--slurm chooses the shards itself, so it cannot go with --shard or --cell")
    controller = Controller(config.matrix.slurm)
    options = fix_seed(options)
    total = config.matrix.slurm.shards or max(len(config.suites), 1)
    work = options.out / "slurm"
    outs = {Shard(number, total): work / f"shard-{number}" for number in range(1, total + 1)}
    commands = [_shard_command(options, config, shard, out) for shard, out in outs.items()]

    with folder.claimed(options.out), cancellation.deferred():
        folder.start_afresh(options.out, [])
        if not options.continues:
            for out in filter(Path.exists, outs.values()):
                with folder.claimed(out):
                    folder.start_afresh(out, [])  # or a job that never ran would pass on last time's journal
        with submitted(commands, controller, config.matrix.slurm, _gpus_per_job(config), work / "submitit") as jobs:
            say(f"gpu-matrix: submitted Slurm jobs {', '.join(job.id for job in jobs)}", "bold")
            all_ended = wait_for(jobs, controller, cancellation, Progress(verbose=options.verbose).note)
        found = list(filter(folder.has_journal, outs.values()))
        lost = [_describe_loss(job) for job, out in zip(jobs, outs.values(), strict=True) if out not in found]
        was_refused = all_ended and any(job.exit_code() == ExitCode.USAGE for job in jobs)
        history = join_journals(found, options.out, options, lost)
        code = judge_and_report(history, options.out, options, cancellation)
    return ExitCode.USAGE if was_refused else code
