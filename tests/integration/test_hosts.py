"""Discovery: the lists that a host shows, and the problems that it can have."""

import json
import shutil

import pytest

from support import ROOT, exhaustive

no_real_driver = pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this machine has an NVIDIA driver")
LIST_CUDA = "import kit; print(*[kit.cuda_uuid(n) for n in range(kit.cuda_count())])"


def column(host, name):
    return [gpu[name] for gpu in host["gpus"]]


@pytest.mark.parametrize(
    ("profile", "cuda", "egl"),
    [
        exhaustive("single", [0], [0]),
        exhaustive("pair", [0, 1], [1, 0]),
        exhaustive("b300x8", [*range(8)], [*range(8)]),
        exhaustive("shuffled8", [*range(8)], [6, 7, 4, 5, 2, 3, 0, 1]),
        ("mixed", [1, 0], [0, 1]),
        ("software-first", [0, 1], [1, 2]),
    ],
)
def test_discovery_joins_the_lists(project, profile, cuda, egl):
    host = project.json("devices", "--host", f"simulated:{profile}")
    assert column(host, "cuda_index") == cuda
    assert column(host, "egl_index") == egl


def test_devices_marks_disagreements(project):
    assert "1*" in project.call("devices", "--host", "simulated:pair").out
    assert "*" not in project.call("devices", "--host", "simulated:b300x8").out


@no_real_driver
def test_with_no_driver_auto_simulates_loudly_and_the_others_refuse(project):
    assert "SIMULATED" in project.call("devices").out
    for host in ("real", "hardware", "decoy"):
        done = project.run("--host", host)
        assert done.code == 3
        assert "no NVIDIA driver" in done.err


@pytest.mark.parametrize(
    ("inside", "host", "mode", "allocated"),
    [
        exhaustive("simulated:b300x8", "auto", "simulated", 8),
        ("simulated:b300x8 --mask 5,1", "real", "simulated", 2),
        ("simulated:b300x8 --mask 5", "auto", "decoy", 8),
        exhaustive("simulated:single", "hardware", "decoy", 8),
        exhaustive("simulated:single", "real", "simulated", 1),
    ],
)
def test_auto_follows_the_allocation_and_a_nested_report_never_says_real(project, inside, host, mode, allocated):
    found = project.json("devices", "--host", host, inside=inside)
    assert found["mode"] == mode
    assert len(found["allocation"]) == allocated
    assert found.get("beneath", "simulated") == "simulated"


def test_the_callers_odd_mask_is_probed_and_limits_the_run(project):
    plan = project.json(
        "plan", "--host", "simulated:b300x8", "--strategy", "cover", env={"CUDA_VISIBLE_DEVICES": " 5, +2,-1,3"}
    )
    uuids = column(plan["host"], "uuid")
    assert {uuid for cell in plan["cells"] for uuid in cell["gpus"]} == {uuids[5], uuids[2]}


