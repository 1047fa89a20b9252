"""Runners that give their tests in JUnit XML."""

import pytest

from gpu_matrix.journal import events
from gpu_matrix.launch.runners import Selection
from gpu_matrix.launch.runners.junit import MOST_MEGABYTES, read_report
from support import exhaustive

RUNNER = """
    mask = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    failure = '<failure message="not a number"/>' if mask.startswith("GPU-") else ""
    open("runs", "a").write("x")
    open(sys.argv[1], "w").write(
        f'<testsuite name="unit"><testcase name="parses">{failure}</testcase><testcase name="adds"/></testsuite>'
    )
    sys.exit(bool(failure))
"""

# Each is in the shape that its runner gives.
FILES = {
    "Catch2": (
        """<?xml version="1.0" encoding="UTF-8"?><testsuites><testsuite name="t" errors="0" failures="1" tests="9">
        <properties><property name="random-seed" value="1"/></properties>
        <testcase classname="t.global" name="adds/small" time="0.000" status="run"/>
        <testcase classname="t.global" name="throws" status="run"><error type="TEST_CASE">FAILED</error></testcase>
        <testcase classname="t.global" name="may" status="run"><skipped message="TEST_CASE tagged with !mayfail"/>
        <failure message="1 == 2" type="CHECK"/></testcase><system-out/></testsuite></testsuites>""",
        {"t.global::adds/small": "passed", "t.global::throws": "failed", "t.global::may": "xfailed"},
    ),
    "nextest": (
        """<testsuites name="nextest-run"><testsuite name="gl"><testcase name="io::reads" classname="gl">
        <flakyFailure type="test failure">once</flakyFailure></testcase><testcase name="io::writes" classname="gl">
        <failure type="test abort"/><rerunFailure type="test abort"/></testcase></testsuite></testsuites>""",
        {"gl::io::reads": "passed", "gl::io::writes": "failed"},
    ),
    "Meson": (
        """<testsuites><testsuite name="p"><testcase name="a" classname="p"><skipped/></testcase></testsuite>
        <testsuite name="p.tap"><testcase name="1 é" classname="p.tap"><system-out>ok</system-out></testcase>
        </testsuite></testsuites>""",
        {"p::a": "skipped", "p.tap::1 é": "passed"},
    ),
    "CTest": (
        """<testsuite name="(empty)"><testcase name="a" classname="a" status="disabled"/></testsuite>""",
        {"a": "skipped"},
    ),
    "Node.js": (
        """<testsuites><testcase name="alone" classname="test"><failure type="testCodeFailure" message="no"/></testcase>
        <testsuite name="one"><testcase name="same" classname="test"/></testsuite>
        <testsuite name="two"><testcase name="same" classname="test"><failure/></testcase></testsuite></testsuites>""",
        {"test::alone": "failed", "one::test::same": "passed", "two::test::same": "failed"},
    ),
    "namesakes": (
        """<testsuite name="all"><testsuite name="A"><testcase name="t" classname="c"><failure/></testcase></testsuite>
        <testsuite name="B"><testcase name="t" classname="c"/><testcase name="u"/><testcase name="u"><error/></testcase>
        </testsuite></testsuite>""",
        {"all::A::c::t": "failed", "all::B::c::t": "passed", "all::B::u": "passed", "all::B::u (2)": "failed"},
    ),
    "a suite that fails": (
        """<testsuites><testsuite name="s"><error message="set-up"/><testcase name="a"/></testsuite></testsuites>""",
        {"s::a": "passed", "s": "failed"},
    ),
    "nested suites": (
        """<testsuites><testsuite name="all"><testsuite name="inner"><testcase name="a" classname="A"/></testsuite>
        </testsuite></testsuites>""",
        {"A::a": "passed"},
    ),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("runner", FILES)
def test_each_runners_file_is_read(tmp_path, runner, encoding):
    text, expected = FILES[runner]
    (tmp_path / "r.xml").write_text(text, encoding, newline="\r\n")
    seen = read_report(tmp_path / "r.xml", [], Selection())
    assert {each.test: each.outcome for each in seen if isinstance(each, events.TestPhaseEnded)} == expected


@pytest.mark.parametrize("file", ["{junit-file}", exhaustive("$GPU_MATRIX_JUNIT")])
def test_a_finding_names_the_test_and_every_cell_runs_whole(project, file):
    project.program(RUNNER)
    done = project.run_on("pair", "--", "sh", "-c", f"python program.py {file}")
    assert (done.code, done.finding["tests"], done.report["unchecked"]) == (1, ["unit::parses"], [])
    assert "--test" not in done.finding["reproduce"]
    assert len((project.folder / "runs").read_text()) >= len(done.statuses) == 8


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("true {junit-file}", "was not written"),
        exhaustive("mkfifo {junit-file}", "was not written"),
        ("echo '<testsuite><testcase name=\"a\"/>' > {junit-file}", "is cut off or is not XML"),
        exhaustive("echo '<html/>' > {junit-file}", "does not start with <testsuites>"),
        (f"truncate --size {MOST_MEGABYTES + 1}M {{junit-file}}", f"is larger than {MOST_MEGABYTES} MB"),
        ("echo '<testsuites/>' > {junit-file}", "ran no tests"),
    ],
)
def test_a_bad_file_is_never_a_pass(project, command, reason):
    done = project.run_on("pair", "--strategy", "control", "--", "sh", "-c", command)
    [unchecked] = done.report["unchecked"]
    assert (done.code, unchecked["test"]) == (3, None)
    assert reason in unchecked["reason"]


def test_a_script_that_writes_it_only_under_some_masks_is_no_pass(project):
    write = """echo '<testsuite><testcase name="a"/></testsuite>' > $GPU_MATRIX_JUNIT"""
    project.write("run.sh", f'[ "$CUDA_VISIBLE_DEVICES" = 1 ] || {write}')
    done = project.run_on("pair", "--", "sh", "run.sh")
    cells = {cell for each in done.report["unchecked"] for cell in each["cells"]}
    assert (done.code, cells) == (3, {"command.index-1"})
