"""The tests that a cell's runner is told to run. site/selection.py applies it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Selection:
    """By default, all of them."""

    only: tuple[str, ...] = ()
    """Tests, classes or files."""
    leave_out: tuple[str, ...] = ()
    goes_on: bool = False
    """No failure stops the runner, in spite of `-x`. That always holds in a part of the suite."""

    @property
    def is_partial(self) -> bool:
        return bool(self.only or self.leave_out)


EVERY_TEST = Selection()
