"""Decoy ordinals over one simulated GPU, through the driver API, the shared runtime and cuda.bindings.runtime."""

import os
import shlex
import subprocess
import sys
import textwrap

import pytest

from gpu_matrix.config.profile import load_profile
from gpu_matrix.hosts.discovery import discover
from gpu_matrix.hosts.layers.simulation import Simulation
from gpu_matrix.paths import built
from support import ROOT, exhaustive

PROFILE = load_profile("shuffled8")
SINGLE = load_profile("single")
REAL_SLOT = 5
UUIDS = [SINGLE.uuids[0] if slot == REAL_SLOT else uuid for slot, uuid in enumerate(PROFILE.uuids)]

PRELUDE = """
from ctypes import byref, c_int, c_size_t, c_void_p
cuda = ctypes.CDLL("libcuda.so.1")
runtime = ctypes.CDLL("libcudart.so.13")

def get(function, *arguments, kind=c_int):
    found = kind()
    kit.check(function(byref(found), *arguments))
    return found if kind is c_void_p else found.value
"""

# A library that finds its device as NVIDIA's runtime does. With MARKS it holds the texts of one, too.
OWN_DEVICE_LIBRARY = """
    #include <dlfcn.h>
    #ifdef MARKS
    const char *marks[] = {"CUDA driver version is insufficient for CUDA runtime version", "cuGetExportTable"};
    #endif
    static void *find(const char *name) {
        void *driver = dlopen("libcuda.so.1", RTLD_NOW);
        int (*look_up)(const char *, void **, int, long, int *) = dlsym(driver, "cuGetProcAddress_v2");
        void *found;
        look_up(name, &found, 13000, 0, 0);
        return found;
    }
    int count_and_compute(void) {
        int count = 0;
        void *context;
        ((int (*)(int))find("cuInit"))(0);
        ((int (*)(int *))find("cuDeviceGetCount"))(&count);
        ((int (*)(void **, int))find("cuDevicePrimaryCtxRetain"))(&context, 0);
        return count;
    }
"""

NCCL = """
    #include <stdio.h>
    #include <stdlib.h>
    typedef struct { char bytes[128]; } Id;
    int ncclCommInitRank(void **comm, int ranks, Id id, int rank) {
        printf("%s %s ", getenv("NCCL_HOSTID") ?: "-", getenv("NCCL_SOCKET_IFNAME") ?: "-");
        printf("%d %d\\n", id.bytes[127], rank);
        return fflush(stdout);
    }
    int ncclCommInitAll(void **comms, int count, const int *devices) { return devices[0]; }
"""
JOIN_NCCL = """
import shutil
class Id(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_byte * 128)]
nccl = ctypes.CDLL("./libnccl.so.2")

def join(ordinal):
    runtime.cudaSetDevice(ordinal)
    nccl.ncclCommInitRank(None, 2, Id((ctypes.c_byte * 128)(*range(128))), 1)
"""

# A runtime with one GPU, and with calls that the stand-in lacks.
ONE_GPU_RUNTIME = """
    enum { INVALID_DEVICE = 101 };
    static char pool, primary, made[64][64];
    static int count;
    static int give(void **out, void *object, int device) { return *out = object, device ? INVALID_DEVICE : 0; }
    int cudaDeviceGetMemPool(void **out, int device) { return give(out, &pool, device); }
    int cudaMemPoolCreate(void **out, int *properties) { return give(out, made[count++], properties[3] & 255); }
    int cudaMallocFromPoolAsync(void **out) { return give(out, made[count++], 0); }
    int cudaPointerGetAttributes(int *attributes) { return attributes[1] = 0; }
    int cudaDeviceGetDevResource(int device) { return device ? INVALID_DEVICE : 0; }
    int cudaDeviceGetExecutionCtx(void **out, int device) { return give(out, &primary, device); }
    int cudaGreenCtxCreate(void **out, void *resources, int device) { return give(out, made[count++], device); }
    int cudaExecutionCtxGetDevice(int *device) { return *device = 0; }
    int cudaExecutionCtxStreamCreate(void **out) { return give(out, made[count++], 0); }
    int cudaStreamGetDevice(void *stream, int *device) { return *device = 0; }
    int cudaVDPAUGetDevice(int *device) { return *device = 0; }
"""
USE_ONE_GPU_RUNTIME = """
runtime = ctypes.CDLL("./libcudart.so.14")

def make(function, *arguments):
    return get(function, *arguments, kind=c_void_p)

def stream_on(ordinal):
    return make(runtime.cudaExecutionCtxStreamCreate, make(runtime.cudaGreenCtxCreate, None, ordinal))
"""


