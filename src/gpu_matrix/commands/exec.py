"""`gpu-matrix exec`."""

import contextlib
import os
import shlex
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from gpu_matrix.errors import ExitCode, UsageError
from gpu_matrix.fixes.alignment import aligned_to, egl_index_in, realign_in_confinement
from gpu_matrix.hosts.access import HostAccess
from gpu_matrix.hosts.discovery import discover
from gpu_matrix.hosts.layers.confinement import Confinement, confine
from gpu_matrix.hosts.lease import Leases
from gpu_matrix.journal.observation import Ending, Observation, gather
from gpu_matrix.judge.single import describe_wrong_uses
from gpu_matrix.launch.event_tail import EventTail
from gpu_matrix.launch.foreground import ForegroundProcess, become, end_as
from gpu_matrix.launch.launcher import Invocation, Launch
from gpu_matrix.options import ExecOptions
from gpu_matrix.paths import SITE, put_first
from gpu_matrix.plan.cell import Cell, CellMaker, SuitePolicy
from gpu_matrix.prepare.environments import follow_caller
from gpu_matrix.prepare.front_ends import in_a_cell
from gpu_matrix.report.terminal import say
from gpu_matrix.report.text import describe_host
from gpu_matrix.site.variables import EVENTS
from gpu_matrix.vocabulary.terms import Environment, Uuid

NAME = "exec"
MOST_WARNINGS = 10


def warn(message: str) -> None:
    """Says something of ours without disturbing the command's output."""
    say(f"gpu-matrix: {message}", "yellow", error=True)


def _is_nested(options: ExecOptions) -> bool:
    """An outer gpu-matrix is watching, and keeps the events. Only an outer `exec` gives way to another host or cell."""
    if not os.environ.get(EVENTS):
        return False
    return in_a_cell() or (not options.cell and options.slot is None and options.host in (None, "auto", "real"))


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
        return Launch(invocation, replace(control, id=NAME), access)
    if slot is None:
        cell = Cell(NAME, NAME, access.decoys.inherited_mask, host.allocation, {}, "", host.order)
        return Launch(invocation, cell, access, access.decoys.usual_slot)
    # With only a slot named, CUDA sees the real GPU there and no other.
    gpus = (host.gpus[slot].uuid,)
    mask = host.spell(gpus, "index", host.order) if gpus[0] in host.cuda[host.order] else ""
    return Launch(invocation, Cell(NAME, NAME, mask, gpus, {}, "", host.order), access, slot)


def _masked_launch(invocation: Invocation, access: HostAccess, typed_mask: str, slot: int | None) -> Launch:
    host = access.host
    mask = typed_mask if slot is None else access.in_slot_terms(typed_mask, slot)
    gpus = _visible_under(mask, access)
    if slot is not None and gpus != (host.gpus[slot].uuid,):
        cell = Cell(NAME, NAME, typed_mask, gpus, {}, "", host.order)
    else:
        cell = CellMaker(host, SuitePolicy(NAME, host.order), {}).as_typed(mask, gpus, "")
        slot = access.slot_for(gpus)
    return Launch(invocation, replace(cell, id=NAME), access, slot, leased=access.physical(gpus))


def _aligned(launch: Launch) -> Launch:
    env = launch.invocation.env | aligned_to(0, egl_index_in(launch.environment(), 0))
    put_first(env, "PYTHONPATH", SITE)  # only the command's own Python knows which MuJoCo it has
    return replace(launch, invocation=replace(launch.invocation, env=env))


def _typed_launch(options: ExecOptions, access: HostAccess, env: Environment) -> Launch:
    invocation = Invocation(options.command, env, Path.cwd())
    if options.mask is None:
        return unmasked_launch(invocation, access, options.slot)
    return _masked_launch(invocation, access, options.mask, options.slot)


def _with_fixes(options: ExecOptions, launch: Launch) -> Launch:
    if options.confine:
        realign_in_confinement(launch.invocation.env)
        launch = replace(launch, cell=replace(launch.cell, confined=True), leased=frozenset())
    if options.align:
        launch = _aligned(launch)
    return launch


