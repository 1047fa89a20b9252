"""Finds what kept a cell's rows from being checked, and gives each gap to the rows that met it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpu_matrix.journal import events
from gpu_matrix.journal.observation import Observation
from gpu_matrix.judge.ledger.model import COMMAND, Column, Gap, Row
from gpu_matrix.judge.ledger.outcomes import test_of
from gpu_matrix.vocabulary.terms import MASK

NOT_EXERCISED = "not-exercised"
"""The fact by which a suite says that it could not test, and why."""
_PRIVATE_TABLE = "cuGetExportTable"
_UNWATCHED = {
    "static": "it ran {path}, which is statically linked and so cannot be checked",
    "32-bit": "it ran {path}, which is a 32-bit program and so cannot be checked",
    "setuid": "it ran {path}, which is setuid and so cannot be checked",
    "container": "it ran a container with {path}, which cannot be checked from outside. Run gpu-matrix inside it",
}
_DECOY_LIMITS = {
    "static-runtime": "{source} has CUDA's runtime linked in, and so sees only the one real GPU behind the decoys",
    "nccl": "NCCL cannot join several decoy ordinals in one process ({source})",
    "memory": "{source} ran out of memory, and all decoy ordinals share one real GPU's",
    "peer-access": "decoy ordinals have no peer access, which {source} asked for",
    "profiler": "under Nsight Compute ({source}), the driver API shows only the one real GPU behind the decoys",
    "call": "{source} is not translated for decoy ordinals",
}
_NO_VULKAN_LOADER = re.compile(r"libvulkan\.so[.\d]*: (cannot open shared object|file too short)")
_OUR_VARIABLES = re.compile(r"GPU_(MATRIX_|[MATRIX]*\.\.\.)|LD_AUDIT|gpu_matrix/(_built|site/startup)")
"""pytest may cut a name short with three dots."""


def _unsupported(column: Column, event: events.UnsupportedCall, observation: Observation) -> Gap:
    if event.call == _PRIVATE_TABLE:
        reason = (
            f"this host does not simulate {_PRIVATE_TABLE}, which NVIDIA's CUDA runtime needs. "
            "Use --host decoy on a machine with a GPU."
        )
        # Some libraries try the private table and manage without. Those that need it never get a context.
        has_a_context = any(use.api == "cuda" and use.pid == event.pid for use in column.uses)
        return Gap(reason, "unsupported", explains_failure=True, reach="later-tests", can_be_got_round=has_a_context)
    hint = "--host decoy on a machine with a GPU"
    if observation.real_slot is not None or event.call.startswith("nvidia-smi"):
        hint = "--host real"
    return Gap(f"this host does not simulate {event.call}. Use {hint}.", "unsupported", explains_failure=True)


def _decoy_limit(event: events.DecoyLimit) -> Gap:
    return Gap(
        _DECOY_LIMITS[event.limit].format(source=event.source),
        "not-covered",
        explains_failure=True,
        reach="later-tests" if event.limit in ("static-runtime", "profiler") else "its-own",
        can_be_got_round=event.limit not in ("static-runtime", "nccl"),
    )


def _driver_file(column: Column, event: events.DriverFileAccess) -> Gap | None:
    host = column.host
    if event.path == "/dev/nvidia0" and not event.opened and host.reaches_real_drivers:
        return None  # as JAX does, it only asks whether there is any GPU
    if host.can_change_its_lists and not column.cell.bare:
        reason = f"it looked for GPUs in {event.path}, which this host does not simulate. Use --host real."
        return Gap(reason, "unsupported", explains_failure=True)
    hidden = {f"/dev/nvidia{gpu.minor}" for gpu in host.gpus if gpu.uuid not in column.cell.gpus}
    if event.opened and event.path in hidden and host.gpus_are_distinct:
        return Gap(f"it opened {event.path} itself, which the mask hides. What it did there cannot be checked")
    return None


def _mapping_memory(by_position: Mapping[int, events.Event]) -> set[int]:
    """Returns the positions at which a copy of hwloc, as JAX has one, lists the GPUs to read their NUMA status."""
    positions = set()
    last_listing: dict[int | None, int] = {}
    for position, event in by_position.items():
        if not isinstance(event, events.DriverFileAccess):
            continue
        if event.path == "/proc/driver/nvidia/gpus":
            last_listing[event.pid] = position
        elif event.path.endswith("/numa_status"):
            positions |= {position, last_listing.pop(event.pid, position)}
    return positions


def _gap_in(column: Column, event: events.Event, observation: Observation, launchers: set[int]) -> Gap | None:
    if isinstance(event, events.UnsupportedCall):
        return _unsupported(column, event, observation)
    if isinstance(event, events.DecoyLimit) and len(column.cell.gpus) > 1:  # a cell's only GPU is the real one
        return _decoy_limit(event)
    if isinstance(event, events.DriverFileAccess):
        return _driver_file(column, event)
    if isinstance(event, events.Gap):
        return Gap(f"not everything could be checked: {event.reason}", reach="its-own" if event.pid else "every-test")
    # A program such as pixi or uv that only leads up to a watched test runner hides nothing.
    if isinstance(event, events.UnwatchedProgram) and (event.child or event.pid) not in launchers:
        lacks_our_gpus = event.why == "container" and column.host.can_change_its_lists
        return Gap(_UNWATCHED[event.why].format(path=event.path), explains_failure=lacks_our_gpus)
    return None


def _gaps_in_its_own_words(row: Row, mended: set[str], last_output: str) -> Iterator[Gap]:
    """Yields the gaps that only a test's facts or its failure can tell of."""
    for name, value in row.facts:
        if name == NOT_EXERCISED:
            yield Gap(value, explains_failure=True)
    if row.outcome != "failed":
        return
    if _NO_VULKAN_LOADER.search(last_output if row.test == COMMAND else row.message):
        reason = "this machine has no Vulkan loader. Install libvulkan1 and mesa-vulkan-drivers."
        yield Gap(reason, "unsupported", explains_failure=True)
    if row.test in mended and _OUR_VARIABLES.search(row.message):
        yield Gap(
            "it fails on the variables that gpu-matrix adds to a child's environment. "
            "With GPU_MATRIX_KEPT= in that environment, nothing is added",
            explains_failure=True,
        )


