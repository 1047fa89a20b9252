"""A host written as a profile, so that `simulated:FILE` can replay it."""

from pathlib import Path
from typing import Any

import yaml

from gpu_matrix.config.matrix import FORMAT
from gpu_matrix.config.profile import load_profile
from gpu_matrix.errors import UsageError
from gpu_matrix.hosts.model import Gpu, Host
from gpu_matrix.vocabulary.terms import FASTEST_FIRST


def _gpu(host: Host, gpu: Gpu) -> dict[str, Any]:
    saved: dict[str, Any] = {
        "name": gpu.name or None,
        "uuid": gpu.uuid if gpu.is_identified else None,
        "pci": gpu.pci or None,
        "minor": gpu.minor,
        "memory": gpu.memory,
        "trouble": gpu.trouble,
    }
    ranking = host.cuda[FASTEST_FIRST]
    if gpu.uuid in ranking:
        saved["speed"] = len(ranking) - ranking.index(gpu.uuid)
    else:
        saved["cuda"] = False
    if gpu.mig:
        saved["mig"] = True
    return {key: value for key, value in saved.items() if value is not None}


def _entries(host: Host) -> list[Any]:
    """Write EGL's list, with each entry in its short form where that says the same."""
    positions = {gpu.uuid: gpu.nvml_index for gpu in host.gpus}
    saved: list[Any] = []
    for index, entry in enumerate(host.egl):
        is_first = all(earlier.uuid != entry.uuid for earlier in host.egl[:index])
        if entry.uuid is None or entry.uuid not in positions:
            saved.append("software")
        elif entry.broken or entry.cuda_extension != is_first:
            saved.append({"gpu": positions[entry.uuid], "cuda_extension": entry.cuda_extension, "broken": entry.broken})
        else:
            saved.append(positions[entry.uuid])
    return saved


def _vulkan_entries(host: Host) -> list[int | str]:
    positions: dict[str | None, int] = {gpu.uuid: gpu.nvml_index for gpu in host.gpus}
    return [positions.get(uuid, "software") for uuid in host.devices("vulkan")]


def profile_data(host: Host) -> dict[str, Any]:
    """Return the keys of a profile that has this host's lists."""
    return {
        "version": FORMAT,
        "driver": host.driver,
        "gpus": [_gpu(host, gpu) for gpu in host.gpus],
        "egl": _entries(host),
        "vulkan": _vulkan_entries(host),
    }


def save_profile(host: Host, path: Path) -> None:
    """Write the host to `path`, unless a file that is not a profile is there."""
    if path.is_file() and path.stat().st_size:
        try:
            load_profile(str(path.absolute()))
        except UsageError:
            raise UsageError(f"{path} exists and is not a profile. Save under another name.") from None
    text = yaml.safe_dump(profile_data(host), sort_keys=False, default_flow_style=None, width=200)
    try:
        path.write_text(f"# Saved from a {host.mode} host. Replay it with --host simulated:THIS_FILE\n{text}")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
