"""Unmodified libraries on the simulated host."""

import pytest

from support import exhaustive

SIMULATED = ("--host", "simulated:pair", "--mask", "1,0")
GL_BUFFER = """
        import ctypes, pyglet
        pyglet.options.headless = True
        import pyglet.window
        from pyglet import gl
        gl.glGenBuffers(1, buffer := gl.GLuint())
        gl.glBindBuffer(gl.GL_ARRAY_BUFFER, buffer)
        gl.glBufferData(gl.GL_ARRAY_BUFFER, 4, b"abcd", gl.GL_DYNAMIC_DRAW)
"""


def test_cuda_core_reads_a_gl_buffer(project):
    code = """
        from cuda.core import Device, GraphicsResource, LegacyPinnedMemoryResource
        (device := Device(0)).set_current()
        stream, host = device.create_stream(), LegacyPinnedMemoryResource().allocate(4)
        with GraphicsResource.from_gl_buffer(buffer.value, stream=stream) as mapped:
            mapped.copy_to(device.allocate(4, stream=stream), stream=stream).copy_to(host, stream=stream)
        stream.record().sync()
        print(ctypes.string_at(int(host.handle), 4), device.pci_bus_id)
    """
    done = project.python(GL_BUFFER + code, *SIMULATED)
    assert done.out == "b'abcd' 0000:13:00.0\n"
    assert done.err == ""


def test_the_runtime_api_moves_bytes_both_ways(project):
    code = """
        from cuda.bindings import runtime as rt
        def ok(reply):
            assert reply[0] == rt.cudaError_t.cudaSuccess, reply
            return reply[1] if reply[1:] else None
        kind, stream, seen = rt.cudaMemcpyKind.cudaMemcpyDefault, ok(rt.cudaStreamCreate()), bytearray(4)
        resource = ok(rt.cudaGraphicsGLRegisterBuffer(buffer.value, 0))
        ok(rt.cudaGraphicsMapResources(1, resource, stream))
        pointer, spare = ok(rt.cudaGraphicsResourceGetMappedPointer(resource)), ok(rt.cudaMalloc(4))
        ok(rt.cudaMemcpyAsync(spare, pointer, 4, kind, stream)), ok(rt.cudaMemcpy(seen, spare, 4, kind))
        ok(rt.cudaMemcpy(pointer, b"wxyz", 4, kind)), ok(rt.cudaMemset(pointer, ord("!"), 1))
        ok(rt.cudaGraphicsUnmapResources(1, resource, stream))
        gl.glGetBufferSubData(gl.GL_ARRAY_BUFFER, 0, 4, back := ctypes.create_string_buffer(4))
        print(bytes(seen), back.raw, ok(rt.cudaGetDeviceProperties(1)).name, ok(rt.cudaGetDeviceCount()))
        print(rt.cudaMemcpy(spare, seen, 5, kind)[0].name, rt.cudaSetDevice(2)[0].name, end=" ")
        print(rt.cudaGetLastError()[0].name, rt.cudaGetLastError()[0].name)
    """
    assert project.python(GL_BUFFER + code, *SIMULATED).out.splitlines() == [
        "b'abcd' b'!xyz' b'NVIDIA H100 80GB HBM3' 2",
        "cudaErrorInvalidValue cudaErrorInvalidDevice cudaErrorInvalidDevice cudaSuccess",
    ]


@pytest.mark.parametrize(
    ("mask", "crossing", "answer"),
    [
        exhaustive("1", "copy", "cudaErrorInvalidDevice"),
        ("1,0", "error", "cudaErrorInvalidDevice"),
        exhaustive("1,0", "copy", "cudaSuccess"),
    ],
)
def test_registering_from_another_gpu(project, mask, crossing, answer):
    project.write("p.yaml", f"gpus: 2\ncross_gpu_interop: {crossing}")
    code = (
        "        from cuda.bindings import runtime as rt; "
        "print(rt.cudaGetErrorName(rt.cudaGraphicsGLRegisterBuffer(buffer.value, 0)[0])[1].decode())"
    )
    done = project.python(GL_BUFFER + code, "--host", "simulated:p.yaml", "--mask", mask)
    assert done.out == f"{answer}\n"
    assert "does not simulate" not in done.err


def test_device_memory_faults_on_the_host_as_real_memory_does(project):
    code = "import ctypes; from cuda.bindings import runtime as rt; ctypes.string_at(rt.cudaMalloc(4)[1], 4)"
    assert project.python(code, *SIMULATED).code == -11


# With -S no hook of ours is loaded, so the bindings use the runtime that is linked into them.
WITH_NVIDIAS_OWN_RUNTIME = (
    "import sys; use = 'from cuda.bindings import runtime; runtime.cudaMalloc(4)'; "
    "os.execvp('python', ['python', '-Sc', f'import sys; sys.path += {sys.path}; {use}'])"
)


@pytest.mark.parametrize(
    ("code", "call"),
    [
        (
            "from cuda.bindings import driver; import kit; kit.compute(0); driver.cuModuleLoadData(b'x')",
            "cuModuleLoadData",
        ),
        exhaustive(
            "from cuda.bindings import runtime; _, graph = runtime.cudaGraphCreate(0); assert graph", "cudaGraphCreate"
        ),
        exhaustive("import pynvml; pynvml.nvmlInit(); pynvml.nvmlUnitGetCount()", "nvmlUnitGetCount"),
        ("os.system('nvidia-smi dmon')", "nvidia-smi dmon"),
        exhaustive(WITH_NVIDIAS_OWN_RUNTIME, "cuGetExportTable", id="NVIDIA's own runtime"),
    ],
)
def test_a_call_that_the_simulation_lacks_is_named_and_is_neither_a_pass_nor_a_finding(project, code, call):
    project.program(code, masks=["5"])
    done = project.run()
    assert done.code == 3
    assert done.statuses == ["unsupported"]
    assert done.kinds == []
    assert call in done.report["cells"][0]["reason"]
    assert "--host" in done.report["cells"][0]["reason"]


def test_a_program_that_manages_without_the_private_table_passes(project):
    project.program(
        "import ctypes, kit; assert ctypes.CDLL('libcuda.so.1').cuGetExportTable(None, None); kit.compute(0)",
        masks=["5"],
    )
    assert project.run().code == 0


def test_the_users_own_sitecustomize_still_runs(project):
    project.write("site/sitecustomize.py", "MINE = 1")
    code = (
        "import sitecustomize; from cuda.bindings import runtime; "
        "print(sitecustomize.MINE, runtime.cudaGetDeviceCount()[1])"
    )
    assert project.python(code, *SIMULATED, env={"PYTHONPATH": "site"}).out == "1 2\n"


def test_nvidia_smi_answers_a_query_with_header_and_units(project):
    done = project.call(
        "exec", "--host", "simulated:mixed", "--", "nvidia-smi", "--query-gpu=index,name,memory.free", "--format=csv"
    )
    assert done.out.splitlines() == [
        "index, name, memory.free [MiB]",
        "0, NVIDIA GeForce GTX 1080, 8192 MiB",
        "1, NVIDIA GeForce RTX 4090, 24564 MiB",
    ]
