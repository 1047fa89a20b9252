"""What the hooks in a cell's Python record of a test session, and which tests they let run."""

import json
import sys

import pytest

from gpu_matrix.hosts.layers.witness import Witness
from support import exhaustive

TWO_TESTS = """
    import unittest
    class TestIt(unittest.TestCase):
        def test_passes(self): pass
        @unittest.skip("no renderer")
        def test_skips(self): pass
"""
XDIST = ["-p", "xdist", "-n", "2"]


class Session:
    """One command under the witness, with no gpu-matrix process around it."""

    def __init__(self, project, *command, selection=None, learn=False):
        events = project.write("events", "")
        env = dict(project.env)
        Witness(str(events)).apply(env)
        if selection is not None:
            env["GPU_MATRIX_SELECTION"] = str(project.write("selection.json", json.dumps(selection)))
        if learn:
            env["GPU_MATRIX_LEARN"] = "1"
        self.done = project.shell(*command, env=env)
        self._events = [json.loads(line) for line in events.read_text().splitlines()]

    def events(self, kind):
        return [event for event in self._events if event["event"] == kind]

    @property
    def outcomes(self):
        """By the last part of each test's id."""
        return {short(event["test"]): event["outcome"] for event in self.events("outcome")}

    @property
    def selected(self):
        return [test for event in self.events("selected") for test in event["tests"]]

    @property
    def left_out(self):
        return sum(event.get("left_out", 0) for event in self.events("selected"))

    @property
    def touched(self):
        return {event.get("scope") or short(event.get("test", "")) for event in self.events("touch")}


def short(test):
    return test.replace("::", ".").rpartition(".")[2]


@pytest.mark.parametrize(
    "command",
    [
        "PYTHONPATH=src pytest",
        "python -I -m pytest",
        "python -m unittest",
        exhaustive("python -u -X dev -E -m pytest"),
        exhaustive("coverage run -m pytest"),
        exhaustive("pytest -p xdist -n 2"),
        exhaustive("python -c 'import pytest; pytest.main([])'"),
    ],
)
def test_outcomes_are_recorded_however_the_runner_starts(project, command):
    project.write("test_it.py", TWO_TESTS)
    session = Session(project, "sh", "-c", command)
    assert session.done.code == 0, session.done.err
    assert session.outcomes == {"test_passes": "passed", "test_skips": "skipped"}
    assert list(map(short, session.selected)) == ["test_passes", "test_skips"]
    assert [event["code"] for event in session.events("session-end")] == [0]


@pytest.mark.parametrize("path", ["mine", "mine:$PYTHONPATH", "$PYTHONPATH:mine"])
def test_the_users_sitecustomize_runs_once_wherever_it_is_on_the_path(project, path):
    project.write("mine/sitecustomize.py", "print('mine')")
    code = "import sitecustomize, sys; print(sitecustomize.__file__, '_gpu_matrix' in sys.modules)"
    done = Session(project, "sh", "-c", f'PYTHONPATH={path} python -c "{code}"').done
    assert done.out.split() == ["mine", f"{project.folder}/mine/sitecustomize.py", "True"]
    assert done.err == ""


def test_a_runner_that_a_test_starts_is_not_taken_for_the_suite_and_leaves_nothing_out(project):
    project.write("inner.py", "import unittest\nclass T(unittest.TestCase):\n def test_inner(self): assert False")
    project.write(
        "test_it.py",
        """
        import subprocess, sys, pytest
        def test_child(): assert subprocess.call([sys.executable, "-m", "pytest", "inner.py"]) == 1
        def test_unittest(): assert subprocess.call([sys.executable, "-m", "unittest", "inner"]) == 1
        def test_in_process(): assert pytest.main(["inner.py"]) == 1
        """,
    )
    session = Session(project, "pytest", selection={"only": ["test_it.py"]})
    assert session.outcomes == dict.fromkeys(["test_child", "test_unittest", "test_in_process"], "passed")
    assert len(session.events("pytest")) == 1


