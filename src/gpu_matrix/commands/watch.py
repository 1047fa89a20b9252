"""`gpu-matrix watch`: one passive run of a job, as its caller would have run it."""

import contextlib
import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpu_matrix.commands.exec import unmasked_launch, warn
from gpu_matrix.errors import SIGNAL_BASE, ExitCode, UsageError
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.discovery import discover
from gpu_matrix.hosts.model import Host
from gpu_matrix.journal import folder
from gpu_matrix.journal.events import Event, VulkanAllocation
from gpu_matrix.journal.history import History
from gpu_matrix.journal.observation import Ending, Observation, gather
from gpu_matrix.journal.records import End, Record
from gpu_matrix.journal.redaction import SECRETS
from gpu_matrix.journal.store import Journal
from gpu_matrix.judge.report import build_report
from gpu_matrix.judge.single import SeenUse, uses_seen
from gpu_matrix.launch.digest import Digest
from gpu_matrix.launch.event_tail import EventTail
from gpu_matrix.launch.foreground import ForegroundProcess
from gpu_matrix.launch.launcher import Invocation, Launch
from gpu_matrix.launch.process import record_if_unwatched
from gpu_matrix.options import RunOptions, WatchOptions
from gpu_matrix.pipeline.planning import read_config
from gpu_matrix.plan.cell import SuitePolicy
from gpu_matrix.plan.planner import Plan
from gpu_matrix.prepare.front_ends import take_caller
from gpu_matrix.report.text import describe_host
from gpu_matrix.report.watched import describe_use, print_conclusion, print_uses
from gpu_matrix.report.writing import write_files
from gpu_matrix.run.header import make_header
from gpu_matrix.site.variables import EVENTS, TEST
from gpu_matrix.vocabulary.kinds import KINDS

SUITE = "command"
CELL = f"{SUITE}.control"
"""The same cell as in `run -- COMMAND`, so that a report's reproduce line works."""
POLL_SECONDS = 0.1
MOST_WARNINGS = 20


class _Watcher:
    """Follows a job's events, and warns of each wrong context as it appears."""

    def __init__(self, host: Host, launch: Launch) -> None:
        self.digest = Digest(self._weigh)
        self._host = host
        self._launch = launch
        self._warned: set[SeenUse] = set()
        self._recent_pids: set[int] = set()

    def observation(self, events: Sequence[Event], code: int = 0, seconds: float = 0) -> Observation:
        """Returns these events as the observation of the job's cell."""
        folder_name = str(self._launch.invocation.folder)
        return Observation(
            CELL, seconds, Ending(code), gather(events), folder=folder_name, real_slot=self._launch.real_slot
        )

    def take(self, events: Sequence[Event]) -> None:
        """Takes the next events. A process is judged one call later, by when its Python line has come too."""
        pids = self.digest.add(events)
        for pid in self._recent_pids:
            self._warn_of(self.digest.events_of(pid))
        self._recent_pids = pids
        self.digest.put_away(still_writing=pids)

    def _weigh(self, events: Sequence[Event]) -> dict[SeenUse, bool]:
        uses = uses_seen(self._host, self._launch.cell, self.observation(events))
        return {seen: seen.kind is not None for seen in uses}

    def _warn_of(self, events: Sequence[Event]) -> None:
        # An NVML read or an unused Vulkan device may yet turn out to be part of a survey of every GPU.
        undecided = {"nvml"} if any(isinstance(event, VulkanAllocation) for event in events) else {"nvml", "vulkan"}
        for seen in self._weigh(events):
            subject = seen._replace(site=None)
            if seen.kind and seen.api not in undecided and subject not in self._warned and self._may_warn():
                self._warned.add(subject)
                warn(describe_use(self._host, seen))

    def _may_warn(self) -> bool:
        return len(self._warned) < MOST_WARNINGS


def _find_host(options: WatchOptions) -> HostAccess:
    access = discover(options.host or "auto", decoys=False)
    if access.host.mode != "real":
        warn(describe_host(access.host))
    for problem in access.problems + access.graphics_problems:
        warn(problem)
    return access


def _run(launch: Launch, watcher: _Watcher) -> Observation:
    started = time.monotonic()
    outer_file = os.environ.get(EVENTS)
    own_test = os.environ.get(TEST) if outer_file else None  # other tests may be writing to that file too
    with tempfile.TemporaryDirectory(prefix="gpu-matrix-", ignore_cleanup_errors=True) as scratch:
        tail = EventTail(Path(outer_file or f"{scratch}/events"))
        env = launch.environment(None if outer_file else tail.path)
        if not outer_file:  # or else the outer witness, which is in this process, sees what we start
            record_if_unwatched(launch.invocation.command, env)
        process = ForegroundProcess(launch.invocation.command, env)
        code = None
        while code is None or tail.is_behind:
            if code is None:
                code = process.wait_for(0 if tail.is_behind else POLL_SECONDS)
            watcher.take([event for event in tail.read() if own_test in (None, event.test)])
            if not outer_file:
                tail.keep_small()
        watcher.take([] if outer_file else tail.gaps())
    return watcher.observation(watcher.digest.finish(), code, round(time.monotonic() - started, 3))


def _records(options: WatchOptions, host: Host, launch: Launch, observation: Observation) -> list[Record]:
    as_a_run = RunOptions(command=options.command, cells=(CELL,))
    config = read_config(as_a_run)
    plan = Plan([SuitePolicy(SUITE, host.order)], [launch.cell])
    header = make_header(as_a_run, take_caller(), config, host, plan)
    return [header, launch.cell, SECRETS.hide_in_record(observation), End()]


def _watch(options: WatchOptions) -> int:
    access = _find_host(options)
    host = access.host
    launch = unmasked_launch(Invocation(options.command, access.environment, Path.cwd()), access, None)
    launch = replace(launch, cell=replace(launch.cell, id=CELL, suite=SUITE))
    watcher = _Watcher(host, launch)
    observation = _run(launch, watcher)

    records = _records(options, host, launch, observation)
    history = History()
    for record in records:
        history.add(record)
    report = build_report(history)
    findings = [finding for _, finding in report.findings if KINDS[finding.kind].evidence == "placement"]
    uses = uses_seen(host, launch.cell, observation)
    print_uses(host, uses, watcher.digest.processes)
    if watcher.digest.has_overflowed:
        warn("there were too many different uses to keep them all")
    print_conclusion(findings, report.problems, saw_something=bool(uses))
    if options.out:
        Journal(options.out).add(*records)
        folder.write(options.out, history.runs[0].log(CELL), ["The command's output went to its terminal.\n"])
        write_files(report, options.out)

    code = observation.ending.code
    if options.strict and findings:
        return ExitCode.FINDING
    if options.strict and report.problems and code == 0:
        return ExitCode.COULD_NOT_TEST
    return SIGNAL_BASE - code if code < 0 else code


def main(options: WatchOptions) -> int:
    """Runs the command, says which GPUs it used, and returns its exit code."""
    if not any(options.command[:1]):
        raise UsageError("give the command after --, as in: gpu-matrix watch -- python train.py")
    with contextlib.ExitStack() as stack:
        if options.out:  # first, so that a job does not run for days to be told that the folder is unusable
            stack.enter_context(folder.claimed(options.out))
            folder.start_afresh(options.out, [f"logs/{CELL}.log"])
        return _watch(options)
