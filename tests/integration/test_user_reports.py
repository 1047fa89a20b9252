"""After a run, the suite's own reports are those of a plain run."""

import json

import pytest

from support import GPU_MATRIX, exhaustive, wait_until

TESTS = """
    import os, kit
    def test_gpu(tmp_path):
        kit.compute(0)
        os.environ.get("CUDA_VISIBLE_DEVICES")
        (tmp_path / "cell").write_text(os.environ["GPU_MATRIX_CELL"])
    def test_idle():
        pass
"""
REPORTER = """
    import os
    def pytest_configure(config):
        config.growing = open("growing.txt", "w")
    def pytest_unconfigure(config):
        config.growing.write(os.environ["GPU_MATRIX_CELL"])
        config.growing.close()
        open("last.txt", "w").write(os.environ["GPU_MATRIX_CELL"])
        open("every.txt", "a").write("x")
"""
TWO_CELLS = ["--cell", "command.control", "--cell", "command.index-0"]


def text(project, name):
    return (project.folder / name).read_text()


@pytest.mark.parametrize("workers", [[], exhaustive(["-p", "xdist", "-n1"], id="xdist")])
def test_whatever_pytests_plugins_write_is_the_controls(project, workers):
    project.write("test_it.py", TESTS)
    project.write("conftest.py", "" if workers else REPORTER)
    options = "--junitxml=j.xml --basetemp=temp -p pytest_cov --cov=test_it --cov-report=xml --cov-report=html"
    project.write("pytest.ini", f"[pytest]\naddopts = {options}")
    done = project.run_on("single", "--", "pytest", *workers)
    assert done.code == 0, done.out
    assert done.report["runs"][0]["left_out"] == {"command": 1}
    assert 'tests="2"' in text(project, "j.xml")
    assert 'line-rate="0' not in text(project, "coverage.xml")
    assert '"pc_cov">100%' in text(project, "htmlcov/test_it_py.html")
    assert {file.read_text() for file in project.folder.glob("temp/**/cell")} == {"command.control"}
    if not workers:
        assert text(project, "growing.txt") == text(project, "last.txt") == "command.control"
        assert text(project, "every.txt") == "x" * len(done.report["cells"])


def test_coverages_own_commands_and_data_file_are_the_controls(project):
    project.write("test_it.py", TESTS)
    script = "export COVERAGE_FILE=data; coverage erase; coverage run --include=test_it.py -m pytest && coverage json"
    assert project.run_on("single", *TWO_CELLS, "--", "sh", "-c", script).code == 0
    assert json.loads(text(project, "coverage.json"))["totals"]["percent_covered"] == 100
    assert project.shell("coverage", "report", "--data-file=data", "--fail-under=100").code == 0


def test_with_no_control_another_runners_report_is_the_first_cells_even_after_a_rerun(project):
    script = 'echo "<testsuite name=$CUDA_VISIBLE_DEVICES>" > $1; test $CUDA_VISIBLE_DEVICES = 1 -o -e fixed'
    project.matrix(s={"command": ["sh", "-c", script, "sh", "j.xml"], "masks": ["1", "0"], "serial": True})
    assert project.run().code == 1
    assert text(project, "j.xml") == "<testsuite name=1>\n"
    assert project.run("--failed").code == 1
    assert text(project, "j.xml") == "<testsuite name=1>\n"


def test_last_failed_means_the_same_in_every_cell_and_is_left_as_the_control_left_it(project):
    code = """
        import os
        def test_mended():
            assert "GPU_MATRIX_CELL" in os.environ and "CUDA_VISIBLE_DEVICES" not in os.environ
        def test_sound():
            open("sound", "a").write("x")
    """
    project.write("test_it.py", code)
    project.shell("pytest")
    assert project.run_on("single", *TWO_CELLS, "--tests", "all", "--", "pytest", "--lf").statuses == [
        "passed",
        "failed",
    ]
    assert text(project, "sound") == "x"
    assert json.loads(text(project, ".pytest_cache/v/cache/lastfailed")) == {}


def test_a_report_comes_back_when_a_later_cell_removes_its_folder_and_fails(project):
    script = 'rm -rf results; test $CUDA_VISIBLE_DEVICES = 1 && mkdir results && echo "<testsuite>" > results/j.xml'
    project.matrix(s={"command": ["sh", "-c", script], "masks": ["1", "0"], "serial": True, "follow_ups": 0})
    assert project.run().statuses == ["passed", "failed"]
    assert text(project, "results/j.xml") == "<testsuite>\n"


def test_a_report_that_a_killed_cell_overwrote_comes_back_on_resuming(project):
    script = 'echo "<testsuite name=$CUDA_VISIBLE_DEVICES>" > j.xml; test $CUDA_VISIBLE_DEVICES = 1 -o -e up && exit'
    project.matrix(s={"command": ["sh", "-c", f"{script}; touch up; sleep 600"], "masks": ["1", "0"]})
    process = project.start(*GPU_MATRIX, "run")
    wait_until((project.folder / "up").exists)
    process.kill()
    process.communicate()
    assert text(project, "j.xml") == "<testsuite name=0>\n"
    assert project.run("--resume").code == 0
    assert text(project, "j.xml") == "<testsuite name=1>\n"
