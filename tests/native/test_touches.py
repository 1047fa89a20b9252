"""What the witness learns in the control: which tests do something that a mask can affect."""

import textwrap
from collections import defaultdict
from pathlib import Path

import pytest

from gpu_matrix.paths import built

LEARNING = {"GPU_MATRIX_LEARN": "1"}
LAVAPIPE = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"), None)


def touches_of(watcher, setup, env=None, **tests):
    """Runs each piece of code as a test, after the set-up. Returns what each test touched."""
    steps = [f"os.environ['GPU_MATRIX_TEST'] = {name!r}\n{code}" for name, code in tests.items()]
    seen = watcher.python("\n".join([textwrap.dedent(setup), *steps]), env=LEARNING | (env or {}))
    assert seen.events("blind") == []
    touches = defaultdict(list)
    for event in seen.events("touch"):
        if "test" in event:
            touches[event["test"]].append(event["what"])
    return touches


def test_each_test_that_uses_an_existing_cuda_context_is_noted_once(watcher):
    setup = """
        from cuda.bindings import driver
        driver.cuInit(0)
        driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
        kit.nvml_count()
    """
    loop = "for _ in range(100): driver.cuCtxSynchronize()"
    touches = touches_of(watcher, setup, first=loop, idle="pass", second=loop, counts="kit.nvml_count()")
    assert touches == {"first": ["cuda"], "second": ["cuda"], "counts": ["nvml"]}


def test_a_plain_gl_call_is_noted_and_keeps_its_arguments(watcher):
    setup = """
        import moderngl
        context = moderngl.create_context(standalone=True, backend="egl")
        target = context.simple_framebuffer((1, 1))
    """
    clears = "target.clear(1.0, 0.0, 0.2); assert target.read() == bytes([255, 0, 51])"
    touches = touches_of(watcher, setup, clears=clears, idle="pass", again=clears)
    assert touches == {"clears": ["graphics"], "again": ["graphics"]}


@pytest.mark.skipif(not LAVAPIPE, reason="needs Mesa's Vulkan drivers")
def test_a_call_on_an_existing_vulkan_device_is_noted(watcher):
    setup = """
        import kit_vulkan as vk
        device = vk.device(vk.gpus(vk.instance())[0])
        look_up = ctypes.CDLL("libvulkan.so.1").vkGetDeviceProcAddr
        look_up.restype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
        wait = look_up(device, b"vkDeviceWaitIdle")
    """
    touches = touches_of(watcher, setup, {"VK_ICD_FILENAMES": str(LAVAPIPE)}, waits="wait(device)", idle="pass")
    assert touches == {"waits": ["graphics"]}


@pytest.mark.parametrize("flags", ["-fplt", "-fno-plt"])
def test_linked_calls_of_getenv_the_runtime_and_gl_are_noted(project, watcher, flags):
    project.compile("int cudaGetDeviceCount(void) { return 8; }", "libcudart.so.13", "-shared", "-fPIC")
    source = """
        #include <stdlib.h>
        int cudaGetDeviceCount(void);
        void glFlush(void);
        int reads(const char *name) { return getenv(name) != 0; }
        int counts(void) { return cudaGetDeviceCount(); }
        void draws(void) { glFlush(); }
    """
    project.compile(
        source, "plug_in.so", "-shared", "-fPIC", flags, project.folder / "libcudart.so.13", "-l:libGL.so.1"
    )
    touches = touches_of(
        watcher,
        "plug_in = ctypes.CDLL('./plug_in.so')",
        mask="assert plug_in.reads(b'CUDA_VISIBLE_DEVICES')",
        other="assert not plug_in.reads(b'CUDA_VISIBLE_DEVICES_2')",
        counts="assert plug_in.counts() == 8",
        draws="plug_in.draws()",
    )
    assert touches == {"mask": ["mask"], "counts": ["cuda"], "draws": ["graphics"]}


def test_a_child_counts_if_it_could_read_the_mask_unseen(project, watcher):
    source = "int cuInit(int); int main(void) { return cuInit(0); }"
    project.compile(source, "computes", built("simulated/libcuda.so.1"))
    project.compile("int main(void) { return 0; }", "idles")
    touches = touches_of(
        watcher,
        "import subprocess",
        shell="os.system('echo $CUDA_VISIBLE_DEVICES')",
        computes="subprocess.run('./computes')",
        idles="subprocess.run('./idles')",
    )
    assert set(touches) == {"shell", "computes"}


def test_to_put_the_environment_back_is_no_touch(watcher):
    assert (
        touches_of(watcher, "saved = dict(os.environ)", restores="os.environ.clear(); os.environ.update(saved)") == {}
    )


def test_with_too_many_functions_to_watch_every_test_is_included(watcher):
    setup = """
        look_up = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
        for n in range(4000):
            look_up(b"glMadeUp%d" % n)
        for n in range(4000):
            ctypes.CDLL("libGL.so.1").glXGetProcAddress(b"glMadeUp%d" % n)
    """
    assert touches_of(watcher, setup, idle="pass") == {"idle": ["graphics"]}


def test_nothing_is_learnt_unless_it_is_asked_for(watcher):
    assert watcher.python("kit.compute(0); kit.render(5); os.system('true')").events("touch") == []


def test_a_test_that_only_computes_touches_only_cuda(project, watcher):
    project.compile(
        "int cuInit(int); int main(void) { return cuInit(0); }", "computes", built("simulated/libcuda.so.1")
    )
    reads = 'char *getenv(const char *); int reads(void) { return !!getenv("CUDA_VISIBLE_DEVICES"); }'
    project.compile(reads, "libc10_cuda.so", "-shared", "-fPIC")
    touches = touches_of(
        watcher,
        "import subprocess; from cuda.bindings import runtime",
        runtime="runtime.cudaMalloc(8)",
        child="subprocess.run('./computes', check=True)",
        torch="assert ctypes.CDLL('./libc10_cuda.so').reads()",
    )
    assert touches == {"runtime": ["cuda"], "child": ["cuda"]}


@pytest.mark.parametrize("flags", ["-fplt", "-fno-plt"])
@pytest.mark.parametrize(
    ("library", "call", "loading_counts"),
    [("libmpi.so.40", "MPI_Barrier", True), ("libucp.so.0", "ucp_put", True), ("libnccl.so.2", "ncclSend", False)],
)
def test_a_test_that_uses_a_transport_is_noted(project, watcher, flags, library, call, loading_counts):
    project.compile(f"int {call}(int n) {{ return n; }}", library, "-shared", "-fPIC")
    source = f"int {call}(int); int sends(void) {{ return {call}(7); }}"
    project.compile(source, "plug_in.so", "-shared", "-fPIC", flags, project.folder / library)
    sends = "assert plug_in.sends() == 7"
    touches = touches_of(watcher, "", loads="plug_in = ctypes.CDLL('./plug_in.so')", one=sends, idle="pass", two=sends)
    assert touches.pop("loads", []) == ["transport"] * loading_counts
    assert touches == {"one": ["transport"], "two": ["transport"]}
