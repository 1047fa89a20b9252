"""What a run makes of the witness's events. tests/native tests the events themselves."""

import textwrap

import pytest

from support import FAULTS, PYGLET_TEST, exhaustive


def test_watching_does_not_start_cuda(project):
    code = """
        from gpu_matrix.suites.conformance import observer
        first_gpu = os.environ["GPU_MATRIX_ALLOCATION"].split(",")[0]
        assert not observer.rendered(first_gpu)
    """
    project.program(code, masks=["0"])
    done = project.run()
    assert done.code == 0
    assert done.contexts == [("graphics", 0)]


@pytest.mark.parametrize("extra", [[], exhaustive(["-p", "xdist", "-n2"])], ids=["plain", "xdist"])
def test_a_silent_fault_names_its_test_its_line_and_the_fix_that_was_tried(project, extra):
    project.write("test_it.py", PYGLET_TEST + "\n    def test_innocent(): pass\n")
    project.matrix(s={"pytest": ["test_it.py", *extra], "masks": ["5"]})
    done = project.run()
    assert done.code == 1
    assert done.statuses == ["passed"]
    assert done.finding["tests"] == ["test_it.py::test_renders"]
    assert (
        "test_renders renders on EGL device 0 whatever the mask. "
        "Under CUDA_VISIBLE_DEVICES=5, CUDA device 0 is EGL device 5."
    ) in done.finding["message"]
    if not extra:
        assert done.finding["site"] == "test_it.py:6"
        assert "With PYGLET_HEADLESS_DEVICE=5 it passes." in done.finding["message"]
        assert "headless_device" in done.finding["fix"]


def test_a_suite_stops_after_it_strays_outside_the_allocation_unless_allowed(project):
    project.matrix(
        s={"command": ["python", str(FAULTS / "default_device.py")], "serial": True}, other={"command": ["true"]}
    )
    done = project.run(env={"CUDA_VISIBLE_DEVICES": "4,5"})
    ran = [cell["suite"] for cell in done.report["cells"] if cell["status"] != "cancelled"]
    assert done.code == 1
    assert ran.count("s") == 1
    assert ran.count("other") > 1
    assert done.report["follow_ups"] == []
    assert "outside your allocation" in done.finding["message"]
    assert "cancelled" not in project.run("--allow-outside", env={"CUDA_VISIBLE_DEVICES": "4,5"}).statuses


def test_a_host_that_the_witness_declines_is_refused_with_its_reason(project):
    """No room can be made for this library's thread-local storage, and every process loads it."""
    source = "static __thread char block[8] __attribute__((aligned(4096))); void *get(void) { return block; }"
    project.compile(source, "greedy.so", "-shared", "-fPIC", "-ftls-model=initial-exec")
    done = project.run_on("single", "--", "true", env={"LD_PRELOAD": str(project.folder / "greedy.so")})
    assert done.code == 3
    assert "nothing can be checked here: a program's thread-local storage" in done.out + done.err


def test_a_childs_own_environment_is_traced_to_its_line_and_our_additions_are_not_blamed_on_the_test(project):
    tests = """
        import os, subprocess, sys
        def test_starts_a_worker():
            subprocess.run([sys.executable, "-c", "import kit; kit.compute(0)"], env=os.environ | WORKER, check=True)
        def test_empty():
            assert subprocess.check_output(["env", "-i", "A=1", "env"], text=True).splitlines() == ["A=1"]
        def test_broken():
            subprocess.run(["/bin/false"], env={}, check=True)
        WORKER = {"CUDA_VISIBLE_DEVICES": "0"}
    """
    project.write("test_it.py", textwrap.dedent(tests).lstrip())
    project.matrix(s={"pytest": ["test_it.py"], "masks": ["5"], "follow_ups": 0})
    done = project.run()
    worker, broken = done.report["findings"]
    assert worker["mask_site"] == "test_it.py:3"
    assert broken["kind"] == "always-fails"
    assert broken["tests"] == ["test_it.py::test_broken"]
    [unchecked] = done.report["unchecked"]
    assert unchecked["test"] == "test_it.py::test_empty"
    assert "fails on the variables that gpu-matrix adds" in unchecked["reason"]
