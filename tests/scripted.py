"""Whole suites played in memory. Each test is a function of a `Turn`, and leaves the events that a real one would."""

import signal
from collections import Counter
from dataclasses import replace

from gpu_matrix.journal import events
from gpu_matrix.journal.observation import Ending, Observation, gather
from gpu_matrix.judge.verdict import judge
from models import run_to_the_end

TOUCHED = {events.CudaContext: "cuda", events.GraphicsContext: "graphics", events.NvmlCall: "nvml"}


class SkipError(Exception):
    pass


class CrashError(Exception):
    """The test takes its runner down with it."""


class Turn:
    """One test's run in one cell."""

    def __init__(self, host, cell, test, attempt, before, log):
        self.host = host
        self._cell = cell
        self._mask = cell.mask
        self.test = test
        self.attempt = attempt
        self.before = before
        self.imports_only_some_files = bool(cell.tests)
        self.fixtures = []
        self.facts = []
        self.message = None
        self.is_expected_to_fail = False
        self.pid = 1
        self.scope = None
        self.log = log

    @property
    def cell(self):
        """To look at it is to read the mask."""
        self.log.append(events.Touch(pid=self.pid, test=self.test, scope=self.scope, what="mask"))
        return self._cell

    @property
    def mask(self):
        return self.cell and self._mask

    @mask.setter
    def mask(self, mask):
        self._mask = self.cell and mask

    @property
    def count(self):
        """How many GPUs CUDA gives."""
        self.log.append(events.Touch(test=self.test, scope=self.scope, what="cuda"))
        return len(self._cell.gpus)

    @property
    def unseen_mask(self):
        """The mask, read where nothing is watching."""
        return self._mask

    def note(self, event, line="helper.py", **members):
        common = {"pid": self.pid, "mask": self._mask, "test": self.test, "scope": self.scope, "main_thread": True}
        if event in TOUCHED:
            self.log.append(events.Touch(test=self.test, scope=self.scope, what=TOUCHED[event]))
        self.log.append(event(**common, **members))
        self.log.append(events.PythonStack(pid=self.pid, frames=((line, 1),)))

    def compute(self, ordinal=0):
        self.note(events.CudaContext, uuid=self._cell.gpus[ordinal], ordinal=ordinal)

    def render(self, index=None, **members):
        """With no index, on the right GPU. Returns whether that is where CUDA device 0 is."""
        if index is None or self._cell.pinned:
            index = self.host.egl_index(self._cell.gpus[0])
        assert index < len(self.host.egl)
        self.note(events.GraphicsContext, api="egl", uuid=self.host.egl[index].uuid, **members)
        return self.host.egl[index].uuid == self._cell.gpus[0]

    def read(self, index=None, what="MemoryInfo", **members):
        assert index is None or index < len(self.host.gpus)
        uuid = self._cell.gpus[0] if index is None else self.host.gpus[index].uuid
        self.note(events.NvmlCall, uuid=uuid, call=f"nvmlDeviceGet{what}", **members)

    def survey(self, what="MemoryInfo"):
        for index in range(len(self.host.gpus)):
            self.read(index, what)

    def use_fixture(self, name, make):
        """A fixture that the tests of one cell share."""
        scope = f"fixture:{name}"
        self.fixtures.append(scope)
        if not any(getattr(event, "scope", None) == scope for event in self.log):
            self.scope = scope
            make(self)
            self.scope = None

    def skip(self):
        raise SkipError

    def crash(self):
        raise CrashError


def _outcome(behave, turn):
    try:
        behave(turn)
    except SkipError:
        return {"outcome": "skipped", "message": "Skipped: not here"}
    except AssertionError:
        return {"outcome": "xfailed" if turn.is_expected_to_fail else "failed", "message": turn.message or "wrong"}
    return {"outcome": "passed"}


def _observe(host, cell, tests, attempts, stop_at_first, skips_file, deselects, is_wrapped):
    log = [events.TestRunStart(is_the_command=not is_wrapped)] if tests else []
    if skips_file and (file := skips_file(cell)):
        log.append(events.CollectionProblem(test=file, outcome="skipped", message="Skipped: not this file"))
        tests = {test: behave for test, behave in tests.items() if not test.startswith(file)}
    if deselects:
        tests = {test: behave for test, behave in tests.items() if test not in deselects(cell)}
    chosen = [test for test in tests if test in (cell.tests or tests) and test not in cell.leave_out]
    log.append(events.TestsSelected(tests=tuple(chosen), left_out=len(tests) - len(chosen)))
    code = 0
    for position, test in enumerate(chosen):
        turn = Turn(cell.host_inside(host), cell, test, attempts[test], chosen[:position], log)
        attempts[test] += 1
        log.append(events.TestStarted(test=test))
        try:
            outcome = _outcome(tests[test], turn)
        except CrashError:
            return Observation(cell.id, 1, Ending(-signal.SIGABRT), gather(log))
        log.append(events.TestPhaseEnded(test=test, **outcome))
        log.append(events.TestFinished(test=test, fixtures=tuple(turn.fixtures), facts=tuple(turn.facts)))
        if outcome["outcome"] == "failed":
            code = 1
            if stop_at_first and not cell.follow_up and not cell.leave_out:
                break
    log.append(events.TestRunEnd(code=code))
    return Observation(cell.id, 1, Ending(code), gather(log))


def play_suite(
    host, tests, *, at_exit=None, stop_at_first=False, skips_file=None, deselects=None, is_wrapped=False, **keys
):
    """Runs a plan and its follow-ups, and returns the run.

    For a cell, `at_exit` may give another Ending, `skips_file` a file or folder that is skipped at its import,
    and `deselects` tests that the suite itself drops. A runner that `is_wrapped` was started by a script.
    """
    attempts = Counter()

    def observe(cell):
        observation = _observe(host, cell, tests, attempts, stop_at_first, skips_file, deselects, is_wrapped)
        if at_exit and (ending := at_exit(cell)):
            return replace(observation, ending=ending)
        return observation

    return run_to_the_end(host, observe, **keys)


def verdict_of(host, tests, **keys):
    return judge(play_suite(host, tests, **keys))


def summary(verdict):
    """Each finding as its kind, its rule or axis, and its tests."""
    return [(each.kind, each.rule or each.axis, *each.tests) for each in verdict.findings]
