"""A current OpenGL context on a chosen EGL device, with no display."""

import functools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from ctypes import c_void_p
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from gpu_matrix.bindings import egl

SIDE = 64
"""The width and height of the surface, in pixels."""

_COLOURS = {egl.EGL_RED_SIZE: 8, egl.EGL_GREEN_SIZE: 8, egl.EGL_BLUE_SIZE: 8}
_VERSION = {egl.EGL_CONTEXT_MAJOR_VERSION: 3, egl.EGL_CONTEXT_MINOR_VERSION: 3}


class EglWindow:
    """Stands in for a pyglet window where pyglet is not installed."""

    width = SIDE
    height = SIDE

    def __init__(self, index: int) -> None:
        self._display = egl.devices()[index].display()
        config, self._context = egl.create_context(self._display, _COLOURS, _VERSION)
        size = egl.attributes({egl.EGL_WIDTH: SIDE, egl.EGL_HEIGHT: SIDE})
        self._surface = egl.require("eglCreatePbufferSurface", self._display, config, size, result=c_void_p)
        self._is_open = True

    def switch_to(self) -> None:
        """Makes its context current on this thread."""
        egl.require("eglMakeCurrent", self._display, self._surface, self._surface, self._context)

    def close(self) -> None:
        """Destroys its context. The display stays, since other contexts may be on it."""
        if self._is_open:
            self._is_open = False
            egl.require("eglMakeCurrent", self._display, None, None, None)
            egl.require("eglDestroyContext", self._display, self._context)
            egl.require("eglDestroySurface", self._display, self._surface)


@functools.cache  # pyglet terminates a display when its object is collected, and with it every context there
def _pyglet_display(index: int) -> Any:
    """Opens the device that pyglet's options name, which is `index`."""
    import pyglet

    package = "canvas" if pyglet.version.startswith("2.0") else "display"
    return import_module(f"pyglet.{package}.headless").HeadlessDisplay()


def _pyglet_window(index: int) -> Any:
    import pyglet

    pyglet.options["headless"] = True
    pyglet.options["headless_device"] = index
    pyglet.options["shadow_window"] = False  # it would be a second context, on whichever device came first
    display = _pyglet_display(index)
    screen = display.get_default_screen()
    config = screen.get_best_config(pyglet.gl.Config(major_version=3, minor_version=3, opengl_api="gl"))
    context = config.create_context(None)
    return pyglet.window.Window(
        SIDE, SIDE, visible=False, display=display, screen=screen, config=config, context=context
    )


def _has_pyglet_2() -> bool:
    return find_spec("pyglet") is not None and import_module("pyglet").version.startswith("2.")


@contextmanager
def headless_window(index: int) -> Iterator[Any]:
    """Yields a window whose OpenGL 3.3 context is current, on the EGL device with this index."""
    window = _pyglet_window(index) if _has_pyglet_2() else EglWindow(index)
    with closing(window):
        window.switch_to()
        yield window
