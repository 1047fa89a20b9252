"""Times gpu-matrix against nox, tox and CTest on the same cells. docs/performance.md has the method and the figures.

python ci/benchmark.py [PART ...]      the parts are in PARTS, below
"""

import itertools
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from importlib import metadata
from pathlib import Path

from suite_benchmarks import judging, selection, selection_peers
from timing import GPUS, HOST, Cost, medians, timed, write_matrix

CTEST = str(metadata.distribution("cmake").locate_file("cmake/data/bin/ctest"))
"""The `ctest` on PATH is a Python script that starts this one, which would add a tenth of a second to CTest's time."""
FIRST_RUNS = 9
Task = tuple[str, list[str]]
"""A mask and a command."""


def write_noxfile(folder: Path, tasks: list[Task]) -> None:
    (folder / "noxfile.py").write_text(
        f"import nox\nTASKS = {tasks!r}\n@nox.session(venv_backend='none', allow_parallel=True)\n"
        "@nox.parametrize('n', range(len(TASKS)))\n"
        "def cell(session, n):\n    session.run(*TASKS[n][1], env={'CUDA_VISIBLE_DEVICES': TASKS[n][0]})\n"
    )


def write_tox_ini(folder: Path, tasks: list[Task]) -> None:
    sections = (
        f"[testenv:c{n}]\nset_env = CUDA_VISIBLE_DEVICES={mask}\ncommands = {' '.join(command)}\n"
        for n, (mask, command) in enumerate(tasks)
    )
    names = ",".join(f"c{n}" for n in range(len(tasks)))
    (folder / "tox.ini").write_text(
        f"[tox]\nno_package = true\nenv_list = {names}\n[testenv]\nallowlist_externals = *\n{''.join(sections)}"
    )


def write_ctest_files(folder: Path, tasks: list[Task]) -> None:
    with (folder / "CTestTestfile.cmake").open("w") as file:
        for n, (mask, command) in enumerate(tasks):
            resources = ",".join(f"gpu{number}:1" for number in mask.split(","))
            properties = f'ENVIRONMENT CUDA_VISIBLE_DEVICES={mask} RESOURCE_GROUPS "{resources}"'
            file.write(f"add_test(c{n} {' '.join(command)})\n")
            file.write(f"set_tests_properties(c{n} PROPERTIES {properties})\n")
    local = [{f"gpu{n}": [{"id": "0"}] for n in range(GPUS)}]
    (folder / "gpus.json").write_text(json.dumps({"version": {"major": 1, "minor": 0}, "local": local}))


def write_peers(folder: Path, tasks: list[Task]) -> dict[str, Callable[[], Cost]]:
    """Write the same tasks for each runner, and return the ways to time them.

    nox and tox get no environments here, and know nothing of GPUs. CTest locks each GPU that a task names.
    """
    write_noxfile(folder, tasks)
    write_tox_ini(folder, tasks)
    write_ctest_files(folder, tasks)
    commands = {
        "gpu-matrix": ["gpu-matrix", "run", "--jobs", str(GPUS)],
        "CTest": [CTEST, f"-j{GPUS}", "--resource-spec-file", "gpus.json"],
        "tox p": ["tox", "p", "-p", str(GPUS)],
        "nox -j": ["nox", "-j", str(GPUS)],
    }
    return {name: partial(timed, command, folder) for name, command in commands.items()}


