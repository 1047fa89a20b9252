"""What the ucx and mpi suites share. They run in environments of their own, without gpu-matrix."""

import os
import random
import statistics
import sys
import timeit
from collections.abc import Callable
from typing import Any, NoReturn

from cuda.bindings import driver

SIZE = 32 << 20
TIMED_TRANSFERS = 10
ON_HARDWARE = "GPU_MATRIX_SIMULATED" not in os.environ
# UCX would patch the stand-in's entry points, to cache what kind each pointer is.
UCX_SETTINGS = {} if ON_HARDWARE else {"UCX_MEMTYPE_CACHE": "n", "UCX_MEM_CUDA_HOOK_MODE": "none"}


def state(name: str, value: object) -> None:
    print(line := f"{name}={' '.join(str(value).split())}", flush=True)
    with open(os.environ.get("GPU_MATRIX_FACTS", os.devnull), "a") as facts:
        facts.write(f"{line}\n")


def give_up(reason: str) -> NoReturn:
    state("not-exercised", reason)
    sys.exit(0)


def ok(reply: tuple[Any, ...]) -> Any:
    if reply[0]:
        raise RuntimeError(reply[0].name)
    return reply[-1]


def make_context(ordinal: int) -> None:
    ok(driver.cuInit(0))
    ok(driver.cuCtxSetCurrent(ok(driver.cuDevicePrimaryCtxRetain(ordinal % ok(driver.cuDeviceGetCount())))))


def message() -> bytes:
    return random.Random(0).randbytes(SIZE)


def device_buffer(content: bytes) -> int:
    address = ok(driver.cuMemAlloc(SIZE))
    ok(driver.cuMemcpyHtoD(address, content, SIZE))
    ok(driver.cuCtxSynchronize())
    return int(address)


def check_arrival(address: int) -> None:
    ok(driver.cuMemcpyDtoH(arrived := bytearray(SIZE), address, SIZE))
    if arrived != message():
        raise RuntimeError("the bytes that arrived are not the bytes that were sent")


def measure(transfer: Callable[[], object], *, report: bool = True) -> None:
    """A simulated GPU's speed would mean nothing."""
    if ON_HARDWARE:
        seconds = statistics.median(timeit.repeat(transfer, repeat=TIMED_TRANSFERS, number=1))
        if report:
            state("bandwidth", f"{SIZE / seconds / 1e9:.2f}")
