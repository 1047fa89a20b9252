"""Was a fault checked again where it had shown? Only then does its absence mean that it is fixed."""

import hashlib
from collections import defaultdict
from collections.abc import Collection

from gpu_matrix.config.known_file import Fault
from gpu_matrix.hosts.model import Host
from gpu_matrix.judge.known import Sighting
from gpu_matrix.judge.ledger.model import COMMAND, Column, Row
from gpu_matrix.judge.report import Section
from gpu_matrix.vocabulary.kinds import KINDS
from gpu_matrix.vocabulary.wording import counted

_GRAPHICS_KINDS: frozenset[str] = frozenset(kind for kind, facts in KINDS.items() if facts.work == "graphics")
_LAYOUT_DIGITS = 6


def kinds_like(kind: str) -> frozenset[str]:
    """Returns the kinds that one cause may show as, depending on the mask."""
    return _GRAPHICS_KINDS if kind in _GRAPHICS_KINDS else frozenset({kind})


def name_of_host(host: Host) -> str:
    """Returns a name that hosts share if they number their GPUs alike, so that a cell means the same on each."""
    numbers = {gpu.uuid: gpu.nvml_index for gpu in host.gpus}
    lists = [[numbers.get(uuid) if uuid else None for uuid in host.devices(api)] for api in host.listed_apis]
    layout = hashlib.sha256(repr((lists, host.has_unlike_cards)).encode()).hexdigest()[:_LAYOUT_DIGITS]
    return f"{host.mode}, {counted(len(host.gpus), 'GPU')}, layout {layout}"


def _could_show(column: Column, fault: Fault) -> bool:
    """A control that passes says nothing of a fault that needs a mask."""
    return not column.origin.cell.control or fault.kind == "unchecked" or KINDS[fault.kind].evidence == "no-mask"


def _is_free_of(row: Row, fault: Fault) -> bool:
    if not row.is_checked or not row.is_evidence or row.outcome == "skipped":
        return False
    if fault.kind == "unchecked":
        return True
    if KINDS[fault.kind].evidence != "placement":
        return row.outcome == "passed"
    # A test that fails may not have come as far as its fault, unless it has done that sort of work again.
    has_come_far_enough = row.outcome == "passed" or any(use.work == KINDS[fault.kind].work for use in row.uses)
    return has_come_far_enough and kinds_like(fault.kind).isdisjoint(use.fault for use in row.uses)


class SuiteRun:
    """What one run saw of one suite, with all its nox sessions or tox environments."""

    def __init__(self, section: Section, name: str) -> None:
        run = section.run
        self.name = name
        self.section = section
        self.host = name_of_host(section.host)
        self.is_whole = name in section.verdict.fully_checked_suites
        self.tests: set[str] = set()
        self.seen: dict[Fault, Sighting] = {}
        self._columns: dict[str, list[Column]] = defaultdict(list)
        for part in section.verdict.suites.values():
            policy = part.ledger.policy
            if name != policy.written_name:
                continue
            self.expect = policy.expect
            self.accepted = policy.accepted
            self.tests.update(part.ledger.tests)
            for fault, sighting in part.known.seen.items():
                joined = self.seen.setdefault(fault, Sighting(sighting.rule))
                joined.cells.update(sighting.cells)
                joined.is_known &= sighting.is_known
            for column in part.ledger.columns:
                if not column.cell.corrected and column.cell.id not in run.outdated:
                    self._columns[column.origin.cell.id].append(column)
        self._seen_alike: dict[Fault, list[Fault]] = defaultdict(list)
        for fault in self.seen:
            self._seen_alike[fault.without_axis].append(fault)

    def shows(self, fault: Fault) -> bool:
        return any(map(fault.is_same_as, self._seen_alike.get(fault.without_axis, ())))

    def _has_cleared(self, column: Column, fault: Fault) -> bool:
        # A test may go wrong only in the company of others, and what lies outside the tests needs them all.
        is_narrowed = self.section.run.header.chosen_tests
        if fault.test is None and (is_narrowed or not column.is_whole):
            return False
        if column.cell.tests and not column.is_whole:
            return False
        unchecked = self.seen.get(Fault("unchecked", fault.test))
        if unchecked and column.origin.cell.id in unchecked.cells:
            return False  # as when it passed here without doing its work
        if fault.fact and (fault.fact not in column.facts or not self.is_whole):
            return False  # it takes several cells to show that a fact differs
        return _is_free_of(column.row(fault.test or COMMAND), fault)

    def has_fixed(self, fault: Fault, cells: Collection[str], host: str | None) -> bool:
        """Returns whether a fault is gone from a cell that had shown it. With none given, the whole plan must run."""
        if self.shows(fault) or host not in (None, self.host):
            return False
        columns = [column for cell in cells for column in self._columns.get(cell, ())]
        if not cells and self.is_whole:
            planned = (column for each in self._columns.values() for column in each if column.is_planned)
            columns = [column for column in planned if _could_show(column, fault)]
        return any(self._has_cleared(column, fault) for column in columns)


def suite_runs(sections: list[Section]) -> list[SuiteRun]:
    """Returns each suite of each run."""
    return [
        SuiteRun(section, name)
        for section in sections
        for name in dict.fromkeys(policy.written_name for policy in section.run.header.suites)
    ]