@pytest.fixture(scope="module")
def access():
    with pytest.MonkeyPatch.context() as patch:
        beneath = {"PATH": "/usr/bin:/bin"}
        Simulation.of("single", SINGLE).apply(beneath)
        patch.setattr("os.environ", beneath)
        return discover("decoy")


@pytest.fixture
def decoys(watcher, access):
    """Runs Python with the real GPU at slot 5, under the mask 5,2,7 unless it is given another."""

    def run(source, mask="5,2,7", prelude=""):
        access.enter(watcher.env, mask, REAL_SLOT)
        watcher.project.write("prelude.py", f"import ctypes, kit\n{PRELUDE}{prelude}")
        return watcher.python(f"from prelude import *\n{textwrap.dedent(source)}")

    return run


def slots(seen):
    """The slot and the ordinal of each CUDA context."""
    return [(UUIDS.index(event["uuid"]), event["ordinal"]) for event in seen.events("cuda")]


def limits(seen):
    return [event["limit"] for event in seen.events("decoy-limit")]


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        ("2,5,7", [2, 5, 7]),
        (None, range(8)),
        (f"{UUIDS[1]},{UUIDS[5][:12]}", [1, 5]),
        exhaustive("0", [0]),
        exhaustive("3,-1,5", [3]),
    ],
)
def test_every_list_agrees_on_each_ordinal(decoys, mask, expected):
    source = """
        import pynvml, uuid
        pynvml.nvmlInit()
        assert get(runtime.cudaGetDeviceCount) == kit.cuda_count()
        for ordinal in range(kit.cuda_count()):
            bus_id = ctypes.create_string_buffer(16)
            kit.check(cuda.cuDeviceGetPCIBusId(bus_id, len(bus_id), get(cuda.cuDeviceGet, ordinal)))
            assert get(runtime.cudaDeviceGetByPCIBusId, bus_id) == ordinal
            handle = pynvml.nvmlDeviceGetHandleByPciBusId(bus_id.value)
            assert pynvml.nvmlDeviceGetIndex(handle) == kit.nvml_index(ordinal)
            print(kit.cuda_uuid(ordinal), kit.egl_index(ordinal))
    """
    egl = [entry.gpu for entry in PROFILE.entries]
    assert decoys(source, mask).output.splitlines() == [f"{UUIDS[slot]} {egl.index(slot)}" for slot in expected]


@pytest.mark.parametrize(("mask", "error"), [("", "100"), ("2,2", "101"), exhaustive("8", "100")])
def test_a_bad_mask_gets_the_drivers_own_error(decoys, mask, error):
    assert decoys("print(cuda.cuInit(0))", mask).output.split() == [error]


def test_a_hidden_gpu_and_an_ordinal_past_the_last_are_refused(decoys):
    source = f"""
        print(runtime.cudaSetDevice(3), runtime.cudaSetDevice(-1), cuda.cuDeviceGet(byref(c_int()), 3))
        print(cuda.cuDeviceGetByPCIBusId(byref(c_int()), b"{PROFILE.pci_addresses[0]}"))
        print(kit.cuda_ordinal_of(kit.egl_devices()[0]))
    """
    assert decoys(source).output.split() == ["101", "101", "101", "101", "None"]


def test_the_list_follows_the_mask_until_cuda_starts(decoys):
    source = """
        os.environ[kit.MASK] = "1,3"
        cuda.cuInit(0)
        os.environ[kit.MASK] = "4"
        kit.compute(1)
    """
    assert slots(decoys(source)) == [(3, 1)]


