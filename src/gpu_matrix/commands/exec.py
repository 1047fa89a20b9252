"""`gpu-matrix exec`."""

import os
from dataclasses import replace
from pathlib import Path

from gpu_matrix.errors import ExitCode, UsageError
from gpu_matrix.fixes.alignment import aligned_to, egl_index_in
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.discovery import discover
from gpu_matrix.hosts.layers.confinement import confine
from gpu_matrix.judge.single import describe_wrong_uses
from gpu_matrix.options import ExecOptions
from gpu_matrix.paths import SITE, put_first
from gpu_matrix.plan.cell import Cell, CellMaker, SuitePolicy
from gpu_matrix.report.terminal import say
from gpu_matrix.report.text import describe_host
from gpu_matrix.run.cancellation import Cancellation
from gpu_matrix.run.environments import follow_caller
from gpu_matrix.run.handover import become, print_shell_lines
from gpu_matrix.run.launcher import Invocation, Launch, Launcher
from gpu_matrix.run.lease import Leases
from gpu_matrix.site.variables import EVENTS
from gpu_matrix.vocabulary.terms import Environment, Uuid

NAME = "exec"
MOST_WARNINGS = 10


def warn(message: str) -> None:
    """Says something of ours without disturbing the command's output."""
    say(f"gpu-matrix: {message}", "yellow", error=True)


def _is_nested(options: ExecOptions) -> bool:
    """An outer gpu-matrix is watching, and the command stays on its host."""
    return not options.cell and EVENTS in os.environ and options.host in (None, "auto", "real")


def _find_host(options: ExecOptions) -> HostAccess:
    nested = _is_nested(options)
    # As a fix, or inside a cell, the command wants the machine as it is.
    wants_it_as_it_is = nested or options.align or options.confine
    usual_host = "real" if options.confine else "auto"  # a production job must never meet the simulation
    access = discover(options.host or usual_host, decoys=options.slot is not None or not wants_it_as_it_is)
    if not options.host and not nested and access.host.mode != "real":
        warn(describe_host(access.host))
    for warning in (*access.host.notes, *access.problems, *access.graphics_problems):
        warn(warning)
    if options.slot is not None and not access.decoys:
        raise UsageError("--slot places the real GPU among decoys, so it needs --host decoy")
    if options.slot is not None and options.slot >= len(access.host.gpus):
        raise UsageError(f"slot {options.slot} does not exist; this profile has 0 to {len(access.host.gpus) - 1}")
    return access


def _visible_under(mask: str, access: HostAccess) -> tuple[Uuid, ...]:
    host = access.host
    try:
        gpus = access.visible_under(mask, host.order)
    except UsageError as error:  # trying such a mask is one of the things that exec is for
        warn(str(error))
        gpus = access.ask_driver(mask, host.order)
    for uuid in gpus:
        if uuid not in host.allocation:
            raise UsageError(f"the mask {mask!r} names {host.label(uuid)}, which is outside your allocation")
    return gpus


def unmasked_launch(invocation: Invocation, access: HostAccess, slot: int | None) -> Launch:
    """Returns the launch that leaves the caller's own mask as it is."""
    host = access.host
    control = CellMaker(host, SuitePolicy(NAME, host.order), {}).control()
    if not access.decoys:
        return Launch(invocation, replace(control, id=NAME))
    if slot is None:
        cell = Cell(NAME, NAME, access.decoys.inherited_mask, host.allocation, {}, "", host.order)
        return Launch(invocation, cell, access.decoys.usual_slot)
    # With only a slot named, CUDA sees the real GPU there and no other.
    gpus = (host.gpus[slot].uuid,)
    mask = host.spell(gpus, "index", host.order) if gpus[0] in host.cuda[host.order] else ""
    return Launch(invocation, Cell(NAME, NAME, mask, gpus, {}, "", host.order), slot)


def _masked_launch(invocation: Invocation, access: HostAccess, typed_mask: str, slot: int | None) -> Launch:
    host = access.host
    mask = typed_mask if slot is None else access.in_slot_terms(typed_mask, slot)
    gpus = _visible_under(mask, access)
    if slot is not None and gpus != (host.gpus[slot].uuid,):
        cell = Cell(NAME, NAME, typed_mask, gpus, {}, "", host.order)
    else:
        cell = CellMaker(host, SuitePolicy(NAME, host.order), {}).as_typed(mask, gpus, "")
        slot = access.slot_for(gpus)
    return Launch(invocation, replace(cell, id=NAME), slot, leased=access.physical(gpus))


def _aligned(launch: Launch, launcher: Launcher) -> Launch:
    env = launch.invocation.env | aligned_to(0, egl_index_in(launcher.environment(launch), 0))
    put_first(env, "PYTHONPATH", SITE)  # only the command's own Python knows which MuJoCo it has
    return replace(launch, invocation=replace(launch.invocation, env=env))


def _typed_launch(options: ExecOptions, access: HostAccess, env: Environment) -> Launch:
    invocation = Invocation(options.command, env, Path.cwd())
    if options.mask is None:
        return unmasked_launch(invocation, access, options.slot)
    return _masked_launch(invocation, access, options.mask, options.slot)


def _with_fixes(options: ExecOptions, launch: Launch, launcher: Launcher) -> Launch:
    if options.confine:
        launch = replace(launch, cell=replace(launch.cell, confined=True), leased=frozenset())
    if options.align:
        launch = _aligned(launch, launcher)
    return launch


def _job_environment(options: ExecOptions) -> Environment:
    """Returns the environment of a confined command that we do not watch."""
    if options.host or options.mask is not None or options.slot is not None or options.align:
        access = _find_host(options)
        launcher = Launcher(access, Leases())
        launch = _typed_launch(options, access, access.environment)
        return launcher.environment(_with_fixes(options, launch, launcher))
    # The driver is not asked, since the job may be bound for another node or a container.
    env = dict(os.environ)
    confine(env)
    return env


def _run_watched(options: ExecOptions) -> int:
    cancellation = Cancellation()
    if options.cell:
        from gpu_matrix.commands.named_cell import launch_of_cell  # which imports every stage

        access, launch = launch_of_cell(options, options.cell, cancellation, warn)
    else:
        access = _find_host(options)
        env = dict(access.environment)
        follow_caller(env)
        launch = _typed_launch(options, access, env)
    leases = Leases()
    launcher = Launcher(access, leases)
    launch = _with_fixes(options, launch, launcher)

    leases.take_when_free(launch.leased, warn)
    if _is_nested(options) and options.slot is None:
        return launcher.start_unobserved(launch).wait_in_foreground()
    running = launcher.start(launch)
    code = running.process.wait_in_foreground()
    for line in describe_wrong_uses(access.host, launch.cell, running.observe())[:MOST_WARNINGS]:
        warn(line)
    return code


def main(options: ExecOptions) -> int:
    """Runs one command on our terminal, and returns its exit code."""
    if (options.config or options.only_tests) and not options.cell:
        raise UsageError("--config and --test go with --cell")
    if options.print_env:
        if options.command or options.cell or not options.confine:
            raise UsageError("--print-env goes with --confine, and takes no command or cell")
        print_shell_lines(_job_environment(options))
        return ExitCode.OK
    if not options.command and not options.cell:
        raise UsageError("give the command after --, as in: gpu-matrix exec -- python render.py")
    if options.confine and not options.host and not options.cell:
        become(options.command, _job_environment(options))
    return _run_watched(options)
