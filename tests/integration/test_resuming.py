"""What a run does with the one that is already in its folder."""

import json
import os
import shutil
import signal

import pytest

from support import GPU_MATRIX, ROOT, Project, wait_until

FAILS_IF_TOLD = """
    mode = os.environ["M"]
    print(mode, file=open("ran", "a"), flush=True)
    if mode in open("hanging").read():
        time.sleep(600)
    sys.exit(mode in open("failing").read())
"""


def ran(project):
    return (project.folder / "ran").read_text().split()


def change(project, failing, hanging=""):
    project.write("failing", failing)
    project.write("hanging", hanging)
    project.write("ran", "")


def is_green(done):
    junit = (done.folder / "junit.xml").read_text()
    return "<error" not in junit and "<failure" not in junit and not done.report["problems"]


def test_failed_reruns_the_failures_first_and_passes_only_after_the_rest(project):
    project.program(FAILS_IF_TOLD, masks=["0"], axes={"M": ["a", "b"]})
    change(project, failing="b")
    assert project.run().code == 1

    change(project, failing="ab")
    assert project.run("--failed").statuses == ["passed", "failed"]
    assert ran(project)[0] == "b"

    change(project, failing="a")
    wrong_fix = project.run("--failed")
    assert wrong_fix.code == 1
    assert wrong_fix.statuses == ["failed", "passed"]
    assert ran(project)[:2] == ["b", "a"]

    change(project, failing="")
    assert project.run("--failed").code == 0
    assert ran(project) == ["a", "b"]


@pytest.mark.exhaustive
def test_resuming_an_interrupted_rerun_does_not_pass_on_old_results(project):
    project.program(FAILS_IF_TOLD, masks=["0"], axes={"M": ["a", "b"]})
    change(project, failing="b")
    project.run()
    change(project, failing="a", hanging="b")
    process = project.start(*GPU_MATRIX, "run", "--failed")
    wait_until(lambda: ran(project))
    process.send_signal(signal.SIGKILL)
    process.communicate()
    change(project, failing="a")
    assert project.run("--resume").statuses == ["failed", "passed"]


def test_a_host_problem_leaves_nothing_green_and_loses_no_result(project):
    project.program("print(file=open('ran', 'a'))", "simulated:pair", masks=["0"])
    assert is_green(project.run())
    done = project.run("--host", "hardware", env={"CUDA_VISIBLE_DEVICES": ""})
    assert done.code == 3
    assert not is_green(done)
    assert done.report["problems"][0] in done.err
    assert project.call("merge", "gpu-matrix-report", "--out", "merged").code == 3
    assert is_green(project.run("--resume"))
    assert (project.folder / "ran").read_text() == "\n"


def test_a_signal_while_reports_are_written_makes_them_red(project):
    project.program("", "simulated:pair", masks=["0"])
    summary = project.folder / "summary"
    os.mkfifo(summary)  # GitHub's summary comes last, and opening it now blocks
    process = project.start(*GPU_MATRIX, "run", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)})
    wait_until((project.folder / "gpu-matrix-report/report.html").exists)
    process.terminate()
    reader = os.open(summary, os.O_RDWR)
    done = project.finish(process, timeout=60)
    os.close(reader)
    assert done.code == 128 + signal.SIGTERM
    assert not is_green(done)
    assert done.statuses == ["passed"]


def test_a_run_of_the_first_release_is_refused_clearly_and_kept(project):
    shutil.copytree(ROOT / "tests/stored/1", project.folder, dirs_exist_ok=True)
    before = (project.folder / "run/journal.jsonl").read_bytes()
    done = project.run("--resume", "--out", "run")
    assert done.code == 2
    assert "another release wrote it" in done.err
    assert (project.folder / "run/journal.jsonl").read_bytes().startswith(before)
    assert "6 failed, 5 passed" in project.call("report", "run", "--verbose").out


