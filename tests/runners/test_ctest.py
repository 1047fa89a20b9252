"""The real CTest, test by test."""

import shutil
import subprocess

import pytest
from junitparser import JUnitXml

from support import ROOT, exhaustive

# `touch` never reads the mask, and a shell may.
TESTS = r"""
    add_test(Legacy.Broken /bin/sh -c "echo it was never right; exit 1")
    add_test([=[parses (a|b)* [mask]]=] /bin/sh -c "case x$CUDA_VISIBLE_DEVICES in xGPU-*) exit 1;; esac")
    add_test(plain /usr/bin/mktemp plain.XXXXXX)
    add_test(expected /bin/false)
    add_test(skips /bin/sh -c "exit 77")
    add_test(disabled /bin/false)
    set_tests_properties(expected PROPERTIES WILL_FAIL 1)
    set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
    set_tests_properties(disabled PROPERTIES DISABLED 1)
"""
PARSES = "parses (a|b)* [mask]"
CONTROL = ("--strategy", "control", "--follow-ups", "0")


def runs_of(project, name):
    return len(list(project.folder.rglob(f"{name}.??????")))


@pytest.mark.parametrize("options", [["-j3"], exhaustive(["--quiet"]), exhaustive(["-VV", "-O", "my.log"])])
def test_a_known_failure_hides_no_other(project, options):
    project.write("build/CTestTestfile.cmake", TESTS)
    command = ["ctest", "--test-dir", "build", "--output-junit", "mine.xml", *options]
    project.matrix("simulated:pair", s={"command": command, "known": [{"kind": "always-fails", "reason": "old"}]})
    done = project.run("--follow-ups", "0")
    assert done.code == 1
    findings = {finding["known"]: finding for finding in done.report["findings"]}
    assert (findings[True]["tests"], findings[False]["tests"]) == (["Legacy.Broken"], [PARSES])
    assert "it was never right" in findings[True]["message"]
    assert done.report["unchecked"] == []
    assert runs_of(project, "plain") == 2
    assert JUnitXml.fromfile(str(project.folder / "build/mine.xml")).tests == 6


@pytest.mark.exhaustive
def test_tests_that_run_together_keep_their_own_uses(project):
    project.write("reads.py", "import kit, sys; sys.argv[1] == 'wrong' and kit.free_memory(0)")
    python = shutil.which("python", path=project.env["PATH"])
    names = ["a", "wrong", "b", "c"]
    project.write("CTestTestfile.cmake", "\n".join(f"add_test({name} {python} reads.py {name})" for name in names))
    project.write("Makefile", "test:\n\tctest -j4\n")
    done = project.run_on("pair", "--follow-ups", "0", "--", "make", "test")
    assert done.finding["tests"] == ["wrong"]


@pytest.mark.parametrize(
    "options", [[], exhaustive(["-R", "[^0]$", "-I", "2,20"]), exhaustive(["-E", "other0", "-T", "Test"])]
)
def test_a_named_test_brings_its_fixtures_and_what_it_depends_on(project, options):
    names = ["other0", "other1", "setup", "earlier", "named", "sibling", "cleanup", "other2"]
    project.write("DartConfiguration.tcl", f"BuildDirectory: {project.folder}\n")
    project.write(
        "CTestTestfile.cmake",
        "".join(f"add_test({name} /usr/bin/mktemp {name}.XXXXXX)\n" for name in names)
        + "set_tests_properties(setup PROPERTIES FIXTURES_SETUP db)\n"
        "set_tests_properties(cleanup PROPERTIES FIXTURES_CLEANUP db)\n"
        "set_tests_properties(named sibling PROPERTIES FIXTURES_REQUIRED db DEPENDS earlier)\n",
    )
    done = project.run_on("pair", *CONTROL, "--test", "named", "--", "ctest", *options)
    assert done.code == 0, done.out
    assert [name for name in names if runs_of(project, name)] == ["setup", "earlier", "named", "cleanup"]


