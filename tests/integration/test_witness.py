import subprocess

import pytest

from gpu_matrix.paths import built
from support import FAULTS, PYGLET_TEST

C_PROGRAM = """
    #include <unistd.h>
    int cuInit(int), cuDevicePrimaryCtxRetain(void **, int), eglInitialize(void *, int *, int *), eglBindAPI(int);
    void *eglGetDisplay(void *), *eglCreateContext(void *, void *, void *, int *);
    int main(void) {
        void *context, *display = eglGetDisplay(0);
        eglInitialize(display, 0, 0), eglBindAPI(0x30A2);
        _exit(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || !eglCreateContext(display, 0, 0, 0));
    }
"""


def contexts(done):
    numbers = {gpu["uuid"]: gpu["nvml_index"] for gpu in done.report["host"]["gpus"]}
    return [(each["api"], numbers[each["uuid"]]) for each in done.report["cells"][0]["contexts"]]


def compile_c(project, source, name, *flags):
    subprocess.run(
        [
            "cc",
            project.write("source.c", source),
            *flags,
            built("simulated/libcuda.so.1"),
            "-l:libEGL.so.1",
            "-o",
            project.folder / name,
        ],
        check=True,
    )


@pytest.mark.parametrize(
    "flags",
    [["-Wl,-z,lazy"], ["-Wl,-z,now"], ["-Wl,-z,now", "-fno-plt"], ["-fno-plt", "-shared", "-fPIC"]],
    ids=" ".join,
)
def test_a_c_program_is_watched_however_it_was_linked(project, flags):
    compile_c(project, C_PROGRAM, "program", *flags)
    command = (
        ["python", "-c", "import ctypes; ctypes.CDLL('./program').main()"] if "-shared" in flags else ["./program"]
    )
    project.matrix(s={"command": command, "masks": ["5"]})
    done = project.run()
    assert (done.statuses, contexts(done), done.kinds) == (
        ["passed"],
        [("cuda", 5), ("graphics", 0)],
        ["graphics-on-hidden-gpu"],
    )


def test_a_context_that_the_vulkan_driver_makes_for_itself_is_not_the_programs(project):
    """A stand-in for libGLX_nvidia, which cannot run here."""
    source = """
        #include <dlfcn.h>
        void *eglGetDisplay(void *); int eglInitialize(void *, int *, int *), eglBindAPI(int);
        int start(void) {
            void *(*find)(const char *) = dlsym(dlopen("libEGL.so.1", RTLD_LAZY), "eglGetProcAddress");
            void *(*create)(void *, void *, void *, int *) = find("eglCreateContext"), *display = eglGetDisplay(0);
            return eglInitialize(display, 0, 0) && eglBindAPI(0x30A2) && create(display, 0, 0, 0);
        }
    """
    compile_c(project, source, "libGLX_nvidia.so.0", "-shared", "-fPIC")
    project.program(
        "import ctypes, kit; assert ctypes.CDLL('./libGLX_nvidia.so.0').start(); kit.render(5)", masks=["5"]
    )
    done = project.run()
    assert (done.code, contexts(done)) == (0, [("graphics", 5)])


def test_every_way_of_making_a_cuda_context_is_seen(project):
    code = """
        from cuda.bindings import driver, runtime
        import ctypes
        driver.cuInit(0), driver.cuDevicePrimaryCtxRetain(0), driver.cuCtxCreate(None, 0, 1), runtime.cudaSetDevice(2)
        ctypes.CDLL("libcuda.so.1").cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 3)
    """
    project.program(code, masks=["7,5,3,1"])
    assert contexts(project.run()) == [("cuda", 7), ("cuda", 5), ("cuda", 3), ("cuda", 1)]


def test_threads_forks_and_a_cleared_environment_are_watched(project):
    code = """
        import kit, threading
        kit.egl_devices(), os.environ.clear()
        if os.fork() == 0:
            kit.render(1), os._exit(0)
        os.wait()
        (thread := threading.Thread(target=kit.render, args=[2])).start(), thread.join()
    """
    project.program(code, masks=["0"], env={"EGL_PLATFORM": "surfaceless"})
    assert contexts(project.run()) == [("graphics", 1), ("graphics", 2)]


def test_watching_does_not_start_cuda(project):
    project.program(
        (
            "import ctypes, subprocess; from gpu_matrix.suites import observer; "
            "assert not observer.rendered(os.environ['GPU_MATRIX_ALLOCATION'][:40])"
        ),
        masks=["0"],
    )
    done = project.run()
    assert (done.code, contexts(done)) == (0, [("graphics", 0)])


def test_a_polling_loop_is_recorded_once(project):
    code = (
        "import kit\nfor _ in range(20000): kit.free_memory(0)\n"
        "print(len(open(os.environ['GPU_MATRIX_EVENTS']).readlines()))"
    )
    project.program(code, masks=["0"])
    assert int(project.run().log()) <= 2


