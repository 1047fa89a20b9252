"""Puts a series and its diagnosis into words."""

import re
from collections.abc import Iterator, Sequence

from gpu_matrix.hosts.model import form_of
from gpu_matrix.judge.dependence.diagnosis import Diagnosis, nearest_usual
from gpu_matrix.judge.dependence.facts import MISSING
from gpu_matrix.judge.dependence.series import (
    FAILED,
    FORM,
    GPU,
    NOT_RUN,
    PASSED,
    SKIPPED,
    Series,
    differences,
    value_of,
)
from gpu_matrix.judge.finding import MOST_TESTS_TO_REPRODUCE, Finding
from gpu_matrix.judge.follow_ups import can_run_alone
from gpu_matrix.judge.ledger.model import COMMAND, Column, Ledger
from gpu_matrix.judge.phrases import setting, subject
from gpu_matrix.others.output import LONGEST_QUOTE
from gpu_matrix.vocabulary.kinds import KINDS
from gpu_matrix.vocabulary.wording import counted

MOST_VALUES = 12
MOST_CONTRASTS = 50
MOST_QUOTES = 3
_FOLLOWS = {
    "form": "the form of the mask",
    "order": "the mask's order",
    "count": "how many GPUs are visible",
    "gpu": "which GPU the mask names",
    "isolation": "whether the GPUs are renumbered, as in a container",
}
_VALUES = re.compile(r"(GPU|MIG)-[-0-9a-f]+|0x[0-9a-f]+|\d+")
"""What differs from cell to cell in one and the same message."""
_VERBS = {PASSED: "passes", FAILED: "fails", SKIPPED: "is skipped", NOT_RUN: "does not run"}
_ABRUPT_VERBS = {"crashed": "crashes", "timed-out": "hangs"}


def _does(series: Series, column: Column) -> str:
    if series.fact:
        return f"is {column.facts.get(series.fact.fact, MISSING)}"
    row = column.row(series.tests[0])
    if row.outcome == "xfailed":
        return "fails, which its xfail mark hides,"
    return _ABRUPT_VERBS.get(str(row.failure), _VERBS[series.readings[column]])


def _contrast(ledger: Ledger, series: Series, diagnosis: Diagnosis) -> tuple[Column, Column | None]:
    """Returns an odd cell and a normal one, which differ in the diagnosed feature alone if any two do."""
    for odd in sorted(series.odd, key=lambda column: column.simplicity)[:MOST_CONTRASTS]:
        for usual in series.usual:
            if differences(ledger.host, odd.cell, usual.cell) == {diagnosis.feature}:
                return odd, usual
    return series.example, nearest_usual(ledger.host, series)


def _what_it_follows(ledger: Ledger, series: Series, diagnosis: Diagnosis) -> str:
    if diagnosis.kind == "gpu-dependent":
        return f"the GPU, not the mask: {', '.join(map(ledger.host.label, diagnosis.bad_gpus))}"
    if diagnosis.kind == "axis-dependent":
        return str(diagnosis.axis)
    one_side_is_unset = any(all(column.cell.mask is None for column in side) for side in (series.odd, series.usual))
    if diagnosis.feature == FORM and one_side_is_unset:
        return "whether a mask is set"
    return _FOLLOWS.get(diagnosis.axis or "", "the mask")


def account_of(ledger: Ledger, series: Series, diagnosis: Diagnosis) -> tuple[object, ...]:
    """Returns all that a finding says of every one of its tests. Series that differ in it cannot share a finding."""
    if ledger.journal_format == 1:  # that release made one finding of all the failures of one kind and axis
        return diagnosis.kind, diagnosis.axis
    account = diagnosis.kind, diagnosis.axis, series.tests == (COMMAND,), diagnosis.sentence, diagnosis.fix
    if KINDS[diagnosis.kind].evidence == "no-mask":
        return account
    return *account, _what_it_follows(ledger, series, diagnosis), bool(series.untested)


def _everywhere(ledger: Ledger, series: Series, who: str) -> Iterator[str]:
    does = _does(series, series.example)
    # It counts those too in which a wrong use was taken to explain the failure.
    count = len({each.origin for each in ledger.planned if each.row(series.tests[0]).failed} or series.odd)
    if series.untested:
        yield f"{who} {does} in the {counted(count, 'cell')} that ran it."
        yield (
            f"It went untested in {counted(len(series.untested), 'other')}, "
            f"such as under {setting(series.untested[0].cell)}, so it may or may not depend on the mask."
        )
        return
    yield f"{who} {does} in every cell that ran it ({count})."
    if not ledger.host.control_sees_every_gpu:
        yield (
            "Your own mask hides GPUs even from the control, so a fault in counting them cannot be told from "
            "a plain failure."
        )


def _by_chance(series: Series, who: str) -> str:
    first_under: dict[object, Column] = {}
    for column, value in series.readings.items():
        first = first_under.setdefault(column.conditions, column)
        if series.readings[first] != value:
            again = _does(series, column)
            if len(column.company) < len(first.company):
                again += ", without the suite's other tests,"
            return f"{who} {_does(series, first)} and then {again} under the same {setting(first.cell)}."
    raise ValueError("a flaky series has two values under the same conditions")


