"""One module for each test runner that is not Python. Each gives the events that pytest's recorder would have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Selection:
    """The tests that a cell's runner is told to run: by default, all of them. site/selection.py applies it."""

    only: tuple[str, ...] = ()
    """Tests, classes or files."""
    leave_out: tuple[str, ...] = ()
    goes_on: bool = False
    """No failure stops the runner, in spite of `-x`. That always holds in a part of the suite."""
