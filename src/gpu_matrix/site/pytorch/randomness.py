"""Random numbers. They follow the current GPU's generator, so its seeds and saved states work as on a real one.

The numbers are not those that a real GPU draws from the same seed.
"""

from __future__ import annotations

import contextlib
import hashlib
import threading
from collections.abc import Iterator

import torch
from torch.cuda import current_device  # taken now, because tests replace it

_SMALLEST_STEP = 4  # a CUDA generator's offset must be a multiple of this
_lock = threading.RLock()


def next_seed(generator: torch.Generator | None = None) -> int:
    """Moves a GPU's generator on, and returns a seed that only its earlier state decides."""
    if generator is None:
        generator = torch.cuda.default_generators[current_device()]
    if generator.device.type != "cuda":
        raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{generator.device.type}'")
    with _lock:
        seed, offset = generator.initial_seed(), generator.get_offset()
        generator.set_offset(offset + _SMALLEST_STEP)
    return int.from_bytes(hashlib.sha256(f"{seed} {offset}".encode()).digest()[:4], "little")


def cpu_generator(seed: int) -> torch.Generator:
    """Returns a generator for a CPU kernel."""
    return torch.Generator().manual_seed(seed)


@contextlib.contextmanager
def lent_cpu_generator() -> Iterator[None]:
    """Lends the CPU's own generator to a kernel that can be given no other, and then restores it."""
    with _lock, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(next_seed())
        yield
