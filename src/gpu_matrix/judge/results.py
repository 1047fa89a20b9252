"""Weighs a cell's observation into its result."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gpu_matrix.hosts.model import Host
from gpu_matrix.journal.events import Advice, MendedEnvironment, UncheckedLibrary
from gpu_matrix.journal.history import Run
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.results import WHOLE_CELL, Result, Use
from gpu_matrix.judge.cell.outcomes import Session, read_session, stated_facts, test_id
from gpu_matrix.judge.cell.status import decide
from gpu_matrix.judge.cell.uses import gpu_activity
from gpu_matrix.plan.cell import Cell, SuitePolicy
from gpu_matrix.vocabulary.terms import FAILURES, Status

_OUR_VARIABLES = re.compile(r"GPU_(MATRIX_|[MATRIX]*\.\.\.)|LD_AUDIT|gpu_matrix/(_built|site/startup)")
"""pytest may cut a name short with three dots."""


def _left_allocation(host: Host, cell: Cell, uses: Iterable[Use]) -> bool:
    if not host.gpus_are_distinct and not cell.bare:
        return False  # every decoy is our own GPU
    ours = cell.gpus if cell.bare else host.allocation
    return any(use.api != "nvml" and use.uuid and use.uuid not in ours for use in uses)


def _remarks(observation: Observation, session: Session, status: Status) -> Iterator[str]:
    for event in observation.evidence.events:
        if isinstance(event, Advice):
            yield event.text
        elif isinstance(event, UncheckedLibrary):
            yield f"it loaded {event.api}, whose choice of GPU was not checked"
    if status == "passed" and "failed" in session.outcomes.values():
        yield "tests failed and the command still exited with code 0, so those failures do not count"


def _met_our_variables(observation: Observation, messages: dict[str, str]) -> frozenset[str]:
    events = observation.evidence.events
    parents = {test_id(event.test) or WHOLE_CELL for event in events if isinstance(event, MendedEnvironment)}
    return frozenset(test for test in parents if _OUR_VARIABLES.search(messages.get(test, "")))


def weigh(host: Host, policy: SuitePolicy, cell: Cell, observation: Observation) -> Result:
    """Returns what an observation comes to."""
    activity = gpu_activity(host, cell, observation)
    session = read_session(observation.evidence.events)
    facts = stated_facts(session, observation.facts)
    decision = decide(policy, cell, observation, session, activity.uses, facts)
    tests = dict(session.outcomes)
    messages = session.messages_of("failed")
    if decision.outside_tests:
        messages[WHOLE_CELL] = decision.reason
    if decision.status in FAILURES:
        for test in session.running:
            tests[test] = "failed"
            messages[test] = decision.reason
    return Result(
        cell.id,
        decision.status,
        decision.reason,
        observation.seconds,
        tests,
        messages,
        facts,
        uses=tuple(activity.uses),
        starts=tuple(activity.starts),
        unwatched=tuple(sorted(activity.unwatched)),
        elsewhere=tuple(sorted(activity.elsewhere)),
        left_allocation=_left_allocation(host, cell, activity.uses),
        mask_changes=tuple(activity.mask_changes),
        met_our_variables=_met_our_variables(observation, messages),
        gaps=decision.gaps,
        remarks=tuple(dict.fromkeys(_remarks(observation, session, decision.status))),
        left_out=session.left_out,
        skip_reasons=session.messages_of("skipped"),
        skipped_files=session.skipped_files,
        uncollected_files=decision.uncollected_files,
        gpus_needed=session.gpus_needed,
        fixture_users=dict(session.fixture_users),
        fact_sources={name: sorted(by_test) for name, by_test in session.facts.items()},
        callers={what: frozenset(owners) for what, owners in session.touched.items() if what},
    )


def result_of(run: Run, cell: Cell) -> Result:
    """Returns the result of one of a run's cells, whether or not it has finished."""
    if cell.id in run.weighed:
        return run.weighed[cell.id]
    host = run.header.host
    record = run.finished.get(cell.id)
    if record is None:
        return Result(cell.id, "cancelled", "the run ended first")
    if isinstance(record, Observation):
        policy = next(policy for policy in run.header.suites if policy.name == cell.suite)
        result = weigh(host, policy, cell, record)
    else:
        result = replace(record, left_allocation=_left_allocation(host, cell, record.uses))
    run.weighed[cell.id] = result
    return result
