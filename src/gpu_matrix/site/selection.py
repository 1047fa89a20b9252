"""Which tests a cell is to run. The launcher says so in a JSON file, as launch/runners/__init__.py has it."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable

from .variables import SELECTION

RUN_NUMBER = re.compile(r" \(run \d+\)$")
"""What run_numbers.py adds to the id of a test that an earlier session also had."""
_PART_END = re.compile(rf"::|/|\[|@|{RUN_NUMBER.pattern}|$")
"""Under `--dist loadgroup`, xdist ends an id with @GROUP."""


def _plainly(name: str) -> str:
    """Returns a name with its path spelled as an id spells it."""
    path, separator, rest = name.partition("::")
    return (os.path.relpath(path) if path else path) + separator + rest


def told_apart(names: Iterable[str]) -> list[str]:
    """Returns an id for each test. The second with a name is "NAME (2)", so that neither hides the other's outcome."""
    counts: Counter[str] = Counter()
    ids = []
    for name in names:
        counts[name] += 1
        ids.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return ids


class Selection:
    """By default, every test. A test that `leave_out` does not know, such as one that only a mask brings, runs."""

    def __init__(self, leave_out: Iterable[str] = (), only: Iterable[str] = (), goes_on: bool = False) -> None:
        self.leave_out = frozenset(leave_out)
        self.only = {spelling: name for name in only for spelling in (name, _plainly(name))}
        """Ids of tests, or of their folders, files, classes or unparametrised functions."""
        self._files = {RUN_NUMBER.sub("", name).partition("::")[0] for name in self.only}
        self.found: set[str] = set()
        """The names in `only` that have matched a test."""
        self.goes_on = goes_on or self.is_partial
        """No failure is to keep other tests from running."""

    @staticmethod
    def of_this_cell() -> Selection:
        """Reads the launcher's file, if it gave one."""
        path = os.environ.get(SELECTION)
        if not path:
            return Selection()
        with open(path, encoding="utf-8") as file:
            return Selection(**json.load(file))

    @property
    def is_partial(self) -> bool:
        return bool(self.only or self.leave_out)

    def _names_of(self, ids: Iterable[str]) -> set[str]:
        starts = {".", *(each[: end.start()] for each in ids for end in _PART_END.finditer(each))}
        return {self.only[start] for start in starts if start in self.only}

    def wants(self, test: str, *other_ids: str) -> bool:
        """Returns whether a test is to run. A user may name it by one of its other ids."""
        if not self.only:
            return test not in self.leave_out
        names = self._names_of([test, *other_ids])
        self.found |= names
        return bool(names) and test not in self.leave_out

    def may_want_from(self, *file_ids: str) -> bool:
        """Returns whether a file is worth importing."""
        return not self.only or not self._files.isdisjoint(file_ids) or bool(self._names_of(file_ids))
