"""Marks the NVML reads that were of the wrong GPU. Each test's reads of each property are weighed by themselves."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from gpu_matrix.judge.ledger.model import Column, Use
from gpu_matrix.judge.placement.contexts import Process
from gpu_matrix.others.libraries import is_about_the_interconnect, is_same_for_one_model, names_the_model, nvml_property
from gpu_matrix.others.runners import function_of
from gpu_matrix.vocabulary.terms import Uuid

Reader: TypeAlias = tuple[str, str]
"""Reads that may add up to a survey, though they are in several processes or in several cases of one test."""


def _reader_of(use: Use, process: Process) -> Reader | None:
    if use.owner and function_of(use.owner) != use.owner:
        return function_of(use.owner), nvml_property(use.call)
    # A process that computes has a GPU of its own to read. One that does not may be one nvidia-smi of several.
    if not process.contexts:
        return f"{use.owner} {use.program} {use.site}", nvml_property(use.call)
    return None


def _reads(processes: Sequence[Process]) -> Iterator[tuple[Process, Use]]:
    return ((process, use) for process in processes for use in process.uses if use.api == "nvml")


def _readers_that_survey(processes: Mapping[Column, Sequence[Process]]) -> set[Reader]:
    """A survey reads every GPU whatever the mask. A faulty and a sound reader do so only under some masks."""
    read: dict[tuple[Reader, object], set[Uuid | None]] = defaultdict(set)
    everything: dict[object, set[Uuid | None]] = {}
    may_have_stopped = set()
    for column, its_processes in processes.items():
        if not column.is_planned or column.cell.bare:
            continue
        everything[column.conditions] = set(column.host.devices("nvml"))
        for process, use in _reads(its_processes):
            if reader := _reader_of(use, process):
                read[reader, column.conditions].add(use.uuid)
                row = use.row
                if row.failure or row.is_in_doubt:
                    may_have_stopped.add((reader, column.conditions))
    read_every_gpu = {key for key, gpus in read.items() if gpus >= everything[key[1]]}
    return {reader for reader, _ in read_every_gpu} - {
        reader for reader, _ in read.keys() - read_every_gpu - may_have_stopped
    }


def _is_harmless(use: Use) -> bool:
    """Returns whether the right GPU would have given the same answer."""
    if use.refused or is_about_the_interconnect(use.call):
        return True
    if not is_same_for_one_model(use.call):
        return False
    if names_the_model(use.call):
        return not use.column.host.has_unlike_cards
    return not use.column.host.models_differ_in_more_than_name


def _mark_cell(column: Column, processes: Sequence[Process], surveys: set[Reader]) -> None:
    gpus_read: dict[object, set[Uuid | None]] = defaultdict(set)
    for _, use in _reads(processes):
        gpus_read[use.pid, use.owner, nvml_property(use.call)].add(use.uuid)
    everything = set(column.host.devices("nvml"))
    nothing_is_hidden = column.cell.bare and not column.host.mask
    for process, use in _reads(processes):
        gpus = gpus_read[use.pid, use.owner, nvml_property(use.call)]
        if everything <= gpus or (surveys and _reader_of(use, process) in surveys):
            use.excuse = "survey"
        elif nothing_is_hidden or not gpus.isdisjoint(column.cell.gpus):
            continue
        elif use.uuid in process.contexts.values():
            continue  # reading the GPU that it wrongly computes on is the same fault
        elif use.row.is_in_doubt:
            continue  # a gap of ours may have cut a survey short
        elif _is_harmless(use):
            use.excuse = "harmless"
        else:
            use.fault = "nvml-on-hidden-gpu"


def mark_reads(processes: Mapping[Column, Sequence[Process]]) -> None:
    """Marks the NVML reads of every cell of a suite."""
    surveys = _readers_that_survey(processes)
    for column, its_processes in processes.items():
        _mark_cell(column, its_processes, surveys)
