"""The whole suite runs in the control and under the hardest mask, and other cells run the tests that need them."""

from collections import Counter

import pytest

from support import GPU_MATRIX, exhaustive

CONFTEST = """
    import os, pytest

    def pytest_runtest_call(item):
        with open("ran", "a") as file:
            print(os.environ["GPU_MATRIX_CELL"], item.name, file=file)
"""
MIXED = """
    import os, pytest

    def test_plain():
        pass

    def test_reads_the_mask():
        os.environ.get("CUDA_VISIBLE_DEVICES")
"""
ONE_MASK = {"gpus": [1], "forms": ["index"], "exclude": [{"mask": "1"}]}
TWO_MASKS = {"gpus": [1], "forms": ["index"]}
"""On a pair, s.index-1 is the hardest."""


def ran(project):
    """Returns how often each cell has run each test since the last call."""
    file = project.folder / "ran"
    lines = file.read_text().splitlines()
    file.unlink()
    return Counter(tuple(line.split()) for line in lines)


def cells_of(test, runs):
    return {cell for cell, name in runs if name == test}


@pytest.fixture
def project(project):
    project.write("conftest.py", CONFTEST)
    return project


def test_masked_cells_run_only_affected_tests_also_when_resumed(project):
    project.tests(MIXED, "simulated:pair", **TWO_MASKS)
    assert project.run().code == 0
    runs = ran(project)
    assert cells_of("test_plain", runs) == {"s.control", "s.index-1"}
    assert cells_of("test_reads_the_mask", runs) == {"s.control", "s.index-1", "s.index-0"}

    journal = project.folder / "gpu-matrix-report/journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-2]))
    assert project.run("--resume").code == 0
    assert ran(project) == {("s.index-0", "test_reads_the_mask"): 1}


@pytest.mark.exhaustive
@pytest.mark.parametrize("arguments", [["--tests", "all"], ["--cell", "s.index-0"]], ids=" ".join)
def test_every_test_runs_when_asked_or_without_a_control(project, arguments):
    project.tests(MIXED, "simulated:pair", **TWO_MASKS)
    assert project.run(*arguments).code == 0
    assert "s.index-0" in cells_of("test_plain", ran(project))


@pytest.mark.exhaustive
def test_under_xdist_a_test_that_needs_more_masks_gets_them_whatever_its_id(project):
    ways = """
        import ctypes, subprocess, pytest

        @pytest.fixture(scope="session")
        def context():
            import kit
            kit.render(kit.egl_index(0))

        @pytest.mark.parametrize("n", range(3))
        def test_fixture(context, n):
            pass

        @pytest.mark.parametrize("odd", ["a::b(call)", "\N{SNOWMAN}[", "-k"])
        def test_child(odd):
            subprocess.run(["nvidia-smi", "-L"], check=True)

        def test_driver():
            ctypes.CDLL("libcuda.so.1").cuInit(0)

        @pytest.mark.parametrize("n", range(8))
        def test_plain(n):
            pass
    """
    project.write("test_it.py", ways)
    project.matrix("simulated:pair", s={"pytest": ["-p", "xdist.plugin", "-n", "2"], **TWO_MASKS})
    done = project.run()
    assert done.code == 0, done.out
    masked = Counter(name.partition("[")[0] for cell, name in ran(project) if cell == "s.index-0")
    assert masked == {"test_fixture": 3, "test_child": 3}


@pytest.mark.exhaustive
def test_a_check_of_the_whole_suite_fails_no_part_of_it(project):
    project.write("test_it.py", MIXED)
    script = 'pytest && grep "$GPU_MATRIX_CELL test_plain" ran'
    project.matrix("simulated:pair", s={"command": ["sh", "-c", script], **TWO_MASKS})
    done = project.run()
    assert done.code == 0, done.out
    assert done.statuses == ["passed"] * 3


