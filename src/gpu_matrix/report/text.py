"""Wording that the formats share, and the making safe of text that came from a suite."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence

from gpu_matrix.config.known_file import Accepted
from gpu_matrix.errors import ExitCode
from gpu_matrix.hosts.model import SHORT_UUID_LENGTH, Host, form_of
from gpu_matrix.journal.records import EarlierFinding
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.report import CellReport, Report
from gpu_matrix.options import USUAL_OUT
from gpu_matrix.vocabulary.kinds import KINDS
from gpu_matrix.vocabulary.terms import Uuid
from gpu_matrix.vocabulary.wording import counted, some

LEGEND = (
    "digit: the GPU's CUDA ordinal. g, c: a GL or CUDA context. G!, C!, N!: a context or NVML read in the wrong place."
)
TO_ACCEPT = "To accept this for now, so that only what is new fails:"
_OUTCOMES = {ExitCode.OK: "Passed", ExitCode.FINDING: "Failed", ExitCode.COULD_NOT_TEST: "Could not test"}
# Controls, line separators, direction overrides, lone surrogates, and what XML forbids.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: object) -> str:
    """Returns the text with each unsafe character written as an escape. Tabs and newlines stay."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def one_line(text: object) -> str:
    """Returns safe text that has no newline or tab."""
    return visible(text).replace("\n", "\\n").replace("\t", " ")


def for_terminal(text: object) -> str:
    """Returns safe text that GitHub's runner will not obey, as it does "::" at a line's start and "##[" anywhere."""
    safe = visible(text)
    if not os.environ.get("GITHUB_ACTIONS"):
        return safe
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1\\:", safe).replace("##[", "##\\[")


def describe_host(host: Host) -> str:
    """Returns a host in words that never let a simulated GPU or a decoy pass for a real one."""
    count = counted(len(host.gpus), "GPU")
    if host.mode == "simulated":
        return f"SIMULATED host ({host.spec}, {count}): no real GPU is used and no kernels run"
    if host.mode == "decoy":
        beneath = "one SIMULATED GPU" if host.beneath == "simulated" else f"one real {host.gpus[0].name}"
        return f"decoy host ({host.spec}): {beneath} ({host.real_uuid}) shown as {count}, driver {host.driver}"
    names = ", ".join(dict.fromkeys(gpu.name for gpu in host.gpus))
    return f"real host: {count} ({names}), driver {host.driver}"


def _noun_for(finding: Finding) -> str:
    if finding.expected:
        return "expected finding"
    return "known finding" if finding.accepted else "finding"


def result(report: Report) -> str:
    """Returns the verdict in one sentence."""
    outcome = _OUTCOMES[report.exit_code]
    if modes := dict.fromkeys(section.host.mode for section in report.sections):
        outcome += f" on a {' and '.join(modes)} host"
    nouns = Counter(_noun_for(finding) for _, finding in report.findings)
    found = ", ".join(counted(count, noun) for noun, count in nouns.items()) or "no findings"
    if unchecked := [each for section in report.sections for each in section.unchecked]:
        known = sum(bool(each.known_reason) for each in unchecked)
        found += f", {len(unchecked)} unchecked" + (f" ({known} known)" if known else "")
    return f"{outcome}: {found}."


def headline(report: Report) -> str:
    """Returns the whole report in two sentences."""
    statuses = Counter(each.status for section in report.sections for each in section.cells)
    cells = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    return f"{result(report)} Cells: {cells or 'none'}."


def title(finding: Finding, label: str = "", suites: Sequence[str] = ()) -> str:
    """Returns a finding's heading. `label` names its host in a report of several, and `suites` all that have it."""
    details = []
    if finding.rule:
        details.append(str(finding.rule))
    if finding.axis:
        details.append(f"axis {finding.axis}")
    if finding.change:
        details.append(finding.change)
    if finding.accepted:
        details.append("expected" if finding.expected else "known")
    heading = f"{finding.kind} in {some(suites) or finding.suite}"
    if details:
        heading += f" ({', '.join(details)})"
    return f"{heading} on {label}" if label else heading


def details(finding: Finding, most_names: int) -> dict[str, str]:
    """Returns what is listed beneath a finding's sentences, by heading."""
    listed = {
        "where": finding.where,
        "tests": some(finding.tests, most_names),
        "new in": some(finding.new_tests, most_names) if finding.new_tests != finding.tests else None,
        "cells": some(finding.cells, most_names),
        "known": finding.known_reason,
        "fix": None if finding.accepted and KINDS[finding.kind].evidence == "no-mask" else finding.fix,
    }
    return {heading: value for heading, value in listed.items() if value}