def first_runs(folder: Path, contenders: Mapping[str, Callable[[], Cost]]) -> None:
    """Measure runs that know no durations. Which of two cells ends first can change the order, so each is shown."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(FIRST_RUNS):
        for name, run in contenders.items():
            for earlier in ("gpu-matrix-report", "Testing"):
                shutil.rmtree(folder / earlier, ignore_errors=True)
            times[name].append(run().seconds)
    for name, seconds in times.items():
        each = " ".join(f"{one:.2f}" for one in sorted(seconds))
        print(f"  {name:11} first runs: median {statistics.median(seconds):.2f} s, of {each}")


def schedule(folder: Path) -> None:
    """Measure how near each runner comes to the busiest GPU's total."""
    draw = random.Random(0)
    masks = [str(n % GPUS) for n in range(16)] + [f"{n},{(n + 1) % GPUS}" for n in range(GPUS)]
    tasks = [(mask, ["sleep", str(draw.choice([2, 3, 4, 5]))]) for mask in masks]
    load: Counter[str] = Counter()
    for mask, command in tasks:
        load.update(dict.fromkeys(mask.split(","), int(command[1])))
    write_matrix(folder, {f"c{n}": {"command": command, "masks": [mask]} for n, (mask, command) in enumerate(tasks)})
    contenders = write_peers(folder, tasks)
    ideal = max(load.values())
    print(f"\n24 cells on 8 GPUs. The busiest GPU's total is {ideal} s.")
    first_runs(folder, {name: contenders[name] for name in ("gpu-matrix", "CTest")})
    medians(1, **contenders)  # this gives gpu-matrix and CTest their durations, and tox its environments
    for name, cost in medians(3, **contenders).items():
        print(f"  {name:11} later runs: {cost.seconds:.2f} s = {cost.seconds / ideal:.3f} x ideal")


def overhead(folder: Path) -> None:
    """Measure the cost of one more cell: the difference between two sizes, which leaves start-up out."""

    def bare(count: int) -> Cost:
        started = time.perf_counter()
        for _ in range(count):
            subprocess.run(["/bin/true"], check=True)
        return Cost(time.perf_counter() - started, 0)

    sizes = {
        "bare process": (100, 1100),
        "gpu-matrix": (100, 1100),
        "CTest": (100, 1100),
        "tox p": (10, 60),
        "nox -j": (10, 60),
    }
    contenders: dict[str, Callable[[], Cost]] = {}
    for name, counts in sizes.items():
        for count in counts:
            # One GPU for gpu-matrix and CTest, so that they are as serial as the bare loop.
            suite = {"command": ["/bin/true"], "masks": ["0"], "axes": {"N": [*range(count)]}}
            place = write_matrix(folder / str(count), {"s": suite})
            peers = write_peers(place, [("0", ["/bin/true"])] * count)
            contenders[f"{name} {count}"] = peers.get(name, partial(bare, count))
    medians(1, **contenders)
    costs = medians(5, **contenders)
    each = {
        name: (costs[f"{name} {large}"].seconds - costs[f"{name} {small}"].seconds) / (large - small)
        for name, (small, large) in sizes.items()
    }
    print("\nCost of one more cell that runs /bin/true:")
    for name, seconds in each.items():
        print(f"  {name:13} {seconds * 1000:7.2f} ms = {seconds / each['bare process']:.1f} x bare")


def verdict(folder: Path) -> None:
    """Measure the time from nothing to a verdict on the EGL fault, against a loop over masks in nox."""
    (folder / "test_gl.py").write_text(
        "import pyglet\nfrom cuda.bindings import runtime\npyglet.options.headless = True\ndef test_register():\n"
        "    import pyglet.window\n    from pyglet import gl\n    gl.glGenBuffers(1, buffer := gl.GLuint())\n"
        "    gl.glBindBuffer(gl.GL_ARRAY_BUFFER, buffer)\n"
        "    gl.glBufferData(gl.GL_ARRAY_BUFFER, 4, None, gl.GL_DYNAMIC_DRAW)\n"
        "    assert not runtime.cudaGraphicsGLRegisterBuffer(buffer.value, 0)[0]\n"
    )
    needs = ["pytest", "pyglet", "cuda-bindings"]
    write_matrix(folder, {"gl": {"pytest": ["test_gl.py"], "install": needs}})
    gpus = json.loads(subprocess.check_output(["gpu-matrix", "devices", "--host", HOST, "--json"]))["gpus"]
    (folder / "noxfile.py").write_text(
        "import nox\n@nox.session\n@nox.parametrize('mask', "
        f"{[*map(str, range(GPUS)), *(gpu['uuid'] for gpu in gpus)]})\n"
        f"def gl(session, mask):\n    session.install(*{needs})\n"
        f"    session.run('pytest', env={{'CUDA_VISIBLE_DEVICES': mask}})\n"
    )
    caches = itertools.count()
    loop = ["gpu-matrix", "exec", "--host", HOST, "--", "nox"]
    costs = medians(
        3,
        ours=lambda: timed(["env", f"GPU_MATRIX_CACHE={folder}/.cache{next(caches)}", "gpu-matrix", "run"], folder, 1),
        default=lambda: timed(loop, folder, 1),
        uv=lambda: timed([*loop, "--default-venv-backend", "uv"], folder, 1),
    )
    ours = costs["ours"].seconds
    print(f"\nTime to a verdict on the EGL fault, environments included:\n  gpu-matrix {ours:.1f} s")
    for name in ("default", "uv"):
        print(f"  serial nox loop, {name} back end: {costs[name].seconds:.1f} s = {costs[name].seconds / ours:.1f} x")


