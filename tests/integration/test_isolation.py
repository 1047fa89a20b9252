"""Cells that show their GPUs as a container does, or by MIG- names."""

import json
import re

import pytest

DESCRIBE = """
    import json, kit, pynvml
    pynvml.nvmlInit()
    handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
    print(json.dumps({
        "mask": os.environ["CUDA_VISIBLE_DEVICES"],
        "scheduler": os.environ.get("SLURM_JOB_GPUS"),
        "minors": [pynvml.nvmlDeviceGetMinorNumber(handle) for handle in handles],
        "cuda": [kit.cuda_uuid(ordinal) for ordinal in range(kit.cuda_count())],
        "egl": len(kit.egl_devices()),
    }))
    kit.compute(0)
    kit.render(kit.egl_index(0))
"""


def test_an_isolated_cell_lists_only_its_gpus_and_keeps_the_hosts_numbers_for_the_scheduler(project):
    project.program(DESCRIBE, "simulated", options=["isolated"])
    done = project.run("--cell", "s.isolated-3-1")
    assert done.code == 0, done.out
    seen = json.loads(done.log())
    assert seen["cuda"] == done.report["cells"][0]["gpus"]
    assert seen["mask"] == "1,0"
    assert seen["scheduler"] == "6,7"
    assert seen["minors"] == [5, 2]
    assert seen["egl"] == 3  # with the software entry


@pytest.mark.exhaustive
def test_a_slot_of_a_decoy_host_can_be_isolated(project):
    project.program(DESCRIBE, "decoy", options=["isolated"])
    done = project.run("--cell", "s.isolated-5", inside="simulated:single")
    assert done.code == 0, done.out
    real = done.report["host"]["real_uuid"]
    assert json.loads(done.log()) == {"mask": "0", "scheduler": "5", "minors": [5], "cuda": [real], "egl": 1}


@pytest.mark.exhaustive
def test_two_slots_of_a_decoy_host_can_be_isolated(project):
    project.program(DESCRIBE, "decoy", options=["isolated"])
    done = project.run("--cell", "s.isolated-5-2", inside="simulated:single")
    assert done.code == 0, done.out
    seen = json.loads(done.log())
    assert seen["mask"] == "1,0"
    assert seen["cuda"] == [done.report["host"]["real_uuid"], done.report["cells"][0]["gpus"][1]]


def test_a_mig_cell_names_its_gpus_by_their_instances(project):
    project.program(DESCRIBE, "simulated:pair", forms=["mig"])
    done = project.run("--cell", "s.mig-1-0")
    assert done.code == 0, done.out
    seen = json.loads(done.log())
    assert seen["cuda"] == done.report["cells"][0]["gpus"]
    assert [name[:4] for name in seen["mask"].split(",")] == ["MIG-", "MIG-"]


def test_a_schedulers_number_used_in_nvml_follows_the_isolation(project):
    code = """
        import kit, pynvml
        pynvml.nvmlInit()
        pynvml.nvmlDeviceGetHandleByIndex(int(os.environ.get("SLURM_JOB_GPUS", "0")))
        kit.compute(0)
    """
    project.program(code, "simulated:pair", gpus=[1])
    finding = project.run().finding
    assert finding["kind"] == "mask-dependent"
    assert finding["axis"] == "isolation"
    assert "--cell s.isolated-1" in finding["reproduce"]
    assert "SLURM_JOB_GPUS" in finding["fix"]


@pytest.mark.exhaustive
def test_isolated_cells_do_not_blur_a_fault_in_counting(project):
    code = "import kit; kit.compute(kit.nvml_count() - 1)"
    project.program(code, "simulated:b300x8", options=["isolated"], forms=["index"])
    assert project.run().finding["axis"] == "count"


@pytest.mark.parametrize(
    ("at_import", "expected"),
    [("", ["test_reads"]), ("os.getenv('SLURM_JOB_GPUS')", ["test_computes", "test_reads"])],
    ids=["in a test", "at import"],
)
def test_the_default_plan_isolates_the_tests_that_can_be_affected(project, at_import, expected):
    code = f"""
        import os, kit
        {at_import}

        def test_plain():
            pass

        def test_computes():
            kit.compute(0)

        def test_reads():
            kit.compute(int(os.environ.get("NVIDIA_VISIBLE_DEVICES", "0")))
    """
    project.tests(code, "simulated:pair", follow_ups=0, pytest=["-v", "test_it.py"])
    done = project.run()
    assert done.report["cells"][-1]["id"] == "s.isolated-1"
    assert re.findall(r"(?m)^test_it.py::(\w+) [A-Z]", done.log(-1)) == expected
    assert done.finding["tests"] == ["test_it.py::test_reads"]