def name_of_entry(entry: Accepted) -> str:
    """Returns what an entry of the known file accepts."""
    return f"{entry.test or entry.file or entry.fact or entry.command or entry.suite} ({entry.kind})"


def name_of_earlier(earlier: EarlierFinding, most_names: int) -> str:
    """Returns a fault of the baseline in a few words."""
    name = f"{earlier.kind} in {earlier.suite}" + (f" on {earlier.runner}" if earlier.runner else "")
    subject = some(earlier.tests, most_names) or earlier.file or earlier.fact
    return f"{name} ({subject})" if subject else name


def other_lists(report: Report, most_names: int) -> dict[str, list[str]]:
    """Returns, by heading, what a report lists besides its findings and unchecked tests."""
    lists = {
        "Could not test": report.run_problems,
        "Fixed": [name_of_earlier(each, most_names) for each in report.fixed],
        "Not checked again where it had failed": [name_of_earlier(each, most_names) for each in report.not_checked],
        "Gone, and to be removed with gpu-matrix accept --prune": list(map(name_of_entry, report.prunable)),
        "Host changes": report.host_changes,
        "Notes": list(report.notes),
    }
    return {heading: lines for heading, lines in lists.items() if lines}


def how_to_accept(report: Report, folder: os.PathLike[str]) -> str | None:
    """Returns the command that accepts a failing run, if that would help."""
    has_new = any(not finding.accepted for _, finding in report.findings)
    if not report.complete or not (has_new or any(not group.known_reason for group in report.unchecked)):
        return None
    return accept_command(folder)


def how_to_prune(folder: os.PathLike[str]) -> str:
    """Returns the words that come before the entries that can be pruned."""
    return f"`{accept_command(folder)} --prune` removes what is now fixed: "


def accept_command(folder: os.PathLike[str]) -> str:
    return "gpu-matrix accept" if folder == USUAL_OUT else f"gpu-matrix accept {shlex.quote(os.fspath(folder))}"


def short_mask(mask: str | None) -> str:
    """Returns a mask that fits a table's column."""
    if mask is None:
        return "(unset)"
    if form_of(mask) not in ("uuid", "mig"):
        return mask or '""'
    first, *others = mask.split(",")
    shortened = f"{first[:SHORT_UUID_LENGTH]}..."
    return f"{shortened} +{len(others)}" if others else shortened


def places(host: Host) -> dict[Uuid | None, str]:
    """Returns the columns of a cells-by-GPU grid."""
    columns: dict[Uuid | None, str] = {gpu.uuid: f"GPU{gpu.nvml_index}" for gpu in host.gpus}
    if host.real_uuid and host.real_uuid not in columns:
        columns[host.real_uuid] = "bare"
    if any(None in host.devices(api) for api in host.graphics):
        columns[None] = "software"
    return columns


def marks(host: Host, row: CellReport) -> list[str]:
    """Returns, for each place, what the cell saw and did there. See LEGEND."""
    letters: dict[Uuid | None, set[str]] = defaultdict(set)
    for use in row.uses:
        if use.fault and not use.is_set_aside:
            letters[use.uuid].add(f"{use.work[0].upper()}!")
        elif use.work != "nvml":
            letters[use.uuid].add(use.work[0])
    ordinals: dict[Uuid | None, str] = {uuid: str(ordinal) for ordinal, uuid in enumerate(row.cell.gpus)}
    return [ordinals.get(uuid, "") + "".join(sorted(letters[uuid], reverse=True)) for uuid in places(host)]


def at_most(names: list[str], most: int) -> list[str]:
    """Returns the first names, and then a line for those that are left."""
    if len(names) <= most:
        return names
    return [*names[:most], f"and {len(names) - most} more, which report.json names"]


def most_notable(rows: list[CellReport], most: int) -> list[CellReport]:
    """Returns at most so many rows, in their own order, leaving out plain passes first."""
    chosen = {id(row) for row in sorted(rows, key=lambda row: not row.is_notable)[:most]}
    return [row for row in rows if id(row) in chosen]


def value_table(finding: Finding) -> list[list[str]]:
    """Returns a heading row and then a row for each value of the axis, or nothing if it has no values."""
    if not finding.values:
        return []
    names = list(dict.fromkeys(name for facts in finding.values.values() for name in facts))
    body = [[value, *(facts.get(name, "(missing)") for name in names)] for value, facts in finding.values.items()]
    return [[finding.axis or "", *names], *body]
