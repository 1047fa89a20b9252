"""The pytest plugin that comes with the package."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from gpu_matrix.alignment import egl_index


@contextmanager
def headless_window(index: int) -> Iterator[Any]:
    """A pyglet window with a context of its own on one EGL device."""
    import pyglet

    # The shadow window would be a second context, on whichever device came first.
    pyglet.options.headless, pyglet.options.shadow_window, pyglet.options.headless_device = True, False, index
    from pyglet.display.headless import HeadlessDisplay

    # pyglet terminates a display when its object is collected, and with it every context there.
    if index not in _displays:
        _displays[index] = HeadlessDisplay()
    screen = _displays[index].get_default_screen()
    config = screen.get_best_config(pyglet.gl.Config(major_version=3, minor_version=3))
    window = pyglet.window.Window(
        64,
        64,
        visible=False,
        display=_displays[index],
        screen=screen,
        config=config,
        context=config.create_context(None),
    )
    try:
        window.switch_to()
        yield window
    finally:
        window.close()


_displays: dict[int, Any] = {}


@pytest.fixture
def gl_context(request: pytest.FixtureRequest) -> Iterator[Any]:
    """A current, headless pyglet window on the GPU behind CUDA device 0.

    Parametrize it indirectly with an ordinal for another device.
    """
    with headless_window(egl_index(getattr(request, "param", 0))) as window:
        yield window
