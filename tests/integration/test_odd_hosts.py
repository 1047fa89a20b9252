"""Hosts with a GPU that cannot be tested, an older driver, or no Vulkan."""

import json

import pytest

from gpu_matrix.paths import built
from support import GPU_MATRIX, exhaustive

ODD_GPUS = [
    {},
    {"trouble": "denied"},
    {"trouble": "no-pci"},
    {"mig": True},
    {"trouble": "lost"},
    {"cuda": False},
    {"trouble": "failing"},
    {},
]
COUNTS_WITH_NVML = """
    import kit
    count = kit.cuda_count() if "CUDA_VISIBLE_DEVICES" in os.environ else kit.nvml_count()
    for ordinal in range(count):
        kit.cuda_uuid(ordinal)
"""


def write_profile(project, gpus, **keys):
    project.write("p.yaml", json.dumps({"gpus": gpus, **keys}))


def test_odd_gpus_are_left_out_loudly_and_the_rest_are_tested(project):
    write_profile(project, ODD_GPUS)
    code = "import kit; kit.compute(0); print(*map(kit.cuda_uuid, range(kit.cuda_count())))"
    project.program(code, "simulated:p.yaml", gpus=[2], forms=["index"])
    done = project.run("--verbose")
    assert done.code == 0, done.out + done.err
    host = done.report["host"]
    assert host["allocation"] == [host["gpus"][0]["uuid"], host["gpus"][7]["uuid"]]
    for position, cell in enumerate(done.report["cells"]):
        assert done.log(position).split() == cell["gpus"]
    for number, words in enumerate(["may not open", "no PCI", "MIG mode", "off the bus", "CUDA does not", "cannot"], 1):
        [line] = {line for line in done.out.splitlines() if line.startswith(f"gpu-matrix: GPU {number} is NOT TESTED")}
        assert words in line
        assert line.removeprefix("gpu-matrix: ") in done.report["notes"]


@pytest.mark.parametrize(
    ("odd", "mask", "words"),
    [
        ({"mig": True}, "0,1", "names GPU 1, which cannot be tested: it is in MIG mode"),
        exhaustive({"trouble": "no-pci"}, "1", "names GPU 1"),
        exhaustive({"trouble": "denied"}, "0,1", "names GPU 1"),
        exhaustive({"trouble": "lost"}, "GPU-1234", "names GPU 1"),
        exhaustive({"cuda": False}, "5", "leaves no GPU"),
    ],
)
def test_a_callers_mask_that_names_an_odd_gpu_exits_3(project, odd, mask, words):
    write_profile(project, [{}, odd])
    done = project.call("plan", "--host", "simulated:p.yaml", "--", "true", env={"CUDA_VISIBLE_DEVICES": mask})
    assert done.code == 3, done.err
    assert words in done.err


def test_a_healthy_gpu_beside_a_mig_one_can_be_chosen_by_mask(project):
    write_profile(project, [{"mig": True}, {}, {}])
    plan = project.json("plan", "--host", "simulated:p.yaml", env={"CUDA_VISIBLE_DEVICES": "2"})
    assert {cell["mask"] for cell in plan["cells"]} >= {"2"}
    assert plan["host"]["allocation"] == [plan["host"]["gpus"][2]["uuid"]]


def test_a_host_with_only_odd_gpus_exits_3(project):
    write_profile(project, [{"trouble": "lost"}, {"trouble": "denied"}])
    done = project.call("plan", "--host", "simulated:p.yaml", "--", "true")
    assert done.code == 3
    assert "no GPU that can be tested" in done.err
    assert "GPU 1 is NOT TESTED" in done.err


@pytest.mark.exhaustive
def test_one_healthy_gpu_among_odd_ones_gets_decoys_and_a_masked_control(project):
    write_profile(project, [{"mig": True}, {}])
    project.program("import kit; kit.compute(0); print(kit.cuda_uuid(0))", "hardware", gpus=[1], forms=["index"])
    done = project.run(inside="simulated:p.yaml")
    assert done.code == 0, done.out + done.err
    assert done.log(0).strip() == done.report["host"]["real_uuid"]


