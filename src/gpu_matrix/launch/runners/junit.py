"""Reads the JUnit XML in which any other runner gives its tests, once its command has ended."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from junitparser import Attr, Error, Failure, JUnitXml, JUnitXmlError, Skipped, TestCase, TestSuite

from gpu_matrix.journal import events
from gpu_matrix.launch.runners import Selection
from gpu_matrix.others.runners import matcher, names_in_junit
from gpu_matrix.site.events import LONGEST_MESSAGE
from gpu_matrix.site.selection import told_apart
from gpu_matrix.vocabulary.terms import TestOutcome

PLACEHOLDER = "{junit-file}"
FILE_NAME = "junit.xml"
MOST_MEGABYTES = 64
_NOT_RUN = ("notrun", "disabled")
"""GoogleTest and CTest give these as a case's `status`."""


class _CaseWithStatus(TestCase):
    status = Attr()


class _UnreadableError(Exception):
    """Says what is wrong with the file."""


def _cases_under(parent: JUnitXml | TestSuite, *suites: str) -> Iterator[tuple[tuple[str, ...], TestCase]]:
    """Yields each case with the names of the suites around it. Node.js leaves some in no suite."""
    for suite in parent.iterchildren(TestSuite):  # type: ignore[no-untyped-call]
        yield from _cases_under(suite, *suites, suite.name)
    for case in parent.iterchildren(TestCase):  # type: ignore[no-untyped-call]
        yield suites, case
    if problems := [*parent.iterchildren(Error), *parent.iterchildren(Failure)]:  # type: ignore[no-untyped-call]
        whole_suite = TestCase()  # as when its set-up fails
        whole_suite.result = problems
        yield suites, whole_suite


def _joined(*parts: str) -> str:
    return "::".join(dict.fromkeys(filter(None, parts))) or "unnamed"


def _cases_in(file: Path) -> list[tuple[str, TestCase]]:
    """Returns each case with its id."""
    if not file.is_file() or not file.stat().st_size:
        raise _UnreadableError("was not written")
    if file.stat().st_size > MOST_MEGABYTES << 20:
        raise _UnreadableError(f"is larger than {MOST_MEGABYTES} MB")
    try:
        cases = list(_cases_under(JUnitXml.fromfile(str(file))))
    except JUnitXmlError:
        raise _UnreadableError("does not start with <testsuites> or <testsuite>") from None
    except (SyntaxError, ValueError, LookupError, RecursionError, OSError) as error:
        raise _UnreadableError(f"is cut off or is not XML ({str(error).replace(str(file), 'it')})") from None
    namesakes = Counter((case.classname, case.name) for _, case in cases)
    names = []
    for suites, case in cases:
        is_class_enough = case.classname and namesakes[case.classname, case.name] == 1
        groups = () if is_class_enough else suites
        names.append(_joined(*groups, case.classname, case.name))
    return [(test, case) for test, (_, case) in zip(told_apart(names), cases, strict=True)]


def _is_disabled(case: TestCase) -> bool:
    return _CaseWithStatus.fromelem(case).status in _NOT_RUN  # type: ignore[no-untyped-call]


def _outcome_of(case: TestCase) -> tuple[TestOutcome, str | None]:
    skips = [result for result in case.result if isinstance(result, Skipped)]
    failures = [result for result in case.result if not isinstance(result, Skipped)]
    message = None
    for result in (failures or skips)[:1]:
        message = " ".join((result.message or result.text or "").split())[:LONGEST_MESSAGE] or None
    if skips and (failures or skips[0].type == "pytest.xfail"):  # Catch2 gives both to a test that may fail
        return "xfailed", message
    if failures:
        return "failed", message
    if skips or _is_disabled(case):
        return "skipped", message or "no reason was given"
    return "passed", None


def read_report(file: Path, seen: Sequence[events.Event], selection: Selection) -> Iterator[events.Event]:
    """Yields the events of the tests that no runner of the cell has told of already."""
    try:
        cases = _cases_in(file)
    except _UnreadableError as error:
        yield events.Gap(reason=f"its JUnit file {error}, so its tests are unknown")
        return
    steps = (each for each in seen if isinstance(each, events.TestStarted | events.TestPhaseEnded))
    followed = {name for step in steps for name in names_in_junit(step.test or "")}
    if any(isinstance(each, events.TestRunStart) for each in seen):
        cases = [(test, case) for test, case in cases if case.name not in followed and not _is_disabled(case)]
        if not cases:
            return
    tests = tuple(test for test, _ in cases)
    found = tuple(name for name in selection.only if any(map(matcher(name).search, tests)))
    yield events.TestRunStart(runner="the command", can_select=False)
    yield events.TestsSelected(tests=tests, found=found)
    for test, case in cases:
        outcome, message = _outcome_of(case)
        yield events.TestPhaseEnded(test=test, outcome=outcome, message=message)