def test_each_kind_of_ending_has_its_outcome_even_when_tests_break_the_os_module(project):
    project.write(
        "test_it.py",
        """
        import json, os, pytest
        @pytest.fixture
        def bad_teardown():
            yield
            raise OSError("teardown")
        @pytest.mark.xfail
        def test_xfail(): assert False
        @pytest.mark.xfail(run=False)
        def test_never_run(): pass
        def test_teardown(bad_teardown): pass
        def test_mocks(monkeypatch):
            for module, name in [(os, "open"), (os, "write"), (os, "getpid"), (json, "dumps")]:
                monkeypatch.setattr(module, name, None)
        def test_stops(): assert False, "stop"
        def test_after(): pass
        """,
    )
    session = Session(project, "pytest", "--maxfail=2")
    assert session.outcomes == {
        "test_xfail": "xfailed",
        "test_never_run": "skipped",
        "test_teardown": "failed",
        "test_mocks": "passed",
        "test_stops": "failed",
    }
    assert short(session.selected[-1]) == "test_after"
    assert session.events("session-end")[0]["code"] == 1


@pytest.mark.exhaustive
def test_a_test_that_kills_its_xdist_worker_has_failed_and_finished(project):
    project.write("test_it.py", "import os\ndef test_dies(): os._exit(1)\ndef test_after(): pass")
    session = Session(project, "pytest", "-p", "xdist", "-n", "1")
    assert session.outcomes == {"test_dies": "failed", "test_after": "passed"}
    assert len(session.events("finished")) == len(session.selected) == 2


def test_unittest_names_the_tests_that_a_class_skip_or_a_subtest_decides(project):
    project.write(
        "test_it.py",
        """
        import unittest
        class NoGpu(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise unittest.SkipTest("no GPU")
            def test_one(self): pass
            def test_two(self): pass
        class Other(unittest.TestCase):
            def test_parts(self):
                with self.subTest(1): self.fail("a part")
            def test_unasked(self): pass
        """,
    )
    only = ["test_it.NoGpu.test_one", "test_it.NoGpu.test_two", "test_it.Other.test_parts"]
    session = Session(project, sys.executable, "-m", "unittest", selection={"only": only})
    assert session.outcomes == {"test_one": "skipped", "test_two": "skipped", "test_parts": "failed"}
    assert session.left_out == 1


@pytest.mark.parametrize("arguments", [[], exhaustive(XDIST)], ids=["plain", "xdist"])
def test_reads_of_the_mask_are_laid_at_the_test_fixture_or_import_that_made_them(project, arguments):
    read = "os.environ.get('CUDA_VISIBLE_DEVICES')"
    project.write("conftest.py", f"import os\n{read}")
    project.write("helper.py", f"import os\nMASK = {read}")
    project.write("test_first.py", "import helper\ndef test_first(): pass")
    project.write("test_second.py", "from helper import MASK\ndef test_second(): pass")
    project.write(
        "test_it.py",
        f"""
        import os, subprocess, sys, pytest
        @pytest.fixture(scope="session")
        def inner(): {read}
        @pytest.fixture(scope="module")
        def outer(request): request.getfixturevalue("inner")
        @pytest.fixture(scope="module")
        def late():
            yield
            {read}
        @pytest.fixture(scope="module", params=[False, True])
        def each(request): request.param and {read}
        def test_each(each): pass
        def test_outer(outer): pass
        def test_outer_again(request): request.getfixturevalue("outer")
        def test_late(late): pass
        def test_reads(): os.getenv("CUDA_VISIBLE_DEVICES")
        def test_copies(): dict(os.environ)
        def test_child(): subprocess.run([sys.executable, "-c", "import os; {read}"], check=True)
        def test_idle(tmp_path, monkeypatch): monkeypatch.setenv("OTHER", os.environ.get("HOME", ""))
        """,
    )
    session = Session(project, "pytest", *arguments, learn=True)
    inner, outer, late = (f"fixture:test_it.py::{name}" for name in ("inner", "outer", "late"))
    imports = {"", "import:test_first.py"}
    second = "fixture:test_it.py::each[1]"
    assert session.touched == {inner, late, second, "test_reads", "test_copies", "test_child", *imports}
    fixtures = {short(event["test"]): event.get("fixtures") for event in session.events("finished")}
    assert fixtures["test_outer"] == [inner, outer]
    assert fixtures["test_outer_again"] == [inner, outer]
    assert fixtures["test_late"] == [late]
    assert fixtures["test_each[True]"] == [second]
    assert fixtures["test_reads"] is None


