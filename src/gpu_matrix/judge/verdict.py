"""A run's findings, its unchecked tests, and what else a reader should know."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from gpu_matrix.journal.history import Run
from gpu_matrix.journal.records import FORMAT, Header
from gpu_matrix.journal.redaction import shell_word
from gpu_matrix.judge.finding import MOST_TESTS_TO_REPRODUCE, Finding, Notes, Unchecked, add_unchecked
from gpu_matrix.judge.ledger.model import Column, Ledger
from gpu_matrix.judge.sessions import join_sessions
from gpu_matrix.judge.suite import judge_suite
from gpu_matrix.judge.suite_verdict import SuiteVerdict
from gpu_matrix.plan.cell import Cell, plan_notes
from gpu_matrix.vocabulary.kinds import KINDS
from gpu_matrix.vocabulary.terms import Kind
from gpu_matrix.vocabulary.wording import counted

REPRODUCE_OUT = "gpu-matrix-report/reproduce"


@dataclass
class Verdict:
    """All that the judge makes of one run."""

    suites: dict[str, SuiteVerdict]
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Reasons for exit code 3 that concern no one test."""
    notes: Notes = field(default_factory=dict)
    fully_checked_suites: set[str] = field(default_factory=set)
    """The suites, as their user wrote them, that ran fully, so that a missing finding is really gone."""


def _option(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def _reproduce(header: Header, finding: Finding, most_tests: int = MOST_TESTS_TO_REPRODUCE) -> str:
    words = list(header.launcher)
    if not header.command or header.command[0].startswith("-"):  # which are arguments for the pytest suites
        words += _option("--suite", finding.suite)
    for cell_id in finding.shown_by:
        words += _option("--cell", cell_id)
    for test in finding.tests[:most_tests] if finding.shows_alone else header.only_tests:
        words += _option("--test", test)
    words += ["--out", REPRODUCE_OUT]
    if header.command:
        words += ["--", *header.command]
    return " ".join(map(shell_word, words))


def _can_expose(kind: Kind, ledger: Ledger) -> bool:
    cells = [column.cell for column in ledger.columns]
    shown_by = KINDS[kind].shown_by
    if shown_by == "hidden-gpu":
        hiding = [cell for cell in cells if not cell.bare and set(ledger.host.allocation) - set(cell.gpus)]
        # Only graphics goes on working when CUDA has no device at all.
        return any(cell.gpus or kind == "graphics-on-hidden-gpu" for cell in hiding)
    if shown_by == "several-gpus":
        return any(len(cell.gpus) > 1 for cell in cells)
    return shown_by == "any-cell" or None in ledger.host.devices("egl")


def _add_what_did_not_appear(name: str, sessions: Sequence[SuiteVerdict], verdict: Verdict) -> None:
    ledger = sessions[0].ledger
    for entry in ledger.policy.known:
        if not any(entry in session.known.matched for session in sessions):
            keys = ", ".join(f"{key}: {value}" for key, value in entry.model_dump(exclude_none=True).items())
            verdict.notes[f"{name}: a known entry no longer matches any finding here ({keys})"] = "warning"
    expect = ledger.policy.expect
    if not expect or any(finding.expected for session in sessions for finding in session.findings):
        return
    if _can_expose(expect, ledger):
        verdict.problems.append(f"{name}: the expected finding {expect} did not appear, so a pass would prove nothing")
    else:
        verdict.notes[f"{name}: this host cannot expose the expected finding {expect}"] = "warning"


def _add_suite(run: Run, name: str, sessions: Sequence[SuiteVerdict], verdict: Verdict) -> None:
    """Adds a suite as its user wrote it, with a verdict for each of its nox sessions or tox environments."""
    unchecked: dict[str, Unchecked] = {}
    for session in sessions:
        policy = session.ledger.policy
        verdict.notes |= {f"{policy.name}: {note}": weight for note, weight in session.notes.items()}
        for entry in session.unchecked.values():
            add_unchecked(unchecked, replace(entry, suite=name, cells=list(entry.cells)))
        if not session.cells:
            verdict.problems.append(f"{policy.name}: the plan has no cells, so nothing was tested")
        for finding in session.findings:
            finding.suite = name
            finding.expected = finding.kind == policy.expect
            finding.reproduce = _reproduce(run.header, finding)
            finding.shorter_commands = [_reproduce(run.header, finding, most_tests) for most_tests in (1, 0)]
    if sessions[0].ledger.policy.session:
        ran = [
            session for session in sessions if session.findings or (session.ledger.columns and not session.unchecked)
        ]
        verdict.findings += join_sessions({str(session.ledger.policy.session): session.findings for session in ran})
    else:
        verdict.findings += sessions[0].findings
    verdict.unchecked += unchecked.values()

    has_run_every_cell = all(
        cell.id in run.finished for session in sessions for cell in session.cells if not cell.follow_up
    )
    is_narrowed = run.header.chosen_cells or run.header.chosen_tests
    is_checked = all(session.ledger.columns for session in sessions) and all(
        each.known_reason for each in unchecked.values()
    )
    if has_run_every_cell and is_checked and not is_narrowed:
        verdict.fully_checked_suites.add(name)
        _add_what_did_not_appear(name, sessions, verdict)


def _remarks(header: Header, columns: Sequence[Column]) -> Iterator[str]:
    host = header.host
    if not header.chosen_cells:
        yield from plan_notes(header.suites)
    if host.mask is not None and host.gpus_are_distinct and not host.control_sees_every_gpu:
        yield (
            f"your own mask leaves {len(host.allocation)} of {len(host.gpus)} GPUs visible, "
            "so a fault in counting GPUs cannot be told from a plain failure"
        )
    if not host.gpus_are_distinct and any(len(column.cell.gpus) > 1 for column in columns):
        yield (
            "a cell's several GPUs were decoy ordinals of one GPU. The choice of device was tested, "
            "but not peer access, nor memory or speed on each"
        )


def _add_what_concerns_the_whole_run(run: Run, verdict: Verdict) -> None:
    header = run.header
    columns = [column for suite in verdict.suites.values() for column in suite.ledger.columns]
    verdict.notes |= dict.fromkeys(_remarks(header, columns), "remark")
    for name in header.only_tests:
        if columns and not header.shard and not any(name in column.names_found for column in columns):
            verdict.problems.append(f"--test {name} matches no test that was collected")
    if not run.complete:
        missing = max(header.cell_count, len(run.cells)) - len(run.finished)
        why = f"it ended early, with {counted(missing, 'cell')} to go" if missing else "it, or a later run, was stopped"
        next_step = "--resume finishes it" if header.format == FORMAT else "Run it again"
        verdict.problems.append(f"the run is incomplete: {why}. {next_step}.")


def judge(run: Run) -> Verdict:
    """Returns the verdict on a run as it stands."""
    cells: dict[str, list[Cell]] = defaultdict(list)
    for cell in run.cells.values():
        cells[cell.suite].append(cell)
    verdict = Verdict({policy.name: judge_suite(run, policy, cells[policy.name]) for policy in run.header.suites})
    verdict.notes |= dict.fromkeys(run.header.host.notes, "warning")
    sessions: dict[str, list[SuiteVerdict]] = defaultdict(list)
    for policy in run.header.suites:
        sessions[policy.written_name].append(verdict.suites[policy.name])
    for name, its_sessions in sessions.items():
        _add_suite(run, name, its_sessions, verdict)
    _add_what_concerns_the_whole_run(run, verdict)
    return verdict
