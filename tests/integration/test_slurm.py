"""Against a real Slurm, which ci/with-slurm starts on loopback."""

import json
import os

import pytest

from support import FAULTS, ROOT

pytestmark = [
    pytest.mark.exhaustive,
    pytest.mark.skipif(
        os.geteuid() != 0 or not os.path.exists("/usr/sbin/slurmctld"), reason="needs root and slurm-wlm"
    ),
]
HANGS = {"command": ["sh", "-c", "touch started; sleep 600"], "strategy": "control"}
WHEN_STARTED = "gpu-matrix run --slurm & ours=$!; until [ -e started ]; do sleep 0.2; done"


def in_slurm(project, script, gpus, **suites):
    slurm = {"gpus": gpus, "sbatch": {"partition": "gpu", "no_requeue": True, "hold": False}}
    project.write("matrix.yaml", json.dumps({"host": "simulated:b300x8", "slurm": slurm, "suites": suites}))
    return project.finish(project.start(ROOT / "ci/with-slurm", "sh", "-c", script), timeout=180)


def test_each_shard_permutes_inside_its_own_allocation_and_they_merge(project):
    sound = {"command": ["python", str(FAULTS / "default_device_sound.py")]}
    faulty = {"command": ["python", str(FAULTS / "integer_only_parser.py")]}
    done = in_slurm(project, "gpu-matrix run --slurm", 2, a=sound, b=faulty)
    assert done.code == 1, done.out
    assert done.report["complete"] is True
    assert done.finding["suite"] == "b"
    assert done.finding["axis"] == "form"
    for suite, run in zip("ab", done.report["runs"], strict=True):
        used = {uuid for cell in done.report["cells"] if cell["suite"] == suite for uuid in cell["gpus"]}
        assert used == set(run["allocation"])
        assert len(used) == 2


def test_a_secret_in_the_command_reaches_the_job_and_no_file(project):
    project.write("job.sh", 'test "$1" = --token=hunter2hunter2')
    command = "gpu-matrix run --slurm -c matrix.yaml --strategy control -- sh job.sh --token=hunter2hunter2"
    done = in_slurm(project, command, 1, a=HANGS)
    assert done.code == 0, done.out
    assert [path for path in done.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []


def test_a_cancelled_job_and_one_that_never_ran_make_the_run_incomplete(project):
    done = in_slurm(project, f"{WHEN_STARTED}; scancel 2; scancel 1; wait $ours", 8, a=HANGS, b=HANGS)
    assert done.code == 3, done.out
    assert done.report["complete"] is False
    assert done.statuses == ["cancelled"]
    assert "Slurm job 2 was lost or cancelled" in done.out


@pytest.mark.parametrize(("name", "code"), [("TERM", 143), ("KILL", 137)])
def test_ending_the_run_cancels_its_jobs(project, name, code):
    script = f"""
        {WHEN_STARTED}
        kill -{name} $ours
        wait $ours
        code=$?
        while [ -n "$(squeue -h)" ]; do sleep 0.2; done
        exit $code
    """
    assert in_slurm(project, script, 1, a=HANGS).code == code


def test_neither_a_hidden_partition_nor_the_users_filters_make_a_job_seem_ended(project):
    script = """
        scontrol update PartitionName=gpu Hidden=YES
        SQUEUE_STATES=failed SQUEUE_NAMES=other gpu-matrix run --slurm --timeout 77 --follow-ups 0
    """
    done = in_slurm(project, script, 1, a={"command": ["false"], "strategy": "control"})
    assert done.statuses == ["failed"], done.out
    assert done.report["complete"] is True
    assert "--timeout 77" in done.finding["reproduce"]


def test_an_option_with_no_value_reaches_the_job(project):
    shows = {"command": ["sh", "-c", "scontrol show job $SLURM_JOB_ID"], "strategy": "control"}
    assert "Requeue=0" in in_slurm(project, "gpu-matrix run --slurm", 1, a=shows).log()


def test_a_job_that_slurm_refuses_exits_3(project):
    done = in_slurm(project, "gpu-matrix run --slurm", 9, a=HANGS)
    assert done.code == 3
    assert "Slurm did not take the job" in done.err
