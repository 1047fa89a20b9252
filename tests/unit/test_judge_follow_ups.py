"""Follow-ups cost what they must, and skips are evidence."""

from dataclasses import replace

import pytest

from gpu_matrix.hosts.model import form_of, mask_numbers
from gpu_matrix.judge.verdict import judge
from models import make_host
from scripted import play_suite, summary, verdict_of

EIGHT = make_host(8, egl=[6, 7, 4, 5, 2, 3, 0, 1])


def idle(turn):
    pass


def parses_integers(turn):
    assert form_of(turn.mask) != "uuid"


def red(turn):
    raise AssertionError


def fails_at_first(turn):
    assert turn.attempt > 0


def fails_every_other_time(turn):
    assert turn.attempt % 2


def chosen_in_follow_ups(run):
    return {cell.tests for cell in run.cells.values() if cell.follow_up}


@pytest.mark.parametrize(
    ("behave", "kind"),
    [
        (parses_integers, "mask-dependent"),
        (lambda turn: turn.render(0), "graphics-on-hidden-gpu"),
        (lambda turn: turn.read(0), "nvml-on-hidden-gpu"),
        (red, "always-fails"),
        (fails_at_first, "flaky"),
        (fails_every_other_time, "flaky"),
    ],
)
def test_follow_ups_and_the_reproduce_line_run_only_the_findings_test(behave, kind):
    run = play_suite(EIGHT, {"idle": idle, "t.py::it[a b]": behave})
    [finding] = judge(run).findings
    assert finding.kind == kind
    assert chosen_in_follow_ups(run) <= {("t.py::it[a b]",)}
    assert "--test 't.py::it[a b]'" in finding.reproduce


def fails_after_a_neighbour(turn):
    if "idle" in turn.before:
        parses_integers(turn)


def strays_after_a_neighbour(turn):
    turn.render(0 if "idle" in turn.before else None)


@pytest.mark.parametrize(
    ("behave", "expected"),
    [
        (fails_after_a_neighbour, ("mask-dependent", "form", "it")),
        (strays_after_a_neighbour, ("graphics-on-hidden-gpu", "fixed-index", "it")),
    ],
)
def test_they_widen_for_a_fault_that_needs_its_neighbours(behave, expected):
    verdict = verdict_of(EIGHT, {"idle": idle, "it": behave})
    assert summary(verdict) == [expected]
    assert "--test" not in verdict.findings[0].reproduce


def test_a_test_that_needs_its_neighbours_to_pass_is_not_flaky():
    def needs_set_up(turn):
        turn.read(0)
        assert "idle" in turn.before

    assert summary(verdict_of(EIGHT, {"idle": idle, "it": needs_set_up})) == [
        ("nvml-on-hidden-gpu", "fixed-index", "it")
    ]


@pytest.mark.parametrize("behave", [red, fails_at_first])
def test_the_finding_says_that_no_mask_causes_it(behave):
    assert "No mask causes this" in verdict_of(EIGHT, {"t.py::it": behave}).findings[0].fix


def test_one_cell_does_not_show_that_no_mask_causes_a_failure():
    assert verdict_of(EIGHT, {"it": red}, strategy="control").findings[0].fix is None


@pytest.mark.parametrize("bound", [0, 3])
def test_the_bound_on_follow_ups_holds(bound):
    run = play_suite(EIGHT, {"it": parses_integers}, follow_ups=bound)
    assert sum(cell.follow_up for cell in run.cells.values()) == bound
    assert summary(judge(run)) == [("mask-dependent", "form", "it")]


def skips_unless(condition):
    return lambda turn: None if condition(turn.cell) else turn.skip()


@pytest.mark.parametrize(
    ("condition", "axis"),
    [
        (lambda cell: form_of(cell.mask) != "uuid", "form"),
        (lambda cell: cell.mask is None, "form"),
        (lambda cell: EIGHT.allocation[6] in cell.gpus, "gpu"),
    ],
    ids=["one spelling", "any mask", "most GPUs"],
)
def test_a_skip_that_follows_the_mask_is_a_finding(condition, axis):
    verdict = verdict_of(EIGHT, {"idle": idle, "it": skips_unless(condition)})
    assert summary(verdict) == [("mask-dependent", axis, "it")]
    assert "is skipped" in verdict.findings[0].explanation[1]


def test_a_skip_for_want_of_gpus_is_sound_and_one_that_no_mask_reached_is_named():
    tests = {
        "idle": idle,
        "two": skips_unless(lambda cell: len(cell.gpus) >= 2),
        "four": skips_unless(lambda cell: len(cell.gpus) >= 4),
    }
    verdict = verdict_of(EIGHT, tests)
    assert verdict.findings == []
    assert [note for note in verdict.notes if "never ran" in note] == [
        "s: 1 test never ran under any planned mask: four: needs `gpus: [4]`"
    ]


