"""Does this driver do what was measured on one GPU? See docs/architecture.md.

The observers are given masks that name any GPU, but they make contexts only inside the allocation.
"""

import json
import re
from pathlib import Path
from typing import Any

import pynvml
import pytest

from gpu_matrix.suites.conformance.cards import Card
from gpu_matrix.suites.conformance.observing import OURS, Answer, observe
from gpu_matrix.vocabulary.terms import MASK, ORDER

CASES = json.loads(Path(__file__).with_name("recording.json").read_text())["cases"]
SUCCESS = "CUDA_SUCCESS"
NO_DEVICE = "CUDA_ERROR_NO_DEVICE"
NOT_INITIALIZED = "CUDA_ERROR_NOT_INITIALIZED"
NOT_INITIALIZED_CODE = 3
EXTENSIONS = (
    "EGL_NV_device_cuda EGL_EXT_device_drm EGL_EXT_device_drm_render_node EGL_EXT_device_query_name "
    "EGL_EXT_device_persistent_id"
)


def environment_of(case: dict[str, Any], gpu: str, bus_id: str) -> dict[str, str]:
    """Fill in a recorded environment with this GPU's names."""
    digits = gpu.removeprefix("GPU-")
    spellings = {
        "uuid": gpu,
        "upper": gpu.upper(),
        "lower": gpu.lower(),
        "digits": digits,
        "undashed": digits.replace("-", ""),
        "eight": digits[:8],
        "one": digits[0],
        "bus": bus_id,
    }
    return {name: value.format(**spellings) for name, value in case["env"].items()}


def name_of(case: dict[str, Any]) -> str:
    values = str(list(case["env"].values()))
    return f"{values} order" if ORDER in case["env"] else values


def expected_list(case: dict[str, Any], numbered: list[str], nvml: list[str]) -> str | list[str]:
    """Return cuInit's error, or else the visible GPUs."""
    mask = case["env"].get(MASK)
    if len(numbered) > 1 and "several" in case:
        several = case["several"]
        return several if isinstance(several, str) else [numbered[number] for number in several]
    leading_number = re.match(r"\d+", numbered[0].removeprefix("GPU-"))
    if mask == "{digits}" and leading_number:  # which is then read as a mask number
        return numbered[int(leading_number[0]) :][:1] or NO_DEVICE
    if case["cuInit"] != SUCCESS:
        return str(case["cuInit"])
    if mask == "GPU-{one}" and any(other[4] == numbered[0][4] for other in numbered[1:]):
        return NO_DEVICE
    if mask is None:
        return [gpu for gpu in nvml if gpu in numbered] if case["env"].get(ORDER) == "PCI_BUS_ID" else numbered
    return numbered[:1]


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_recorded_environment(
    case: dict[str, Any], numbered: list[str], cards: dict[str, Card], answer: Answer
) -> None:
    seen = observe("lists", environment_of(case, numbered[0], cards[numbered[0]].bus_id))
    expected = expected_list(case, numbered, list(cards))
    listed = seen["cuda"] or seen["cuInit"]
    if listed != expected:
        answer(f"recorded-environment-{CASES.index(case)}", listed)
    visible = [] if isinstance(expected, str) else expected
    assert seen["before cuInit"] == NOT_INITIALIZED
    assert seen["cuInit"] == (SUCCESS if visible else expected)
    assert seen["cuda"] == visible
    assert seen["count"] == ([SUCCESS, len(visible)] if visible else [NOT_INITIALIZED, -1])
    assert seen["nvml count"] == pynvml.nvmlDeviceGetCount()
    for gpu in numbered:
        (extensions, *names), ordinal = seen["egl"][gpu].values()
        assert set(EXTENSIONS.split()) <= set(extensions.split())
        assert names == ["NVIDIA", cards[gpu].name]
        assert ordinal == ([True, visible.index(gpu), "0x3000"] if gpu in visible else [False, "untouched", "0x3004"])
    if OURS[0] in visible or not visible:
        assert seen["gl"][0] == OURS[0]
        assert seen["gl"][1].startswith(f"{cards[OURS[0]].name}/")
        assert seen["interop"] == (
            [SUCCESS, [visible.index(OURS[0])], SUCCESS] if visible else [NOT_INITIALIZED, None, NOT_INITIALIZED]
        )


def test_cuinit_freezes_the_mask_and_spoils_a_forked_child() -> None:
    assert observe("frozen", {MASK: OURS[0]}) == [SUCCESS, None, NOT_INITIALIZED_CODE, SUCCESS, 1]


def test_a_cuinit_that_found_no_device_can_be_tried_again() -> None:
    assert observe("retried", {}) == [NO_DEVICE, SUCCESS]


def test_asking_egl_for_the_cuda_ordinal_starts_cuda() -> None:
    assert observe("queried", {MASK: OURS[0]}) == [NOT_INITIALIZED_CODE, SUCCESS, 1]


def test_rendering_does_not_load_cuda() -> None:
    assert observe("rendered", {MASK: OURS[0]}) is False


def test_registration_errors() -> None:
    expected = ["CUDA_ERROR_INVALID_CONTEXT", "CUDA_ERROR_INVALID_HANDLE", "CUDA_ERROR_INVALID_VALUE"]
    assert observe("refusals", {MASK: OURS[0]}, watched=True) == expected
