"""Turns --host into a HostAccess."""

import os
from dataclasses import replace
from pathlib import Path

from gpu_matrix.config.matrix import check_host
from gpu_matrix.config.profile import BUILT_IN, DECOY_DEFAULT, SIMULATION_DEFAULT, load_profile
from gpu_matrix.errors import HostError, UsageError
from gpu_matrix.hosts import allocation, health
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.decoy_rig import DecoyRig
from gpu_matrix.hosts.layers.confinement import Confinement
from gpu_matrix.hosts.layers.decoys import Decoys
from gpu_matrix.hosts.layers.simulation import Simulation
from gpu_matrix.hosts.probe_client import Answers, ask_everything
from gpu_matrix.hosts.replay import Replay, read_replay
from gpu_matrix.hosts.survey import host_as_found
from gpu_matrix.vocabulary.terms import MASK, Environment


def discover(spec: str, folder: Path = Path(), *, decoys: bool = True) -> HostAccess:
    """Find the host that `spec` names. A profile file in it is looked for in `folder`.

    With `decoys` false, a machine with one GPU is left as it is unless the spec says `decoy`.
    """
    env = dict(os.environ)
    # The lists are wanted whole. An outer confinement goes on again when a process enters the host.
    confined = Confinement.remove(env) is not None
    return replace(_find(spec, folder, env, decoys=decoys), confined=confined)


def _find(spec: str, folder: Path, env: Environment, *, decoys: bool) -> HostAccess:
    mode, profile = _parse(spec, folder)
    outer_decoys = Decoys.remove(env)
    if mode == "simulated":
        return _simulate(env, profile or SIMULATION_DEFAULT)

    answers = ask_everything(env)
    if health.has_no_driver(answers):
        if mode == "auto":
            return _simulate(env, SIMULATION_DEFAULT)
        raise HostError(f"--host {spec} needs a GPU, and this machine has no NVIDIA driver ({answers.cuda[0].error}).")
    access = _as_found(env, answers)
    if outer_decoys and not profile:
        return _inherit_decoys(access, outer_decoys, os.environ.get(MASK))
    if mode == "decoy" or (mode != "real" and decoys and _needs_decoys(access)):
        return _add_decoys(access, profile or DECOY_DEFAULT, answers.libraries)
    return access


def _parse(spec: str, folder: Path) -> tuple[str, str]:
    """Split a spec into its mode and its profile, which is empty, a built-in name or a path."""
    try:
        mode, _, profile = check_host(spec).partition(":")
    except ValueError as error:
        raise UsageError(str(error)) from None
    if profile and profile not in BUILT_IN:
        profile = str(folder / os.path.expanduser(profile))
    return mode, profile


def _lasting_name(profile: str) -> str:
    """Return a name for the profile that holds in any working folder."""
    return profile if profile in BUILT_IN else os.path.abspath(profile)


def _load(name: str) -> Replay:
    """Read a built-in profile, a profile file or a report."""
    replay = None if name in BUILT_IN else read_replay(name)
    return replay or Replay(load_profile(name), mask=None)


def _simulate(env: Environment, profile: str) -> HostAccess:
    loaded = _load(profile)
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):  # the simulated host is headless
        env.pop(name, None)
    if loaded.mask is not None:
        env.setdefault(MASK, loaded.mask)
    Simulation.of(_lasting_name(profile), loaded.profile).apply(env)
    access = _as_found(env, ask_everything(env))
    return replace(access, host=replace(access.host, spec=f"simulated:{profile}"), is_private=True)


def _as_found(env: Environment, answers: Answers) -> HostAccess:
    health.check_driver(answers, env)
    host = host_as_found(env, answers)
    return HostAccess(
        host,
        env,
        Simulation.found_in(env),
        problems=allocation.problems(host) + health.witness_problems(answers),
        graphics_problems=health.graphics_problems(host, answers),
    )


def _needs_decoys(access: HostAccess) -> bool:
    """Without NVIDIA's EGL there is nothing for decoys to stand on, and suites that only compute still run."""
    return len(access.host.allocation) == 1 and not access.problems and not access.graphics_problems


def _add_decoys(
    beneath: HostAccess, profile: str, libraries: dict[str, str], usual_slot: int = 0, inherited_mask: str | None = None
) -> HostAccess:
    """Put the allocation's first GPU among the profile's."""
    loaded = _load(profile).profile
    real = next((gpu for gpu in beneath.host.gpus if gpu.uuid in beneath.host.allocation[:1]), None)
    if real is None:
        raise HostError(" ".join(beneath.problems))
    if real.uuid not in beneath.host.devices("vulkan"):
        libraries = {name: path for name, path in libraries.items() if name != "vulkan"}
    rig = DecoyRig(_lasting_name(profile), loaded, real, libraries, usual_slot, inherited_mask)
    return replace(beneath, host=rig.host(beneath.host, f"decoy:{profile}"), decoys=rig)


def _inherit_decoys(beneath: HostAccess, outer: Decoys, outer_mask: str | None) -> HostAccess:
    """Put an outer gpu-matrix's decoys on again. Its mask is in the profile's numbers, and limits the slots."""
    access = _add_decoys(beneath, outer.profile, outer.libraries, outer.slot, outer_mask)
    if outer_mask is None:
        return access
    visible = access.ask_driver(outer_mask, access.host.order)
    problems = access.problems if visible else [allocation.nothing_visible(outer_mask)]
    return replace(access, host=replace(access.host, allocation=visible), problems=problems)
