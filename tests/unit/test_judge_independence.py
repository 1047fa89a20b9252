"""Findings do not hide each other."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_matrix.hosts.model import form_of, mask_numbers
from gpu_matrix.journal import events
from gpu_matrix.journal.observation import Ending
from gpu_matrix.judge.verdict import judge
from models import make_host
from scripted import play_suite, summary, verdict_of

EIGHT = make_host(8, egl=[6, 7, 4, 5, 2, 3, 0, 1])
PAIR = make_host(2, egl=[1, 0])


def sound(turn):
    turn.compute()
    turn.render()
    turn.read()


def surveys(turn):
    turn.compute()
    turn.survey()


def red(turn):
    raise AssertionError


def coin(seed):
    def toss(turn):
        assert random.Random(f"{seed} {turn.attempt}").random() > 0.3

    return toss


def default_device(turn):
    turn.compute()
    assert turn.render(0)


def reads_gpu_0(turn):
    turn.compute()
    turn.read(0)


def reads_by_number(turn):
    turn.compute()
    turn.read(
        None if form_of(turn.mask) != "index" else (mask_numbers(turn.mask)[0] + 1) % len(turn.host.gpus), "Clock"
    )


def parses_integers(turn):
    assert form_of(turn.mask) != "uuid"


def sorts_the_mask(turn):
    numbers = mask_numbers(turn.mask) or []
    assert numbers == sorted(numbers)


FAULTS = [default_device, reads_gpu_0, parses_integers, sorts_the_mask]
BYSTANDERS = st.sampled_from([sound, surveys, red]) | st.integers(0, 1000).map(coin)


def findings_of(test, verdict):
    found = [each for each in verdict.findings if test in each.tests]
    return [
        (each.kind, each.rule, each.axis, each.tests, each.cells, each.explanation, each.accepted) for each in found
    ]


@settings(max_examples=40)
@given(
    st.sampled_from([EIGHT, PAIR]),
    st.sampled_from(FAULTS),
    st.lists(BYSTANDERS, max_size=2),
    st.lists(st.sampled_from([*FAULTS, reads_by_number, red]), max_size=1),
    st.randoms(),
)
def test_adding_sound_failing_flaky_or_known_tests_changes_no_other_finding(host, fault, bystanders, known, order):
    alone = findings_of("t.py::fault", verdict_of(host, {"t.py::fault": fault, "t.py::idle": lambda turn: None}))
    tests = [("t.py::fault", fault), ("t.py::idle", lambda turn: None)]
    tests += [(f"t.py::other_{n}", each) for n, each in enumerate(bystanders)]
    tests += [("t.py::old", each) for each in known]
    order.shuffle(tests)
    verdict = verdict_of(host, dict(tests), known=[{"test": "old", "reason": "why"}])
    assert len(alone) == 1
    assert findings_of("t.py::fault", verdict) == alone


def test_a_sound_test_does_not_hide_a_split():
    def splits(turn):
        turn.compute(0)
        turn.render(EIGHT.egl_index(turn.cell.gpus[-1]))

    verdict = verdict_of(EIGHT, {"sound": sound, "splits": splits}, masks=["1,6"])
    assert summary(verdict) == [("graphics-cuda-split", "fixed-index", "splits")]


@pytest.mark.parametrize("calls_cuda", [True, False])
def test_a_test_that_shares_anothers_cuda_context_is_split_only_if_it_calls_cuda(calls_cuda):
    def later(turn):
        if calls_cuda:
            turn.note(events.Touch, what="cuda")
        turn.render(EIGHT.egl_index(turn.cell.gpus[-1]))

    verdict = verdict_of(EIGHT, {"first": sound, "later": later}, masks=["1,6"])
    assert [each.tests for each in verdict.findings] == ([["later"]] if calls_cuda else [])


def test_on_two_gpus_a_sound_process_and_a_faulty_one_are_no_survey():
    def two_monitors(turn):
        turn.read(0)
        turn.pid = 2
        turn.read()

    assert summary(verdict_of(PAIR, {"t": two_monitors}))[0][0] == "nvml-on-hidden-gpu"


def test_a_survey_of_one_property_excuses_no_wrong_read_of_another():
    def both(turn):
        turn.survey("CudaComputeCapability")
        reads_gpu_0(turn)

    assert summary(verdict_of(EIGHT, {"t": both})) == [("nvml-on-hidden-gpu", "fixed-index", "t")]


def test_a_survey_with_one_gpu_for_each_case_of_a_test_is_sound():
    def case(index):
        return lambda turn: [turn.compute(), turn.read(index % len(turn.host.gpus))]

    verdict = verdict_of(EIGHT, {f"t[{index}]": case(index) for index in range(8)})
    assert verdict.findings == []
    assert "read hidden GPUs too" in " ".join(verdict.notes)


def test_an_unrelated_failure_is_not_listed_under_a_graphics_finding():
    verdict = verdict_of(EIGHT, {"gl": default_device, "red": red})
    assert summary(verdict) == [("graphics-on-hidden-gpu", "fixed-index", "gl"), ("always-fails", None, "red")]
    assert verdict.findings[0].explanation[-1].endswith("it passes.")


def test_a_test_that_fails_through_anothers_context_belongs_to_its_finding():
    def draws(turn):
        turn.note(events.Touch, what="graphics")
        assert turn.cell.pinned or turn.cell.gpus[0] == turn.host.egl[0].uuid

    verdict = verdict_of(EIGHT, {"gl": default_device, "draws": draws})
    assert summary(verdict) == [("graphics-on-hidden-gpu", "fixed-index", "gl", "draws")]


@pytest.mark.parametrize("ending", [Ending(-11), Ending(139), Ending(-15, timeout=5)], ids=["crash", "shell", "hang"])
def test_a_failing_test_does_not_hide_a_bad_end(ending):
    verdict = verdict_of(EIGHT, {"red": red}, at_exit=lambda cell: ending if form_of(cell.mask) == "uuid" else None)
    assert summary(verdict) == [("mask-dependent", "form"), ("always-fails", None, "red")]


def test_a_failing_test_does_not_hide_a_changed_fact():
    def states(turn):
        turn.facts.append(("lanes", turn.cell.axes["MODE"]))

    verdict = verdict_of(PAIR, {"red": red, "states": states}, axes={"MODE": ["a", "b"]}, same=["lanes"])
    assert summary(verdict) == [("axis-dependent", "MODE"), ("always-fails", None, "red")]


def test_a_failure_that_only_a_follow_up_shows_has_a_finding():
    def fails_with_three(turn):
        assert len(turn.cell.gpus) != 3

    def crashes_when_sorted_otherwise(cell):
        numbers = mask_numbers(cell.mask) or []
        return None if numbers == sorted(numbers) else Ending(-11)

    run = play_suite(EIGHT, {"three": fails_with_three}, at_exit=crashes_when_sorted_otherwise)
    [finding] = [each for each in judge(run).findings if each.tests == ["three"]]
    assert finding.axis == "count"
    assert all(run.cells[cell_id].follow_up for cell_id in finding.cells)


def test_known_accepts_nothing_that_is_merged_into_it():
    def takes_the_number(turn):
        parses_integers(turn)
        turn.render((mask_numbers(turn.mask) or [None])[0])

    verdict = verdict_of(EIGHT, {"t": takes_the_number}, known=[{"kind": "graphics-on-hidden-gpu", "reason": "why"}])
    assert [(each.kind, each.accepted) for each in verdict.findings] == [
        ("graphics-on-hidden-gpu", True),
        ("mask-dependent", False),
    ]


@pytest.mark.parametrize("name", ["test_old", "conftest.py"])
def test_known_survives_another_test_being_first_to_use_a_fixture(name):
    def uses_it(turn):
        turn.use_fixture("gl", lambda turn: turn.render(0, line="tests/conftest.py"))

    verdict = verdict_of(
        EIGHT, {"t.py::test_new": uses_it, "t.py::test_old": uses_it}, known=[{"test": name, "reason": "why"}]
    )
    assert [each.accepted for each in verdict.findings] == [True]


def test_a_loop_that_our_gap_cut_short_is_no_finding():
    def monitor(turn):
        turn.read(0)
        turn.note(events.UnsupportedCall, call="nvmlDeviceGetSamples")
        raise AssertionError

    verdict = verdict_of(EIGHT, {"monitor": monitor, "parser": parses_integers})
    assert summary(verdict) == [("mask-dependent", "form", "parser")]
    assert "nvmlDeviceGetSamples" in verdict.unchecked[0].reason


def test_a_crash_under_one_mask_does_not_make_a_later_red_test_depend_on_it():
    def crashes(turn):
        if form_of(turn.mask) == "uuid":
            turn.crash()

    verdict = verdict_of(EIGHT, {"crashes": crashes, "red": red})
    assert summary(verdict) == [("mask-dependent", "form", "crashes"), ("always-fails", None, "red")]


def needs_gpus(count):
    def behave(turn):
        turn.compute()
        assert len(turn.cell.gpus) >= count

    return behave


def counts_with_nvml(turn):
    turn.note(events.Touch, what="nvml")
    assert len(turn.cell.gpus) == len(turn.host.gpus)


def needs_a_mask(turn):
    assert turn.mask is not None


def computes_on_gpu_0(mask, *, writes_it=False):
    def behave(turn):
        turn.pid = 2 + len(turn.before)
        turn.mask = mask
        if writes_it:
            turn.note(events.MaskWrite)
        turn.note(events.CudaContext, uuid=turn.host.allocation[0], ordinal=0)

    return behave


@pytest.mark.parametrize(
    ("host", "faults"),
    [
        (EIGHT, [needs_gpus(2), needs_gpus(4), counts_with_nvml]),
        (PAIR, [needs_gpus(2), counts_with_nvml]),
        (EIGHT, [parses_integers, needs_a_mask]),
        (EIGHT, [computes_on_gpu_0(None), computes_on_gpu_0("0"), computes_on_gpu_0("0", writes_it=True)]),
    ],
    ids=["count", "count on two GPUs", "form", "mask of a process"],
)
def test_faults_of_one_kind_that_need_different_words_keep_their_own(host, faults):
    tests = {f"t.py::fault_{n}": fault for n, fault in enumerate(faults)}
    together = verdict_of(host, tests)
    for test, fault in tests.items():
        [alone] = verdict_of(host, {test: fault}).findings
        [beside] = [each for each in together.findings if test in each.tests]
        assert beside.tests == [test]
        assert beside.explanation[0] == alone.explanation[0]
        assert beside.fix == alone.fix


def test_on_two_gpus_a_job_that_needs_both_and_never_calls_nvml_is_not_told_to_count_with_cuda():
    [finding] = verdict_of(PAIR, {"it": needs_gpus(2)}).findings
    assert finding.fix.startswith("If it is meant to need 2 GPUs")


@pytest.mark.parametrize("draws", [True, False])
def test_the_first_user_of_a_gl_fixture_does_not_hide_a_later_ones_split(draws):
    def on_ordinal(ordinal):
        def behave(turn):
            turn.use_fixture("gl", lambda turn: turn.render())
            turn.compute(ordinal)
            if draws:
                turn.note(events.Touch, what="graphics")

        return behave

    verdict = verdict_of(EIGHT, {"first": on_ordinal(0), "later": on_ordinal(1)}, masks=["1,6"])
    assert [(each.kind, each.tests) for each in verdict.findings] == [("graphics-cuda-split", ["later"])] * draws


def test_a_confirmation_names_the_test_that_still_fails():
    def also_red(turn):
        turn.render(0)
        red(turn)

    run = play_suite(EIGHT, {"gl": default_device, "also_red": also_red})
    graphics, always = judge(run).findings
    assert graphics.explanation[-1].endswith("it renders on the right GPU, but also_red does not pass.")
    assert f"in every cell that ran it ({run.header.cell_count})" in always.explanation[0]
