"""Accounts for what a suite did not test. A problem makes exit code 3, and a note does not."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gpu_matrix.judge.acceptance import KnownEntries
from gpu_matrix.judge.dependence.facts import never_stated
from gpu_matrix.judge.finding import Finding
from gpu_matrix.judge.model import CellResult, SuiteRun
from gpu_matrix.judge.phrases import function_of
from gpu_matrix.vocabulary.terms import API_NAMES, FAILURES, Kind, Status
from gpu_matrix.vocabulary.wording import counted, some


def _cells_are(count: int, status: Status, reason: str) -> str:
    return f"{counted(count, 'cell')} {'is' if count == 1 else 'are'} {status}: {reason}"


def _statuses(finished: Sequence[CellResult]) -> Counter[tuple[Status, str]]:
    return Counter((ran.result.status, ran.result.reason) for ran in finished)


def _gaps_in_failed_cells(suite: SuiteRun, findings: Sequence[Finding], *, accepted: bool) -> Iterator[str]:
    """A failure that `known` accepts must not make a cell pass that did not test all that it should."""
    failing = {cell_id for finding in findings if not finding.accepted for cell_id in finding.cells}
    cells = [ran for ran in suite.planned if (ran.cell.id not in failing) == accepted]
    for gap, count in Counter(gap for ran in cells for gap in ran.result.gaps).items():
        yield f"in {counted(count, 'cell')} that failed, {gap}"


def problems(suite: SuiteRun, finished: Sequence[CellResult], findings: Sequence[Finding]) -> Iterator[str]:
    """`finished` are the planned cells that have a result, whether or not they ran."""
    for (status, reason), count in _statuses(finished).items():
        if status not in ("passed", "not-covered") and status not in FAILURES:
            yield _cells_are(count, status, reason)
    yield from _gaps_in_failed_cells(suite, findings, accepted=True)
    for fact in never_stated(suite):
        yield f"no cell stated the fact {fact!r}, so it could not be compared"


def context_counts(suite: SuiteRun) -> dict[str, int]:
    """Returns how many graphics and CUDA contexts the planned cells made."""
    uses = [use for ran in suite.planned for use in ran.result.uses]
    return {"graphics": sum(use.is_graphics for use in uses), "cuda": sum(use.api == "cuda" for use in uses)}


def _unchecked_apis(suite: SuiteRun) -> Iterator[str]:
    host = suite.host
    results = [ran.result for ran in suite.cells]
    for api in sorted({api for result in results for api in result.unwatched}):
        if host.lists_real_processes:
            yield f"its {API_NAMES[api]} contexts were watched only through NVML's process lists, which miss short ones"
        else:
            yield f"its {API_NAMES[api]} contexts were not watched"
    for api in sorted({api for result in results for api in result.elsewhere}):
        if host.reaches_real_drivers or api in host.graphics:
            yield f"{API_NAMES[api]} contexts on software or on another maker's GPU were not checked"
        else:
            yield f"its {API_NAMES[api]} contexts were not checked, because {API_NAMES[api]} is not simulated here"
    if not host.gpus_are_distinct:
        for used in sorted({use.api for result in results for use in result.uses}):
            if not host.devices(used):
                yield f"{API_NAMES[used]} has no decoys, so a wrong choice of GPU shows here only under the empty mask"


def _only_in_the_control(suite: SuiteRun) -> list[str]:
    """Returns tests that touched the mask or a GPU in the control, and that no masked cell so much as collected."""
    masked = [ran.result for ran in suite.planned if not ran.cell.control and ran.cell.gpus]
    if not masked or any(result.gaps or result.skipped_files or not result.tests for result in masked):
        return []  # those have been told already
    # A test may have a case for each visible GPU.
    collected = {function_of(test) for result in masked for test in result.tests}
    touching = suite.tests & {test for tests in suite.callers.values() for test in tests}
    return sorted(test for test in touching if function_of(test) not in collected)


def notes(suite: SuiteRun, finished: Sequence[CellResult], findings: Sequence[Finding]) -> Iterator[str]:
    """Yields what else a reader should know of the suite's cells."""
    for (status, reason), count in _statuses(finished).items():
        if status == "not-covered":
            yield _cells_are(count, status, reason)
    yield from _gaps_in_failed_cells(suite, findings, accepted=False)
    if suite.cells and not any(context_counts(suite).values()):
        yield (
            "warning: no GL or CUDA context was seen, so no device choice was checked. "
            "A program inside a container that the suite starts is not watched."
        )
    if left_out := tests_left_out(suite):
        yield (
            f"masked cells left out {counted(left_out, 'test')} that did not touch the mask or a GPU in the control. "
            "`--tests all` runs them too"
        )
    if missing := _only_in_the_control(suite):
        yield (
            f"{counted(len(missing), 'test')} never ran under any planned mask: {some(missing)}: "
            "not collected there, or deselected by the suite's own options or hooks"
        )
    yield from _unchecked_apis(suite)
    yield from dict.fromkeys(remark for ran in suite.planned for remark in ran.result.remarks)


def tests_left_out(suite: SuiteRun) -> int:
    """Returns how many tests the masked cells did not run."""
    return max((ran.result.left_out for ran in suite.planned), default=0)


def stale_entries(suite: SuiteRun, known: Sequence[KnownEntries]) -> Iterator[str]:
    """Yields a note for each `known` entry that matched nothing in any session of a suite."""
    for entry in suite.policy.known:
        if not any(entry in entries.matched for entries in known):
            keys = ", ".join(f"{key}: {value}" for key, value in entry.model_dump(exclude_none=True).items())
            yield f"a known entry no longer matches any finding here ({keys})"


def can_expose(kind: Kind, suite: SuiteRun) -> bool:
    """Returns whether the suite's cells on this host could show a kind of finding."""
    cells = [ran.cell for ran in suite.cells]
    if kind.endswith("-on-hidden-gpu"):
        hiding = [cell for cell in cells if not cell.bare and set(suite.host.allocation) - set(cell.gpus)]
        # Only graphics goes on working when CUDA has no device at all.
        return any(cell.gpus or kind == "graphics-on-hidden-gpu" for cell in hiding)
    if kind in ("graphics-cuda-split", "stray-cuda-context", "mask-set-too-late"):
        return any(len(cell.gpus) > 1 for cell in cells)
    return kind != "graphics-on-software" or None in suite.host.devices("egl")
