import json
import shutil
import subprocess

import pytest

from support import exhaustive


@pytest.mark.parametrize(
    ("arguments", "inside", "mode"), [((), None, "simulated"), exhaustive((), "simulated:single", "decoy")]
)
def test_with_no_file_the_shipped_suites_run_and_the_canary_is_caught(project, arguments, inside, mode):
    if not inside:
        arguments = ("--host", "simulated")
    done = project.run(*arguments, inside=inside)
    assert done.code == 0, done.out
    assert done.report["host"]["mode"] == mode
    assert done.finding["kind"] == "graphics-on-hidden-gpu"
    assert done.finding["suite"] == "canary"
    assert done.finding["rule"] == "fixed-index"
    assert done.finding["expected"] is True
    assert done.finding["known"] is False
    passed = [cell for cell in done.report["cells"] if cell["suite"] == "interop" and cell["status"] == "passed"]
    assert len({cell["gpus"][0] for cell in passed}) >= 3
    assert "SIMULATED" in done.out


@pytest.mark.exhaustive
def test_the_canary_is_caught_on_a_single_gpu_and_behind_a_software_entry(project):
    for profile in ("single", "software-first"):
        done = project.run_on(profile, "--suite", "canary")
        assert done.code == 0
        assert done.kinds == ["graphics-on-hidden-gpu"]


@pytest.mark.exhaustive
def test_the_canary_strays_only_inside_the_allocation(project):
    done = project.run_on("shuffled8", "--suite", "canary", env={"CUDA_VISIBLE_DEVICES": "2,3"})
    used = {context["uuid"] for cell in done.report["cells"] for context in cell["contexts"]}
    assert done.code == 0
    assert done.kinds == ["graphics-on-hidden-gpu"]
    assert used == set(done.report["host"]["allocation"])


def test_a_canary_that_goes_unflagged_exits_3(project):
    project.program("import kit; kit.render(kit.egl_index(0))", expect="graphics-on-hidden-gpu")
    done = project.run()
    assert done.code == 3
    assert "did not appear" in done.out


def test_interop_fails_when_the_bytes_do_not_arrive(project):
    """With every GL context forced onto one GPU, and a driver that registers it but shares nothing."""
    project.write("blank.yaml", "gpus: 2\ncross_gpu_interop: blank")
    project.write(
        "wrong.py",
        "from gpu_matrix.bindings import egl\nright = egl.index_of\negl.index_of = lambda gpu: 1 - right(gpu)",
    )
    project.matrix(
        "simulated:blank.yaml", s={"shipped": "interop", "masks": ["0,1"], "env": {"PYTEST_PLUGINS": "wrong"}}
    )
    assert "12 failed, 6 passed" in project.run().log()


def test_interop_and_egl_index_take_a_gpus_best_egl_entry_and_so_does_the_canary(project):
    """GPU 0's first entry is broken, and its second lacks CUDA's extension."""
    project.write("p.yaml", "gpus: 2\negl: [{gpu: 0, broken: true}, {gpu: 0}, 1, {gpu: 0, cuda_extension: true}]")
    code = """
        import gpu_matrix
        from gpu_matrix.bindings import egl
        from gpu_matrix.suites.shared import cuda
        print(egl.index_of(cuda.visible_uuids()[0]), gpu_matrix.egl_index(0))
    """
    project.write("indices.py", code)
    one_cell = {"masks": ["0"]}
    project.matrix(
        "simulated:p.yaml",
        indices={"command": ["python", "indices.py"], **one_cell},
        interop={"shipped": "interop", **one_cell},
        canary={"shipped": "canary", "expect": None, **one_cell},
    )
    done = project.run()
    assert done.report["host"]["gpus"][0]["egl_index"] == 3
    assert done.log() == "3 3\n"
    assert done.statuses == ["passed"] * 3, done.out


@pytest.mark.exhaustive
@pytest.mark.parametrize("inside", [None, "simulated:single"], ids=["simulated", "decoy"])
def test_ucx_loses_cuda_copy_under_peer_error_handling(project, inside):
    done = project.run("--suite", "ucx", "--host", "decoy:pair" if inside else "simulated:single", inside=inside)
    assert done.code == 0, done.out
    assert done.finding["axis"] == "ERROR_MODE"
    assert done.finding["known"] is True
    lanes = {mode: "cuda_copy" in facts["lanes"] for mode, facts in done.finding["values"].items()}
    assert lanes == {"none": True, "peer": False}
    assert done.finding["values"]["peer"]["version"] == "1.22.0"


@pytest.mark.exhaustive
def test_ucx_with_no_fast_path_to_lose_is_not_exercised(project):
    project.matrix(s={"shipped": "ucx", "masks": ["0"], "env": {"UCX_TLS": "self,sm"}})
    done = project.run()
    assert done.code == 3
    assert set(done.statuses) == {"not-exercised"}
    assert "no fast path to lose" in done.out


def has_own_network():
    return any(
        subprocess.run(["unshare", "--net", *flags, "true"], capture_output=True).returncode == 0
        for flags in ([], ["-r"])
    )


@pytest.mark.exhaustive
@pytest.mark.skipif(not shutil.which("micromamba"), reason="Open MPI with CUDA support comes from conda-forge")
@pytest.mark.skipif(not has_own_network(), reason="mpirun would listen on every interface")
@pytest.mark.parametrize(
    ("keys", "transports"),
    [
        ({}, ["smcuda", "sm", "sm"]),
        ({"conda": ["openmpi=4.1.6"]}, ["smcuda"] * 3),
        ({"env": {"OMPI_MCA_pml": "ucx"}}, ["ucx:cuda_ipc"] * 3),
    ],
    ids=["5.0.11", "4.1.6", "pml=ucx"],
)
def test_open_mpi_5_loses_smcuda_with_no_context_before_init_and_the_controls_do_not(project, keys, transports):
    project.matrix(s={"shipped": "mpi", "masks": ["5,2"], **keys})
    done = project.run(
        "--cell",
        "s.index-5-2.STARTUP_ORDER-context-first",
        "--cell",
        "s.index-5-2.STARTUP_ORDER-mpi-first",
        "--cell",
        "s.index-5-2.STARTUP_ORDER-cuinit-first",
    )
    assert [cell["facts"].get("transport") for cell in done.report["cells"]] == transports, done.log()
    assert [(each["kind"], each["axis"]) for each in done.report["findings"]] == (
        [] if keys else [("axis-dependent", "STARTUP_ORDER")]
    )
    for cell in done.report["cells"]:
        assert cell["facts"]["rank0-contexts"] == "0"
        assert cell["facts"]["rank1-contexts"] == "1"
        assert {context["uuid"] for context in cell["contexts"]} == set(cell["gpus"])


def test_open_mpi_without_cuda_support_is_not_exercised(project):
    for name in ("mpirun", "ompi_info"):
        project.write(
            f"bin/{name}", "#!/bin/sh\necho mca:mpi:base:param:mpi_built_with_cuda_support:value:false"
        ).chmod(0o755)
    suite = {"shipped": "mpi", "conda": [], "install": [], "masks": ["0"]}
    project.write("matrix.yaml", json.dumps({"host": "simulated", "suites": {"s": suite}}))
    done = project.run(env={"PATH": f"{project.folder}/bin:{project.env['PATH']}"})
    assert done.code == 3
    assert "built with no CUDA support" in done.out
