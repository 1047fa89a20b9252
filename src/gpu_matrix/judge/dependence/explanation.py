"""What else the evidence says of a series that follows the mask, and the fix that it supports, if any."""

from gpu_matrix.hosts.model import form_of, mask_numbers
from gpu_matrix.judge.dependence.diagnosis import Diagnosis, diagnose, following
from gpu_matrix.judge.dependence.requests import fewest_gpus_that_pass
from gpu_matrix.judge.dependence.series import COUNT, FORM, GPU, ISOLATION, MASK_ORDER, PASSED, SKIPPED, Series
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger
from gpu_matrix.judge.phrases import ORDERS_DIFFER, setting
from gpu_matrix.judge.placement.notes import surveyed_hidden_gpus
from gpu_matrix.others.libraries import is_about_the_interconnect, is_same_for_one_model
from gpu_matrix.vocabulary import terms
from gpu_matrix.vocabulary.terms import FASTEST_FIRST
from gpu_matrix.vocabulary.wording import counted

_ASK_CUDA = (
    "A mask can be unset or empty, or hold numbers, UUIDs, UUID prefixes or MIG names. "
    "Ask CUDA for its devices; do not parse it."
)
_COUNT_WITH_CUDA = "Count devices with CUDA. NVML and nvidia-smi know nothing of the mask."


def _surveying_program(series: Series) -> str | None:
    """Returns a program of the series' own tests that read hidden GPUs, other than as libraries do at start-up."""
    for use in surveyed_hidden_gpus(series.example):
        is_its_own = series.tests == (COMMAND,) or use.test in series.tests
        if is_its_own and not is_same_for_one_model(use.call) and not is_about_the_interconnect(use.call):
            return use.program
    return None


def _numbers_mislead_nvml(column: Column) -> bool:
    """Returns whether CUDA's default order makes the mask's numbers name other GPUs in NVML's list."""
    numbers = mask_numbers(column.cell.mask)
    if not numbers or column.cell.order != FASTEST_FIRST or not column.host.has_unlike_cards:
        return False
    in_nvml = {uuid for index, uuid in enumerate(column.host.devices("nvml")) if index in numbers}
    return in_nvml != set(column.cell.gpus)


def _about_a_survey(ledger: Ledger, series: Series, diagnosis: Diagnosis, program: str) -> Diagnosis:
    tool = "nvidia-smi" if program == "nvidia-smi" else "NVML or nvidia-smi"
    sentence = f"It read hidden GPUs through {tool}, whose list ignores the mask."
    if any(map(_numbers_mislead_nvml, series.odd)):
        sentence += f" {ORDERS_DIFFER}."
    if diagnosis.feature != COUNT:
        diagnosis = following(GPU, clear=False)
        if ledger.host.has_unlike_cards:
            sentence += " It may show only on a host with mixed GPU models, like this one."
    fix = (
        "Read only the visible GPUs, by the UUIDs that CUDA gives (nvidia-smi --id=UUID). "
        "A row's number in nvidia-smi or NVML is not a CUDA ordinal."
    )
    return diagnosis.explained(sentence, fix)


def _ordinals(series: Series, column: Column) -> set[int]:
    """Returns the ordinals on which the series' first test made a context or worked."""
    test = series.tests[0]
    uses = [*column.row(test).uses, *(use for use in column.calls if test in use.tests)]
    return {use.ordinal for use in uses if use.ordinal is not None}


def _about_the_count(ledger: Ledger, series: Series, diagnosis: Diagnosis) -> Diagnosis:
    enough = fewest_gpus_that_pass(series)
    if enough is None:
        if all(column.cell.bare for column in series.usual):  # it passes only where no GPU is hidden
            return diagnosis.explained(fix=_COUNT_WITH_CUDA)
        if series.example.has_stranded_rank:
            return diagnosis.explained(
                "Its processes have masks of their own, and one started CUDA and made no context, "
                "as happens when a rank is used as an ordinal.",
                "Ordinals start at 0 in each process's own mask. Take the rank modulo CUDA's device count.",
            )
        if all(any(_ordinals(series, each)) == (each in series.odd) for each in series.readings):
            return diagnosis.explained(
                "It fails whenever it computes on any ordinal but 0.",
                "Look for a CUDA ordinal used as a position in another list, or for something kept on device 0.",
            )
        return diagnosis
    more_gpus = f"If it is meant to need {counted(enough, 'GPU')}, give the suite `gpus: [{enough}]`"
    more_gpus += f", or mark the test with @pytest.mark.gpus({enough})." if series.tests != (COMMAND,) else "."
    too_few = f"It needs more GPUs than the plan gave it: it passes with {enough}."
    if all(_ordinals(series, column) == {enough - 1} for column in series.usual):
        sentence = f"{too_few} It always computes on ordinal {enough - 1}, and on no other."
        fix = "Do not rely on a stored or hard-coded ordinal. Choose among the devices that CUDA has now."
        return diagnosis.explained(sentence, f"{fix} {more_gpus}")
    if enough < len(ledger.host.gpus) or not ledger.may_touch(series.tests[0], "nvml"):
        return diagnosis.explained(too_few, more_gpus)
    return diagnosis.explained("It passes only when no GPU is hidden.", f"{_COUNT_WITH_CUDA} {more_gpus}")


