"""Real suites in which each test is checked under a mask, or is named as unchecked."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Project, exhaustive

PAIR = "simulated:pair"
KNOWN = [{"test": "test_old", "reason": "why"}]
BODIES = {
    "plain": "pass",
    "parses": "int(os.environ.get('CUDA_VISIBLE_DEVICES', '0'))",
    "reads_gpu_0": "kit.compute(0); kit.free_memory(0)",
    "red": "assert False",
    "crashes": "os._exit(0)",
    "launches": "assert ctypes.CDLL('libcuda.so.1').cuLaunchKernel() == 0",
}
KINDS = {
    "parses": "mask-dependent",
    "reads_gpu_0": "nvml-on-hidden-gpu",
    "red": "always-fails",
    "crashes": "always-fails",
}


def source(**bodies):
    tests = (f"def test_{name}(): {BODIES.get(body, body)}\n" for name, body in bodies.items())
    return "import ctypes, glob, os, subprocess, time, kit, pytest\n" + "".join(tests)


def unchecked(done):
    return [each["test"] for each in done.report["unchecked"]]


@pytest.mark.exhaustive
@settings(max_examples=4)
@given(st.lists(st.sampled_from(list(BODIES)), min_size=3, max_size=4, unique=True), st.sampled_from(["-q", "-x"]))
def test_each_test_gets_its_own_verdict_whatever_stands_beside_it(tmp_path_factory, names, flag):
    project = Project(tmp_path_factory.mktemp("suite"))
    project.write("test_it.py", source(**{name: name for name in names}))
    project.matrix(PAIR, s={"pytest": [flag], "gpus": [1], "exclude": [{"form": "index"}], "follow_ups": 2})
    done = project.run()
    found = {test.partition("::test_")[2]: each["kind"] for each in done.report["findings"] for test in each["tests"]}
    assert found == {name: KINDS[name] for name in names if name in KINDS}, done.out
    assert unchecked(done) == ["test_it.py::test_launches"] * ("launches" in names)


@pytest.mark.parametrize(
    "script",
    [
        "pytest test_old.py && pytest test_new.py",
        exhaustive("pytest -x test_old.py test_new.py"),
        exhaustive("pytest test_old.py test_new.py | cat"),
        exhaustive("pytest --sw test_old.py test_new.py"),
    ],
)
def test_a_known_failure_hides_no_other_test(project, script):
    project.write("test_old.py", source(old="red"))
    project.write("test_new.py", source(new="reads_gpu_0"))
    project.matrix(PAIR, s={"command": ["sh", "-c", script], "masks": ["1"], "known": KNOWN, "follow_ups": 1})
    done = project.run()
    assert done.code == 1, done.out
    assert [each["tests"] for each in done.report["findings"] if not each["known"]] == [["test_new.py::test_new"]]
    assert unchecked(done) == []


def test_each_gap_names_its_own_test_in_every_report(project):
    project.compile("int main(void) { return 0; }", "tool", "-static")
    bodies = {
        "static": "subprocess.run(['./tool'], check=True)",
        "counts": "glob.glob('/proc/driver/nvidia/gpus/*')",
        "opens": "open('/dev/nvidia0')",
        "launches": "launches",
    }
    sound = "import ctypes.util; ctypes.util.find_library('m')"
    project.tests(source(**bodies, sound=sound), PAIR, masks=["1"])
    done = project.run()
    assert (done.code, done.kinds) == (3, []), done.out
    assert unchecked(done) == [f"test_it.py::test_{name}" for name in bodies]
    reports = [(done.folder / name).read_text() for name in ("report.md", "report.html", "junit.xml")]
    assert all(f"test_{name}" in text for name in bodies for text in [done.out, *reports])


def test_listing_the_gpus_for_their_numa_status_is_no_gap_and_excuses_no_other_listing(project):
    tests = """
        import contextlib, os
        def lists():
            with contextlib.suppress(OSError):
                os.listdir("/proc/driver/nvidia/gpus")
        def test_counts():
            lists()
        def test_maps_memory():
            lists()
            os.path.exists("/proc/driver/nvidia/gpus/0000:00:06.0/numa_status")
    """
    project.tests(tests, PAIR, masks=["1"])
    assert unchecked(project.run()) == ["test_it.py::test_counts"]


def test_a_static_program_is_unchecked_unless_it_only_starts_the_test_runner(project):
    project.compile("#include <unistd.h>\nint main(int n, char **v) { execvp(v[1], v + 1); }", "launch", "-static")
    project.write("test_it.py", source(plain="plain"))
    suites = {"alone": ["./launch"], "launcher": ["./launch", "pytest"]}
    project.matrix(
        PAIR, **{name: {"command": command, "masks": ["1"], "follow_ups": 0} for name, command in suites.items()}
    )
    assert [(each["suite"], each["test"]) for each in project.run().report["unchecked"]] == [("alone", None)]


def test_a_failure_that_an_xfail_mark_hides_under_one_mask_is_a_finding(project):
    marked = source(parses="parses", red="red").replace("def test", "@pytest.mark.xfail\ndef test")
    project.tests(marked, PAIR, gpus=[1], exclude=[{"form": "index"}], follow_ups=0)
    assert project.run().finding["tests"] == ["test_it.py::test_parses"]


@pytest.mark.exhaustive
def test_a_cell_that_goes_on_finishing_tests_outlasts_the_default_limit(project):
    project.tests(source(**{f"sleeps_{n}": "time.sleep(2)" for n in range(7)}), PAIR, masks=["1"])
    start = (
        "from gpu_matrix import cli; from gpu_matrix.launch import running_cell as it; it.SECONDS_WITHOUT_PROGRESS = 12"
    )
    done = project.shell(sys.executable, "-c", f"{start}; exit(cli.main(['run']))")
    assert done.code == 0, done.out


@pytest.mark.exhaustive
def test_the_test_that_is_running_when_a_sound_suite_meets_its_timeout_is_not_blamed(project):
    project.tests(source(**{f"sleeps_{n}": "time.sleep(.5)" for n in range(60)}), PAIR, masks=["1"], timeout=8)
    done = project.run()
    assert (done.code, done.kinds) == (3, []), done.out
    assert "test_it.py::test_sleeps_59" in unchecked(done)


TAKES_TURNS = """
    os.mkdir("in-use")
    time.sleep(1)
    os.rmdir("in-use")