@pytest.mark.parametrize(("count", "arguments"), [(500, []), exhaustive(10_000, XDIST)], ids=["plain", "xdist"])
def test_only_the_tests_that_are_named_are_left_out_whatever_their_ids(project, count, arguments):
    kept = 300
    odd = ["a b", "x::y[0]", "quote'\"", "-k"]
    project.write(
        "test_it.py",
        f"""
        import pytest
        @pytest.mark.parametrize("value", [*{odd}, *range({count})])
        def test_it(value): pass
        """,
    )
    unwanted = [f"test_it.py::test_it[{value}]" for value in [*odd, *range(kept, count)]]
    session = Session(project, "pytest", "-q", *arguments, selection={"leave_out": [*unwanted, "absent"]})
    assert session.selected == [f"test_it.py::test_it[{number}]" for number in range(kept)]
    assert session.left_out == len(unwanted)
    assert len(session.outcomes) == kept


def test_a_rerun_imports_only_the_files_of_its_tests(project):
    project.write("test_broken.py", "raise ImportError")
    project.write("test_it.py", "import pytest\n@pytest.mark.parametrize('n', 'ab')\ndef test_a(n): pass\n")
    project.write("more/test_more.py", "def test_b(): pass\ndef test_bb(): pass")
    session = Session(project, "pytest", selection={"only": ["test_it.py::test_a", "more/test_more.py::test_b"]})
    assert session.done.code == 0
    assert set(session.outcomes) == {"test_a[a]", "test_a[b]", "test_b"}


@pytest.mark.parametrize("arguments", [[], exhaustive(XDIST)], ids=["plain", "xdist"])
def test_leaving_out_every_test_fails_neither_pytest_nor_its_coverage_threshold(project, arguments):
    project.write("test_it.py", "def test_it():\n    pass")
    coverage = ["-p", "pytest_cov", "--cov=.", "--cov-fail-under=100"]
    session = Session(project, "pytest", *coverage, *arguments, selection={"leave_out": ["test_it.py::test_it"]})
    assert session.done.code == 0, session.done.out
    assert session.left_out == 1


def test_the_gpus_mark_is_reported_and_skips_where_too_few_are_visible(project):
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.mark.gpus(2)
        def test_two(): pass
        @pytest.mark.gpus(3)
        def test_three(): pass
        @pytest.mark.gpus("a100")
        def test_own_mark(): pass
        @pytest.mark.gpus(8, kind="a100")
        def test_own_mark_with_a_count(): pass
        """,
    )
    assert [event["gpus"] for event in Session(project, "pytest", "--strict-markers").events("needs")] == [2, 3]
    done = project.call("exec", "--host", "simulated:pair", "--", "pytest", "-rs")
    assert "3 passed, 1 skipped in" in done.out
    assert "it needs 3 visible GPUs, and has 2" in done.out


def test_skips_behind_align_are_not_a_pass_and_nor_is_a_pytest_that_was_out_of_reach(project):
    project.write("test_it.py", "import pytest\ndef test_it(): pytest.skip('no renderer')")
    out_of_reach = f"import sys; sys.path += {sys.path}; import pytest; pytest.main([])"
    project.matrix(
        "simulated:single",
        aligned={"command": "gpu-matrix exec --align -- pytest", "masks": ["0"]},
        unseen={"command": ["python", "-S", "-c", out_of_reach], "masks": ["0"]},
    )
    done = project.run()
    assert done.code == 3
    aligned, unseen = done.report["problems"]
    assert "all tests were skipped" in aligned
    assert "pytest ran without our plugin" in unseen


BY_MODE = """
    import os, unittest
    def setUpModule(): pass
    class TestIt(unittest.TestCase):
        def test_it(self):
            os.environ.get("CUDA_VISIBLE_DEVICES")
            if os.environ.get("MODE") == "skip": self.skipTest("no GPU")
            assert os.environ.get("MODE") != "fail"
