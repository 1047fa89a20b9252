"""The one schema of events. A cell's processes append them to a file, one JSON object a line.

An event states a fact and decides nothing. Each class's `event` is its tag, in that file and in the journal.
Members that are unknown here are ignored, and a new member needs a default.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from gpu_matrix.vocabulary.terms import CudaOrdinal, GraphicsApi, TestOutcome, Uuid

Frame: TypeAlias = tuple[str, int]
"""A Python file and a line in it."""
Address: TypeAlias = tuple[str, int]
"""A program or shared library, and an address in its file."""


@dataclass(slots=True, kw_only=True)
class ProcessEvent:
    """What every event may say of the process that wrote it."""

    pid: int = 0
    program: str | None = None
    mask: str | None = None
    """The process's own mask at the time."""
    test: str | None = None
    """The running test. pytest's own variable adds the phase, as in `ID (call)`."""
    scope: str | None = None
    """`fixture:ID` or `import:ID`, while something that several tests share is being made."""
    main_thread: bool = False
    thread: int | None = None
    """The id of any other thread, if a `stack` event of that thread follows."""
    stack: int | None = None
    """The position of its Python stack in the observation. No writer sets this: it comes from a `stack` event."""
    addresses: tuple[Address, ...] | None = None
    """Its native callers, innermost first. In the journal, `native_stack` has taken their place."""
    native_stack: int | None = None
    """The position of those callers in the observation. No writer sets this."""


@dataclass(slots=True, kw_only=True)
class CudaStart(ProcessEvent):
    """A process called cuInit."""

    event: Literal["init"] = "init"
    result: int


@dataclass(slots=True, kw_only=True)
class CudaContext(ProcessEvent):
    """A process made or retained a CUDA context."""

    event: Literal["cuda"] = "cuda"
    uuid: Uuid
    ordinal: CudaOrdinal
    in_python_thread: bool = False


@dataclass(slots=True, kw_only=True)
class CudaWork(ProcessEvent):
    """A process that sees several GPUs launched on one, or allocated or wrote its memory. Each test says so once."""

    event: Literal["work"] = "work"
    uuid: Uuid
    ordinal: CudaOrdinal
    only_reads: bool = False
    """It only copied from that GPU or shared its memory, or the decoys cannot tell which GPU the caller chose."""
    has_other_context: bool = False
    closed: int = 0
    """Has a bit for each ordinal whose contexts the process had destroyed, released or reset by then."""


@dataclass(slots=True, kw_only=True)
class DeviceMismatch(ProcessEvent):
    """A call on one ordinal was given something of another, which CUDA forbids."""

    event: Literal["mismatch"] = "mismatch"
    uuid: Uuid
    ordinal: CudaOrdinal
    call: str
    given: Literal["memory", "stream", "event"]
    owner: CudaOrdinal
    kernel: str | None = None
    only_asks: bool = False
    """It asked whether the memory can be reached, and was told that it cannot."""


@dataclass(slots=True, kw_only=True)
class OrdinalGiven(ProcessEvent):
    """The `gpu_ordinal` fixture was set up. `scope` is its name among each test's fixtures."""

    event: Literal["ordinal"] = "ordinal"


@dataclass(slots=True, kw_only=True)
class GraphicsContext(ProcessEvent):
    """A process made an EGL context, made a GLX context current, or made a Vulkan device."""

    event: Literal["graphics"] = "graphics"
    api: GraphicsApi
    vendor: str | None = None
    uuid: Uuid | None = None
    """None if the driver did not say."""
    caller: str | None = None
    """The shared library that asked."""
    device: int | None = None
    """The handle of a Vulkan device."""
    serial: int | None = None
    """Tells apart Vulkan devices that had the same handle."""
    has_gpu_driver: int = 1
    """0 if Vulkan's loader had taken no driver for NVIDIA's GPUs, so that the process could not have chosen one."""


@dataclass(slots=True, kw_only=True)
class VulkanAllocation(ProcessEvent):
    """A process allocated memory on a Vulkan device."""

    event: Literal["allocation"] = "allocation"
    device: int
    serial: int | None = None


