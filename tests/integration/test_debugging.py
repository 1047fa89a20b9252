"""From a finding in a report to a debugger, or to a `known` entry."""

import subprocess

from support import GPU_MATRIX

FAILING = """
    import os

    def test_other():
        raise SystemError

    def test_it():
        seen = os.environ["CUDA_VISIBLE_DEVICES"] + os.environ["MODE"] + os.environ["FIXED"]
        assert not seen
"""


def test_exec_runs_a_cell_of_a_suite_so_that_pdb_works(project):
    project.tests(FAILING, "simulated:pair", axes={"MODE": ["a", "b"]}, env={"FIXED": "x"}, default=False)
    arguments = ["--cell", "s.index-1.MODE-b", "--test", "test_it.py::test_it", "--", "--pdb"]
    process = project.start(*GPU_MATRIX, "exec", *arguments, stdin=subprocess.PIPE)
    output, _ = process.communicate("p 'it was ' + seen\ncontinue\n")
    assert "it was 1bx" in output
    assert "1 failed, 1 deselected" in output
    assert process.returncode == 1


def test_exec_runs_a_cell_of_a_typed_command(project):
    cell = ["exec", "--host", "simulated:pair", "--cell", "command.index-1-0"]
    assert project.call(*cell, "--", "printenv", "CUDA_VISIBLE_DEVICES").out == "1,0\n"
    assert "give that command" in project.call(*cell).err


def test_report_applies_a_new_known_entry_without_a_rerun(project):
    suite = {"command": ["sh", "-c", "echo >> ran; false"], "masks": ["0"]}
    project.matrix("simulated:pair", s=suite)
    assert project.run().code == 1
    (project.folder / "ran").unlink()
    project.matrix("simulated:pair", s=suite | {"known": [{"kind": "always-fails", "reason": "reported"}]})
    done = project.call("report", "gpu-matrix-report", "-c", "matrix.yaml")
    assert done.code == 0
    assert done.finding["known"]
    assert not (project.folder / "ran").exists()

    project.matrix(other=suite)
    assert "none of this run's suites" in project.call("report", "gpu-matrix-report", "-c", "matrix.yaml").err


def test_exec_runs_a_follow_up_by_its_id(project):
    project.program(
        "import kit; print(len(kit.egl_devices()), os.environ.get('PYGLET_HEADLESS_DEVICE'))", "simulated:pair"
    )
    assert project.call("exec", "--cell", "s.index-0.again-2").out == "3 None\n"
    assert project.call("exec", "--cell", "s.index-0.pinned.again-1").out == "3 1\n"
    assert project.call("exec", "--cell", "s.index-0.confined").out.split()[0] == "1"
    assert "no cell 's.index-9'" in project.call("exec", "--cell", "s.index-9.pinned").err


def test_a_file_that_cannot_be_collected_is_known_by_its_name_and_hides_no_other(project):
    project.write("test_good.py", "def test_it(): pass")
    project.write("test_old.py", "import absent")
    known = [{"test": "test_old.py", "reason": "reported"}]
    suite = {"pytest": ["--continue-on-collection-errors"], "masks": ["0"], "follow_ups": 0, "known": known}
    project.matrix("simulated:single", s=suite)
    done = project.run()
    assert done.code == 0, done.out
    assert done.finding["known_reason"] == "reported"

    project.write("test_recent.py", "import absent")
    assert project.run().code == 1


def test_a_test_that_gives_up_with_xfail_under_one_spelling_depends_on_the_mask(project):
    tests = """
        import os, pytest

        def test_gives_up():
            if os.environ["CUDA_VISIBLE_DEVICES"].startswith("GPU-"):
                pytest.xfail("no context")

        @pytest.mark.xfail
        def test_marked():
            assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"
    """
    project.tests(tests, "simulated:single")
    done = project.run("--cell", "s.index-0", "--cell", "s.uuid-0")
    assert done.finding["kind"] == "mask-dependent"
    assert done.finding["tests"] == ["test_it.py::test_gives_up", "test_it.py::test_marked"]
    assert "no context" in done.finding["message"]
