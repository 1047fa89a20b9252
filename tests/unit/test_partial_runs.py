"""Tests that depend on each other get the verdict that the whole suite would give them."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from behaviours import (
    EIGHT,
    FAULTS,
    PAIR,
    computes,
    counting,
    crashes,
    default_device,
    idle,
    needs_four,
    red,
    renders,
    sorts_the_mask,
)
from gpu_matrix.hosts.model import form_of, mask_numbers
from gpu_matrix.judge.verdict import judge
from gpu_matrix.plan.planner import Choices
from scripted import play_suite, summary, verdict_of


def reads(turn):
    turn.read()


def needing(other, behave):
    def run(turn):
        assert other in turn.before
        behave(turn)

    return run


def leaving_a_file(behave):
    """Returns a test that fails on a file that it leaves behind, and one that removes the file."""
    files = set()

    def creates(turn):
        assert not files
        files.add("project")
        behave(turn)

    return creates, lambda turn: files.clear()


def at_random(behave, seed):
    def run(turn):
        behave(turn)
        assert random.Random(f"{seed} {turn.attempt}").random() > 0.3

    return run


SOUND = [idle, computes, renders, reads]
ROLES = st.tuples(st.sampled_from(["alone", "needs", "leaves", "flaky"]), st.sampled_from([*SOUND, *SOUND, *FAULTS]))


@settings(max_examples=80)
@given(st.sampled_from([EIGHT, PAIR]), st.lists(ROLES, min_size=2, max_size=4), st.booleans())
def test_each_test_gets_its_own_verdict_whichever_others_it_needs(host, roles, stop_at_first):
    tests = {"first": idle}
    kinds = {"first": []}
    for number, (role, behave) in enumerate(roles):
        name = f"test_{number}"
        if role == "flaky":
            tests[name] = at_random(renders, number)
            continue
        kinds[name] = [FAULTS[behave]] if behave in FAULTS else []
        if role == "needs":
            tests[name] = needing([each for each in tests if kinds.get(each) == []][-1], behave)
        elif role == "leaves" and behave in SOUND:
            tests[name], tests[f"cleans_{number}"] = leaving_a_file(behave)
        else:
            tests[name] = behave
    verdict = verdict_of(host, tests, stop_at_first=stop_at_first, follow_ups=60)
    assert {test: [each.kind for each in verdict.findings if test in each.tests] for test in kinds} == kinds
    assert verdict.unchecked == []


def test_anothers_follow_ups_do_not_make_a_test_flaky():
    tests = {"idle": idle, "draws": default_device, "it": needing("draws", lambda turn: turn.read(0))}
    assert [each.kind for each in verdict_of(EIGHT, tests).findings] == ["graphics-on-hidden-gpu", "nvml-on-hidden-gpu"]


def test_a_file_that_one_test_leaves_for_want_of_a_third_fails_no_other():
    files = set()

    def writes(turn):
        turn.render()
        files.add("lock")

    def minds(turn):
        turn.render()
        assert not files

    verdict = verdict_of(EIGHT, {"minds": minds, "writes": writes, "cleans": lambda turn: files.clear()})
    assert (verdict.findings, verdict.unchecked) == ([], [])


@pytest.mark.parametrize("follow_ups", [0, 24])
def test_a_fault_that_shows_in_the_last_part_is_not_put_down_to_a_file(follow_ups):
    def fails_in_a_container(turn):
        assert not turn.cell.isolated

    tests, masks = counting({"idle": idle, "it": fails_in_a_container})
    assert [each.tests for each in verdict_of(EIGHT, tests, follow_ups=follow_ups).findings] == [["it"]]
    assert len(masks["idle"]) == (3 if follow_ups else 4)


def test_a_failing_test_is_not_repeated_once_a_small_cell_has_shown_it():
    run = play_suite(EIGHT, {"idle": idle, "renders": renders, "red": red})
    assert summary(judge(run)) == [("always-fails", None, "red")]
    assert not any(cell.follow_up for cell in run.cells.values())


def test_a_context_that_each_worker_keeps_costs_no_run_of_the_suite():
    def draws(turn):
        turn.pid = 2 if turn.test == "b" and "idle" in turn.before else 1
        if turn.test == "a" or turn.pid == 2:
            turn.render()

    tests, masks = counting({"a": draws, "idle": idle, "b": draws})
    assert verdict_of(EIGHT, tests).findings == []
    assert len(masks["idle"]) == 2


def test_a_repeat_of_a_repeat_has_a_short_id():
    run = play_suite(EIGHT, {"idle": idle, "it": needing("idle", sorts_the_mask)})
    assert max(cell_id.count(".again") for cell_id in run.cells) == 1


@pytest.mark.parametrize("tests", ["gpu", "all"])
@pytest.mark.parametrize("skips", [True, False])
def test_code_that_parses_the_mask_only_with_several_gpus_gets_their_uuids(skips, tests):
    def parses(turn):
        if turn.count > 1:
            assert form_of(turn.mask) != "uuid"
        elif skips:
            turn.skip()

    run = play_suite(EIGHT, {"idle": idle, "it": parses}, choices=Choices(tests=tests))
    assert summary(judge(run)) == [("mask-dependent", "form", "it")]


def test_work_that_needs_four_gpus_is_tried_with_the_others_hidden():
    def reads_gpu_0_if_it_can(turn):
        if turn.count >= 4:
            turn.read(0)

    [finding] = verdict_of(EIGHT, {"idle": idle, "it": reads_gpu_0_if_it_can}).findings
    assert finding.kind == "nvml-on-hidden-gpu"


def by_number(turn):
    turn.render((mask_numbers(turn.mask) or [None])[0])


def test_work_that_needs_four_gpus_gets_the_masks_that_the_plan_would_have_given_it():
    def behave(turn):
        needs_four(turn)
        by_number(turn)

    assert summary(verdict_of(EIGHT, {"idle": idle, "it": behave})) == [
        ("graphics-on-hidden-gpu", "mask-number-as-index", "it")
    ]


def test_a_wrong_use_is_not_excused_because_the_whole_suite_finds_its_result_cached():
    masks_seen = set()

    def renders_once_for_each_mask(turn):
        if turn.mask not in masks_seen:
            masks_seen.add(turn.mask)
            by_number(turn)

    [finding] = verdict_of(EIGHT, {"idle": idle, "it": renders_once_for_each_mask}).findings
    assert finding.kind == "graphics-on-hidden-gpu"


def test_a_known_test_on_the_same_line_hides_no_test_that_needs_more_gpus():
    def behave(turn):
        needs_four(turn)
        default_device(turn)

    verdict = verdict_of(EIGHT, {"old": default_device, "it": behave}, known=[{"test": "old", "reason": "why"}])
    assert {each.tests[0]: each.accepted for each in verdict.findings} == {"old": True, "it": False}


def only_after(other, behave):
    return lambda turn: behave(turn) if other in turn.before else None


def test_a_known_crash_hides_no_fault_that_needs_a_test_before_it():
    tests = {"first": idle, "old": crashes, "it": only_after("first", default_device)}
    verdict = verdict_of(EIGHT, tests, known=[{"test": "old", "reason": "why"}])
    assert [each.tests for each in verdict.findings if not each.accepted] == [["it"]]


def test_a_test_that_reads_the_mask_only_after_another_runs_with_it():
    verdict = verdict_of(EIGHT, {"first": idle, "it": only_after("first", sorts_the_mask)})
    assert summary(verdict) == [("mask-dependent", "order", "it")]


def test_a_note_names_a_test_that_needs_the_others():
    verdict = verdict_of(EIGHT, {"first": idle, "it": needing("first", reads)})
    assert "s: it did not do the same without the other tests, so larger cells ran instead" in verdict.notes


def test_a_flaky_test_in_a_journal_of_format_2_is_still_flaky():
    def fails_in_the_hardest_cell(turn):
        assert turn.attempt != 1

    run = play_suite(EIGHT, {"idle": idle, "it": fails_in_the_hardest_cell}, follow_ups=1)
    run.header = replace(run.header, format=2)
    run.cells = {cell.id: cell for cell in run.cells.values() if cell.purpose != "whole"}  # which it never had
    assert summary(judge(run)) == [("flaky", None, "it")]


def test_a_file_that_a_part_leaves_fails_no_test_that_runs_only_in_the_whole_suite():
    files = set()

    def starts_empty(turn):
        assert not files

    def writes(turn):
        files.add("frame")
        by_number(turn)

    tests = {"starts_empty": starts_empty, "writes": writes, "cleans": lambda turn: files.clear()}
    assert [each.tests for each in verdict_of(EIGHT, tests).findings] == [["writes"]]


def test_a_fixed_device_that_another_test_sets_is_found_though_the_hardest_mask_leaves_it_visible():
    def draws(turn):
        turn.render(0 if "loads_settings" in turn.before else None)

    verdict = verdict_of(PAIR, {"loads_settings": idle, "draws": draws})
    assert summary(verdict) == [("graphics-on-hidden-gpu", "fixed-index", "draws")]


def test_a_sound_test_that_renders_on_a_second_gpu_costs_no_run_of_the_suite():
    def draws(turn):
        if turn.count < 2:
            turn.skip()
        turn.render(turn.host.egl_index(turn.cell.gpus[1]))

    tests, masks = counting({"idle": idle, "draws": draws})
    assert verdict_of(EIGHT, tests).findings == []
    assert len(masks["idle"]) == 2
