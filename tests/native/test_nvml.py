"""NVML on the simulated host and on decoys, through nvidia-ml-py."""

import json
import textwrap

from gpu_matrix.paths import PACKAGE
from standins import RECORDED_GPU, RECORDING, simulated

# These depend on the moment or on which GPU it is. Other tests look at their values.
VARYING = [
    "BAR1MemoryInfo",
    "ComputeRunningProcesses",
    "MarginTemperature",
    "Pdi",
    "PowerUsage",
    "Serial",
    "TotalEnergy",
]
PREAMBLE = """
import ctypes, json, os, subprocess, sys, time, warnings
import kit, pynvml as nvml
from gpu_matrix.suites.conformance.getters import answer_of as answer, ask_getters
warnings.simplefilter("ignore")
nvml.nvmlInit()
gpus = [nvml.nvmlDeviceGetHandleByIndex(index) for index in range(nvml.nvmlDeviceGetCount())]

def listed(getter):
    return [[index, row.pid, row.usedGpuMemory >> 20] for index, gpu in enumerate(gpus) for row in getter(gpu)]

def show(value):
    print(json.dumps(value), flush=True)
"""


def shown(watcher, source, env):
    """Runs the source, and returns what it passed to show(). Nothing that it calls may be unsupported."""
    seen = watcher.python(PREAMBLE + textwrap.dedent(source), env=env)
    assert seen.events("unsupported") == []
    return [json.loads(line) for line in seen.output.splitlines()]


def test_every_recorded_getter_answers_or_refuses_as_the_h100_did(watcher):
    recorded = RECORDING["getters"]
    source = f"show({{name: answer(getattr(nvml, name), gpus[0]) for name in {list(recorded)}}})"
    [answers] = shown(watcher, source, simulated(RECORDED_GPU))
    varying = [name for name in recorded if any(part in name for part in VARYING)]
    assert [name for name in varying if type(answers[name]) is not type(recorded[name])] == []
    for name in varying:
        answers[name] = recorded[name]
    assert answers == recorded


def test_every_getter_that_takes_an_argument_answers_or_refuses_as_the_h100_did(watcher):
    recorded = json.loads((PACKAGE / "suites/conformance/h100.json").read_text())["getters"]
    source = "show(ask_getters(gpus[0]))"
    [answers] = shown(watcher, source, simulated(RECORDED_GPU))
    for call, value in answers.items():
        if recorded[call] == "varies" and not str(value).startswith("error"):
            answers[call] = "varies"
    assert answers == recorded


def test_a_uuid_is_found_in_the_spellings_that_the_h100_took(watcher):
    source = """
        uuid = nvml.nvmlDeviceGetUUID(gpus[0])
        spellings = {"whole": uuid, "no GPU-": uuid[4:], "upper case": uuid.upper(), "prefix": uuid[:12]}
        spellings["no dashes"] = uuid[4:].replace("-", "")
        find = lambda text: nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetHandleByUUID(text))
        show({kind: answer(find, text) for kind, text in spellings.items()})
    """
    assert shown(watcher, source, simulated({}, {})) == [RECORDING["index_by_uuid"]]


def test_readings_follow_the_profiles_load_and_cuda_agrees(watcher):
    source = """
        before = nvml.nvmlDeviceGetTotalEnergyConsumption(gpus[1])
        time.sleep(0.01)
        show(nvml.nvmlDeviceGetTotalEnergyConsumption(gpus[1]) - before)
        show([nvml.nvmlDeviceGetUtilizationRates(gpu).gpu for gpu in gpus])
        show([nvml.nvmlDeviceGetPowerUsage(gpu) for gpu in gpus])
        show([nvml.nvmlDeviceGetTemperature(gpu, 0) for gpu in gpus])
        from cuda.bindings import driver
        driver.cuInit(0)
        driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(1)[1])
        free = driver.cuMemGetInfo()[1]
        show([free >> 20, nvml.nvmlDeviceGetMemoryInfo(gpus[1]).free >> 20])
        show([driver.cuMemAlloc(size)[0].name for size in (free + 1, free)])
    """
    host = simulated({}, {"memory": 40000, "used": 9000, "busy": 50})
    millijoules, busy, milliwatts, celsius, free, allocations = shown(watcher, source, host)
    assert millijoules >= 3699  # 370 W for 10 ms, less rounding
    assert busy == [0, 50]
    assert milliwatts == [70000, 370000]
    assert celsius == [30, 55]
    assert free == [40000 - 9000 - 518] * 2
    assert allocations == ["CUDA_ERROR_OUT_OF_MEMORY", "CUDA_SUCCESS"]


