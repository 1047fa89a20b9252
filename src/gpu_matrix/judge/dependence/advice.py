"""What else the evidence says of a series that follows the mask, and the fix that it supports, if any."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpu_matrix.hosts.model import form_of, mask_numbers
from gpu_matrix.journal.results import WHOLE_CELL, Use
from gpu_matrix.judge.dependence.diagnosis import Diagnosis, following
from gpu_matrix.judge.dependence.features import COUNT, FORM, GPU, ISOLATION, ORDER
from gpu_matrix.judge.dependence.requests import fewest_gpus_that_pass
from gpu_matrix.judge.dependence.series import PASSED, Series
from gpu_matrix.judge.model import CellResult, SuiteRun
from gpu_matrix.judge.phrases import ORDERS_DIFFER
from gpu_matrix.others.libraries import is_about_the_interconnect, is_same_for_one_model
from gpu_matrix.vocabulary.terms import FASTEST_FIRST, Kind
from gpu_matrix.vocabulary.wording import counted

WITHOUT_A_MASK: tuple[Kind, ...] = ("flaky", "always-fails")
"""The kinds that no mask causes."""
MOST_ENTRIES = 3
_ASK_CUDA = (
    "A mask can be unset or empty, or hold numbers, UUIDs, UUID prefixes or MIG names. "
    "Ask CUDA for its devices; do not parse it."
)
_COUNT_WITH_CUDA = "Count devices with CUDA. NVML and nvidia-smi know nothing of the mask."


@dataclass(frozen=True)
class Advice:
    """A sentence to add and a fix, with a diagnosis that the evidence may have sharpened."""

    diagnosis: Diagnosis
    sentence: str | None = None
    fix: str | None = None


def _surveyed_by(series: Series, surveyed: list[Use]) -> Use | None:
    """Returns a read of a hidden GPU by the series' own tests, other than those that libraries make at start-up."""
    for use in surveyed:
        is_its_own = series.tests == (WHOLE_CELL,) or use.test in series.tests
        if is_its_own and not is_same_for_one_model(use.call) and not is_about_the_interconnect(use.call):
            return use
    return None


def _numbers_mislead_nvml(ran: CellResult) -> bool:
    """Returns whether CUDA's default order makes the mask's numbers name other GPUs in NVML's list."""
    numbers = mask_numbers(ran.cell.mask)
    if not numbers or ran.cell.order != FASTEST_FIRST or not ran.host.has_unlike_cards:
        return False
    in_nvml = {uuid for index, uuid in enumerate(ran.host.devices("nvml")) if index in numbers}
    return in_nvml != set(ran.cell.gpus)


def _about_a_survey(suite: SuiteRun, series: Series, diagnosis: Diagnosis, read: Use) -> Advice:
    tool = "nvidia-smi" if read.program == "nvidia-smi" else "NVML or nvidia-smi"
    sentence = f"It read hidden GPUs through {tool}, whose list ignores the mask."
    if any(map(_numbers_mislead_nvml, series.odd)):
        sentence += f" {ORDERS_DIFFER}."
    if diagnosis.feature != COUNT:
        diagnosis = following(GPU, clear=False)
        if suite.host.has_unlike_cards:
            sentence += " This host has unlike cards, and one whose cards are alike may not show it."
    fix = (
        "Read only the visible GPUs, by the UUIDs that CUDA gives (nvidia-smi --id=UUID). "
        "A row's number in nvidia-smi or NVML is not a CUDA ordinal."
    )
    return Advice(diagnosis, sentence, fix)


def _has_a_stranded_rank(ran: CellResult) -> bool:
    """Returns whether, of several processes that were each given one GPU, some made a context and some none."""
    result = ran.result
    ranks = {start.pid for start in result.starts if start.mask not in (None, ran.cell.mask) and start.result == 0}
    computing = ranks & {use.pid for use in result.uses if use.api == "cuda"}
    return bool(computing) and computing != ranks


