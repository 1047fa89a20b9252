"""A CUDA build of PyTorch on the simulated host. `ci/nox -s pytorch` installs one and runs these.

TORCH_PYTHON names another Python that has PyTorch and pytest, to try another release.
"""

import importlib.metadata
import json
import os
import sys
from pathlib import Path

import pytest

from native.test_abi import ABI, differences
from support import FAULTS

PROGRAMS = Path(__file__).parent / "programs"
PYTHON = os.environ.get("TORCH_PYTHON", sys.executable)


def simulated(project, *arguments, mask="5,2"):
    return project.call("exec", "--host=simulated", f"--mask={mask}", "--", PYTHON, *arguments)


def torchrun(project, ranks, backend, mask):
    launcher = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={ranks}"]
    return simulated(project, *launcher, PROGRAMS / "ranks.py", backend, mask=mask)


def test_values_are_those_of_the_cpu(project):
    project.write("test_values.py", (PROGRAMS / "values.py").read_text())
    done = simulated(project, "-m", "pytest", "--capture=no", "test_values.py")
    assert done.code == 0, done.out + done.err
    assert "gpu-matrix:" not in done.err


def test_a_program_sees_pytorchs_own_devices_layouts_and_errors(project):
    done = simulated(project, PROGRAMS / "observe.py")
    assert done.code == 0, done.err
    assert json.loads(done.out) == json.loads((PROGRAMS / "expected.json").read_text())


@pytest.mark.parametrize(("backend", "ranks"), [("nccl", 3), ("gloo", 2)])
def test_ranks_get_the_right_gradients(project, backend, ranks):
    done = torchrun(project, ranks, backend, mask="5,2,7")
    assert done.out.split() == ["right"] * ranks, done.err
    assert done.code == 0, done.err
    assert "gpu-matrix:" not in done.err


def test_nccl_refuses_two_ranks_on_one_gpu(project):
    done = torchrun(project, 2, "nccl", mask="5")
    assert done.code == 1
    assert "Duplicate GPU detected : rank 0 and rank 1 both on CUDA device" in done.err


def test_a_rank_does_not_wait_for_one_that_has_ended(project):
    code = """if True:
        import os, torch, torch.distributed as dist
        rank = 0 if os.fork() else 1
        dist.init_process_group("nccl", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
        dist.all_reduce(torch.ones(1, device=rank))
        if rank == 1:
            os._exit(0)  # and nobody collects it
        dist.all_reduce(torch.ones(1, device=rank))
    """
    assert "Rank 1 left while rank 0 waited" in simulated(project, "-c", code).err


def run_suite(project, name):
    project.write("test_it.py", (PROGRAMS / name).read_text())
    project.write("kit.py", (FAULTS / "kit.py").read_text())
    project.matrix("simulated:awkward8", s={"command": [PYTHON, "-m", "pytest", "test_it.py"], "masks": ["5,2"]})
    return project.run("--follow-ups=0")


def test_faults_beside_pytorch_are_flagged(project):
    done = run_suite(project, "beside_others.py")
    assert done.statuses == ["passed"], done.log()
    assert done.kinds[0] == "graphics-on-hidden-gpu"
    assert done.report["findings"][0]["where"].startswith("kit.py:")
    flagged = {test.partition("::")[2] for each in done.report["findings"] for test in each["tests"]}
    assert flagged == {
        "test_renders_on_the_first_egl_device",
        "test_renders_where_it_does_not_compute",
        "test_renders_where_it_does_not_make_a_tensor",
    }


def test_what_cannot_run_is_unchecked_and_costs_no_other_test(project):
    done = run_suite(project, "own_kernels.py")
    reasons = {each["test"].partition("::")[2]: each["reason"] for each in done.report["unchecked"]}
    assert set(reasons) == {"test_launch", "test_triton", "test_no_cpu_kernel", "test_graph"}, done.out
    assert all("this host does not simulate" in reason for reason in reasons.values())
    assert "aten._masked_scale" in reasons["test_no_cpu_kernel"]
    assert done.kinds == []


def test_expandable_segments_may_be_asked_for_after_the_import(project):
    code = """if True:
        import os, torch
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "max_split_size_mb:64,expandable_segments:True"
        print(torch.ones(3, device="cuda").sum().item(), torch.cuda.memory_stats()["max_split_size"] >> 20)
    """
    done = simulated(project, "-c", code)
    assert done.out == "3.0 64\n", done.err


@pytest.mark.skipif("TORCH_PYTHON" in os.environ, reason="an older NCCL lacks some of them")
def test_nccls_constants_are_the_real_ones(tmp_path):
    real = next(file for file in importlib.metadata.files("nvidia-nccl-cu13") if file.name == "nccl.h")
    # CUDA's headers for 16-bit floats are C++, and NCCL's needs nothing from them.
    lines = [line for line in real.read_text().splitlines() if not line.startswith("#include <cuda")]
    header = tmp_path / "real.h"
    header.write_text("\n".join(["#include <stdint.h>", "typedef void *cudaStream_t, *cudaEvent_t;", *lines]))
    assert differences(ABI / "nccl.h", [header], tmp_path) == []


def test_counting_pytorchs_gpus_costs_no_further_cell(project):
    project.write("test_it.py", "import torch\ndef test_counts(): assert torch.cuda.device_count()")
    done = project.run("--host", "simulated:pair", "--", PYTHON, "-m", "pytest")
    assert done.statuses == ["passed"] * 2, done.out
