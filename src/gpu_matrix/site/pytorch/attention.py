"""The three fused kernels among which scaled_dot_product_attention chooses on a GPU. Tensors are on the CPU here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .cpu_kernels import widened
from .randomness import cpu_generator, next_seed

_HEADS = 1
"""The dimensions are batch, heads, positions and features."""


@dataclass
class _Attention:
    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    dropout: float
    is_causal: bool
    scale: float | None
    seed: Tensor
    """It goes from the forward pass to the backward one, so that both drop the same weights."""

    def _operands(self) -> tuple[Tensor, Tensor, Tensor]:
        """Several of the query's heads may share one of the key's."""
        sharing = self.query.size(_HEADS) // self.key.size(_HEADS)
        key, value = (widened(each).repeat_interleave(sharing, _HEADS) for each in (self.key, self.value))
        return widened(self.query), key, value

    def _scale(self) -> float:
        return float(self.query.size(-1) ** -0.5 if self.scale is None else self.scale)

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        scores = (query * self._scale()) @ key.mT
        if self.bias is not None:
            scores += self.bias
        if self.is_causal:
            scores.masked_fill_(scores.new_ones(scores.shape[-2:], dtype=torch.bool).triu_(1), -torch.inf)
        return scores

    def _kept(self, weights: Tensor) -> Tensor | float:
        if not self.dropout:
            return 1.0
        kept = torch.empty_like(weights).bernoulli_(1 - self.dropout, generator=cpu_generator(int(self.seed)))
        return kept.div_(1 - self.dropout) if self.dropout < 1 else kept

    def _fits_the_fused_cpu_kernel(self) -> bool:
        """That one is faster, and never holds all the scores."""
        return not self.dropout and self.bias is None and self.query.size(-1) == self.value.size(-1)

    def forward(self) -> tuple[Tensor, Tensor]:
        """Returns the output, and the logarithm of each row's sum of exponentials."""
        query, key, value = self._operands()
        if self._fits_the_fused_cpu_kernel():
            output, log_sums = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(
                query, key, value, 0.0, self.is_causal, scale=self.scale
            )
        else:
            scores = self._scores(query, key)
            log_sums = scores.logsumexp(-1)
            weights = torch.ops.aten._safe_softmax(scores, -1)
            output = weights.mul_(self._kept(weights)) @ value
        # In memory a GPU has positions before heads, and programs count on that when they call `view`.
        return output.to(self.query.dtype).transpose(1, 2).contiguous().transpose(1, 2), log_sums

    def backward(self, gradient: Tensor, output: Tensor, log_sums: Tensor) -> tuple[Tensor, ...]:
        """Returns the gradients of the query, the key and the value, and that of the bias if there is one."""
        query, key, value = self._operands()
        gradient = widened(gradient)
        of_bias = []
        if self._fits_the_fused_cpu_kernel():
            of_query, of_key, of_value = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward(
                gradient, query, key, value, widened(output), log_sums, 0.0, self.is_causal, scale=self.scale
            )
        else:
            weights = torch.ops.aten._safe_softmax(self._scores(query, key), -1)
            kept = self._kept(weights)
            of_value = (weights * kept).mT @ gradient
            of_scores = torch._softmax_backward_data((gradient @ value.mT).mul_(kept), weights, -1, weights.dtype)
            of_query = (of_scores @ key).mul_(self._scale())
            of_key = (of_scores.mT @ query).mul_(self._scale())
            if self.bias is not None:
                of_bias = [of_scores.sum_to_size(self.bias.shape)]
        if key.shape != self.key.shape:
            of_key, of_value = (
                each.unflatten(_HEADS, (self.key.size(_HEADS), -1)).sum(2) for each in (of_key, of_value)
            )
        return tuple(each.to(self.query.dtype) for each in (of_query, of_key, of_value, *of_bias))


def _attention_of(given: dict[str, Any], seed: Tensor) -> _Attention:
    tensors = (given["query"], given["key"], given["value"], given.get("attn_bias"))
    return _Attention(*tensors, given.get("dropout_p", 0.0), given.get("is_causal", False), given.get("scale"), seed)


def _efficient(given: dict[str, Any]) -> tuple[Any, ...]:
    seed = torch.tensor(next_seed() if given.get("dropout_p") else 0, device="cpu")
    return *_attention_of(given, seed).forward(), seed, torch.zeros_like(seed)


def _cudnn(given: dict[str, Any]) -> tuple[Any, ...]:
    """The results that are left out serve sequences of several lengths, and debugging."""
    output, log_sums, seed, offset = _efficient(given)
    return output, log_sums, None, None, given["query"].size(2), given["key"].size(2), seed, offset, None


def _gradients(given: dict[str, Any]) -> tuple[Tensor, ...]:
    gradient = next(iter(given.values()))  # the kernels name it differently
    return _attention_of(given, given["philox_seed"]).backward(gradient, given["out"], given["logsumexp"])


def _efficient_backward(given: dict[str, Any]) -> tuple[Tensor | None, ...]:
    gradients = _gradients(given)
    return *gradients[:3], gradients[3] if given["grad_input_mask"][3] else None


def _aligned_as_flash(given: dict[str, Any]) -> dict[str, Any]:
    """Its causal mask ends in the last corner, where the others' begins in the first."""
    queries, keys = given["query"].size(2), given["key"].size(2)
    if not given.get("is_causal") or queries == keys:
        return given
    bias = torch.full((queries, keys), -torch.inf, device="cpu").triu_(keys - queries + 1)
    return {**given, "is_causal": False, "attn_bias": bias}


SUBSTITUTES: dict[str, Callable[[dict[str, Any]], Any]] = {
    "_scaled_dot_product_efficient_attention": _efficient,
    "_scaled_dot_product_efficient_attention_backward": _efficient_backward,
    "_scaled_dot_product_cudnn_attention": _cudnn,
    "_scaled_dot_product_cudnn_attention_backward": lambda given: _gradients(given)[:3],
    "_scaled_dot_product_flash_attention": lambda given: _cudnn(_aligned_as_flash(given)),
    "_scaled_dot_product_flash_attention_backward": lambda given: _gradients(_aligned_as_flash(given))[:3],
}