"""
IN_PYTEST = "test_it.py::TestIt::test_it"
RUNNERS = [
    ("pytest", IN_PYTEST),
    ("python -m unittest", "test_it.TestIt.test_it"),
    exhaustive("pytest -p xdist -n 2", IN_PYTEST),
]


def steps(session):
    return [(short(event["test"]), event["outcome"]) for event in session.events("outcome")]


@pytest.mark.parametrize(("runner", "test"), RUNNERS)
def test_a_test_that_an_earlier_session_had_has_its_own_id_in_every_event(project, runner, test):
    project.write("test_it.py", BY_MODE)
    session = Session(project, "sh", "-c", f"{runner} && MODE=skip {runner}", learn=True)
    assert steps(session) == [("test_it", "passed"), ("test_it (run 2)", "skipped")]
    assert session.selected == [test, f"{test} (run 2)"]
    for kind in ("started", "finished", "touch"):
        assert {event.get("test") for event in session.events(kind)} - {None} == set(session.selected)
    first, second = (set(event["fixtures"]) for event in session.events("finished"))
    assert first.isdisjoint(second)


@pytest.mark.parametrize(("runner", "test"), [RUNNERS[1], exhaustive(*RUNNERS[0]), RUNNERS[2]])
@pytest.mark.parametrize(
    ("key", "suffix", "expected"),
    [
        ("leave_out", "", ["test_it (run 2)"]),
        ("leave_out", " (run 2)", ["test_it"]),
        ("only", " (run 2)", ["test_it (run 2)"]),
        ("only", "", ["test_it", "test_it (run 2)"]),
    ],
)
def test_each_run_of_a_test_keeps_its_id_whatever_is_left_out(project, runner, test, key, suffix, expected):
    project.write("test_it.py", BY_MODE)
    session = Session(project, "sh", "-c", f"{runner} && MODE=other {runner}", selection={key: [test + suffix]})
    assert list(session.outcomes) == expected


@pytest.mark.parametrize(
    ("script", "second"),
    [
        ("MODE=fail pytest || pytest -v --lf", "test_it"),
        ("export MODE=fail; python -m unittest || python -m unittest", "test_it"),
        ("MODE=fail python -m unittest || python -m unittest", "test_it (run 2)"),
        ("export MODE=fail; python -m unittest; cd .copy; python -m unittest", "test_it (run 2)"),
        exhaustive("pytest --collect-only && pytest && pytest", "test_it"),
        exhaustive("RANK=0 pytest & RANK=1 pytest; wait", "test_it"),
    ],
)
def test_a_retry_or_another_rank_is_no_second_test(project, script, second):
    project.write("test_it.py", BY_MODE)
    project.write(".copy/test_it.py", BY_MODE)
    assert [test for test, _ in steps(Session(project, "bash", "-c", script))] == ["test_it", second]


def test_sessions_keep_their_ids_in_a_cell_where_they_come_in_another_order(project):
    project.write("a/test_it.py", BY_MODE)
    project.write("b/test_it.py", BY_MODE)
    a, b = "(cd a; python -m unittest)", "(cd b; MODE=fail python -m unittest)"
    script = f'if [ "$CUDA_VISIBLE_DEVICES" = 1 ]; then {b}; {a}; else {a}; {b}; fi; true'
    project.matrix("simulated:pair", s={"command": ["sh", "-c", script], "masks": ["0", "1"], "follow_ups": 0})
    finding = project.run().finding
    assert (finding["kind"], finding["tests"]) == ("always-fails", ["test_it.TestIt.test_it (run 2)"])


def test_what_unittest_does_for_a_class_or_a_module_belongs_to_its_tests(project):
    read = "os.environ.get('CUDA_VISIBLE_DEVICES')"
    plain = "class Plain(unittest.TestCase):\n def test_plain(self): pass\n"
    project.write("test_a.py", f"import os, unittest\ndef tearDownModule(): {read}\n{plain}")
    project.write("test_b.py", f"import os, unittest\ndef setUpModule(): {read}\n{plain}")
    project.write(
        "test_c.py",
        f"""
        import os, unittest
        class Down(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): {read}
            def test_down(self): pass
        class Idle(unittest.TestCase):
            def test_idle(self): pass
        class Up(unittest.TestCase):
            @classmethod
            def setUpClass(cls): {read}
            def test_one(self): pass
            def test_two(self): pass
        """,
    )
    session = Session(project, sys.executable, "-m", "unittest", learn=True)
    assert session.touched == {f"fixture:{name}" for name in ("test_a", "test_b", "test_c.Down", "test_c.Up")}
    untouched = [each["test"] for each in session.events("finished") if session.touched.isdisjoint(each["fixtures"])]
    assert untouched == ["test_c.Idle.test_idle"]