def _said(series: Series, column: Column, test: str) -> str:
    message = column.why_uncollected(series.files) or column.row(test).message
    return message.strip().partition("\n")[0][:LONGEST_QUOTE]


def _quotes(all_series: Sequence[Series], example: Column, diagnosis: Diagnosis) -> Iterator[str]:
    """Quotes the tests, each by name if they fail in different words."""
    series = all_series[0]
    said = _said(series, example, series.tests[0])
    by_words: dict[str, tuple[str, str]] = {}
    for each in all_series:
        for test in each.tests:
            its_words = _said(each, example if example in each.odd else each.example, test)
            by_words.setdefault(_VALUES.sub("", its_words), (test, its_words))
    if len(by_words) > 1:
        yield from (f"{test or 'It'} said: {words}" for test, words in list(by_words.values())[:MOST_QUOTES])
    elif said:
        yield f"It said: {said}"
    # A planned cell that fails in other words under another spelling may show a second fault.
    for column in series.odd if diagnosis.kind != "flaky" else ():
        if column.is_planned and form_of(column.cell.mask) != form_of(example.cell.mask):
            other = _said(series, column, series.tests[0])
            if other and _VALUES.sub("", other) != _VALUES.sub("", said):
                yield f"Under {setting(column.cell)} it said: {other}"
                return


def _sentences(ledger: Ledger, all_series: Sequence[Series], diagnosis: Diagnosis, who: str) -> Iterator[str]:
    series = all_series[0]
    odd, usual = _contrast(ledger, series, diagnosis)
    if diagnosis.kind == "flaky":
        yield _by_chance(series, who)
    elif usual is None:
        yield from _everywhere(ledger, series, who)
    else:
        yield f"{who} depends on {_what_it_follows(ledger, series, diagnosis)}."
        does, usually_does = (f"{_does(series, column)} under {setting(column.cell)}" for column in (odd, usual))
        yield f"It {does}, and {usually_does}."
    if diagnosis.sentence:
        yield diagnosis.sentence
    if series.tests[0] in ledger.needing_others:
        yield "It behaves differently when it runs without the suite's other tests."
    if not series.fact:
        yield from _quotes(all_series, odd, diagnosis)


def _values(ledger: Ledger, series: Series, diagnosis: Diagnosis) -> dict[str, dict[str, str]]:
    feature = diagnosis.feature
    if feature is None or feature == GPU or not (diagnosis.clear or diagnosis.kind == "axis-dependent"):
        return {}
    values: dict[str, dict[str, str]] = {}
    for column in sorted(series.readings, key=lambda column: column.cell.mask != series.example.cell.mask):
        shown = {"outcome": series.readings[column]}
        if series.fact:
            shown = {series.fact.fact: column.facts.get(series.fact.fact, MISSING)}
        shown.update(list(column.facts.items())[:MOST_VALUES])
        heading = value_of(feature, ledger.host, column.cell)
        values.setdefault("(unset)" if heading is None else str(heading), shown)
    return dict(list(values.items())[:MOST_VALUES])


def cells_of(series: Series) -> list[str]:
    """Returns the planned cells with an odd reading, or the follow-ups if only they have one."""
    odd = [column.origin if column.cell.corrected else column for column in [series.example, *series.odd]]
    return list(dict.fromkeys(column.id_in_findings for column in [each for each in odd if each.is_planned] or odd))


def _cells_that_show(ledger: Ledger, all_series: Sequence[Series]) -> list[str]:
    """Returns an odd cell and a normal one for each series, with as few as will do."""
    columns: list[Column] = []
    for series in all_series:
        if set(columns).isdisjoint(series.odd):
            columns.append(series.example)
        usual = nearest_usual(ledger.host, series)
        if usual and usual.is_planned and set(columns).isdisjoint(series.usual):
            columns.append(usual)
    return list(dict.fromkeys(column.origin.cell.id for column in columns))


def finding_of_series(
    ledger: Ledger, all_series: Sequence[Series], diagnosis: Diagnosis, known_reason: str | None
) -> Finding:
    """Returns series that have the same account as one finding, with the first as its example."""
    series = all_series[0]
    tests = [test for each in all_series for test in each.tests if test != COMMAND]
    who = f"The fact {series.fact.fact}" if series.fact else subject(tests, "The command")
    fix = diagnosis.fix
    # One cell alone, as when the control timed out, does not show that no mask causes it.
    was_compared = diagnosis.kind == "flaky" or len({column.conditions for column in series.odd}) > 1
    if KINDS[diagnosis.kind].evidence == "no-mask" and was_compared and not known_reason and not fix:
        fix = "No mask causes this. Fix it as you would without gpu-matrix, or accept it."
    return Finding(
        diagnosis.kind,
        ledger.policy.name,
        tests,
        list(dict.fromkeys(cell for each in all_series for cell in cells_of(each))),
        _cells_that_show(ledger, all_series[:MOST_TESTS_TO_REPRODUCE]),
        list(_sentences(ledger, all_series, diagnosis, who)),
        axis=diagnosis.axis,
        fix=fix,
        site=None if series.fact else series.example.row(series.tests[0]).site,
        values=_values(ledger, series, diagnosis),
        shows_alone=all(can_run_alone(ledger, each.tests) for each in all_series),
        known_reason=known_reason,
    )
