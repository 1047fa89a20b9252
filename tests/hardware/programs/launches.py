"""Tests of a tensor on the last device. Each `wrong` case lacks what its `right` twin has."""

import ctypes

import pytest
import torch
import triton
import triton.language as tl

LENGTH = 32
LAST = torch.cuda.device_count() - 1
both_ways = pytest.mark.parametrize("device", [0, LAST], ids=["wrong", "right"])


@triton.jit
def triple(values, LENGTH: tl.constexpr):
    places = values + tl.arange(0, LENGTH)
    tl.store(places, tl.load(places) * 3)


@pytest.fixture
def values():
    torch.ones(1, device=0)  # PyTorch does not switch back to a device that has no context
    return torch.ones(LENGTH, device=LAST)


def arguments(values, stream=0):
    return ctypes.c_void_p(values.data_ptr()), LENGTH, ctypes.c_void_p(stream)


@both_ways
def test_triton(values, device):
    with torch.cuda.device(device):
        triple[(1,)](values, LENGTH)


@both_ways
def test_pointer(values, device):
    with torch.cuda.device(device):
        ctypes.CDLL("./scale.so").by_pointer(*arguments(values))


@both_ways
def test_structure(values, device):
    with torch.cuda.device(device):
        ctypes.CDLL("./scale.so").by_structure(*arguments(values))


@both_ways
def test_stream(values, device):
    stream = torch.cuda.Stream(device)
    with torch.cuda.device(LAST):
        ctypes.CDLL("./scale.so").by_pointer(*arguments(values, stream.cuda_stream))


@pytest.mark.parametrize("obeys", [False, True], ids=["wrong", "right"])
def test_ordinal(gpu_ordinal, obeys):
    assert torch.ones(LENGTH, device=gpu_ordinal if obeys else "cuda").sum() == LENGTH


def test_any_device_may_use_pinned_memory():
    with torch.cuda.device(LAST):
        pinned = torch.ones(LENGTH).pin_memory()
    ctypes.CDLL("./scale.so").by_pointer(*arguments(pinned))
    torch.cuda.synchronize()
    assert pinned.sum() == 3 * LENGTH


def test_a_stream_may_wait_for_another_devices_event(values):
    event = torch.cuda.current_stream(LAST).record_event()
    torch.cuda.Stream(0).wait_event(event)
    assert values.to(0).sum() == LENGTH


def test_a_model_may_span_devices():
    nn = torch.nn
    front = nn.Sequential(nn.Conv1d(4, 16, 3), nn.GroupNorm(2, 16), nn.GELU()).to(0)
    middle = nn.LSTM(14, 32, batch_first=True).to(0)
    back = nn.TransformerEncoderLayer(32, 2, batch_first=True).to(LAST)
    optimiser = torch.optim.Adam([each for part in (front, middle, back) for each in part.parameters()])
    for _ in range(5):
        hidden, _ = middle(front(torch.rand(2, 4, 16, device=0)))
        loss = back(hidden.to(LAST)).abs().mean()
        loss.backward()
        optimiser.step()
    assert loss.isfinite()
