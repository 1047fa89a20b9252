"""Small pieces of English that several stages need."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Returns a count with its noun, as in "1 test" and "2 tests"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def some(items: Sequence[str], most: int = 5) -> str:
    """Returns the first few items, and how many more there are."""
    listed = ", ".join(items[:most])
    if len(items) > most:
        return f"{listed} and {len(items) - most} more"
    return listed
