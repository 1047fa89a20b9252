"""Finds the functions and lines of native addresses with binutils' addr2line, while the cell's programs still exist."""

import contextlib
import functools
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from gpu_matrix.journal.events import Address
from gpu_matrix.others.libraries import PASSES_CALLS_ON, SYSTEM_FILE

MOST_SECONDS = 120
_UNKNOWN = "??"
_ADDRESS_LINE = re.compile(r"^0x[0-9a-f]+\n", re.MULTILINE)
_PLACE = re.compile(r"(?!\?\?)(.+):([1-9]\d*)(?: \(discriminator \d+\))?")


@dataclass(frozen=True, slots=True)
class NativeFrame:
    """A call in native code. It has a function if its file has symbols, and a line if that has debug information."""

    binary: str
    address: int
    function: str | None = None
    file: str | None = None
    line: int | None = None


def _frames_in(answer: str, binary: str, address: int) -> list[NativeFrame]:
    """An answer has two lines for the innermost function, and two for each that it was inlined into."""
    lines = answer.splitlines()
    frames = []
    for name, place in zip(lines[::2], lines[1::2], strict=False):
        function = None if name == _UNKNOWN else name
        if found := _PLACE.fullmatch(place):
            frames.append(NativeFrame(binary, address, function, os.path.normpath(found[1]), int(found[2])))
        else:
            frames.append(NativeFrame(binary, address, function))
    return frames


def _mend_files(binary: str, answers: list[list[NativeFrame]]) -> None:
    if answers:
        from gpu_matrix.journal.line_tables import default_files  # which is slow to import

        files = default_files(binary, [frames[0].address for frames in answers])
        for frames in answers:
            frames[0] = replace(frames[0], file=files.get(frames[0].address, frames[0].file))


@functools.cache
def _known_frames(binary: str, built_at: int) -> dict[int, list[NativeFrame]]:
    """Holds what has been found in one build of a file, since every cell has much the same addresses."""
    return {}


def _look_up(binary: str, addresses: set[int]) -> dict[int, list[NativeFrame]]:
    """Returns the frames at those of the addresses that can be found."""
    if SYSTEM_FILE.match(binary) or not os.path.isfile(binary):
        return {}
    known = _known_frames(binary, os.stat(binary).st_mtime_ns)
    if new := sorted(addresses - known.keys()):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):  # the address alone is then reported
            done = subprocess.run(
                ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", f"--exe={binary}"],
                input="\n".join(map(hex, new)) + "\n",
                env=os.environ | {"DEBUGINFOD_URLS": ""},
                capture_output=True,
                errors="replace",
                timeout=MOST_SECONDS,
            )
            for address, answer in zip(new, _ADDRESS_LINE.split(done.stdout)[1:], strict=False):
                known[address] = _frames_in(answer, binary, address)
        _mend_files(binary, [known[address] for address in new if known.get(address) and known[address][0].file])
    return known


def resolve(stacks: Collection[tuple[Address, ...]]) -> tuple[tuple[NativeFrame, ...], ...]:
    """Returns each stack's frames, without those of drivers and of other libraries that only pass a call on."""
    addresses: dict[str, set[int]] = defaultdict(set)
    for stack in stacks:
        for binary, address in stack:
            addresses[binary].add(address)
    found = {binary: _look_up(binary, each) for binary, each in addresses.items() if not PASSES_CALLS_ON.search(binary)}

    def frames_of(stack: tuple[Address, ...]) -> tuple[NativeFrame, ...]:
        frames = []
        for binary, address in stack:
            if binary in found:
                frames += found[binary].get(address) or [NativeFrame(binary, address)]
        return tuple(frames)

    return tuple(map(frames_of, stacks))
