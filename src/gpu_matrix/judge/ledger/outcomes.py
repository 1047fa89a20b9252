"""Makes a cell's rows from what its test runner reported, and from how its command ended."""

from collections.abc import Iterable
from dataclasses import replace

from gpu_matrix.errors import SIGNAL_BASE, signal_name
from gpu_matrix.journal import events
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.sources import site_of_failure
from gpu_matrix.judge.ledger.model import COMMAND, ORDINAL, SHARED_MASK, Column, Gap, Row
from gpu_matrix.others.output import cause_in, traceback_in
from gpu_matrix.others.runners import NO_TESTS_CODE, without_phase
from gpu_matrix.site.variables import COUNTING_FOR_CUDA
from gpu_matrix.vocabulary.terms import Failure

OUR_LIMIT = Gap(
    "it was stopped at gpu-matrix's own limit, and finished in no cell. If it only needs longer, set `timeout`",
    explains_failure=True,
)
_SIGNS_OF_WORK = (events.Touch, events.CudaContext, events.GraphicsContext, events.NvmlCall)


def test_of(event: events.ProcessEvent) -> str:
    """Returns the test during which an event was written."""
    return without_phase(event.test) if event.test else COMMAND


def with_late_events_shared(column: Column, observation: Observation) -> Observation:
    """Gives the running test a copy of what is done in the name of a test that has ended.

    A process keeps the name of the test that started it. It may be that test's background job, or a worker that now
    serves another. Nothing tells which, so both answer for it.
    """
    running: set[str] = set()
    ended: set[str] = set()
    shared: list[events.Event] = []
    for event in observation.evidence.events:
        test = test_of(event)
        if isinstance(event, events.TestStarted):
            running.add(test)
            ended.discard(test)
        elif isinstance(event, events.TestFinished):
            running.discard(test)
            ended.add(test)
        elif test in ended and len(running) == 1 and not event.scope and isinstance(event, _SIGNS_OF_WORK):
            column.ran_beside_a_worker |= running
            shared.append(replace(event, test=min(running)))
        shared.append(event)
    if not column.ran_beside_a_worker:
        return observation
    return replace(observation, evidence=replace(observation.evidence, events=tuple(shared)))


def _row(column: Column, test: str) -> Row:
    if test not in column.rows:
        column.rows[test] = Row(column, test, "never-reached")
    return column.rows[test]


def _take_step(column: Column, event: events.Event, running: dict[str, None], observation: Observation) -> None:
    test = event.test or COMMAND
    if isinstance(event, events.TestStarted):
        _row(column, test)
        running[test] = None
        column.ran_tests_at_once |= len(running) > 1
    elif isinstance(event, events.TestPhaseEnded):
        row = _row(column, test)
        # A test may report several times, as when a script runs it twice. No skip undoes its having run.
        if row.outcome != "failed" and not (row.outcome and event.outcome == "skipped"):
            row.state, row.outcome, row.message = "ran", event.outcome, event.message or ""
            if event.raised_at:
                row.site = site_of_failure(event.raised_at, observation)
    elif isinstance(event, events.TestFinished):
        row = _row(column, test)
        row.fixtures += event.fixtures
        row.facts += event.facts
        running.pop(test, None)
    elif isinstance(event, events.Touch) and event.scope != COUNTING_FOR_CUDA:
        touched = column.touched.setdefault(event.scope or test_of(event), set())
        touched.add(event.what or "mask")
        if event.may_be_shared or event.what == "environ":
            touched.add(SHARED_MASK)
            column.touched.setdefault(test_of(event), set()).add(SHARED_MASK)
    elif isinstance(event, events.OrdinalGiven) and event.scope:
        column.touched.setdefault(event.scope, set()).add(ORDINAL)
    elif isinstance(event, events.TestNeeds):
        _row(column, test).gpus_needed = event.gpus
    elif isinstance(event, events.TestsSelected):
        column.left_out = max(column.left_out, event.left_out)
        column.names_found.update(event.found)
        for each in event.tests:
            _row(column, each)
    elif isinstance(event, events.CollectionProblem):
        if event.outcome == "failed":
            column.uncollected_files.setdefault(test, cause_in(event.message).removeprefix("E ").strip())
        else:
            column.skipped_files.setdefault(test, event.message)
    elif isinstance(event, events.TestRunStart):
        column.runner = event.runner
        column.can_select &= event.can_select
        column.is_wrapped |= not event.is_the_command


