"""GLX, and EGL on X11, under Xvfb. Mesa renders."""

import json
import shutil
import subprocess
import uuid

import pytest

from support import exhaustive

pytestmark = pytest.mark.skipif(not shutil.which("Xvfb"), reason="needs Xvfb")

AS_NVIDIA = {"force_gl_vendor": "NVIDIA Corporation"}  # a setting of Mesa's
# Both ways of making a context current, and the UUID of its GPU.
GLX = """
    import ctypes, screen
    from ctypes import c_int, c_ulong, c_void_p
    x11, gl = ctypes.CDLL("libX11.so.6"), ctypes.CDLL("libGL.so.1")
    x11.XOpenDisplay.restype = gl.glXCreateNewContext.restype = gl.glXGetProcAddress.restype = c_void_p
    gl.glXChooseFBConfig.restype = ctypes.POINTER(c_void_p)
    server = c_void_p(x11.XOpenDisplay(None))
    config = c_void_p(gl.glXChooseFBConfig(server, 0, (c_int * 3)(0x8010, 4, 0), ctypes.byref(c_int()))[0])
    surface = c_ulong(gl.glXCreatePbuffer(server, config, (c_int * 5)(0x8040, 8, 0x8041, 8, 0)))
    context = c_void_p(gl.glXCreateNewContext(server, config, 0x8014, None, 1))
    def old(): return gl.glXMakeCurrent(server, surface, context)
    def new(): return gl.glXMakeContextCurrent(server, surface, surface, context)
    def gpu():
        ask = ctypes.CFUNCTYPE(None)(gl.glXGetProcAddress(b"glGetUnsignedBytei_vEXT"))
        ask(0x9597, 0, found := ctypes.create_string_buffer(16))
        return found.raw.hex()
"""


@pytest.fixture
def desktop(project):
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        # Each program sets DISPLAY for itself, as under xvfb-run, because a simulated host is headless.
        project.write("screen.py", f"import os; os.environ['DISPLAY'] = ':{server.stdout.readline().strip()}'")
        project.write("glx.py", GLX)
        yield project
        server.terminate()


@pytest.mark.parametrize("way", [exhaustive("old"), "new"])
def test_a_glx_context_is_placed_by_its_uuid_and_leaves_no_gl_error(desktop, way):
    mesa = uuid.UUID(desktop.shell("python", "-c", "import glx; glx.new(); print(glx.gpu())").out.strip())
    desktop.write("profile.yaml", json.dumps({"gpus": [{}, {"uuid": f"GPU-{mesa}"}]}))
    code = f"import glx\nassert glx.{way}() and glx.gl.glGetError() == 0"
    desktop.program(code, "simulated:profile.yaml", masks=["0", "1"], env=AS_NVIDIA, needs=["graphics"])
    done = desktop.run()
    assert done.statuses == ["passed"] * 2
    assert done.finding["cells"] == ["s.index-0"]
    assert done.finding["rule"] == "fixed-index"
    assert "uses GLX on GPU 1" in done.finding["message"]
    assert "X screen" in done.finding["fix"]
    assert done.finding["site"].startswith("glx.py:")


@pytest.mark.parametrize("env", [{}, exhaustive(AS_NVIDIA)], ids=["software", "a real GPU beside the simulated ones"])
def test_glx_on_none_of_the_hosts_gpus_is_unchecked_and_no_finding(desktop, env):
    desktop.program("import glx; assert glx.new()", masks=["5"], env=env)
    done = desktop.run()
    assert (done.code, done.kinds) == (3, []), done.out
    assert "its GLX context was not on a simulated GPU" in done.report["unchecked"][0]["reason"]


def test_decoys_pass_a_window_systems_display_on_to_the_vendor_beneath(desktop):
    code = """
        import ctypes, os
        from ctypes import byref, c_void_p
        import kit, screen
        os.environ["GPU_MATRIX_DECOY_EGL"] = "libEGL_mesa.so.0"
        x11 = ctypes.CDLL("libX11.so.6")
        x11.XOpenDisplay.restype = c_void_p
        server = c_void_p(x11.XOpenDisplay(None))
        display = c_void_p(kit.egl("eglGetPlatformDisplayEXT", 0x31D5, server, None, result=c_void_p))
        assert kit.egl("eglInitialize", display, None, None) and kit.egl("eglBindAPI", 0x30A2)
        assert kit.egl("eglCreateContext", display, None, None, None, result=c_void_p)
        assert kit.egl("eglQueryDisplayAttribEXT", display, 0x322C, byref(device := c_void_p()))
        print([each.value for each in kit.egl_devices()].index(device.value), kit.egl("eglTerminate", display))
    """
    done = desktop.python(code, "--host", "decoy", "--mask", "5", inside="simulated:single")
    assert done.out == "3 1\n", done.err