def test_each_thread_has_its_own_device_and_gets_a_context_when_it_needs_one(decoys):
    source = """
        import threading
        def in_thread():
            print(get(runtime.cudaGetDevice))
            runtime.cudaFree(None)
        runtime.cudaSetDevice(2)
        flags, is_active = c_int(), c_int()
        cuda.cuDevicePrimaryCtxGetState(0, byref(flags), byref(is_active))
        print(is_active.value)
        thread = threading.Thread(target=in_thread)
        thread.start()
        thread.join()
        print(get(runtime.cudaGetDevice), get(cuda.cuCtxGetDevice))
    """
    seen = decoys(source)
    assert seen.output.split() == ["0", "0", "2", "2"]
    assert slots(seen) == [(7, 2), (5, 0)]


def test_a_context_says_which_ordinal_it_is_on_the_stack_and_in_the_runtime(decoys):
    source = """
        cuda.cuInit(0)
        primaries = [get(cuda.cuDevicePrimaryCtxRetain, ordinal, kind=c_void_p) for ordinal in (1, 0)]
        assert primaries[0].value != primaries[1].value
        cuda.cuCtxSetCurrent(primaries[0])
        cuda.cuCtxPushCurrent_v2(primaries[1])
        assert get(cuda.cuCtxGetCurrent, kind=c_void_p).value == primaries[1].value
        created = get(cuda.cuCtxCreate_v2, 0, 2, kind=c_void_p)
        print(get(cuda.cuCtxGetDevice), get(cuda.cuCtxGetDevice_v2, primaries[0]))
        cuda.cuCtxDestroy_v2(created)
        print(get(runtime.cudaGetDevice))
        assert get(cuda.cuCtxPopCurrent_v2, kind=c_void_p).value == primaries[1].value
        print(get(runtime.cudaGetDevice))
    """
    seen = decoys(source)
    assert seen.output.split() == ["2", "1", "0", "1"]
    assert slots(seen) == [(2, 1), (5, 0), (7, 2)]


def test_memory_and_streams_keep_their_ordinal_and_outlast_another_ones_reset(decoys):
    source = """
        def make(ordinal):
            runtime.cudaSetDevice(ordinal)
            return get(runtime.cudaMalloc, 64, kind=c_void_p), get(runtime.cudaStreamCreate, kind=c_void_p)
        made = [make(ordinal) for ordinal in (1, 2, 0)]
        for memory, stream in made:
            ordinal = c_int()
            kit.check(cuda.cuStreamGetDevice(stream, byref(ordinal)))
            print(ordinal.value, get(cuda.cuPointerGetAttribute, 9, c_void_p(memory.value + 63)))
        (first, _), (second, _), _ = made
        kit.check(runtime.cudaMemcpy(first, b"bytes", 5, 1) or runtime.cudaMemcpyPeer(second, 2, first, 1, 5))
        kit.check(runtime.cudaDeviceReset())
        back = ctypes.create_string_buffer(6)
        kit.check(runtime.cudaMemcpy(back, second, 5, 2))
        print(back.value.decode())
    """
    assert decoys(source).output.split() == ["1", "1", "2", "2", "0", "0", "bytes"]


def test_stream_ordered_memory_is_on_its_streams_device_on_both_hosts(decoys, watcher):
    source = """
        runtime.cudaSetDevice(1)
        stream = get(runtime.cudaStreamCreate, kind=c_void_p)
        runtime.cudaSetDevice(2)
        for allocate in (runtime.cudaMallocAsync, cuda.cuMemAllocAsync):
            for on in (stream, None):
                print(get(cuda.cuPointerGetAttribute, 9, get(allocate, c_size_t(64), on, kind=c_void_p)))
    """
    simulated = watcher.python(PRELUDE + textwrap.dedent(source), env={"CUDA_VISIBLE_DEVICES": "5,2,7"})
    assert simulated.output.split() == decoys(source).output.split() == ["1", "2", "1", "2"]


