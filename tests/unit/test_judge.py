"""The judge, on suites whose behaviour is a function of the cell."""

import itertools
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_matrix.hosts.model import form_of, mask_numbers
from gpu_matrix.journal.results import StoredUse as Use
from gpu_matrix.judge.verdict import judge
from gpu_matrix.plan.cell import USUAL_FOLLOW_UPS
from models import diagnoses, make_host, play

EIGHT = make_host(8, egl=[6, 7, 4, 5, 2, 3, 0, 1])
topologies = st.integers(2, 8).flatmap(
    lambda n: st.builds(make_host, st.just(n), st.permutations(range(n)), st.permutations(range(n)))
)


def renders(host, cell, index, ordinal=0, test=None, pid=1):
    index = host.egl_index(cell.gpus[0]) if cell.pinned else index
    common = {"mask": cell.mask, "test": test}
    return Use("cuda", pid, cell.gpus[ordinal], ordinal=ordinal, **common), Use(
        "egl", pid, host.egl[index].uuid, **common
    )


@settings(max_examples=80)
@given(topologies, st.data())
def test_quick_tells_the_rules_apart_on_any_topology(host, data):
    def rules(choose):
        def behave(cell):
            inside = cell.host_inside(host)
            index, *ordinal = choose(cell)
            return index < len(inside.egl) and {"uses": renders(inside, cell, index, *ordinal)}

        return [rule for _, rule in diagnoses(play(host, behave))]

    fixed = data.draw(st.integers(0, len(host.gpus) - 1))
    lists_agree = [entry.uuid for entry in host.egl] == list(host.cuda[host.order])
    assert rules(lambda cell: (fixed,)) == ["fixed-index"]
    assert rules(lambda cell: (len(cell.gpus) - 1, len(cell.gpus) - 1)) == ["ordinal-as-index"]
    assert rules(lambda cell: (mask_numbers(cell.mask) or [host.egl_index(cell.gpus[0])])[:1]) == (
        [] if lists_agree else ["mask-number-as-index"]
    )
    assert rules(lambda cell: (cell.host_inside(host).egl_index(cell.gpus[0]),)) == []


@settings(max_examples=40)
@given(topologies)
def test_quick_names_what_a_failure_follows_on_any_topology(host):
    def numbers(cell):
        return mask_numbers(cell.mask) or []

    assert diagnoses(play(host, lambda cell: form_of(cell.mask) != "uuid")) == [("mask-dependent", "form")]
    assert diagnoses(play(host, lambda cell: cell.mask is None)) == [("mask-dependent", "form")]
    assert diagnoses(play(host, lambda cell: numbers(cell) == sorted(numbers(cell)))) == [("mask-dependent", "order")]
    assert diagnoses(play(host, lambda cell: len(cell.gpus) == len(host.gpus))) == [("mask-dependent", "count")]
    assert diagnoses(play(host, lambda cell: len(cell.gpus) > 1)) == [("mask-dependent", "count")]
    assert diagnoses(play(host, lambda cell: (numbers(cell) or [0])[0] < len(cell.gpus))) == [("mask-dependent", "gpu")]


def test_the_rule_is_null_while_several_fit():
    run = play(EIGHT, lambda cell: {"uses": renders(EIGHT, cell, 5)}, masks=["5"])
    assert diagnoses(run) == [("graphics-on-hidden-gpu", None)]
    assert {cell.mask for cell in run.cells.values()} == {"5"}


def test_a_split_is_a_finding_of_its_own_only_when_nothing_is_hidden():
    run = play(EIGHT, lambda cell: {"uses": renders(EIGHT, cell, 0)}, masks=["1,6"])
    assert diagnoses(run) == [("graphics-cuda-split", "fixed-index")]


@pytest.mark.parametrize("strategy", ["quick", "cover"])
@pytest.mark.parametrize("used", [slice(1), slice(None)], ids=["device 0", "every device"])
@pytest.mark.parametrize("number", [1, 6])
def test_a_bad_gpu_is_not_an_ordering_fault(strategy, used, number):
    run = play(EIGHT, lambda cell: EIGHT.allocation[number] not in cell.gpus[used], strategy=strategy)
    assert diagnoses(run) == [("gpu-dependent", None)]
    assert f"GPU {number}" in judge(run).findings[0].explanation[0]


