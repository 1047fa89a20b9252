"""Keeps PyTorch from features that the simulated driver lacks, where the driver's own refusal would cost more tests."""

from __future__ import annotations

import os
import re
import warnings
from typing import Any

import torch

from .cpu_kernels import refuse

_ALLOCATOR_VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")  # it reads the first that is set


def _use_plain_segments() -> None:
    """Expandable ones need virtual memory management. They change only how much memory is reserved."""
    settings = next((os.environ[name] for name in _ALLOCATOR_VARIABLES if name in os.environ), "")
    plain = re.sub(r"expandable_segments\s*:\s*True", "expandable_segments:False", settings)
    if plain != settings:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            torch.cuda.memory._set_allocator_settings(plain)


def _refuse_capture(*arguments: Any, **keywords: Any) -> None:
    """A capture that fails as it begins would leave its stream current, and its memory pool open, for later tests."""
    refuse("CUDA graphs")


def avoid_what_is_not_simulated() -> None:
    """Is called once PyTorch is imported."""
    torch._C._jit_override_can_fuse_on_gpu(False)  # TorchScript would write kernels of its own for a busy function
    torch.cuda._lazy_call(_use_plain_segments)  # programs set the variable up to the start of CUDA
    torch.cuda.graph.__enter__ = torch.cuda.CUDAGraph.capture_begin = _refuse_capture