def test_a_refused_resume_leaves_nothing_green_and_loses_no_result(project):
    project.program("print('x', file=open('ran', 'a'))", masks=["0"])
    suite = {"command": ["python", "program.py"], "masks": ["0"], "env": {"A": "1"}}
    project.write("other.yaml", json.dumps({"host": "simulated:b300x8", "suites": {"s": suite}}))
    assert is_green(project.run())
    on_another_host = project.run("--resume", "--host", "simulated:pair")
    assert "the host has changed" in on_another_host.err
    assert not is_green(on_another_host)

    done = project.run("--resume", "-c", "other.yaml")
    assert done.code == 2
    assert "the config has changed" in done.report["problems"][0]
    assert project.call("merge", "gpu-matrix-report", "--out", "merged").code == 3

    assert is_green(project.run("--resume"))
    assert ran(project) == ["x"]


def test_out_keeps_files_that_are_not_ours_and_drops_our_stale_ones(project):
    mine = [project.write(name, "mine") for name in ("out/notes.txt", "out/logs/server.log", "other/report.json")]
    project.program("", masks=["0"])
    project.run("--out", "out")
    project.program("", masks=["1"])
    assert project.run("--out", "out").code == 0
    assert sorted(os.listdir(project.folder / "out/logs")) == ["s.index-1.log", "server.log"]
    assert project.run("--out", "other").code == 2
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert json.loads((project.folder / "out/report.json").read_text())["complete"]


@pytest.mark.parametrize("name", ["junit.xml", "logs/s.index-0.log"])
def test_a_file_of_ours_that_has_been_changed_is_kept(project, name):
    project.program("", "simulated:single", masks=["0"])
    project.run()
    mine = project.write(f"gpu-matrix-report/{name}", "mine")
    done = project.run()
    assert done.code == 2
    assert f"{name} is in the way" in done.err
    assert mine.read_text() == "mine"


def test_a_folder_with_no_checksums_is_used_again_and_a_foreign_journal_vouches_for_nothing(project):
    project.program("", "simulated:single", masks=["0"])
    folder = project.run().folder
    (folder / "gpu-matrix-checksums").unlink()
    mine = [project.write("gpu-matrix-report/conformance.yaml", "mine"), project.write("other/report.md", "mine")]
    project.write("other/journal.jsonl", "")
    assert project.run().code == 0
    assert project.run("--out", "other").code == 2
    assert [path.read_text() for path in mine] == ["mine", "mine"]


@pytest.mark.parametrize("arguments", [[], ["--shard", "3/2"]], ids=["file", "flag"])
def test_bad_usage_leaves_nothing_green(project, arguments):
    project.program("", "simulated:single", masks=["0"])
    assert is_green(project.run("--out", "out"))
    project.write("matrix.yaml", "suites: {s: {comand: x}}")
    done = project.run(*arguments, "--out", "out")
    assert done.code == 2
    assert not is_green(done)
    assert project.call("merge", "out").code == 3


def test_resume_keeps_results_only_while_the_code_is_the_same(project):
    project.program("import helper; print('x', file=open('ran', 'a'))", "simulated:single", masks=["0"])
    project.write("helper.py", "")
    assert project.run("--resume").code == 0
    project.write("helper.py", "")
    assert project.run("--resume").code == 0
    assert ran(project) == ["x"]
    project.write("helper.py", "raise SystemExit(1)")
    assert project.run("--resume", "--follow-ups", "24").code == 1


def test_resume_notices_new_data_and_packages_but_not_what_the_tests_wrote(project):
    project.program("print('x', file=open('ran', 'a')); sys.exit(int(open('data.csv').read()))", masks=["0"])
    project.write("data.csv", "0")
    project.write("ran", "earlier ")
    project.write("env/pyvenv.cfg", "")
    project.write("env/bin/python3", "").chmod(0o755)
    record = "env/lib/python3/site-packages/a-1.dist-info/RECORD"
    project.write(record, "a.py,sha256=1,1")
    env = {"PATH": f"{project.folder}/env/bin:{os.environ['PATH']}"}
    project.write("output.txt", "earlier")
    assert project.shell("sh", "-c", 'exec "$@" 3>>output.txt', "sh", *GPU_MATRIX, "run", env=env).code == 0
    project.write("output.txt", "later")
    assert project.run("--resume", env=env).code == 0
    assert ran(project) == ["earlier", "x"]
    project.write(record, "a.py,sha256=2,1")
    assert "an installed package has changed" in project.run("--resume", env=env).out
    project.write("data.csv", "1")
    done = project.run("--resume", env=env)
    assert "data.csv has changed" in done.out
    assert done.statuses == ["failed"]


