"""A project's own nox sessions, tox environments and pytest command, under the matrix."""

import json
import sys
from pathlib import Path

import pytest

from support import FAULTS, PYGLET_TEST, exhaustive

ONE_CELL = "--host simulated:pair --cell command.index-0"
"""On this host the mask 0 hides the GPU behind EGL device 0."""

TESTS = """
    import os, kit
    def test_renders():
        kit.render(0 if os.environ.get("RELEASE", "3") == "3" else kit.egl_index(0))
"""
RUNTIME_TEST = """
    import os
    from cuda.bindings import runtime
    def test_the_runtime_is_served(): assert runtime.cudaGetDeviceCount() == (0, 1)
    def test_the_suites_variable_is_passed(): assert os.environ["WANTED"] == "yes"
"""
NOXFILE = f"""
    import nox
    @nox.session(venv_backend="venv", venv_params=["--without-pip"])
    @nox.parametrize("release", ["3", "4"])
    def tests(session, release):
        session.run_install("sh", "-c", f"echo {{release}} >> installs", external=True)
        RUN({sys.executable!r}, "-m", "pytest", *session.posargs, env={{"RELEASE": release}}, external=True)
"""
TOX_INI = f"""
    [tox]
    env_list = new
    no_package = true
    [testenv]
    allowlist_externals = *
    set_env = PYTHONPATH = {FAULTS}
    commands = {sys.executable} -m pytest --basetemp={{env_tmp_dir}} {{posargs}}
    [testenv:old]
    [testenv:new]
    set_env =
        {{[testenv]set_env}}
        RELEASE = 4
"""


def report_in(project, folder):
    return json.loads((project.folder / "gpu-matrix-report" / folder / "report.json").read_text())


def installs(project):
    return (project.folder / "installs").read_text().split()


def test_pytest_hands_its_command_to_the_matrix_before_any_conftest_runs(project):
    project.write("conftest.py", "import os\nassert 'GPU_MATRIX_CELL' in os.environ")
    project.write("test_it.py", f"{TESTS}\n    def test_unasked(): assert False")
    done = project.shell(
        "pytest", "-p", "gpu_matrix", "--gpu-matrix", "-k", "renders", env={"GPU_MATRIX_OPTIONS": ONE_CELL}
    )
    assert done.code == 1, done.err
    assert done.finding["kind"] == "graphics-on-hidden-gpu"
    assert done.finding["tests"] == ["test_it.py::test_renders"]


def test_the_pytest_flag_works_inside_exec_and_inherits_its_host(project):
    project.write("test_it.py", TESTS)
    one_cell = {"GPU_MATRIX_OPTIONS": "--cell command.index-0"}
    done = project.call("exec", "--host", "simulated:pair", "--", "pytest", "--gpu-matrix", env=one_cell)
    assert done.code == 1
    assert done.kinds == ["graphics-on-hidden-gpu"]
    assert "graphics-on-hidden-gpu" in done.out


def test_nox_sessions_are_installed_once_and_a_finding_names_the_one_that_has_it(project):
    project.write("test_it.py", TESTS)
    project.write("noxfile.py", NOXFILE.replace("RUN", "session.run"))
    project.matrix("simulated:pair", s={"nox": "tests", "masks": ["0"]})
    done = project.run()
    assert done.statuses == ["passed", "passed"], done.out
    assert installs(project) == ["3", "4"]
    assert done.finding["tests"] == ["test_it.py::test_renders"]
    assert done.finding["sessions"] == ["tests(release='3')"]


@pytest.mark.parametrize("suite", [{"nox": "tests(release='4')"}, exhaustive({"tox": "new"})], ids=["nox", "tox"])
def test_arguments_for_pytest_become_a_sessions_posargs(project, suite):
    project.write("test_it.py", f"{TESTS}\n    def test_unasked(): assert False")
    project.write("noxfile.py", NOXFILE.replace("RUN", "session.run"))
    project.write("tox.ini", TOX_INI)
    project.matrix("simulated:pair", s=suite | {"masks": ["0"]})
    done = project.run("--", "-k", "renders")
    assert done.code == 0, done.out
    assert "1 passed, 1 deselected" in done.log()
    debugged = project.call("exec", "--cell", "s.index-0", "--", "-k", "unasked")
    assert "1 failed, 1 deselected" in debugged.out + debugged.err


