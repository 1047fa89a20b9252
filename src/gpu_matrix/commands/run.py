"""`gpu-matrix run`."""

from gpu_matrix.launch.cancellation import Cancellation
from gpu_matrix.options import RunOptions


def main(options: RunOptions) -> int:
    """Runs the suites here, or through Slurm."""
    cancellation = Cancellation()
    with cancellation.deferred():  # importing takes a moment, and a signal then must not leave old reports either
        from gpu_matrix import pipeline

        with pipeline.no_stale_reports(options.out), cancellation.immediate():
            if options.slurm:
                from gpu_matrix.commands.slurm import run_shards

                return run_shards(options, cancellation)
            return pipeline.run(options, cancellation)
