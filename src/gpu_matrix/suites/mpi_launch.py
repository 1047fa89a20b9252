"""Runs mpi_rank.py twice under the mpirun on PATH, and reads from Open MPI's own output which transport it chose.

Facts: transport; the CUDA ordinals on which each rank has a context; on a real GPU, bandwidth in GB/s.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpu_matrix.suites import transport
else:
    import transport

SETTINGS = {
    "OMPI_MCA_btl_base_verbose": "100",
    "OMPI_MCA_pml_base_verbose": "10",
    "UCX_PROTO_INFO": "y",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",  # CI containers
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
# With pml=ucx. Open MPI passes over UCX unless it has a fast network, and no network is needed here.
UCX_DEFAULTS = {
    "OMPI_MCA_opal_common_ucx_tls": "any",
    "OMPI_MCA_opal_common_ucx_devices": "any",
    "UCX_TLS": "self,sm,cuda_copy,cuda_ipc",
}
FAST_PATHS = ("smcuda", "ucx:cuda_ipc")


def _open_mpi() -> tuple[str, dict[str, str]]:
    """mpirun, and the defaults that suit its build."""
    mpirun, ompi_info = shutil.which("mpirun"), shutil.which("ompi_info")
    if not mpirun or not ompi_info:
        transport.give_up(
            "there is no Open MPI on PATH. Install conda-forge's openmpi, or a build made with --with-cuda."
        )
    asked = subprocess.run([ompi_info, "--parsable", "--all"], capture_output=True, text=True, errors="replace")
    if not (about := asked.stdout):
        transport.give_up(f"{ompi_info} does not work: {asked.stderr[-300:]}")
    transport.state("version", version := "".join(re.findall(r"^ompi:version:full:(.*)", about, re.MULTILINE)))
    if "mpi_built_with_cuda_support:value:true" not in about:
        transport.give_up(f"{mpirun} was built with no CUDA support. conda-forge's openmpi has it.")
    folders = [*re.findall(r"^path:libdir:(.*)", about, re.MULTILINE), Path(mpirun).resolve().parents[1] / "lib"]
    libraries = [library for folder in folders for library in sorted(Path(folder).glob("libmpi.so*"))]
    shared_memory = "vader" if version.startswith(("3.", "4.")) else "sm"
    library = {"MPI4PY_LIBMPI": str(libraries[0])} if libraries else {}
    return mpirun, {"OMPI_MCA_btl": f"self,{shared_memory},smcuda"} | library


def _loopback_only() -> list[str]:
    """mpirun listens on every interface whatever it is told, so it gets a network of its own where that is allowed."""
    script = (
        "import fcntl, os, socket, struct, sys; "
        "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1)); os.execvp(sys.argv[1], sys.argv[1:])"
    )
    for flags in (["--net"], ["--net", "--map-root-user"]):
        prefix = ["unshare", *flags, sys.executable, "-I", "-c", script]
        if shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    return []


def chosen_transport(output: str) -> str:
    if re.search(r"component ucx selected", output):
        return "ucx:cuda_ipc" if re.search(r"zero-copy.*cuda_ipc", output) else "ucx:staged"
    return ",".join(sorted(set(re.findall(r"Using (\w+) btl for send", output)) - {"self"}))


def main() -> int:
    mpirun, defaults = _open_mpi()
    env = UCX_DEFAULTS | defaults | dict(os.environ) | SETTINGS | transport.UCX_SETTINGS
    ranks = [
        "-n",
        "2",
        "--host",
        "localhost:2",
        "--oversubscribe",
        "--bind-to",
        "none",
        sys.executable,
        str(Path(__file__).with_name("mpi_rank.py")),
    ]
    # Inside a Slurm job, mpirun would start its ranks through srun.
    env = {name: value for name, value in env.items() if not name.startswith("SLURM_")}
    done = subprocess.run(
        [*_loopback_only(), mpirun, *ranks],
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    print(done.stdout)
    if done.returncode:
        print(*re.findall(r"^\w*Error: .*", done.stdout, re.MULTILINE)[:1])
        return 1
    used = chosen_transport(done.stdout)
    if not used:
        transport.give_up("Open MPI did not say which transport it used")
    transport.state("transport", used)
    if os.environ.get("STARTUP_ORDER", "context-first") == "context-first" and not set(used.split(",")) & set(
        FAST_PATHS
    ):
        transport.give_up(f"even with a context made first the transport is {used}, so there is no fast path to lose")
    return 0


if __name__ == "__main__":
    sys.exit(main())
