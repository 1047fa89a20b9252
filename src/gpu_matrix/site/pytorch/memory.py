"""How a CPU kernel reaches a CUDA tensor, and how its results get to the GPU."""

from __future__ import annotations

import ctypes
import functools
from ctypes import c_int, c_size_t, c_void_p
from typing import Any

import torch
from torch import Tensor, is_inference_mode_enabled, strided

from .loading import load_stand_in

_driver = load_stand_in("libcuda.so.1")
_bytes_at = ctypes.PYFUNCTYPE(c_void_p, c_void_p)(("simulated_bytes_at", _driver))
_copy = ctypes.PYFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t)(("cuMemcpy", _driver))
_AnyBytes = ctypes.c_char * 2**46

# Making an alias takes longer than a small kernel does, and the allocator gives out the same addresses again and
# again. An alias owns nothing, so keeping it is harmless. One that was made in inference mode serves only there.
_kept = functools.lru_cache(8192)


@_kept
def _storage_at(address: int, size: int, dtype: torch.dtype, in_inference_mode: bool) -> Tensor:
    """All views of a storage share this, so that PyTorch still sees when they overlap."""
    return torch.frombuffer(_AnyBytes.from_address(address), dtype=dtype, count=size // dtype.itemsize)


@_kept
def _view_of(storage: tuple[Any, ...], shape: torch.Size, strides: tuple[int, ...], offset: int) -> Tensor:
    return _storage_at(*storage).as_strided(shape, strides, offset)


def is_plain(tensor: Tensor) -> bool:
    """Returns whether the tensor is no more than sizes and strides over a storage."""
    return tensor.layout is strided and not tensor.is_nested and not tensor.is_quantized


def _alias(tensor: Tensor) -> Tensor:
    """Returns a CPU tensor over the very bytes of a plain CUDA tensor."""
    if not tensor.data_ptr():
        return _without_memory(tensor)
    storage = tensor.untyped_storage()
    address = _bytes_at(storage.data_ptr())
    if address is None:
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    place = (address, storage.nbytes(), tensor.dtype, is_inference_mode_enabled())
    alias = _view_of(place, tensor.shape, tensor.stride(), tensor.storage_offset())
    if tensor.is_conj():
        alias = alias.conj()
    if tensor.is_neg():
        alias = torch._neg_view(alias)
    return alias


def _without_memory(tensor: Tensor) -> Tensor:
    """Such a tensor is empty, or one of autograd's zeros, unless its storage has been freed."""
    if tensor.numel() and not tensor._is_zerotensor():
        raise RuntimeError("The tensor has a non-zero number of elements, but its data is not allocated yet.")
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cpu").zero_()


def on_host(tensor: Tensor) -> Tensor:
    """Returns what the CPU can use for a CUDA tensor. Only a plain one is not copied."""
    return _alias(tensor) if is_plain(tensor) else tensor.cpu()


def show_the_witness(target: Tensor, source: Tensor) -> None:
    """Copies no bytes. With no launch to see, the witness learns from this on which GPUs the running test works."""
    if is_plain(target) and is_plain(source):
        _copy(target.data_ptr(), source.data_ptr(), 0)


def copy_to_gpu(tensor: Tensor, device: torch.device) -> Tensor:
    """Returns a copy of a CPU tensor with the same layout, in memory from PyTorch's own allocator."""
    if not is_plain(tensor):
        return tensor.to(device)
    copy = torch.empty_like(tensor, device=device)
    show_the_witness(copy, copy)
    _alias(copy).copy_(tensor)
    return copy


def write_back(target: Tensor, result: Tensor) -> None:
    """Gives a CUDA tensor the size and values of the CPU tensor that stood in for it."""
    if not is_plain(target):
        moved = result.to(target.device)
        if target.layout is not strided:
            target.resize_as_sparse_(moved)
        target.copy_(moved)
        return
    if target.shape != result.shape:
        target.resize_(result.shape)
        target.as_strided_(result.shape, torch.empty_like(result, device="meta").stride())
    _alias(target).copy_(result)
