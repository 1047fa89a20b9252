"""A CUDA build of PyTorch on the simulated host. `ci/nox -s pytorch` installs one and runs these.

TORCH_PYTHON names another Python that has PyTorch and pytest, to try another release.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from native.test_abi import ABI, differences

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


def test_a_program_sees_what_it_saw_on_a_real_gpu(project):
    done = simulated(project, PROGRAMS / "observe.py")
    assert done.code == 0, done.err
    assert json.loads(done.out) == json.loads((PROGRAMS / "observed_on_a_gpu.json").read_text())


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


def test_nccls_constants_are_the_real_ones(tmp_path):
    packages = subprocess.check_output([PYTHON, "-c", "import nvidia; print(*nvidia.__path__)"], text=True)
    real = Path(packages.strip()) / "nccl" / "include" / "nccl.h"
    # Of CUDA's headers it needs only one name.
    wrapper = tmp_path / "real.h"
    lines = [line for line in real.read_text().splitlines() if not line.startswith("#include <cuda")]
    wrapper.write_text("\n".join(["#include <stdint.h>", "typedef void *cudaStream_t;", *lines]))
    assert differences(ABI / "nccl.h", [wrapper], tmp_path) == []