def _takes_an_entry_for_an_ordinal(series: Series) -> bool:
    """Returns whether the numbered masks that fail are those with an entry too high to be an ordinal."""
    numbered = [
        (numbers, value) for column, value in series.readings.items() if (numbers := mask_numbers(column.cell.mask))
    ]
    return bool(numbered) and any(
        all((max(numbers[used]) >= len(numbers)) == (value not in series.normal) for numbers, value in numbered)
        for used in (slice(1), slice(None))
    )


def _about_the_form(ledger: Ledger, series: Series, diagnosis: Diagnosis) -> Diagnosis:
    host = ledger.host
    only_unmasked = all(form_of(column.cell.mask) == "unset" for column in series.odd)
    if only_unmasked and len(host.devices("cuda")) < len(host.gpus):
        counts = f"NVML lists {counted(len(host.gpus), 'GPU')} here and CUDA {len(host.devices('cuda'))}"
        sentence = f"{counts}, so their counts differ even with no mask."
        return following(COUNT, clear=False).explained(sentence, _COUNT_WITH_CUDA)
    return diagnosis.explained(fix=_ASK_CUDA)


def _about_the_device_order(ledger: Ledger, series: Series) -> Diagnosis | None:
    """Returns a diagnosis if the series' tests passed once their failing cell was put in PCI order."""
    failing = {column.origin for column in series.odd}
    reruns = (column for column in ledger.columns if column.cell.purpose == "reordered" and column.parent in failing)
    mended = next((column for column in reruns if column.row(series.tests[0]).outcome == PASSED), None)
    if mended is None or series.fact:
        return None
    sentence = (
        f"On the same GPUs it passes under {setting(mended.cell)}, so it takes the mask's numbers for NVML's. "
        "They differ only on a host with mixed GPU models."
    )
    if any(form_of(column.cell.mask) == "uuid" for column in series.odd):
        sentence += " It also fails under a mask of UUIDs, which the device order does not explain."
    fix = (
        "Look GPUs up in NVML by the UUIDs that CUDA gives, not by the mask's entries. "
        f"Until then, set {terms.ORDER}={terms.PCI_ORDER} and write the mask in numbers."
    )
    return following(GPU, clear=False).explained(sentence, fix)


def _about_chance(series: Series, diagnosis: Diagnosis) -> Diagnosis:
    if all(column.overlapped for column in series.odd) and not all(column.overlapped for column in series.usual):
        sentence = "It failed only while cells ran side by side, so they may share a file or a port."
        return diagnosis.explained(sentence, "Give the suite `serial: true`, or let each cell work in its own TMPDIR.")
    return diagnosis


def explained_diagnosis(ledger: Ledger, series: Series) -> Diagnosis:
    """Returns a series' diagnosis, with what more can be said of it."""
    diagnosis = diagnose(ledger.host, series)
    if diagnosis.kind == "flaky":
        return _about_chance(series, diagnosis)
    if diagnosis.kind == "gpu-dependent" and series.readings[series.example] == SKIPPED and not series.fact:
        diagnosis = following(GPU, clear=False)  # a bad GPU makes no test skip
    if by_order := _about_the_device_order(ledger, series):
        return by_order
    if diagnosis.kind == "axis-dependent" or not series.usual or (PASSED not in series.normal and not series.fact):
        return diagnosis
    if diagnosis.feature == FORM:
        return _about_the_form(ledger, series, diagnosis)
    if diagnosis.feature == ISOLATION and all(column.cell.isolated for column in series.odd):
        sentence = "In a container or cgroup the lists start again at 0, while the scheduler keeps the host's numbers."
        fix = "Look GPUs up by CUDA's UUIDs, not by SLURM_JOB_GPUS, NVIDIA_VISIBLE_DEVICES or a minor number."
        return diagnosis.explained(sentence, fix)
    if diagnosis.feature == MASK_ORDER and diagnosis.clear:
        fix = "CUDA numbers devices in the mask's own order. Do not sort the mask or put it in a set."
        return diagnosis.explained(fix=fix)
    if (program := _surveying_program(series)) is not None:
        return _about_a_survey(ledger, series, diagnosis, program)
    if diagnosis.feature == COUNT:
        return _about_the_count(ledger, series, diagnosis)
    if diagnosis.feature == GPU and _takes_an_entry_for_an_ordinal(series):
        fix = "CUDA's ordinals start at 0 whatever the mask says. Do not use a mask's entry as an ordinal."
        return diagnosis.explained(fix=fix)
    return diagnosis
