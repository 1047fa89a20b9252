"""Skips are evidence. Only a skip that follows the number or the model of the GPUs is what a suite means."""

from collections.abc import Hashable, Iterator, Sequence

from gpu_matrix.judge.dependence.diagnosis import Diagnosis, decides
from gpu_matrix.judge.dependence.failures import allowing_for_neighbours
from gpu_matrix.judge.dependence.series import PASSED, SKIPPED, Reading, Series
from gpu_matrix.judge.follow_ups import Asker
from gpu_matrix.judge.model import CellResult, Request, SuiteRun
from gpu_matrix.judge.neighbours import Neighbours
from gpu_matrix.vocabulary.wording import counted, some


def _size_and_axes(ran: CellResult) -> Hashable:
    return len(ran.cell.gpus), tuple(ran.cell.axes.items())


def skip_series(suite: SuiteRun, tests: Sequence[str], readings: Sequence[Reading]) -> Series | None:
    """Returns a series if the tests skip in one cell, and pass in another that has as many GPUs."""
    passes = [reading for reading in readings if reading.value == PASSED]
    passes_with = {_size_and_axes(ran) for ran, _ in passes}
    skips = [
        reading
        for reading in readings
        if reading.value == SKIPPED and reading.ran.cell.gpus and _size_and_axes(reading.ran) in passes_with
    ]
    if not skips:
        return None
    series = allowing_for_neighbours(suite, Series((*passes, *skips), frozenset({PASSED}), tuple(tests)))
    return series if series.odd else None


def follows_the_model(suite: SuiteRun, series: Series, diagnosis: Diagnosis) -> bool:
    """Returns whether the skips go with a kind of card, as a check of its memory or capability makes them."""
    if not suite.host.has_unlike_cards or diagnosis.clear:
        return False
    models = {gpu.uuid: (gpu.name, gpu.memory) for gpu in suite.host.gpus}
    return decides(series, lambda ran: tuple(map(models.get, ran.cell.gpus)))


class NeverMasked:
    """Tests that were skipped in every planned cell that has a mask of ours."""

    def __init__(self, suite: SuiteRun, tests: Sequence[str], readings: Sequence[Reading]) -> None:
        self._suite = suite
        self._tests = tests
        self._readings = [reading for reading in readings if reading.ran.cell.gpus]
        self._ran_in = [ran for ran, value in self._readings if value != SKIPPED]
        self._skipped_in = [ran for ran, value in self._readings if value == SKIPPED]

    def applies(self) -> bool:
        has_masks = any(not ran.cell.control for ran in self._suite.planned)
        ran_masked = any(not ran.cell.control and not ran.cell.follow_up for ran in self._ran_in)
        return has_masks and bool(self._skipped_in) and not ran_masked

    def _marked_size(self, test: str) -> int | None:
        return next((ran.result.gpus_needed[test] for ran in self._skipped_in if test in ran.result.gpus_needed), None)

    def requests(self) -> list[Request]:
        """Asks for the next cell in the search for the fewest GPUs on which the tests run."""
        unmarked = [test for test in self._tests if self._marked_size(test) is None]
        if not self._ran_in or not unmarked:
            return []
        fewest = min(self._ran_in, key=lambda ran: len(ran.cell.gpus))
        too_few = max(len(ran.cell.gpus) for ran in self._skipped_in)
        enough = len(fewest.cell.gpus)
        if too_few >= enough:
            return []
        asker = Asker([ran for ran in self._suite.cells if ran.was_given(unmarked[0])], unmarked, can_wait=True)
        if too_few + 1 < enough:
            return asker.once_each(Neighbours(self._suite, fewest.cell).resized((too_few + enough) // 2))
        # Only the control has run them, so it may be the mask itself that makes them skip.
        return asker.once_each(Neighbours(self._suite, fewest.cell).resized(enough)) if fewest.cell.control else []

    def reasons(self) -> Iterator[tuple[str, str]]:
        """Yields each test with the clause that says what it needs."""
        sizes = [len(ran.cell.gpus) for ran in self._ran_in]
        for test in self._tests:
            size = self._marked_size(test) or min(sizes, default=None)
            if size is None:
                why = self._skipped_in[0].result.why_skipped(test).removeprefix("Skipped: ")
                yield test, f"skipped in every cell ({why})" if why else "skipped in every cell"
            elif size > self._suite.host.most_visible:
                yield test, f"needs `gpus: [{size}]` and a host with {counted(size, 'GPU')}"
            else:
                yield test, f"needs `gpus: [{size}]`"


def never_masked_notes(groups: Sequence[NeverMasked]) -> Iterator[str]:
    """Yields a note for each reason that tests never ran under a mask."""
    by_reason: dict[str, list[str]] = {}
    for group in groups:
        for test, reason in group.reasons():
            by_reason.setdefault(reason, []).append(test)
    for reason, tests in by_reason.items():
        yield f"{counted(len(tests), 'test')} never ran under any planned mask: {some(tests)}: {reason}"
