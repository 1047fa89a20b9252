"""The meaning of `@pytest.mark.gpus(N)`."""

from __future__ import annotations

from typing import Any

GPUS = "gpus"


def gpus_needed(item: Any) -> int | None:
    """Returns the N of a test's mark. None if it has none, or the project's own, which has other arguments."""
    mark = item.get_closest_marker(GPUS)
    if mark is None or mark.kwargs or len(mark.args) != 1:
        return None
    [count] = mark.args
    if type(count) is not int or count < 1:
        return None
    return count
