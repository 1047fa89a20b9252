"""Says what is known, from matrix.yaml and the known file. Each test is accepted by itself, before any are merged."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from gpu_matrix.config.known_file import Accepted, Fault
from gpu_matrix.config.matrix import Known
from gpu_matrix.judge.ledger.model import Ledger
from gpu_matrix.others.runners import matcher
from gpu_matrix.vocabulary.terms import Kind, Rule


@dataclass
class Sighting:
    """Where a run saw a fault."""

    rule: Rule | None
    cells: dict[str, None] = field(default_factory=dict)
    is_known: bool = True


def _names(pattern: str, tests: Iterable[str], site: str | None) -> bool:
    names = list(filter(None, tests))
    if site and ("." in pattern or "/" in pattern):
        names += [site, site.rpartition(":")[0]]
    return any(map(matcher(pattern).search, names))


class KnownEntries:
    """A suite's entries. It remembers which of them matched, and each fault that it was asked about."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._accepted: dict[Fault, list[Accepted]] = defaultdict(list)
        if ledger.columns:  # or a suite that could not even start would pass for one with a gap in it
            for entry in ledger.policy.accepted:
                self._accepted[entry.fault.without_axis].append(entry)
        self.matched: set[Known] = set()
        self.seen: dict[Fault, Sighting] = {}

    def _faults(self, general: Fault, tests: Sequence[str], place: str | None) -> list[Fault]:
        """A name that is no test's is that of a file which could not be collected."""
        named = [
            general._replace(test=name) if name in self._ledger.tests else general._replace(file=name)
            for name in filter(None, tests)
        ]
        if place and os.path.isabs(place):  # it would differ in another checkout
            place = os.path.basename(place)
        return named or [general._replace(file=place or None)]

    def _reason_in_the_file(self, fault: Fault) -> str | None:
        entries = self._accepted.get(fault.without_axis, ())
        return next((entry.reason for entry in entries if entry.fault.is_same_as(fault)), None)

    def reason_for(
        self,
        kind: Literal[Kind, "unchecked"],
        tests: Sequence[str],
        *,
        rule: Rule | None = None,
        axis: str | None = None,
        site: str | None = None,
        program: str | None = None,
        fact: str | None = None,
        seen_in: Sequence[str] | None = None,
    ) -> str | None:
        """Returns why one thing is accepted, if it is. `seen_in` has its cells, unless it is only a suspicion.

        Of tests that share a fixture, matrix.yaml need name only one, and the known file must name all.
        """
        fitting = [
            entry
            for entry in self._ledger.policy.known
            if entry.kind in (None, kind)
            and entry.rule in (None, rule)
            and entry.axis in (None, axis)
            and (entry.test is None or _names(entry.test, tests, site))
        ]
        self.matched.update(fitting)
        faults = self._faults(Fault(kind, fact=fact, axis=axis), tests, site.rpartition(":")[0] if site else program)
        in_the_file = {fault: self._reason_in_the_file(fault.as_written) for fault in faults}
        if seen_in is not None:
            for fault, reason in in_the_file.items():
                sighting = self.seen.setdefault(fault, Sighting(rule))
                sighting.cells.update(dict.fromkeys(seen_in))
                sighting.is_known &= bool(fitting or reason)
        reasons: list[str | None] = [entry.reason for entry in fitting] or list(in_the_file.values())
        return None if None in reasons else "; ".join(dict.fromkeys(map(str, reasons)))
