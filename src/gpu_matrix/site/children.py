"""Records the line that gives a child a mask of its own.

The witness cannot: `subprocess` starts a program after vfork, where the parent's frames are not safe to read. An audit
hook could, but it would slow every `id()` and `sys._getframe()` in the process.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys

from .notes import note_program

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from types import FrameType
    from typing import Any

_MASK = "CUDA_VISIBLE_DEVICES"
_MOST_FRAMES = 64


def _mask_in(env: Mapping[Any, Any]) -> str | None:
    mask = env.get(_MASK, env.get(_MASK.encode()))
    return None if mask is None else os.fsdecode(mask)


def _frames(frame: FrameType | None) -> Iterator[tuple[str, int]]:
    for _ in range(_MOST_FRAMES):
        if frame is None:
            return
        yield frame.f_code.co_filename, frame.f_lineno or 0
        frame = frame.f_back


def _record_new_mask(child: int, env: Mapping[Any, Any], caller: FrameType) -> None:
    mask = _mask_in(env)
    if mask == os.environ.get(_MASK):
        return
    from _thread import get_ident

    from .events import record  # it imports json, which most processes never need

    record("mask-write", mask=mask, child=child, thread=get_ident())
    record("stack", frames=list(_frames(caller)), thread=get_ident())


def watch_children(subprocess: Any) -> None:
    """Wraps the step of `Popen` that starts the program, which leaves its public methods as they are."""
    try:
        start = subprocess.Popen._execute_child
        parameters = start.__code__.co_varnames[: start.__code__.co_argcount]
    except AttributeError:  # the name is private, and a project may have its own module called subprocess
        return

    @functools.wraps(start)
    def start_and_record(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        result = start(*arguments, **keywords)
        given = dict(zip(parameters, arguments), **keywords)  # noqa: B905  (older Pythons run this too)
        env = given.get("env")
        with contextlib.suppress(Exception):  # a test may have mocked anything that this uses
            note_program(given["args"], env or {})
        if env is not None:
            with contextlib.suppress(Exception):
                _record_new_mask(arguments[0].pid, env, sys._getframe(1))
        return result

    subprocess.Popen._execute_child = start_and_record
