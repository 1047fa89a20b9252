"""Gives a run its entries of the known file, and says which entries to add and which to prune."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpu_matrix.baseline.recheck import SuiteRun, suite_runs
from gpu_matrix.config.known_file import Accepted
from gpu_matrix.journal.history import History
from gpu_matrix.journal.records import Header
from gpu_matrix.judge.report import Report, build_report
from gpu_matrix.options import are_pytest_arguments


def _command_of(header: Header) -> str | None:
    """Returns the command after `--`, which is all that tells one such suite from another. No checkout is named."""
    if not header.command or are_pytest_arguments(header.command):
        return None
    words = [os.path.basename(word.rstrip("/")) if os.path.isabs(word) else word for word in header.command]
    return shlex.join(words).encode(errors="backslashreplace").decode()


def with_entries(header: Header, entries: Sequence[Accepted]) -> Header:
    """Returns the header with each suite's own entries, in place of any that it had."""
    of_this_command = [entry for entry in entries if entry.command in (None, _command_of(header))]
    suites = []
    for policy in header.suites:
        own = tuple(entry for entry in of_this_command if entry.suite == policy.written_name)
        suites.append(replace(policy, accepted=own))
    return replace(header, suites=tuple(suites))


def judged_with(history: History, entries: Sequence[Accepted]) -> Report:
    """Judges a journal as if the known file had held these entries."""
    runs = [replace(run, header=with_entries(run.header, entries)) for run in history.runs]
    return build_report(replace(history, runs=runs))


def _entries_for(suite: SuiteRun) -> Iterator[Accepted]:
    run = suite.section.run
    for fault, sighting in suite.seen.items():
        if not sighting.is_known and fault.kind != suite.expect:
            # Every plan has a hardest cell, so that is where a later run is likeliest to look again.
            cell = max(sighting.cells, key=lambda cell: run.cells[cell].hardest, default=None)
            command = None if fault.test else _command_of(run.header)
            yield Accepted(**fault.as_written._asdict(), command=command, suite=suite.name, cell=cell, host=suite.host)


def entries_to_add(history: History, entries: Sequence[Accepted]) -> tuple[list[Accepted], Report]:
    """Returns the entries that accept all of a run, and the report that the run then has."""
    added: dict[object, Accepted] = {}
    # Once a cause is known, a failure that was put down to it may become a finding of its own.
    while True:
        report = judged_with(history, [*entries, *added.values()])
        suites = suite_runs(report.sections)
        count = len(added)
        for entry in (entry for suite in suites for entry in _entries_for(suite)):
            added.setdefault((entry.suite, entry.command, entry.fault), entry)
        if len(added) == count:
            break
    in_use = {(suite.name, fault.as_written) for suite in suites for fault, seen in suite.seen.items() if seen.is_known}
    return [entry for entry in added.values() if (entry.suite, entry.fault) in in_use], report


def prunable_entries(report: Report) -> list[Accepted]:
    """Returns the entries whose faults were checked again and found fixed, and that no host still shows."""
    fixed: dict[Accepted, None] = {}
    still_there = set()
    for suite in suite_runs(report.sections):
        for entry in suite.accepted:
            if suite.shows(entry.fault):
                still_there.add(entry)
            elif suite.has_fixed(entry.fault, [entry.cell] if entry.cell else [], entry.host):
                fixed[entry] = None
    return [entry for entry in fixed if entry not in still_there]
