"""Decoy ordinals on a real GPU, with the programs that the simulation cannot run.

Run these by name, on a machine that has PyTorch, Lightning, CuPy, JAX, cuda.core, nvcc and ncu.
"""

from pathlib import Path

import pytest

from support import GPU_MATRIX

PROGRAMS = Path(__file__).parent / "programs"
TORCHRUN = ["python", "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
NCU = ["ncu", "--clock-control=none", "--metrics=launch__grid_size"]
CUPY = "import cupy; assert int(cupy.arange(5).sum()) == 10"
JAX = "import jax; assert int(jax.device_put(jax.numpy.arange(5), jax.devices('gpu')[-1]).sum()) == 10"


def run(project, *command, masks=("5,2",), **keys):
    suite = {"command": list(map(str, command)), "masks": masks, "share": 4, "timeout": 100, **keys}
    project.matrix("decoy", s=suite)
    return project.run(env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})


def assert_passes(done):
    assert set(done.statuses) == {"passed"}, done.out + done.log()
    assert done.kinds == [], done.out
    assert done.code == 0, done.out


def assert_not_covered(done, reason):
    """The last cell has two GPUs, and any before it has one."""
    assert done.statuses[-1] == "not-covered", done.out + done.log(-1)
    assert set(done.statuses[:-1]) <= {"passed"}, done.out + done.log()
    assert reason in done.report["cells"][-1]["reason"]
    assert done.kinds == []


def test_pytorch_starts_with_no_mask(project):
    done = project.python(
        "import torch; torch.ones(1, device='cuda'); print(torch.cuda.device_count())", "--host=decoy"
    )
    assert done.out == "8\n", done.err


@pytest.mark.parametrize("allocator", ["backend:native", "backend:cudaMallocAsync", "expandable_segments:True"])
def test_results_on_each_ordinal_equal_the_bare_runs(project, allocator):
    command = ["python", PROGRAMS / "torch_ordinals.py"]
    env = {"PYTORCH_CUDA_ALLOC_CONF": allocator}
    bare = project.start(*command, env=env)
    shown = project.shell(*GPU_MATRIX, "exec", "--host=decoy", "--mask=6,1,4", "--", *command, env=env)
    digest = project.finish(bare).out.split()[1]
    assert shown.out.split() == ["3", digest], shown.err


def test_the_apis_agree_in_one_process(project):
    assert_passes(run(project, "python", PROGRAMS / "mixed_apis.py"))


def test_the_profiler_and_sharing_work_on_ordinal_1(project):
    done = run(project, "python", PROGRAMS / "profile_and_share.py")
    assert_passes(done)
    assert {gpu for api, gpu in done.contexts if api == "cuda"} == {2}


def test_a_mask_set_after_pytorch_started_cuda_is_flagged(project):
    code = "import os, torch; torch.cuda.is_available(); os.environ['CUDA_VISIBLE_DEVICES'] = '2'; torch.ones(1).cuda()"
    assert run(project, "python", "-c", code).kinds == ["mask-set-too-late"]


def test_a_ddp_job_passes_with_one_context_for_each_rank(project):
    command = [*TORCHRUN, str(PROGRAMS / "ddp_rank.py"), "none"]
    project.matrix("decoy", s={"command": command, "gpus": [2], "max_cuda_contexts": 1, "share": 4})
    done = project.run()
    assert_passes(done)
    assert {gpu for api, gpu in done.contexts if api == "cuda"} == {0, 1}


def test_nccl_refuses_two_ranks_on_one_slot(project):
    done = run(project, *TORCHRUN, PROGRAMS / "ddp_rank.py", "shared-gpu")
    assert "Duplicate GPU" in done.log()


def test_a_lightning_job_passes(project):
    done = run(project, "python", PROGRAMS / "lightning_job.py", masks=["7,5,3,1"])
    assert_passes(done)
    assert {gpu for api, gpu in done.contexts if api == "cuda"} == {1, 5}


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("egl-by-rank", "graphics-on-hidden-gpu"),
        ("nvml-by-rank", "nvml-on-hidden-gpu"),
        ("stray-context", "stray-cuda-context"),
    ],
)
def test_a_fault_in_a_rank_is_flagged(project, fault, kind):
    done = run(project, *TORCHRUN, PROGRAMS / "ddp_rank.py", fault)
    assert done.kinds == [kind], done.out + done.log()


@pytest.mark.parametrize(
    ("way", "kinds"), [("keeps", []), ("sorts", ["mask-dependent"]), ("overwrites", ["cuda-on-hidden-gpu"])]
)
def test_a_launcher_must_keep_the_mask(project, way, kinds):
    done = run(project, "python", PROGRAMS / "launcher.py", way, masks=["2,5", "5,2"])
    assert done.kinds == kinds, done.out + done.log()