@pytest.mark.exhaustive
def test_run_takes_the_place_of_session_run_and_its_reproduce_line_works(project):
    project.write("test_it.py", TESTS)
    project.write("noxfile.py", NOXFILE.replace("RUN(", "import gpu_matrix.nox; gpu_matrix.nox.run(session, "))
    done = project.shell("nox", "--", "-q", env={"GPU_MATRIX_OPTIONS": ONE_CELL})
    assert done.code == 1, done.err
    assert report_in(project, "tests-release-4")["findings"] == []
    [finding] = report_in(project, "tests-release-3")["findings"]
    assert finding["sessions"] == ["tests(release='3')"]

    assert project.shell("sh", "-c", finding["reproduce"]).code == 1
    assert report_in(project, "reproduce")["findings"][0]["kind"] == finding["kind"]


def test_a_session_that_nox_skips_or_lacks_is_no_pass_and_a_missing_module_names_its_python(project):
    project.write("test_it.py", "import absent")
    project.write(
        "noxfile.py",
        """
        import nox
        @nox.session(python=False)
        def skips(session): session.skip("no GPU")
        @nox.session(python=False)
        def runs(session): session.run("python", "-m", "pytest")
        """,
    )
    done = project.run_on("single", "--strategy=control", "--follow-ups=0", "--", "nox")
    assert done.statuses == ["not-exercised", "failed"]
    assert "no GPU" in done.report["problems"][0]
    assert f"'absent' (the Python was {Path(sys.executable).with_name('python')})" in done.finding["message"]
    assert done.finding["message"].endswith("It shows in runs.")
    absent = project.run_on("single", "--", "nox", "-s", "absent")
    assert absent.code == 2
    assert "absent" in absent.err


@pytest.mark.exhaustive
def test_tox_environments_keep_the_cells_variables_with_no_plugin_installed(project):
    project.write("test_it.py", PYGLET_TEST)
    project.write("runtime_test.py", RUNTIME_TEST)
    project.write("tox.ini", TOX_INI)
    suite = {"tox": "old, new", "masks": ["0"], "env": {"WANTED": "yes", "TOX_DISABLED_EXTERNAL_PLUGINS": "gpu_matrix"}}
    project.matrix("simulated:pair", s=suite)
    done = project.run()
    assert done.statuses == ["passed", "passed"], done.out
    assert done.finding["sessions"] == ["old", "new"]
    assert "With PYGLET_HEADLESS_DEVICE=1 it passes" in done.finding["message"]
    assert "pass_env = CUDA_VISIBLE_DEVICES" in " ".join(done.report["notes"])


@pytest.mark.exhaustive
def test_the_tox_factor_runs_the_environments_own_section_under_the_matrix(project):
    project.write("test_it.py", f"{TESTS}\n    def test_unasked(): assert False")
    project.write("tox.ini", TOX_INI)
    done = project.shell(
        "tox", "-e", "old-gpu-matrix,new-gpu-matrix", "--", "-k", "renders", env={"GPU_MATRIX_OPTIONS": ONE_CELL}
    )
    assert done.code != 0
    assert report_in(project, "new-gpu-matrix")["findings"] == []
    [finding] = report_in(project, "old-gpu-matrix")["findings"]
    assert finding["kind"] == "graphics-on-hidden-gpu"
    assert finding["sessions"] == ["old"]


@pytest.mark.exhaustive
def test_cells_that_run_a_part_of_the_suite_leave_the_controls_coverage_alone(project):
    project.write("test_it.py", "import kit\ndef test_gpu():\n    kit.mask_entries()\ndef test_idle():\n    pass")
    done = project.run_on("single", "--", "coverage", "run", "--include=test_it.py", "-m", "pytest")
    assert done.code == 0, done.out
    assert done.report["runs"][0]["left_out"] == {"command": 1}
    assert project.shell("coverage", "report", "--fail-under=100").code == 0
