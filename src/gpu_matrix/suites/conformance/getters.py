"""Asks NVML's getters that take an argument beside the GPU, with each value that programs pass."""

import ctypes
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import pynvml

REFUSAL = "error: "
LONGEST_LIST = 4
_CLOCK_TYPES = range(4)
_ERROR_TYPES = range(2)
_ERROR_COUNTERS = range(2)

_ARGUMENTS: dict[str, list[range]] = {
    "APIRestriction": [range(2)],
    "ApplicationsClock": [_CLOCK_TYPES],
    "Clock": [_CLOCK_TYPES, range(4)],
    "ClockInfo": [_CLOCK_TYPES],
    "DefaultApplicationsClock": [_CLOCK_TYPES],
    "DetailedEccErrors": [_ERROR_TYPES, _ERROR_COUNTERS],
    "EncoderCapacity": [range(3)],
    "FanSpeed_v2": [range(1)],
    "InforomVersion": [range(4)],
    "MaxClockInfo": [_CLOCK_TYPES],
    "MaxCustomerBoostClock": [_CLOCK_TYPES],
    "MemoryErrorCounter": [_ERROR_TYPES, _ERROR_COUNTERS, range(8)],
    "MinMaxClockOfPState": [_CLOCK_TYPES, range(1)],
    "PcieThroughput": [range(2)],
    "RetiredPages": [range(2)],
    "Samples": [range(8), range(1)],
    "TargetFanSpeed": [range(1)],
    "Temperature": [range(1)],
    "TemperatureThreshold": [range(8)],
    "TemperatureV": [range(1)],
    "ThermalSettings": [range(1)],
    "TotalEccErrors": [_ERROR_TYPES, _ERROR_COUNTERS],
    "ViolationStatus": [range(6)],
}
"""By what follows nvmlDeviceGet in its name, the values of each of a getter's enumerations in nvml.h."""
_FIELDS = (*range(1, 7), 74, 76, 82, 83, 94, 95, *range(142, 146), *range(185, 197), 230, 269)
"""The NVML_FI_DEV_ fields of h100.json, by number because older releases lack some of the names."""


def _plain(value: Any) -> Any:
    if isinstance(value, ctypes.Structure | ctypes.Union):
        return {member[0]: _plain(getattr(value, member[0])) for member in value._fields_}
    if isinstance(value, list | tuple | ctypes.Array):
        return [_plain(each) for each in value[:LONGEST_LIST]]
    return value


def answer_of(getter: Callable[..., Any], *arguments: Any) -> Any:
    """Return what a function of nvidia-ml-py answers, as JSON can hold it, or else its refusal."""
    try:
        return _plain(getter(*arguments))
    except pynvml.NVMLError as error:
        return f"{REFUSAL}{error}"


def _questions() -> Iterator[tuple[str, tuple[int, ...]]]:
    for getter, ranges in _ARGUMENTS.items():
        for arguments in itertools.product(*ranges):
            yield getter, arguments


def ask_getters(handle: Any) -> dict[str, Any]:
    """Return the answer or the refusal of each call, such as `ClockInfo(2)`, that this nvidia-ml-py can make."""
    answers = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        for getter, arguments in _questions():
            call = f"{getter}({','.join(map(str, arguments))})"
            try:
                answers[call] = answer_of(getattr(pynvml, f"nvmlDeviceGet{getter}"), handle, *arguments)
            except (AttributeError, TypeError):  # an older release lacks it, or wants the outputs passed in
                continue
    for field in pynvml.nvmlDeviceGetFieldValues(handle, list(_FIELDS)):
        refusal = f"{REFUSAL}{pynvml.NVMLError(field.nvmlReturn)}"
        answers[f"FieldValues({field.fieldId})"] = refusal if field.nvmlReturn else _plain(field.value)
    return answers