@pytest.mark.exhaustive
def test_a_test_that_needs_a_plain_one_to_run_first_is_no_finding(project):
    dependent = """
        import os

        prepared = []

        def test_prepares():
            prepared.append(True)

        def test_uses():
            os.environ.get("CUDA_VISIBLE_DEVICES")
            assert prepared
    """
    project.write("test_a.py", dependent)
    project.write("test_b.py", "def test_elsewhere(): pass")
    project.matrix(
        "simulated:pair",
        s={"pytest": [], **TWO_MASKS},
    )
    done = project.run("--follow-ups", "0")
    assert done.code == 0, done.out
    assert done.statuses == ["passed"] * 3
    assert cells_of("test_prepares", ran(project)) == {"s.control", "s.index-1", "s.index-0.whole"}


@pytest.mark.exhaustive
def test_a_marked_test_gets_cells_of_its_size(project):
    marked = """
        import pytest

        @pytest.mark.gpus(3)
        def test_three():
            pass

        def test_any():
            pytest.importorskip("os").getenv("CUDA_VISIBLE_DEVICES")
    """
    project.tests(marked, gpus=[1], forms=["index"])
    done = project.run()
    assert done.code == 0, done.out
    sizes = {cell["id"]: len(cell["gpus"]) for cell in done.report["cells"]}
    assert {sizes[cell] for cell in cells_of("test_three", ran(project))} == {3, 8}


def test_a_control_that_times_out_ends_its_suite_with_advice_that_works(project):
    project.program("time.sleep(600 * (not os.path.exists('quick')))", "simulated:pair", **ONE_MASK)
    done = project.run("--timeout", "0.5")
    assert done.code != 0
    assert done.statuses == ["timed-out", "cancelled"]
    assert done.report["follow_ups"] == []
    assert "--resume --timeout 2" in done.out
    project.write("quick", "")
    assert project.run("--resume", "--timeout", "5m").statuses == ["passed", "passed"]


def test_arguments_and_named_tests_narrow_the_pytest_suites_only(project):
    project.write("test_it.py", MIXED + "\n    def test_plain_too(): pass")
    project.matrix("simulated:pair", s={"pytest": [], "masks": ["0"]}, c={"command": ["test", "a"], "masks": ["0"]})
    named = ["--test", "test_it.py::test_plain", "--test", "test_it.py::test_reads_the_mask"]
    assert project.run(*named, "--", "-k", "plain").statuses == ["passed", "passed"]
    assert ran(project) == {("s.index-0", "test_plain"): 1}


@pytest.mark.exhaustive
def test_a_long_cell_says_how_far_its_tests_have_come(project):
    waiting = """
        import os, time

        def test_quick():
            pass

        def test_waits():
            while not os.path.exists("go"):
                time.sleep(0.05)
    """
    project.tests(waiting, "simulated:pair", masks=["0"], timeout=120)
    process = project.start(*GPU_MATRIX, "run", "--verbose")
    assert any("s.index-0: 1 of 2 tests" in line for line in process.stdout)
    project.write("go", "")
    assert project.finish(process).code == 0


@pytest.mark.parametrize(
    ("reader", "variables"),
    [
        ("helper.py", "os.environ"),
        exhaustive("conftest.py", "os.environ"),
        exhaustive("conftest.py", "dict(os.environ)"),
        exhaustive("helper.py", "dict(v.split('=', 1) for v in open('/proc/self/environ').read().split(chr(0))[:-1])"),
    ],
)
def test_a_number_that_other_code_read_for_a_test_is_tried_under_a_numbered_mask(project, reader, variables):
    reading = f"""
    import functools, os

    @functools.cache
    def device():
        first = {variables}.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        return int(first) if first.isdigit() else 0
    """
    project.write("helper.py", reading)
    project.write("conftest.py", "import helper\n" + "helper.device()" * (reader == "conftest.py"))
    tests = "import helper, kit\ndef test_first(): helper.device()\ndef test_later(): kit.compute(helper.device())"
    project.tests(tests, "simulated:pair", gpus=[1], follow_ups=0)
    assert project.run().finding["tests"] == ["test_it.py::test_later"]


