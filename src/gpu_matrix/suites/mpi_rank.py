"""One of two ranks. Rank 0 sends device memory to rank 1, after starting up in STARTUP_ORDER."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import mpi4py
from cuda.bindings import driver

if TYPE_CHECKING:
    from gpu_matrix.suites import transport
else:
    import transport


def main() -> None:
    rank, order = int(os.environ["OMPI_COMM_WORLD_LOCAL_RANK"]), os.environ.get("STARTUP_ORDER", "context-first")
    before: dict[str, Callable[[], object]] = {
        "context-first": lambda: transport.make_context(rank),
        "cuinit-first": lambda: driver.cuInit(0),
        "mpi-first": lambda: None,
    }
    before[order]()
    mpi4py.rc.thread_level = "single"
    from mpi4py import MPI  # this is MPI_Init

    transport.make_context(rank)
    address = transport.device_buffer(transport.message() if rank == 0 else bytes(transport.SIZE))
    buffer, world = [MPI.buffer.fromaddress(address, transport.SIZE), MPI.BYTE], MPI.COMM_WORLD

    def transfer() -> None:
        (world.Send if rank == 0 else world.Recv)(buffer, 1 - rank)
        world.Barrier()

    transfer()
    transport.check_arrival(address)
    transport.measure(transfer, report=rank == 0)

    ordinals = range(transport.ok(driver.cuDeviceGetCount()))
    active = [ordinal for ordinal in ordinals if transport.ok(driver.cuDevicePrimaryCtxGetState(ordinal))]
    transport.state(f"rank{rank}-contexts", ",".join(map(str, active)))
    if active != [rank % len(ordinals)]:
        raise RuntimeError(
            f"rank {rank} should have a context on CUDA device {rank % len(ordinals)} alone, and has {active}"
        )


if __name__ == "__main__":
    main()
