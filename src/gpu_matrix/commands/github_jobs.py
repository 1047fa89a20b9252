"""The GitHub Actions jobs that the runners of matrix.yaml stand for."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from gpu_matrix.config.container import Container
from gpu_matrix.config.matrix import Runner
from gpu_matrix.hosts.lease import FOLDER_VARIABLE, USUAL_FOLDER
from gpu_matrix.vocabulary.terms import MASK, ORDER

CAPABILITIES = "NVIDIA_DRIVER_CAPABILITIES"
NEEDED_CAPABILITIES = ["compute", "utility", "graphics"]
# With no value, Docker copies a variable from the runner's own environment, if it is set there.
EVERY_GPU = f"--gpus all --env {MASK} --env {ORDER}"
_CHOOSES_GPUS = re.compile(r"(^|\s)(--gpus|--runtime[= ]+nvidia|--device[= ]+['\"]?nvidia\.com/)")


def jobs_of(runner: Runner) -> Iterator[dict[str, Any]]:
    """Yields a row of the job matrix for each of the runner's shards."""
    for number in range(1, runner.shards + 1):
        shard = f"{number}/{runner.shards}"
        job: dict[str, Any] = {
            "name": f"{runner.name}-{number}",
            "runner": runner.name,
            "labels": runner.labels,
            "host": runner.host,
            "shard": shard,
            "arguments": shlex.join(["--host", runner.host, "--runner", runner.name, "--shard", shard]),
        }
        if runner.container:
            job["container"] = _with_gpus(runner.container).model_dump(exclude_defaults=True)
        yield job


def _with_gpus(container: Container) -> Container:
    """Adds what a run needs, and keeps whatever the user chose."""
    env = dict(container.env)
    env[CAPABILITIES] = _with_needed_capabilities(env.get(CAPABILITIES, ""))

    volumes = container.volumes
    leases = env.setdefault(FOLDER_VARIABLE, USUAL_FOLDER)
    if not any(leases in volume.split(":")[1:] for volume in volumes):
        volumes += (f"{leases}:{leases}",)

    options = container.options
    if not _CHOOSES_GPUS.search(options):
        options = f"{EVERY_GPU} {options}".strip()
    return container.model_copy(update={"env": env, "volumes": volumes, "options": options})


def _with_needed_capabilities(given: str) -> str:
    names = given.replace(",", " ").split()
    if "all" in names:
        return "all"
    return ",".join(dict.fromkeys(NEEDED_CAPABILITIES + names))
