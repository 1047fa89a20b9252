"""Work on a GPU that is visible, and still the wrong one."""

import pytest

HELPERS = """
    import ctypes, os, subprocess, sys
    from ctypes import byref, c_void_p
    import kit
    cuda = ctypes.CDLL("libcuda.so.1")
    runtime = ctypes.CDLL("libcudart.so.13")

    def made(function, *arguments):
        handle = c_void_p()
        kit.check(function(byref(handle), *arguments))
        return handle

    def work(ordinal):
        kit.check(runtime.cudaSetDevice(ordinal))
        return made(runtime.cudaMalloc, 64)

    def start_ranks(*ordinals):
        if "RANK" in os.environ:
            return int(os.environ["RANK"])
        for ordinal in ordinals:
            subprocess.run([sys.executable, *sys.argv], env=os.environ | {"RANK": str(ordinal)}, check=True)
        sys.exit()
"""
ONE_CELL = {"host": "simulated:pair", "masks": ["1,0"], "follow_ups": 0}


@pytest.fixture(autouse=True)
def helpers(project):
    project.write("helpers.py", HELPERS)


def findings_by_test(done):
    return {test.partition("::")[2]: finding for finding in done.report["findings"] for test in finding["tests"]}


def kinds_by_test(done):
    return {test: finding["kind"] for test, finding in findings_by_test(done).items()}


MISMATCHES = """\
    from helpers import *

    def test_ignores_the_error():
        runtime.cudaSetDevice(0)
        event = made(runtime.cudaEventCreate)
        work(1)
        runtime.cudaEventRecord(event, None)

    def test_gives_up():
        memory = work(1)
        work(0)
        assert cuda.cuPointerGetAttribute(byref(c_void_p()), 3, memory) == 0

    def test_asks_and_then_copies():
        memory, own = work(1), work(0)
        if cuda.cuPointerGetAttribute(byref(c_void_p()), 3, memory):
            kit.check(runtime.cudaMemcpyPeer(own, 0, memory, 1, 64))
"""


@pytest.mark.parametrize(("host", "inside"), [("simulated:pair", None), ("decoy:pair", "simulated:single")])
def test_each_line_that_mixes_devices_is_a_finding(project, host, inside):
    project.tests(MISMATCHES, **ONE_CELL | {"host": host})
    done = project.run(inside=inside)
    assert kinds_by_test(done) == dict.fromkeys(["test_ignores_the_error", "test_gives_up"], "wrong-current-device")
    event, memory = findings_by_test(done).values()
    assert (event["site"], memory["site"]) == ("test_it.py:7", "test_it.py:12")
    assert "an event of device 0 and a stream of device 1" in event["message"]
    assert "device 0 was current" in memory["message"]
    assert "memory of device 1" in memory["message"]
    assert "torch.cuda.device" in memory["fix"]


def test_the_fixture_gives_a_test_a_cell_with_several_gpus_and_holds_it_to_its_ordinal(project):
    code = """
        import pytest
        from helpers import *

        @pytest.fixture(scope="module")
        def model(gpu_ordinal):
            return work(0)

        def test_means_no_gpu():
            work(0)

        def test_obeys(gpu_ordinal):
            work(gpu_ordinal)

        def test_ignores(gpu_ordinal):
            work(0)

        def test_only_reads_another(gpu_ordinal):
            kit.check(runtime.cudaMemcpy(work(gpu_ordinal), kept, 64, 4))

        def test_copies_rows_to_another(gpu_ordinal):
            kit.check(runtime.cudaMemcpy2D(kept, 8, work(gpu_ordinal), 8, 8, 2, 4))

        def test_has_a_fixture_that_ignores(model):
            pass

        kept = work(0)
    """
    project.tests(code, "simulated:pair", follow_ups=0)
    done = project.run()
    faulty = ["test_ignores", "test_copies_rows_to_another", "test_has_a_fixture_that_ignores"]
    assert kinds_by_test(done) == dict.fromkeys(faulty, "ordinal-ignored")
    assert "given ordinal 1, and computed on ordinal 0" in done.finding["message"]


