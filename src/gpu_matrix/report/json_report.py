"""report.json, and reading an earlier one as a baseline."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from gpu_matrix.baseline.comparison import host_to_compare
from gpu_matrix.errors import UsageError
from gpu_matrix.hosts.model import Host
from gpu_matrix.journal.records import Baseline
from gpu_matrix.judge.finding import Finding, Unchecked
from gpu_matrix.judge.report import CellReport, Report, Section
from gpu_matrix.plan.cell import Cell
from gpu_matrix.report import text

FORMAT = 1


def host_json(host: Host) -> dict[str, Any]:
    numbers = {uuid: number for number, uuid in enumerate(host.cuda[host.order])}
    ordinals = {} if not host.gpus_are_distinct else {uuid: ordinal for ordinal, uuid in enumerate(host.allocation)}
    gpus = [
        asdict(gpu)
        | {
            "egl_index": host.egl_index(gpu.uuid),
            "vulkan_index": host.vulkan_index(gpu.uuid),
            "cuda_index": numbers.get(gpu.uuid),
            "cuda_ordinal": ordinals.get(gpu.uuid),
        }
        for gpu in host.gpus
    ]
    described = {"mode": host.mode, "spec": host.spec, "driver": host.driver, "gpus": gpus}
    described |= {"egl": [asdict(entry) for entry in host.egl], "allocation": host.allocation}
    if "vulkan" in host.graphics:
        described["vulkan"] = [{"uuid": uuid} for uuid in host.devices("vulkan")]
    return described | ({"real_uuid": host.real_uuid, "beneath": host.beneath} if host.real_uuid else {})


def cell_json(cell: Cell) -> dict[str, Any]:
    planned = {
        "id": cell.id,
        "suite": cell.suite,
        "mask": cell.mask,
        "gpus": cell.gpus,
        "axes": cell.axes,
        "why": cell.why,
    }
    return planned | ({"not_covered": cell.not_covered} if cell.not_covered else {})


def _row_json(row: CellReport) -> dict[str, Any]:
    contexts = [
        {
            "api": use.work,
            "through": use.api,
            "uuid": use.uuid,
            "test": use.test or None,
            "site": use.site,
        }
        for use in row.column.uses
        if use.api != "nvml"
    ]
    outcome = {"status": row.status, "log": row.log, "reason": row.reason, "seconds": row.column.seconds}
    return cell_json(row.cell) | {"id": row.id} | outcome | {"facts": row.column.facts, "contexts": contexts}


def _finding_json(section: Section, finding: Finding) -> dict[str, Any]:
    copied = (
        "kind",
        "suite",
        "tests",
        "cells",
        "rule",
        "axis",
        "reproduce",
        "expected",
        "known_reason",
        "fix",
        "site",
        "function",
        "library_site",
        "mask_site",
        "where",
        "sessions",
        "values",
        "change",
        "new_tests",
    )
    return {name: getattr(finding, name) for name in copied} | {
        "known": finding.known_reason is not None,
        "message": " ".join(finding.explanation),
        "runner": section.run.header.runner,
    }


def _unchecked_json(section: Section, unchecked: Unchecked) -> dict[str, Any]:
    return asdict(unchecked) | {"known": unchecked.known_reason is not None, "runner": section.run.header.runner}


def _most_left_out(cells: list[CellReport]) -> int:
    return max((sum(map(bool, each.cell.leave_out)) or each.column.left_out for each in cells), default=0)


def stream(members: dict[str, Any]) -> Iterator[str]:
    """A JSON object whose iterators become lists, an item a line, without ever being held whole."""
    for position, (name, value) in enumerate(members.items()):
        yield f'{"," if position else "{"}\n"{name}": '
        if isinstance(value, Iterator):
            yield "["
            yield from (f"{',' * bool(count)}\n  {json.dumps(item)}" for count, item in enumerate(value))
            yield "\n]"
        else:
            yield json.dumps(value)
    yield "\n}\n"


def render(report: Report) -> Iterable[str]:
    sections = report.sections
    hosts = [
        host_json(each.host)
        | {"runner": each.run.header.runner, "shard": each.run.header.shard, "seed": each.run.header.seed}
        | {"label": each.label, "lists": host_to_compare(each.host), "not_needed": each.not_needed}
        | {"contexts": {suite: each.contexts(suite) for suite in each.by_suite}}
        | {"left_out": {suite: _most_left_out(cells) for suite, cells in each.by_suite.items()}}
        for each in sections
    ]
    return stream(
        {
            "format": FORMAT,
            "complete": report.complete,
            "summary": text.headline(report),
            "host": host_json(sections[0].host) if sections else None,
            "findings": (_finding_json(*pair) for pair in report.findings),
            "unchecked": (_unchecked_json(section, each) for section in sections for each in section.unchecked),
            "problems": iter(report.problems),
            "notes": iter(report.notes),
            "fixed": map(asdict, report.fixed),
            "not_checked": map(asdict, report.not_checked),
            "faults": map(asdict, report.faults),
            "prunable": (entry.model_dump(exclude_none=True) for entry in report.prunable),
            "host_changes": iter(report.host_changes),
            "runs": iter(hosts),
            "cells": (_row_json(row) for each in sections for row in each.cells),
            "follow_ups": (_row_json(row) for each in sections for row in each.follow_ups),
        }
    )


def _faults_in_findings(earlier: dict[str, Any]) -> list[dict[str, Any]]:
    """An earlier release listed only findings. In a merged report, their cells' ids begin with the runner's name."""
    return [
        finding | {"cells": [cell.removeprefix(f"{finding.get('runner')}.") for cell in finding["cells"]]}
        for finding in earlier["findings"]
    ]


def read_baseline(path: Path) -> tuple[Baseline, dict[str, float]]:
    """From a report.json or its folder: what to compare with, and how long each cell took."""
    path = path / "report.json" if path.is_dir() else path
    try:
        earlier = json.loads(path.read_bytes())
        if earlier["format"] != FORMAT:
            raise UsageError(f"{path} has format {earlier['format']}, and this release reads format {FORMAT}")
        hosts = {run["runner"] or "": run["lists"] for run in earlier.get("runs", [])}
        durations = {cell["id"]: float(cell["seconds"]) for cell in earlier["cells"] if cell.get("seconds")}
        faults = earlier["faults"] if "faults" in earlier else _faults_in_findings(earlier)
        return TypeAdapter(Baseline).validate_python({"findings": faults, "hosts": hosts}), durations
    except OSError as error:
        raise UsageError(f"cannot read the baseline {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}: the baseline is not a gpu-matrix report.json: {error.msg}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UsageError(f"the baseline {path} is not a gpu-matrix report.json") from None
