"""Wherever a secret comes from, it reaches no file, file name or line of ours."""

import os
import stat

import pytest

from support import GPU_MATRIX, wait_until

SECRET = "hunter2hunter2hunter2hunter2hunter2"
ONE = {"host": "simulated:single", "masks": ["0"], "follow_ups": 0}


def leaks(done):
    paths = list(done.folder.rglob("*"))
    texts = {str(path): path.name + (path.read_text() if path.is_file() else "") for path in paths}
    return [place for place, text in (texts | {"terminal": done.out + done.err}).items() if "hunter2" in text]


def test_secrets_of_the_environment_the_file_and_a_conftest_are_hidden(project):
    project.write("conftest.py", f"import os\nos.environ['LATE_KEY'] = 'c' + {SECRET!r}[::-1] + 'hunter2'")
    code = """
        import os, pytest
        @pytest.mark.parametrize("token", [os.environ["MY_TOKEN"]])
        def test_a(record_property, token):
            record_property("x", token)
            print([os.environ[name] for name in ("DB_PASSWORD", "INDEX", "LATE_KEY")])
            assert token == "x"
    """
    project.tests(code, **ONE, env={"DB_PASSWORD": "hunter2-in-file", "PLAIN": "hunter2-unprinted"})
    env = {"MY_TOKEN": SECRET, "INDEX": "https://me:hunter2-url@localhost/simple"}
    done = project.run(env=env)
    assert "***" in done.finding["message"]
    assert leaks(done) == []
    assert project.shell("sh", "-c", done.finding["reproduce"], env=env).code == 1


def test_an_axis_reaches_the_cell_whole_and_its_finding_can_be_reproduced(project):
    urls = ["db://me:hunter2-a@here", "db://me:hunter2-b@here"]
    project.program("sys.exit(os.environ['DB'].endswith('2-b@here'))", **ONE, axes={"DB": urls})
    done = project.run()
    assert done.statuses == ["passed", "failed"]
    assert leaks(done) == []
    assert project.shell("sh", "-c", done.finding["reproduce"]).code == 1
    assert "hunter2" not in project.call("plan", "--json").out


@pytest.mark.parametrize("command", [["run", "--strategy", "control"], ["watch"]], ids=["run", "watch"])
def test_secrets_in_the_command_are_hidden(project, command):
    job = ["env", f"API_TOKEN={SECRET}", "sh", "-c", "exit 1", "--db=db://me:hunter2@here"]
    done = project.call(*command, "--host", "simulated:single", "--out", "out", "--", *job)
    assert done.code == 1
    assert "API_TOKEN" in done.finding["reproduce"]
    assert leaks(done) == []


def test_a_secret_that_a_noxfile_gives_to_any_program_is_hidden(project):
    noxfile = f"""
        import nox
        @nox.session(venv_backend="none")
        def tests(session):
            session.run("sh", "-c", "echo 401 for $API_TOKEN; exit 1", env={{"API_TOKEN": {SECRET!r}}})
    """
    project.write("noxfile.py", noxfile)
    done = project.run_on("single", "--strategy", "control", "--follow-ups", "0", "--", "nox")
    assert "401 for ***" in done.log()
    assert leaks(done) == []


def test_a_running_cells_files_are_private_and_go_when_we_are_killed(project):
    script = "echo $MY_TOKEN; echo x=$MY_TOKEN > $GPU_MATRIX_FACTS; echo $GPU_MATRIX_FACTS > .up; mv .up up; sleep 600"
    project.matrix("simulated:single", s={"command": ["sh", "-c", script], "masks": ["0"]})
    process = project.start(*GPU_MATRIX, "run", env={"MY_TOKEN": SECRET})
    wait_until((project.folder / "up").exists)
    private = os.path.dirname((project.folder / "up").read_text())
    assert stat.S_IMODE(os.stat(private).st_mode) == 0o700
    process.kill()
    assert leaks(project.finish(process)) == []
    wait_until(lambda: not os.path.exists(private))


def test_init_writes_no_token(project):
    assert project.call("init", "--source", f"https://git.invalid/a.whl?private_token={SECRET}").code == 2
    done = project.call("init", "--source", f"git+https://{SECRET}@git.invalid/me/gpu-matrix")
    done.folder = project.folder
    assert "git+https://git.invalid/me/gpu-matrix" in (project.folder / "noxfile.py").read_text()
    assert leaks(done) == []
