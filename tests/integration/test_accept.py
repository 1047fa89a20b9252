"""`gpu-matrix accept`, from the first red run to the last fix."""

import resource
import shutil

from support import GPU_MATRIX, Project

FILE = "gpu-matrix-known.yaml"
OLD = """
import os, kit
def test_draws(): kit.render(0)
def test_parses(): int(os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
def test_shy(): "CUDA_VISIBLE_DEVICES" in os.environ or kit.render(0)
"""
PYTEST = ("pair", "--follow-ups", "0", "--", "pytest")


def test_run_accept_run_is_green_until_something_is_new(tmp_path):
    project = Project(tmp_path / "first")
    project.write("test_old.py", OLD)
    red = project.run_on(*PYTEST)
    assert red.code == 1
    assert "gpu-matrix accept" in red.out
    assert project.call("accept").code == 0
    text = (project.folder / FILE).read_text()
    assert project.call("accept").code == 0
    assert (project.folder / FILE).read_text() == text

    project = Project(shutil.move(project.folder, tmp_path / "second"))
    project.write("test_old.py", "\n\n" + OLD)
    green = project.run_on(*PYTEST)
    assert green.code == 0, green.out
    assert "2 known findings, 1 unchecked (1 known)" in green.out

    project.write("test_old.py", OLD.replace("int(os", "str(os") + "def test_draws_too(): kit.render(0)")
    red = project.run_on(*PYTEST)
    assert [each["tests"] for each in red.report["findings"] if not each["known"]] == [["test_old.py::test_draws_too"]]
    assert [entry["test"] for entry in red.report["prunable"]] == ["test_old.py::test_parses"]
    assert "--prune" in red.out
    assert project.call("accept", "--prune").code == 0
    left = [line for line in (project.folder / FILE).read_text().splitlines() if line.startswith("-")]
    assert left == ["- test: test_old.py::test_draws", "- test: test_old.py::test_shy"]


def test_a_fixed_test_that_no_longer_reads_the_mask_still_runs_where_it_had_failed(project):
    project.tests("import os\ndef test_it(): assert os.getenv('CUDA_VISIBLE_DEVICES') != '1,0'", "simulated:pair")
    assert project.run("--follow-ups", "0").code == 1
    project.call("accept")
    project.write("test_it.py", "def test_it(): pass")
    assert len(project.run("--follow-ups", "0").report["prunable"]) == 1


def test_one_commands_failure_is_not_accepted_for_another(project):
    project.run_on("single", "--strategy", "control", "--", "false")
    project.call("accept")
    assert project.run_on("single", "--strategy", "control", "--", "false").code == 0
    assert project.run_on("single", "--strategy", "control", "--", "sh", "-c", "exit 1").code == 1


def test_the_file_goes_beside_the_runs_matrix_yaml_and_is_never_spoilt(project):
    project.write("sub/m.yaml", "suites: {s: {command: 'false', strategy: control}}")
    run = ("single", "-c", "sub/m.yaml", "--out", "out")
    assert project.call("accept").code == 2
    assert "gpu-matrix accept out" in project.run_on(*run).out
    file = project.write(f"sub/{FILE}", "# mine\n")

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    assert project.shell(*GPU_MATRIX, "accept", "out", preexec_fn=fill_the_disk).code == 3
    assert file.read_text() == "# mine\n"
    assert project.call("accept", "out").code == 0
    assert project.call("report", "out", "-c", "sub/m.yaml").code == 0
    assert project.run_on(*run).code == 0

    file.write_text("# mine\n- [")
    for done in (project.call("accept", "out"), project.call("accept", "out", "--prune"), project.run_on(*run)):
        assert done.code == 2
        assert f"sub/{FILE}:" in done.err
    assert file.read_text() == "# mine\n- ["
    file.unlink()
    assert "incomplete" in project.call("accept", "out").err