def test_memory_from_a_pool_is_on_the_pools_device(decoys, project):
    project.compile(ONE_GPU_RUNTIME, "libcudart.so.14", "-shared", "-fPIC", "-Wl,-soname,libcudart.so.14")
    source = """
        def show_device(pool, stream):
            attributes = (c_int * 32)()
            runtime.cudaPointerGetAttributes(attributes, make(runtime.cudaMallocFromPoolAsync, 8, pool, stream))
            print(attributes[1])
        on_device, on_domain = (c_int * 32)(1, 0, 1, 2), (c_int * 32)(1, 0, 6, 0x102)
        show_device(make(runtime.cudaMemPoolCreate, on_device), stream_on(1))
        show_device(make(runtime.cudaMemPoolCreate, on_domain), stream_on(1))
        show_device(make(runtime.cudaDeviceGetMemPool, 1), None)
        pools = [make(runtime.cudaDeviceGetMemPool, ordinal) for ordinal in range(3)]
        show_device(pools[1], stream_on(1))
    """
    assert decoys(source, prelude=USE_ONE_GPU_RUNTIME).output.split() == ["2", "2", "1", "1"]


def test_green_and_execution_contexts_work_on_every_ordinal(decoys, project):
    project.compile(ONE_GPU_RUNTIME, "libcudart.so.14", "-shared", "-fPIC", "-Wl,-soname,libcudart.so.14")
    source = """
        for ordinal in (2, 1):
            kit.check(runtime.cudaDeviceGetDevResource(ordinal, None, 1))
            green, of_stream = make(runtime.cudaGreenCtxCreate, None, ordinal), c_int()
            runtime.cudaStreamGetDevice(make(runtime.cudaExecutionCtxStreamCreate, green), byref(of_stream))
            print(get(runtime.cudaExecutionCtxGetDevice, green), of_stream.value)
            primary = make(runtime.cudaDeviceGetExecutionCtx, ordinal)
        print(get(runtime.cudaVDPAUGetDevice))
    """
    seen = decoys(source, "2,7,5", USE_ONE_GPU_RUNTIME)
    assert seen.output.split() == ["2", "2", "1", "1", "2"]
    assert slots(seen) == [(5, 2), (7, 1)]
    assert limits(seen) == []
    asks_whose = source + "    get(runtime.cudaExecutionCtxGetDevice, primary)"
    assert limits(decoys(asks_whose, "2,7,5", USE_ONE_GPU_RUNTIME)) == ["call"]


def test_nvml_lists_the_process_on_the_gpu_that_it_chose(decoys):
    source = """
        import pynvml
        pynvml.nvmlInit()
        runtime.cudaSetDevice(1)
        for index in (2, 5):
            listed = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(index))
            print(os.getpid() in [process.pid for process in listed])
    """
    assert decoys(source).output.split() == ["True", "False"]


def test_a_function_from_the_runtimes_look_up_is_shown_the_decoys(decoys):
    source = """
        found = c_void_p()
        kit.check(runtime.cudaGetDriverEntryPoint(b"cuDeviceGetCount", byref(found), 0, None))
        print(get(ctypes.CFUNCTYPE(c_int, c_void_p)(found.value)))
    """
    assert decoys(source).output == "3\n"


def test_gl_says_which_ordinal_it_renders_on(decoys):
    source = """
        from gpu_matrix.fixes.headless import headless_window
        for index in (kit.egl_index(1), 0):
            with headless_window(index):
                ordinal = c_int(-1)
                print(cuda.cuGLGetDevices_v2(byref(c_int()), byref(ordinal), 1, 1), ordinal.value)
    """
    first, second = decoys(source).output.splitlines()
    assert first == "0 1"
    assert second.startswith("100 ")


def test_cuda_bindings_and_cuda_core_see_the_ordinals(decoys):
    source = """
        import uuid
        from cuda.bindings import runtime
        from cuda.core import Device
        runtime.cudaSetDevice(1)
        Device().set_current()
        properties = runtime.cudaGetDeviceProperties(1)[1]
        print(runtime.cudaGetDeviceCount()[1], Device().device_id, Device().create_stream().device.device_id)
        print(f"GPU-{uuid.UUID(bytes=properties.uuid.bytes)} 00000000:{properties.pciBusID:02x}:00.0")
    """
    seen = decoys(source)
    assert seen.output.split() == ["3", "1", "1", UUIDS[2], PROFILE.pci_addresses[2]]
    assert set(slots(seen)) == {(2, 1)}
    assert limits(seen) == []