PICKS_A_GPU = 'case "$CUDA_VISIBLE_DEVICES" in [0-9]) GPU=$CUDA_VISIBLE_DEVICES;; *) GPU=0;; esac; export GPU'
PICKS_WITH_GETENV = """
import ctypes
getenv = ctypes.CDLL("libc.so.6").getenv
getenv.restype = ctypes.c_char_p
mask = getenv(b"CUDA_VISIBLE_DEVICES") or b""
os.environ["GPU"] = mask.decode() if mask.isdigit() else "0"
"""
PICKS_FROM_SETTINGS = """
import configparser, os
mask = configparser.RawConfigParser(os.environ).defaults().get("cuda_visible_devices", "")
os.environ["GPU"] = mask if mask.isdigit() else "0"
"""
MAKEFILE = "export GPU := $(or $(filter 0 1,$(CUDA_VISIBLE_DEVICES)),0)\ntest:\n\tpytest\n"


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (["sh", "-c", ". ./env.sh; exec pytest"], {"env.sh": PICKS_A_GPU}),
        exhaustive(["bash", "-c", f"{PICKS_A_GPU}; pytest"], {}),
        exhaustive(["make"], {"Makefile": MAKEFILE}),
        (["pytest"], {"conftest.py": f"import os{PICKS_WITH_GETENV}"}),
        (["pytest"], {"conftest.py": PICKS_FROM_SETTINGS}),
    ],
    ids=["a sourced script", "a command line", "make", "getenv", "a library's copy"],
)
def test_a_number_that_was_read_before_the_tests_is_tried_under_a_numbered_mask(project, command, files):
    for name, text in files.items():
        project.write(name, text)
    project.write("test_it.py", "import kit, os\ndef test_computes(): kit.compute(int(os.environ['GPU']))")
    project.matrix("simulated:pair", s={"command": command, "gpus": [1], "follow_ups": 0})
    assert project.run().finding["tests"] == ["test_it.py::test_computes"]


def test_a_script_that_does_not_name_the_mask_costs_no_further_cell(project):
    project.write("test.sh", "pytest")
    project.write("test_it.py", "import kit\ndef test_computes(): kit.compute(0)")
    project.matrix("simulated:pair", s={"command": ["sh", "test.sh"]})
    assert project.run().statuses == ["passed"] * 2


@pytest.mark.parametrize(
    ("then", "starts_the_reserve"),
    [
        ("pass", False),
        ("kit.render(0)", True),
        exhaustive("assert False", True),
        exhaustive("kit.free_memory(kit.nvml_index(0))", True),
    ],
)
def test_a_suite_that_only_counts_the_gpus_gets_few_masks_until_it_does_more(project, then, starts_the_reserve):
    asks = "import kit, os, subprocess\ndef test_asks():\n    subprocess.run(['nvidia-smi', '-L'], check=True)\n"
    then = f"    if os.environ['GPU_MATRIX_CELL'] == 's.index-1-0': {then}"
    project.tests(asks + then, "simulated:pair", follow_ups=0)
    project.run()
    cells = cells_of("test_asks", ran(project))
    assert cells >= {"s.control", "s.uuid-1", "s.index-1-0"}
    assert len(cells) == (8 if starts_the_reserve else 3)


@pytest.mark.parametrize(
    "keeps",
    ["def test_first(): kept.update(settings())", exhaustive("def test_first(): kept[MASK] = os.getenv(MASK, '')")],
)
def test_a_mask_that_one_test_keeps_for_another_is_tried_in_numbers(project, keeps):
    start = "import kit, os\nfrom kit import MASK\nkept = {}\ndef settings(): return dict(os.environ)\n"
    uses = "def test_later(): kit.compute(int(kept[MASK]) if kept.get(MASK, '').isdigit() else 0)"
    project.tests(f"{start}{keeps}\n{uses}", "simulated:pair", gpus=[1], follow_ups=0)
    assert project.run().finding["tests"] == ["test_it.py::test_later"]