@pytest.mark.parametrize("extra", [[], ["-p", "xdist", "-n2"]], ids=["plain", "xdist"])
def test_a_silent_fault_names_its_test_its_line_and_the_fix_that_was_tried(project, extra):
    project.write("test_it.py", PYGLET_TEST + "\n    def test_innocent(): pass\n")
    project.matrix(s={"pytest": ["test_it.py", *extra], "masks": ["5"]})
    done = project.run()
    assert (done.code, done.statuses, done.finding["tests"]) == (1, ["passed"], ["test_it.py::test_renders"])
    assert (
        "test_renders renders on EGL device 0 whatever the mask. "
        "Under CUDA_VISIBLE_DEVICES=5, CUDA device 0 is EGL device 5."
    ) in done.finding["message"]
    if not extra:
        assert (done.finding["site"], "With PYGLET_HEADLESS_DEVICE=5 it passes." in done.finding["message"]) == (
            "test_it.py:6",
            True,
        )
        assert "headless_device" in done.finding["fix"]


def test_a_pin_that_did_not_help_is_not_claimed(project):
    project.tests(PYGLET_TEST.replace("= True", "= True; pyglet.options.headless_device = 0"), masks=["5"])
    finding = project.run().finding
    assert ("still goes wrong" in finding["message"], "--align" in finding["fix"]) == (True, False)


MODERNGL = "import moderngl; moderngl.create_context(standalone=True, backend='egl')"
MUJOCO = "import mujoco; mujoco.GLContext(8, 8).make_current()"


@pytest.mark.parametrize(
    ("code", "install", "selector"),
    [
        (MODERNGL, [], "GLCONTEXT_DEVICE_INDEX"),
        pytest.param(MUJOCO, ["mujoco==3.3.7"], "MUJOCO_EGL_DEVICE_ID", marks=pytest.mark.slow),
        pytest.param(MUJOCO, ["mujoco==4.2.0"], None, marks=pytest.mark.slow),
    ],
    ids=["moderngl", "mujoco 3.3.7", "mujoco 4.2.0"],
)
def test_released_libraries_are_flagged_although_they_exit_0_and_align_fixes_them(project, code, install, selector):
    keys = {"install": install, "masks": ["5"], "env": {"MUJOCO_GL": "egl"}, "needs": ["graphics"]}
    project.matrix(
        "simulated:shuffled8",
        plain={"command": ["python", "-c", code], **keys},
        aligned={"command": ["gpu-matrix", "exec", "--align", "--", "python", "-c", code], **keys},
    )
    done = project.run()
    assert (done.statuses, [each["suite"] for each in done.report["findings"]]) == (
        ["passed"] * 2,
        ["plain"] * bool(selector),
    ), done.out
    assert not selector or f"With {selector}=3 it passes" in done.finding["message"]


def test_align_and_egl_index_do_not_start_cuda_in_the_caller(project):
    code = """
        import gpu_matrix, os, pyglet
        print(gpu_matrix.egl_index(1), gpu_matrix.align(), end=" ")
        print(pyglet.options.headless_device, os.environ["MUJOCO_EGL_DEVICE_ID"])
        print("libcuda" in open("/proc/self/maps").read())
        try:
            gpu_matrix.egl_index(2)
        except gpu_matrix.GpuMatrixError as error:
            print(error)
    """
    assert project.python(code, "--host", "simulated", "--mask", "5,6").out.splitlines() == [
        "0 3 3 3",
        "False",
        "there is no CUDA device 2 under CUDA_VISIBLE_DEVICES=5,6 (2 visible).",
    ]


def test_the_fixture_gives_a_context_on_the_right_gpu(project):
    code = """
        import pytest
        def test_default(gl_context): assert gl_context.context.get_info().get_vendor() == "NVIDIA Corporation"
        @pytest.mark.parametrize("gl_context", [1], indirect=True)
        def test_second(gl_context): assert gl_context.width
    """
    project.tests(code, "simulated:shuffled8", masks=["5,2"], env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": None})
    done = project.run()
    assert (done.code, contexts(done)) == (0, [("graphics", 5), ("graphics", 2)]), done.log()


def test_a_suite_stops_after_it_strays_outside_the_allocation_unless_allowed(project):
    project.matrix(
        s={"command": ["python", str(FAULTS / "default_device.py")], "serial": True}, other={"command": ["true"]}
    )
    done = project.run(env={"CUDA_VISIBLE_DEVICES": "4,5"})
    ran = [cell["suite"] for cell in done.report["cells"] if cell["status"] != "cancelled"]
    assert (done.code, ran.count("s"), ran.count("other") > 1, done.report["follow_ups"]) == (1, 1, True, [])
    assert "outside your allocation" in done.finding["message"]
    assert "cancelled" not in project.run("--allow-outside", env={"CUDA_VISIBLE_DEVICES": "4,5"}).statuses
