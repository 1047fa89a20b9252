"""Which display a program gets when it names a device among the attributes, or asks for a window system's."""

import json

import pytest

from gpu_matrix.config.profile import load_profile
from support import FAULTS, ROOT

PAIR = load_profile("pair").uuids
BAD_ATTRIBUTE, BAD_DEVICE = "0x3004", "0x322b"

PRELUDE = """
import ctypes, kit, lists
from ctypes import byref, c_ssize_t, c_void_p
SURFACELESS, DEVICE, X11, NONE = 0x31DD, 0x313F, 0x31D5, 0x3038
devices = kit.egl_devices()
take_error = ctypes.CDLL("libEGL.so.1").eglGetError  # Looking it up later would clear the error.

def open_display(platform, native=None, device=None):
    attributes = None if device is None else (c_ssize_t * 3)(lists.EGL_DEVICE, device.value or 0, NONE)
    return c_void_p(kit.egl("eglGetPlatformDisplay", platform, native, attributes, result=c_void_p))

def show(display):
    if not display:
        return print(hex(take_error()))
    device = c_ssize_t()
    kit.egl("eglInitialize", display, None, None)
    kit.egl("eglQueryDisplayAttribEXT", display, lists.EGL_DEVICE, byref(device))
    print(lists.egl_uuid(c_void_p(device.value)))
"""

# A vendor that lists a device, and opens any display that it is offered.
WILLING_VENDOR = """
    #include <string.h>
    #include "abi/glvnd.h"
    static int yes(void) { return 1; }
    static int no_error(void) { return EGL_SUCCESS; }
    static void *nothing(const char *name) { return 0; }
    static EGLDisplay display(EGLenum platform, void *native, const EGLAttrib *attributes) { return yes; }
    static const char *extensions(void) { return "EGL_EXT_device_base"; }
    static int list(int room, void **devices, int *count) { if (devices) *devices = list; return *count = 1; }
    static void *find(const char *name) {
        if (!strcmp(name, "eglGetError")) return no_error;
        if (!strcmp(name, "eglQueryString")) return extensions;
        return strcmp(name, "eglQueryDevicesEXT") ? (void *)yes : list;
    }
    int __egl_Main(unsigned abi, void *exports, void *vendor, __EGLapiImports *imports) {
        imports->getPlatformDisplay = display;
        imports->getProcAddress = find;
        imports->getDispatchAddress = nothing;
        imports->getSupportsAPI = imports->setDispatchIndex = yes;
        return 1;
    }
"""


@pytest.fixture
def project(project):
    project.env["PYTHONPATH"] = f"{FAULTS}:{ROOT / 'tests' / 'fixes'}"
    return project


@pytest.mark.parametrize(
    ("options", "inside"),
    [
        (["--host", "simulated:pair"], None),
        (["--host", "simulated:pair", "--confine"], None),
        (["--host", "decoy:pair"], "simulated:single"),
    ],
    ids=["simulated", "confined", "decoy"],
)
def test_a_device_among_the_attributes_is_the_displays(project, options, inside):
    source = """
print(*lists.egl()[:2])
for device in (devices[1], devices[0], c_void_p(), c_void_p(8)):
    show(open_display(SURFACELESS, device=device))
show(open_display(DEVICE, devices[0], devices[0]))
"""
    done = project.python(PRELUDE + source, *options, inside=inside)
    assert done.code == 0, done.err
    first, second, *shown = done.out.split()
    assert shown == [second, first, first, BAD_DEVICE, BAD_ATTRIBUTE]


@pytest.mark.parametrize(("mask", "listed", "default"), [("1", "1", PAIR[1]), ("", "0", "0x3000")])
def test_confined_the_next_vendor_opens_a_declined_window_and_nothing_else(project, mask, listed, default):
    project.compile(WILLING_VENDOR, "libwilling.so", "-shared", "-fPIC", f"-I{ROOT / 'native' / 'shared'}")
    manifest = {"file_format_version": "1.0.0", "ICD": {"library_path": "./libwilling.so"}}
    project.write("willing.json", json.dumps(manifest))
    source = """
print(len(devices), bool(open_display(X11, c_void_p(8))))  # The simulated host declines any X connection.
show(open_display(SURFACELESS))
show(open_display(SURFACELESS, device=c_void_p(8)))
"""
    project.write("program.py", PRELUDE + source)
    script = "__EGL_VENDOR_LIBRARY_FILENAMES=$__EGL_VENDOR_LIBRARY_FILENAMES:willing.json"
    script += " gpu-matrix exec --confine -- python program.py"
    done = project.call("exec", "--host", "simulated:pair", "--mask", mask, "--", "sh", "-c", script)
    assert done.out.split() == [listed, "True", default, BAD_DEVICE], done.err