def _about_the_count(suite: SuiteRun, series: Series, diagnosis: Diagnosis) -> Advice:
    enough = fewest_gpus_that_pass(series)
    if enough is None:
        if all(ran.cell.bare for ran in series.usual):  # it passes only where no GPU is hidden
            return Advice(diagnosis, fix=_COUNT_WITH_CUDA)
        if _has_a_stranded_rank(series.example):
            return Advice(
                diagnosis,
                "Its processes have masks of their own, and one started CUDA and made no context, "
                "as happens when a rank is used as an ordinal.",
                "Ordinals start at 0 in each process's own mask. Take the rank modulo CUDA's device count.",
            )
        return Advice(diagnosis)
    more_gpus = f"If it is meant to need {counted(enough, 'GPU')}, give the suite `gpus: [{enough}]`"
    more_gpus += f", or mark the test with @pytest.mark.gpus({enough})." if series.tests != (WHOLE_CELL,) else "."
    if enough < len(suite.host.gpus) or (series.tests and not suite.may_call_nvml(series.tests[0])):
        return Advice(diagnosis, f"It needs more GPUs than the plan gave it: it passes with {enough}.", more_gpus)
    return Advice(diagnosis, "It passes only when no GPU is hidden.", f"{_COUNT_WITH_CUDA} {more_gpus}")


def _takes_an_entry_for_an_ordinal(series: Series) -> bool:
    """Returns whether the numbered masks that fail are those with an entry too high to be an ordinal."""
    numbered = [(numbers, value) for ran, value in series.readings if (numbers := mask_numbers(ran.cell.mask))]
    return bool(numbered) and any(
        all((max(numbers[used]) >= len(numbers)) == (value not in series.normal) for numbers, value in numbered)
        for used in (slice(1), slice(None))
    )


def _about_the_form(suite: SuiteRun, series: Series, diagnosis: Diagnosis) -> Advice:
    host = suite.host
    only_unmasked = all(form_of(ran.cell.mask) == "unset" for ran in series.odd)
    if only_unmasked and len(host.devices("cuda")) < len(host.gpus):
        counts = f"NVML lists {counted(len(host.gpus), 'GPU')} here and CUDA {len(host.devices('cuda'))}"
        sentence = f"{counts}, so their counts differ even with no mask."
        return Advice(following(COUNT, clear=False), sentence, _COUNT_WITH_CUDA)
    return Advice(diagnosis, fix=_ASK_CUDA)


def how_to_accept(kind: Kind, tests: Sequence[str]) -> str:
    """Returns the fix of a finding that no mask causes."""
    quoted = [test.replace("'", "''") for test in tests[:MOST_ENTRIES]]
    keys = [f"test: '{test}', kind: {kind}" for test in quoted] or [f"kind: {kind}"]
    entries = ", ".join(f"{{{each}, reason: WHY}}" for each in keys)
    fix = f"No mask causes this. To accept it, give the suite `known: [{entries}]` in matrix.yaml"
    if len(tests) > MOST_ENTRIES:
        fix += ", with an entry for each of its other tests, or for their file"
    return f"{fix}."


def advise(suite: SuiteRun, series: Series, diagnosis: Diagnosis, surveyed: list[Use]) -> Advice:
    """`surveyed` are the reads of hidden GPUs that surveys made in the example's cell."""
    if diagnosis.kind in WITHOUT_A_MASK:
        return Advice(diagnosis)
    if diagnosis.kind == "axis-dependent" or not series.usual or (PASSED not in series.normal and not series.fact):
        return Advice(diagnosis)
    if diagnosis.feature == FORM:
        return _about_the_form(suite, series, diagnosis)
    if diagnosis.feature == ISOLATION and all(ran.cell.isolated for ran in series.odd):
        sentence = "In a container or cgroup the lists start again at 0, while the scheduler keeps the host's numbers."
        fix = "Look GPUs up by CUDA's UUIDs, not by SLURM_JOB_GPUS, NVIDIA_VISIBLE_DEVICES or a minor number."
        return Advice(diagnosis, sentence, fix)
    if diagnosis.feature == ORDER and diagnosis.clear:
        fix = "CUDA numbers devices in the mask's own order. Do not sort the mask or put it in a set."
        return Advice(diagnosis, fix=fix)
    if read := _surveyed_by(series, surveyed):
        return _about_a_survey(suite, series, diagnosis, read)
    if diagnosis.feature == COUNT:
        return _about_the_count(suite, series, diagnosis)
    if diagnosis.feature == GPU and _takes_an_entry_for_an_ordinal(series):
        fix = "CUDA's ordinals start at 0 whatever the mask says. Do not use a mask's entry as an ordinal."
        return Advice(diagnosis, fix=fix)
    return Advice(diagnosis)
