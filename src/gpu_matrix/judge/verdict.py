"""A run's findings, the reasons that it could not test, and what else a reader should know."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import get_args

from gpu_matrix.journal.history import Run
from gpu_matrix.journal.records import Header
from gpu_matrix.journal.redaction import shell_word
from gpu_matrix.judge import coverage
from gpu_matrix.judge.finding import MOST_TESTS_TO_REPRODUCE, Finding
from gpu_matrix.judge.follow_ups import schedule
from gpu_matrix.judge.model import CellResult, SuiteRun
from gpu_matrix.judge.placement.evidence import CellUses
from gpu_matrix.judge.results import result_of
from gpu_matrix.judge.sessions import join_sessions
from gpu_matrix.judge.suite import SuiteVerdict, judge_suite
from gpu_matrix.plan.cell import Cell, SuitePolicy, plan_notes
from gpu_matrix.vocabulary.terms import TESTED, Api, Kind, Uuid

REPRODUCE_OUT = "gpu-matrix-report/reproduce"
PLACEMENT_KINDS = get_args(Kind)[: get_args(Kind).index("mask-dependent")]


@dataclass(frozen=True)
class Placements:
    """Where one cell's uses landed."""

    right: frozenset[tuple[Api, Uuid | None]] = frozenset()
    wrong: frozenset[tuple[Api, Uuid | None]] = frozenset()
    wrong_tests: frozenset[str] = frozenset()


@dataclass
class Verdict:
    """All that the judge makes of one run."""

    findings: list[Finding] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Each one is a reason for exit code 3."""
    notes: list[str] = field(default_factory=list)
    follow_ups: list[Cell] = field(default_factory=list)
    contexts: dict[str, dict[str, int]] = field(default_factory=dict)
    """By suite, how many GL and CUDA contexts were seen."""
    left_out: dict[str, int] = field(default_factory=dict)
    """By suite, how many tests its masked cells did not run."""
    placements: dict[str, Placements] = field(default_factory=dict)
    """By cell."""


@dataclass(frozen=True)
class _Judged:
    suite: SuiteRun
    verdict: SuiteVerdict
    is_whole: bool
    """Every cell was tried, so something that did not appear is not there."""


def _option(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def _reproduce(header: Header, finding: Finding) -> str:
    words = list(header.launcher)
    if not header.command or header.command[0].startswith("-"):  # which are arguments for the pytest suites
        words += _option("--suite", finding.suite)
    for cell_id in finding.shown_by:
        words += _option("--cell", cell_id)
    if finding.shows_alone:
        for test in finding.tests[:MOST_TESTS_TO_REPRODUCE]:
            words += _option("--test", test)
    words += ["--out", REPRODUCE_OUT]
    if header.command:
        words += ["--", *header.command]
    return " ".join(map(shell_word, words))


def _placements(suite: SuiteRun, uses: CellUses) -> Placements:
    wrong = [seen.use for seen in uses.sightings if seen.kind]
    return Placements(
        frozenset((seen.use.api, seen.use.uuid) for seen in uses.sightings if not seen.kind),
        frozenset((use.api, use.uuid) for use in wrong),
        frozenset(test for use in wrong for test in suite.tests_of(use)),
    )


def _judge_suite(run: Run, policy: SuitePolicy, cells: list[Cell], verdict: Verdict) -> _Judged:
    """Judges one suite, and adds to the run's verdict all but its findings."""
    host = run.header.host
    every = [CellResult(cell, result_of(run, cell), cell.host_inside(host)) for cell in cells]
    started = [ran for ran in every if ran.result.status not in ("cancelled", "not-covered")]
    suite = SuiteRun(host, policy, started, is_format_1=run.header.format == 1)
    judged = judge_suite(suite)
    for finding in judged.findings:
        finding.suite = policy.group or policy.name
        finding.expected = finding.kind == policy.expect
        finding.reproduce = _reproduce(run.header, finding)

    planned = [ran for ran in every if not ran.cell.follow_up]
    finished = [ran for ran in planned if ran.cell.id in run.finished]
    problems = [*coverage.problems(suite, finished, judged.findings), *judged.problems]
    if not planned:
        problems.append("the plan has no cells, so nothing was tested")
    notes = [*coverage.notes(suite, finished, judged.findings), *judged.notes]
    verdict.problems += [f"{policy.name}: {problem}" for problem in problems]
    verdict.notes += [f"{policy.name}: {note}" for note in notes]
    verdict.contexts[policy.name] = coverage.context_counts(suite)
    verdict.left_out[policy.name] = coverage.tests_left_out(suite)
    verdict.placements |= {ran.cell.id: _placements(suite, uses) for ran, uses in judged.uses.items()}
    if not run.header.chosen_cells:
        room = policy.follow_ups - (len(every) - len(planned))
        verdict.follow_ups += schedule(judged.requests, run.cells, room)
    is_narrowed = run.header.chosen_cells or run.header.chosen_tests
    is_whole = bool(suite.cells) and not is_narrowed and all(ran.result.status in TESTED for ran in planned)
    return _Judged(suite, judged, is_whole)


