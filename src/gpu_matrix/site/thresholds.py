"""Asks coverage.py's threshold of a suite's first cell alone, since tests may rightly skip under a mask."""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path
from typing import Any

from .running import running
from .variables import SHARED, SPARES_REPORTS


def watch_threshold(coverage_results: Any) -> None:
    """If the first cell misses it, then later ones may too, so that the failure is not put down to a mask."""
    is_too_low = getattr(coverage_results, "should_fail_under", None)
    if is_too_low is None or SHARED not in os.environ:
        return
    missed_at_first = Path(os.environ[SHARED], "missed-threshold")
    is_first = SPARES_REPORTS not in os.environ

    @functools.wraps(is_too_low)
    def should_fail_under(*arguments: Any, **keywords: Any) -> bool:
        if not is_too_low(*arguments, **keywords):
            return False
        if running.test:  # a test may be about coverage itself
            return True
        if is_first:
            with contextlib.suppress(OSError):
                missed_at_first.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                missed_at_first.touch()
        return is_first or missed_at_first.exists()

    coverage_results.should_fail_under = should_fail_under
