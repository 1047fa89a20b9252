"""Hosts and tests for suites that scripted.py plays."""

import random
from collections import defaultdict

from gpu_matrix.hosts.model import form_of, mask_numbers
from gpu_matrix.journal import events
from models import make_host

EIGHT = make_host(8, egl=[6, 7, 4, 5, 2, 3, 0, 1])
PAIR = make_host(2, egl=[1, 0])


def idle(turn):
    pass


def computes(turn):
    turn.compute()


def renders(turn):
    turn.render()


def red(turn):
    raise AssertionError


def crashes(turn):
    turn.crash()


def crashes_under_uuids(turn):
    if form_of(turn.unseen_mask) == "uuid":
        turn.crash()


def skips(turn):
    turn.skip()


def needs_four(turn):
    if turn.count < 4:
        turn.skip()


def launches_a_kernel(turn):
    turn.note(events.UnsupportedCall, call="cuLaunchKernel")
    raise AssertionError


def needs_the_private_table(turn):
    turn.note(events.UnsupportedCall, call="cuGetExportTable")
    raise AssertionError


def runs_a_static_program(turn):
    turn.note(events.UnwatchedProgram, path="./tool", why="static")


def coin(turn):
    assert random.Random(f"{turn.test} {turn.attempt}").random() > 0.3


def default_device(turn):
    turn.render(0)


def reads_gpu_0(turn):
    turn.read(0)


def parses_unseen(turn):
    assert form_of(turn.unseen_mask) != "uuid"


def sorts_the_mask(turn):
    numbers = mask_numbers(turn.mask) or []
    assert numbers == sorted(numbers)


def needs_two(turn):
    assert turn.count > 1


FAULTS = {
    default_device: "graphics-on-hidden-gpu",
    reads_gpu_0: "nvml-on-hidden-gpu",
    parses_unseen: "mask-dependent",
    sorts_the_mask: "mask-dependent",
    needs_two: "mask-dependent",
    crashes_under_uuids: "mask-dependent",
    red: "always-fails",
}


def counting(tests):
    """Returns the tests, and where each will note the masks that it came to its end under."""
    masks = defaultdict(list)

    def counted(name, behave):
        def run(turn):
            masks[name].append(turn.unseen_mask)
            behave(turn)

        return run

    return {name: counted(name, behave) for name, behave in tests.items()}, masks
