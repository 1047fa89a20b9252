"""Runs and users that share a machine keep off each other's GPUs."""

import itertools
import os
import subprocess
import tempfile
from typing import NamedTuple

import psutil
import pytest

from gpu_matrix.hosts.lease import Leases
from support import GPU_MATRIX

NOBODY = 65534
TAKEN = 10
BUSY = 11


class Span(NamedTuple):
    gpus: set
    start: float
    end: float


def spans_of(done):
    for position, cell in enumerate(done.report["cells"]):
        start, end = map(float, done.log(position).split())
        yield Span(set(cell["gpus"]), start, end)


def on_shared(profile):
    """A run's own simulation takes no leases. One that it finds around it is a machine like any other."""
    return [*GPU_MATRIX, "exec", "--host", f"simulated:{profile}", "--", *GPU_MATRIX]


def hold(project, mask):
    """Starts a process that holds the mask's leases until its input ends."""
    command = ["exec", "--mask", mask, "--", "sh", "-c", "echo up; cat"]
    return project.start(*on_shared("b300x8"), *command, stdin=subprocess.PIPE)


@pytest.mark.exhaustive
def test_two_runs_never_share_a_gpu(project):
    program = """
        start = time.monotonic()
        time.sleep(0.15)
        print(start, time.monotonic())
    """
    project.program(program, "real", strategy="all")
    processes = {out: project.start(*on_shared("pair"), "run", "--out", out) for out in ("a", "b")}
    runs = [project.finish(process, out) for out, process in processes.items()]
    assert [done.code for done in runs] == [0, 0]
    for one, other in itertools.combinations([span for done in runs for span in spans_of(done)], 2):
        if one.gpus & other.gpus:
            assert one.end <= other.start or other.end <= one.start


def test_a_waiting_run_says_who_holds_the_lease_and_a_second_writer_is_refused(project):
    holder = hold(project, "5")
    holder.stdout.readline()
    project.program("", "real", masks=["5"])
    waiter = project.start(*on_shared("b300x8"), "run")
    waiting = next(line for line in waiter.stdout if "waiting" in line)
    assert any(f"process {each.pid} " in waiting for each in psutil.Process(holder.pid).children(recursive=True))
    assert "another gpu-matrix run is writing" in project.run_on("b300x8").err
    assert project.call("exec", "--", "true", inside="simulated:b300x8").code == 0
    with_gpus_of_its_own = project.run_on("b300x8", "--out", "other")
    assert with_gpus_of_its_own.code == 0
    assert "waiting" not in with_gpus_of_its_own.out
    holder.communicate("")
    assert project.finish(waiter).code == 0


@pytest.mark.exhaustive
def test_a_cell_that_waits_for_two_gpus_goes_before_a_later_one_that_wants_the_free_one(project):
    holder = hold(project, "5")
    holder.stdout.readline()
    runs = {}
    for mask in ("4,5", "4"):
        project.matrix("real", s={"command": ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES >> order"], "masks": [mask]})
        runs[mask] = project.start(*on_shared("b300x8"), "run", "--out", mask)
        assert any("waiting" in line for line in runs[mask].stdout)
    holder.communicate("")
    assert [project.finish(process, out).code for out, process in runs.items()] == [0, 0]
    assert (project.folder / "order").read_text() == "4,5\n4\n"


def take_as_nobody(uuid):
    pid = os.fork()
    if pid == 0:
        try:
            os.setuid(NOBODY)
            os._exit(BUSY if Leases().take([uuid]) else TAKEN)
        finally:
            os._exit(1)
    _, status = os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(status)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_another_user_can_take_a_lease_whose_file_we_made_and_is_kept_out_while_we_hold_it(monkeypatch):
    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o755)
        monkeypatch.setenv("GPU_MATRIX_LEASE_DIR", f"{shared}/leases")
        ours = Leases()
        umask = os.umask(0o077)
        ours.take(["GPU-x"])
        os.umask(umask)
        assert take_as_nobody("GPU-x") == BUSY
        ours.give_back(["GPU-x"])
        assert take_as_nobody("GPU-x") == TAKEN


def test_a_lease_file_that_is_a_link_is_refused_and_its_target_is_untouched(project):
    project.program("", "real", masks=["0"])
    victim = project.write("victim", "precious")
    (project.folder / ".leases").mkdir()
    (project.folder / ".leases" / "GPU-a1b2c3d4-1111-4222-8333-abcdef012345").symlink_to(victim)
    done = project.run(inside="simulated:single")
    assert done.code == 3
    assert "cannot use the lease file" in done.err
    assert victim.read_text() == "precious"
