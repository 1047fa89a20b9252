"""`exec` leaves a job as it is, and neither it nor `watch` hides anything from a run that it is part of."""

import json
import os
import shlex
import signal

import psutil
import pytest

from support import GPU_MATRIX, exhaustive, wait_until

PAIR = "--host simulated:pair"
RENDERS_ON_GPU_1 = ["python", "-c", "import kit; kit.render(0)"]
JOB = """\
    import os, signal, sys

    given = int(sys.argv[1])
    with open(os.path.join(os.environ["TMPDIR"], "checkpoint"), "w") as file:
        print(signal.getsignal(signal.SIGINT).name, file=file)
    awaited = {signal.SIGUSR1, signal.SIGALRM, signal.SIGXCPU, signal.SIGRTMIN}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    os.write(given, b"up")
    os.close(given)
    while awaited:
        awaited.remove(signal.sigwait(awaited))
    os.kill(os.getpid(), signal.SIGUSR2)
"""


@pytest.fixture
def on_a_machine(project):
    """Makes a simulated pair the machine as it is found, with nothing watching."""
    lines = project.call("exec", *PAIR.split(), "--confine", "--print-env").out
    unconfine = "import os, json; from gpu_matrix.hosts.layers.confinement import Confinement as C; "
    unconfine += "env = dict(os.environ); C.remove(env); print(json.dumps(env))"
    project.env = json.loads(project.shell("sh", "-c", f"{lines}python -c {shlex.quote(unconfine)}").out)


@pytest.mark.parametrize(
    "options",
    [
        "--align",
        f"{PAIR} --mask 0 --align --confine",
        exhaustive(""),
        exhaustive("--confine"),
        exhaustive("--align --confine"),
        exhaustive("--align --mask 1"),
        exhaustive("--host decoy --slot 2"),
        exhaustive(f"{PAIR} --cell command.index-0"),
    ],
)
def test_a_job_keeps_its_descriptors_files_signals_and_exit_status(project, on_a_machine, options):
    project.write("job.py", JOB)
    scratch = project.folder / "scratch"
    scratch.mkdir()
    reading, writing = os.pipe()
    process = project.start(
        *[*GPU_MATRIX, "exec", *options.split(), "--", "python", "job.py", writing],
        env={"TMPDIR": str(scratch)},
        pass_fds=[writing],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    )
    os.close(writing)
    with open(reading) as pipe:
        assert pipe.read() == "up", project.finish(process).err
    for number in (signal.SIGUSR1, signal.SIGALRM, signal.SIGXCPU, signal.SIGRTMIN):
        process.send_signal(number)
    assert project.finish(process, timeout=60).code == -signal.SIGUSR2
    assert {path.name: path.read_text() for path in scratch.iterdir()} == {"checkpoint": "SIG_IGN\n"}


def test_the_job_stops_continues_and_dies_with_exec_and_its_daemon_goes_on(project):
    project.write("job", "sleep 600 >/dev/null 2>&1 & echo $$ $!; wait").chmod(0o755)  # with no #! line
    process = project.start(*GPU_MATRIX, "exec", *PAIR.split(), "--", "./job", preexec_fn=os.setpgrp)
    job, daemon = (psutil.Process(int(pid)) for pid in process.stdout.readline().split())
    both = [job, psutil.Process(process.pid)]
    process.send_signal(signal.SIGTSTP)
    wait_until(lambda: all(each.status() == psutil.STATUS_STOPPED for each in both))
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: job.status() != psutil.STATUS_STOPPED)
    process.kill()
    project.finish(process, timeout=60)
    wait_until(lambda: project.processes() == [daemon])
    daemon.kill()


def test_confining_an_aligned_job_keeps_it_on_its_gpu(project):
    code = "import os, kit; print(os.environ['PYGLET_HEADLESS_DEVICE'], len(kit.egl_devices()))"
    done = project.python(code, "--confine", inside="simulated:pair --mask 0 --align")
    assert done.out == "0 1\n"


@pytest.mark.parametrize(
    "wrapper",
    [
        "watch",
        f"exec {PAIR}",
        exhaustive(f"watch {PAIR}"),
        exhaustive("watch -- gpu-matrix watch"),
        exhaustive("exec"),
        exhaustive("exec --cell command.control"),
        exhaustive("exec --host decoy:pair --slot 0"),
    ],
)
def test_a_run_sees_a_fault_behind_watch_or_exec(project, wrapper):
    command = ["gpu-matrix", *wrapper.split(), "--", *RENDERS_ON_GPU_1]
    done = project.run_on("pair", "--cell", "command.index-0", "--follow-ups", "0", "--", *command)
    assert done.kinds == ["graphics-on-hidden-gpu"], done.out + done.log()
    if wrapper.startswith("watch"):
        assert "used GPU 1 through EGL" in done.log()


def test_ctrl_c_on_the_terminal_reaches_the_job_once(project):
    code = """
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        print("up", flush=True)
        while signal.sigwait({signal.SIGINT, signal.SIGTERM}) == signal.SIGINT:
            print("interrupted", flush=True)
    """
    keyboard, terminal = os.openpty()
    command = ["setsid", "--ctty", *GPU_MATRIX, "exec", *PAIR.split(), "--", "python", project.write("job.py", code)]
    process = project.start(*command, stdin=terminal)
    assert process.stdout.readline() == "up\n"
    process.send_signal(signal.SIGSTOP)  # so that a second SIGINT could not merge with the first
    os.write(keyboard, b"\x03")
    assert process.stdout.readline() == "interrupted\n"
    process.terminate()
    process.send_signal(signal.SIGCONT)
    done = project.finish(process, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert (done.code, done.out) == (0, "")
