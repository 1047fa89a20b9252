"""How each rendering library is told which device to use."""

from collections.abc import Iterable

from gpu_matrix.vocabulary.terms import EglIndex, Environment

# By the name of the library's Python package. Each takes a raw EGL index, but see site/mujoco.py.
SELECTORS: dict[str, tuple[str, ...]] = {
    "pyglet": ("PYGLET_HEADLESS_DEVICE",),
    "mujoco": ("MUJOCO_EGL_DEVICE_ID",),
    "dm_control": ("MUJOCO_EGL_DEVICE_ID",),
    "robosuite": ("MUJOCO_EGL_DEVICE_ID",),
    "moderngl": ("GLCONTEXT_DEVICE_INDEX",),
    "glcontext": ("GLCONTEXT_DEVICE_INDEX",),
    "pyrender": ("EGL_DEVICE_ID",),
    "pybullet": ("EGL_VISIBLE_DEVICES",),
    "vtkmodules": ("VTK_EGL_DEVICE_INDEX", "VTK_DEFAULT_EGL_DEVICE_INDEX"),
}
BACK_ENDS = ("glcontext",)
"""Packages that people use through another."""
EVERY_SELECTOR = tuple(dict.fromkeys(name for names in SELECTORS.values() for name in names))
_IN_CODE = {
    "pyglet": 'pyglet.options["headless_device"] = {index}',
    "moderngl": "moderngl.create_context(..., device_index={index})",
}
"""How code gives a library the index directly."""
_READS_SELECTOR_ON_IMPORT = ("dm_control",)
_REFUSES_A_PLAIN_INDEX = ("robosuite",)
"""These take only a number that is in the mask, so only aligning gives them an EGL index."""

# One fix serves wgpu's two faults. Its adapters are in Vulkan's order (measured with 0.33.0).
_WGPU_FIX = (
    "wgpu takes Vulkan's first GPU, and opens EGL's default device too. Before anything else uses wgpu, run: "
    "import gpu_matrix, wgpu.backends.wgpu_native.extras; "
    'wgpu.backends.wgpu_native.extras.set_instance_extras(backends=["Vulkan"]); '
    "adapter = wgpu.gpu.enumerate_adapters_sync()[gpu_matrix.vulkan_index({ordinal})]; "
    'wgpu.preconfigure_default_device("main", adapter=adapter)'
)
# The fix for each EGL library that no variable points at a device.
WITHOUT_SELECTOR = {
    "panda3d": "Before the first window, call "
    'loadPrcFileData("", f"egl-device-index {{gpu_matrix.egl_index({ordinal})}}").',
    "wgpu": _WGPU_FIX,
}
VULKAN_LIBRARIES = {"wgpu": _WGPU_FIX}
"""The fix for each Vulkan library that hides the VkPhysicalDevice."""

# Libraries that make their context with no Python frame of their own, by the start of the calling file's name.
_NATIVE = {"eglRenderer.": "pybullet", "libvtk": "vtkmodules", "libp3headlessgl": "panda3d", "libwgpu_native": "wgpu"}
NATIVE_RENDERERS = frozenset(_NATIVE.values())


def renderer_in(path: str) -> str | None:
    """Returns the rendering library that a shared library belongs to."""
    name = path.rpartition("/")[2]
    return next((library for start, library in _NATIVE.items() if name.startswith(start)), None)


def pointing_at(index: EglIndex, selectors: Iterable[str] = EVERY_SELECTOR) -> Environment:
    """Returns the variables that point libraries at an EGL device."""
    return dict.fromkeys(selectors, str(index))


def fix_by_selector(library: str, ordinal: str) -> str:
    """Returns how to point a library of SELECTORS at the GPU behind a CUDA ordinal."""
    moment = "importing it" if library in _READS_SELECTOR_ON_IMPORT else "the first context"
    ways = f"Call gpu_matrix.align({ordinal}) before {moment}"
    if ordinal == "0":
        ways = f"Run it with gpu-matrix exec --align, or call gpu_matrix.align() before {moment}"
    if library in _IN_CODE:
        ways += f", or write {_IN_CODE[library].format(index=f'gpu_matrix.egl_index({ordinal})')}"
    if library in _REFUSES_A_PLAIN_INDEX:
        return f"{library} refuses an EGL index that is not in the mask. {ways}."
    return f"{library} takes an EGL index from {SELECTORS[library][0]}. {ways}."
