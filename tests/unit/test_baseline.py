"""The known file hides nothing new, and only what was checked again is called fixed."""

import pytest

from gpu_matrix.baseline import compared_report
from gpu_matrix.baseline.editing import KnownFile
from gpu_matrix.baseline.known import entries_to_add, judged_with, prunable_entries
from gpu_matrix.config.known_file import Accepted, read_known_file
from gpu_matrix.errors import UsageError
from gpu_matrix.journal.history import History
from gpu_matrix.journal.observation import Ending
from gpu_matrix.journal.records import Baseline
from models import make_host
from scripted import play_suite

PAIR = make_host(2, egl=[1, 0])
EIGHT = make_host(8, egl=[6, 7, 4, 5, 2, 3, 0, 1])


def sound(turn):
    turn.render()


def faulty(turn):
    turn.render(0)


def fails(turn):
    raise AssertionError


def skips(turn):
    turn.skip()


def never_masked(turn):
    """As if the control left a file that later cells find."""
    if turn.attempt == 0:
        turn.render()


def fails_if_masked(turn):
    assert turn.mask is None
    turn.render()


def shares_a_fixture(turn):
    turn.use_fixture("gl", faulty)


def fails_under(mask):
    def behave(turn):
        assert turn.mask != mask

    return behave


def played(tests, host=PAIR, **keys):
    return History([play_suite(host, tests, **keys)])


def accept(tests, **keys):
    entries, report = entries_to_add(played(tests, **keys), [])
    assert report.exit_code == 0
    return entries


def new_in(history, entries):
    report = judged_with(history, entries)
    return [(finding.kind, *finding.tests) for _, finding in report.findings if not finding.accepted]


@pytest.mark.parametrize(
    ("accepted", "other"),
    [
        ("a.py::test_x", "a.py::test_x_more"),
        ("a.py::test_x", "sub/a.py::test_x"),
        ("a.py::test_x", "b.py::test_x"),
        ("a.py::test_x", "a.py::test_x[1]"),
        ("a.py::test_x[*]", "a.py::test_x[1]"),
        ("a.py::test_x[12]", "a.py::test_x1"),
        ("Draw", "Draw/0"),
    ],
)
@pytest.mark.parametrize("behave", [faulty, fails, shares_a_fixture])
def test_an_entry_accepts_only_its_own_test(accepted, other, behave):
    [(_, *tests)] = new_in(played({accepted: behave, other: behave}), accept({accepted: behave}))
    assert tests == [other]


def test_a_new_kind_of_fault_in_an_accepted_test_fails():
    def both(turn):
        turn.render(0)
        turn.read(0)

    assert new_in(played({"a": both}), accept({"a": faulty})) == [("nvml-on-hidden-gpu", "a")]


def test_entries_outlive_another_host():
    assert new_in(played({"a": faulty, "b": fails}, EIGHT), accept({"a": faulty, "b": fails})) == []


def test_what_is_accepted_of_the_command_is_not_accepted_of_its_tests():
    entries = [Accepted(suite="s", kind="unchecked"), *accept({"a": sound}, at_exit=lambda cell: Ending(9))]
    report = judged_with(played({"a": never_masked, "b": fails}), entries)
    assert [finding.accepted for _, finding in report.findings] == [False]
    assert [(group.tests, group.known_reason) for group in report.unchecked] == [(["a"], None)]


def test_a_test_that_fails_through_anothers_context_is_accepted_with_it():
    def victim(turn):
        turn.count  # noqa: B018
        assert turn.cell.corrected or turn.cell.gpus[0] == PAIR.egl[0].uuid

    assert {entry.test for entry in accept({"a": faulty, "b": victim})} == {"a", "b"}


def test_what_matrix_yaml_knows_or_expects_is_not_added():
    assert accept({"a": faulty, "b": fails}, expect="graphics-on-hidden-gpu", known={"test": "b", "reason": "x"}) == []


@pytest.mark.parametrize(
    ("tests", "keys", "pruned"),
    [
        ({"a": sound, "b": sound, "c": sound}, {}, ["a", "b", "c"]),
        ({"a": faulty, "b": sound, "c": never_masked}, {}, ["b"]),
        ({"a": skips, "b": skips, "c": skips}, {}, []),
        ({"a": fails, "b": fails}, {}, []),
        ({"a": sound, "b": sound, "c": sound}, {"strategy": "control"}, []),
        ({"a": sound, "b": sound, "c": sound}, {"host": make_host(2)}, []),
    ],
    ids=["all fixed", "one fixed", "skipped", "failed first, or absent", "no mask", "another host"],
)
def test_only_what_was_checked_and_found_fixed_is_pruned(tests, keys, pruned):
    entries = accept({"a": faulty, "b": fails, "c": never_masked})
    assert sorted(entry.test for entry in prunable_entries(judged_with(played(tests, **keys), entries))) == pruned


@pytest.mark.parametrize(("behave", "is_pruned"), [(sound, True), (never_masked, False), (fails_if_masked, False)])
def test_an_entry_that_names_no_cell_is_not_pruned_on_the_control_alone(behave, is_pruned):
    by_hand = Accepted(suite="s", test="a", kind="graphics-on-hidden-gpu")
    report = judged_with(played({"a": behave}), [by_hand, *accept({"a": behave})])
    assert (by_hand in prunable_entries(report)) == is_pruned


