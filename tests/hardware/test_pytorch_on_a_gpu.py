"""What tests/pytorch expects of the simulated host holds on a real GPU, shown as two."""

import json

from support import ROOT

PROGRAMS = ROOT / "tests" / "pytorch" / "programs"
ON_DECOYS = ["exec", "--host=decoy", "--mask=5,2", "--", "python"]


def test_a_program_sees_the_same(project):
    done = project.call(*ON_DECOYS, PROGRAMS / "observe.py")
    assert json.loads(done.out) == json.loads((PROGRAMS / "expected.json").read_text())


def test_values_are_those_of_the_cpu(project):
    project.write("test_values.py", (PROGRAMS / "values.py").read_text())
    done = project.call(*ON_DECOYS, "-m", "pytest", "-k", "not data_parallel")  # NCCL has one ordinal on decoys
    assert done.code == 0, done.out + done.err