def _was_tested(suite: SuiteRun) -> bool:
    return any(ran.result.status in TESTED for ran in suite.cells)


def _add_findings(name: str, parts: list[_Judged], verdict: Verdict) -> None:
    """Adds the findings of a suite as its user wrote it, which has a part for each session."""
    suite = parts[0].suite
    findings = parts[0].verdict.findings
    if suite.policy.session:
        ran = [part for part in parts if part.verdict.findings or _was_tested(part.suite)]
        findings = join_sessions({str(part.suite.policy.session): part.verdict.findings for part in ran})
    verdict.findings += findings
    if not all(part.is_whole for part in parts):
        return
    stale = coverage.stale_entries(suite, [part.verdict.known for part in parts])
    verdict.notes += [f"{name}: {note}" for note in stale]
    expect = suite.policy.expect
    if not expect or any(finding.expected for finding in findings):
        return
    if coverage.can_expose(expect, suite):
        problem = f"the expected finding {expect} did not appear, so a green run would prove nothing"
        verdict.problems.append(f"{name}: {problem}")
    else:
        verdict.notes.append(f"{name}: this host cannot expose the expected finding {expect}")


def _add_what_concerns_the_whole_run(run: Run, verdict: Verdict) -> None:
    header = run.header
    host = header.host
    if not header.chosen_cells:
        verdict.notes += plan_notes(header.suites)
    verdict.notes += host.notes
    if host.mask is not None and host.gpus_are_distinct and not host.control_sees_every_gpu:
        verdict.notes.append(
            f"your own mask leaves {len(host.allocation)} of {len(host.gpus)} GPUs visible, "
            "so a fault in counting GPUs cannot be told from a plain failure"
        )
    if not host.gpus_are_distinct and any(len(cell.gpus) > 1 and not cell.not_covered for cell in run.cells.values()):
        verdict.notes.append(
            "a cell's several GPUs were decoy ordinals of one GPU. The choice of device was tested, "
            "but not peer access, nor memory or speed on each"
        )
    if not run.complete:
        missing = max(header.cell_count, len(run.cells)) - len(run.finished)
        verdict.problems.append(
            f"the run is incomplete: it ended early, with {missing} cells to go. --resume finishes it."
        )


def judge(run: Run) -> Verdict:
    """Returns the verdict on a run as it stands, with the follow-ups that would sharpen it."""
    verdict = Verdict()
    cells: dict[str, list[Cell]] = defaultdict(list)
    for cell in run.cells.values():
        cells[cell.suite].append(cell)
    parts: dict[str, list[_Judged]] = defaultdict(list)
    for policy in run.header.suites:
        parts[policy.group or policy.name].append(_judge_suite(run, policy, cells[policy.name], verdict))
    for name, its_parts in parts.items():
        _add_findings(name, its_parts, verdict)
    _add_what_concerns_the_whole_run(run, verdict)
    return verdict
