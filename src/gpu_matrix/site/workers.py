"""Lets a worker process work in the name of the test that is sending it tasks, and not of the one that started it.

The pools of multiprocessing, concurrent.futures and joblib all send their tasks through one class of connection.
"""

from __future__ import annotations

import contextlib
import functools
import os
from multiprocessing.process import parent_process
from threading import current_thread, main_thread

from .running import running

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

_MOST_BYTES = 1 << 18
"""Two variables cannot be longer."""
# Taken now, because tests replace these functions and the file system with them.
_open, _read, _write, _close, _getpid = os.open, os.read, os.write, os.close, os.getpid


def _file_of(pid: int) -> str:
    return f"{running.events_file}.test-of-{pid}"


@functools.lru_cache(maxsize=1)  # so it is written once for each test
def _tell_workers(pid: int, test: str, scope: str) -> None:
    running.on_next_test = (lambda: _tell_workers(_getpid(), "", "")) if test else None
    with contextlib.suppress(OSError):
        descriptor = _open(_file_of(pid), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        try:
            _write(descriptor, f"{scope}\0{test}".encode(errors="replace"))
        finally:
            _close(descriptor)


def _follow_parent() -> None:
    """Only a main thread may safely set a variable."""
    parent = parent_process()
    if parent is None or parent.pid is None or current_thread() is not main_thread():
        return
    with contextlib.suppress(OSError):
        descriptor = _open(_file_of(parent.pid), os.O_RDONLY)
        try:
            scope, _, test = _read(descriptor, _MOST_BYTES).decode(errors="replace").partition("\0")
        finally:
            _close(descriptor)
        if test and (test, scope or None) != (running.test, running.scope):
            running.set_test(test)
            running.set_scope(scope or None)


def watch_tasks(connection: Any) -> None:
    """Wraps the two steps that every message takes, which leaves the public methods as they are."""
    try:
        send, receive = connection.Connection._send_bytes, connection.Connection._recv_bytes
    except AttributeError:  # the names are private
        return

    @functools.wraps(send)
    def tell_and_send(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        _tell_workers(_getpid(), running.test or "", running.scope or "")
        return send(*arguments, **keywords)

    @functools.wraps(receive)
    def receive_and_follow(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        message = receive(*arguments, **keywords)
        _follow_parent()
        return message

    connection.Connection._send_bytes = tell_and_send
    connection.Connection._recv_bytes = receive_and_follow
