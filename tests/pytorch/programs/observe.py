"""Prints, as JSON, what a program can see of PyTorch on two GPUs.

expected.json has the answers. tests/hardware compares them with a real GPU, shown as two.
"""

import copy
import io
import json
import re
import sys
import threading
import warnings

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack

FIRST, SECOND = "cuda:0", "cuda:1"
MIXED_DEVICES = "Expected all tensors to be on the same device"
KNOWN_ERRORS = re.compile(
    rf"{MIXED_DEVICES}|invalid device ordinal|indices should be either on cpu.*"
    r"|not at the same device|Expected a 'cuda' device type for generator"
    r"|can't convert cuda:\d|CUDA out of memory|modified by an inplace operation|not implemented for '\w+'"
    r"|refers? to a single memory location|cannot be multiplied|the same dtype|No available kernel"
)


def ones(*shape, device=SECOND, **options):
    return torch.ones(shape, device=device, **options)


def describe(value):
    if isinstance(value, torch.Tensor):
        strides = value.stride() if value.layout == torch.strided else value.layout
        return f"{value.device} {value.dtype} {tuple(value.shape)} {strides} {type(value.grad_fn).__name__}"
    if isinstance(value, (tuple, list)):
        return [describe(each) for each in value]
    return str(value)


def under_autocast(work, dtype=torch.float16, device="cuda"):
    with torch.autocast(device, dtype=dtype):
        return work()


def attend(backend, dtype=torch.float16):
    query = ones(2, 8, 4, 16, dtype=dtype).transpose(1, 2).requires_grad_()
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(query, query, query, is_causal=True)


def operators_seen():
    seen = []

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.append(str(operator))
            return operator(*args, **kwargs or {})

    square = ones(2, 2)
    with Watching():
        (square @ square + 1).softmax(0)
    return seen


def functions_seen():
    seen = []

    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function.__name__)
            return function(*args, **kwargs or {})

    with Watching():
        torch.ones(2, device=SECOND).exp().sum()
    return seen


def memory_of_a_sum():
    before = torch.cuda.memory_allocated(1)
    torch.cuda.reset_peak_memory_stats(1)
    total = ones(1000) + ones(1000)
    return torch.cuda.memory_allocated(1) - before, torch.cuda.max_memory_allocated(1) - before, total


def changed_under_autograd(change):
    saved = ones(3, requires_grad=True).exp()
    with torch.no_grad():
        change(saved)
    saved.sum().backward()


def generators_moved_by(draw):
    def states():
        return torch.get_rng_state(), torch.cuda.get_rng_state(0), torch.cuda.get_rng_state(1)

    before = states()
    draw()
    return [not torch.equal(old, new) for old, new in zip(before, states(), strict=True)]


def same_seed_on_both():
    torch.manual_seed(3)
    return torch.equal(torch.rand(9, device=FIRST).cpu(), torch.rand(9, device=SECOND).cpu())


def saved_and_loaded(**options):
    file = io.BytesIO()
    torch.save(ones(2, 3).t(), file)
    file.seek(0)
    return torch.load(file, **options)


def device_in_a_new_thread():
    seen = []
    with torch.cuda.device(1):
        thread = threading.Thread(target=lambda: seen.append(ones(1, device="cuda") + 1))
        thread.start()
        thread.join()
    return seen


def on_a_stream():
    stream = torch.cuda.Stream(1)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.stream(stream):
        start.record()
        result = ones(2, device="cuda") * 2
        end.record()
    end.synchronize()
    return result, stream.query(), start.elapsed_time(end) >= 0, end.device


def storages_of(module):
    return len({each.untyped_storage().data_ptr() for each in module.parameters()})


def overlapping_sum():
    row = ones(4)
    row[1:].add_(row[:-1])


