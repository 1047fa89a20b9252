"""Recurrent layers. On a GPU they call cuDNN before any operator, so they are replaced whole, above autograd."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from .cpu_kernels import widened
from .randomness import lent_cpu_generator

LAYERS = [f"{kind}.{form}" for kind in ("lstm", "gru", "rnn_tanh", "rnn_relu") for form in ("input", "data")]
LAYERS += ["lstm_cell", "gru_cell"]


def run_layer(name: str, sequence: Tensor, *others: Any) -> Any:
    """Runs the layer on CPU copies, which autograd follows there and back."""
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    given = dict(zip((each.name for each in operator._schema.arguments), (sequence, *others)))
    for tensor in tree_leaves([value for parameter, value in given.items() if parameter != "batch_sizes"]):
        if isinstance(tensor, Tensor) and tensor.device != sequence.device:
            raise RuntimeError(
                "Input and parameter tensors are not at the same device, found input tensor at "
                f"{sequence.device} and parameter tensor at {tensor.device}"
            )
    dtype = sequence.dtype
    if torch.is_autocast_enabled("cuda") and dtype != torch.float64:
        dtype = torch.get_autocast_dtype("cuda")

    arguments = tree_map(widened, tree_map_only(Tensor, Tensor.cpu, list(given.values())))
    drops_out = given.get("train") and given.get("dropout")
    randomness = lent_cpu_generator() if drops_out else contextlib.nullcontext()
    with torch.cuda.device(sequence.device), torch.autocast("cpu", enabled=False), randomness:
        results = operator(*arguments)
    return tree_map_only(Tensor, lambda result: result.to(sequence.device, dtype), results)


def flatten_weights(weights: list[Tensor], *layer: Any) -> Tensor:
    """Moves a layer's weights into one storage, as cuDNN has them."""
    flat = torch.cat([weight.reshape(-1) for weight in weights])
    for weight, part in zip(weights, flat.split([weight.numel() for weight in weights])):
        weight.set_(part.view_as(weight))
    return flat
