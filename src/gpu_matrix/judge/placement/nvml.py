"""Decides which NVML reads were of the wrong GPU. Each test's reads of each property are weighed by themselves."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gpu_matrix.journal.results import Use
from gpu_matrix.judge.model import CellResult, SuiteRun
from gpu_matrix.judge.phrases import function_of
from gpu_matrix.judge.placement.contexts import Process
from gpu_matrix.others.libraries import is_about_the_interconnect, is_same_for_one_model, names_the_model, nvml_property
from gpu_matrix.vocabulary.terms import Uuid

ReadVerdict = Literal["right", "survey", "harmless", "wrong"]
"""A harmless read is of a hidden GPU, but gave the answer that the right one would have."""


class _Pool(NamedTuple):
    """Reads that may add up to a survey, though they are in several processes or in several cases of one test."""

    reader: str
    what: str


def _pool_of(use: Use, process: Process) -> _Pool | None:
    if use.owner and function_of(use.owner) != use.owner:
        return _Pool(function_of(use.owner), nvml_property(use.call))
    # A process that computes has a GPU of its own to read. One that does not may be one nvidia-smi of several.
    if not process.contexts:
        return _Pool(f"{use.owner} {use.program} {use.site}", nvml_property(use.call))
    return None


def _reads(processes: dict[int, Process]) -> Iterator[tuple[Process, Use]]:
    for process in processes.values():
        for use in process.uses:
            if use.api == "nvml":
                yield process, use


def _ran_to_the_end(ran: CellResult) -> bool:
    return ran.result.status == "passed" or (ran.result.status == "failed" and bool(ran.result.tests))


class NvmlJudge:
    """Weighs the reads of a suite's cells."""

    def __init__(self, suite: SuiteRun, processes: dict[CellResult, dict[int, Process]]) -> None:
        self._suite = suite
        self._processes = processes
        self._surveys = self._pools_that_survey()

    def _pools_that_survey(self) -> set[_Pool]:
        """A survey reads every GPU whatever the mask. A faulty and a sound reader do so only under some masks."""
        whole: set[_Pool] = set()
        partial: set[_Pool] = set()
        for ran in self._suite.planned:
            if ran.cell.bare:
                continue
            pools: dict[_Pool, set[Uuid | None]] = defaultdict(set)
            for process, use in _reads(self._processes[ran]):
                if pool := _pool_of(use, process):
                    pools[pool].add(use.uuid)
            for pool, gpus in pools.items():
                if gpus.issuperset(ran.host.devices("nvml")):
                    whole.add(pool)
                elif _ran_to_the_end(ran):
                    partial.add(pool)
        return whole - partial

    def verdicts(self, ran: CellResult) -> Iterator[tuple[Use, ReadVerdict]]:
        """Yields each read of a cell with its verdict."""
        processes = self._processes[ran]
        gpus_read: dict[object, set[Uuid | None]] = defaultdict(set)
        for _, use in _reads(processes):
            gpus_read[use.pid, use.owner, nvml_property(use.call)].add(use.uuid)
        everything = set(ran.host.devices("nvml"))
        # A loop that a gap of ours cut short proves nothing, and the bare real GPU has none hidden beside it.
        can_blame = ran.result.status != "unsupported" and not (ran.cell.bare and not ran.host.mask)
        for process, use in _reads(processes):
            gpus = gpus_read[use.pid, use.owner, nvml_property(use.call)]
            if everything <= gpus or (self._surveys and _pool_of(use, process) in self._surveys):
                yield use, "survey"
            elif not can_blame or not gpus.isdisjoint(ran.cell.gpus):
                yield use, "right"
            elif use.uuid in process.contexts.values():
                yield use, "right"  # reading the GPU that it wrongly computes on is the same fault
            else:
                yield use, "harmless" if _is_harmless(ran, use) else "wrong"


def _is_harmless(ran: CellResult, use: Use) -> bool:
    if use.refused or is_about_the_interconnect(use.call):
        return True
    if not is_same_for_one_model(use.call):
        return False
    if names_the_model(use.call):
        return not ran.host.has_unlike_cards
    return not ran.host.models_differ_in_more_than_name