@dataclass(slots=True, kw_only=True)
class NvmlCall(ProcessEvent):
    """A process read or set a GPU's state through NVML."""

    event: Literal["nvml"] = "nvml"
    uuid: Uuid
    call: str | None = None
    """The function's name."""
    result: int = 0
    """What NVML returned."""
    field: int | None = None
    """What nvmlDeviceGetFieldValues was asked for. Each of its fields has an event."""


@dataclass(slots=True, kw_only=True)
class MaskWrite(ProcessEvent):
    """A process set or unset its own mask, or started a child with another. `mask` is the new value."""

    event: Literal["mask-write"] = "mask-write"
    child: int | None = None
    """The child's id, if the mask is a child's."""
    number: int | None = None
    """Tells apart a process's equal writes."""


@dataclass(slots=True, kw_only=True)
class MendedEnvironment(ProcessEvent):
    """A process started a program with variables of ours that it had not asked for."""

    event: Literal["mended"] = "mended"


@dataclass(slots=True, kw_only=True)
class UncheckedLibrary(ProcessEvent):
    """A process loaded a library that chooses GPUs in a way that is not watched."""

    event: Literal["loaded"] = "loaded"
    api: str
    """Its name in a sentence, such as OpenCL or NVENC."""


@dataclass(slots=True, kw_only=True)
class UnwatchedProgram(ProcessEvent):
    """A process started a program that the witness cannot enter."""

    event: Literal["unwatched"] = "unwatched"
    path: str
    why: Literal["static", "32-bit", "setuid", "container"]
    child: int | None = None
    """The new process's id, if that is not `pid`."""


@dataclass(slots=True, kw_only=True)
class DriverFileAccess(ProcessEvent):
    """Code other than the driver's used a file of the kernel driver that tells which GPUs there are."""

    event: Literal["driver-file"] = "driver-file"
    path: str
    """A file or folder, or a pattern such as `/dev/nvidia*`."""
    succeeded: bool = False
    opened: bool = False
    """The call was one that opens the file, as opposed to one that only tests or lists it."""


@dataclass(slots=True, kw_only=True)
class Touch(ProcessEvent):
    """A test or scope did something that a mask can affect."""

    event: Literal["touch"] = "touch"
    what: str | None = None
    """`mask`, `cuda`, `nvml`, `graphics`, `transport` (MPI, UCX or NCCL), `scheduler` (its variables that list
    a job's GPUs) or `environ` (the file in /proc)."""
    may_be_shared: bool = False
    """Other tests may be given the mask that was read."""


@dataclass(slots=True, kw_only=True)
class Note(ProcessEvent):
    """Something that the user should know, and that changes no verdict."""

    event: Literal["advice"] = "advice"
    text: str


@dataclass(slots=True, kw_only=True)
class PythonStack(ProcessEvent):
    """The Python frames behind a thread's events since its last stack, innermost first."""

    event: Literal["stack"] = "stack"
    frames: tuple[Frame, ...] | None = None
    """Left out if an earlier stack had the same digest."""
    digest: int | None = None


@dataclass(slots=True, kw_only=True)
class ListedProcess(ProcessEvent):
    """NVML listed one of the cell's processes as rendering on a GPU."""

    event: Literal["listed"] = "listed"
    uuid: Uuid


@dataclass(slots=True, kw_only=True)
class UnsupportedCall(ProcessEvent):
    """A stand-in was asked for something that it does not do."""

    event: Literal["unsupported"] = "unsupported"
    call: str


@dataclass(slots=True, kw_only=True)
class DecoyLimit(ProcessEvent):
    """A process did something for which decoy ordinals cannot stand in for real GPUs."""

    event: Literal["decoy-limit"] = "decoy-limit"
    limit: Literal["static-runtime", "nccl", "peer-access", "memory", "profiler", "call"]
    source: str
    """The library or the call."""


