"""Points graphics at the GPU behind a CUDA ordinal."""

import os
import sys
from typing import TYPE_CHECKING

from gpu_matrix.errors import HostError
from gpu_matrix.others.renderers import EVERY_SELECTOR, pointing_at
from gpu_matrix.paths import SITE, put_first
from gpu_matrix.site.mujoco import ALIGNED, follow_alignment, needs_import_hook
from gpu_matrix.vocabulary.terms import MASK, EglIndex, Environment, GraphicsApi, Uuid

if TYPE_CHECKING:
    from gpu_matrix.hosts.probe_client import Answers


class NoSuchDevice(HostError):
    """CUDA has no device with that ordinal: there is no GPU, or the mask leaves too few."""


def _look_up(env: Environment, ordinal: int, api: GraphicsApi) -> tuple[Uuid, "Answers"]:
    """Returns the GPU that CUDA would call `ordinal` in a process with this environment, and the API's list."""
    # Imported here because pytest loads this package at every start, for the fixture.
    from gpu_matrix.hosts.probe_client import ask

    answers = ask(env, cuda=[{}], egl=api == "egl", vulkan=api == "vulkan")
    [cuda] = answers.cuda
    if not 0 <= ordinal < len(cuda.uuids):
        seen = cuda.error or f"{len(cuda.uuids)} visible"
        raise NoSuchDevice(f"there is no CUDA device {ordinal} under {MASK}={env.get(MASK, '(unset)')} ({seen}).")
    return cuda.uuids[ordinal], answers


def egl_index_in(env: Environment, ordinal: int) -> EglIndex:
    """Returns the EGL index of the GPU that CUDA would call `ordinal` in a process with this environment."""
    from gpu_matrix.hosts.model import best_entry

    gpu, answers = _look_up(env, ordinal, "egl")
    index = best_entry(answers.egl, gpu)
    if index is None:
        raise HostError(f"EGL does not list CUDA device {ordinal} ({gpu}). `gpu-matrix devices` says why.")
    return index


def visible_gpus() -> int:
    """Returns how many GPUs CUDA would give this process, without starting CUDA in it."""
    from gpu_matrix.hosts.probe_client import ask

    [cuda] = ask(dict(os.environ), cuda=[{}]).cuda
    return len(cuda.uuids)


def aligned_to(ordinal: int, index: EglIndex) -> Environment:
    """Returns the variables that align a process with this ordinal and its EGL index."""
    return pointing_at(index) | {ALIGNED: f"{ordinal} {index}"}


def realign_in_confinement(env: Environment) -> None:
    """Updates an earlier alignment for a confined list, in which a GPU's EGL index is its ordinal."""
    if ALIGNED not in env:
        return
    ordinal, _, index = env[ALIGNED].partition(" ")
    still_ours = [name for name in EVERY_SELECTOR if env.get(name) == index]
    env.update(pointing_at(EglIndex(int(ordinal)), still_ours))
    env[ALIGNED] = f"{ordinal} {ordinal}"


def egl_index(ordinal: int = 0) -> int:
    """Return the index in EGL's device list of the GPU that CUDA calls `ordinal` under the current mask.

    A child process asks the driver, so the caller can still change its mask or fork afterwards.
    Raises GpuMatrixError if there is no such GPU, or EGL does not list it.
    """
    return egl_index_in(dict(os.environ), ordinal)


def vulkan_index(ordinal: int = 0) -> int:
    """Return the index in vkEnumeratePhysicalDevices' list of the GPU that CUDA calls `ordinal` under the current mask.

    A child process asks the driver, so the caller can still change its mask or fork afterwards.
    Raises GpuMatrixError if there is no such GPU, or Vulkan does not list it.
    """
    gpu, answers = _look_up(dict(os.environ), ordinal, "vulkan")
    listed = [device.uuid for device in answers.vulkan]
    if gpu not in listed:
        why = answers.vulkan_error or "NVIDIA's Vulkan driver may be missing"
        raise HostError(f"Vulkan does not list CUDA device {ordinal} ({gpu}): {why}.")
    return listed.index(gpu)


def align(ordinal: int = 0) -> int:
    """Point each known rendering library at the GPU behind `ordinal`, and return its EGL index.

    Call it before the first GL context is made, and before importing dm_control.
    Child processes inherit the choice.
    """
    index = EglIndex(egl_index(ordinal))
    os.environ.update(aligned_to(ordinal, index))
    follow_alignment()
    if needs_import_hook():  # in child processes too
        put_first(os.environ, "PYTHONPATH", SITE)
    if pyglet := sys.modules.get("pyglet"):  # which read its variable when it was imported
        pyglet.options["headless_device"] = index
    return index
