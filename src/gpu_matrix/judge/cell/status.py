"""Decides a cell's status, and the reason for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpu_matrix.errors import SIGNAL_BASE, signal_name
from gpu_matrix.journal.events import BlindSpot, UnsupportedCall
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.results import Use
from gpu_matrix.judge.cell.decoy_limits import limits_met
from gpu_matrix.judge.cell.outcomes import Session
from gpu_matrix.judge.cell.quotes import cause_in
from gpu_matrix.plan.cell import Cell, SuitePolicy
from gpu_matrix.vocabulary.terms import Status
from gpu_matrix.vocabulary.wording import counted

NOT_EXERCISED = "not-exercised"
"""The fact by which a suite says that it could not test, and why."""
PRIVATE_TABLE = "cuGetExportTable"
NO_TESTS_CODE = 5
"""The exit code of pytest and unittest when they ran nothing."""
_NO_VULKAN_LOADER = re.compile(r"libvulkan\.so[.\d]*: (cannot open shared object|file too short)")


@dataclass(frozen=True)
class Decision:
    """A status, with what stands behind it."""

    status: Status
    reason: str = ""
    outside_tests: bool = False
    """Something failed that no test accounts for, such as a crash at exit."""
    gaps: tuple[str, ...] = ()
    """What a cell that failed also left untested."""
    uncollected_files: tuple[str, ...] = ()


def _abrupt_end(observation: Observation, session: Session) -> Decision | None:
    ending = observation.ending
    outside = not session.running
    where = ""
    if session.running:
        where = f" in {', '.join(session.running)}"
    elif session.outcomes and not session.waiting:
        where = ", after its last test"
    if ending.timeout is not None:
        return Decision("timed-out", f"no result after {ending.timeout:g} s{where}", outside)
    if ending.code < 0:
        return Decision("crashed", f"ended by {signal_name(-ending.code)}{where}", outside)
    # A test took the runner down with it, perhaps with exit code 0, or a shell passed on the news of a signal.
    if session.running or (session.runner and ending.code > SIGNAL_BASE):
        return Decision("failed", f"{session.runner} exited with code {ending.code}{where}", outside)
    return None


def _failure(observation: Observation, session: Session) -> Decision | None:
    if abrupt := _abrupt_end(observation, session):
        return abrupt
    ending = observation.ending
    if ending.code == 0 or (session.runner and ending.code == NO_TESTS_CODE):
        return None
    if session.uncollected_files:
        file, message = next(iter(session.uncollected_files.items()))
        reason = f"could not collect {file}: {cause_in(message).removeprefix('E ').strip()}"
        return Decision("failed", reason, outside_tests=True, uncollected_files=tuple(session.uncollected_files))
    if failed := list(session.outcomes.values()).count("failed"):
        return Decision("failed", f"{failed} of {len(session.outcomes)} tests failed")
    reason = f"exit code {ending.code}"
    if said := cause_in(ending.last_output):
        reason += f": {said}"
    return Decision("failed", reason, outside_tests=True)


def _unsupported(observation: Observation, uses: list[Use], *, went_wrong: bool) -> Decision | None:
    events = observation.evidence.events
    declined = dict.fromkeys(event.call for event in events if isinstance(event, UnsupportedCall))
    if calls := [call for call in declined if call != PRIVATE_TABLE]:
        advice = "--host decoy on a machine with a GPU"
        if observation.real_slot is not None or calls[0].startswith("nvidia-smi"):
            advice = "--host real"
        return Decision("unsupported", f"this host does not simulate {', '.join(calls)}. Use {advice}.")
    # Some libraries try the private table and manage without. Those that need it never get a context.
    if declined and (went_wrong or all(use.api != "cuda" for use in uses)):
        return Decision(
            "unsupported",
            f"this host declines {PRIVATE_TABLE}, which NVIDIA's CUDA runtime needs (PyTorch and CuPy use it). "
            "Use --host decoy on a machine with a GPU.",
        )
    return None


def _lacked_vulkan(observation: Observation, session: Session) -> bool:
    """Without its loader no driver is reached, ours included, so only the program's own error can tell."""
    texts = [observation.ending.last_output, *session.messages.values()]
    return any(_NO_VULKAN_LOADER.search(text) for text in texts)


def _why_no_test_passed(session: Session) -> str | None:
    # Tests that the selection left out have run in the control, and no mask can affect them.
    if not session.runner or session.left_out or "passed" in session.outcomes.values():
        return None
    if session.messages:
        return f"all tests were skipped ({next(iter(session.messages.values()))})"
    if skipped := session.first_skip_at_import:
        return f"all tests were skipped ({skipped.test}: {skipped.message})"
    return f"{session.runner} ran no tests"


def _unmet_needs(policy: SuitePolicy, uses: list[Use]) -> Iterator[str]:
    if "graphics" in policy.needs and not any(use.is_graphics for use in uses):
        yield "the suite needs graphics, and no GL context or Vulkan device was seen"
    if "cuda" in policy.needs and not any(use.api == "cuda" for use in uses):
        yield "the suite needs cuda, and no CUDA context was seen"


def _gaps(
    policy: SuitePolicy, cell: Cell, observation: Observation, session: Session, uses: list[Use]
) -> Iterator[str]:
    """Yields each reason that the cell, whatever its exit code, did not test all that it should."""
    events = observation.evidence.events
    for reason in dict.fromkeys(event.reason for event in events if isinstance(event, BlindSpot)):
        yield f"not everything was watched: {reason}"
    if session.waiting:
        yield f"{counted(len(session.waiting), 'collected test')} never ran, such as {next(iter(session.waiting))}"
    # With no GPU visible it is right to make no context, and a few chosen tests need not make one.
    if cell.gpus and not cell.tests:
        yield from _unmet_needs(policy, uses)


def decide(
    policy: SuitePolicy, cell: Cell, observation: Observation, session: Session, uses: list[Use], facts: dict[str, str]
) -> Decision:
    """Returns the status. A gap in a stand-in comes before a failure, since it may be the failure's cause."""
    if NOT_EXERCISED in facts:
        return Decision("not-exercised", facts[NOT_EXERCISED])
    gaps = tuple(_gaps(policy, cell, observation, session, uses))
    idle = _why_no_test_passed(session) if cell.gpus and not cell.tests else None
    if failure := _failure(observation, session):
        decision = replace(failure, gaps=gaps)
    elif idle or gaps:
        decision = Decision("not-exercised", idle or "; ".join(gaps))
    else:
        decision = Decision("passed")
    if observation.python and "No module named" in decision.reason and "(the Python was" not in decision.reason:
        decision = replace(decision, reason=f"{decision.reason} (the Python was {observation.python})")
    went_wrong = decision.status != "passed"
    if limits := limits_met(cell, observation, went_wrong=went_wrong):
        return Decision("not-covered", "; ".join(limits))
    if failure and _lacked_vulkan(observation, session):
        return Decision("unsupported", "this machine has no Vulkan loader. Install libvulkan1 and mesa-vulkan-drivers.")
    return _unsupported(observation, uses, went_wrong=went_wrong) or decision
