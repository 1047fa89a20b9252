"""NVML's process lists need a real driver, so a small library plays its part."""

import subprocess
from dataclasses import replace

import pytest

from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.journal.events import GraphicsContext
from gpu_matrix.journal.observation import Ending, Observation, gather
from gpu_matrix.judge.ledger.reading import read_column
from gpu_matrix.launch.event_tail import EventTail
from gpu_matrix.launch.process_lists import polled
from models import make_host, plan
from support import wait_until

HOST = replace(make_host(2), mode="real")
# Process 10 is on GPU 0 and process 11 on both.
NVML = """
    #include <string.h>
    struct process { unsigned pid; unsigned long long memory; unsigned instances[2]; };
    int nvmlInitWithFlags(unsigned flags) { return 0; }
    int nvmlDeviceGetCount_v2(unsigned *count) { return *count = 2, 0; }
    int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *handle) { return *handle = index + 1, 0; }
    int nvmlDeviceGetUUID(long handle, char *text) { return strcpy(text, handle == 1 ? FIRST : SECOND), 0; }
    int nvmlDeviceGetGraphicsRunningProcesses_v3(long handle, unsigned *count, struct process *out) {
        *count = handle == 1 ? 2 : 1;
        for (unsigned n = 0; out && n < *count; n++) out[n].pid = 11 - n;
        return out ? 0 : 7;
    }
"""


@pytest.mark.parametrize(("pid", "gpu"), [(10, 0), (11, 1)], ids=["on a hidden GPU", "surveying"])
def test_a_vulkan_process_is_placed_by_nvmls_lists(tmp_path, pid, gpu):
    names = [f'-D{name}="{each.uuid}"' for name, each in zip(("FIRST", "SECOND"), HOST.gpus, strict=True)]
    command = ["cc", "-shared", "-fPIC", *names, "-xc", "-", "-o", tmp_path / "libnvidia-ml.so.1"]
    subprocess.run(command, input=NVML, text=True, check=True)
    [cell] = plan(HOST, masks=["1"]).cells
    context = GraphicsContext(pid=pid, api="vulkan", vendor="NVIDIA")
    with polled(HostAccess(HOST, {"LD_LIBRARY_PATH": str(tmp_path)})) as lists:
        listings = wait_until(EventTail(lists).read)
    uses = read_column(HOST, cell, Observation(cell.id, 1, Ending(0), gather([context, *listings]))).uses
    assert [(use.api, use.uuid) for use in uses] == [("vulkan", HOST.gpus[gpu].uuid)]