@pytest.mark.parametrize(
    ("version", "flags"), [(13, []), (12, ["-fno-plt"]), exhaustive(13, ["-Wl,-z,now", "-fsanitize=address"])]
)
def test_a_linked_program_is_shown_the_decoys(watcher, access, version, flags):
    source = """
        #include <stdio.h>
        int cudaSetDevice(int), cudaGetDevice(int *), cudaGetDeviceProperties(void *, int);
        int main(void) {
            int device, properties[300];
            if (cudaSetDevice(1) || cudaGetDevice(&device) || cudaGetDeviceProperties(properties, 1)) return 1;
            printf("%d 00000000:%02x:00.0\\n", device, properties[BUS_OFFSET / 4]);
        }
    """
    library = built("simulated") / f"libcudart.so.{version}"
    watcher.project.compile(source, "program", library, f"-DBUS_OFFSET={584 if version == 12 else 568}", *flags)
    access.enter(watcher.env, "5,2", REAL_SLOT)
    seen = watcher.run("./program")
    assert seen.output.split() == ["1", PROFILE.pci_addresses[2]]
    assert slots(seen) == [(2, 1)]


@pytest.mark.exhaustive
def test_the_oldest_glibc_shows_the_decoys_too(old_system, access, project):
    """It binds the driver's getenv without asking the witness, and keeps dlmopen in libdl."""
    folder = project.folder / "built"
    compiler = shlex.join(str(word) for word in old_system.compiler if word != "-no-pie")
    build = [sys.executable, ROOT / "hatch_build.py", folder, "simulated/cuda", "decoy/cuda"]
    subprocess.run(build, env=os.environ | {"CC": compiler}, check=True)
    project.write("main.c", OWN_DEVICE_LIBRARY + "int main(void) { return count_and_compute(); }")
    old_system.program(project.folder / "main.c", "program", "-ldl")
    access.enter(old_system.watcher.env, "2,5,7", REAL_SLOT)
    loader, option, libraries = old_system.launcher
    command = [loader, option, f"{libraries}:{folder / 'simulated'}", "./program"]
    env = {"GPU_MATRIX_DECOY_CUDA": str(folder / "decoy" / "libgpu_matrix_decoy.so")}
    assert slots(old_system.watcher.run(*command, env=env, code=3)) == [(2, 0)]


@pytest.mark.parametrize(
    ("name", "flags", "mask", "count", "slot", "expected_limits"),
    [
        ("libmine.so", [], "2,5", 2, 2, []),
        ("libmine.so", ["-DMARKS"], "2,5", 1, 2, ["static-runtime"]),
        ("libmine.so", ["-DMARKS"], "5", 1, 5, []),
        ("libcublas.so.13", ["-DMARKS"], "2,5", 1, 2, []),
    ],
    ids=["no runtime", "a static runtime", "and one GPU", "NVIDIA's library"],
)
def test_code_with_a_runtime_of_its_own_sees_the_true_device(
    decoys, project, name, flags, mask, count, slot, expected_limits
):
    project.compile(OWN_DEVICE_LIBRARY, name, "-shared", "-fPIC", *flags)
    seen = decoys(f"print(ctypes.CDLL('./{name}').count_and_compute())", mask)
    assert seen.output == f"{count}\n"
    assert slots(seen) == [(slot, 0)]
    assert limits(seen) == expected_limits


