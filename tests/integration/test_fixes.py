"""Aligning, the fixture, and the fix that a finding gives for each library."""

import re

import pytest

from support import PYGLET_TEST, exhaustive


def test_a_pin_that_did_not_help_is_not_claimed(project):
    project.tests(PYGLET_TEST.replace("= True", "= True; pyglet.options.headless_device = 0"), masks=["5"])
    finding = project.run().finding
    assert "still goes wrong" in finding["message"]
    assert "--align" not in finding["fix"]


MODERNGL = "import moderngl; moderngl.create_context(standalone=True, backend='egl')"
MUJOCO = "import mujoco; mujoco.GLContext(8, 8).make_current()"
DM_CONTROL = "from dm_control.mujoco import Physics; Physics.from_xml_string('<mujoco/>').render(8, 8)"
WITH_DM_CONTROL = ["dm_control==1.0.54", "mujoco==4.2.0"]
HEADLESS = {"MUJOCO_GL": "egl"}


@pytest.mark.parametrize(
    ("code", "install", "selector"),
    [
        (MODERNGL, [], "GLCONTEXT_DEVICE_INDEX"),
        exhaustive(MUJOCO, ["mujoco==3.3.7"], "MUJOCO_EGL_DEVICE_ID"),
        exhaustive(MUJOCO, ["mujoco==4.2.0"], None),
        exhaustive(DM_CONTROL, WITH_DM_CONTROL, "MUJOCO_EGL_DEVICE_ID"),
    ],
    ids=["moderngl", "mujoco 3.3.7", "mujoco 4.2.0", "dm_control"],
)
def test_released_libraries_are_flagged_although_they_exit_0_and_align_fixes_them(project, code, install, selector):
    keys = {"install": install, "masks": ["5"], "env": HEADLESS, "needs": ["graphics"]}
    project.matrix(
        "simulated:shuffled8",
        plain={"command": ["python", "-c", code], **keys},
        aligned={"command": ["gpu-matrix", "exec", "--align", "--", "python", "-c", code], **keys},
    )
    done = project.run()
    assert done.statuses == ["passed"] * 2, done.out
    assert [each["suite"] for each in done.report["findings"]] == ["plain"] * bool(selector)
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
    assert project.python(code, "--host", "simulated:shuffled8", "--mask", "5,6").out.splitlines() == [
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
    project.tests(code, "simulated:shuffled8", masks=["5,2"])
    done = project.run()
    assert done.code == 0, done.log()
    assert done.contexts == [("graphics", 5), ("graphics", 2)]


def test_the_fixture_asks_the_driver_once_and_skips_where_there_is_no_such_gpu(project):
    code = """
        import sys, pytest
        started = []
        sys.addaudithook(lambda event, arguments: event == "subprocess.Popen" and started.append(arguments))
        @pytest.mark.parametrize("gl_context", [0, 0, 1, 1], indirect=True)
        def test_renders(gl_context): assert gl_context.width
        def test_each_ordinal_took_one_probe(): assert sum("probe.py" in str(each) for each in started) == 2
    """
    project.write("test_it.py", code)
    done = project.call("exec", "--host", "simulated:single", "--", "pytest", "-rs")
    assert "3 passed, 2 skipped" in done.out
    assert "there is no CUDA device 1" in done.out


@pytest.mark.exhaustive
def test_align_serves_dm_control_and_mujoco_in_one_process_and_in_its_child(project):
    project.write("both.py", f"{DM_CONTROL}\n{MUJOCO}")
    code = "import gpu_matrix; gpu_matrix.align(1); import both; assert not os.system('python both.py')"
    project.program(code, "simulated:shuffled8", masks=["5,2"], install=WITH_DM_CONTROL, env=HEADLESS)
    done = project.run()
    assert done.code == 0, done.log()
    assert done.contexts == [("graphics", 2)] * 2


@pytest.mark.parametrize(
    "command",
    [
        ["gpu-matrix", "exec", "--align", "--", "python", "-c", "import robosuite as r; r.render()"],
        exhaustive(["python", "-c", "import gpu_matrix; gpu_matrix.align(); import robosuite as r; r.render()"]),
        exhaustive(["python", "-c", "import robosuite as r, gpu_matrix; gpu_matrix.align(); r.render()"]),
    ],
    ids=["exec", "before the import", "after the import"],
)
def test_align_gets_an_egl_index_past_robosuites_check(project, command):
    """A stand-in that reads the variable where robosuite 1.5.2 does. The real one is a gigabyte."""
    variable = "import kit, os\ndef chosen(): return os.environ.get('MUJOCO_EGL_DEVICE_ID', os.environ[kit.MASK])\n"
    project.write("robosuite/utils/binding_utils.py", f"{variable}assert chosen() in os.environ[kit.MASK]")
    opener = "create_initialized_egl_device_display"
    project.write("robosuite/renderers/context/egl_context.py", f"{variable}def {opener}(): kit.render(int(chosen()))")
    imports = "from .utils import binding_utils\nfrom .renderers.context import egl_context\n"
    project.write("robosuite/__init__.py", f"{imports}def render(): egl_context.{opener}()")
    project.matrix("simulated:shuffled8", s={"command": command, "masks": ["5"]})
    done = project.run()
    assert done.code == 0, done.log()
    assert done.contexts == [("graphics", 5)]


@pytest.mark.parametrize(
    ("file", "fix", "pinned"),
    [
        ("eglRenderer.abi3.so", "pybullet", ["EGL_VISIBLE_DEVICES"]),
        exhaustive("libvtkRenderingOpenGL2.so", "vtkmodules", ["VTK_EGL_DEVICE_INDEX"]),
        exhaustive("libp3headlessgl.so", "egl-device-index", []),
        exhaustive("libwgpu_native-release.so", "set_instance_extras", []),
    ],
)
def test_a_native_renderer_is_known_by_the_file_that_made_the_context(project, file, fix, pinned):
    source = """
        void *eglGetDisplay(void *), *eglCreateContext(void *, void *, void *, int *);
        int eglInitialize(void *, int *, int *), eglBindAPI(int);
        int render(void) {
            void *display = eglGetDisplay(0);
            return eglInitialize(display, 0, 0) && eglBindAPI(0x30A2) && eglCreateContext(display, 0, 0, 0);
        }
    """
    project.compile(source, file, "-shared", "-fPIC", "-l:libEGL.so.1")
    project.program(f"import ctypes; assert ctypes.CDLL('./{file}').render()", masks=["5"])
    done = project.run()
    assert fix in done.finding["fix"]
    assert re.findall(r"With (\w+)", done.finding["message"]) == pinned


def test_egl_index_needs_no_folder_to_write_to(project):
    """A production job's container may be read-only."""
    source = "import tempfile, gpu_matrix; tempfile.tempdir = '/no/such/folder'; print(gpu_matrix.egl_index())"
    assert project.python(source, "--host", "simulated:pair", "--mask", "0").out == "1\n"