"""


def test_no_two_cells_work_in_the_folder_at_once_unless_that_is_asked_for(project):
    project.program(TAKES_TURNS)
    suite = {"command": ["python", "program.py"], "masks": ["0", "1"], "follow_ups": 0}
    project.matrix(PAIR, one=suite, other=suite | {"masks": ["1"]})
    assert project.run().code == 0


def test_a_failure_that_shows_only_side_by_side_says_so(project):
    program = """
        open(os.environ["GPU_MATRIX_CELL"] + ".began", "w")
        while len([name for name in os.listdir() if name.endswith(".began")]) < 2:
            time.sleep(0.01)
    """
    project.program(program + TAKES_TURNS.replace("\n    ", "\n        "), PAIR, masks=["0", "1"], serial=False)
    finding = project.run().finding
    assert "only while cells ran side by side" in finding["message"]
    assert "serial: true" in finding["fix"]


@pytest.mark.parametrize(
    ("conftest", "script", "kind", "said"),
    [
        ("assert os.environ['CUDA_VISIBLE_DEVICES'] == '0'", "pytest | cat", "mask-dependent", "conftest.py"),
        exhaustive("import absent", "pytest | cat", "always-fails", "No module named 'absent'"),
        exhaustive("raise SystemExit('no GPU')", "pytest | cat", "always-fails", "exit code 1"),
        exhaustive("def pytest_configure(): 1 / 0", "pytest | cat", "always-fails", "exit code 3"),
        exhaustive("", "pytest --misspelled || true", "always-fails", "exit code 4"),
    ],
)
def test_a_pytest_that_cannot_start_is_a_finding_though_its_exit_code_is_dropped(project, conftest, script, kind, said):
    project.write("conftest.py", f"import os\n{conftest}")
    project.write("test_it.py", source(plain="plain"))
    project.matrix(PAIR, s={"command": ["sh", "-c", script], "masks": ["0", "1"], "follow_ups": 0})
    finding = project.run().finding
    assert finding["kind"] == kind
    assert said in finding["message"]


SKIPS_IN_PART = """
import os, unittest

class Tests(unittest.TestCase):
    @unittest.skipIf("QUICK" in os.environ, "slow")
    def test_it(self):
        with self.subTest("first"):
            pass
        with self.subTest("second"):
            self.skipTest("never")
"""


def test_a_test_that_ran_is_checked_though_a_subtest_or_a_later_run_of_it_is_skipped(project):
    project.write("test_it.py", SKIPS_IN_PART)
    project.matrix(
        PAIR, s={"command": ["sh", "-c", "python -m unittest && QUICK=1 python -m unittest"], "masks": ["1"]}
    )
    done = project.run()
    assert done.code == 0, done.out


def test_a_file_that_never_imports_does_not_hide_one_that_fails_to_under_a_mask(project):
    project.write("test_broken.py", "import absent")
    project.write("test_it.py", source(plain="plain") + "assert os.environ['CUDA_VISIBLE_DEVICES'] == '0'")
    project.matrix(PAIR, s={"pytest": [], "masks": ["0", "1"], "follow_ups": 0})
    said = {each["kind"]: each["message"] for each in project.run().report["findings"]}
    assert "could not collect test_broken.py" in said["always-fails"]
    assert "could not collect test_it.py" in said["mask-dependent"]


FAILS_IN_TEARDOWN = """
import os, unittest

class Tests(unittest.TestCase):
    @classmethod
    def tearDownClass(cls):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"

    def test_it(self):
        pass
"""


def test_a_class_teardown_that_fails_is_given_to_a_test_that_can_be_run_again(project):
    project.write("test_it.py", FAILS_IN_TEARDOWN)
    project.matrix(PAIR, s={"command": ["python", "-m", "unittest"], "masks": ["0", "1"], "follow_ups": 0})
    assert project.run().finding["tests"] == ["test_it.Tests.test_it"]
