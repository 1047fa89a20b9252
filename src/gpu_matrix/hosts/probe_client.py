"""Runs the probe and types its answers."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_matrix.errors import HostError
from gpu_matrix.hosts.layers.witness import Witness
from gpu_matrix.hosts.model import UNIDENTIFIED, Gpu, GraphicsDevice
from gpu_matrix.vocabulary.terms import MASK, ORDER, ORDERS, Environment, Uuid

PROBE = Path(__file__).with_name("probe.py")
PROBE_SECONDS = 120
STDERR_CHARACTERS = 800


@dataclass(frozen=True)
class CudaAnswer:
    """CUDA's list under one environment, or why there is none."""

    uuids: list[Uuid] = field(default_factory=list)
    error: str | None = None
    missing: bool = False
    """There is no libcuda at all."""
    version: int = 0
    """The newest CUDA that the library serves, as in 12020."""


@dataclass(frozen=True)
class Answers:
    """What one run of the probe found."""

    cuda: list[CudaAnswer]
    gpus: list[Gpu]
    egl: list[GraphicsDevice]
    vulkan: list[GraphicsDevice]
    libraries: dict[str, str]
    """The files of the NVML, NVIDIA EGL, Mesa EGL and NVIDIA Vulkan libraries that were loaded."""
    stderr: str
    witnessed: bool = False
    """The witness saw the probe start CUDA."""
    gaps: list[str] = field(default_factory=list)
    """The reasons that the witness gave for not watching the probe."""
    driver: str = ""
    nvml_error: str | None = None
    nvml_missing: bool = False
    egl_error: str | None = None
    vulkan_error: str | None = None

    @property
    def healthy_beside_odd(self) -> set[Uuid]:
        """The GPUs that NVML finds nothing wrong with, if it does find something wrong with another."""
        healthy = {gpu.uuid for gpu in self.gpus if not gpu.mig and not gpu.trouble}
        return healthy if len(healthy) < len(self.gpus) else set()


def ask(
    env: Environment, cuda: Sequence[Mapping[str, str | None]], *, egl: bool = False, vulkan: bool = False
) -> Answers:
    """List CUDA's devices under each of the `cuda` changes to `env`, and EGL's or Vulkan's. No witness sees it."""
    env = dict(env)
    Witness.remove(env)
    return Answers(**_run_probe(env, {"cuda": cuda, "egl": egl, "vulkan": vulkan, "nvml": False, "initialise": False}))


def ask_everything(env: Environment) -> Answers:
    """Make every list, try the EGL entries of the visible GPUs, and test the witness.

    CUDA's answers are for `env` itself, and then for each of ORDERS with no mask.
    """
    unmasked = [{MASK: None, ORDER: order} for order in ORDERS]
    request = {"cuda": [{}, *unmasked], "egl": True, "vulkan": True, "nvml": True, "initialise": True}
    env = dict(env)
    with tempfile.NamedTemporaryFile(prefix="gpu-matrix-") as events:
        Witness(events.name).apply(env)
        fields = _run_probe(env, request)
        written = [json.loads(line.decode(errors="replace")) for line in events if line.strip()]
    witnessed = any(event["event"] == "init" for event in written)
    gaps = [event["reason"] for event in written if event["event"] == "blind"]
    return Answers(**fields, witnessed=witnessed, gaps=gaps)


def _gpu(described: dict[str, Any]) -> Gpu:
    described.setdefault("uuid", f"{UNIDENTIFIED}{described['nvml_index']}")
    return Gpu(**described)


def _output_of_probe(env: Environment, request: Mapping[str, object]) -> tuple[str, str]:
    """Return what the probe wrote to stdout and to stderr."""
    command = [sys.executable, "-I", "-S", str(PROBE), json.dumps(request)]
    try:
        probe = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise HostError(f"the NVIDIA driver is broken: it gave no answer in {PROBE_SECONDS} s.") from None
    if probe.returncode:
        last_words = probe.stderr.strip()[-STDERR_CHARACTERS:]
        raise HostError(f"the probe of the NVIDIA driver ended with status {probe.returncode}: {last_words}")
    return probe.stdout, probe.stderr


def _run_probe(env: Environment, request: Mapping[str, object]) -> dict[str, Any]:
    """Return the fields of Answers."""
    stdout, stderr = _output_of_probe(env, request)
    # A preloaded library may have printed before the probe took stdout for itself.
    fields: dict[str, Any] = json.loads(stdout.splitlines()[-1])
    fields["cuda"] = [CudaAnswer(**answer) for answer in fields["cuda"]]
    fields["gpus"] = [_gpu(gpu) for gpu in fields.get("gpus", [])]
    fields["egl"] = [GraphicsDevice(**entry) for entry in fields.get("egl", [])]
    fields["vulkan"] = [GraphicsDevice(uuid) for uuid in fields.get("vulkan", [])]
    fields["stderr"] = stderr
    return fields