def test_code_that_works_only_on_gpu_0_is_not_seven_bad_gpus():
    run = play(EIGHT, lambda cell: cell.gpus[0] == EIGHT.allocation[0], strategy="cover")
    assert diagnoses(run) == [("mask-dependent", "gpu")]


def test_a_failure_everywhere_needs_no_follow_up():
    run = play(EIGHT, lambda cell: False)
    assert diagnoses(run) == [("always-fails", None)]
    assert not any(cell.follow_up for cell in run.cells.values())


def test_a_coin_is_rarely_taken_for_a_mask_fault():
    runs = [play(EIGHT, lambda cell, coin=coin: coin.random() < 0.5) for coin in map(random.Random, range(300))]
    assert sum(kind in ("mask-dependent", "gpu-dependent") for run in runs for kind, _ in diagnoses(run)) <= 3
    assert all(sum(cell.follow_up for cell in run.cells.values()) <= USUAL_FOLLOW_UPS for run in runs)


@pytest.mark.parametrize("unlucky", range(6))
def test_one_failure_that_does_not_repeat_is_flaky(unlucky):
    turns = itertools.count()
    assert diagnoses(play(EIGHT, lambda cell: next(turns) != unlucky)) == [("flaky", None)]


def test_each_cause_is_one_finding_even_where_they_share_cells():
    def behave(cell):
        uses = renders(EIGHT, cell, 0, test="gl")
        passed = {
            "gl": uses[0].uuid == uses[1].uuid,
            "broken": False,
            "parser": form_of(cell.mask) != "uuid",
            "fine": True,
        }
        passed["gl too"] = passed["gl"]
        return {
            "status": "failed",
            "uses": uses,
            "tests": {test: "passed" if ok else "failed" for test, ok in passed.items()},
        }

    assert [(each.kind, each.tests) for each in judge(play(EIGHT, behave)).findings] == [
        ("graphics-on-hidden-gpu", ["gl", "gl too"]),
        ("mask-dependent", ["parser"]),
        ("always-fails", ["broken"]),
    ]


def test_two_rules_in_one_suite_are_two_findings():
    def behave(cell):
        number = (mask_numbers(cell.mask) or [EIGHT.egl_index(cell.gpus[0])])[0]
        return {"uses": renders(EIGHT, cell, 0, test="a") + renders(EIGHT, cell, number, test="b", pid=2)}

    assert {(each.rule, *each.tests) for each in judge(play(EIGHT, behave)).findings} == {
        ("fixed-index", "a"),
        ("mask-number-as-index", "b"),
    }


def test_one_rule_across_tests_that_each_use_one_ordinal_is_one_finding():
    def behave(cell):
        ordinals = range(min(len(cell.gpus), 2))
        return {"uses": sum((renders(EIGHT, cell, n, n, test=f"t[{n}]", pid=n) for n in ordinals), ())}

    assert diagnoses(play(EIGHT, behave)) == [("graphics-on-hidden-gpu", "ordinal-as-index")]


def test_two_libraries_get_a_finding_and_a_fix_each():
    def behave(cell):
        names = ("pyglet", "moderngl")
        return {"uses": tuple(replace(renders(EIGHT, cell, 0, test=name)[1], library=name) for name in names)}

    assert [each.fix.split()[0] for each in judge(play(EIGHT, behave)).findings] == ["pyglet", "moderngl"]


def test_code_that_is_right_for_numbers_and_falls_back_for_uuids_is_exposed():
    agreeing = make_host(8)
    run = play(agreeing, lambda cell: {"uses": renders(agreeing, cell, (mask_numbers(cell.mask) or [0])[0])})
    assert diagnoses(run) == [("graphics-on-hidden-gpu", None)]


def test_failing_to_parse_a_uuid_is_the_same_cause_as_using_the_number():
    def behave(cell):
        numbers = mask_numbers(cell.mask or "0")
        return {"uses": renders(EIGHT, cell, numbers[0])} if numbers else False

    assert diagnoses(play(EIGHT, behave)) == [("graphics-on-hidden-gpu", "mask-number-as-index")]


