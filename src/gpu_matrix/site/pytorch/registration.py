"""Which of PyTorch's CUDA kernels are replaced, and by what.

Only PyTorch's own are. An extension's CPU kernel says nothing of its CUDA kernel, whose launch is left to be refused.
"""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch._C import _dispatch_get_registrations_for_dispatch_key as operators_with_kernel_for
from torch._decomp import decomposition_table

from ..imports import after_import
from . import attention, gpu_only, recurrent
from .cpu_kernels import CpuKernel, refuse
from .kernel import Kernel, copy, enter

_CPU_KEY_FOR = {f"{kind}CUDA": f"{kind}CPU" for kind in ("", "Sparse", "SparseCsr", "NestedTensor")}
_COMPOSITE_KEYS = ["CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional", "CompositeImplicitAutograd"]

_LAUNCH_NOTHING = {
    # Memory
    *("empty", "empty_like", "empty_strided", "_efficientzerotensor", "resize_", "set_", "is_set_to", "record_stream"),
    *("is_pinned", "_pin_memory", "_local_scalar_dense", "_fused_sdp_choice"),
    # The structure of sparse and nested tensors
    *("clone", "copy_", "_to_copy", "copy_sparse_to_sparse_", "_coalesced_", "is_coalesced", "is_same_size"),
    *("_nnz", "_dimI", "_dimV", "dense_dim", "sparse_dim", "resize_as_sparse_", "sparse_resize_"),
    *("sparse_resize_and_clear_", "_sparse_coo_tensor_with_dims", "_sparse_coo_tensor_with_dims_and_tensors"),
    *("_nested_tensor_size", "_nested_tensor_strides", "_nested_tensor_storage_offsets", "zeros"),
}
"""These kernels are kept, as are those of views."""

_LAUNCH_BY_THEMSELVES = ["_convolution", "convolution_backward", "ldexp.Tensor", "ldexp_", "ldexp.out"]
"""These have one kernel for all devices, which launches without calling on another operator."""

_SUBSTITUTES = {**gpu_only.SUBSTITUTES, **attention.SUBSTITUTES}
_library = torch.library.Library("aten", "IMPL")
_HAS_ALLOW_OVERRIDE = "allow_override" in inspect.signature(_library.impl).parameters  # since PyTorch 2.8


def _register(name: str, key: str, kernel: Callable[..., Any]) -> None:
    _library.impl(name, kernel, key, **({"allow_override": True} if _HAS_ALLOW_OVERRIDE else {}))


def _has_kernel(name: str, keys: list[str]) -> bool:
    return any(torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", key) for key in keys)


@functools.cache
def _kernel_for(name: str, key: str) -> Callable[..., Any]:
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    if key == "CUDA" and name in _SUBSTITUTES:
        return Kernel(operator, _SUBSTITUTES[name])
    if _has_kernel(name, [_CPU_KEY_FOR[key], *_COMPOSITE_KEYS]):
        return Kernel(operator, CpuKernel(operator, is_dense=key == "CUDA"))
    if key == "CUDA" and operator in decomposition_table:
        return Kernel(operator, lambda given: decomposition_table[operator](*given.values()))
    return Kernel(operator, lambda given: refuse(f"PyTorch's {operator}, which has no CPU kernel"))


def _run(name: str, key: str, /, *positional: Any, **keywords: Any) -> Any:
    """Most operators are never called, so each kernel is made on first use."""
    return _kernel_for(name, key)(*positional, **keywords)


def _is_view(name: str) -> bool:
    packet, _, overload = name.partition(".")
    returns = torch._C._get_schema(f"aten::{packet}", overload).returns
    return any(each.alias_info and not each.alias_info.is_write for each in returns)


def _launching_operators(key: str) -> list[str]:
    names = [name.removeprefix("aten::") for name in operators_with_kernel_for(key) if name.startswith("aten::")]
    return [name for name in names if name.partition(".")[0] not in _LAUNCH_NOTHING and not _is_view(name)]


def replace_cuda_kernels() -> None:
    """Registers ours over them."""
    kernels: dict[tuple[str, str], Callable[..., Any]] = {}
    for key in _CPU_KEY_FOR:
        for name in _launching_operators(key):
            kernels[name, key] = functools.partial(_run, name, key)
    for name in _LAUNCH_BY_THEMSELVES:
        if _has_kernel(name, ["CompositeExplicitAutograd"]):
            kernels[name, "CUDA"] = functools.partial(_run, name, "CUDA")
    kernels["copy_", "CUDA"] = copy
    kernels["_cudnn_rnn_flatten_weight", "CUDA"] = recurrent.flatten_weights
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of overriding a kernel
        for (name, key), kernel in kernels.items():
            _register(name, key, functools.partial(enter, kernel))
        for name in recurrent.LAYERS:
            for key in ("AutogradCUDA", "CUDA"):
                _register(name, key, functools.partial(recurrent.run_layer, name))

    after_import("torch._dynamo", lambda dynamo: dynamo.eval_frame.skip_code(enter.__code__))
