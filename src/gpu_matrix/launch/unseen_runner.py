"""Notices a pytest that ran where our plugin could not follow, as in a container. Its skips would look like passes."""

import re
from collections.abc import Iterable

from gpu_matrix.journal.events import Event, Gap, TestRunStart

_COUNT = r"\d+ (passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?)"
_PYTEST_SUMMARY = re.compile(rf"^(=+ )?({_COUNT}(, \d+ [a-z ]+)*|no tests ran) in \d+\.\d+s\b", re.MULTILINE)


def unseen_runner(events: Iterable[Event], last_output: str) -> list[Gap]:
    """Returns an event that says so, if the output ends with pytest's summary and no session was recorded."""
    if not _PYTEST_SUMMARY.search(last_output) or any(isinstance(event, TestRunStart) for event in events):
        return []
    return [Gap(reason="pytest ran without our plugin, as in a container or with -S, so its tests are unknown")]
