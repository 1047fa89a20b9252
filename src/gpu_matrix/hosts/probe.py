"""The probe: a short-lived process that loads the driver so that gpu-matrix never has to.

It reads a question as JSON on stdin and writes the answers as JSON on stdout (see asking.py).
"""

import ctypes
import json
import os
import re
import sys
import uuid
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from pathlib import Path
from typing import Any

EGL_EXTENSIONS, EGL_VENDOR, EGL_PLATFORM_DEVICE, EGL_DEVICE_UUID = 0x3055, 0x3053, 0x313F, 0x335C
MOST_ENTRIES = 256


def _uuid(raw: bytes) -> str:
    return f"GPU-{uuid.UUID(bytes=raw)}"


def _cuda(changes: dict[str, str | None]) -> dict[str, Any]:
    from cuda.bindings import driver

    for name, value in changes.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return {"error": str(error), "missing": str(error).startswith("libcuda.so.1: cannot open shared object")}
    [status] = driver.cuInit(0)
    if status:
        return {"error": status.name}
    return {"uuids": [_uuid(driver.cuDeviceGetUuid(n)[1].bytes) for n in range(driver.cuDeviceGetCount()[1])]}


def _start_in_child(ask: Callable[[], dict[str, Any]]) -> Callable[[], Any]:
    """CUDA reads its variables once, so each question gets a process. Returns the way to its answer."""
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            answer = ask()
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        with open(writing, "w") as pipe:
            json.dump(answer, pipe)
        os._exit(0)
    os.close(writing)

    def finish() -> Any:
        with open(reading) as pipe:
            text = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return json.loads(text) if text else {"error": f"the driver ended the probe with status {status}"}

    return finish


def _nvml() -> dict[str, Any]:
    import pynvml as nvml

    def optional(read: Callable[..., Any], gpu: Any, otherwise: Any) -> Any:
        try:
            return read(gpu)
        except nvml.NVMLError_NotSupported:
            return otherwise

    def describe(index: int) -> dict[str, Any]:
        gpu = nvml.nvmlDeviceGetHandleByIndex(index)
        return {
            "uuid": nvml.nvmlDeviceGetUUID(gpu),
            "nvml_index": index,
            "name": nvml.nvmlDeviceGetName(gpu),
            "pci": nvml.nvmlDeviceGetPciInfo(gpu).busId,
            "minor": optional(nvml.nvmlDeviceGetMinorNumber, gpu, None),
            "memory": optional(lambda each: nvml.nvmlDeviceGetMemoryInfo(each).total >> 20, gpu, None),
            "mig": bool(optional(nvml.nvmlDeviceGetMigMode, gpu, [0])[0]),
        }

    try:
        nvml.nvmlInit()
        return {
            "driver": nvml.nvmlSystemGetDriverVersion(),
            "gpus": [describe(index) for index in range(nvml.nvmlDeviceGetCount())],
        }
    except nvml.NVMLError as error:
        return {"nvml_error": str(error), "nvml_missing": isinstance(error, nvml.NVMLError_LibraryNotFound)}


def _egl(initialise: list[str]) -> dict[str, Any]:
    try:
        library = ctypes.CDLL("libEGL.so.1")
    except OSError as error:
        return {"egl_error": str(error)}
    library.eglGetProcAddress.restype = c_void_p

    def call(name: str, result: Any, *arguments: Any) -> Any:
        address = library.eglGetProcAddress(name.encode())
        return ctypes.CFUNCTYPE(result)(address)(*arguments) if address else None

    def describe(device: c_void_p) -> dict[str, Any]:
        extensions = call("eglQueryDeviceStringEXT", c_char_p, device, EGL_EXTENSIONS) or b""
        entry: dict[str, Any] = {"cuda_extension": b"EGL_NV_device_cuda" in extensions}
        raw = ctypes.create_string_buffer(16)
        if b"EGL_EXT_device_persistent_id" in extensions:
            known = call("eglQueryDeviceBinaryEXT", c_uint, device, EGL_DEVICE_UUID, 16, raw, byref(c_int()))
            entry["uuid"] = _uuid(raw.raw) if known else None
        if entry.get("uuid") in initialise:
            display = c_void_p(call("eglGetPlatformDisplayEXT", c_void_p, EGL_PLATFORM_DEVICE, device, None))
            entry["broken"] = not library.eglInitialize(display, None, None)
        return entry

    devices, count = (c_void_p * MOST_ENTRIES)(), c_int()
    call("eglQueryDevicesEXT", c_uint, MOST_ENTRIES, devices, byref(count))
    return {"egl": [describe(c_void_p(device)) for device in devices[: count.value]]}


def _libraries() -> dict[str, str]:
    """The files that decoys would stand on."""
    maps = Path("/proc/self/maps").read_text(errors="surrogateescape")
    patterns = {"nvml": r"libnvidia-ml\.so", "egl": r"libEGL_(nvidia|simulated)\.so", "mesa": r"libEGL_mesa\.so"}
    found = {name: re.search(rf"/.*/{pattern}[.\d]*$", maps, re.MULTILINE) for name, pattern in patterns.items()}
    return {name: match[0] for name, match in found.items() if match}


def main() -> None:
    from cuda.bindings import driver  # noqa: F401  (once, before the forks)

    question = json.load(sys.stdin)
    answer_file = open(os.dup(1), "w")  # noqa: SIM115
    os.dup2(2, 1)  # drivers print
    pending = [_start_in_child(lambda each=each: _cuda(each)) for each in question["cuda"]]  # type: ignore[misc]
    answers = _nvml() if question["nvml"] else {}
    answers["cuda"] = [finish() for finish in pending]
    if question["egl"]:
        # Only GPUs that the first question found visible are touched.
        answers |= _egl(answers["cuda"][0].get("uuids", []) if question["initialise"] else [])
    json.dump(answers | {"libraries": _libraries()}, answer_file)
    answer_file.close()
    os._exit(0)


if __name__ == "__main__":
    main()