AXES = {"axes": {"NOISE": ["1", "2"], "MODE": ["a", "b"]}}


def test_an_outcome_names_the_one_axis_that_it_follows():
    assert diagnoses(play(EIGHT, lambda cell: cell.axes["MODE"] == "a", **AXES)) == [("axis-dependent", "MODE")]


def test_a_fact_names_its_axis_and_shows_both_values():
    [finding] = judge(
        play(EIGHT, lambda cell: {"facts": {"lanes": cell.axes["MODE"] * 2}}, same=["lanes"], **AXES)
    ).findings
    assert finding.axis == "MODE"
    assert finding.values == {"a": {"lanes": "aa"}, "b": {"lanes": "bb"}}


def test_a_missing_fact_is_never_the_same():
    sometimes = play(
        EIGHT, lambda cell: {"facts": {"lanes": "x"} if cell.axes["MODE"] == "b" else {}}, same=["lanes"], **AXES
    )
    assert diagnoses(sometimes) == [("axis-dependent", "MODE")]
    [unchecked] = judge(play(EIGHT, lambda cell: True, same=["lanes"])).unchecked
    assert "no cell stated the fact 'lanes'" in unchecked.reason


def test_a_number_outside_its_tolerance_is_measured_again():
    def speeds(speed):
        return diagnoses(
            play(
                EIGHT,
                lambda cell: {"facts": {"speed": str(speed(cell))}},
                same=[{"fact": "speed", "tolerance": 0.2}],
                **AXES,
            )
        )

    jitter = random.Random(0)
    turns = itertools.count()
    assert speeds(lambda cell: jitter.uniform(90, 100)) == []
    assert speeds(lambda cell: {3: 10, 9: 900}.get(next(turns), 100)) == []
    assert speeds(lambda cell: jitter.uniform(90, 100) if cell.axes["MODE"] == "a" else 1) == [
        ("axis-dependent", "MODE")
    ]


@pytest.mark.parametrize(
    ("entries", "accepted", "stale"),
    [
        ([{"kind": "graphics-on-hidden-gpu"}], [True], 0),
        ([{"rule": "fixed-index"}], [True], 0),
        ([{"test": "test_a"}, {"test": "t.py::test_b[1]"}], [True], 0),
        ([{"test": "t.py"}], [True], 0),
        ([{"test": "*test_?*"}], [True], 0),
        ([{"test": "test_a"}], [True, False], 0),
        ([{"test": "test"}], [False], 1),
        ([{"kind": "graphics-on-hidden-gpu", "rule": "ordinal-as-index"}], [False], 1),
        ([{"kind": "flaky"}, {"axis": "form"}], [False], 2),
    ],
)
def test_known(entries, accepted, stale):
    def behave(cell):
        return {"uses": renders(EIGHT, cell, 0, test="t.py::test_a") + renders(EIGHT, cell, 0, test="t.py::test_b[1]")}

    verdict = judge(play(EIGHT, behave, known=[entry | {"reason": "why"} for entry in entries]))
    assert [finding.accepted for finding in verdict.findings] == accepted
    assert sum("no longer matches" in note for note in verdict.notes) == stale


def test_a_known_finding_does_not_hide_a_failure_that_shares_its_cells():
    def behave(cell):
        return {"status": "failed" if form_of(cell.mask) == "uuid" else "passed", "uses": renders(EIGHT, cell, 0)}

    findings = judge(play(EIGHT, behave, known=[{"kind": "graphics-on-hidden-gpu", "reason": "why"}])).findings
    assert [(each.axis, each.accepted) for each in findings] == [(None, True), ("form", False)]


def test_an_expected_finding_must_appear_only_where_the_host_can_expose_it():
    assert "did not appear" in judge(play(EIGHT, lambda cell: True, expect="graphics-on-hidden-gpu")).problems[0]
    assert judge(play(make_host(1), lambda cell: True, expect="graphics-on-hidden-gpu")).problems == []
