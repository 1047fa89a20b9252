"""The ledger of one suite: a column for each cell that ran, and in it a row for each test."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from gpu_matrix.hosts.model import Host
from gpu_matrix.journal.events import CudaWork, DeviceMismatch
from gpu_matrix.journal.records import FORMAT
from gpu_matrix.others.runners import import_scope, paths_above
from gpu_matrix.plan.cell import Cell, SuitePolicy
from gpu_matrix.vocabulary.apis import APIS
from gpu_matrix.vocabulary.terms import Api, CudaOrdinal, Failure, Kind, Shortfall, TestOutcome, Uuid, Work

COMMAND = ""
"""Stands for a test's id in the row of all that lies outside the tests. A command with no tests has only that row."""

State: TypeAlias = Literal["ran", "left-out", "never-reached", "absent", "set-aside"]
"""`absent`: the cell came to its end and had no such test. `set-aside`: it ran without tests that it needs."""
Contexts: TypeAlias = dict[CudaOrdinal, Uuid]
FIRST_FORMAT_WITH_A_HARDEST_CELL = 3
SHARED_MASK = "shared-mask"
ORDINAL = "ordinal"
"""Two touches that the ledger adds: a read of the mask that other tests may be given, and `gpu_ordinal`'s set-up."""


@dataclass(slots=True, eq=False)
class Use:
    """A process made a context on a GPU, or read its state. placement/ fills in the members from `fault` on."""

    column: "Column"
    api: Api
    pid: int
    uuid: Uuid | None
    """None for a software or non-NVIDIA device."""
    program: str = ""
    mask: str | None = None
    """The process's own mask at the time."""
    ordinal: CudaOrdinal | None = None
    test: str = COMMAND
    site: str | None = None
    """The innermost line outside installed packages."""
    library: str | None = None
    """The rendering library that made a graphics context, or the installed package that asked NVML."""
    library_site: str | None = None
    """The line in an installed package that made the call, with the package's version."""
    function: str | None = None
    """The native function that has the site."""
    is_native: bool = False
    """Native code of the project's own made the call."""
    in_python_thread: bool = False
    """Python made this CUDA context, though the line may be unknown."""
    scope: str | None = None
    """The shared fixture or the import that made it."""
    call: str | None = None
    """The NVML function."""
    refused: bool = False
    """NVML gave an error and no answer."""
    event: CudaWork | DeviceMismatch | None = None
    """What it did through a CUDA context that it already had."""
    mask_origin: Literal["inherited", "lost", "written"] = "inherited"
    mask_site: str | None = None
    """The line that wrote the process's mask, if that is not the cell's."""
    mask_came_late: bool = False
    """The process set that mask after it had started CUDA, and not for a child."""
    tests: tuple[str, ...] = ()
    """All that use its shared fixture, or else the one that made it."""
    fault: Kind | None = None
    excuse: Literal["survey", "harmless", "decoy-limit"] | None = None
    """Why it is no fault, whichever GPU it was of."""
    computes_on: Contexts = field(default_factory=dict)
    """The CUDA contexts of the same test, or of its process if the test made none."""

    @property
    def owner(self) -> str:
        return self.scope or self.test

    @property
    def row(self) -> "Row":
        return self.column.row(self.test)

    @property
    def work(self) -> Work:
        return APIS[self.api].work

    @property
    def line(self) -> str:
        return self.site or self.program

    @property
    def has_another_mask(self) -> bool:
        """Its process was not under the cell's."""
        return self.mask != self.column.cell.mask

    @property
    def is_set_aside(self) -> bool:
        """Each of its tests ran without others that it needs."""
        states = {self.column.row(test).state for test in self.tests or (COMMAND,)}
        return states - {"left-out"} == {"set-aside"}


@dataclass(frozen=True, slots=True)
class Gap:
    """Something of ours that kept a row from being checked."""

    reason: str
    status: Shortfall = "not-exercised"
    explains_failure: bool = False
    """The test may have failed or skipped because of it."""
    reach: Literal["its-own", "later-tests", "every-test", "inherited"] = "its-own"
    """How far it reaches beyond whatever met it. In a later test's row it is `inherited`."""
    can_be_got_round: bool = False
    """It is no gap for a test that passes in spite of it."""


