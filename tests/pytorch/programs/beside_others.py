"""Tests that use PyTorch beside EGL and NVML. All of them pass, and only the first is sound."""

import torch

import kit


def test_sound():
    for ordinal in range(min(2, torch.cuda.device_count())):
        torch.ones(2, device=ordinal).sum()
        kit.render(kit.egl_index(ordinal))


def test_renders_on_the_first_egl_device():
    torch.ones(2, device="cuda").sum()
    kit.render(0)  # hidden


def test_renders_where_it_does_not_compute():
    torch.ones(2, device="cuda:1").sum()
    kit.render(kit.egl_index(0))  # split
