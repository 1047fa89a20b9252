"""Which Python a suite runs in."""

import venv

import pytest

ONE = {"masks": ["5"]}
PYPROJECT = """
    [project]
    name = "mine"
    version = "1"
    description = "x"
    [build-system]
    requires = ["flit_core"]
    build-backend = "flit_core.buildapi"
"""
STATES_ITS_VALUE = """
    import importlib.util, kit, mine

    def test_a(record_property):
        record_property("value", mine.VALUE)
        kit.render(0)
        assert not importlib.util.find_spec("pydantic")
"""


def test_a_virtual_environment_that_is_first_on_path_counts_as_active(project):
    venv.create(project.folder / "theirs", symlinks=True)
    env = {"PATH": f"{project.folder}/theirs/bin:{project.env['PATH']}"}
    command = ["--", "python", "-c", "import sys; print(sys.prefix); import absent"]
    ran = project.run_on("pair", "--cell", "command.index-0", *command, env=env)
    assert f"{project.folder}/theirs\n" in ran.log()
    assert project.call("exec", "--host", "simulated:pair", *command, env=env).out == f"{project.folder}/theirs\n"


@pytest.mark.exhaustive
def test_a_suites_environment_is_made_once_is_watched_and_follows_a_project_that_a_file_names(project):
    project.write("requirements.txt", "-r more.txt")
    project.write("more.txt", "./pkg ; python_version > '3'  # ours")
    project.write("pkg/pyproject.toml", PYPROJECT)
    project.write("pkg/mine.py", "VALUE = 1")
    project.tests(STATES_ITS_VALUE, masks=["0", "5"], install=["-r requirements.txt"])
    cache = {"GPU_MATRIX_CACHE": str(project.folder / ".cache")}
    first = project.run("--verbose", env=cache)
    second = project.run("--verbose", env=cache)
    assert first.out.count("preparing") == 1
    assert second.out.count("preparing") == 0
    assert second.statuses == ["passed"] * 2
    assert second.kinds == ["graphics-on-hidden-gpu"]
    project.write("pkg/mine.py", "VALUE = 22")
    assert project.run(env=cache).report["cells"][0]["facts"] == {"value": "22"}
    assert len(list(project.folder.glob(".cache/environments/*/bin"))) == 1

    project.write("pkg/mine.py", "VALUE = 333")
    fresh_cache = {"GPU_MATRIX_CACHE": str(project.folder / ".fresh")}
    assert project.run("--cell", "s.index-0", env=fresh_cache).report["cells"][0]["facts"] == {"value": "333"}
    project.write("more.txt", "")
    assert "No module named 'mine'" in project.run("--cell", "s.index-0", env=cache).log()


def test_an_environment_that_cannot_be_made_stops_only_its_suite(project):
    project.matrix(bad={"command": ["true"], "install": ["./absent"], **ONE}, good={"command": ["true"], **ONE})
    done = project.run(env={"GPU_MATRIX_CACHE": str(project.folder / ".cache")})
    assert done.code == 3
    assert done.statuses == ["not-exercised", "passed"]
    assert "absent" in done.out
