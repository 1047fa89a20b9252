"""Vulkan's form of the canary's fault, made on purpose. A run that does not flag it has proved nothing of Vulkan."""

from contextlib import closing

import pytest

from gpu_matrix.bindings.vulkan import NoVulkan, first_among
from gpu_matrix.suites.shared import cuda
from gpu_matrix.suites.shared.vulkan.device import Device
from gpu_matrix.suites.shared.vulkan.objects import Buffer


def test_takes_the_first_device_whatever_the_mask() -> None:
    try:
        # The first of our own GPUs, which is Vulkan device 0 unless the machine is shared.
        first = first_among(cuda.allocation())
    except NoVulkan as error:
        pytest.skip(str(error))
    content = bytes(range(256)) * (cuda.SIZE // 256)
    with closing(Device(first)) as device:
        buffer = Buffer(device)
        buffer.write(content)
        with cuda.cuda_context(0), buffer.mapped() as memory:
            assert cuda.read(memory) == content
