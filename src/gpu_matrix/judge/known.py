"""Applies a suite's `known` entries. Each test or line is accepted by itself, before any are merged into a finding."""

from collections.abc import Iterable, Sequence

from gpu_matrix.config.matrix import Known
from gpu_matrix.others.runners import matcher
from gpu_matrix.vocabulary.terms import Rule


def _names(pattern: str, tests: Iterable[str], site: str | None) -> bool:
    names = list(filter(None, tests))
    if site and ("." in pattern or "/" in pattern):
        names += [site, site.rpartition(":")[0]]
    return any(map(matcher(pattern).search, names))


class KnownEntries:
    """A suite's entries, which remember whether they matched anything."""

    def __init__(self, entries: Sequence[Known]) -> None:
        self._entries = entries
        self.matched: set[Known] = set()

    def reason_for(
        self,
        kind: str,
        tests: Sequence[str],
        *,
        rule: Rule | None = None,
        axis: str | None = None,
        site: str | None = None,
    ) -> str | None:
        """Returns why one thing is accepted, if it is. Any of its tests will do, as for a fixture that they share."""
        fitting = [
            entry
            for entry in self._entries
            if entry.kind in (None, kind)
            and entry.rule in (None, rule)
            and entry.axis in (None, axis)
            and (entry.test is None or _names(entry.test, tests, site))
        ]
        self.matched.update(fitting)
        return "; ".join(dict.fromkeys(entry.reason for entry in fitting)) or None
