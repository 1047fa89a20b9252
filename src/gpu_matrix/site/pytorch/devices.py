"""Which devices one operator's tensors may be on. PyTorch checks this inside the kernels that we replace."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

_MAY_BE_ANYWHERE = {
    "index": {"indices"},
    "_index_put_impl_": {"indices"},
    "bernoulli_": {"p"},
    "_ctc_loss": {"input_lengths", "target_lengths"},
    "_ctc_loss_backward": {"input_lengths", "target_lengths"},
    "_nested_from_padded": {"cpu_nested_shape_example"},
    "_use_cudnn_ctc_loss": {"targets", "input_lengths", "target_lengths"},
    "_use_miopen_ctc_loss": {"targets", "input_lengths", "target_lengths"},
}
"""The arguments that a kernel reads on the host, or moves to its GPU itself."""
_FETCH_SINGLE_NUMBERS = {"where", "masked_fill_", "index_fill_"}
"""These take a tensor with no dimensions even from another GPU. Others take one from the CPU."""


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Yields the tensors of one argument, which may be a list."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list):
        yield from (each for each in value if isinstance(each, Tensor))


def _check_indices(indexed: Tensor, indices: list[Tensor | None]) -> None:
    if any(index.is_cuda and index.device != indexed.device for index in tensors_in(indices)):
        raise RuntimeError(
            f"indices should be either on cpu or on the same device as the indexed tensor ({indexed.device})"
        )


def common_device(operator: str, arguments: dict[str, Any], written: set[str]) -> torch.device:
    """Returns the GPU on which the operator runs, or raises PyTorch's error for tensors that cannot be mixed."""
    anywhere = _MAY_BE_ANYWHERE.get(operator, set())
    if "indices" in anywhere:
        _check_indices(arguments["self"], arguments["indices"])
    tensors = [(name, each) for name, value in arguments.items() for each in tensors_in(value)]
    device = next(tensor.device for _, tensor in tensors if tensor.is_cuda)
    for name, tensor in tensors:
        if tensor.device == device or name in anywhere:
            continue
        is_single_number = tensor.dim() == 0 and name not in written
        if not is_single_number or (tensor.is_cuda and operator not in _FETCH_SINGLE_NUMBERS):
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{device} and {tensor.device}!"
            )
    return device
