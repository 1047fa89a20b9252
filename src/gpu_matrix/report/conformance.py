"""conformance.yaml: what the conformance suite learnt of a host, as a profile that its owner can send on.

It holds no UUID, host name, path or text of a test's output.
"""

import json
from collections.abc import Iterator
from typing import Any

import yaml

from gpu_matrix.hosts.snapshot import profile_data
from gpu_matrix.judge.report import CellReport, Report, Section
from gpu_matrix.vocabulary.terms import ANSWER_PREFIX, CROSSING_QUESTION

HEADING = """\
# What gpu-matrix's conformance suite saw on a {mode} host. It has no UUIDs, serial numbers or host names.
# Replay it with --host simulated:THIS_FILE. In the answers, a number in a list of GPUs is a position in `gpus`.
"""


def _answers(row: CellReport) -> dict[str, Any]:
    answers = {}
    for name, value in row.column.facts.items():
        if name.startswith(ANSWER_PREFIX):
            try:
                answers[name.removeprefix(ANSWER_PREFIX)] = json.loads(value)
            except ValueError:  # a secret was blanked out of it
                answers[name.removeprefix(ANSWER_PREFIX)] = None
    return answers


def answering_cell(report: Report) -> tuple[Section, CellReport] | None:
    """Returns the first cell that has the suite's answers. A decoy host's lists say nothing of the machine."""
    for section in report.sections:
        for row in section.cells:
            if section.host.gpus_are_distinct and _answers(row):
                return section, row
    return None


def render(section: Section, row: CellReport) -> Iterator[str]:
    """Yields the file's text."""
    answers = _answers(row)
    outcomes = {test: each.outcome for test, each in row.tests.items()}
    profile = profile_data(section.host)
    for gpu in profile["gpus"]:
        gpu.pop("uuid", None)
    if CROSSING_QUESTION in answers:
        crossing = answers[CROSSING_QUESTION]
        profile["cross_gpu_interop"] = crossing if crossing in ("copy", "blank") else "error"
    profile["x-conformance"] = {
        "status": row.status,
        "passed": sum(outcome == "passed" for outcome in outcomes.values()),
        "failed": [test for test, outcome in outcomes.items() if outcome == "failed"],
        "skipped": sum(outcome == "skipped" for outcome in outcomes.values()),
        "answers": answers,
    }
    yield HEADING.format(mode=section.host.mode)
    yield yaml.safe_dump(profile, sort_keys=False, default_flow_style=None, width=120)