def test_the_compute_list_follows_contexts_allocations_forks_and_deaths(watcher):
    source = """
        from cuda.bindings import driver
        compute = nvml.nvmlDeviceGetComputeRunningProcesses
        waiting = "import kit; kit.compute(0); print(flush=True); input()"
        child = subprocess.Popen([sys.executable, "-c", waiting], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        child.stdout.readline()
        driver.cuInit(0)
        driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(1)[1])
        driver.cuMemAlloc(100 << 20)
        if os.fork() == 0:
            os._exit(0)
        os.wait()
        show([os.getpid(), child.pid])
        show(listed(compute))
        child.kill()
        child.wait()
        show(listed(compute))
        driver.cuDevicePrimaryCtxRelease(1)
        show(listed(compute))
    """
    host = simulated({}, {}, {}) | {"CUDA_VISIBLE_DEVICES": "2,0"}
    (parent, child), both, after_death, after_release = shown(watcher, source, host)
    assert both == [[0, parent, 618], [2, child, 518]]
    assert after_death == [[0, parent, 618]]
    assert after_release == []


def test_a_process_stays_listed_once_while_its_threads_allocate(watcher):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        from cuda.bindings import driver
        driver.cuInit(0)
        context = driver.cuDevicePrimaryCtxRetain(0)[1]

        def churn(mib):
            driver.cuCtxSetCurrent(context)
            lengths = set()
            for _ in range(200):
                address = driver.cuMemAlloc(mib << 20)[1]
                lengths.add(len(nvml.nvmlDeviceGetComputeRunningProcesses(gpus[0])))
                driver.cuMemFree(address)
            return lengths

        with ThreadPoolExecutor(4) as pool:
            show(sorted(set().union(*pool.map(churn, [1, 2, 4, 8]))))
        show(nvml.nvmlDeviceGetMemoryInfo(gpus[0]).used >> 20)
    """
    assert shown(watcher, source, simulated({})) == [[1], 518]


def test_the_getters_that_take_arguments_answer_or_refuse(watcher):
    source = """
        gpu = gpus[0]
        show(nvml.nvmlSystemGetDriverBranch().branch)
        show(answer(nvml.nvmlDeviceGetGpuInstanceProfileInfo, gpu, 0))
        show(answer(nvml.nvmlDeviceGetProcessUtilization, gpu, 0))
        _, samples = nvml.nvmlDeviceGetSamples(gpu, nvml.NVML_TOTAL_POWER_SAMPLES, 0)
        show([sample.sampleValue.uiVal for sample in samples])
        show(nvml.nvmlDeviceGetCpuAffinity(gpu, 16)[0] & 1)
        nearest = nvml.nvmlDeviceGetTopologyNearestGpus(gpu, nvml.NVML_TOPOLOGY_SYSTEM)
        show([nvml.nvmlDeviceGetIndex(other) for other in nearest])
        show(answer(nvml.nvmlEventSetWait, nvml.nvmlEventSetCreate(), 1))
    """
    assert shown(watcher, source, simulated({}, {}, {})) == [
        "r580_00",
        "error: Not Supported",
        "error: Not Found",
        [70000],
        1,
        [1, 2],
        "error: Timeout",
    ]


def test_a_mig_instance_has_a_handle_of_its_own(watcher):
    name = "MIG-aaaaaaaa-0000-4000-8000-000000000001"
    source = f"""
        instance = nvml.nvmlDeviceGetHandleByUUID({name!r})
        show([bool(nvml.nvmlDeviceIsMigDeviceHandle(each)) for each in (instance, gpus[1])])
        show(nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(instance)))
        place = nvml.nvmlDeviceGetIndex(instance)
        show(nvml.nvmlDeviceGetUUID(nvml.nvmlDeviceGetMigDeviceHandleByIndex(gpus[1], place)))
        show(nvml.nvmlDeviceGetName(instance))
        show(answer(nvml.nvmlDeviceGetMigDeviceHandleByIndex, gpus[1], 1))
        show(subprocess.check_output(["nvidia-smi", "-L"], text=True).splitlines()[2])
    """
    host = simulated({}, {})
    host["GPU_MATRIX_SIMULATED"] += f";instance 1 {name}"
    assert shown(watcher, source, host) == [
        [True, False],
        1,
        name,
        "NVIDIA H100 80GB HBM3 MIG 7g.80gb",
        "error: Not Found",
        f"  MIG 7g.80gb     Device  0: (UUID: {name})",
    ]


def test_each_decoy_has_its_own_identity_and_lists_only_those_who_chose_it(project):
    source = """
        serials = [nvml.nvmlDeviceGetSerial(gpu) for gpu in gpus]
        show([nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetHandleBySerial(serial)) for serial in serials])
        show([nvml.nvmlDeviceGetMaxClockInfo(gpu, nvml.NVML_CLOCK_MEM) for gpu in gpus])
        kit.compute(0)
        kit.render(0)
        show([row[0] for row in listed(nvml.nvmlDeviceGetComputeRunningProcesses)])
        show([row[0] for row in listed(nvml.nvmlDeviceGetGraphicsRunningProcesses)])
    """
    decoys = ["--host", "decoy:pair", "--mask", "0"]  # EGL's entry 0 is the other GPU
    done = project.python(PREAMBLE + textwrap.dedent(source), *decoys, inside="simulated:single")
    assert list(map(json.loads, done.out.splitlines())) == [[0, 1], [2619, 2619], [0], [1]], done.err