def test_restoring_the_environment_costs_no_further_cell(project):
    restores = """
        import kit, os
        from unittest import mock

        def test_computes(monkeypatch):
            with mock.patch.dict(os.environ):
                kit.compute(0)
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    """
    project.tests(restores, "simulated:pair")
    assert project.run().statuses == ["passed"] * 2


def test_copying_the_environment_in_one_test_selects_no_other(project):
    project.tests("import os\ndef test_copies(): dict(os.environ)\ndef test_plain(): pass", "simulated:pair", gpus=[1])
    assert project.run().code == 0
    assert len(cells_of("test_plain", ran(project))) == 2


@pytest.mark.parametrize(("name", "code"), [("./sub/test_it.py::test_plain", 0), ("sub/test_it.py::test_typo", 3)])
def test_a_named_test_is_found_from_the_working_folder_or_fails_the_run(project, name, code):
    project.write("sub/pytest.ini", "[pytest]")
    project.write("sub/test_it.py", MIXED)
    project.matrix("simulated:pair", s={"pytest": ["sub"], "masks": ["0"]})
    done = project.run("--test", name)
    assert done.code == code, done.out
    assert (f"--test {name} matches no test" in done.out) == bool(code)


@pytest.mark.exhaustive
def test_a_named_test_is_found_though_xdist_adds_its_group(project):
    project.write("test_it.py", "import pytest\n@pytest.mark.xdist_group('g')\ndef test_a(): pass\ndef test_b(): pass")
    project.matrix("simulated:pair", s={"pytest": ["-p", "xdist.plugin", "-n1", "--dist=loadgroup"], "masks": ["0"]})
    assert project.run("--test", "test_it.py::test_a").code == 0
    assert [name for _, name in ran(project)] == ["test_a"]


@pytest.mark.parametrize("start_method", ["forkserver", exhaustive("spawn")])
def test_a_task_belongs_to_the_test_that_sent_it_and_not_to_the_one_that_started_the_worker(project, start_method):
    pooled = f"""
        import functools, multiprocessing, kit
        from concurrent.futures import ProcessPoolExecutor

        pool = functools.cache(lambda: ProcessPoolExecutor(1, multiprocessing.get_context("{start_method}")))

        @functools.cache
        def number():
            first = (kit.mask_entries() or ["0"])[0]
            return int(first) if first.isdigit() else 0

        def warm_up():
            number()
            kit.compute(0)

        def train():
            kit.compute(number())

        def test_warms_up():
            pool().submit(warm_up).result()

        def test_trains():
            pool().submit(train).result()
    """
    project.tests(pooled, "simulated:pair", gpus=[1], follow_ups=0)
    assert project.run().finding["tests"] == ["test_it.py::test_trains"]


def test_a_mask_that_is_put_back_twice_is_not_left_changed(project):
    patches = """
        import os
        from unittest import mock

        def test_patches():
            for _ in range(2):
                with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
                    pass

        def test_reads():
            os.getenv("CUDA_VISIBLE_DEVICES")
    """
    project.tests(patches, "simulated:pair", masks=["1"])
    assert project.run().statuses == ["passed"]


@pytest.mark.exhaustive
@pytest.mark.parametrize(("threshold", "kinds"), [(60, []), (100, ["always-fails"])])
@pytest.mark.parametrize("wrapper", ["exec ", "true && "], ids=["alone", "in a script"])
def test_a_test_that_skips_under_a_mask_fails_no_threshold_of_coverage(project, wrapper, threshold, kinds):
    project.write("lib.py", "def two():\n" + "    print()\n" * 5 + "def never():\n    print()\n")
    project.write("test_it.py", "import lib, pytest\n@pytest.mark.gpus(2)\ndef test_two(): lib.two()\ndef test(): pass")
    script = f"{wrapper}pytest -p pytest_cov --cov=lib --cov-fail-under={threshold}; exit $?"
    project.matrix("simulated:pair", s={"command": ["sh", "-c", script], "forms": ["uuid"]})
    done = project.run()
    assert (done.kinds, done.report["unchecked"]) == (kinds, []), done.out
