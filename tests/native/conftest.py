"""Runs a program under the witness on the simulated driver, with no gpu-matrix process around it."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from gpu_matrix.config.profile import load_profile
from gpu_matrix.hosts.layers.simulation import Simulation
from gpu_matrix.hosts.layers.witness import Witness
from gpu_matrix.launch.event_tail import EventTail
from gpu_matrix.launch.process import ProcessTree
from support import ROOT, exhaustive

PROFILE = "b300x8"
UUIDS = load_profile(PROFILE).uuids
ARM_COMPILER = "aarch64-linux-gnu-gcc"
PROGRAMS = Path(__file__).with_name("programs")


@dataclass
class Seen:
    code: int
    output: str
    lines: list[bytes]

    def events(self, kind):
        every = [json.loads(line) for line in self.lines]
        return [event for event in every if event["event"] == kind]

    def gpus(self, kind):
        """The number of the GPU in each event of this kind."""
        return [UUIDS.index(event["uuid"]) for event in self.events(kind)]


class Watcher:
    def __init__(self, project):
        self.project = project
        self.events_file = project.folder / "events"
        self.env = project.env | {"CUDA_VISIBLE_DEVICES": "5"}
        Simulation.of(PROFILE, load_profile(PROFILE)).apply(self.env)

    def run(self, *command, env=None, code=0):
        """Runs the command under the keeper. It must exit with `code`."""
        self.events_file.write_bytes(b"")
        variables = self.env | (env or {})
        Witness(str(self.events_file)).apply(variables)
        words = list(map(str, command))
        log = self.project.folder / "log"
        tail = EventTail(self.events_file)
        with log.open("wb") as output, self.events_file.open("rb") as events, closing(tail):
            with ProcessTree(words, variables, folder=self.project.folder, log=output.fileno()) as tree:
                seen = Seen(tree.wait(), log.read_text(errors="replace"), events.read().splitlines())
            self.parsed = [*tail.read_to_the_end(), *tail.gaps()]
        assert seen.code == code, seen.output
        return seen

    def python(self, source, **options):
        self.project.write("program.py", "import ctypes, os, kit\n" + textwrap.dedent(source).lstrip("\n"))
        return self.run(sys.executable, "program.py", **options)

    def unwatched(self, *command):
        return subprocess.run(command, env=self.env, cwd=self.project.folder, capture_output=True, text=True)


@dataclass
class System:
    """A processor and a glibc for which C can be built, and on which it can be watched."""

    watcher: Watcher
    compiler: list[str] = field(default_factory=lambda: ["cc"])
    launcher: list[str] = field(default_factory=list)

    # Before GCC 13, sanitizers fail at random on kernels with wide address randomisation.
    fixed_addresses = (shutil.which("setarch"), "--addr-no-randomize")

    def program(self, source, name, *flags):
        command = [*self.compiler, PROGRAMS / source, *flags, "-o", name]
        subprocess.run(command, cwd=self.watcher.project.folder, check=True)

    def library(self, source, name, *flags):
        self.program(source, name, "-shared", "-fPIC", *flags)

    def run(self, *command, **options):
        return self.watcher.run(*self.launcher, *command, **options)


@pytest.fixture
def watcher(project):
    return Watcher(project)


@pytest.fixture
def this_system(watcher):
    return System(watcher)


@pytest.fixture
def old_system(watcher):
    """The oldest glibc that the wheel claims."""
    root = next((ROOT / ".nox" / "tools" / "glibc-2.17").glob("*/sysroot"), None)
    if not root or platform.machine() != "x86_64":
        pytest.skip("needs glibc 2.17, which `ci/nox -s exhaustive` installs")
    libraries = root / "lib64"
    compiler = ["cc", f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{libraries}", "-no-pie"]
    return System(watcher, compiler, [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries])


@pytest.fixture(scope="session")
def arm_build(tmp_path_factory):
    """The witness and two stand-ins, compiled by GCC for aarch64."""
    if not shutil.which(ARM_COMPILER) or not shutil.which("qemu-aarch64"):
        pytest.skip("needs qemu-user and a cross-compiler, which `ci/nox -s exhaustive` installs")
    folder = tmp_path_factory.mktemp("aarch64")
    command = [sys.executable, ROOT / "hatch_build.py", folder, "witness", "simulated/cuda", "simulated/nvml"]
    subprocess.run(command, env=os.environ | {"CC": ARM_COMPILER}, check=True)
    return folder


@pytest.fixture
def arm_system(watcher, arm_build):
    libraries = Path("/usr/aarch64-linux-gnu/lib")
    emulator = ["qemu-aarch64", "-E", f"LD_AUDIT={arm_build / 'libgpu_matrix_witness.so'}"]
    loader = [libraries / "ld-linux-aarch64.so.1", "--library-path", f"{libraries}:{arm_build / 'simulated'}"]
    return System(watcher, [ARM_COMPILER], [*emulator, *loader])


ON_ARM = [pytest.mark.exhaustive, pytest.mark.xdist_group("aarch64")]  # one worker, so one build


@pytest.fixture(params=["this_system", exhaustive("old_system"), pytest.param("arm_system", marks=ON_ARM)])
def system(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def open_folder():
    """A folder that every user can read, unlike pytest's."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)
