"""Several clusters need Slurm's accounting database, so scripts play squeue and scancel."""

import os

import pytest

from gpu_matrix.config.matrix import Slurm
from gpu_matrix.errors import UsageError
from gpu_matrix.launch.slurm_jobs import Controller
from support import wait_until

PROGRAMS = {
    "squeue": 'echo "CLUSTER: 7"; echo "$SQUEUE_USERS$*"',
    "scancel": 'echo "$SCANCEL_STATE$*" > "$0.said"',
    "sleep": 'touch "$0.started"; exec /bin/sleep "$@"',
}


@pytest.mark.parametrize(("variables", "cluster"), [({}, "far"), ({"SBATCH_CLUSTERS": "farther"}, "farther")])
def test_jobs_are_sought_and_cancelled_on_their_own_cluster(project, monkeypatch, variables, cluster):
    for name, script in PROGRAMS.items():
        project.write(name, f"#!/bin/sh\n{script}").chmod(0o755)
    variables |= {"PATH": f"{project.folder}:{os.defpath}", "SQUEUE_USERS": "other", "SCANCEL_STATE": "PENDING"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    controller = Controller(Slurm(sbatch={"clusters": "far"}))
    assert controller.queued_ids() == {"CLUSTER: 7", f"--noheader --me --all --format=%i --clusters={cluster}"}

    with controller.canceller("12"):
        wait_until((project.folder / "sleep.started").exists)
    assert (project.folder / "scancel.said").read_text() == f"--clusters={cluster} 12\n"


def test_a_choice_of_clusters_is_refused():
    with pytest.raises(UsageError, match="one Slurm cluster"):
        Controller(Slurm(sbatch={"clusters": "a,b"}))
