"""Real signals, real processes, and a disk that really refuses."""

import os
import resource
import signal

import pytest

from support import GPU_MATRIX, exhaustive, wait_until

# GPU 0's cell ends at once. Any other leaves a process in a new session, and ignores every signal that it can.
STUBBORN = """
    import signal
    print(os.environ["GPU_MATRIX_CELL"], file=open("ran", "a"), flush=True)
    if os.environ["CUDA_VISIBLE_DEVICES"] != "0" and not os.path.exists("go"):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        if os.fork() == 0:
            os.setsid()
            if os.fork():
                os._exit(0)
            open("hanging", "w").write(os.environ["TMPDIR"])
        time.sleep(600)
"""
NOXFILE = "from gpu_matrix.nox import add_sessions\nadd_sessions()\n"
FRONT_ENDS = {
    "gpu-matrix": [*GPU_MATRIX, "run"],
    "nox": ["nox", "-s", "gpu-matrix"],
    "tox": ["tox", "-e", "gpu-matrix"],
}


def start_hanging(project, command=FRONT_ENDS["gpu-matrix"], **options):
    project.program(STUBBORN)
    project.matrix(
        first={"command": ["python", "program.py"], "masks": ["0"], "serial": False},
        s={"command": ["python", "program.py"], "masks": ["1"], "axes": {"N": [1, 2]}, "serial": False},
    )
    project.write("noxfile.py", NOXFILE)
    project.write("tox.ini", "[tox]")
    process = project.start(*command, **options)
    journal = project.folder / "gpu-matrix-report/journal.jsonl"
    mark = project.folder / "hanging"
    wait_until(lambda: mark.exists() and mark.read_text() and '"observation"' in journal.read_text())
    return process


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, exhaustive(signal.SIGHUP)], ids=lambda number: number.name
)
@pytest.mark.parametrize("front_end", ["gpu-matrix", exhaustive("nox")])
def test_a_signal_ends_every_process_and_leaves_an_incomplete_report(project, front_end, number):
    process = start_hanging(project, FRONT_ENDS[front_end])
    process.send_signal(number)
    done = project.finish(process, timeout=30)
    assert done.code == 128 + number
    assert done.report["complete"] is False
    assert done.statuses == ["passed", "cancelled", "cancelled"]
    assert project.processes() == []


@pytest.mark.parametrize(
    "front_end", ["gpu-matrix", exhaustive("nox"), exhaustive("tox"), exhaustive("the whole group")]
)
def test_after_sigkill_nothing_outlives_it_and_every_finished_cell_is_recovered(project, front_end):
    process = start_hanging(project, FRONT_ENDS.get(front_end, FRONT_ENDS["gpu-matrix"]), start_new_session=True)
    if front_end in FRONT_ENDS:
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not project.processes(), 30)
    process.communicate()
    assert not os.path.exists((project.folder / "hanging").read_text())
    with (project.folder / "gpu-matrix-report/journal.jsonl").open("a") as journal:
        journal.write('{"result":{"cell":"s.ind')
    done = project.call("report", "gpu-matrix-report")
    assert done.code == 3
    assert done.report["complete"] is False
    assert done.statuses == ["passed", "cancelled", "cancelled"]

    project.write("go", "")
    # tox has an environment of its own, and a run starts again in another.
    again = [*FRONT_ENDS["tox"], "--"] if front_end == "tox" else FRONT_ENDS["gpu-matrix"]
    resumed = project.finish(project.start(*again, "--resume"))
    assert resumed.code == 0
    assert resumed.report["complete"] is True
    assert "waiting" not in resumed.out
    assert (project.folder / "ran").read_text().count("first.index-0") == 1


def test_what_a_passing_cell_leaves_running_is_ended(project):
    project.matrix(s={"command": ["sh", "-c", "setsid sleep 600 & true"], "masks": ["0"]})
    assert project.run().code == 0
    assert project.processes() == []


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))


def test_a_full_disk_gives_a_clear_error_and_spoils_no_earlier_result(project):
    project.program(
        "print('x=' + 'y' * 9000, file=open(os.environ['GPU_MATRIX_FACTS'], 'a'))", masks=list("01234567"), serial=True
    )
    done = project.shell(*GPU_MATRIX, "run", preexec_fn=limit_file_size)
    assert done.code == 3
    assert "cannot write" in done.err
    assert "--resume" in done.err
    assert project.processes() == []
    assert 0 < project.call("report", "gpu-matrix-report").statuses.count("passed") < 8
    assert project.run("--resume").statuses == ["passed"] * 8


def test_a_log_that_could_not_be_written_is_not_a_pass(project):
    project.program("print('y' * 90_000)", masks=["0"])
    done = project.shell(*GPU_MATRIX, "run", preexec_fn=limit_file_size)
    assert done.code == 3
    assert "s.index-0.log" in done.err
