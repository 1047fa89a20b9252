"""The matrix of `nvidia-smi topo -m`."""

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import pynvml as nvml

from gpu_matrix.smi.gpus import Gpu, Unavailable
from gpu_matrix.smi.properties import value_of

_BITS_IN_WORD = 64
_UNDERLINE = "\x1b[4m"
_PLAIN = "\x1b[0m"
_LINKS = {
    nvml.NVML_TOPOLOGY_INTERNAL: " X ",
    nvml.NVML_TOPOLOGY_SINGLE: "PIX",
    nvml.NVML_TOPOLOGY_MULTIPLE: "PXB",
    nvml.NVML_TOPOLOGY_HOSTBRIDGE: "PHB",
    nvml.NVML_TOPOLOGY_NODE: "NODE",
    nvml.NVML_TOPOLOGY_SYSTEM: "SYS",
}
_LEGEND = """
Legend:

  X    = Self
  SYS  = Connection traversing PCIe as well as the SMP interconnect between NUMA nodes (e.g., QPI/UPI)
  NODE = Connection traversing PCIe as well as the interconnect between PCIe Host Bridges within a NUMA node
  PHB  = Connection traversing PCIe as well as a PCIe Host Bridge (typically the CPU)
  PXB  = Connection traversing multiple PCIe bridges (without traversing the PCIe Host Bridge)
  PIX  = Connection traversing at most a single PCIe bridge
  NV#  = Connection traversing a bonded set of # NVLinks"""


def _ranges(words: Sequence[int]) -> Iterator[str]:
    """Yield the set bits of a bit set as runs, such as 0-15."""
    bits = sum(word << (position * _BITS_IN_WORD) for position, word in enumerate(words))
    for is_set, run in itertools.groupby(range(bits.bit_length()), key=lambda number: bits >> number & 1):
        first, *others = run
        if is_set:
            yield f"{first}-{others[-1]}" if others else str(first)


def _affinity(gpu: Gpu, getter: str, *scope: Any) -> str:
    words = (os.cpu_count() or 1) // _BITS_IN_WORD + 1
    try:
        return ",".join(_ranges(gpu.ask(getter, words, *scope)))
    except Unavailable:
        return "N/A"


def _link(gpu: Gpu, other: Gpu) -> str:
    if other is gpu:  # which NVML may refuse to compare (measured)
        return _LINKS[nvml.NVML_TOPOLOGY_INTERNAL]
    try:
        return _LINKS[nvml.nvmlDeviceGetTopologyCommonAncestor(gpu.handle, other.handle)]
    except nvml.NVMLError:
        return "N/A"


def matrix(gpus: Sequence[Gpu]) -> Iterator[str]:
    """Yield how each GPU reaches each other, and which CPUs and memory are near it."""
    names = [f"GPU{value_of(gpu, 'index')}" for gpu in gpus]
    heading = "\t".join([*names, "CPU Affinity", "NUMA Affinity", "GPU NUMA ID"])
    yield f"\t{_UNDERLINE}{heading}{_PLAIN}"
    for name, gpu in zip(names, gpus, strict=True):
        links = [_link(gpu, other) for other in gpus]
        cpus = _affinity(gpu, "CpuAffinity")
        nodes = _affinity(gpu, "MemoryAffinity", nvml.NVML_AFFINITY_SCOPE_NODE)
        yield "\t".join([name, *links, cpus, nodes, "", "N/A"])
    yield _LEGEND
