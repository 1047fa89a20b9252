"""The files that `init` writes."""

import pytest
import yaml

from gpu_matrix.commands.starter_workflow import WORKFLOW, default_branch, github_cannot_reach, workflow_files

SOURCE = "git+https://localhost/someone/gpu-matrix"


def test_init_overwrites_nothing_and_never_installs_by_bare_name(project):
    mine = project.write("noxfile.py", "# mine")
    project.write("pyproject.toml", "[project]\nname = 'x'\n[project.optional-dependencies]\ndocs = []\ntest = []")
    project.write("tests/test_it.py", "")
    done = project.call("init", "--source", SOURCE)
    assert done.code == 0
    assert mine.read_text() == "# mine"
    assert "add_sessions()" in done.out
    assert "Require approval for all external contributors" in done.out
    assert yaml.safe_load((project.folder / "matrix.yaml").read_text())["suites"]["tests"] == {
        "pytest": ["tests"],
        "install": [".[test]"],
    }
    assert yaml.safe_load((project.folder / WORKFLOW).read_text())["env"] == {
        "GPU_MATRIX_SOURCE": f"gpu-matrix @ {SOURCE}"
    }
    assert project.call("init", "--source", SOURCE).out.count("kept") == 4
    assert project.call("init", "--source", 'x"; $(y)').code == 2


def test_init_in_an_empty_project_plans_the_shipped_suites(project):
    project.call("init", "--source", SOURCE)
    assert {cell["suite"] for cell in project.json("plan", "--host", "simulated")["cells"]} == {"interop", "canary"}


def own_suite(project):
    return yaml.safe_load((project.folder / "matrix.yaml").read_text())["suites"]["tests"]


def test_init_uses_a_noxfiles_own_session_and_advises_no_script_header(project):
    project.write("noxfile.py", "import nox\n@nox.session\ndef tests(session): pass")
    done = project.call("init", "--source", SOURCE)
    assert own_suite(project) == {"nox": ["tests"]}
    assert "add_sessions()" in done.out
    assert "/// script" not in done.out


def test_init_gives_a_tox_project_no_noxfile_and_a_workflow_that_has_tox(project):
    project.write("tox.ini", "[testenv]\ncommands = pytest")
    assert project.call("init", "--source", SOURCE).code == 0
    assert own_suite(project) == {"tox": ["py"]}
    assert not (project.folder / "noxfile.py").exists()
    assert f"gpu-matrix[tox] @ {SOURCE}" in (project.folder / WORKFLOW).read_text()


def test_the_workflow_runs_on_the_default_branch_and_finds_its_action(project):
    project.shell("git", "init", "--initial-branch", "c++/#1")
    done = project.call("init", "--source", str(project.write("gpu_matrix-1-py3-none-any.whl", "")))
    assert "GitHub cannot reach" in done.out
    workflow = yaml.safe_load((project.folder / WORKFLOW).read_text())
    assert workflow[True]["push"]["branches"] == [r"c\+\+/#1"]  # YAML reads the key `on` as true
    used = {step["uses"] for job in workflow["jobs"].values() for step in job["steps"] if "uses" in step}
    [local] = [name for name in used if name.startswith("./")]
    assert (project.folder / local / "action.yml").is_file()


COMMIT = "git -c user.name=a -c user.email=a@localhost commit --allow-empty -m a"


@pytest.mark.parametrize(
    ("script", "branch"),
    [
        ("true", None),
        (f"git init -b master; {COMMIT}; git switch -c feature", "master"),
        (
            f"git init -b stable up; cd up; {COMMIT}; git branch main; cd ..; git clone up mine; mv mine/.git .",
            "stable",
        ),
    ],
    ids=["no repository", "on a feature branch", "a clone"],
)
def test_the_default_branch_is_found(project, monkeypatch, script, branch):
    assert project.shell("sh", "-ec", script).code == 0
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.folder.parent))
    assert default_branch() == branch


def test_outside_a_repository_the_workflow_names_both_usual_branches():
    assert 'branches: ["main", "master"]' in workflow_files("gpu-matrix @ url", None)[WORKFLOW]


@pytest.mark.parametrize(
    ("url", "is_local"),
    [("file:///a.whl", True), ("git+file:///a@1", True), (SOURCE, True), ("git+https://HOST/OWNER/gpu-matrix", False)],
)
def test_local_sources_are_recognised(url, is_local):
    assert github_cannot_reach(url) == is_local