@pytest.mark.parametrize(
    ("computes_on", "renders_on", "did"),
    [("given", "given", None), ("0", "given", "computed"), ("given", "0", "rendered")],
)
def test_a_commands_ordinal_binds_compute_and_rendering(project, computes_on, renders_on, did):
    code = f"""
        from helpers import *
        given = int(sys.argv[1].removeprefix("cuda:"))
        assert os.environ["DEVICE"] == str(given) == "1"
        work({computes_on})
        kit.render(kit.egl_index({renders_on}))
    """
    command = ["python", "program.py", "cuda:{gpu-ordinal}"]
    project.program(code, command=command, env={"DEVICE": "{gpu-ordinal}"}, **ONE_CELL)
    done = project.run()
    assert done.kinds == (["ordinal-ignored"] if did else [])
    assert not did or f"{did} on ordinal 0" in done.finding["message"]


def test_the_ordinal_is_0_in_the_control_and_the_highest_under_a_mask(project):
    project.matrix("simulated:b300x8", s={"command": ["echo", "{gpu-ordinal}"]})
    done = project.run("--cell=s.control", "--cell=s.index-5-1-2")
    assert [done.log(0), done.log(1)] == ["0\n", "2\n"]
    assert project.call("exec", "--cell=s.index-5-1").out == "1\n"


def test_a_default_device_that_lands_on_hidden_gpus_stays_one_finding(project):
    code = "from helpers import *; work(int(sys.argv[1])); kit.render(0)"
    command = ["python", "program.py", "{gpu-ordinal}"]
    project.program(code, "simulated:pair", command=command, masks=["0", "1,0"], follow_ups=0)
    assert project.run().kinds == ["graphics-on-hidden-gpu"]


@pytest.mark.parametrize(
    ("code", "is_stray"),
    [
        pytest.param("made(runtime.cudaMalloc, 4); work(rank)", True, id="a warm-up"),
        pytest.param("work(rank); runtime.cudaSetDevice(0)", True, id="a switch back"),
        pytest.param("work(rank); made(runtime.cudaMalloc, 4)", False, id="neither"),
        pytest.param("shared = work(0); runtime.cudaMemcpy(work(rank), shared, 64, 4)", False, id="shared data"),
        pytest.param("made(runtime.cudaMalloc, 4); runtime.cudaDeviceReset(); work(rank)", False, id="reset"),
        pytest.param("survey(); work(rank)", False, id="destroyed and released"),
        pytest.param("work(rank); runtime.cudaSetDevice(0); runtime.cudaDeviceReset()", True, id="reset at the end"),
        pytest.param("work(rank); threading.Thread(target=runtime.cudaFree, args=[0]).start()", True, id="a thread"),
    ],
)
def test_an_unused_context_on_another_ranks_gpu_is_a_finding(project, code, is_stray):
    program = f"""
        import threading
        from ctypes import CDLL
        from helpers import *

        def survey():
            driver = CDLL("libcuda.so.1")
            driver.cuInit(0)
            driver.cuCtxDestroy_v2(made(driver.cuCtxCreate_v2, 0, 0))
            made(driver.cuDevicePrimaryCtxRetain, 0)
            driver.cuDevicePrimaryCtxRelease_v2(0)

        rank = start_ranks(0, 1)
        {code}
    """
    project.program(program, **ONE_CELL)
    done = project.run()
    assert done.kinds == (["stray-cuda-context"] if is_stray else [])
    assert done.report["notes"] == []


@pytest.mark.parametrize(
    ("code", "note"),
    [
        ("work(0)\nruntime.cudaSetDevice(3)", "(program.py:4) made a CUDA context on ordinal 3 and never used it"),
        ("work(0); work(3)", "computes on ordinal 3 and also has a context on ordinal 0"),
        ("work(0); work(3); work(0)", None),
        ("work(start_ranks(0, 1, 1))", "2 of the 3 processes that compute share GPU 1 while GPU 2 is idle"),
        ("work(start_ranks(0, 1, 2))", None),
    ],
)
def test_what_may_be_a_choice_is_a_note(project, code, note):
    project.program(f"from helpers import *\n{code}", masks=["0,1,2,3"])
    done = project.run()
    assert done.code == 0, done.out
    assert [note in each for each in done.report["notes"]] == ([True] if note else [])
    assert not note or note in done.out
