"""Learns which tests read the mask from Python. The witness learns which ones use a GPU."""

from __future__ import annotations

import os
import sys

from .running import running
from .variables import EVENTS

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

_WATCHED = (b"CUDA_VISIBLE_DEVICES", b"CUDA_DEVICE_ORDER")
_SIGN_OF_A_COPY = EVENTS.encode()
"""Every cell has this variable, so whatever goes through the whole environment meets it."""

helpers_that_read: set[str] = set()
"""The project's modules that read the mask while a test module imported them."""
_touched: set[tuple[str | None, str | None]] = set()


def touch() -> None:
    """Records that the mask can affect the running test, or the scope that is being made."""
    place = (running.test, running.scope)
    if any(place) and place not in _touched:
        from .events import record  # it imports json, which most children never need

        _touched.add(place)
        record("touch", what="mask")


def _modules_being_imported() -> Iterator[dict[str, Any]]:
    """Yields their globals, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__", "__main__") != "__main__":
            yield frame.f_globals
        frame = frame.f_back


def _is_installed(module: dict[str, Any]) -> bool:
    file = module.get("__file__") or ""
    return "-packages/" in file or file.startswith(os.path.dirname(os.__file__))


def _mask_was_read() -> None:
    touch()
    if running.scope and running.scope.startswith("import:"):
        for module in _modules_being_imported():
            if _is_installed(module):
                break
            helpers_that_read.add(module["__name__"])


def _environment_was_copied() -> None:
    # Many libraries do so as they load, and that would select every test of whichever file imports them first.
    module = next(_modules_being_imported(), None)
    if module is None or not _is_installed(module):
        touch()


def _watch(environ: Any) -> None:
    """Every look-up in os.environ passes through `encodekey`, and every iteration through `decodekey`."""
    encode = environ.encodekey
    decode = environ.decodekey

    def encode_key(key: Any) -> Any:
        encoded = encode(key)
        if encoded in _WATCHED:
            _mask_was_read()
        return encoded

    def decode_key(key: bytes) -> Any:
        if key == _SIGN_OF_A_COPY:
            _environment_was_copied()
        return decode(key)

    environ.encodekey = encode_key
    environ.decodekey = decode_key


def watch_environment() -> None:
    """Starts recording reads of the mask, and copies of the whole environment, which may lead to one."""
    _watch(os.environ)
    _watch(os.environb)
