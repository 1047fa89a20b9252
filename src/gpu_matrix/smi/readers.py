"""The kinds of row in properties.py. Each function here makes a reader, which gets one value from a GPU."""

import ctypes
import math
from collections.abc import Callable, Mapping
from typing import Any

from gpu_matrix.smi.gpus import Gpu, Unavailable, in_binding

Reader = Callable[[Gpu], Any]
_MIB = 1 << 20


def answer(getter: str, *arguments: Any) -> Reader:
    """Read what a getter returns."""
    return lambda gpu: gpu.ask(getter, *arguments)


def structure(getter: str, type_name: str, version_name: str) -> Reader:
    """Read a structure that the getter fills in."""

    def read(gpu: Gpu) -> Any:
        output = in_binding(type_name)()
        output.version = in_binding(version_name)
        gpu.fill(getter, output)
        return output

    return read


def numbers(getter: str, count: int) -> Reader:
    """Read numbers that the getter fills in."""

    def read(gpu: Gpu) -> list[int]:
        outputs = [ctypes.c_uint() for _ in range(count)]
        gpu.fill(getter, *outputs)
        return [output.value for output in outputs]

    return read


def text(getter: str, size: int) -> Reader:
    """Read text that the getter fills in."""

    def read(gpu: Gpu) -> str:
        output = ctypes.create_string_buffer(size)
        gpu.fill(getter, output)
        return output.value.decode()

    return read


def field(name: str, scope: int = 0) -> Reader:
    """Read one of NVML's numbered fields."""
    return lambda gpu: gpu.field(name, scope)


def item(read: Reader, position: int) -> Reader:
    """Take one of several values."""
    return lambda gpu: read(gpu)[position]


def member(read: Reader, name: str) -> Reader:
    """Take a member of a structure."""
    return lambda gpu: getattr(read(gpu), name)


def named(read: Reader, names: Mapping[int, str]) -> Reader:
    """Give an enumeration's value its name."""
    return lambda gpu: names.get(read(gpu), "Unknown")


def flag(read: Reader, off: str = "Disabled", on: str = "Enabled") -> Reader:
    """Give a truth value its name."""
    return lambda gpu: on if read(gpu) else off


def bit(read: Reader, mask: int) -> Reader:
    """Take some bits of a number."""
    return lambda gpu: read(gpu) & mask


def formatted(read: Reader, template: str) -> Reader:
    """Put the value into a template of str.format."""
    return lambda gpu: template.format(read(gpu))


def watts(read: Reader) -> Reader:
    """Turn milliwatts into watts."""
    return lambda gpu: f"{read(gpu) / 1000:.2f}"


def microseconds(read: Reader) -> Reader:
    """Turn nanoseconds into microseconds."""
    return lambda gpu: read(gpu) // 1000


def mib(read: Reader, name: str) -> Reader:
    """Take a member that counts bytes, in MiB, rounded up (measured)."""
    return lambda gpu: math.ceil(getattr(read(gpu), name) / _MIB)


def whole_mib(read: Reader, name: str) -> Reader:
    """Take a member that counts bytes, in MiB, rounded down."""
    return lambda gpu: getattr(read(gpu), name) // _MIB


def unavailable(gpu: Gpu) -> Any:
    """Read a property that NVML has no call for, or that an H100 lacks."""
    raise Unavailable
