"""Times a real suite on one GPU shown as decoys. docs/performance.md has the method and the figures.

cd PROJECT && python .../ci/gpu_suite.py [--no-loop] PYTEST-ARGUMENT ...
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import Cost, medians, timed

ROUNDS = 3


def run_matrix(pytest: list[str], scratch: Path, **keys: object) -> Cost:
    """Return the cost of a run, and print the cells that it started."""
    suite = {"command": ["env", "-C", str(Path.cwd()), *pytest], **keys}
    (scratch / "matrix.yaml").write_text(json.dumps({"host": "decoy", "suites": {"suite": suite}}))
    cost = timed(["gpu-matrix", "run"], scratch)
    report = json.loads((scratch / "gpu-matrix-report/report.json").read_text())
    cells = (f"{cell['id']} ({cell['seconds']:.1f} s)" for cell in report["cells"] + report["follow_ups"])
    print(f"  {cost.seconds:.1f} s: {', '.join(cells)}", flush=True)
    return cost


def loop_over_masks(pytest: list[str], scratch: Path) -> float:
    """Return the time that the whole suite takes under each of the plan's masks in turn."""
    report = json.loads((scratch / "gpu-matrix-report/report.json").read_text())
    masked = [cell["id"] for cell in report["cells"][1:]] + report["runs"][0]["not_needed"]
    return sum(timed(["gpu-matrix", "exec", "--cell", cell], scratch).seconds for cell in masked)


def main() -> None:
    arguments = [argument for argument in sys.argv[1:] if argument != "--no-loop"]
    pytest = [sys.executable, "-m", "pytest", *arguments]
    timed([*pytest, "--collect-only"], Path.cwd())  # which warms the file cache and compiles the tests
    with tempfile.TemporaryDirectory() as folder:
        costs = medians(
            ROUNDS,
            plain=partial(timed, pytest, Path.cwd()),
            default=partial(run_matrix, pytest, Path(folder)),
            shared=partial(run_matrix, pytest, Path(folder), share=2),
        )
        plain = costs["plain"].seconds
        for name, cost in costs.items():
            print(f"{name}: {cost.seconds:.1f} s = {cost.seconds / plain:.2f} x", flush=True)
        if "--no-loop" not in sys.argv:
            seconds = plain + loop_over_masks(pytest, Path(folder))
            print(f"a loop over the masks: {seconds:.1f} s = {seconds / plain:.2f} x")


if __name__ == "__main__":
    main()
