# /// script
# dependencies = ["nox>=2026.10.20", "py-rattler", "pyyaml"]
# ///

import json
import re
import shlex
import sys
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT / "src"))  # a user's noxfile finds gpu_matrix installed
sys.path.insert(0, str(ROOT / "ci"))

import needs  # noqa: E402
from gpu_matrix.nox import add_sessions  # noqa: E402

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"

GROUPS = nox.project.load_toml(ROOT / "pyproject.toml")
OLDEST_AND_NEWEST = ["3.10", "3.15"]
OLDEST_GLIBC = {"x86_64": "2.17", "aarch64": "2.28"}

add_sessions(install=["-e", ".[suites]"])


def install(session: nox.Session, group: str) -> None:
    session.env["PYTHONDONTWRITEBYTECODE"] = None  # the tests start Python thousands of times
    session.install("-e", ".[suites]", *nox.project.dependency_groups(GROUPS, group), env={"UV_COMPILE_BYTECODE": "1"})


def install_from_debian(session: nox.Session, packages: needs.Packages) -> None:
    if not needs.from_debian(packages):
        session.error("some system packages are missing")


def run_tests(session: nox.Session, marks: str, *arguments: str) -> None:
    install_from_debian(session, needs.FOR_TESTS)
    install(session, "test")
    session.run("pytest", "--numprocesses=auto", "--dist=loadgroup", "-m", marks, *arguments, interrupt_timeout=10)


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the everyday tests. They need no GPU."""
    run_tests(session, "not exhaustive", *session.posargs)


@nox.session(default=False)
def exhaustive(session: nox.Session) -> None:
    """Run the tests that `tests` leaves out: full crosses, installs, services and emulation."""
    install_from_debian(session, needs.FOR_TESTS | needs.FOR_EXHAUSTIVE)
    needs.from_conda_forge("glibc-2.17", "micromamba", "python3.8")
    run_tests(session, "exhaustive and not further_hosts", *session.posargs)


@nox.session(default=False)
def further_hosts(session: nox.Session) -> None:
    """Run the faults and their sound twins on five more hosts, for which .ci/run has no time."""
    run_tests(session, "further_hosts", *session.posargs)


@nox.session(default=False)
def pytorch(session: nox.Session) -> None:
    """Run a CUDA build of PyTorch on the simulated host. It needs no GPU, and 6 GB of disk."""
    session.env["PYTHONDONTWRITEBYTECODE"] = None
    session.install("-e", ".", *nox.project.dependency_groups(GROUPS, "pytorch"))
    session.run("pytest", "--numprocesses=auto", "--dist=worksteal", "tests/pytorch", *session.posargs)


@nox.session(default=False, python=False)
def pythons(session: nox.Session) -> None:
    """Install the Pythons that `versions` runs on."""
    needs.from_conda_forge(*(f"python{version}" for version in OLDEST_AND_NEWEST))


@nox.session(default=False, python=OLDEST_AND_NEWEST, requires=["pythons"])
def versions(session: nox.Session) -> None:
    """Run the unit tests and the shipped suites on the oldest and the newest Python."""
    run_tests(session, "not exhaustive", "-q", "tests/unit", "tests/integration/test_shipped_suites.py")


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Check the Python, the C and the workflows, without running them."""
    needs.from_conda_forge("actionlint")
    project = GROUPS["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["suites"]]
    session.install(*requirements, *nox.project.dependency_groups(GROUPS, "lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports", "--no-cache", env={"PYTHONPATH": "src"})
    c_files = [*ROOT.glob("native/**/*.[ch]"), *ROOT.glob("tests/**/*.[ch]")]
    session.run("clang-format", "--dry-run", "--Werror", *c_files, log=False)
    session.run("python", "hatch_build.py")  # with warnings as errors. The other sessions use this build
    workflows = sorted(ROOT.glob(".github/workflows/*.yml"))
    session.run("zizmor", "--offline", "--quiet", "action.yml", *workflows)
    session.run("actionlint", *workflows, external=True)


@nox.session(default=False)
def wheel(session: nox.Session) -> None:
    """Build a manylinux wheel for each processor into dist/. They install with no compiler."""
    session.install("auditwheel>=6.8", "build", "hatchling", "patchelf", "ziglang")
    for machine in session.posargs or OLDEST_GLIBC:
        build_wheel(session, machine)


def build_wheel(session: nox.Session, machine: str) -> None:
    """Compile with zig, which has the headers and symbol versions of every processor and glibc."""
    glibc = OLDEST_GLIBC[machine]
    tag = f"manylinux_{glibc.replace('.', '_')}_{machine}"
    zig = next(Path(session.bin).parent.glob("lib/python*/site-packages/ziglang/zig"))
    compiler = shlex.join([str(zig), "cc", "-target", f"{machine}-linux-gnu.{glibc}"])
    # By way of an sdist, so that this checkout's own libraries are left alone.
    session.run("python", "-m", "build", "--no-isolation", env={"CC": compiler, "GPU_MATRIX_WHEEL_PLATFORM": tag})
    built = max((ROOT / "dist").glob(f"*-{tag}.whl"), key=lambda path: path.stat().st_mtime)
    audit = json.loads(str(session.run("auditwheel", "show", "--json", built, silent=True, stderr=None)))
    needed = re.match(r"manylinux_2_(\d+)_", audit["overall_tag"])
    if not needed or int(needed[1]) > int(glibc.removeprefix("2.")):
        session.error(f"{built.name} is only fit for {audit['overall_tag']}")


@nox.session(default=False)
def libraries(session: nox.Session) -> None:
    """Reproduce the table in tests/libraries/README.md."""
    install(session, "test")
    session.run("pytest", "-rP", "tests/libraries/check_table.py", *session.posargs)


@nox.session(default=False)
def benchmark(session: nox.Session) -> None:
    """Time gpu-matrix against nox, tox and CTest."""
    install(session, "benchmark")
    session.run("python", "ci/benchmark.py", *session.posargs)


@nox.session(default=False)
def schema(session: nox.Session) -> None:
    """Write docs/matrix.schema.json from the models."""
    session.install("-e", ".")
    with (ROOT / "docs" / "matrix.schema.json").open("w") as file:
        session.run("python", "-m", "gpu_matrix.config.schema", stdout=file)