def _confined_environment(options: ExecOptions) -> Environment:
    """Returns the environment of a confined command that we do not watch."""
    if options.host or options.mask is not None or options.slot is not None or options.align:
        access = _find_host(options)
        return _with_fixes(options, _typed_launch(options, access, access.environment)).environment()
    # The driver is not asked, since the job may be bound for another node or a container.
    env = dict(os.environ)
    confine(env)
    realign_in_confinement(env)
    return env


def _print_shell_lines(env: Environment) -> None:
    """Prints the POSIX shell lines that turn our own environment, confined or not, into `env`."""
    own = dict(os.environ)
    Confinement.remove(own)
    lines = [f"unset {name}\n" for name in own if name not in env]
    lines += [f"export {name}={shlex.quote(value)}\n" for name, value in env.items() if value != own.get(name)]
    sys.stdout.buffer.write(os.fsencode("".join(lines)))


def _only_aligns(options: ExecOptions, access: HostAccess) -> bool:
    """The command is a production job, on the machine as it is."""
    return options.align and not options.host and not options.cell and access.host.mode == "real"


def _find_launch(options: ExecOptions) -> Launch:
    if options.cell:
        from gpu_matrix.commands.named_cell import launch_of_cell  # which imports every stage

        return launch_of_cell(options, options.cell, warn)
    access = _find_host(options)
    env = dict(access.environment)
    if not _only_aligns(options, access):
        follow_caller(env)
    return _typed_launch(options, access, env)


def _run_as_child(launch: Launch, *, is_watched: bool, is_a_cell: bool) -> int:
    """Runs the command, and warns of its wrong uses. Returns its exit code, or minus the signal that ended it."""
    started = time.monotonic()
    folder = os.getcwd()
    with tempfile.TemporaryDirectory(prefix="gpu-matrix-", ignore_cleanup_errors=True) as scratch:
        tail = EventTail(Path(scratch, "events"))
        if is_a_cell:
            launch = launch.with_files_in(Path(scratch))
        env = launch.environment(tail.path if is_watched else None)
        code = ForegroundProcess(launch.invocation.command, env, dies_with_us=True).wait()
        evidence = gather(tail.read_to_the_end())
    if is_watched:
        seconds = time.monotonic() - started
        seen = Observation(launch.cell.id, seconds, Ending(code), evidence, folder=folder, real_slot=launch.real_slot)
        with contextlib.suppress(OSError):  # a closed stderr must not change the exit status
            for line in describe_wrong_uses(launch.access.host, launch.cell, seen)[:MOST_WARNINGS]:
                warn(line)
    return code


def _run(options: ExecOptions) -> NoReturn:
    launch = _with_fixes(options, _find_launch(options))
    leases = Leases(private=launch.access.is_private)
    leases.take_when_free(launch.leased, warn)
    if options.cell:
        os.chdir(launch.invocation.folder)
    is_watched = not _is_nested(options) and not _only_aligns(options, launch.access)
    if is_watched or leases.descriptors(launch.leased) or options.only_tests:
        end_as(_run_as_child(launch, is_watched=is_watched, is_a_cell=bool(options.cell)))
    become(launch.invocation.command, launch.environment())


def main(options: ExecOptions) -> int:
    """Runs one command on our terminal, and ends as it does."""
    if (options.config or options.only_tests) and not options.cell:
        raise UsageError("--config and --test go with --cell")
    if options.print_env:
        if options.command or options.cell or not options.confine:
            raise UsageError("--print-env goes with --confine, and takes no command or cell")
        _print_shell_lines(_confined_environment(options))
        return ExitCode.OK
    if not options.command and not options.cell:
        raise UsageError("give the command after --, as in: gpu-matrix exec -- python render.py")
    if options.confine and not options.host and not options.cell:
        become(options.command, _confined_environment(options))
    _run(options)
