"""What a cell is given, when it runs, and what is kept of it."""

import itertools
import json
import os
import pty
import shlex

import pytest

from support import GPU_MATRIX, PYGLET_TEST, exhaustive

ONE = {"masks": ["5"]}
MEET = """
    open(f"{os.environ['GPU_MATRIX_CELL']}.here", "w").close()
    while sum(name.endswith(".here") for name in os.listdir()) < 3:
        time.sleep(0.01)
"""
SPAN = """
    start = time.monotonic()
    time.sleep(0.1)
    print(start, time.monotonic())
"""


def test_a_cell_gets_its_mask_variables_folder_and_a_tmpdir_that_is_removed(project):
    program = """
        import json, os, sys
        print(json.dumps(dict(os.environ, cwd=os.getcwd(), argv=sys.argv[1])))
        os.makedirs(os.environ["TMPDIR"] + "/a/b", mode=0)
    """
    matrix = """
        host: simulated:b300x8
        suites:
          s:
            command: [python, p.py, '$(x); *']
            masks: 5
            env: {A: 010, GONE: null}
            axes: {B: [no, null]}
    """
    project.write("sub/p.py", program)
    project.write("sub/m.yaml", matrix)
    done = project.run("-c", "sub/m.yaml", env={"GONE": "1", "B": "outer"})
    first = json.loads(done.log(0))
    second = json.loads(done.log(1))
    assert first["CUDA_VISIBLE_DEVICES"] == "5"
    assert first["GPU_MATRIX_CELL"] == "s.index-5.B-no"
    assert first["A"] == "010"
    assert first["B"] == "no"
    assert "GONE" not in first
    assert "B" not in second
    assert first["cwd"] == str(project.folder / "sub")
    assert first["argv"] == "$(x); *"
    assert first["TMPDIR"] != second["TMPDIR"]
    assert not os.path.exists(first["TMPDIR"])


def test_cells_on_different_gpus_run_at_once(project):
    project.program(MEET, masks=["0", "1", "2,3"], serial=False, timeout=30)
    assert project.run().code == 0


def test_share_lets_cells_use_one_gpu_at_once(project):
    project.program(MEET, "decoy", masks=["0", "1", "2"], share=3, timeout=30)
    assert project.run(inside="simulated:single").code == 0


@pytest.mark.parametrize(
    ("keys", "arguments", "inside"),
    [
        ({"masks": ["0", "0,1", "2,0", "0,3"], "serial": False}, [], None),
        exhaustive({"masks": list("0123"), "serial": True}, ["--jobs", "4"], None),
        exhaustive({"masks": list("0123")}, ["--jobs", "1"], None),
        exhaustive({"masks": list("0123")}, ["--host", "decoy", "--jobs", "4"], "simulated:single"),
    ],
    ids=["one GPU", "serial", "jobs", "decoys"],
)
def test_cells_that_must_not_overlap_do_not(project, keys, arguments, inside):
    project.program(SPAN, **keys)
    done = project.run(*arguments, inside=inside)
    spans = sorted(tuple(map(float, done.log(n).split())) for n in range(4))
    assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(spans))


@pytest.mark.parametrize("through", [exhaustive("pytest"), "file"])
def test_facts_come_from_tests_and_from_commands(project, through):
    keys = ONE | {"axes": {"MODE": ["a", "b=c"]}, "same": ["lanes"]}
    if through == "pytest":
        project.tests("import os\ndef test_a(record_property): record_property('lanes', os.environ['MODE'])", **keys)
    else:
        project.program("print('lanes=' + os.environ['MODE'], file=open(os.environ['GPU_MATRIX_FACTS'], 'a'))", **keys)
    finding = project.run().finding
    assert finding["kind"] == "axis-dependent"
    assert finding["axis"] == "MODE"
    assert finding["values"] == {"a": {"lanes": "a"}, "b=c": {"lanes": "b=c"}}
    assert project.shell("sh", "-c", finding["reproduce"]).code == 1


@pytest.mark.exhaustive
def test_a_command_needs_no_file_and_its_reproduce_line_works_without_touching_the_report(project):
    project.write("it's/test_it.py", PYGLET_TEST)
    done = project.run_on("pair", "--", "pytest", "it's")
    before = done.report
    again = project.shell(*shlex.split(done.finding["reproduce"]))
    assert again.code == 1
    assert again.finding["kind"] == "graphics-on-hidden-gpu"
    assert len(again.statuses) == 1
    assert done.report == before
    assert again.finding["tests"] == ["it's/test_it.py::test_renders"]


@pytest.mark.exhaustive
def test_a_flood_of_output_keeps_its_start_and_its_end(project):
    project.matrix(s={"command": ["sh", "-c", "echo first; head -c 2000000000 /dev/zero; echo last"], **ONE})
    log = project.run().log()
    assert log[:6] == "first\n"
    assert log[-5:] == "last\n"
    assert len(log) < 7 << 20
    assert "bytes left out" in log


def test_a_terminal_gets_a_live_bar_and_a_pipe_gets_plain_lines(project):
    project.program("time.sleep(0.3)", **ONE)
    ours, theirs = pty.openpty()
    process = project.start(*GPU_MATRIX, "run", stdout=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    while b"Passed" not in shown:
        shown += os.read(ours, 65536)
    assert project.finish(process).code == 0
    assert b"0/1" in shown
    assert b"\x1b[" in shown
    assert "\x1b" not in project.run().out


def test_a_second_run_starts_the_longest_cell_first(project):
    command = ["sh", "-c", "echo $PAUSE >> order.log; sleep $PAUSE"]
    project.matrix(s={"command": command, "masks": ["0"], "axes": {"PAUSE": ["0", "0.01", "0.5"]}})
    project.run()
    project.run()
    order = (project.folder / "order.log").read_text().split()
    assert order[:3] == ["0", "0.01", "0.5"]
    assert order.index("0.5", 3) < order.index("0.01", 3)
