"""Tells whether a failure comes of taking CUDA's order for PCI order, by running one cell under the other order.

A program that reads every GPU and then picks rows by the mask's numbers makes no wrong read, so only this shows it.
"""

from collections.abc import Iterator
from dataclasses import replace

from gpu_matrix.hosts.model import form_of
from gpu_matrix.journal.results import WHOLE_CELL
from gpu_matrix.judge.dependence.diagnosis import Diagnosis
from gpu_matrix.judge.dependence.features import COUNT, GPU
from gpu_matrix.judge.dependence.series import Series
from gpu_matrix.judge.model import CellResult, SuiteRun
from gpu_matrix.judge.phrases import setting
from gpu_matrix.plan.cell import Cell, CellMaker
from gpu_matrix.vocabulary.terms import FASTEST_FIRST, ORDER, ORDERS

_PCI_ORDER = ORDERS[1]
ORDER_FIX = (
    "Look GPUs up in NVML by the UUIDs that CUDA gives, not by the mask's entries. "
    f"Until then, set {ORDER}={_PCI_ORDER} and write the mask in numbers."
)


def _numbered_failures(suite: SuiteRun, series: Series) -> Iterator[CellResult]:
    host = suite.host
    for ran in series.odd:
        cell = ran.cell
        if cell.follow_up or cell.bare or cell.isolated or form_of(cell.mask) != "index":
            continue
        if cell.order != FASTEST_FIRST or ORDER in cell.axes:
            continue
        numbers = host.numbers(cell.gpus, _PCI_ORDER)
        # Numbers that are also ordinals would let code pass that takes a mask's entry for one.
        if numbers != host.numbers(cell.gpus, FASTEST_FIRST) and numbers[0] >= len(numbers):
            yield ran


def reordered_cells(suite: SuiteRun, series: Series, diagnosis: Diagnosis) -> list[Cell]:
    """Returns a failing cell's GPUs under PCI order, if that order could be what the series follows."""
    if suite.policy.listed or not series.tests or diagnosis.feature not in (COUNT, GPU, None):
        return []
    failing = next(_numbered_failures(suite, series), None)
    if failing is None or not suite.may_call_nvml(series.tests[0]):
        return []
    maker = CellMaker(suite.host, suite.policy, {**failing.cell.axes, ORDER: _PCI_ORDER})
    cell = maker.masked(failing.cell.gpus, "index", f"only {ORDER} changes")
    return [replace(cell, purpose="reordered", parent=failing.cell.id)]


def _passes(ran: CellResult, test: str) -> bool:
    if test == WHOLE_CELL:
        return ran.result.status == "passed" and not ran.cell.tests
    return ran.result.tests.get(test) == "passed"


def evidence_of_an_order_fault(suite: SuiteRun, series: Series) -> str | None:
    """Returns it in words, if the series' tests passed once their failing cell was put in PCI order."""
    failing = {ran.cell.id for ran in series.odd}
    reruns = [ran for ran in suite.cells if ran.cell.purpose == "reordered" and ran.cell.parent in failing]
    mended = next((ran for ran in reruns if series.tests and _passes(ran, series.tests[0])), None)
    if mended is None:
        return None
    sentence = (
        f"On the same GPUs it passes under {setting(mended.cell)}, so it takes the mask's numbers for NVML's. "
        "They differ only on a host with unlike cards."
    )
    if any(form_of(ran.cell.mask) == "uuid" for ran in series.odd):
        sentence += " It also fails under a mask of UUIDs, which no order explains."
    return sentence