@dataclass(slots=True, eq=False)
class Row:
    """One test in one cell."""

    column: "Column"
    test: str
    state: State
    outcome: TestOutcome | None = None
    failure: Failure | None = None
    """How it ended its cell, if it did."""
    message: str = ""
    site: str | None = None
    """The innermost line of its traceback outside installed packages."""
    uses: list[Use] = field(default_factory=list)
    gaps: tuple[Gap, ...] = ()
    fixtures: tuple[str, ...] = ()
    facts: tuple[tuple[str, str], ...] = ()
    gpus_needed: int | None = None
    """What its `gpus` mark says."""
    is_in_doubt: bool = False
    """Its outcome may be the work of a gap, and so says nothing of the test."""

    @property
    def is_evidence(self) -> bool:
        """Its outcome says something of the test."""
        return self.state == "ran" and not self.is_in_doubt

    @property
    def failed(self) -> bool:
        return self.is_evidence and self.outcome == "failed"

    @property
    def is_checked(self) -> bool:
        return self.state == "ran" and not self.gaps

    @property
    def is_beyond_the_decoys(self) -> bool:
        return any(gap.status == "not-covered" and gap.explains_failure for gap in self.gaps)

    @property
    def scopes(self) -> tuple[str, ...]:
        """What it shares with other tests."""
        return (*self.fixtures, import_scope(self.test))

    @property
    def reads_the_mask(self) -> bool:
        """The test did, or a fixture or import that it shares."""
        return any("mask" in self.column.touched.get(owner, ()) for owner in (self.test, *self.scopes))

    def has_used(self, work: str, *, surveys: bool = False) -> bool:
        return any(use.work == work and (surveys or use.excuse != "survey") for use in self.uses)

    def has_touched(self, what: str) -> bool:
        """Returns whether the test itself made any such call, through an existing context too."""
        return what in self.column.touched.get(self.test, ())


def conditions(cell: Cell) -> tuple[object, ...]:
    """Returns a value that is equal for cells that differ only in which tests they run."""
    return cell.mask, cell.gpus, cell.family, cell.bare, cell.isolated, cell.pinned, cell.confined