@pytest.mark.exhaustive
def test_a_lost_gpu_that_stops_cuda_until_it_is_masked_does_not_stop_the_host(project):
    simulated = built("simulated") / "libcuda.so.1"
    source = f"""
        #include <dlfcn.h>
        #include <stdlib.h>
        static int call(const char *name, long first, long second) {{
            int (*function)(long, long) = dlsym(dlopen("{simulated}", RTLD_LAZY), name);
            return function(first, second);
        }}
        #define FORWARD(name) int name(long first, long second) {{ return call(#name, first, second); }}
        FORWARD(cuDeviceGetCount) FORWARD(cuDeviceGet) FORWARD(cuDeviceGetUuid)
        int cuInit(void) {{ return getenv("CUDA_VISIBLE_DEVICES") ? call("cuInit", 0, 0) : 999; }}
    """
    project.compile(source, "libcuda.so.1", "-shared", "-fPIC")
    write_profile(project, [{}, {}, {"trouble": "lost"}])
    script = 'LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH "$0" plan --host real --json -- true'
    done = project.call("exec", "--host", "simulated:p.yaml", "--", "sh", "-c", script, *GPU_MATRIX)
    assert done.code == 0, done.err
    assert json.loads(done.out)["cells"][0]["mask"] == "0,1"


def test_a_device_that_cuda_lacks_exposes_counting_with_nvml(project):
    write_profile(project, [{}, {"cuda": False}])
    project.program(COUNTS_WITH_NVML, "simulated:p.yaml", forms=["index"])
    done = project.run()
    assert done.code == 1, done.out
    assert done.finding["cells"][0] == "s.control"


def test_a_driver_before_the_oldest_supported_is_named(project):
    write_profile(project, 1, driver="470.256.02")
    done = project.call("devices", "--host", "simulated:p.yaml")
    assert done.code == 3
    assert "too old: it is 470.256.02, and the oldest that gpu-matrix supports is 525" in done.err


@pytest.mark.exhaustive
def test_an_old_library_that_cannot_start_is_called_old_and_not_broken(project):
    source = "int cuInit(void) { return 100; } int cuDriverGetVersion(int *version) { *version = 11040; return 0; }"
    project.compile(source, "libcuda.so.1", "-shared")
    done = project.call("devices", env={"LD_LIBRARY_PATH": str(project.folder)})
    assert done.code == 3
    assert "too old: it serves CUDA 11.4 at most" in done.err


def test_interop_passes_on_a_driver_that_is_older_than_the_bindings_runtime(project):
    runtime = pytest.importorskip("cuda.bindings.runtime")
    if runtime.CUDART_VERSION < 13000:
        pytest.skip("every supported driver serves these bindings")
    write_profile(project, 1, driver="535.247.01")
    code = "from cuda.bindings import runtime; print(runtime.cudaGetDeviceCount()[0].name)"
    suites = {"interop": {"shipped": "interop", "masks": ["0"]}, "s": {"command": ["python", "-c", code], "masks": "0"}}
    project.matrix("simulated:p.yaml", **suites)
    done = project.run()
    assert done.code == 0, done.out
    assert "this driver serves CUDA 12 at most" in done.log(0)
    assert done.log(1) == "cudaErrorInsufficientDriver\n"


@pytest.mark.parametrize("library", ["libvulkan.so.1", exhaustive("libvulkan_lvp.so")])
def test_a_machine_without_vulkan_is_not_the_suites_fault(project, library):
    broken = project.write(f"lib/{library}", "not a library")
    project.program("import kit_vulkan; kit_vulkan.render(0)", "simulated:single", strategy="control")
    done = project.run(env={"LD_LIBRARY_PATH": str(broken.parent)})
    assert done.code == 3, done.out
    assert done.kinds == []
    assert "mesa-vulkan-drivers" in done.out
