"""Compiles everything under native/ into src/gpu_matrix/_built.

The parts need libc's headers only and none is a Python extension, so one wheel serves every Python.
CC and CFLAGS are honoured. GPU_MATRIX_WHEEL_PLATFORM sets the wheel's platform tag.

`python hatch_build.py [FOLDER [PART...]]` takes warnings as errors. CI does that.
A user's build does not, because a newer compiler may have warnings that ours lacks.
"""

import argparse
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE = Path(__file__).parent / "native"
BUILT = Path(__file__).parent / "src" / "gpu_matrix" / "_built"

COMMON_FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-fPIC", "-fvisibility=hidden"]
LIBRARY_FLAGS = ["-shared", "-Wl,-Bsymbolic", "-Wl,-z,defs"]


@dataclass(frozen=True)
class Part:
    """One library or program."""

    output: str
    """Its path under _built/."""
    folder: str
    """Its folder under native/. Every source file there is compiled."""
    shared: Sequence[str] = ()
    """The files and folders of native/shared that it uses too."""
    flags: Sequence[str] = ()
    has_libc: bool = True

    @property
    def sources(self) -> list[Path]:
        roots = [NATIVE / self.folder, *(NATIVE / "shared" / name for name in self.shared)]
        paths = [path for root in roots for path in [root, *sorted(root.rglob("*"))]]
        return [path for path in paths if path.suffix in (".c", ".S")]


def standin(folder: str, name: str, *shared: str) -> Part:
    """Describe a library of the simulated or the decoy host, as the first part of `folder` says."""
    host = folder.partition("/")[0]
    topology_variable = f'-DTOPOLOGY_VARIABLE="GPU_MATRIX_{host.upper()}"'
    flags = [*LIBRARY_FLAGS, topology_variable, f"-Wl,-soname,{name}", "-Wl,-z,nodelete", "-pthread", "-ldl"]
    return Part(f"{host}/{name}", folder, ["topology.c", *shared], flags)


def runtime(major: int) -> Part:
    """Describe the simulated libcudart of one major version of CUDA. Its symbols have that version, as NVIDIA's do."""
    name = f"libcudart.so.{major}"
    part = standin("simulated/runtime", name, "unsupported.c", "events")
    versions = NATIVE / part.folder / f"{name}.map"
    return replace(part, flags=[*part.flags, f"-DRUNTIME_VERSION={major}000", f"-Wl,--version-script={versions}"])


def nccl() -> Part:
    """Describe the simulated NCCL. It has a name of its own, because NVIDIA's is loaded behind it."""
    part = standin("simulated/nccl", "libnccl_simulated.so", "unsupported.c", "events")
    return replace(part, flags=[*part.flags, "-lm"])


def auditor(folder: str, name: str, *shared: str) -> Part:
    """Describe an LD_AUDIT library. It links no libc, which in its link namespace would be a second copy."""
    return Part(name, folder, ["no_libc.c", *shared], LIBRARY_FLAGS, has_libc=False)


PARTS = [
    Part("gpu-matrix-keeper", "keeper", ["events", "programs"]),
    auditor("witness", "libgpu_matrix_witness.so", "audit", "events", "programs"),
    Part("libgpu_matrix_confine.so", "confine/library", flags=[*LIBRARY_FLAGS, "-Wl,-z,nodelete", "-pthread", "-ldl"]),
    Part("libgpu_matrix_fallback.so", "confine/fallback", flags=[*LIBRARY_FLAGS, "-Wl,-z,nodelete", "-ldl"]),
    Part("gpu-matrix-lister", "confine/lister", flags=["-ldl"]),
    standin("simulated/cuda", "libcuda.so.1", "mask.c", "processes.c", "unsupported.c", "events"),
    runtime(12),
    runtime(13),
    nccl(),
    standin("simulated/nvml", "libnvidia-ml.so.1", "nvml", "processes.c", "unsupported.c", "events"),
    standin("simulated/egl", "libEGL_simulated.so", "egl", "processes.c", "unsupported.c", "events"),
    standin("simulated/vulkan", "libvulkan_simulated.so", "vulkan", "unsupported.c", "events"),
    standin("simulated/engines", "libgpu_matrix_engines.so", "unsupported.c", "events"),
    standin("decoy/nvml", "libnvidia-ml.so.1", "nvml", "processes.c", "unsupported.c", "events"),
    standin("decoy/egl", "libEGL_decoy.so", "egl", "processes.c", "unsupported.c", "events"),
    standin("decoy/vulkan", "libvulkan_decoy.so", "vulkan"),
    standin("decoy/cuda", "libgpu_matrix_decoy.so", "mask.c", "processes.c", "unsupported.c", "events"),
]


