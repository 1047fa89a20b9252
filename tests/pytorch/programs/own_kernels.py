"""Tests that the simulated host cannot run, and then one that it can."""

import ctypes

import torch
import triton
import triton.language as tl


@triton.jit
def store_three(address):
    tl.store(address, 3.0)


def test_launch():
    """As an extension does that ignores the error. Its test passes, and must still not count."""
    ctypes.CDLL(None).cudaLaunchKernel()


def test_triton():
    number = torch.zeros(1, device="cuda")
    store_three[(1,)](number)
    assert number == 3


def test_no_cpu_kernel():
    ones = torch.ones(2, device="cuda")
    torch._masked_scale(ones, ones.byte(), 2)


def test_graph():
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        torch.ones(2, device="cuda")


def test_what_follows():
    assert torch.ones(2, device="cuda").sum() == 2
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