def _gaps_in_events(column: Column, observation: Observation) -> dict[int, Gap]:
    """Returns each gap by its event's position."""
    evidence = observation.evidence
    launchers = {pid for event in evidence.of(events.TestRunStart) for pid in event.launchers}
    suspects = {position: event for position, event in enumerate(evidence.events) if isinstance(event, events.OF_GAPS)}
    harmless = _mapping_memory(suspects)
    gaps = ((position, _gap_in(column, event, observation, launchers)) for position, event in suspects.items())
    return {position: gap for position, gap in gaps if gap and position not in harmless}


def _give_to_rows(column: Column, seen: Sequence[events.Event], gaps: dict[int, Gap]) -> None:
    sharers: dict[str, list[Row]] = defaultdict(list)
    for row in column.rows.values():
        for scope in row.scopes:
            sharers[scope].append(row)
    lasting: dict[Gap, None] = {}
    for position, event in enumerate(seen):
        row = column.rows.get(test_of(event)) or column.rows[COMMAND]
        if gap := gaps.get(position):
            owners = sharers.get(event.scope or "", [row])
            for owner in column.rows.values() if gap.reach == "every-test" else owners:
                if gap not in owner.gaps and not (gap.can_be_got_round and owner.outcome == "passed"):
                    owner.gaps += (gap,)
            # What happened outside any test, as in a conftest, may be why a later one fails.
            if gap.explains_failure and (gap.reach == "later-tests" or owners[0].test == COMMAND):
                lasting[replace(gap, reach="inherited")] = None
        elif isinstance(event, events.TestPhaseEnded) and event.outcome != "passed" and not row.gaps:
            row.gaps = tuple(lasting)


def _readers_of_a_leaked_mask(column: Column, seen: Sequence[events.Event]) -> dict[str, str]:
    """Returns each test that read a mask which an earlier test had left changed, with that test."""
    right_mask: dict[int, str | None] = defaultdict(lambda: column.cell.mask)
    changed_by: dict[int, str] = {}
    readers: dict[str, str] = {}
    writers = {COMMAND}
    for event in seen:
        if isinstance(event, events.MaskWrite) and event.child is None:
            if event.scope or not event.test:  # a conftest or a shared fixture means it to last
                right_mask[event.pid] = event.mask
            changed_by[event.pid] = COMMAND if event.mask == right_mask[event.pid] else test_of(event)
            writers.add(test_of(event))
        elif changed_by.get(event.pid) and isinstance(event, events.Touch) and event.what == "mask":
            readers[test_of(event)] = changed_by[event.pid]
    return {test: culprit for test, culprit in readers.items() if test not in writers}


def _doubt_passes_under_a_leaked_mask(column: Column, seen: Sequence[events.Event]) -> None:
    """The rest of the cell runs them again. If the mask is changed there too, that is their own doing."""
    if column.cell.mask is None or column.cell.control or column.cell.purpose == "rest":
        return
    for test, culprit in _readers_of_a_leaked_mask(column, seen).items():
        if not column.row(test).failed:
            reason = f"it never saw the cell's mask, because {culprit} changes {MASK} and does not put it back"
            column.row(test).gaps += (Gap(reason, explains_failure=True, reach="inherited"),)


def read_gaps(column: Column, observation: Observation, unplaced: dict[int, Gap]) -> None:
    """Adds the gaps to a column's rows. `unplaced` holds those of contexts whose GPU is unknown, by event."""
    seen = observation.evidence.events
    if gaps := _gaps_in_events(column, observation) | unplaced:
        _give_to_rows(column, seen, gaps)
    if observation.evidence.of(events.MaskWrite):
        _doubt_passes_under_a_leaked_mask(column, seen)
    mended = set(map(test_of, observation.evidence.of(events.MendedEnvironment)))
    for row in column.rows.values():
        row.gaps += tuple(_gaps_in_its_own_words(row, mended, observation.ending.last_output))
