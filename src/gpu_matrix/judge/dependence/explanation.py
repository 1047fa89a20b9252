"""Puts a series and its diagnosis into words."""

import re
from collections.abc import Sequence

from gpu_matrix.hosts.model import form_of
from gpu_matrix.journal.results import WHOLE_CELL
from gpu_matrix.judge.dependence.advice import WITHOUT_A_MASK, Advice, how_to_accept
from gpu_matrix.judge.dependence.diagnosis import Diagnosis, nearest_usual
from gpu_matrix.judge.dependence.facts import MISSING
from gpu_matrix.judge.dependence.features import FORM, GPU, differences, value_of
from gpu_matrix.judge.dependence.requests import shows_alone
from gpu_matrix.judge.dependence.series import FAILED, NOT_RUN, PASSED, SKIPPED, Series
from gpu_matrix.judge.finding import MOST_TESTS_TO_REPRODUCE, Finding
from gpu_matrix.judge.model import CellResult, SuiteRun, simplicity
from gpu_matrix.judge.phrases import setting, subject
from gpu_matrix.vocabulary.wording import counted

MOST_VALUES = 12
MOST_CONTRASTS = 50
LONGEST_QUOTE = 300
_FOLLOWS = {
    "form": "how the mask is spelled",
    "order": "the mask's order",
    "count": "how many GPUs are visible",
    "gpu": "which GPU the mask names",
    "isolation": "whether the GPUs are renumbered, as in a container",
}
_VALUES = re.compile(r"(GPU|MIG)-[-0-9a-f]+|0x[0-9a-f]+|\d+")
"""What differs from cell to cell in one and the same message."""
_VERBS = {PASSED: "passes", FAILED: "fails", SKIPPED: "is skipped", NOT_RUN: "does not run"}
_ABRUPT_VERBS = {"crashed": "crashes", "timed-out": "hangs"}


def _does(series: Series, ran: CellResult) -> str:
    result = ran.result
    if series.fact:
        return f"is {result.facts.get(series.fact.fact, MISSING)}"
    value = series.value_in(ran)
    # The cell's own reason is given to what was running when it ended.
    if value == FAILED and result.messages.get(series.tests[0], result.reason) == result.reason:
        return _ABRUPT_VERBS.get(result.status, "fails")
    return _VERBS[value]


def _contrast(suite: SuiteRun, series: Series, diagnosis: Diagnosis) -> tuple[CellResult, CellResult | None]:
    """Returns an odd cell and a normal one, which differ in the diagnosed feature alone if any two do."""
    for odd in sorted(series.odd, key=lambda ran: simplicity(ran.cell))[:MOST_CONTRASTS]:
        for usual in series.usual:
            if differences(suite.host, odd.cell, usual.cell) == {diagnosis.feature}:
                return odd, usual
    return series.example, nearest_usual(suite.host, series)


def _what_it_follows(suite: SuiteRun, series: Series, diagnosis: Diagnosis) -> str:
    if diagnosis.kind == "gpu-dependent":
        return f"the GPU, not the mask: {', '.join(map(suite.host.label, diagnosis.bad_gpus))}"
    if diagnosis.kind == "axis-dependent":
        return str(diagnosis.axis)
    one_side_is_unset = any(all(ran.cell.mask is None for ran in side) for side in (series.odd, series.usual))
    if diagnosis.feature == FORM and one_side_is_unset:
        return "whether a mask is set"
    return _FOLLOWS.get(diagnosis.axis or "", "the mask")


def account_of(suite: SuiteRun, series: Series, advice: Advice) -> tuple[object, ...]:
    """Returns all that a finding says of every one of its tests. Series that differ in it cannot share a finding."""
    if advice.diagnosis.kind in WITHOUT_A_MASK:
        return ()
    return _what_it_follows(suite, series, advice.diagnosis), bool(series.untested), advice.sentence, advice.fix


def _count_of_odd_cells(suite: SuiteRun, series: Series) -> int:
    """Counts planned cells if any is odd, with those in which a wrong use was taken to explain the failure."""
    odd = set(series.odd)
    planned = [ran for ran in suite.planned if ran in odd or not set(ran.result.failures).isdisjoint(series.tests)]
    return len(planned or odd)


def _everywhere(suite: SuiteRun, series: Series, who: str) -> list[str]:
    does = _does(series, series.example)
    count = _count_of_odd_cells(suite, series)
    if series.untested:
        return [
            f"{who} {does} in the {counted(count, 'cell')} that ran it.",
            f"It went untested in {counted(len(series.untested), 'other')}, "
            f"such as under {setting(series.untested[0].cell)}, so it may or may not depend on the mask.",
        ]
    sentences = [f"{who} {does} in every cell that ran it ({count})."]
    if not suite.host.control_sees_every_gpu:
        sentences.append(
            "Your own mask hides GPUs even from the control, so a fault in counting them cannot be told from "
            "a plain failure."
        )
    return sentences


def _by_chance(series: Series, who: str) -> str:
    first_under: dict[object, CellResult] = {}
    for ran, value in series.readings:
        first = first_under.setdefault(ran.conditions, ran)
        if series.value_in(first) != value:
            again = _does(series, ran)
            if ran.cell.tests and not first.cell.tests:
                again += ", without the suite's other tests,"
            return f"{who} {_does(series, first)} and then {again} under the same {setting(first.cell)}."
    raise ValueError("a flaky series has two values under the same conditions")