def planning(folder: Path) -> None:
    """Measure how long it takes to list a large plan."""
    write_matrix(folder, {"s": {"command": ["true"], "masks": [*map(str, range(GPUS))], "axes": {"N": [*range(1250)]}}})
    (folder / "noxfile.py").write_text(
        "import nox\n@nox.session\n@nox.parametrize('n', range(10000))\ndef cell(session, n): pass\n"
    )
    costs = medians(5, ours=lambda: timed(["gpu-matrix", "plan"], folder), nox=lambda: timed(["nox", "--list"], folder))
    print(f"\nListing 10,000 cells: gpu-matrix {costs['ours'].seconds:.2f} s, nox {costs['nox'].seconds:.2f} s")
    write_matrix(
        folder, {"s": {"command": ["true"], "strategy": "all", "forms": ["index"], "gpus": [*range(1, GPUS + 1)]}}
    )
    cost = timed(["gpu-matrix", "plan", "--json"], folder)
    print(f"All 109,600 masks as JSON: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")


def scaling(folder: Path) -> None:
    """Measure how a run and its reports grow with the number of cells and of tests."""
    print("\nRunning, judging and reporting, with half of the cells or tests failing:")
    for size in (1000, 10000):
        cells = {
            "command": ["sh", "-c", "exit $FAIL"],
            "masks": [*"01234"],
            "axes": {"FAIL": [0, 1], "N": [*range(size // 10)]},
        }
        tests = {"pytest": ["-q", "--tb=no", "test_many.py"], "masks": [*"0123"]}
        (folder / "test_many.py").write_text(
            f"import pytest\n@pytest.mark.parametrize('n', range({size}))\ndef test(n): assert n % 2\n"
        )
        for what, suite in (("cells", cells), ("tests in each of 4 cells", tests)):
            run = timed(["gpu-matrix", "run"], write_matrix(folder, {"s": suite}), 1)
            report = timed(["gpu-matrix", "report", "gpu-matrix-report"], folder, 1)
            page = (folder / "gpu-matrix-report/report.html").stat().st_size / 1e6
            print(
                f"  {size:6} {what:25} run {run.seconds:5.1f} s {run.megabytes:4.0f} MB; "
                f"report {report.seconds:4.1f} s {report.megabytes:4.0f} MB; page {page:.1f} MB"
            )


def startup(folder: Path) -> None:
    """Measure all that gpu-matrix adds to a run of one cell that sleeps for a second."""
    write_matrix(folder, {"s": {"command": ["sleep", "1"], "masks": ["0"]}})
    cost = medians(9, ours=partial(timed, ["gpu-matrix", "run"], folder))["ours"]
    print(f"\nStart-up and reports: {cost.seconds - 1:.2f} s")


PARTS = (schedule, startup, overhead, verdict, selection, selection_peers, planning, scaling, judging)


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or an environment from uv is compiled at every start
    parts = {part.__name__: part for part in PARTS}
    print(f"{len(os.sched_getaffinity(0))} cores, {HOST}")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
