"""Vulkan and CUDA share memory on every visible GPU, each on the Vulkan device that has its UUID."""

import random
from collections.abc import Iterator
from contextlib import closing

import pytest

from gpu_matrix.bindings.vulkan import NoVulkan, first_among
from gpu_matrix.suites.shared import cuda
from gpu_matrix.suites.shared.vulkan.device import Device
from gpu_matrix.suites.shared.vulkan.objects import Buffer, Image, Semaphore

GPUS = cuda.visible_uuids()
FROM_VULKAN = random.Random(0).randbytes(cuda.SIZE)
FROM_CUDA = random.Random(1).randbytes(cuda.SIZE)


@pytest.fixture(scope="module", params=range(len(GPUS)), ids="ordinal{}".format)
def device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """Give a Vulkan device, with a CUDA context, on one ordinal's GPU."""
    ordinal = request.param
    try:
        physical = first_among([GPUS[ordinal]])
    except NoVulkan as error:
        pytest.skip(str(error))
    with closing(Device(physical)) as made, cuda.cuda_context(ordinal):
        yield made


@pytest.fixture(params=[Buffer, Image], ids=["buffer", "image"])
def shared(request: pytest.FixtureRequest, device: Device) -> Buffer | Image:
    made: Buffer | Image = request.param(device)
    return made


def test_cuda_reads_what_vulkan_wrote(shared: Buffer | Image) -> None:
    shared.write(FROM_VULKAN)
    with shared.mapped() as memory:
        assert cuda.read(memory) == FROM_VULKAN


def test_vulkan_reads_what_cuda_wrote(shared: Buffer | Image) -> None:
    shared.write(FROM_VULKAN)
    with shared.mapped() as memory:
        cuda.write(memory, FROM_CUDA)
    assert shared.read() == FROM_CUDA


def test_a_semaphore_orders_the_two(device: Device, shared: Buffer | Image) -> None:
    if not device.physical.exports_semaphores():
        pytest.skip("this Vulkan driver has no external semaphores")
    with shared.mapped() as memory, closing(Semaphore(device)) as written, closing(Semaphore(device)) as rewritten:
        shared.write(FROM_VULKAN, signal=written.handle)
        written.wait_in_cuda()
        assert cuda.read(memory) == FROM_VULKAN
        cuda.write(memory, FROM_CUDA)
        rewritten.signal_in_cuda()
        assert shared.read(wait_for=rewritten.handle) == FROM_CUDA