@dataclass(slots=True, kw_only=True)
class Gap(ProcessEvent):
    """Events were lost, or calls were not watched."""

    event: Literal["blind"] = "blind"
    reason: str
    """A clause that can follow "not everything could be checked:"."""


@dataclass(slots=True, kw_only=True)
class TestRunStart(ProcessEvent):
    """The suite's test runner started. One that a test starts writes nothing."""

    event: Literal["pytest"] = "pytest"
    runner: str = "pytest"
    launchers: tuple[int, ...] = ()
    """Its own process and those above it in the cell. Any of them may have been another program before an exec."""
    is_the_command: bool = True
    """False if a script or a tool started it, which may have more to do once the tests have passed."""
    lists_its_tests: bool = True
    """False if a test is known only once it starts."""
    can_select: bool = True
    """False if it cannot be told which tests to run."""


@dataclass(slots=True, kw_only=True)
class RunnerText(ProcessEvent):
    """CTest or GoogleTest wrote this of its tests. In the journal, the events that it stands for take its place."""

    event: Literal["runner-text"] = "runner-text"
    text: str
    ends_a_test: bool = False
    parent: int = 0
    """The id of the process that started the runner."""


@dataclass(slots=True, kw_only=True)
class CollectionProblem(ProcessEvent):
    """The file named in `test` was skipped, or could not be collected."""

    event: Literal["collected"] = "collected"
    outcome: TestOutcome
    message: str


@dataclass(slots=True, kw_only=True)
class TestsSelected(ProcessEvent):
    """The runner means to run these tests. A long list may come in several events."""

    event: Literal["selected"] = "selected"
    tests: tuple[str, ...]
    left_out: int = 0
    """How many more it would have run, but for gpu-matrix's selection."""
    found: tuple[str, ...] = ()
    """Those of the names given with --test that match some test."""


@dataclass(slots=True, kw_only=True)
class TestNeeds(ProcessEvent):
    """A test is marked as needing this many visible GPUs."""

    event: Literal["needs"] = "needs"
    gpus: int


@dataclass(slots=True, kw_only=True)
class TestStarted(ProcessEvent):
    """A test's set-up is about to run."""

    event: Literal["started"] = "started"


@dataclass(slots=True, kw_only=True)
class TestPhaseEnded(ProcessEvent):
    """A test passed, or one of its phases failed or was skipped."""

    event: Literal["outcome"] = "outcome"
    outcome: TestOutcome
    message: str | None = None
    raised_at: tuple[Frame, ...] | None = None
    """A failure's traceback, innermost first."""


@dataclass(slots=True, kw_only=True)
class TestFinished(ProcessEvent):
    """A test's teardown has run."""

    event: Literal["finished"] = "finished"
    facts: tuple[tuple[str, str], ...] = ()
    fixtures: tuple[str, ...] = ()
    """The scopes (`fixture:ID`) of the shared fixtures that it used."""
    seconds: float = 0


@dataclass(slots=True, kw_only=True)
class TestRunEnd(ProcessEvent):
    """The test runner finished its session, and means to exit with this code."""

    event: Literal["session-end"] = "session-end"
    code: int


Event: TypeAlias = Annotated[
    CudaStart
    | CudaContext
    | CudaWork
    | DeviceMismatch
    | OrdinalGiven
    | GraphicsContext
    | VulkanAllocation
    | NvmlCall
    | MaskWrite
    | MendedEnvironment
    | UncheckedLibrary
    | UnwatchedProgram
    | DriverFileAccess
    | Touch
    | Note
    | PythonStack
    | ListedProcess
    | UnsupportedCall
    | DecoyLimit
    | Gap
    | TestRunStart
    | RunnerText
    | CollectionProblem
    | TestsSelected
    | TestNeeds
    | TestStarted
    | TestPhaseEnded
    | TestFinished
    | TestRunEnd,
    Field(discriminator="event"),
]
OF_GAPS = (Gap, DecoyLimit, DriverFileAccess, UncheckedLibrary, UnsupportedCall, UnwatchedProgram)
"""The events that may mean that something went unchecked."""