def test_resume_notices_data_that_has_come_or_gone(project):
    project.program("import glob; print('x', file=open('ran', 'a')); sys.exit(len(glob.glob('*.csv')))", masks=["0"])
    assert project.run("--follow-ups", "0").code == 0
    project.write("new.csv", "1")
    done = project.run("--resume", "--follow-ups", "0")
    assert (done.statuses, "new.csv has changed" in done.out) == (["failed"], True)
    (project.folder / "new.csv").unlink()
    assert project.run("--resume", "--follow-ups", "0").code == 0


@pytest.mark.parametrize("name", ["cases.txt", ".env"])
def test_resume_notices_an_empty_file_that_has_been_filled(project, name):
    project.program(f"sys.exit(len(open({name!r}).read()))", masks=["0"], follow_ups=0)
    project.write(name, "")
    assert project.run().code == 0
    project.write(name, "1")
    assert project.run("--resume").code == 1


def test_what_a_killed_cell_wrote_is_not_new_data(project):
    code = """
        mode = os.environ["M"]
        print(mode, file=open("ran", "a"), flush=True)
        if mode == "b" and not os.path.exists("output"):
            print("half", file=open("output", "w"), flush=True)
            time.sleep(600)
    """
    project.program(code, masks=["0"], axes={"M": ["a", "b"]})
    process = project.start(*GPU_MATRIX, "run")
    wait_until((project.folder / "output").exists)
    process.kill()
    process.communicate()
    assert project.run("--resume").code == 0
    assert ran(project) == ["a", "b", "b"]


def test_resume_notices_a_package_that_nox_installs_anew(project, tmp_path_factory):
    latest = tmp_path_factory.mktemp("index") / "RECORD"
    noxfile = f"""
        import nox
        @nox.session(venv_backend="venv", venv_params=["--without-pip"])
        def tests(session):
            package = session.virtualenv.location + "/lib/any/site-packages/a-1.dist-info"
            session.run_install("install", "-D", "{latest}", package + "/RECORD", external=True)
            session.run("python", "-c", "print('x', file=open('ran', 'a'))")
    """
    project.write("noxfile.py", noxfile)
    project.matrix(s={"nox": "tests", "masks": ["0"]})
    latest.write_text("a.py,sha256=1,1")
    assert project.run().code == project.run("--resume").code == 0
    assert ran(project) == ["x"]
    latest.write_text("a.py,sha256=2,1")
    assert ".nox/tests has changed" in project.run("--resume").out
    assert ran(project) == ["x", "x"]


def test_shards_merge_only_if_they_tested_the_same_code(project):
    one, two = (Project(project.folder / name) for name in ("one", "two"))
    for checkout in (one, two):
        checkout.write("program.py", "")
        checkout.matrix(**{name: {"command": ["python", "program.py"], "masks": ["0"]} for name in "ab"})
        assert checkout.shell("sh", "-c", "git init && git add .").code == 0
        checkout.write("debug/CMakeFiles/probe.c", str(checkout.folder))
        checkout.write("debug/program", str(checkout.folder)).chmod(0o755)
    merge = ("merge", "one/gpu-matrix-report", "two/gpu-matrix-report")
    one.run("--shard", "1/2")
    two.run("--shard", "2/2")
    assert project.call(*merge).code == 0
    two.write("program.py", "pass")
    assert two.run("--shard", "2/2", "--failed").code == 0
    done = project.call(*merge)
    assert done.code == 3
    assert "two/gpu-matrix-report tested other code than one/" in done.report["problems"][0]


def test_what_was_kept_for_a_run_long_past_is_dropped(project, tmp_path):
    old, recent = (tmp_path / "cache/runs" / name for name in ("old", "recent"))
    old.mkdir(parents=True)
    recent.mkdir()
    os.utime(old, (0, 0))
    project.program("", masks=["0"])
    project.run(env={"GPU_MATRIX_CACHE": str(tmp_path / "cache")})
    assert (old.exists(), recent.exists()) == (False, True)
