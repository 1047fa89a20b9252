"""Memory and semaphores between the simulated Vulkan and the simulated CUDA."""

import textwrap

import pytest

from support import exhaustive

START = """
from cuda.bindings import driver
from gpu_matrix.suites.shared import cuda
from gpu_matrix.bindings.vulkan import abi, first_among, physical_devices
from gpu_matrix.suites.shared.vulkan import device as vk, objects
CONTENT = bytes(range(256)) * 2
def export(shared):
    return shared.device.export("vkGetMemoryFdKHR", abi.VkMemoryGetFdInfoKHR(memory=shared.memory, handleType=1))
def on_gpu(ordinal):
    return vk.Device(first_among([cuda.visible_uuids()[ordinal]]))
"""


def run(project, code, crossing="error", mask="0,1"):
    project.write("p.yaml", f"gpus: 2\ncross_gpu_interop: {crossing}")
    done = project.python(START + textwrap.dedent(code), "--host", "simulated:p.yaml", "--mask", mask)
    assert done.out, done.err
    return done


@pytest.mark.parametrize(
    ("crossing", "mask", "outcome"),
    [
        exhaustive("error", "0,1", "CUDA_ERROR_INVALID_DEVICE"),
        exhaustive("copy", "0,1", "shared"),
        ("blank", "0,1", "blank"),
        ("copy", "0", "CUDA_ERROR_INVALID_DEVICE"),
    ],
)
def test_importing_from_another_gpu_follows_the_profile_unless_that_gpu_is_hidden(project, crossing, mask, outcome):
    code = """
        buffer = objects.Buffer(vk.Device(physical_devices()[1]))
        buffer.write(CONTENT)
        cuda.use_device(0)
        try:
            with buffer.mapped() as memory:
                print({CONTENT: "shared", bytes(cuda.SIZE): "blank"}[cuda.read(memory)])
        except RuntimeError as error:
            print(error)
    """
    assert run(project, code, crossing, mask).out == f"{outcome}\n"


def test_the_runtime_api_maps_part_of_a_buffer_and_an_image_whose_rows_are_padded(project):
    code = """
        from cuda.bindings import runtime as rt
        def imported(shared):
            handle = rt.cudaExternalMemoryHandleDesc()
            handle.type = rt.cudaExternalMemoryHandleType.cudaExternalMemoryHandleTypeOpaqueFd
            handle.handle.fd = export(shared)
            handle.size = shared.memory_size
            return cuda.ok(rt.cudaImportExternalMemory(handle))
        any_way = rt.cudaMemcpyKind.cudaMemcpyDefault
        device = on_gpu(0)

        buffer = objects.Buffer(device)
        buffer.write(CONTENT)
        memory = imported(buffer)
        part = rt.cudaExternalMemoryBufferDesc()
        part.offset = 260
        part.size = 253
        print(rt.cudaExternalMemoryGetMappedBuffer(memory, part)[0].name)
        part.size = 2
        pointer = cuda.ok(rt.cudaExternalMemoryGetMappedBuffer(memory, part))
        cuda.ok(rt.cudaMemset(pointer, 99, 2))
        print(list(buffer.read()[259:263]), rt.cudaFree(pointer)[0].name)
        cuda.ok(rt.cudaDestroyExternalMemory(memory))
        print(rt.cudaExternalMemoryGetMappedBuffer(memory, part)[0].name)

        # lavapipe pads a row of 3 pixels to a cache line.
        objects.Image.EXTENT = objects.Image.WHOLE.imageExtent = abi.VkExtent3D(width=3, height=2, depth=1)
        image = objects.Image(device)
        image.write(CONTENT)
        shape = rt.cudaExternalMemoryMipmappedArrayDesc()
        shape.formatDesc.x = shape.formatDesc.y = shape.formatDesc.z = shape.formatDesc.w = 8
        shape.formatDesc.f = rt.cudaChannelFormatKind.cudaChannelFormatKindUnsigned
        shape.extent.width = 3
        shape.extent.height = 2
        shape.numLevels = 1
        levels = cuda.ok(rt.cudaExternalMemoryGetMappedMipmappedArray(imported(image), shape))
        array = cuda.ok(rt.cudaGetMipmappedArrayLevel(levels, 0))
        seen = bytearray(24)
        cuda.ok(rt.cudaMemcpy2DFromArray(seen, 12, array, 0, 0, 12, 2, any_way))
        print(seen == CONTENT[:24], rt.cudaFreeMipmappedArray(levels)[0].name)
    """
    assert run(project, code).out.splitlines() == [
        "cudaErrorInvalidValue",
        "[3, 99, 99, 6] cudaSuccess",
        "cudaErrorInvalidResourceHandle",
        "True cudaSuccess",
    ]


@pytest.mark.exhaustive
def test_another_process_shares_the_same_bytes_and_a_file_that_is_no_export_is_refused(project):
    project.write(
        "child.py",
        """
        import sys
        from cuda.bindings import driver
        from gpu_matrix.suites.shared import cuda
        cuda.use_device(0)
        handle = driver.CUDA_EXTERNAL_MEMORY_HANDLE_DESC()
        handle.type = driver.CUexternalMemoryHandleType.CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD
        handle.size = cuda.SIZE
        handle.handle.fd = sys.stdout.fileno()
        print(driver.cuImportExternalMemory(handle)[0].name)
        handle.handle.fd = int(sys.argv[1])
        whole = driver.CUDA_EXTERNAL_MEMORY_BUFFER_DESC()
        whole.size = cuda.SIZE
        pointer = cuda.ok(driver.cuExternalMemoryGetMappedBuffer(cuda.ok(driver.cuImportExternalMemory(handle)), whole))
        cuda.write(pointer, cuda.read(pointer)[::-1])
        """,
    )
    code = """
        import subprocess
        buffer = objects.Buffer(on_gpu(0))
        buffer.write(CONTENT)
        descriptor = export(buffer)
        subprocess.run(["python", "child.py", str(descriptor)], pass_fds=[descriptor], check=True)
        print(buffer.read() == CONTENT[::-1])
    """
    assert run(project, code).out.split() == ["CUDA_ERROR_UNKNOWN", "True"]


def test_an_external_semaphore_is_unsupported_by_name_and_is_no_finding(project):
    code = """
        device = on_gpu(0)
        assert not device.physical.exports_semaphores()
        objects.Semaphore(device)
    """
    project.program(START + textwrap.dedent(code), "simulated:pair", masks=["0"])
    done = project.run()
    assert done.code == 3
    assert done.statuses == ["unsupported"]
    assert done.kinds == []
    assert "external semaphore" in done.report["cells"][0]["reason"]