def test_every_way_to_fail_names_its_test(project):
    project.write(
        "CTestTestfile.cmake",
        """
        add_test(crashes /bin/sh -c "kill -SEGV $$")
        add_test(missing /no/such/program)
        add_test(hangs /bin/sleep 60)
        add_test(prints /bin/echo "1/1 Test #6: last ...   Passed    0.01 sec")
        add_test(second-try /bin/sh -c "! mkdir tried")
        add_test(last /bin/true)
        set_tests_properties(hangs PROPERTIES TIMEOUT 0.2)
        set_tests_properties(prints PROPERTIES PASS_REGULAR_EXPRESSION other)
        """,
    )
    done = project.run_on("pair", *CONTROL, "--", "ctest", "--repeat", "until-pass:2")
    failing = {test for finding in done.report["findings"] for test in finding["tests"]}
    assert failing == {"crashes", "missing", "hangs", "prints"}, done.out
    assert done.report["unchecked"] == []


def test_no_name_hides_an_outcome(project):
    project.write("CTestTestfile.cmake", 'add_test("a ***Failed" /bin/true)\nsubdirs(one two)')
    project.write("one/CTestTestfile.cmake", "add_test(smoke /bin/true)")
    project.write("two/CTestTestfile.cmake", "add_test(smoke /bin/false)")
    done = project.run_on("pair", *CONTROL, "--", "ctest", "-j3")
    assert (done.finding["tests"], done.report["unchecked"]) == (["smoke (2)"], [])


def test_tests_of_one_name_keep_their_own_uses(project):
    python = shutil.which("python", path=project.env["PATH"])
    project.write("CTestTestfile.cmake", "subdirs(one two three)")
    for folder, code in (("one", "pass"), ("two", "import kit; kit.free_memory(0)"), ("three", "pass")):
        project.write(f"{folder}/test.py", code)
        project.write(f"{folder}/CTestTestfile.cmake", f"add_test(smoke {python} test.py)")
    known = [{"test": "smoke", "reason": "old"}]
    project.matrix("simulated:pair", s={"command": ["ctest", "-j3"], "masks": ["1"], "follow_ups": 0, "known": known})
    done = project.run()
    assert (done.code, done.finding["tests"]) == (1, ["smoke (2)"])


def test_a_folder_with_no_tests_is_no_pass(project):
    done = project.run_on("pair", *CONTROL, "--", "ctest")
    assert (done.code, [each["reason"] for each in done.report["unchecked"]]) == (3, ["CTest ran no tests"])


def test_asking_for_its_version_runs_no_suite(project):
    done = project.run_on("pair", *CONTROL, "--", "ctest", "--version")
    assert (done.code, done.log().split()[:2]) == (0, ["ctest", "version"])


def test_the_example_is_found_at_its_line_and_mended_by_the_header(project):
    def build():
        subprocess.run(["cmake", "--build", "build"], cwd=project.folder, check=True)

    shutil.copytree(ROOT / "examples/cmake", project.folder, dirs_exist_ok=True)
    subprocess.run(["cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=Debug"], cwd=project.folder, check=True)
    build()
    source = (project.folder / "renderer.cpp").read_text()
    line = source[: source.index("eglCreateContext")].count("\n") + 1

    done = project.run_on("pair", "--", "ctest", "--test-dir", "build", "-j2", env={"GITHUB_ACTIONS": "true"})
    assert (done.finding["kind"], done.finding["tests"]) == ("graphics-on-hidden-gpu", ["Renderer.Opens"])
    assert f"renderer.cpp:{line} in open_renderer(int)" in done.out
    assert f"file=renderer.cpp,line={line}" in done.out
    assert "snippet egl --language c" in done.finding["fix"]

    project.write("egl_index.h", project.call("snippet", "egl", "--language", "c").out)
    project.write("renderer.cpp", '#include "egl_index.h"\n' + source.replace("= ordinal;", "= egl_index(ordinal);"))
    build()
    done = project.run_on("pair", "--", "cmake", "--build", "build", "--target", "test")
    assert (done.code, set(done.statuses)) == (0, {"passed"}), done.out
