"""Calls that mix two ordinals, on a driver that has two GPUs and on decoys over one."""

import os
import subprocess
import sys
import textwrap

import pytest

from gpu_matrix.config.profile import load_profile
from gpu_matrix.hosts.discovery import discover
from gpu_matrix.hosts.layers.simulation import Simulation
from native.conftest import PROGRAMS
from support import ROOT

pytestmark = pytest.mark.xdist_group("kernels")  # one worker, so one build

PRELUDE = """
import ctypes, os, struct
from ctypes import addressof, byref, c_size_t, c_void_p
cuda = ctypes.CDLL("libcuda.so.1")
runtime = ctypes.CDLL("libcudart.so.13")
kernels = []

def make(function, *arguments, on):
    made = c_void_p()
    assert runtime.cudaSetDevice(on) == 0 and function(byref(made), *arguments) == 0
    runtime.cudaSetDevice(0)
    return made

def launch(*parameters, stream=None, has_no_context=False, way="plain"):
    '''A list of pointers stands for a structure.'''
    words = [[pointer.value for pointer in (each if isinstance(each, list) else [each])] for each in parameters]
    values = [(c_size_t * len(each))(*each) for each in words]
    kernel = (c_size_t * 8)(has_no_context, *map(ctypes.sizeof, values))
    kernels.append(kernel)
    listed = (c_void_p * 8)(*map(addressof, values))
    if way == "configured":
        config = struct.pack("7IPPI", *[1] * 7, stream.value if stream else 0, 0, 0)
        return cuda.cuLaunchKernelEx(config, kernel, listed, None)
    if way == "cooperative":
        return cuda.cuLaunchCooperativeKernel(kernel, *[1] * 7, stream, listed, c_void_p(1))
    if way == "packed":
        buffer = (c_size_t * 16)(*sum(words, []))
        size = c_size_t(ctypes.sizeof(buffer))
        extra = (c_void_p * 5)(1, addressof(buffer), 2, addressof(size))
        return cuda.cuLaunchKernel(kernel, *[1] * 7, stream, None, extra)
    return cuda.cuLaunchKernel(kernel, *[1] * 7, stream, listed, None)

def case(name):
    os.environ["GPU_MATRIX_TEST"] = name

own, other = (make(runtime.cudaMalloc, 4096, on=ordinal) for ordinal in (0, 1))
stream = make(runtime.cudaStreamCreate, on=1)
event = make(runtime.cudaEventCreate, on=1)
number = c_void_p(1 << 40)
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    command = [sys.executable, ROOT / "hatch_build.py", folder, "simulated/cuda"]
    subprocess.run(command, env=os.environ | {"CFLAGS": str(PROGRAMS / "kernels.c")}, check=True)
    return folder / "simulated" / "libcuda.so.1"


@pytest.fixture(params=["two GPUs", "decoys"])
def run(request, watcher, driver):
    watcher.env["CUDA_VISIBLE_DEVICES"] = "5,2"
    if request.param == "decoys":
        with pytest.MonkeyPatch.context() as patch:
            beneath = {"PATH": "/usr/bin:/bin"}
            Simulation.of("single", load_profile("single")).apply(beneath)
            patch.setattr("os.environ", beneath)
            discover("decoy").enter(watcher.env, "5,2", 5)
    watcher.project.write("prelude.py", PRELUDE)
    return lambda source: watcher.python(
        f"from prelude import *\n{textwrap.dedent(source)}", env={"LD_PRELOAD": str(driver)}
    )


def mismatches(seen):
    return {each["test"]: (each["ordinal"], each["given"], each["owner"]) for each in seen.events("mismatch")}


def test_a_launch_with_another_ordinals_memory_or_stream_is_recorded(run):
    seen = run("""
        for way in ("plain", "configured", "cooperative", "packed"):
            case(f"{way} memory"); launch(own, number, c_void_p(other.value + 100), way=way)
            case(f"{way} stream"); launch(own, stream=stream, way=way)
        case("structure memory"); launch(number, [number, other])
        case("contextless memory"); launch(other, has_no_context=True)
    """)
    names = [
        f"{way} {given}" for way in ("plain", "configured", "cooperative", "packed") for given in ("memory", "stream")
    ]
    names += ["structure memory", "contextless memory"]
    assert mismatches(seen) == {name: (0, name.split()[1], 1) for name in names}
    assert [each["kernel"] for each in seen.events("mismatch")[-2:]] == ["function", "kernel"]


def test_what_cuda_allows_is_not_recorded(run):
    seen = run("""
        pinned, managed = make(runtime.cudaMallocHost, 64, on=1), make(runtime.cudaMallocManaged, 64, 1, on=1)
        case("own"); launch(own, number)
        case("stale pointer"); launch([other, own]); launch([other, number], own); launch([other, pinned])
        case("shared memory"); launch(pinned, managed)
        case("contextless"); launch(other, stream=stream, has_no_context=True)
        case("copies")
        assert runtime.cudaMemcpyPeer(own, 0, other, 1, 8) == runtime.cudaMemcpyAsync(own, other, 8, 4, stream) == 0
        case("fill"); assert runtime.cudaMemset(other, 0, 8) == 0
        case("wait"); assert runtime.cudaEventRecord(event, stream) == runtime.cudaStreamWaitEvent(None, event, 0) == 0
        case("switched"); runtime.cudaSetDevice(1); launch(other, stream=stream); runtime.cudaSetDevice(0)
        case("peer"); runtime.cudaDeviceEnablePeerAccess(1, 0); launch(other)
        assert cuda.cuPointerGetAttribute(byref(c_void_p()), 3, other) == 0
        case("one way only"); runtime.cudaSetDevice(1); launch(own)
    """)
    assert mismatches(seen) == {"one way only": (1, "memory", 0)}


def test_an_address_that_has_changed_hands_is_its_new_owners(run):
    seen = run("""
        case("before"); launch(own)
        runtime.cudaFree(own)
        again = make(runtime.cudaMalloc, 4096, on=1)
        assert again.value == own.value
        case("after"); launch(again)
        runtime.cudaFree(again)
        case("freed"); launch(again)
    """)
    assert mismatches(seen) == {"after": (0, "memory", 1)}


def test_a_handle_that_another_kernel_takes_over_is_read_by_its_new_parameters(run):
    seen = run("""
        launch(own, own, own)
        kernel = kernels[0]
        kernel[2] = 0
        case("shorter"); cuda.cuLaunchKernel(kernel, *[1] * 7, None, (c_void_p * 3)(addressof(other), 1, 1), None)
        case("sound"); cuda.cuLaunchKernel(kernel, *[1] * 7, None, (c_void_p * 3)(addressof(own), 1, 1), None)
    """)
    assert mismatches(seen) == {"shorter": (0, "memory", 1)}


def test_the_documented_errors_are_given(run):
    seen = run("""
        INVALID_VALUE, INVALID_HANDLE = 1, 400
        case("record"); assert runtime.cudaEventRecord(event, None) == INVALID_HANDLE
        start = make(runtime.cudaEventCreate, on=0)
        assert runtime.cudaEventRecord(start, None) == runtime.cudaEventRecord(event, stream) == 0
        case("time"); assert runtime.cudaEventElapsedTime(byref(c_size_t()), start, event) == INVALID_HANDLE
        case("ask"); assert cuda.cuPointerGetAttribute(byref(c_void_p()), 3, other) == INVALID_VALUE
    """)
    assert mismatches(seen) == {"record": (0, "event", 1), "time": (1, "event", 0), "ask": (0, "memory", 1)}


def test_each_test_says_once_where_it_works(run):
    seen = run("""
        case("launches"); launch(own); launch(own)
        case("copies"); runtime.cudaMemcpy(other, own, 8, 4)
        case("asks"); runtime.cudaMemGetInfo(None, None)
    """)
    work = [(each["test"], each["ordinal"], each["only_reads"]) for each in seen.events("work") if "test" in each]
    assert work == [("launches", 0, False), ("copies", 1, False), ("copies", 0, True)]
