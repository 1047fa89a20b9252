"""`gpu-matrix watch` changes nothing about a job, and says which GPUs it used."""

import os
import signal
import subprocess

import pytest

from support import GPU_MATRIX, wait_until

WATCH = [*GPU_MATRIX, "watch", "--host", "simulated:b300x8"]
MASKED = {"CUDA_VISIBLE_DEVICES": "5"}
ON_THE_DEFAULT_DEVICE = """\
    import sys, kit
    kit.render(0)
    print(sys.stdin.readline().strip())
    sys.exit(7)
"""


def test_it_warns_while_the_job_runs_and_ends_with_a_table_and_the_jobs_exit_code(project):
    project.write("job.py", ON_THE_DEFAULT_DEVICE)
    process = project.start(*WATCH, "--", "python", "job.py", env=MASKED, stdin=subprocess.PIPE)
    warning = next(line for line in process.stderr if "graphics-on-hidden-gpu" in line)
    assert "used GPU 0 through EGL" in warning
    process.stdin.write("typed\n")
    done = project.finish(process)
    assert done.code == 7
    assert done.out == "typed\n"
    [row] = [line.split() for line in done.err.splitlines() if line.startswith("  python (")]
    assert row[2:5] == ["EGL", "GPU", "0"]
    assert "kit.py:" in row[5]
    assert row[-1] == "graphics-on-hidden-gpu"
    assert not done.folder.exists()


def test_strict_makes_a_finding_exit_1_and_out_gets_reports_that_can_be_judged_again(project):
    job = ["--", "python", "-c", "import kit; kit.render(0)"]
    done = project.shell(*WATCH, "--strict", "--out", "seen", *job, env=MASKED)
    assert done.code == 1
    assert done.kinds == ["graphics-on-hidden-gpu"]
    assert project.call("report", "seen").code == 1


@pytest.mark.exhaustive
@pytest.mark.parametrize("program", ["default_device_sound", "surveys_every_gpu_sound"])
def test_a_sound_job_passes_strict_with_no_warning(project, program):
    done = project.shell(*WATCH, "--strict", "--", "python", "-m", program, env=MASKED)
    assert done.code == 0
    assert "kept to its own GPUs" in done.err
    assert "hidden" not in done.err


def test_the_job_keeps_its_mask_tmpdir_and_daemons_and_gets_our_signals(project):
    script = 'sleep 600 >/dev/null 2>&1 & echo $! "$CUDA_VISIBLE_DEVICES" "$TMPDIR"; wait'
    env = {"CUDA_VISIBLE_DEVICES": "5,-1", "TMPDIR": str(project.folder)}
    process = project.start(*WATCH, "--", "sh", "-c", script, env=env)
    daemon, *variables = process.stdout.readline().split()
    process.terminate()
    done = project.finish(process, timeout=60)
    survivors = [each.pid for each in project.processes()]
    os.kill(int(daemon), signal.SIGKILL)
    assert variables == list(env.values())
    assert done.code == 128 + signal.SIGTERM
    assert "saw nothing" in done.err
    assert survivors == [int(daemon)]
    wait_until(lambda: not project.processes())
    assert list(project.folder.glob("gpu-matrix-*")) == []


@pytest.mark.parametrize("command", [["./sealed"], ["python", "job.py"]], ids=["itself", "a-child"])
def test_a_static_program_is_named_and_fails_strict(project, command):
    project.compile("int main(void) { return 0; }", "sealed", "-static")
    project.write("job.py", "import os, kit; kit.render(0); os.system('./sealed')")
    done = project.shell(*WATCH, "--strict", "--", *command)
    assert done.code == 3
    assert "sealed, which is statically linked" in done.err
    assert "kept to its own GPUs" not in done.err


def test_a_job_that_counts_the_drivers_files_on_a_simulated_host_fails_strict(project):
    done = project.shell(*WATCH, "--strict", "--", "sh", "-c", "test -e /dev/nvidia3 || true")
    assert done.code == 3
    assert "it looked for GPUs in /dev/nvidia3" in done.err
