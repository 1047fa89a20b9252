"""Which tests a cell is to run. The launcher says so in a JSON file: {"leave_out": [IDS]} or {"only": [IDS]}."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable

from .variables import SELECTION

_PART_END = re.compile(r"::|/|\[")


class Selection:
    """By default, every test. A test that `leave_out` does not know, such as one that only a mask brings, runs."""

    def __init__(self, leave_out: Iterable[str] = (), only: Iterable[str] | None = None) -> None:
        self.leave_out = frozenset(leave_out)
        self.only = None if only is None else frozenset(only)
        """Ids of tests, or of their folders, files, classes or unparametrised functions."""
        self._files = {entry.partition("::")[0] for entry in self.only or ()}

    @staticmethod
    def of_this_cell() -> Selection:
        """Reads the launcher's file, if it gave one."""
        path = os.environ.get(SELECTION)
        if not path:
            return Selection()
        with open(path, encoding="utf-8") as file:
            return Selection(**json.load(file))

    def is_named(self, test: str) -> bool:
        """Returns whether `only` allows the test."""
        if self.only is None or test in self.only:
            return True
        return any(test[: end.start()] in self.only for end in _PART_END.finditer(test))

    def wants(self, test: str) -> bool:
        """Returns whether the test is to run."""
        return test not in self.leave_out and self.is_named(test)

    def may_want_from(self, file: str) -> bool:
        """Returns whether the file is worth importing."""
        return file in self._files or self.is_named(file)
