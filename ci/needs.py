"""Installs what the noxfile's sessions need besides Python packages: Debian's packages, and conda-forge's programs."""

import asyncio
import glob
import os
import platform
import shutil
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / ".nox" / "tools"

# Each Debian package, with the programs or files of which any one shows that it is there.
Packages = dict[str, list[str]]

FOR_TESTS: Packages = {
    "binutils": ["addr2line"],
    "chromium": ["chromium", "google-chrome"],
    "chromium-driver": ["chromedriver"],
    "cmake": ["ctest"],
    "g++": ["g++"],  # this and python3-dev build the packages that have no wheel for a new Python
    "git": ["git"],
    "libegl-dev": ["/usr/include/EGL/egl.h"],
    "libgl-dev": ["/usr/include/GL/glx.h"],
    "libglvnd-core-dev": ["/usr/include/glvnd/libeglabi.h"],
    "libgtest-dev": ["/usr/include/gtest/gtest.h"],
    "libjemalloc2": ["/usr/lib/*/libjemalloc.so.2", "/usr/lib*/libjemalloc.so.2"],
    "libvulkan-dev": ["/usr/include/vulkan/vulkan.h"],
    "make": ["make"],
    "python3-dev": [f"{sysconfig.get_path('include')}/Python.h"],
    "valgrind": ["valgrind"],
    "vulkan-tools": ["vulkaninfo"],
    "xvfb": ["Xvfb"],
}
FOR_EXHAUSTIVE: Packages = {
    "iproute2": ["ip", "/usr/sbin/ip"],
    "qemu-user": ["qemu-aarch64"],
}
if platform.machine() != "aarch64":
    FOR_EXHAUSTIVE["gcc-aarch64-linux-gnu"] = ["aarch64-linux-gnu-gcc"]
    FOR_EXHAUSTIVE["libc6-dev-arm64-cross"] = ["/usr/aarch64-linux-gnu/include/link.h"]
if os.geteuid() == 0:  # the Slurm tests need root
    FOR_EXHAUSTIVE["munge"] = ["/usr/sbin/munged"]
    FOR_EXHAUSTIVE["slurm-wlm"] = ["/usr/sbin/slurmctld"]

FROM_CONDA_FORGE = {
    "actionlint": "actionlint",
    "glibc-2.17": "sysroot_linux-64 2.17.*",
    "micromamba": "micromamba",
    "python3.8": "python 3.8.*",
    "python3.10": "python 3.10.*",
    "python3.15": "python 3.15.*",
}
"""Each is installed into the folder of its name in TOOLS."""


def _is_there(sign: str) -> bool:
    return bool(glob.glob(sign) if "/" in sign else shutil.which(sign))


def from_debian(packages: Packages) -> bool:
    """Installs those that are missing. Returns False, after saying what to run, if that needs a password."""
    missing = [name for name, signs in packages.items() if not any(map(_is_there, signs))]
    return not missing or subprocess.run([ROOT / "ci" / "packages", " ".join(missing)]).returncode == 0


def from_conda_forge(*names: str) -> None:
    """Installs those that are missing, and puts each that is a program's name on this process's PATH."""
    programs = TOOLS / "bin"
    programs.mkdir(parents=True, exist_ok=True)
    if missing := [name for name in names if not (TOOLS / name / "installed").exists()]:
        asyncio.run(_install(missing))
    for name in names:
        program = TOOLS / name / "bin" / name
        if program.exists():
            (programs / name).unlink(missing_ok=True)
            (programs / name).symlink_to(program)
    os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"


async def _install(names: list[str]) -> None:
    import rattler  # conda's own library, so that no conda program is needed

    gateway = rattler.Gateway()
    for name in names:
        specs = [FROM_CONDA_FORGE[name]]
        records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, TOOLS / name, show_progress=False)
        (TOOLS / name / "installed").touch()