def test_a_runtime_is_recognised_behind_a_preloaded_dlsym(decoys, project, watcher):
    go_between = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        void *dlsym(void *library, const char *name) {
            void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
            void *volatile found = real(library, name);
            return found;
        }
    """
    project.compile(go_between, "libtool.so", "-shared", "-fPIC")
    project.compile(OWN_DEVICE_LIBRARY, "libmine.so", "-shared", "-fPIC", "-DMARKS")
    watcher.env["LD_PRELOAD"] = "./libtool.so"
    seen = decoys("print(ctypes.CDLL('./libmine.so').count_and_compute(), kit.cuda_count())")
    assert seen.output == "1 3\n"
    assert limits(seen) == ["static-runtime"]


def test_nvidias_library_makes_no_stray_context(decoys, project):
    project.compile(OWN_DEVICE_LIBRARY, "libcublas.so.13", "-shared", "-fPIC")
    source = """
        import threading
        runtime.cudaSetDevice(1)
        work = ctypes.CDLL("./libcublas.so.13").count_and_compute
        work()
        threading.Thread(target=work).start()
    """
    assert slots(decoys(source)) == [(2, 1)]


@pytest.mark.parametrize(("name", "count"), [("libmine.so", 8), ("libcuda-injection.so", 1)])
def test_only_nvidias_profilers_get_the_real_nvml(decoys, project, name, count):
    source = """
        #include <dlfcn.h>
        int count_gpus(void) {
            void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
            int (*start)(void) = dlsym(nvml, "nvmlInit_v2"), (*get_count)(int *) = dlsym(nvml, "nvmlDeviceGetCount_v2");
            int count;
            return start() || get_count(&count) ? -1 : count;
        }
    """
    project.compile(source, name, "-shared", "-fPIC")
    assert decoys(f"print(kit.nvml_count(), ctypes.CDLL('./{name}').count_gpus())").output == f"8 {count}\n"


def test_a_forked_child_is_refused_its_device_as_the_runtime_would(decoys):
    source = """
        runtime.cudaSetDevice(1)
        print(get(runtime.cudaGetDevice), get(runtime.cudaGetDevice), flush=True)
        if os.fork() == 0:
            os._exit(runtime.cudaGetDevice(byref(c_int())))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert decoys(source).output.split() == ["1", "1", "3"]


def test_each_slot_is_a_machine_of_its_own_to_nccl(decoys, project):
    project.compile(NCCL, "libnccl.so.2", "-shared", "-fPIC")

    def told(mask, ordinal):
        return decoys(f"join({ordinal}); assert 'NCCL_HOSTID' not in os.environ", mask, JOIN_NCCL).output.split()

    host_id, *rest = told("5,2", 1)
    assert rest == ["lo", "127", "1"]
    assert told("2", 0)[0] == host_id
    assert told("5,2", 0)[0] != host_id
    assert told("5", 0) == ["-", "-", "127", "1"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("join(1); join(1); assert nccl.ncclCommInitAll(None, 1, byref(c_int(1))) == 0", []),
        ("join(0); join(1)", ["nccl"]),
        ("nccl.ncclCommInitAll(None, 2, (c_int * 2)(0, 1))", ["nccl"]),
        ("assert get(runtime.cudaDeviceCanAccessPeer, 0, 1) == 0", []),
        ("assert runtime.cudaDeviceEnablePeerAccess(1, 0) == 217", ["peer-access"]),
        ("assert runtime.cudaMalloc(byref(c_void_p()), c_size_t(1 << 40)) == 2", ["memory"]),
        (
            "shutil.copy('libnccl.so.2', 'libcuda-injection.so'); ctypes.CDLL('./libcuda-injection.so'); join(1)",
            ["profiler"],
        ),
        ("runtime.cudaMemcpy3DPeer(None)", ["call"]),
    ],
)
def test_a_limit_is_reported_when_it_is_met(decoys, project, source, expected):
    project.compile(NCCL, "libnccl.so.2", "-shared", "-fPIC")
    assert limits(decoys(source, prelude=JOIN_NCCL)) == expected


def test_threads_that_allocate_on_every_ordinal_are_not_confused(decoys):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        def work(turn):
            ordinal = turn % 3
            runtime.cudaSetDevice(ordinal)
            memory = get(runtime.cudaMalloc, 256, kind=c_void_p)
            found = get(cuda.cuPointerGetAttribute, 9, memory)
            runtime.cudaFree(memory)
            return found == ordinal
        assert all(ThreadPoolExecutor(6).map(work, range(600)))
    """
    assert sorted(slots(decoys(source))) == [(2, 1), (5, 0), (7, 2)]