def test_a_skip_that_follows_the_model_of_the_card_is_sound():
    names = ["Old", "New"] * 4
    host = replace(EIGHT, gpus=tuple(replace(gpu, name=name) for gpu, name in zip(EIGHT.gpus, names, strict=True)))
    new = {gpu.uuid for gpu in host.gpus if gpu.name == "New"}
    verdict = verdict_of(host, {"idle": idle, "it": skips_unless(lambda cell: cell.gpus[0] in new)}, strategy="cover")
    assert verdict.findings == []


@pytest.mark.parametrize("path", ["gl/a.py", "gl"])
def test_a_skip_at_import_is_a_skip_of_the_files_tests(path):
    tests = {"gl/a.py::it": idle, "other.py::idle": idle}
    verdict = verdict_of(EIGHT, tests, skips_file=lambda cell: form_of(cell.mask) == "uuid" and path)
    assert summary(verdict) == [("mask-dependent", "form", "gl/a.py::it")]
    assert "not this file" in verdict.findings[0].explanation[-1]


@pytest.mark.parametrize(
    ("needed", "note"),
    [(4, "a.py::it: needs `gpus: [4]`"), (9, "a.py: skipped in every cell (not this file)")],
)
def test_a_file_that_skips_for_want_of_gpus_is_sound_and_is_named(needed, note):
    tests = {"a.py::it": idle, "other.py::idle": idle}
    verdict = verdict_of(EIGHT, tests, skips_file=lambda cell: len(cell.gpus) < needed and "a.py")
    assert verdict.findings == []
    assert f"s: 1 test never ran under any planned mask: {note}" in verdict.notes


def test_the_reproduce_line_has_a_cell_for_each_way_in_which_its_tests_fail():
    def fails_on_prefixes(turn):
        assert form_of(turn.mask) != "uuid-prefix"

    tests = {"whole": parses_integers, "prefix": fails_on_prefixes}
    run = play_suite(EIGHT, tests, forms=["index", "uuid", "uuid-prefix"])
    [finding] = judge(run).findings
    assert {form_of(run.cells[cell_id].mask) for cell_id in finding.shown_by} >= {"uuid", "uuid-prefix"}


def picks_rows_by_the_masks_numbers(turn):
    turn.survey()
    if turn.mask:
        assert form_of(turn.mask) == "index"
        assert {turn.host.gpus[number].uuid for number in mask_numbers(turn.mask)} == set(turn.cell.gpus)


def counts_with_nvml(turn):
    turn.survey()
    assert len(turn.cell.gpus) == len(turn.host.gpus)


@pytest.mark.parametrize(("behave", "is_order"), [(picks_rows_by_the_masks_numbers, True), (counts_with_nvml, False)])
def test_a_failure_that_pci_order_mends_names_the_variable(behave, is_order):
    [finding] = verdict_of(make_host(8, cuda=[2, 7, 4, 6, 1, 3, 0, 5]), {"idle": idle, "it": behave}).findings
    assert finding.axis == ("gpu" if is_order else "count")
    assert ("CUDA_DEVICE_ORDER=PCI_BUS_ID" in " ".join(finding.explanation)) == is_order


@pytest.mark.parametrize(("field", "findings"), [(91, 0), (186, 1)], ids=["the count of NVLinks", "power"])
def test_each_field_of_a_hidden_gpu_is_weighed_by_what_it_is(field, findings):
    assert len(verdict_of(EIGHT, {"it": lambda turn: turn.read(0, "FieldValues", field=field)}).findings) == findings


def test_a_run_of_format_1_keeps_the_findings_that_its_release_gave():
    def crashes(turn):
        if form_of(turn.mask) == "uuid":
            turn.crash()

    def fails_beside_a_wrong_use(turn):
        assert turn.host.egl[0].uuid in turn.cell.gpus

    def findings_of(tests):
        run = play_suite(EIGHT, tests, follow_ups=0)
        run.header = replace(run.header, format=1)
        return summary(judge(run))

    skips = skips_unless(lambda cell: cell.mask is None)
    assert findings_of({"skips": skips, "crashes": crashes, "red": red}) == [
        ("mask-dependent", "form", "crashes"),
        ("always-fails", None, "red"),
    ]
    assert findings_of({"gl": lambda turn: turn.render(0), "other": fails_beside_a_wrong_use}) == [
        ("graphics-on-hidden-gpu", "fixed-index", "gl", "other")
    ]
