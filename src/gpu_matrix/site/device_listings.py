"""Tells a search of /dev for NVIDIA's nodes from any other listing of it. The witness asks while the listing starts."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from types import CodeType, FrameType

_NEAREST_FRAMES = 6
"""Enough to get past glob's or pathlib's own frames to their caller."""
_NAME_OF_NODES = re.compile(r"\^?(/dev/)?\*?nvidia($|[*?\[(]|\\d|\.[*+])")
"""The start of the nodes' names, alone or in a glob or regular expression."""


def _constants(code: CodeType) -> Iterator[object]:
    """Yields those of the code itself, and of its comprehensions and lambdas."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_name.startswith("<"):
            yield from _constants(constant)
        else:
            yield constant


def _values(frame: FrameType) -> Iterator[object]:
    yield from _constants(frame.f_code)
    variables = {**frame.f_globals, **frame.f_locals}
    for name in (*frame.f_code.co_varnames, *frame.f_code.co_names):
        yield variables.get(name)


def _names_nodes(value: object) -> bool:
    # Not isinstance, which would wake a lazy object.
    if type(value) is re.Pattern:
        value = value.pattern
    return type(value) is str and _NAME_OF_NODES.match(value) is not None


def seeks_gpus() -> bool:
    """Returns whether the code that is listing /dev has the nodes' name at hand, to filter by."""
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_NEAREST_FRAMES):
        if frame is None:
            break
        if any(map(_names_nodes, _values(frame))):
            return True
        frame = frame.f_back
    return False