@pytest.mark.parametrize(("kind", "is_pruned"), [("always-fails", True), ("mask-dependent", False)])
def test_a_run_with_no_mask_prunes_only_what_needs_none(kind, is_pruned):
    report = judged_with(played({"a": sound}, strategy="control"), [Accepted(suite="s", test="a", kind=kind)])
    assert bool(prunable_entries(report)) == is_pruned


def nights(*histories):
    baseline = None
    for history in histories:
        history.baseline = baseline
        report = compared_report(history)
        baseline = Baseline(tuple(report.faults), {})
    return report


def names(records):
    return [test for record in records for test in record.tests]


def test_a_fault_in_one_more_test_is_new():
    [(_, finding)] = nights(played({"a": faulty}), played({"a": faulty, "b": faulty})).findings
    assert (finding.change, finding.new_tests) == ("new", ["b"])


def test_each_test_must_be_checked_again_under_its_own_mask():
    def night(*masks, a=sound, b=sound):
        return played({"a": a, "b": b}, EIGHT, masks=masks, follow_ups=0)

    first = {"a": fails_under("1"), "b": fails_under("2")}
    second = nights(night("0", "1", "2", **first), night("0", "1"))
    assert (names(second.fixed), names(second.not_checked)) == (["a"], ["b"])
    third = nights(night("0", "1", "2", **first), night("0", "1"), night("0", "2", b=first["b"]))
    assert [finding.change for _, finding in third.findings] == ["unchanged"]
    assert names(nights(night("0", "1", "2", **first), night("0", "1"), night("0", "2")).fixed) == ["b"]


def test_a_test_that_is_now_unchecked_is_not_fixed():
    report = nights(played({"a": faulty}), played({"a": never_masked}))
    assert (report.fixed, names(report.not_checked)) == ([], ["a"])


@pytest.mark.parametrize(("step", "fixed"), [("render", ["a"]), ("compute", []), ("read", [])])
def test_a_failing_test_is_fixed_only_if_it_came_as_far_as_its_fault(step, fixed):
    def fails_after_it(turn):
        getattr(turn, step)()
        raise AssertionError

    assert names(nights(played({"a": faulty}), played({"a": fails_after_it})).fixed) == fixed


def test_a_deleted_test_is_not_fixed_and_is_then_forgotten():
    report = nights(played({"a": faulty, "b": sound}), played({"b": sound}))
    assert (report.fixed, names(report.not_checked), report.faults) == ([], ["a"], [])


def entry(test):
    return Accepted(suite="s", kind="flaky", test=test)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_editing_keeps_the_order_and_every_note(tmp_path, newline):
    def written(test):
        return f"- test: {test}\n  kind: flaky\n  suite: s\n  reason: accepted\n"

    b = "# about b\n- {suite: s, kind: flaky, test: b}  # mine\n"
    d = "- test: d\n  # inside\n  kind: flaky\n  suite: s\n  note: |\n    - ask Ann\n\n    # or Bo\n"
    path = tmp_path / "known.yaml"
    path.write_text(f"# top\n\n{b}{d}\n# end", newline=newline)
    KnownFile(path).change(add=[entry("e"), entry("a"), entry("c")])
    expected = f"# top\n\n{written('a')}{b}{written('c')}{d}{written('e')}\n# end\n"
    assert path.read_bytes().decode() == expected.replace("\n", newline)
    file = KnownFile(path)
    file.change(remove=set(file.entries))
    assert path.read_text() == "# top\n\n# about b\n\n# end\n"


@pytest.mark.parametrize("test", ["null", "1.10", "a: #b", "é\n\n- x\n", "*", "\x1b\u2028\x85", "<<", " x "])
def test_any_name_is_read_back_as_it_was(tmp_path, test):
    KnownFile(tmp_path / "known.yaml").change(add=[entry(test)])
    KnownFile(tmp_path / "known.yaml").change(add=[entry("\U0001f600")])
    assert [each.test for each in read_known_file(tmp_path / "known.yaml")] == [test, "\U0001f600"]


def test_a_name_that_is_not_utf_8_can_be_accepted(tmp_path):
    KnownFile(tmp_path / "known.yaml").change(add=accept({"a\udcff\0": fails}))
    assert new_in(played({"a\udcff\0": fails}), read_known_file(tmp_path / "known.yaml")) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- {suite: s, kind: flaky}\n- {suite: s, kind: flakey}", ":2: kind: 'flakey' is not allowed"),
        ("- suite: s\n  kind: flaky\n  tset: a", ":3: tset: unknown key"),
        ("- {suite: s, kind: flaky}\n<<<<<<< HEAD\n", ":[23]: not valid YAML"),
        ("- {suite: s, kind: flaky}\n- a", ":2: expected keys with values"),
        ("known: 5", ":1: expected a list"),
        ("{}", ":1: expected a list"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "known.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        KnownFile(tmp_path / "known.yaml")


def test_an_unknown_kind_gets_its_choices_in_short_lines(project):
    project.write("gpu-matrix-known.yaml", "- {test: a, kind: nope, suite: s}\n")
    done = project.run_on("pair", "--", "true")
    assert (done.code, "always-fails" in done.err) == (2, True)
    assert max(map(len, done.err.splitlines())) <= 200
