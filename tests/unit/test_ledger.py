"""A pass is earned, test by test: each is checked under a mask, or is named as unchecked."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from behaviours import (
    EIGHT,
    FAULTS,
    PAIR,
    coin,
    computes,
    counting,
    crashes,
    default_device,
    idle,
    launches_a_kernel,
    needs_four,
    needs_the_private_table,
    needs_two,
    parses_unseen,
    red,
    renders,
    runs_a_static_program,
    skips,
)
from gpu_matrix.hosts.model import form_of, mask_numbers
from gpu_matrix.journal import events
from gpu_matrix.journal.history import History
from gpu_matrix.journal.observation import Ending
from gpu_matrix.journal.results import Result
from gpu_matrix.judge.report import build_report
from gpu_matrix.judge.verdict import judge
from gpu_matrix.plan.planner import Choices
from gpu_matrix.site.variables import COUNTING_FOR_CUDA
from models import make_host, run_to_the_end
from scripted import play_suite, summary, verdict_of

DECOYS = replace(EIGHT, mode="decoy", real_uuid="GPU-ffffffff-0000-0000-0000-000000000000", decoys_compute=True)
ALL_TESTS = {"choices": Choices(tests="all")}
OLD = [{"test": "old*", "reason": "why"}]


GAPS = [launches_a_kernel, needs_the_private_table, runs_a_static_program]
ANY_TEST = st.sampled_from([idle, computes, renders, crashes, skips, needs_four, coin, *GAPS, *FAULTS])


def unchecked(verdict):
    return {each.test for each in verdict.unchecked}


def exit_code(run):
    return build_report(History([run])).exit_code


@settings(max_examples=60)
@given(st.sampled_from([EIGHT, PAIR]), st.lists(ANY_TEST, min_size=1, max_size=4), st.booleans(), st.booleans())
def test_no_test_removes_anothers_finding_or_makes_it_unchecked(host, behaviours, stop_at_first, is_wrapped):
    tests = {f"t.py::{behave.__name__}_{n}": behave for n, behave in enumerate(behaviours)}
    verdict = verdict_of(host, tests, stop_at_first=stop_at_first, is_wrapped=is_wrapped)
    for test, behave in tests.items():
        kinds = [finding.kind for finding in verdict.findings if test in finding.tests]
        if behave in FAULTS:
            assert kinds == [FAULTS[behave]]
        elif behave not in (coin, crashes):
            assert kinds == []
        assert (test in unchecked(verdict)) == (behave in GAPS)


@settings(max_examples=60)
@given(st.sampled_from([EIGHT, PAIR]), st.lists(ANY_TEST, min_size=1, max_size=4), st.booleans(), st.integers(0, 2))
def test_every_test_runs_under_a_mask_or_is_unchecked(host, behaviours, stop_at_first, follow_ups):
    tests, masks = counting({f"t.py::test_{n}": behave for n, behave in enumerate(behaviours)})
    verdict = verdict_of(host, tests, stop_at_first=stop_at_first, follow_ups=follow_ups)
    for test, behave in zip(tests, behaviours, strict=True):
        fewest = 4 if behave is needs_four and host is EIGHT else 1
        has_run = any(mask and len(mask.split(",")) >= fewest for mask in masks[test])
        assert has_run or test in unchecked(verdict)


@pytest.mark.parametrize(("old", "follow_ups", "code"), [(red, 24, 1), (crashes, 24, 1), (crashes, 0, 3)])
def test_a_known_failure_that_stops_the_suite_is_no_pass(old, follow_ups, code):
    run = play_suite(PAIR, {"old": old, "later": default_device}, stop_at_first=True, known=OLD, follow_ups=follow_ups)
    assert exit_code(run) == code
    assert [each.reason for each in judge(run).unchecked] == ["it never ran, because old failed"] * (code == 3)


def test_the_tests_after_several_known_crashes_are_checked():
    run = play_suite(PAIR, {"old_1": crashes, "a": renders, "old_2": crashes, "b": computes}, known=OLD)
    assert exit_code(run) == 0


@pytest.mark.parametrize(("entry", "code"), [({"test": "gap"}, 0), ({"kind": "unchecked"}, 0), ({"kind": "flaky"}, 3)])
def test_an_unchecked_test_fails_the_run_unless_it_is_known(entry, code):
    run = play_suite(PAIR, {"gap": launches_a_kernel, "ok": idle}, known=[entry | {"reason": "why"}])
    assert exit_code(run) == code
    assert unchecked(judge(run)) == {"gap"}


def test_a_failure_counts_though_the_command_exits_with_0():
    verdict = verdict_of(PAIR, {"it": parses_unseen, "ok": idle}, at_exit=lambda cell: Ending(0))
    assert summary(verdict) == [("mask-dependent", "form", "it")]


def test_a_test_that_only_the_control_collects_is_unchecked():
    verdict = verdict_of(EIGHT, {"gl": renders, "ok": idle}, deselects=lambda cell: ["gl"] * bool(cell.mask))
    assert [(each.test, each.reason) for each in verdict.unchecked] == [("gl", "it ran only in the control")]


def test_a_test_that_renders_only_the_first_time_is_unchecked_beside_one_that_always_does():
    def makes_a_thumbnail(turn):
        turn.note(events.Touch, what="graphics")
        if not turn.attempt:
            turn.render(0)

    assert unchecked(verdict_of(EIGHT, {"sound": renders, "thumbnail": makes_a_thumbnail})) == {"thumbnail"}


def test_a_test_that_counts_gpus_every_time_and_computes_only_the_first_time_is_unchecked():
    def keeps_its_result(turn):
        turn.note(events.Touch, what="cuda")
        if not turn.attempt:
            turn.compute()

    assert unchecked(verdict_of(EIGHT, {"cached": keeps_its_result})) == {"cached"}


def test_a_test_that_asks_nvml_whenever_it_has_no_mask_is_checked():
    def asks_without_a_mask(turn):
        if turn.mask is None:
            turn.read()

    verdict = verdict_of(EIGHT, {"sound": asks_without_a_mask})
    assert (verdict.findings, verdict.unchecked) == ([], [])


@pytest.mark.parametrize("stand_in", [skips, computes])
def test_a_case_that_exists_only_with_many_gpus_is_checked_though_another_takes_its_place(stand_in):
    def reads_gpu_0(turn):
        turn.compute()
        turn.read(0)

    tests = {"f::t[many]": reads_gpu_0, "f::t[few]": stand_in}
    verdict = verdict_of(EIGHT, tests, deselects=lambda cell: {"f::t[few]" if len(cell.gpus) > 2 else "f::t[many]"})
    assert [(each.kind, each.tests) for each in verdict.findings] == [("nvml-on-hidden-gpu", ["f::t[many]"])]


def test_a_test_that_needs_more_gpus_than_the_plan_has_is_tried_under_a_mask_of_numbers():
    def trips_over_numbers(turn):
        needs_four(turn)
        assert form_of(turn.mask) != "index"

    verdict = verdict_of(EIGHT, {"big": trips_over_numbers, "small": computes})
    assert summary(verdict) == [("mask-dependent", "form", "big")]


def test_no_gpu_is_blamed_for_a_test_that_fails_only_when_none_is_hidden():
    def fails_with_all(turn):
        assert turn.count < 8

    assert summary(verdict_of(EIGHT, {"t": fails_with_all})) == [("mask-dependent", "count", "t")]


def test_a_context_that_is_made_by_whichever_test_comes_first_leaves_none_unchecked():
    def first_in_the_control(turn):
        turn.note(events.Touch, what="graphics")
        if turn.unseen_mask is None or not turn.before:
            turn.render()

    verdict = verdict_of(EIGHT, {"a": first_in_the_control, "b": first_in_the_control})
    assert (verdict.findings, verdict.unchecked) == ([], [])


@pytest.mark.parametrize(("behave", "found"), [(parses_unseen, 1), (red, 0), (coin, 0)])
def test_an_xfail_mark_hides_only_a_failure_that_no_mask_causes(behave, found):
    def marked(turn):
        turn.is_expected_to_fail = True
        behave(turn)

    assert len(verdict_of(EIGHT, {"it": marked, "ok": idle}).findings) == found


@pytest.mark.parametrize(("is_our_limit", "code"), [(True, 3), (False, 1)])
def test_a_command_is_not_blamed_for_outlasting_our_own_limit(is_our_limit, code):
    ending = Ending(-15, timeout=600, is_our_limit=is_our_limit)
    assert exit_code(play_suite(PAIR, {}, at_exit=lambda cell: ending)) == code


@pytest.mark.parametrize("host", [EIGHT, PAIR, DECOYS], ids=["eight", "pair", "decoys"])
def test_a_test_that_only_computes_runs_twice_and_one_that_reads_a_gpu_runs_in_every_cell(host):
    tests, masks = counting({"computes": computes, "idle": idle, "reads": lambda turn: turn.read()})
    if host is DECOYS:
        del tests["reads"]  # the script cannot read the bare GPU
    run = play_suite(host, tests)
    runs = Counter({test: len(each) for test, each in masks.items()})
    assert (runs["computes"], runs["idle"]) == (2, 2)
    assert runs["reads"] == run.header.cell_count * ("reads" in tests)
    [hardest] = [cell for cell in run.cells.values() if cell.hardest]
    assert form_of(hardest.mask) == "uuid"
    assert host.gpus[0].uuid not in hardest.gpus


def visible_entries(turn, ordinal=0):
    turn.compute(ordinal % turn.count)
    gpus = turn.host.resolve(turn.unseen_mask, "FASTEST_FIRST") if turn.unseen_mask else turn.host.allocation
    return [turn.host.egl_index(uuid) for uuid in gpus]


def ordinal_as_index(turn):
    turn.compute(last := turn.count - 1)
    turn.render(last)


WAYS_TO_RENDER_WRONGLY = [
    *(lambda turn, index=index: turn.render(index % len(turn.host.egl)) for index in range(4)),
    lambda turn: turn.render(min(visible_entries(turn))),
    lambda turn: turn.render(max(visible_entries(turn))),
    lambda turn: turn.render((mask_numbers(turn.unseen_mask) or [None])[0]),
    lambda turn: turn.render(sorted(visible_entries(turn, -1))[-1]),
    lambda turn: turn.render(visible_entries(turn, -1)[0]),
    lambda turn: turn.render(visible_entries(turn)[-1]),
    lambda turn: turn.render(len(turn.host.egl) - turn.count),
    ordinal_as_index,
]


@settings(max_examples=60)
@given(st.integers(2, 5).flatmap(lambda count: st.permutations(range(count))), st.sampled_from(WAYS_TO_RENDER_WRONGLY))
def test_the_few_masks_of_a_test_that_only_renders_expose_what_all_would(egl, behave):
    host = make_host(len(egl), egl=egl)
    by_default, with_all = (verdict_of(host, {"it": behave}, follow_ups=0, **keys) for keys in ({}, ALL_TESTS))
    assert summary(by_default) == summary(with_all)


def test_a_failing_test_costs_the_others_no_further_run_and_imports_none_of_them():
    def run_with(other):
        tests, masks = counting({"a.py::renders": renders, "b.py::other": other})
        return play_suite(EIGHT, tests), len(masks["a.py::renders"])

    run, beside_a_failure = run_with(red)
    assert beside_a_failure == run_with(idle)[1] < run.header.cell_count
    others = [cell for cell in run.cells.values() if "a.py::renders" in cell.leave_out]
    assert {cell.tests for cell in others} == {("b.py::other",)}


def test_cells_that_no_test_needs_are_not_started_and_not_reported_as_passed():
    [section] = build_report(History([play_suite(EIGHT, {"computes": computes})])).sections
    assert [each.cell.control or each.cell.hardest for each in section.cells] == [True, True]
    assert len(section.not_needed) == section.run.header.cell_count - 2


@pytest.mark.parametrize("read_by", [None, "reads"], ids=["a conftest", "a cache"])
def test_a_number_that_was_read_for_other_tests_gets_them_a_numbered_mask(read_by):
    def reads(turn):
        turn.log.append(events.Touch(test=read_by, what="mask", may_be_shared=True))

    def takes_the_entry_for_an_ordinal(turn):
        assert (mask_numbers(turn.unseen_mask) or [0])[0] < turn.count

    [finding] = verdict_of(EIGHT, {"reads": reads, "it": takes_the_entry_for_an_ordinal}).findings
    assert (finding.kind, finding.tests) == ("mask-dependent", ["it"])


def fails_alone_on_two_gpus(turn):
    turn.read()
    assert turn.count != 2 or "prepares" in turn.before


def renders_wrongly_alone(turn):
    turn.render(None if "prepares" in turn.before else 0)


@pytest.mark.parametrize("follow_ups", [0, 24])
@pytest.mark.parametrize("behave", [fails_alone_on_two_gpus, renders_wrongly_alone])
def test_leaving_a_test_out_never_turns_another_red(behave, follow_ups):
    run = play_suite(EIGHT, {"prepares": idle, "it": behave}, follow_ups=follow_ups)
    report = build_report(History([run]))
    assert report.exit_code == 0
    assert {each.status for each in report.sections[0].cells} == {"passed"}


def test_leaving_a_test_out_never_hides_anothers_fault():
    def renders_once_prepared(turn):
        if "prepares" in turn.before:
            turn.render((mask_numbers(turn.unseen_mask) or [None])[0])

    [finding] = verdict_of(EIGHT, {"prepares": idle, "it": renders_once_prepared}).findings
    assert finding.rule == "mask-number-as-index"


def test_a_check_of_the_whole_suite_fails_no_part_of_it():
    run = play_suite(EIGHT, {"idle": idle, "gl": renders}, at_exit=lambda cell: None if cell.whole else Ending(2))
    assert exit_code(run) == 0
    assert not any(cell.follow_up for cell in run.cells.values())


def test_a_flaky_test_does_not_cost_a_run_of_the_suite():
    def fails_every_third_time(turn):
        assert turn.attempt % 3 != 1

    tests, masks = counting({"idle": idle, "flaky": fails_every_third_time})
    assert summary(verdict_of(EIGHT, tests)) == [("flaky", None, "flaky")]
    assert len(masks["idle"]) == 2


def test_one_repeat_shows_that_a_test_is_flaky():
    def fails_every_third_time(turn):
        assert turn.attempt % 3

    run = play_suite(EIGHT, {"idle": idle, "flaky": fails_every_third_time})
    assert summary(judge(run)) == [("flaky", None, "flaky")]
    assert sum(cell.follow_up for cell in run.cells.values()) == 1


def test_failures_in_different_words_are_each_quoted_by_name():
    def says(words):
        def behave(turn):
            turn.message = words
            raise AssertionError

        return behave

    [finding] = verdict_of(PAIR, {"a.py::load": says("first"), "b.py::load": says("second")}).findings
    assert finding.explanation[0].startswith("load (like 1 other test) fails")
    assert finding.explanation[1:] == ["a.py::load said: first", "b.py::load said: second"]


def test_a_child_of_another_test_does_not_excuse_a_mask_set_too_late():
    last = PAIR.gpus[1].uuid

    def late(turn):
        turn.pid = 2
        turn.note(events.CudaStart, result=0)
        turn.mask = last
        turn.compute()

    def sound(turn):
        turn.pid, turn.mask = 3, last
        turn.note(events.CudaStart, result=0)

    assert summary(verdict_of(PAIR, {"late": late, "sound": sound}, masks=["0,1"])) == [
        ("mask-set-too-late", None, "late")
    ]


def test_a_test_that_needs_one_that_fails_is_not_blamed_under_x():
    def needs_old(turn):
        assert "old" in turn.before

    assert exit_code(play_suite(PAIR, {"old": red, "it": needs_old}, stop_at_first=True, known=OLD)) == 0


def test_a_file_that_runs_only_with_two_gpus_gets_a_cell_with_two():
    tests = {"two.py::it": default_device, "other.py::idle": idle}
    verdict = verdict_of(EIGHT, tests, skips_file=lambda cell: len(cell.gpus) != 2 and "two.py")
    assert [finding.tests for finding in verdict.findings] == [["two.py::it"]]


def test_a_test_that_is_checked_with_one_axis_value_is_still_unchecked_with_another():
    def dropped(cell):
        return ["it"] * bool(cell.mask and cell.axes["MODE"] == "b")

    verdict = verdict_of(PAIR, {"it": idle, "ok": idle}, deselects=dropped, axes={"MODE": ["a", "b"]})
    assert unchecked(verdict) == {"it"}


@pytest.mark.parametrize("unlucky", range(2, 6))
def test_one_failure_in_a_part_of_the_suite_is_flaky_and_costs_no_run_of_it(unlucky):
    def reads_and_fails_once(turn):
        turn.read()
        assert turn.attempt != unlucky

    tests, masks = counting({"idle": idle, "it": reads_and_fails_once})
    assert summary(verdict_of(EIGHT, tests)) == [("flaky", None, "it")]
    assert len(masks["idle"]) == 2


@pytest.mark.parametrize("stop_at_first", [False, True])
def test_a_test_is_not_flaky_because_only_some_cells_have_the_test_that_it_needs(stop_at_first):
    def reads_for_others(turn):
        turn.log.append(events.Touch(test=turn.test, what="mask", may_be_shared=True))
        parses_unseen(turn)

    def draws(turn):
        assert "trains" in turn.before
        turn.render()

    tests = {"reads": reads_for_others, "idle": idle, "trains": computes, "draws": draws}
    verdict = verdict_of(PAIR, tests, stop_at_first=stop_at_first)
    assert (summary(verdict), verdict.unchecked) == ([("mask-dependent", "form", "reads")], [])


def test_leaving_out_a_test_that_cleans_up_turns_no_other_red():
    files = set()

    def creates(turn):
        assert not files
        files.add("project")
        turn.render()

    assert exit_code(play_suite(EIGHT, {"creates": creates, "removes": lambda turn: files.clear()})) == 0


def test_a_test_that_leaves_the_mask_changed_hides_no_later_fault():
    def drops_the_mask(turn):
        turn.mask = None
        turn.note(events.MaskWrite)

    def parses(turn):
        assert form_of(turn.mask) != "uuid" or "drops" in turn.before

    verdict = verdict_of(PAIR, {"drops": drops_the_mask, "parses": parses})
    assert (summary(verdict), verdict.unchecked) == ([("mask-dependent", "form", "parses")], [])


def test_tests_that_all_narrow_the_mask_are_checked():
    def narrows_it_once(turn):
        if turn.mask and not turn.before:
            turn.mask = turn.mask.split(",")[0]
            turn.note(events.MaskWrite)

    assert exit_code(play_suite(PAIR, dict.fromkeys("abc", narrows_it_once))) == 0


@pytest.mark.parametrize("known", ["starts_it", "it"])
def test_a_process_that_outlives_its_test_answers_to_that_one_and_to_the_running_one(known):
    def renders_in_the_first_tests_worker(turn):
        turn.test = next(iter(turn.before), turn.test)
        turn.render(0)

    tests = {"starts_it": idle, "it": renders_in_the_first_tests_worker}
    verdict = verdict_of(PAIR, tests, known=[{"test": known, "reason": "why"}])
    assert {each.tests[0]: each.accepted for each in verdict.findings} == {test: test == known for test in tests}


def test_a_monitor_that_outlives_its_test_leaves_no_other_unchecked():
    def is_running_when_it_polls(turn):
        if turn.unseen_mask is None:
            turn.test = "starts_it"
            turn.read()

    tests = {"starts_it": lambda turn: turn.read(), "it": is_running_when_it_polls}
    assert exit_code(play_suite(PAIR, tests)) == 0


def test_code_that_has_another_name_in_each_cell_is_checked():
    assert exit_code(play_suite(PAIR, {"it": lambda turn: turn.render(line=f"/tmp/{turn.attempt}.py")})) == 0


def test_a_case_that_comes_from_another_files_import_is_run_with_it():
    tests = {"a.py::registers": idle, "b.py::it[tiny]": red}
    verdict = verdict_of(EIGHT, tests, deselects=lambda cell: ["b.py::it[tiny]"] * bool(cell.tests))
    assert (summary(verdict), verdict.unchecked) == ([("always-fails", None, "b.py::it[tiny]")], [])


def test_a_failing_test_that_needs_another_files_import_keeps_its_finding():
    def needs_two_and_an_import(turn):
        assert not turn.imports_only_some_files
        needs_two(turn)

    verdict = verdict_of(EIGHT, {"a.py::registers": idle, "b.py::it": needs_two_and_an_import})
    assert summary(verdict) == [("mask-dependent", "count", "b.py::it")]


def test_a_suite_that_can_no_longer_start_is_asked_for_nothing_more():
    def observe(cell):
        if cell.control:
            return play_suite(PAIR, {"crashes": crashes, "idle": idle}, strategy="control").finished[cell.id]
        return Result(cell.id, "not-exercised", "the install failed")

    assert sum(cell.follow_up for cell in run_to_the_end(PAIR, observe).cells.values()) == 1


def test_a_gap_outside_the_tests_hides_no_finding_of_a_test_that_can_pass():
    def comes_after_a_gap(turn):
        turn.log.append(events.DriverFileAccess(path="/proc/driver/nvidia/gpus"))
        parses_unseen(turn)

    verdict = verdict_of(PAIR, {"it": comes_after_a_gap})
    assert (summary(verdict), unchecked(verdict)) == ([("mask-dependent", "form", "it")], {None})


def test_a_known_failure_hides_no_later_step_though_the_command_exits_with_0():
    run = play_suite(PAIR, {"old": red}, at_exit=lambda cell: Ending(0), is_wrapped=True, known=OLD, follow_ups=0)
    assert unchecked(judge(run)) == {None}


@pytest.mark.parametrize("is_cached", [False, True])
def test_work_that_is_done_only_the_first_time_is_unchecked_beside_other_work(is_cached):
    def behave(turn):
        if not turn.attempt if is_cached else turn.unseen_mask is None:
            turn.render(line="reference.py")
        turn.render()

    assert unchecked(verdict_of(EIGHT, {"it": behave})) == ({"it"} if is_cached else set())


def test_a_case_that_renders_is_not_covered_by_one_that_does_not():
    tests = {"f::t[egl]": renders, "f::t[cpu]": idle}
    verdict = verdict_of(PAIR, tests, deselects=lambda cell: {"f::t[egl]" if cell.mask else "f::t[cpu]"})
    assert unchecked(verdict) == {"f::t[egl]"}


def test_a_case_for_each_gpu_that_only_computes_costs_one_follow_up():
    tests = {f"f::t[{n}]": computes for n in range(8)}
    run = play_suite(EIGHT, tests, deselects=lambda cell: list(tests)[len(cell.gpus) :])
    assert exit_code(run) == 0
    assert sum(cell.follow_up for cell in run.cells.values()) == 1


def test_a_test_that_needs_one_that_crashes_under_masks_is_unchecked_and_not_blamed():
    def crashes_under_masks(test):
        if test.unseen_mask:
            test.crash()

    def needs_it(test):
        assert "crasher" in test.before

    verdict = judge(play_suite(EIGHT, {"crasher": crashes_under_masks, "dependent": needs_it}))
    assert [finding.tests for finding in verdict.findings] == [["crasher"]]
    assert [each.test for each in verdict.unchecked] == ["dependent"]


@pytest.mark.parametrize(("asks_with", "cells"), [({2}, 2), ({1, 2}, 2), ({1}, 3)])
def test_on_decoys_a_test_that_lists_the_gpus_gets_a_cell_with_one_if_only_then_it_asks(asks_with, cells):
    def lists_them(turn):
        if turn.count in asks_with:
            turn.note(events.Touch, what="nvml")

    tests, masks = counting({"idle": idle, "it": lists_them})
    assert verdict_of(DECOYS, tests).findings == []
    assert len(masks["it"]) == cells


@pytest.mark.parametrize("event", [events.CudaContext, events.CudaWork])
def test_on_decoys_a_test_that_takes_a_second_gpu_by_nvmls_count_gets_a_cell_with_one(event):
    def takes_a_second(turn):
        turn.note(events.Touch, what="nvml")
        if turn.unseen_mask is not None:  # so NVML lists the decoys
            needs_two(turn)
            turn.note(event, uuid=turn._cell.gpus[1], ordinal=1)

    assert summary(verdict_of(DECOYS, {"idle": idle, "it": takes_a_second})) == [("mask-dependent", "count", "it")]


@pytest.mark.parametrize("scope", ["import:a.py", COUNTING_FOR_CUDA])
def test_on_decoys_a_test_that_nvmls_count_lets_run_gets_a_cell_with_one_gpu(scope):
    def needs_two_by_nvmls_count(turn):
        turn.log.append(events.Touch(scope=scope, what="nvml"))
        if turn.unseen_mask is None:  # the bare GPU
            turn.skip()
        needs_two(turn)

    verdict = verdict_of(DECOYS, {"idle": idle, "it": needs_two_by_nvmls_count})
    assert summary(verdict) == [("mask-dependent", "count", "it")] * (scope != COUNTING_FOR_CUDA)