@dataclass(eq=False)
class Column:
    """A cell that ran. It was given the whole suite, a part of it, or a few named tests whose files alone it imports.

    A follow-up's `parent` is the cell that it was made from, and its `origin` the first in that line:

        index-1 <- index-1.whole <- index-1.whole.again-1

    The first two do the plan's work, and are index-1's `attempts`.
    """

    cell: Cell
    host: Host
    """The host as the cell's processes see it."""
    seconds: float
    rows: dict[str, Row] = field(default_factory=dict)
    """Those of COMMAND and of the tests that the cell's runner named. `row` gives any test's."""
    uses: list[Use] = field(default_factory=list)
    calls: list[Use] = field(default_factory=list)
    """The uses that have an `event`. They are no contexts, so only the wrong ones join a row."""
    touched: dict[str, set[str]] = field(default_factory=dict)
    """By test or scope, what it called or read at all: `mask`, `cuda`, `nvml`, `graphics`, and so on."""
    call_paths: dict[str, set[tuple[Work, tuple[str, ...]]]] = field(default_factory=dict)
    """By test, each way through its code that led to a use."""
    ran_tests_at_once: bool = False
    ran_beside_a_worker: set[str] = field(default_factory=set)
    """The tests that answer for an earlier test's process too, so that not all of their uses may be their own."""
    skipped_files: dict[str, str] = field(default_factory=dict)
    """Why each file or folder was skipped as it was imported."""
    uncollected_files: dict[str, str] = field(default_factory=dict)
    runner: str | None = None
    can_select: bool = True
    """Its runner can be told which tests to run."""
    is_wrapped: bool = False
    """A script or a tool started its runner, and may have more to do afterwards."""
    left_out: int = 0
    """How many tests the runner left out at our request."""
    names_found: set[str] = field(default_factory=set)
    """Those of the names given with --test that match some test."""
    was_cut_short: bool = False
    """Its command may have had tests that it never named."""
    out_of_time: float | None = None
    """The timeout, if the cell met it and no test is to blame."""
    has_stranded_rank: bool = False
    """Of several processes that were each given a mask, some made a context and some none."""
    overlapped: bool = False
    notes: list[str] = field(default_factory=list)
    turn: int = 0
    """Its place in the order in which the run's cells ended."""
    is_whole: bool = True
    """It was given the whole suite, but for any test that would stop it."""
    follows_a_part: bool = False
    """The suite's last cell before it was not whole."""
    company: frozenset[str] = frozenset()
    """The tests that it was given. COMMAND is among them if it imported the other tests' files too."""
    parent: "Column | None" = None
    attempts: list["Column"] = field(default_factory=list)
    """For a planned cell: itself, and those that ran the rest or the whole of it."""

    def row(self, test: str) -> Row:
        if test in self.rows:
            return self.rows[test]
        if not self.was_given(test):
            return Row(self, test, "left-out")
        for path in paths_above(test) if self.skipped_files else ():
            if path in self.skipped_files:
                return Row(self, test, "ran", "skipped", message=self.skipped_files[path])
        return Row(self, test, "never-reached" if self.was_cut_short else "absent")

    def add_to_rows(self, use: Use, tests: Iterable[str]) -> None:
        """Adds a use to the rows of these tests, or to the command's if the cell has none of them."""
        for test in [test for test in tests if test in self.rows] or [COMMAND]:
            self.rows[test].uses.append(use)

    def why_uncollected(self, paths: Iterable[str]) -> str | None:
        """Returns what went wrong with the first of these files or folders that could not be collected."""
        path = next((each for each in paths if each in self.uncollected_files), None)
        return None if path is None else f"could not collect {path}: {self.uncollected_files[path]}"

    def was_given(self, test: str) -> bool:
        if self.cell.tests:
            return test in self._named
        return test not in self._named

    @functools.cached_property
    def _named(self) -> frozenset[str]:
        return frozenset(self.cell.tests or self.cell.leave_out)

    @functools.cached_property
    def conditions(self) -> tuple[object, ...]:
        return conditions(self.cell)

    @property
    def origin(self) -> "Column":
        """The cell that this one finishes, repeats or corrects, whose id `--cell` accepts."""
        if self.parent and self.cell.purpose not in ("neighbour", "reordered"):
            return self.parent.origin
        return self

    @functools.cached_property
    def is_planned(self) -> bool:
        """It does the plan's work: it is a planned cell, or runs the rest or the whole of one."""
        if self.parent and self.cell.purpose in ("rest", "whole"):
            return self.parent.is_planned
        return not self.cell.follow_up

    @functools.cached_property
    def work(self) -> set[Work]:
        """Each sort that any of its processes did."""
        return {use.work for use in self.uses}

    @functools.cached_property
    def working_beyond_0(self) -> set[str]:
        """The tests that worked on another CUDA ordinal than 0, whichever test made that context."""
        return {test for use in self.calls if use.ordinal for test in use.tests}

    @functools.cached_property
    def last_failure(self) -> str | None:
        return next((test for test, row in reversed(self.rows.items()) if test and row.outcome == "failed"), None)

    @property
    def id_in_findings(self) -> str:
        return self.origin.cell.id if self.is_planned else self.cell.id

    @functools.cached_property
    def is_masked(self) -> bool:
        """It has GPUs under a mask of our choosing."""
        return bool(self.cell.gpus) and not self.origin.cell.control and not self.cell.corrected

    @functools.cached_property
    def simplicity(self) -> tuple[object, ...]:
        """A sort key that is lowest for the cell that is easiest to reason about."""
        cell = self.origin.cell
        is_numbered = (cell.mask or "")[:1].isdigit()
        return not self.is_planned, cell.control, cell.isolated, not cell.gpus, len(cell.gpus), not is_numbered

    @functools.cached_property
    def facts(self) -> dict[str, str]:
        """Each fact's value. One that was stated with several values holds them all."""
        statements: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for row in self.rows.values():
            for name, value in row.facts:
                statements[name].add((row.test, value))
        return {name: _joined(pairs) for name, pairs in statements.items()}

    def is_outside_allocation(self, use: Use) -> bool:
        """Returns whether a context landed on a GPU that may be someone else's. Every decoy is our own."""
        if use.api == "nvml" or not use.uuid:
            return False
        if self.cell.bare:
            return use.uuid not in self.cell.gpus
        return self.host.gpus_are_distinct and use.uuid not in self.host.allocation

    @property
    def left_allocation(self) -> bool:
        return any(map(self.is_outside_allocation, self.uses))


