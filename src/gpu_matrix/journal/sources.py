"""What a stack says: whose line made a call, and through which rendering library."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpu_matrix.journal.events import Frame, ProcessEvent
from gpu_matrix.journal.native_frames import NativeFrame
from gpu_matrix.journal.observation import Observation
from gpu_matrix.journal.packages import top_level_of
from gpu_matrix.others.libraries import BINDINGS, LINKED_IN, SYSTEM_FILE, TEST_RUNNERS, VENDORED_BINDINGS
from gpu_matrix.others.renderers import BACK_ENDS, SELECTORS, VULKAN_LIBRARIES

_RENDERER = re.compile(rf".*/({'|'.join([*SELECTORS, *VULKAN_LIBRARIES])})/(?!tests?/|examples?/)")
_NOT_THE_USERS = re.compile(
    r"/(site|dist)-packages/|/lib(64)?/python\d[^/]*/|^<|/bin/py\.?test$|/gpu_matrix/(site|smi|fixes)/"
)


@dataclass(frozen=True, slots=True)
class Source:
    """Where a call came from."""

    site: str | None = None
    """The innermost line outside installed packages, relative to the cell's folder if it is inside."""
    renderer: str | None = None
    package: str | None = None
    """The innermost installed package, other than a binding, between that line and the driver."""
    package_site: str | None = None
    """Its line, or for native code with no line of the user's, its file and address."""
    function: str | None = None
    """The native function that has the site."""
    is_native: bool = False
    """Native code of the project's own has a part in it."""
    path: tuple[str, ...] = field(default=(), compare=False)
    """The site, and the lines of the user's Python that led to it."""


_UNKNOWN = Source()


def _source_of_frame(frame: Frame, observation: Observation) -> Source:
    file, line = frame
    match = _RENDERER.search(file)
    renderer = match[1] if match else None
    if top_level := top_level_of(file):
        folder, _, name = top_level.rpartition("/")
        package = name.removesuffix(".py")
        inner_path = file.removeprefix(f"{folder}/")
        is_binding = package in BINDINGS or not VENDORED_BINDINGS.isdisjoint(inner_path.removesuffix(".py").split("/"))
        if not is_binding and package not in TEST_RUNNERS:
            distribution = observation.evidence.distributions.get(top_level, package)
            return Source(None, renderer, package, f"{inner_path}:{line} in {distribution}")
    if renderer or _NOT_THE_USERS.search(file):
        return Source(renderer=renderer)
    return Source(site=f"{file.removeprefix(observation.folder + '/')}:{line}")


def _source_of_stack(frames: list[Source]) -> Source:
    site = None
    installed = Source()
    for frame in frames:
        if site := frame.site:
            break
        if not installed.package:
            installed = frame
    renderers = [frame.renderer for frame in frames if frame.renderer]
    # People know the library that they call, not its back end.
    renderers.sort(key=lambda renderer: renderer in BACK_ENDS)
    path = tuple(frame.site for frame in frames if frame.site)
    return Source(site, next(iter(renderers), None), installed.package, installed.package_site, path=path)


def _address_of(frame: NativeFrame) -> str:
    address = f"{os.path.basename(frame.binary)}+{frame.address:#x}"
    return f"{address} in {frame.function}" if frame.function else address


def _source_of_native_stack(stack: Sequence[NativeFrame], folder: str) -> Source:
    frames = [frame for frame in stack if not LINKED_IN.match(frame.function or "")]
    own = [frame for frame in frames if not SYSTEM_FILE.match(frame.binary)]
    if not own:
        return _UNKNOWN
    for frame in own:
        if frame.file and not SYSTEM_FILE.match(frame.file):
            site = f"{frame.file.removeprefix(folder + '/')}:{frame.line}"
            through = None if frames[0].file else _address_of(frames[0])
            return Source(site, package_site=through, function=frame.function, is_native=True)
    return Source(package_site=_address_of(own[0]), is_native=True)


class Sources:
    """The source of each of an observation's stacks."""

    def __init__(self, observation: Observation) -> None:
        evidence = observation.evidence
        frames = dict(enumerate(_source_of_frame(frame, observation) for frame in evidence.frames))
        self._python: dict[int | None, Source] = {
            position: _source_of_stack([frames[number] for number in stack if number in frames])
            for position, stack in enumerate(evidence.stacks)
        }
        self._native: dict[int | None, Source] = {
            position: _source_of_native_stack(stack, observation.folder)
            for position, stack in enumerate(evidence.native_stacks)
        }

    def of(self, event: ProcessEvent) -> Source:
        """Returns where an event came from."""
        return self._python.get(event.stack) or self._native.get(event.native_stack, _UNKNOWN)


def site_of_failure(traceback: Sequence[Frame], observation: Observation) -> str | None:
    """Returns the user's own line in a traceback whose innermost frame is first."""
    return _source_of_stack([_source_of_frame(frame, observation) for frame in traceback]).site
