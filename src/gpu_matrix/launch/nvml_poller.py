"""Prints a `listed` event when a process has stayed in a GPU's list of graphics processes. Ends with its stdin.

These lists are only a fallback. Measured: with no display, NVIDIA's Vulkan driver makes an EGL context of its own on
every GPU that EGL lists, so they would show a Vulkan program on all of them.
"""

import contextlib
import json
import os
import select
import sys

import pynvml as nvml

INTERVAL_SECONDS = 0.05
FEWEST_SAMPLES = 3  # listing devices can show a process on a GPU for a moment


def main() -> None:
    nvml.nvmlInit()
    gpus = {}
    for index in range(nvml.nvmlDeviceGetCount()):
        with contextlib.suppress(nvml.NVMLError):  # a GPU that is denied or lost
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
            gpus[nvml.nvmlDeviceGetUUID(handle)] = handle
    streaks: dict[tuple[int, str], int] = {}
    while not select.select([sys.stdin], [], [], INTERVAL_SECONDS)[0]:
        present = []
        for uuid, handle in gpus.items():
            with contextlib.suppress(nvml.NVMLError):
                present += [(process.pid, uuid) for process in nvml.nvmlDeviceGetGraphicsRunningProcesses(handle)]
        streaks = {pair: streaks.get(pair, 0) + 1 for pair in present}
        settled = [pair for pair, streak in streaks.items() if streak == FEWEST_SAMPLES]
        lines = [json.dumps({"event": "listed", "pid": pid, "uuid": uuid}) + "\n" for pid, uuid in settled]
        # In one write, so that a process on two GPUs is never read as being on one.
        os.write(sys.stdout.fileno(), "".join(lines).encode())


if __name__ == "__main__":
    main()