def _abrupt_end(column: Column, observation: Observation, running: list[Row]) -> tuple[Failure, str] | None:
    ending = observation.ending
    where = ""
    if running:
        where = f" in {', '.join(row.test for row in running)}"
    elif len(column.rows) > 1 and not _has_tests_to_go(column):
        where = ", after its last test"
    if ending.timeout is not None:
        return "timed-out", f"no result after {ending.timeout:g} s{where}"
    if ending.code < 0:
        return "crashed", f"ended by {signal_name(-ending.code)}{where}"
    # A test took the runner down with it, perhaps with exit code 0, or a shell passed on the news of a signal.
    if running and ending.code == 0 and column.is_wrapped:
        return "failed", f"{column.runner} ended abruptly{where}"
    if running or (column.runner and ending.code > SIGNAL_BASE):
        return "failed", f"{column.runner} exited with code {ending.code}{where}"
    return None


def _has_tests_to_go(column: Column) -> bool:
    return any(row.state == "never-reached" and row.test != COMMAND for row in column.rows.values())


def _fail(rows: Iterable[Row], failure: Failure, message: str) -> None:
    for row in rows:
        row.state, row.outcome, row.failure, row.message = "ran", "failed", failure, message


def _used_up_its_time(observation: Observation) -> bool:
    """Returns whether the user's timeout went mostly on tests that finished, so that the last one did not hang."""
    ending = observation.ending
    if ending.timeout is None or ending.is_our_limit:
        return False
    return sum(event.seconds for event in observation.evidence.of(events.TestFinished)) > ending.timeout / 2


def _end_the_command(column: Column, observation: Observation, running: list[Row]) -> None:
    """Gives the command's own row whatever went wrong that no test accounts for."""
    command = column.rows[COMMAND]
    ending = observation.ending
    runner_codes = [event.code for event in observation.evidence.of(events.TestRunEnd)]
    # A wrapper such as `| tee` drops the runner's exit code.
    code = ending.code or next((each for each in runner_codes if each not in (0, NO_TESTS_CODE)), 0)
    may_have_more_tests = any(not each.lists_its_tests for each in observation.evidence.of(events.TestRunStart))
    abrupt = _abrupt_end(column, observation, running)
    if _used_up_its_time(observation):
        command.state = "never-reached"
        column.out_of_time = ending.timeout
    elif abrupt:
        command.state = "never-reached" if column.is_wrapped or may_have_more_tests else "absent"
        _fail(running or [command], *abrupt)
        if ending.timeout is not None and not running:
            column.out_of_time = ending.timeout
        if ending.timeout is not None and ending.is_our_limit:
            for row in running or [command]:
                row.gaps += (OUR_LIMIT,)
    elif why := column.why_uncollected(column.uncollected_files):
        _fail([command], "failed", why)
    elif code == 0 or (code == NO_TESTS_CODE and runner_codes[-1:] == [NO_TESTS_CODE]):
        return
    elif any(row.outcome == "failed" for row in column.rows.values()):
        if not column.is_wrapped:
            return
        command.state = "never-reached"
    elif runner_codes and not _has_tests_to_go(column) and not column.was_given(COMMAND):
        command.state = "left-out"  # a check of the whole suite, such as a coverage threshold, may have failed
    else:
        said = cause_in(ending.last_output)
        _fail([command], "failed", f"exit code {code}: {said}" if said else f"exit code {code}")
        command.site = site_of_failure(traceback_in(ending.last_output), observation)
    column.was_cut_short = True


def read_outcomes(column: Column, observation: Observation) -> None:
    """Fills in a column's rows. A test's own outcome counts, whatever the command's exit code."""
    command = column.rows[COMMAND] = Row(column, COMMAND, "ran", "passed", facts=observation.facts)
    running: dict[str, None] = {}
    for event in observation.evidence.events:
        _take_step(column, event, running, observation)
    _end_the_command(column, observation, [column.rows[test] for test in running])
    if column.runner and not column.was_given(COMMAND) and command.outcome == "passed":
        command.state = "left-out"
    if observation.python and "No module named" in command.message and "(the Python was" not in command.message:
        command.message += f" (the Python was {observation.python})"
