"""Runs an operator's own CPU kernel so that it takes what the CUDA kernel takes, and gives what that gives."""

from __future__ import annotations

import re
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from ..events import record
from .devices import tensors_in
from .randomness import cpu_generator, lent_cpu_generator, next_seed

_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}
_MATRIX_PRODUCTS = {"addbmm", "addmm", "addmv", "baddbmm", "bmm", "dot", "mm", "vdot", "_addmm_activation"}
_SLOW_OR_ABSENT_IN_16_BITS = {*_MATRIX_PRODUCTS, "convolution", "_convolution", "convolution_backward"}
_SLOW_OR_ABSENT_IN_16_BITS |= {"_fft_c2c", "_fft_c2r", "_fft_r2c"}
_LACKS_16_BITS = re.compile(r"not implemented for '(Half|BFloat16|ComplexHalf)'")
_LACKS_MORE = re.compile(r"not implemented for '(Float8|Float4|UInt)|Could not run '|\bon (the )?CPU\b|\bMKL\b")
_INTEGERS = {torch.uint8: "Byte", torch.int8: "Char", torch.int16: "Short", torch.int32: "Int", torch.int64: "Long"}


def refuse(what: str) -> NoReturn:
    """Leaves the running test unchecked, and stops it."""
    record("unsupported", call=what)
    raise NotImplementedError(
        f"gpu-matrix: this host does not simulate {what}. On a machine with a GPU, use --host decoy or real."
    )


def widened(value: Any) -> Any:
    """Returns a 16-bit tensor or dtype in the 32 bits that a GPU computes in, and anything else as it is."""
    if isinstance(value, Tensor) and value.dtype in _WIDER:
        return value.to(_WIDER[value.dtype])
    if isinstance(value, torch.dtype):
        return _WIDER.get(value, value)
    return value


def _narrowed(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, Tensor) and value.dtype == torch.float32:
        return value.to(dtype.to_real())
    if isinstance(value, Tensor) and value.dtype == torch.complex64 and dtype != torch.bfloat16:
        return value.to(torch.complex32)
    return value


def written_parameters(operator: Any) -> set[str]:
    """Returns the names of the arguments that the operator changes."""
    return {each.name for each in operator._schema.arguments if each.alias_info and each.alias_info.is_write}


def _types_in(given: dict[str, Any]) -> list[torch.dtype]:
    return [tensor.dtype for value in given.values() for tensor in tensors_in(value)]


class CpuKernel:
    """It is called with a dict of the operator's arguments, whose tensors are on the CPU."""

    def __init__(self, operator: Any, is_dense: bool) -> None:
        self._operator = operator
        self._name = operator.overloadpacket.__name__.removesuffix("_")
        self._is_cublas_call = is_dense and self._name in _MATRIX_PRODUCTS
        self._is_random = torch.Tag.nondeterministic_seeded in operator.tags
        self._takes_generator = any(each.name == "generator" for each in operator._schema.arguments)

    def __call__(self, given: dict[str, Any]) -> Any:
        if self._takes_generator:
            return self._compute({**given, "generator": cpu_generator(next_seed(given.get("generator")))})
        if self._is_random:
            with lent_cpu_generator():
                return self._compute(given)
        return self._compute(given)

    def _compute(self, given: dict[str, Any]) -> Any:
        if self._name in _SLOW_OR_ABSENT_IN_16_BITS:
            dtype, *others = _types_in(given)
            if self._is_cublas_call and dtype in _INTEGERS and given["self"].numel():
                raise NotImplementedError(f"\"{self._name}_cuda\" not implemented for '{_INTEGERS[dtype]}'")
            if dtype in _WIDER and all(other.to_real() == dtype.to_real() for other in others):
                return self._compute_in_32_bits(given)
        try:
            return self._operator(**given)
        except RuntimeError as error:
            # PyTorch's linear algebra lacks 16 bits on a GPU too.
            if _LACKS_16_BITS.search(str(error)) and "linalg" not in self._name:
                return self._compute_in_32_bits(given)
            if _LACKS_MORE.search(str(error)):
                refuse(f"PyTorch's {self._operator} with these arguments")
            raise

    def _compute_in_32_bits(self, given: dict[str, Any]) -> Any:
        wide = tree_map(widened, given)
        results = self._operator(**wide)
        changed = {}
        for name in written_parameters(self._operator):
            for original, copy in zip(tree_leaves(given[name]), tree_leaves(wide[name])):
                changed[id(copy)] = original if copy is original else original.resize_(copy.shape).copy_(copy)
        dtype = next((each for each in _types_in(given) if each in _WIDER), given.get("dtype"))
        return tree_map(lambda each: changed[id(each)] if id(each) in changed else _narrowed(each, dtype), results)
