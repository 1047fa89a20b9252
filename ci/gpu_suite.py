"""Times a real suite on one GPU shown as decoys. docs/performance.md has the method and the figures.

cd PROJECT && python .../ci/gpu_suite.py [--no-loop] PYTEST-ARGUMENT ...
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import timed


def run_matrix(pytest: list[str], scratch: Path, **keys: object) -> tuple[float, list[str]]:
    """Return the wall time of a run, and the ids of the cells that it started."""
    suite = {"command": ["env", "-C", str(Path.cwd()), *pytest], **keys}
    (scratch / "matrix.yaml").write_text(json.dumps({"host": "decoy", "suites": {"suite": suite}}))
    seconds = timed(["gpu-matrix", "run"], scratch).seconds
    report = json.loads((scratch / "gpu-matrix-report/report.json").read_text())
    return seconds, [f"{cell['id']} ({cell['seconds']:.0f} s)" for cell in report["cells"] + report["follow_ups"]]


def loop_over_masks(pytest: list[str], scratch: Path) -> float:
    """Return the time that the whole suite takes under each of the plan's masks in turn."""
    report = json.loads((scratch / "gpu-matrix-report/report.json").read_text())
    masked = [cell["id"] for cell in report["cells"][1:]] + report["runs"][0]["not_needed"]
    return sum(timed(["gpu-matrix", "exec", "--cell", cell], scratch).seconds for cell in masked)


def main() -> None:
    arguments = [argument for argument in sys.argv[1:] if argument != "--no-loop"]
    pytest = [sys.executable, "-m", "pytest", *arguments]
    timed([*pytest, "--collect-only"], Path.cwd())  # which warms the file cache and compiles the tests
    plain = timed(pytest, Path.cwd()).seconds
    print(f"one plain run: {plain:.1f} s", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, keys in (("the default", {}), ("share: 2", {"share": 2})):
            seconds, cells = run_matrix(pytest, Path(folder), **keys)
            print(f"{name}: {seconds:.1f} s = {seconds / plain:.2f} x; {', '.join(cells)}", flush=True)
        if "--no-loop" not in sys.argv:
            seconds = plain + loop_over_masks(pytest, Path(folder))
            print(f"a loop over the masks: {seconds:.1f} s = {seconds / plain:.2f} x")


if __name__ == "__main__":
    main()
