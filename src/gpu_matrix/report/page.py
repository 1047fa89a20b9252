"""One self-contained HTML page. It names every test with a finding, and its grids and logs are bounded."""

import base64
import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2

from gpu_matrix.errors import HostError
from gpu_matrix.hosts.model import SHORT_UUID_LENGTH, Host
from gpu_matrix.judge.report import CellReport, Report
from gpu_matrix.paths import cache_folder
from gpu_matrix.report import text
from gpu_matrix.report.causes import by_cause
from gpu_matrix.vocabulary.apis import APIS
from gpu_matrix.vocabulary.terms import Uuid

MOST_ROWS = 200
MOST_GRID_CELLS = 40
MOST_GRID_TESTS = 200
MOST_LOGS = 100
LOG_TAIL_BYTES = 8000
TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Drawing:
    """The lists side by side, with a line wherever neighbouring lists hold the same GPU."""

    headings: list[str]
    boxes: list[tuple[int, int, str, int | None]]
    """Column, index, caption and hue."""
    joins: list[tuple[int, int, int, int | None]]
    """Left column, left index, right index and hue."""
    height: int


def _drawing(host: Host) -> Drawing:
    lists: dict[str, list[Uuid | None]] = {
        "NVML and nvidia-smi": [gpu.uuid for gpu in host.gpus],
        "CUDA, with no mask": list(host.cuda[host.order]),
    }
    for api in host.graphics:
        lists[APIS[api].name] = list(host.devices(api))
    hues: dict[Uuid | None, int] = {gpu.uuid: 360 * n // len(host.gpus) for n, gpu in enumerate(host.gpus)}
    boxes = [
        (column, index, f"{host.label(uuid)} · {uuid[4:SHORT_UUID_LENGTH]}" if uuid else "software", hues.get(uuid))
        for column, listed in enumerate(lists.values())
        for index, uuid in enumerate(listed)
    ]
    joins = [
        (column, left.index(uuid), index, hues.get(uuid))
        for column, (left, right) in enumerate(itertools.pairwise(lists.values()))
        for index, uuid in enumerate(right)
        if uuid and uuid in left
    ]
    return Drawing(list(lists), boxes, joins, max(map(len, lists.values())))


def _test_grid(rows: list[CellReport]) -> tuple[list[CellReport], list[tuple[str, list[str]]], int]:
    """The columns, each test's outcomes under them, and how many tests were left out."""
    tests_in = {row.id: row.tests for row in rows}
    columns = text.most_notable([row for row in rows if tests_in[row.id]], MOST_GRID_CELLS)

    def outcome(row: CellReport, test: str) -> str:
        found = tests_in[row.id].get(test)
        if found is None or found.state != "ran":
            return "absent"
        if any(use.fault for use in found.uses) and found.outcome != "failed":
            return "silent"
        return "unchecked" if found.gaps else str(found.outcome)

    def outcomes(test: str) -> list[str]:
        return [outcome(row, test) for row in columns]

    tests = dict.fromkeys(test for row in columns for test in tests_in[row.id])
    lines = sorted(((test, outcomes(test)) for test in tests), key=lambda line: not {"failed", "silent"} & {*line[1]})
    return columns, lines[:MOST_GRID_TESTS], max(0, len(lines) - MOST_GRID_TESTS)


def _log_tails(report: Report, folder: Path) -> dict[str, str]:
    rows = [row for section in report.sections for row in section.cells + section.follow_ups]
    tails = {}
    for row in text.most_notable(rows, MOST_LOGS):
        try:
            with open(os.open(folder / row.log, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
                tails[row.id] = file.read().decode(errors="replace").replace("\r\n", "\n")
        except OSError:
            continue  # a journal can travel without its logs
    return tails


def _template() -> jinja2.Template:
    """Returns the page's template. Compiling it takes longer than writing a usual report, so the result is cached."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: text.visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with contextlib.suppress(HostError, OSError):  # a report must not depend on the cache
        cache = jinja2.FileSystemBytecodeCache(str(cache_folder()))
        return environment.overlay(bytecode_cache=cache).get_template("report.html")
    return environment.get_template("report.html")


def render(report: Report, folder: Path) -> Iterator[str]:
    """Yields the page in pieces."""
    causes = by_cause(report)
    unchecked = report.unchecked
    choices = {
        "suite": sorted({suite for cause in causes for suite in cause.suites} | {group.suite for group in unchecked}),
        "kind": sorted({cause.example.kind for cause in causes}),
        "state": ["new", "known", "unchecked"],
    }
    script = (TEMPLATES / "report.js").read_text()
    return _template().generate(
        report=report,
        causes=causes,
        unchecked=unchecked,
        choices=choices,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        text=text,
        drawing=_drawing,
        test_grid=_test_grid,
        tails=_log_tails(report, folder),
        most_rows=MOST_ROWS,
    )