def test_cupy_passes_with_one_gpu_and_is_not_covered_with_two(project):
    assert_not_covered(run(project, "python", "-c", CUPY, masks=["5", "5,2"]), "runtime")


def test_jax_computes_on_its_last_device(project):
    assert_passes(run(project, "python", "-c", JAX, masks=["5", "5,2"]))


def test_a_jax_collective_gets_no_finding(project):
    code = "import jax; jax.pmap(lambda x: jax.lax.psum(x, 'd'), 'd')(jax.numpy.ones(jax.device_count())).sum().item()"
    assert_not_covered(run(project, "python", "-c", code, masks=["5", "5,2"], timeout=40), "NCCL")


def test_nccl_across_ordinals_in_one_process_is_not_covered(project):
    code = "import torch; torch.nn.DataParallel(torch.nn.Linear(4, 4).cuda())(torch.ones(8, 4).cuda()).sum().backward()"
    assert_not_covered(run(project, "python", "-c", code, masks=["5", "5,2"]), "NCCL")


def test_running_out_of_the_shared_memory_is_not_covered(project):
    code = "import torch; torch.empty(1 << 40, device='cuda:1')"
    assert_not_covered(run(project, "python", "-c", code), "memory")


def build_with_nvcc(project, runtime):
    done = project.shell("nvcc", "-arch=native", f"-cudart={runtime}", PROGRAMS / "sum.cu", "-o", "sum")
    assert done.code == 0, done.err


def test_nvcc_with_the_shared_runtime_is_covered(project):
    build_with_nvcc(project, "shared")
    done = run(project, "./sum")
    assert_passes(done)
    assert done.contexts == [("cuda", 2)]


def test_nvcc_with_its_default_runtime_is_not_covered_with_two(project):
    build_with_nvcc(project, "static")
    done = run(project, "./sum", masks=["5", "5,2"])
    assert_not_covered(done, "runtime")
    assert done.contexts == [("cuda", 5)]


@pytest.mark.xdist_group("ncu")  # one profiler at a time can have the GPU's counters
def test_pytorch_under_ncu_passes_with_one_gpu_and_is_not_covered_with_two(project):
    code = "import torch; torch.ones(4, device=torch.cuda.device_count() - 1).sum().item()"
    assert_not_covered(run(project, *NCU, "python", "-c", code, masks=["5", "5,2"]), "Nsight Compute")


@pytest.mark.xdist_group("ncu")
@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_ncu_profiles_a_kernel(project, runtime):
    build_with_nvcc(project, runtime)
    mask = {"static": "5", "shared": "5,2"}[runtime]
    done = project.call("exec", "--host=decoy", f"--mask={mask}", "--", *NCU, "./sum")
    assert done.code == 0, done.out + done.err
    assert "launch__grid_size" in done.out


def test_the_shipped_interop_suite_passes_on_both_ordinals_of_a_reversed_mask(project):
    project.matrix("decoy", interop={"shipped": "interop", "masks": ["5,2"]})
    done = project.run()
    assert_passes(done)
    assert {("cuda", 2), ("graphics", 2), ("cuda", 5), ("graphics", 5)} <= set(done.contexts)


@pytest.mark.parametrize("allocator", ["backend:native", "backend:cudaMallocAsync", "expandable_segments:True"])
def test_each_launch_on_the_wrong_device_is_flagged_at_its_line(project, allocator):
    build = ["nvcc", "-arch=native", "-cudart=shared", "-shared", "-Xcompiler=-fPIC"]
    assert project.shell(*build, PROGRAMS / "scale.cu", "-o", "scale.so").code == 0
    source = (PROGRAMS / "launches.py").read_text()
    project.tests(source, "decoy", masks=["5,2"], follow_ups=0, env={"PYTORCH_CUDA_ALLOC_CONF": allocator})
    done = project.run()
    findings = {test: finding for finding in done.report["findings"] for test in finding["tests"]}
    calls = {"triton": "triple[", "pointer": "by_pointer", "structure": "by_structure", "stream": "cuda_stream"}
    expected = {f"test_it.py::test_{name}[wrong]": "wrong-current-device" for name in calls}
    expected["test_it.py::test_ordinal[wrong]"] = "ordinal-ignored"
    assert {test: finding["kind"] for test, finding in findings.items()} == expected, done.out + done.log()
    for name, call in calls.items():
        line = int(findings[f"test_it.py::test_{name}[wrong]"]["site"].rpartition(":")[2])
        assert call in source.splitlines()[line - 1]
