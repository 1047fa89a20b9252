"""Operators, and forms of them, that PyTorch has only for a GPU. Each takes its arguments by name, on the CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .cpu_kernels import widened
from .randomness import cpu_generator, next_seed

aten = torch.ops.aten
Given = dict[str, Any]


def _softmax(operator: Any) -> Callable[[Given], Tensor]:
    return lambda given: operator(
        given["self"].float() if given["half_to_float"] else given["self"], given["dim"], False
    )


def _softmax_backward(operator: Any) -> Callable[[Given], Tensor]:
    return lambda given: operator(**{**given, "input_dtype": given["output"].dtype}).to(given["input_dtype"])


def _dropout(given: Given) -> Any:
    """The CPU's kernel takes no generator. Lending it the CPU's own so often would disturb other threads."""
    if given["train"] is False or given["p"] == 1:
        return aten.native_dropout(**given)
    kept = torch.empty_like(given["input"], dtype=torch.bool)
    kept.bernoulli_(1 - given["p"], generator=cpu_generator(next_seed()))
    return (given["input"] * kept).mul_(1 / (1 - given["p"])), kept


def _histogram(given: Given) -> Any:
    """Only a GPU counts integers."""
    numbers = given["self"]
    return aten.histc(**{**given, "self": numbers if numbers.is_floating_point() else numbers.double()}).to(
        numbers.dtype
    )


# The steps of SyncBatchNorm. A statistic has one value for each channel, which is the input's second dimension.


def _all_but_channels(tensor: Tensor) -> list[int]:
    return [0, *range(2, tensor.dim())]


def _by_channel(given: Given, name: str, otherwise: float = 0.0) -> Any:
    """Returns a statistic in the shape that broadcasts over the input."""
    if given[name] is None:
        return otherwise
    return widened(given[name]).reshape(-1, *[1] * (given["input"].dim() - 2))


def _centred_input(given: Given) -> Any:
    return widened(given["input"]) - _by_channel(given, "mean")


def _batch_statistics(given: Given) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(widened(given["input"]), _all_but_channels(given["input"]), correction=0)
    return mean, (variance + given["eps"]).rsqrt()


def _joined_statistics(given: Given) -> tuple[Tensor, Tensor]:
    """Each rank has a row."""
    counts = widened(given["counts"]).reshape(-1, 1)
    total = counts.sum()
    mean = (counts * given["mean"]).sum(0) / total
    variances = given["invstd"] ** -2 - given["eps"]
    squares = (counts * (variances + (given["mean"] - mean) ** 2)).sum(0)
    for running, latest in ((given["running_mean"], mean), (given["running_var"], squares / (total - 1))):
        if running is not None:
            running.lerp_(latest.to(running.dtype), given["momentum"])
    return mean, (squares / total + given["eps"]).rsqrt()


def _normalise(given: Given) -> Any:
    normal = _centred_input(given) * _by_channel(given, "invstd")
    return (normal * _by_channel(given, "weight", 1.0) + _by_channel(given, "bias")).to(given["input"].dtype)


def _gradient_sums(given: Given) -> tuple[Tensor | None, ...]:
    gradient = widened(given["grad_out"])
    plain = gradient.sum(_all_but_channels(gradient))
    weighted = (gradient * _centred_input(given)).sum(_all_but_channels(gradient))
    of_weight = (weighted * given["invstd"]).to(given["weight"].dtype) if given["weight_g"] else None
    of_bias = plain.to(given["weight"].dtype) if given["bias_g"] else None
    return plain, weighted, of_weight, of_bias


def _input_gradient(given: Given) -> Any:
    total = given["count"].sum()
    inverse_deviation = _by_channel(given, "invstd")
    through_mean = _by_channel(given, "sum_dy") / total
    through_variance = _centred_input(given) * inverse_deviation**2 * _by_channel(given, "sum_dy_xmu") / total
    gradient = (widened(given["grad_out"]) - through_mean - through_variance) * inverse_deviation
    return (gradient * _by_channel(given, "weight", 1.0)).to(given["input"].dtype)


SUBSTITUTES: dict[str, Callable[[Given], Any]] = {
    "_softmax": _softmax(aten._softmax.default),
    "_log_softmax": _softmax(aten._log_softmax.default),
    "_softmax_backward_data": _softmax_backward(aten._softmax_backward_data.default),
    "_log_softmax_backward_data": _softmax_backward(aten._log_softmax_backward_data.default),
    "native_dropout": _dropout,
    "histc": _histogram,
    "batch_norm_stats": _batch_statistics,
    "batch_norm_gather_stats_with_counts": _joined_statistics,
    "batch_norm_elemt": _normalise,
    "batch_norm_backward_reduce": _gradient_sums,
    "batch_norm_backward_elemt": _input_gradient,
    # cuDNN's own are declined, or done by PyTorch's.
    "_use_cudnn_ctc_loss": lambda given: False,
    "_use_cudnn_ctc_loss.Tensor": lambda given: False,
    "_use_miopen_ctc_loss": lambda given: False,
    "_use_miopen_ctc_loss.Tensor": lambda given: False,
    "cudnn_grid_sampler": lambda given: aten.grid_sampler_2d(given["self"], given["grid"], 0, 0, True),
    "cudnn_grid_sampler_backward": lambda given: aten.grid_sampler_2d_backward(
        given["grad_output"], given["self"], given["grid"], 0, 0, True, [True, True]
    ),
}