@pytest.mark.parametrize("order", ["FASTEST_FIRST", exhaustive("PCI_BUS_ID")])
def test_every_mask_gives_the_gpus_that_the_plan_says(project, order):
    project.program(LIST_CUDA, "simulated:mixed", strategy="all", forms=["index", "uuid-prefix"], options=["truncated"])
    done = project.run(env={"CUDA_DEVICE_ORDER": order})
    assert [done.log(n).split() for n in range(10)] == [cell["gpus"] for cell in done.report["cells"]]


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        exhaustive("9", "GPU 9 does not exist"),
        exhaustive("GPU-ffff", "does not exist"),
        ("3", "outside your allocation"),
    ],
)
def test_a_listed_mask_must_name_our_own_gpus(project, mask, words):
    project.write(
        "matrix.yaml", f"host: simulated\nsuites:\n  s:\n    command: x\n    masks:\n      - 0\n      - {mask}\n"
    )
    done = project.run(env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert done.code == 2, done.err
    assert "matrix.yaml:7" in done.err
    assert words in done.err


def test_a_saved_host_replays(project):
    gpus = [{"name": "slow", "minor": 3}, {"name": "fast", "speed": 9, "minor": 7}, {"memory": 1024}]
    project.write(
        "odd.yaml",
        json.dumps({"gpus": gpus, "egl": ["software", {"gpu": 1, "broken": True}, 2, 0, 1, 2], "driver": "570.1"}),
    )
    original = project.json("devices", "--save", "saved.yaml", inside="simulated:odd.yaml")
    assert project.json("devices", "--host", "simulated:saved.yaml") | {"spec": ""} == original | {"spec": ""}
    assert column(original, "egl_index") == [3, 4, 2]
    project.write("notes.txt", "mine")
    assert project.call("devices", "--host", "simulated", "--save", "notes.txt").code == 2


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ("gpus: 2\negl: [software]", "`graphics` in NVIDIA_DRIVER_CAPABILITIES"),
        exhaustive("gpus: 2\negl: [0]", "CUDA lists GPU 1 and EGL does not"),
        exhaustive("gpus: 2\negl: [0, {gpu: 1, broken: true}]", "cannot be initialised"),
    ],
)
def test_host_problems_exit_3_with_their_own_message(project, profile, words):
    project.write("p.yaml", profile)
    done = project.run("--host", "real", inside="simulated:p.yaml")
    assert done.code == 3, done.err
    assert words in done.err


def test_a_bad_gpu_can_be_masked_out_and_compute_needs_no_egl(project):
    project.write("p.yaml", "gpus: [{}, {cuda: false}]\negl: []")
    project.program("import kit; kit.compute(0)", "simulated:p.yaml", needs=["cuda"])
    assert project.run(env={"CUDA_VISIBLE_DEVICES": "0"}).code == 0


@pytest.mark.parametrize(
    ("library", "source", "host", "words"),
    [
        exhaustive("libcuda.so.1", None, "auto", "installed but broken"),
        ("libcuda.so.1", "int cuInit(void) { return 803; }", "auto", "installed but broken"),
        exhaustive("libEGL_mesa.so.0", None, "simulated", "Mesa"),
        exhaustive("libEGL.so.1", None, "simulated", "EGL's loader"),
    ],
)
def test_a_broken_library_is_a_host_problem_and_never_a_reason_to_simulate(project, library, source, host, words):
    path = project.write(f"lib/{library}", "not a library")
    if source:
        project.compile(source, path, "-shared")
    done = project.run("--host", host, env={"LD_LIBRARY_PATH": str(path.parent)})
    assert done.code == 3, done.err
    assert words in done.err


def test_a_witness_that_does_not_load_is_a_host_problem(project):
    shutil.copytree(ROOT / "src" / "gpu_matrix", project.folder / "gpu_matrix")
    (project.folder / "gpu_matrix/_built/libgpu_matrix_witness.so").write_text("not a library")
    done = project.shell(
        "python", "-m", "gpu_matrix", "run", "--host", "simulated", env={"GPU_MATRIX_CACHE": str(project.folder / "c")}
    )
    assert done.code == 3, done.err
    assert "LD_AUDIT library failed to load" in done.err


def test_quick_exposes_every_fault_on_the_default_profile_within_eight_cells(project):
    planned = project.call("plan", "--host", "simulated", "--", "true")
    assert "simulated:awkward8" in planned.out
    assert "cannot expose" not in planned.out + planned.err
    assert 0 < planned.out.count("command.") <= 8


def test_a_cache_path_that_no_search_path_can_hold_is_named_or_avoided(project):
    odd = str(project.folder / "a:b")
    refused = project.call("devices", "--host", "simulated:single", env={"GPU_MATRIX_CACHE": odd})
    assert refused.code == 3
    assert f"the cache, {odd}, has a colon" in refused.err
    elsewhere = {"XDG_CACHE_HOME": odd, "TMPDIR": str(project.folder)}
    assert project.call("devices", "--host", "simulated:single", env=elsewhere).code == 0