def _joined(statements: set[tuple[str, str]]) -> str:
    values = {value for _, value in statements}
    if len(values) == 1:
        return values.pop()
    return "; ".join(f"{test}: {value}" if test else value for test, value in sorted(statements))


def simplest(columns: Iterable[Column]) -> Column:
    """Returns the cell to give as an example."""
    return min(columns, key=lambda column: column.simplicity)


def rows_in(columns: Iterable[Column], test: str) -> list[Row]:
    """Returns a test's row in each of these cells that did not leave it out."""
    rows = (column.row(test) for column in columns if test in column.rows or column.was_given(test))
    return [row for row in rows if row.state != "left-out"]


@dataclass
class Ledger:
    """Everything that is known of one suite on one host."""

    host: Host
    policy: SuitePolicy
    columns: list[Column]
    journal_format: int = FORMAT
    needing_others: set[str] = field(default_factory=set)
    """The tests that are known to behave differently when fewer others run."""

    @property
    def is_of_an_earlier_release(self) -> bool:
        """Its journal is from before every test ran under the hardest mask."""
        return self.journal_format < FIRST_FORMAT_WITH_A_HARDEST_CELL

    @functools.cached_property
    def tests(self) -> dict[str, None]:
        """Every test that a runner named in any cell, in order."""
        return {test: None for column in self.columns for test in column.rows if test != COMMAND}

    @functools.cached_property
    def can_select(self) -> bool:
        return all(column.can_select for column in self.columns)

    @functools.cached_property
    def skipped_at_import(self) -> list[str]:
        """The tests of each file that some cell skipped as a whole, or the file itself if no cell collected it."""
        paths = dict.fromkeys(path for column in self.columns for path in column.skipped_files if path)
        tests = [test for test in self.tests if paths and not paths.keys().isdisjoint(paths_above(test))]
        collected = {path for test in tests for path in paths_above(test)}
        return [*tests, *(path for path in paths if path not in collected)]

    @functools.cached_property
    def everything_to_check(self) -> list[str]:
        """Every test, every file that was only ever skipped, and the command. Each must be checked, or named."""
        return list(dict.fromkeys([*self.tests, *self.skipped_at_import, COMMAND]))

    @functools.cached_property
    def planned(self) -> list[Column]:
        return [column for column in self.columns if column.is_planned]

    @functools.cached_property
    def families(self) -> dict[object, list[Column]]:
        """The cells of each choice of axis values."""
        columns: dict[object, list[Column]] = defaultdict(list)
        for column in self.columns:
            columns[column.cell.family].append(column)
        return dict(columns)

    @functools.cached_property
    def tests_given_the_ordinal(self) -> set[str]:
        """Those that have the `gpu_ordinal` fixture."""
        scopes = self.touched.get(ORDINAL, set())
        rows = (row for column in self.columns if scopes for row in column.rows.values())
        return {row.test for row in rows if not scopes.isdisjoint(row.fixtures)}

    def rows_of(self, test: str) -> list[Row]:
        """Returns a test's row in each cell that did not leave it out."""
        return rows_in(self.columns, test)

    def whole_runs_like(self, column: Column) -> list[Column]:
        """Returns the cells that ran the whole suite under the conditions of this one."""
        return [
            each for each in self.families[column.cell.family] if each.is_whole and each.conditions == column.conditions
        ]

    @functools.cached_property
    def touched(self) -> dict[str, set[str]]:
        """By what was touched, the tests and scopes that did so in any cell. Older journals may not say."""
        owners: dict[str, set[str]] = defaultdict(set)
        for column in self.columns:
            for owner, touched in column.touched.items():
                for what in touched:
                    owners[what].add(owner)
        return dict(owners)

    def may_touch(self, test: str, work: Work) -> bool:
        """Returns false only if no such call was seen from the test, or from anything that it may share."""
        return not self.touched or test in self.touched.get(work, ()) or work in self.touched_outside_tests

    @functools.cached_property
    def touched_outside_tests(self) -> set[str]:
        return {what for what, owners in self.touched.items() if not owners <= self.tests.keys()}