IMAGE = (2, 3, 8, 8)
LAST = torch.channels_last
SIGHTS = {
    "a sum": lambda: ones(2, 3) + 1,
    "a sum of transposes": lambda: ones(2, 3).t() + ones(2, 3).t(),
    "a remainder": lambda: ones(2, dtype=torch.int32) % 2.5,
    "a power": lambda: 2 ** ones(2, dtype=torch.float16),
    "a result that is given": lambda: torch.mul(ones(2, 3).t(), 2, out=torch.empty(0, device=SECOND)),
    "a size that depends on values": lambda: ones(2, 3).nonzero().shape,
    "a sort": lambda: tuple(ones(2, 3).sort()),
    "indices from a factory": lambda: torch.tril_indices(2, 2, device=SECOND),
    "a conjugate": lambda: (ones(2, dtype=torch.complex64) * 1j).conj().imag.tolist(),
    "a sparse product": lambda: (ones(2, 2).to_sparse(), ones(2, 2).to_sparse() @ ones(2, 2)),
    "a histogram of integers": lambda: ones(4, dtype=torch.int64).histc(2),
    "printing": lambda: repr(ones(2) / 3),
    "a convolution": lambda: nn.Conv2d(3, 4, 3, device=SECOND)(ones(*IMAGE)),
    "channels last": lambda: nn.Conv2d(3, 4, 3, device=SECOND)(ones(*IMAGE).to(memory_format=LAST)),
    "batch norm": lambda: nn.BatchNorm2d(3, device=SECOND)(ones(*IMAGE)),
    "layer norm": lambda: nn.LayerNorm(8, device=SECOND).half()(ones(2, 8).half()),
    "dropout": lambda: F.dropout(ones(4, requires_grad=True)),
    "an LSTM": lambda: nn.LSTM(3, 4, device=SECOND)(ones(5, 2, 3))[0].detach(),
    "an LSTM's storages": lambda: storages_of(nn.LSTM(3, 4, 2).to(SECOND)),
    "flash attention": lambda: attend(SDPBackend.FLASH_ATTENTION),
    "efficient attention": lambda: attend(SDPBackend.EFFICIENT_ATTENTION),
    "cuDNN's attention": lambda: attend(SDPBackend.CUDNN_ATTENTION),
    "flash attention in 32 bits": lambda: attend(SDPBackend.FLASH_ATTENTION, torch.float32),
    "autocast of a product": lambda: under_autocast(lambda: ones(2, 2) @ ones(2, 2)),
    "autocast of a softmax": lambda: under_autocast(lambda: ones(2, dtype=torch.float16).softmax(0)),
    "autocast of a GRU": lambda: under_autocast(lambda: nn.GRU(3, 4, device=SECOND)(ones(5, 2, 3))[0].detach()),
    "autocast for the CPU": lambda: under_autocast(lambda: ones(2, 2) @ ones(2, 2), torch.bfloat16, "cpu"),
    "two GPUs in a sum": lambda: ones(2, device=FIRST) + ones(2),
    "two GPUs in a product": lambda: ones(2, 2, device=FIRST) @ ones(2, 2),
    "two GPUs in a list": lambda: torch.cat([ones(2, device=FIRST), ones(2)]),
    "two GPUs in a convolution": lambda: nn.Conv2d(3, 4, 3, device=FIRST)(ones(*IMAGE)),
    "two GPUs in an LSTM": lambda: nn.LSTM(3, 4, device=FIRST)(ones(5, 2, 3)),
    "two GPUs in an optimizer": lambda: torch._foreach_add([ones(2, device=FIRST), ones(2)], 1),
    "a number from another GPU": lambda: ones(2) * ones(device=FIRST),
    "a number from the CPU": lambda: torch.tensor(2.0) * ones(2),
    "a row from the CPU": lambda: ones(2) * torch.ones(2),
    "a result on the CPU": lambda: torch.add(ones(2), 1, out=torch.empty(2)),
    "an image on the CPU": lambda: nn.Conv2d(3, 4, 3, device=SECOND)(torch.ones(IMAGE)),
    "tokens on the CPU": lambda: nn.Embedding(3, 4, device=SECOND)(torch.tensor([1])),
    "indices on the CPU": lambda: ones(3)[torch.tensor([0, 2])],
    "indices on another GPU": lambda: ones(3)[torch.tensor([0], device=FIRST)],
    "indices into the CPU": lambda: torch.ones(3)[torch.tensor([0], device=FIRST)],
    "a generator of the CPU": lambda: torch.rand(2, device=SECOND, generator=torch.Generator()),
    "an ordinal that is not visible": lambda: ones(1, device="cuda:2"),
    "NumPy": lambda: ones(1).numpy(),
    "too much memory": lambda: torch.empty(2**40, device=SECOND),
    "sizes that do not fit": lambda: ones(2, 3) @ ones(2, 3),
    "types that do not fit": lambda: ones(2, 2) @ ones(2, 2, dtype=torch.float16),
    "a product of integers": lambda: ones(2, 2, dtype=torch.int64) @ ones(2, 2, dtype=torch.int64),
    "a factorisation in 16 bits": lambda: torch.linalg.cholesky(ones(1, 1, dtype=torch.float16)),
    "overlapping memory": overlapping_sum,
    "a change under autograd": lambda: changed_under_autograd(lambda saved: saved.mul_(2)),
    "an optimizer's change under autograd": lambda: changed_under_autograd(lambda it: torch._foreach_mul_([it], 2)),
    "generators moved by a draw": lambda: generators_moved_by(lambda: torch.randn(3, device=SECOND)),
    "generators moved by dropout": lambda: generators_moved_by(lambda: F.dropout(ones(3))),
    "generators moved by attention": lambda: generators_moved_by(lambda: attend(SDPBackend.EFFICIENT_ATTENTION)),
    "one seed on both GPUs": same_seed_on_both,
    "memory": memory_of_a_sum,
    "pinned memory": lambda: torch.ones(2).pin_memory().is_pinned(),
    "saving": saved_and_loaded,
    "loading elsewhere": lambda: saved_and_loaded(map_location=FIRST),
    "a deep copy": lambda: copy.deepcopy(ones(2)),
    "a new thread": device_in_a_new_thread,
    "a stream": on_a_stream,
    "a dispatch mode": operators_seen,
    "a function mode": functions_seen,
    "modes of others": lambda: (_get_current_dispatch_mode_stack(), torch.overrides._get_current_function_mode_stack()),
    "features": lambda: (torch.backends.cudnn.enabled, torch.cuda.is_bf16_supported(), torch.cuda.device_count()),
    "the current device": torch.cuda.current_device,
}


def observe(sight):
    try:
        return describe(sight())
    except (RuntimeError, TypeError) as error:
        # A convolution has words of its own for this before PyTorch 2.16.
        message = re.sub(r"Input type .* should be the same", MIXED_DEVICES, str(error))
        known = KNOWN_ERRORS.search(message)
        return f"raises: {known[0] if known else error}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    json.dump({name: observe(sight) for name, sight in SIGHTS.items()}, sys.stdout, indent=1)
    print()