def find_compiler() -> list[str]:
    """Return the compiler's command, with the user's own flags."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    if not shutil.which(compiler[0]):
        raise SystemExit(
            f"gpu-matrix needs a C compiler to build, and {compiler[0]!r} was not found. "
            "On Debian or Ubuntu: apt-get install gcc libc6-dev"
        )
    return [*compiler, *shlex.split(os.environ.get("CFLAGS", ""))]


def accepts(compiler: Sequence[str], flag: str) -> bool:
    """Say whether the compiler knows the flag."""
    trial = [*compiler, flag, "-Werror", "-E", "-x", "c", os.devnull]
    return subprocess.run(trial, capture_output=True).returncode == 0


def flags_without_libc(compiler: Sequence[str]) -> list[str]:
    """Return the flags that keep this compiler from calling on libc or libgcc."""
    flags = ["-ffreestanding", "-fno-builtin", "-fno-stack-protector", "-U_FORTIFY_SOURCE"]
    # zig takes -nostdlib to mean no libc headers either, and leaves out a libc that is not used anyway.
    if "zig" not in Path(compiler[0]).name:
        flags.append("-nostdlib")
    # On aarch64, atomics are otherwise calls into libgcc, which asks libc what the processor can do.
    if accepts(compiler, "-mno-outline-atomics"):
        flags.append("-mno-outline-atomics")
    return flags


def write_call_lists(folder: Path) -> None:
    """Turn each NAME_calls.txt into a NAME_calls.h of CALL(name) lines."""
    for listing in NATIVE.rglob("*_calls.txt"):
        listed = re.sub(r"#.*", "", listing.read_text()).split()
        first_versions = [re.sub(r"_v\d$", "", name) for name in listed]
        lines = [f"CALL({name})\n" for name in sorted({*listed, *first_versions})]
        (folder / listing.name).with_suffix(".h").write_text("".join(lines))


def fingerprint(part: Part, command: Sequence[str]) -> str:
    """Return a digest of all that the part is built from."""
    included = [path for path in sorted(NATIVE.rglob("*.*")) if path.suffix != ".c"]
    contents = [path.read_bytes() for path in [Path(__file__), *part.sources, *included]]
    return hashlib.sha256(repr([command, platform.platform(), contents]).encode()).hexdigest()


def compile_part(part: Part, compiler: Sequence[str], folder: Path, scratch: Path, is_strict: bool) -> None:
    """Build the part into `folder`, unless it is there and up to date."""
    command = [*compiler, *COMMON_FLAGS, f"-I{NATIVE / 'shared'}", *map(str, part.sources), *part.flags]
    if not part.has_libc:
        command += flags_without_libc(compiler)
    flat_name = part.output.replace("/", "-")
    output = folder / part.output
    stamp = folder / f"{flat_name}.sha256"
    digest = fingerprint(part, command)
    strict_digest = f"{digest} with no warnings"  # such a build serves any caller
    if is_strict:
        command.append("-Werror")
        digest = strict_digest
    if output.exists() and stamp.exists() and stamp.read_text() in (digest, strict_digest):
        return
    # The file is renamed into place, since a run from this checkout may have the old one loaded.
    draft = scratch / flat_name
    subprocess.run([*command, f"-I{scratch}", "-o", str(draft)], check=True)
    output.parent.mkdir(exist_ok=True)
    draft.replace(output)
    stamp.write_text(digest)


def compile_all(
    folder: Path = BUILT, flags: Sequence[str] = ("-s",), parts: Sequence[Part] = PARTS, *, is_strict: bool = False
) -> None:
    """Build the parts side by side."""
    compiler = [*find_compiler(), *flags]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        write_call_lists(Path(scratch))
        jobs = [pool.submit(compile_part, part, compiler, folder, Path(scratch), is_strict) for part in parts]
        for job in jobs:
            job.result()


class NativeHook(BuildHookInterface[Any]):
    """Compiles the parts before a wheel is made, and tags it for the platform."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        compile_all()
        tag = os.environ.get("GPU_MATRIX_WHEEL_PLATFORM", f"linux_{platform.machine()}")
        build_data.update(pure_python=False, tag=f"py3-none-{tag}")


def main() -> None:
    """Build with warnings as errors: in place, or into a folder and with symbols."""
    folders = list(dict.fromkeys(part.folder for part in PARTS))
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="where the libraries go")
    parser.add_argument("parts", nargs="*", metavar="part", help=f"any of {', '.join(folders)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(folders):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    chosen = [part for part in PARTS if part.folder in (arguments.parts or folders)]
    if arguments.folder:
        compile_all(arguments.folder, ["-g"], chosen, is_strict=True)
    else:
        compile_all(is_strict=True)


if __name__ == "__main__":
    main()
