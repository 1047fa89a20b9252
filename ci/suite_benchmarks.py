"""The parts of the benchmark that run a whole test suite."""

import json
import shutil
import statistics
from functools import partial
from pathlib import Path
from typing import Any

from timing import HOST, medians, timed, write_matrix

KIT = Path(__file__).parents[1] / "tests" / "faults" / "kit.py"
ROUNDS = 3
FILES = 40
TESTS_IN_A_FILE = 50
TEST_SECONDS = 0.05
PLAIN_PYTEST = ["gpu-matrix", "exec", "--host", HOST, "--", "pytest", "-q"]
"""The simulated GPUs exist only under `exec`."""

CONFTEST = """
import time, pathlib, pytest

@pytest.fixture(autouse=True)
def work():
    time.sleep({seconds})

@pytest.fixture
def by_chance(request):
    with pathlib.Path(request.node.name + ".runs").open("a") as runs:
        runs.write(".")
        return runs.tell() % 3 != 1
"""
TEST_FILE = """
import pytest

@pytest.mark.parametrize("n", range({plain_tests}))
def test_plain(n):
    pass

def test_gpu():
    import kit
    kit.compute(0)
    kit.render({device})
"""
TROUBLE = """
def test_red():
    assert False

def test_flaky_a(by_chance):
    assert by_chance

def test_flaky_b(by_chance):
    assert by_chance

def test_flaky_c(by_chance):
    assert by_chance
"""
TROUBLE_TESTS = 4
FAULTY_TESTS = """
import kit, pytest

@pytest.mark.parametrize("n", range({count}))
def test_memory(n):
    kit.compute(0)
    kit.free_memory(0)
"""


def write_suite(folder: Path, seconds: float) -> None:
    """Write 2,000 tests. 40 use a GPU, one of them wrongly; one always fails; three fail one time in three."""
    shutil.copy(KIT, folder)
    (folder / "conftest.py").write_text(CONFTEST.format(seconds=seconds))
    (folder / "test_trouble.py").write_text(TROUBLE)
    for number in range(FILES):
        plain_tests = TESTS_IN_A_FILE - 1
        device = "kit.egl_index(0)"
        if number == 0:
            plain_tests -= TROUBLE_TESTS
            device = "0"
        (folder / f"test_{number}.py").write_text(TEST_FILE.format(plain_tests=plain_tests, device=device))
    write_matrix(folder, {"suite": {"pytest": ["-q"]}})
    timed([*PLAIN_PYTEST, "--collect-only"], folder)  # so that the run which comes first does not pay for compiling


def run_matrix(folder: Path, *arguments: str, expect: int = 1) -> tuple[float, Any]:
    """Return a run's wall time and its report."""
    for counter in folder.glob("*.runs"):
        counter.unlink()
    cost = timed(["gpu-matrix", "run", *arguments], folder, expect)
    return cost.seconds, json.loads((folder / "gpu-matrix-report/report.json").read_text())


def findings_of(report: Any) -> list[tuple[str, str]]:
    """Return each finding's kind with each of its tests."""
    return sorted((finding["kind"], test) for finding in report["findings"] for test in finding["tests"])


def seconds_in_cells(report: Any) -> float:
    """Return the time of all cells together, as if they had run one after another."""
    return float(sum(cell["seconds"] for cell in report["cells"] + report["follow_ups"]))


def selection(folder: Path) -> None:
    """Measure what the matrix costs beside one plain run of the suite."""
    write_suite(folder, TEST_SECONDS)
    plain = timed(PLAIN_PYTEST, folder, 1).seconds
    wall, report = run_matrix(folder)
    together = seconds_in_cells(report)
    print(f"\n2,000 tests of {TEST_SECONDS} s. One plain run takes {plain:.1f} s.")
    print(f"  {len(report['cells'])} cells and {len(report['follow_ups'])} follow-ups together: ", end="")
    print(f"{together:.1f} s = {together / plain:.2f} x; wall time {wall:.1f} s = {wall / plain:.2f} x")
    print(f"  the control: {report['cells'][0]['seconds'] / plain:.3f} x")


def selection_peers(folder: Path) -> None:
    """Compare with running every test under every mask. The tests take a fifth as long here, to save time."""
    write_suite(folder, TEST_SECONDS / 5)
    rounds = [(timed(PLAIN_PYTEST, folder, 1).seconds, run_matrix(folder)[1]) for _ in range(ROUNDS)]
    plain = statistics.median(seconds for seconds, _ in rounds)
    selected = sorted((report for _, report in rounds), key=seconds_in_cells)[ROUNDS // 2]
    _, whole = run_matrix(folder, "--tests", "all")
    masks = [cell["mask"] for cell in selected["cells"]]
    (folder / "noxfile.py").write_text(
        f"import nox\n@nox.session(venv_backend='none')\n@nox.parametrize('mask', {masks})\n"
        "def tests(session, mask):\n    session.run('pytest', '-q', env={'CUDA_VISIBLE_DEVICES': mask})\n"
    )
    loop = timed(["gpu-matrix", "exec", "--host", HOST, "--", "nox"], folder, 1).seconds
    print(f"\n2,000 tests of {TEST_SECONDS / 5} s. One plain run takes {plain:.1f} s.")
    totals = {"--tests gpu": seconds_in_cells(selected), "--tests all": seconds_in_cells(whole), "a nox loop": loop}
    for name, seconds in totals.items():
        print(f"  {name:12} {seconds:6.1f} s = {seconds / plain:.2f} x")
    print(f"  the same findings: {findings_of(selected) == findings_of(whole)} {findings_of(selected)}")


def judging(folder: Path) -> None:
    """Measure how judging and reporting grow with the number of faulty tests."""
    shutil.copy(KIT, folder)
    write_matrix(folder, {"suite": {"pytest": ["-q"], "masks": ["3", "5"], "follow_ups": 0}})
    print("\nJudging and reporting two cells in which every test reads the wrong GPU:")
    for count in (1000, 10_000):
        (folder / "test_faulty.py").write_text(FAULTY_TESTS.format(count=count))
        _, report = run_matrix(folder)
        cost = medians(3, report=partial(timed, ["gpu-matrix", "report", "gpu-matrix-report"], folder, 1))["report"]
        print(f"  {len(findings_of(report)):6} tests: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")
