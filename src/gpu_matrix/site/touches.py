"""Learns which tests read the mask from Python. The witness learns which ones use a GPU or NVML."""

from __future__ import annotations

import os
import sys

from .running import running
from .variables import COUNTING_FOR_CUDA, EVENTS, SCHEDULER_VARIABLES

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_WATCHED = (b"CUDA_VISIBLE_DEVICES", b"CUDA_DEVICE_ORDER")
_OF_SCHEDULERS = tuple(name.encode() for name in SCHEDULER_VARIABLES)
_SIGN_OF_A_COPY = EVENTS.encode()
"""Every cell has this variable, so whatever goes through the whole environment meets it."""
_PASS_IT_ON = {"os", "collections.abc", "_collections_abc", __name__}
"""The modules whose frames stand between a look-up and the code that asked for it."""
_HARMLESS_READERS = ("torch.cuda", "gpu_matrix", "_gpu_matrix", "subprocess", "unittest.mock", "_pytest.monkeypatch")
"""PyTorch parses the mask as CUDA does, to count its devices. The last three only pass it on, or put it back."""
_CALL_THE_SUITE = ("importlib", "_frozen_importlib", "_pytest", "pluggy")
_NOT_THE_SUITES = ("<", os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(__file__)))
"""How the files of Python's own library, and ours, begin."""

_touched: set[tuple[str | None, str | None, str, bool]] = set()


def _touch(what: str = "mask", *, may_be_shared: bool) -> None:
    place = (running.test, running.scope, what, may_be_shared)
    if place not in _touched:
        from .events import record  # it imports json, which most children never need

        _touched.add(place)
        record("touch", what=what, may_be_shared=may_be_shared)


def _reader() -> FrameType | None:
    """Returns the code that asked for a variable, unless that is harmless."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") in _PASS_IT_ON:
        frame = frame.f_back
    module = str(frame and frame.f_globals.get("__name__"))
    is_harmless = any(f"{module}.".startswith(f"{reader}.") for reader in _HARMLESS_READERS)
    return None if is_harmless else frame


def _was_called_by_the_suite(frame: FrameType | None) -> bool:
    """Returns False for what a library does as it is imported, and for what pytest and its plugins do."""
    while frame and not str(frame.f_globals.get("__name__")).startswith(_CALL_THE_SUITE):
        file = frame.f_code.co_filename
        if "-packages/" not in file and not file.startswith(_NOT_THE_SUITES):
            return True
        frame = frame.f_back
    return False


def _environment_was_copied() -> None:
    """Launchers and libraries copy it all the time. Outside a test, only a copy that the suite asks for counts."""
    frame = _reader()
    if frame is None:
        return
    if running.test:
        # A test's own function copies it for a child. Any other may keep the copy, as settings for later tests.
        function = running.test.partition("[")[0].partition(" ")[0]
        _touch(may_be_shared=not function.endswith((f"::{frame.f_code.co_name}", f".{frame.f_code.co_name}")))
    elif "_pytest" in sys.modules and _was_called_by_the_suite(frame):
        _touch(may_be_shared=True)


def _watch(environ: Any) -> None:
    """Every look-up in os.environ passes through `encodekey`, and every iteration through `decodekey`."""
    encode = environ.encodekey
    decode = environ.decodekey
    as_iterated: dict[bytes, object] = {}
    """A copy looks each name up by the very object that the iteration gave it."""

    def encode_key(key: Any) -> Any:
        encoded = encode(key)
        if encoded in _WATCHED and as_iterated.get(encoded) is not key:
            if _reader():
                _touch(may_be_shared=True)
        elif encoded in _OF_SCHEDULERS and as_iterated.get(encoded) is not key:
            _touch("scheduler", may_be_shared=False)
        return encoded

    def decode_key(key: bytes) -> Any:
        decoded = decode(key)
        if key in _WATCHED or key in _OF_SCHEDULERS:
            as_iterated[key] = decoded
        elif key == _SIGN_OF_A_COPY:
            _environment_was_copied()
        return decoded

    environ.encodekey = encode_key
    environ.decodekey = decode_key


def set_pytorchs_count_apart(torch_cuda: Any) -> None:
    """Keeps PyTorch's own use of NVML from being taken for the suite's."""
    import functools
    import threading

    count = getattr(torch_cuda, "_device_count_nvml", None)  # the name is private
    if count is None:
        return

    @functools.wraps(count)
    def count_in_its_own_scope(*arguments: Any, **keywords: Any) -> Any:
        if threading.current_thread() is not threading.main_thread():  # the scope is the whole process's
            return count(*arguments, **keywords)
        outer = running.scope
        running.set_scope(COUNTING_FOR_CUDA)
        try:
            return count(*arguments, **keywords)
        finally:
            running.set_scope(outer)

    torch_cuda._device_count_nvml = count_in_its_own_scope


def watch_environment() -> None:
    """Starts recording reads of the mask, and copies of the whole environment, which may lead to one."""
    _watch(os.environ)
    _watch(os.environb)