def _what_it_said(series: Series, ran: CellResult) -> str:
    if series.fact:
        return ""
    result = ran.result
    test = series.tests[0]
    message = result.messages.get(test) or result.why_skipped(test) or result.reason
    return message.strip().partition("\n")[0][:LONGEST_QUOTE]


def _what_another_spelling_said(series: Series, example: CellResult) -> list[str]:
    """Quotes a planned cell that fails in other words under another spelling, which may be a second fault."""
    words = _VALUES.sub("", _what_it_said(series, example))
    for ran in series.odd:
        if ran.cell.follow_up or form_of(ran.cell.mask) == form_of(example.cell.mask):
            continue
        said = _what_it_said(series, ran)
        if said and _VALUES.sub("", said) != words:
            return [f"Under {setting(ran.cell)} it said: {said}"]
    return []


def _sentences(suite: SuiteRun, series: Series, advice: Advice, who: str) -> list[str]:
    odd, usual = _contrast(suite, series, advice.diagnosis)
    if advice.diagnosis.kind == "flaky":
        sentences = [_by_chance(series, who)]
    elif usual is None:
        sentences = _everywhere(suite, series, who)
    else:
        sentences = [
            f"{who} depends on {_what_it_follows(suite, series, advice.diagnosis)}.",
            f"It {_does(series, odd)} under {setting(odd.cell)}, "
            f"and {_does(series, usual)} under {setting(usual.cell)}.",
        ]
    if advice.sentence:
        sentences.append(advice.sentence)
    if series.needs_neighbours:
        sentences.append("It behaves differently when it runs without the suite's other tests.")
    if said := _what_it_said(series, odd):
        sentences.append(f"It said: {said}")
    if advice.diagnosis.kind != "flaky":
        sentences += _what_another_spelling_said(series, odd)
    return sentences


def _side_by_side(suite: SuiteRun, series: Series, diagnosis: Diagnosis) -> dict[str, dict[str, str]]:
    feature = diagnosis.feature
    if feature is None or feature == GPU or not (diagnosis.clear or diagnosis.kind == "axis-dependent"):
        return {}
    values: dict[str, dict[str, str]] = {}
    example_mask = series.example.cell.mask
    for ran, value in sorted(series.readings, key=lambda reading: reading.ran.cell.mask != example_mask):
        facts = ran.result.facts
        row = {series.fact.fact: facts.get(series.fact.fact, MISSING)} if series.fact else {"outcome": value}
        row.update(list(facts.items())[:MOST_VALUES])
        heading = value_of(feature, suite.host, ran.cell)
        values.setdefault("(unset)" if heading is None else str(heading), row)
    return dict(list(values.items())[:MOST_VALUES])


def cells_of(suite: SuiteRun, series: Series) -> list[str]:
    """Returns the planned cells with an odd reading, or the follow-ups if only they have one."""
    odd = [suite.first_of_its_kind(ran) if ran.cell.corrected else ran for ran in [series.example, *series.odd]]
    planned = [ran for ran in odd if not ran.cell.follow_up]
    return list(dict.fromkeys(ran.cell.id for ran in planned or odd))


def _cells_that_show(suite: SuiteRun, alike: Sequence[Series]) -> list[str]:
    """Returns an odd cell and a normal one for each series, with as few as will do."""
    cells: list[CellResult] = []
    for series in alike:
        if set(cells).isdisjoint(series.odd):
            cells.append(series.example)
        usual = nearest_usual(suite.host, series)
        if usual and not usual.cell.follow_up and set(cells).isdisjoint(series.usual):
            cells.append(usual)
    return list(dict.fromkeys(suite.first_of_its_kind(ran).cell.id for ran in cells))


def finding_of(suite: SuiteRun, alike: Sequence[Series], advice: Advice, known_reason: str | None) -> Finding:
    """Returns series that have the same account as one finding, with the first as its example."""
    series = alike[0]
    diagnosis = advice.diagnosis
    tests = [test for each in alike for test in each.tests if test != WHOLE_CELL]
    who = f"The fact {series.fact.fact}" if series.fact else subject(tests, "The command")
    fix = advice.fix
    # One cell alone, as when the control timed out, does not show that no mask causes it.
    was_compared = diagnosis.kind == "flaky" or len({ran.conditions for ran in series.odd}) > 1
    if diagnosis.kind in WITHOUT_A_MASK and was_compared and not known_reason:
        fix = how_to_accept(diagnosis.kind, tests)
    return Finding(
        diagnosis.kind,
        suite.policy.name,
        tests,
        list(dict.fromkeys(cell for each in alike for cell in cells_of(suite, each))),
        _cells_that_show(suite, alike[:MOST_TESTS_TO_REPRODUCE]),
        _sentences(suite, series, advice, who),
        axis=diagnosis.axis,
        fix=fix,
        values=_side_by_side(suite, series, diagnosis),
        shows_alone=all(map(shows_alone, alike)),
        known_reason=known_reason,
    )
