"""All that a run prints when its output is no terminal."""

import pytest

LIBRARY = "import os\n\ndef first():\n    return int(os.environ.get('CUDA_VISIBLE_DEVICES', '0').split(',')[0])\n"
TESTS = """
    import json, unittest, parsing
    class TestIt(unittest.TestCase):
        def test_it(self): json.loads("1", parse_int=lambda _: parsing.first())
"""


def test_a_green_run_is_short_and_verbose_has_the_rest(project):
    project.program("import kit; kit.compute(0)", "simulated:pair", gpus=[1], forms=["index"])
    done = project.run()
    assert (done.out + done.err).splitlines() == [
        "Passed on a simulated host: no findings. Report: gpu-matrix-report/report.html",
        "Checked 1 command under 2 masks on a SIMULATED host (simulated:pair, 2 GPUs): "
        "no real GPU is used and no kernels run",
    ]
    verbose = project.run("--verbose")
    assert "passed s.index-1" in verbose.out
    assert "digit: the GPU's CUDA ordinal" in verbose.out
    assert verbose.report["notes"]
    assert all(note in verbose.out for note in verbose.report["notes"])


@pytest.mark.parametrize("command", ["pytest", "python -m unittest", "python -c 'import parsing; parsing.first()'"])
def test_a_failure_gives_its_line_and_a_command_that_reproduces_it(project, command):
    project.write("parsing.py", LIBRARY)
    project.write("test_it.py", TESTS)
    project.matrix("simulated:pair", s={"command": command, "masks": ["0", ""], "follow_ups": 0})
    done = project.run()
    lines = (done.out + done.err).splitlines()
    assert len(lines) <= 16
    assert "  where: parsing.py:4" in lines
    assert project.shell("sh", "-c", lines[-1].removeprefix("  reproduce: ")).code == 1
