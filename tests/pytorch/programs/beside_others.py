"""Tests that use PyTorch beside EGL. All of them pass, and only the first is sound."""

import torch

import kit


def test_sound():
    for ordinal in range(2):
        torch.ones(2, device=ordinal).sum()
        kit.render(kit.egl_index(ordinal))


def test_renders_on_the_first_egl_device():
    torch.ones(2, device="cuda").sum()
    kit.render(0)


def test_renders_where_it_does_not_compute():
    torch.ones(2, device="cuda:1").sum()
    kit.render(kit.egl_index(0))


def test_renders_where_it_does_not_make_a_tensor():
    torch.tril_indices(2, 2, device="cuda:1")
    kit.render(kit.egl_index(0))
