"""The host of an earlier run, read from its report.json, as a profile."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from gpu_matrix.config.profile import BUILT_IN, Profile, load_profile
from gpu_matrix.errors import UsageError, suggest
from gpu_matrix.hosts.model import Host
from gpu_matrix.hosts.snapshot import profile_data
from gpu_matrix.vocabulary.terms import ORDERS, GraphicsApi

REPORT_FILE = "report.json"
RUNNER_MARK = "#"


@dataclass(frozen=True)
class Replay:
    """What it takes to show a report's host again."""

    profile: Profile
    mask: str | None
    """Gives the report's allocation, if its caller's mask had left GPUs out."""


def read_replay(name: str) -> Replay | None:
    """Read a report.json or its folder, with `#RUNNER` after it for a merged one. Return None if it is neither."""
    path = Path(name)
    runner = None
    if not path.exists() and RUNNER_MARK in name:
        location, _, runner = name.rpartition(RUNNER_MARK)
        path = Path(location)
    if path.is_dir():
        path /= REPORT_FILE
    elif not _is_report(path):
        return None
    try:
        host = _host(_described_host(json.loads(path.read_bytes()), runner, path))
        profile = Profile.model_validate(profile_data(host))
        return Replay(_with_original_behaviour(profile, host), _mask(host))
    except OSError as error:
        raise UsageError(f"cannot read the report {path}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise UsageError(f"{path} is damaged at its host's {place}: {first['msg']}") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} is damaged: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UsageError(f"{path} is damaged, or is not a gpu-matrix report that has a host") from None


def _is_report(path: Path) -> bool:
    """A profile can be JSON too, but it has no member called `format`."""
    if not path.is_file():
        return False
    if path.name == REPORT_FILE:
        return True
    try:
        members = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return False
    return isinstance(members, dict) and "format" in members


def _described_host(report: Any, runner: str | None, path: Path) -> Any:
    by_runner = {run["runner"]: run for run in report.get("runs", []) if run["runner"]}
    if runner is not None:
        if runner not in by_runner:
            hint = suggest(runner, by_runner) if by_runner else "It has one host."
            raise UsageError(f"{path} has no runner {runner!r}. {hint}")
        return by_runner[runner]
    if any(run["gpus"] != report["host"]["gpus"] for run in by_runner.values()):
        raise UsageError(
            f"{path} has the hosts of several runners: {', '.join(by_runner)}. "
            f"Name one, as in simulated:{path}{RUNNER_MARK}{next(iter(by_runner))}"
        )
    return report["host"]


def _host(described: Any) -> Host:
    """Turn a report's `host` into a Host. The report has CUDA's list in one order, which becomes the default."""
    in_cuda = [gpu for gpu in described["gpus"] if gpu["cuda_index"] is not None]
    listed = [gpu["uuid"] for gpu in sorted(in_cuda, key=lambda gpu: gpu["cuda_index"])]
    lists = {
        "graphics": {api: described[api] for api in get_args(GraphicsApi) if api in described},
        "cuda": dict.fromkeys(ORDERS, listed),
    }
    return TypeAdapter(Host).validate_python(described | lists)


def _mask(host: Host) -> str | None:
    usable = [gpu for gpu in host.gpus if gpu.uuid in host.cuda[host.order] and not gpu.mig and not gpu.trouble]
    if len(host.allocation) == len(usable):
        return None
    return host.spell(host.allocation, "index", host.order)


def _with_original_behaviour(profile: Profile, host: Host) -> Profile:
    """Add what lists do not show, such as each GPU's load, if the host was simulated from a profile that is at hand."""
    if host.mode != "simulated":
        return profile
    identified = {gpu.uuid for gpu in host.gpus if gpu.is_identified}
    for name in (host.spec.partition(":")[2], *BUILT_IN):
        try:
            original = load_profile(name)
        except UsageError:
            continue
        if len(original.gpus) == len(profile.gpus) and identified <= set(original.uuids):
            gpus = tuple(
                gpu.model_copy(update={"used": min(loaded.used, gpu.memory), "busy": loaded.busy})
                for gpu, loaded in zip(profile.gpus, original.gpus, strict=True)
            )
            return profile.model_copy(update={"gpus": gpus, "cross_gpu_interop": original.cross_gpu_interop})
    return profile
