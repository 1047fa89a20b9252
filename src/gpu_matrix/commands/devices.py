"""`gpu-matrix devices` shows how each API numbers the host's GPUs."""

import json

from gpu_matrix.errors import ExitCode, HostError
from gpu_matrix.hosts.discovery import discover
from gpu_matrix.hosts.model import Gpu, Host
from gpu_matrix.hosts.snapshot import save_profile
from gpu_matrix.options import DevicesOptions
from gpu_matrix.report.json_report import host_json
from gpu_matrix.report.terminal import columns, say
from gpu_matrix.report.text import describe_host
from gpu_matrix.vocabulary.apis import APIS
from gpu_matrix.vocabulary.terms import GraphicsApi

HEADINGS = ["UUID", "name", "NVML", "minor", "CUDA", "EGL", "Vulkan", "your ordinal"]
FIRST_NUMBER_COLUMN = HEADINGS.index("NVML")
ABSENT = "-"
DIFFERS = "*"


def _number(number: int | None, gpu: Gpu) -> str:
    """Write one of a GPU's numbers, marked if it is not the GPU's NVML index."""
    if number is None:
        return ABSENT
    return str(number) if number == gpu.nvml_index else f"{number}{DIFFERS}"


def _cuda_number(host: Host, gpu: Gpu) -> str:
    listed = host.cuda[host.order]
    return _number(listed.index(gpu.uuid), gpu) if gpu.uuid in listed else ABSENT


def _indices(host: Host, api: GraphicsApi, gpu: Gpu) -> str:
    indices = []
    for index, device in enumerate(host.graphics.get(api, ())):
        if device.uuid == gpu.uuid:
            indices.append(_number(index, gpu) + (" (broken)" if device.broken else ""))
    return ", ".join(indices) or ABSENT


def _ordinal(host: Host, gpu: Gpu) -> str:
    if gpu.uuid not in host.allocation:
        return "left out" if host.mask is None else "hidden"
    if host.real_uuid:
        return "0 in its slot"
    return _number(host.allocation.index(gpu.uuid), gpu)


def _row(host: Host, gpu: Gpu) -> list[str]:
    numbers = [
        str(gpu.nvml_index),
        _number(gpu.minor, gpu),
        _cuda_number(host, gpu),
        _indices(host, "egl", gpu),
        _indices(host, "vulkan", gpu),
    ]
    return [gpu.uuid, gpu.name, *numbers, _ordinal(host, gpu)]


def _print_lists(host: Host) -> None:
    rows = [_row(host, gpu) for gpu in host.gpus]
    for api, devices in host.graphics.items():
        for index, device in enumerate(devices):
            if device.uuid is None:
                known = {"name": "software or not NVIDIA", APIS[api].name: str(index)}
                rows.append([known.get(heading, ABSENT) for heading in HEADINGS])
    say(describe_host(host), "bold")
    say("\n".join(columns([HEADINGS, *rows])))
    if any(DIFFERS in value for row in rows for value in row[FIRST_NUMBER_COLUMN:]):
        say(f"{DIFFERS} differs from NVML's index: the lists disagree.")
    else:
        say("The lists agree until a mask hides or reorders a GPU.")
    for note in host.notes:
        say(note, "yellow")


def main(options: DevicesOptions) -> int:
    # A profile of decoys is of no use to anyone, so saving means the machine itself.
    access = discover(options.host or "auto", decoys=not options.save)
    if options.json:
        print(json.dumps(host_json(access.host), indent=2))
    else:
        _print_lists(access.host)
    if options.save:
        save_profile(access.host, options.save)
    if problems := access.problems + access.graphics_problems:
        raise HostError(" ".join(problems))
    return ExitCode.OK
