"""Real installs: as a tool, beside a project, at the lowest bounds, and from nothing to a flagged fault."""

import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from support import FAULTS, PYGLET_TEST, ROOT

pytestmark = [pytest.mark.exhaustive, pytest.mark.xdist_group("install")]

UV = find_uv_bin()
PYTHON_3_8 = ROOT / ".nox/tools/python3.8/bin/python3.8"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """This checkout as it stands, committed or not, in a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("pyproject.toml", "hatch_build.py", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for name in ("src", "native"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("_built", "__pycache__"))
    script = "git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm test"
    subprocess.run(script, shell=True, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """The URL of a wheel, built by way of an sdist."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([UV, "build", "-q", "--out-dir", folder, repository], check=True)
    return next(folder.glob("*.whl")).as_uri()


def install(project, *arguments):
    """Install into the project's own environment, which is first on PATH but not activated."""
    home = project.folder / ".venv"
    if not home.exists():
        subprocess.run([UV, "venv", "-q", "--python", sys.executable, home], check=True)
        project.env |= {"PATH": f"{home}/bin:/usr/bin:/bin", "PYTHONPATH": ""}
    done = project.shell(UV, "pip", "install", "--python", home, *arguments)
    assert done.code == 0, done.err


def installed(project):
    return set(project.shell(UV, "pip", "freeze", "--python", ".venv").out.splitlines())


@pytest.mark.parametrize("front_end", ["nox -s gpu-matrix", "tox -e gpu-matrix"])
def test_three_commands_lead_from_nothing_to_a_flagged_fault(project, repository, wheel, front_end):
    """nox's user installs from git, and tox's from a wheel."""
    source = wheel if "tox" in front_end else f"git+{repository.as_uri()}"
    project.write("tests/test_it.py", PYGLET_TEST)
    install(project, f"gpu-matrix[tox] @ {source}")
    assert project.shell("gpu-matrix", "init").code == 0
    done = project.shell(*front_end.split(), "--", "--host", "simulated:pair", "--suite", "tests")
    assert done.code == 1, done.err
    assert done.finding["kind"] == "graphics-on-hidden-gpu"
    assert done.finding["suite"] == "tests"
    assert done.finding["reproduce"].startswith(front_end)
    assert f"gpu-matrix @ {source}" in (project.folder / "noxfile.py").read_text()


def test_as_a_tool_it_needs_nothing_in_the_projects_environment_and_adds_nothing(project, wheel, tmp_path_factory):
    tools = tmp_path_factory.mktemp("tools")
    places = {"UV_TOOL_DIR": str(tools), "UV_TOOL_BIN_DIR": str(tools / "bin")}
    assert project.shell(UV, "tool", "install", "--python", sys.executable, wheel, env=places).code == 0
    install(project, "pytest")
    project.env["PATH"] += f":{tools}/bin"
    project.write(
        "test_it.py",
        """
        import ctypes, importlib.util, sys
        import gpu_matrix

        def test_the_environment_is_the_projects():
            assert sys.prefix.endswith(".venv")
            assert not any(map(importlib.util.find_spec, ["pydantic", "pyglet", "yaml", "nox"]))

        def test_the_fixes_are_there():
            assert gpu_matrix.align() == gpu_matrix.egl_index()

        def test_the_fixture_is_there(gl_context):
            assert ctypes.CDLL("libEGL.so.1").eglGetCurrentContext()
        """,
    )
    done = project.shell("gpu-matrix", "run", "--host", "simulated:pair", "--", "python", "-m", "pytest")
    assert done.code == 0, done.out
    assert done.contexts == [("graphics", 0)]

    shipped = project.shell("gpu-matrix", "run", "--host", "simulated:single")
    assert shipped.code == 0, shipped.out
    assert {cell["suite"] for cell in shipped.report["cells"]} == {"interop", "canary"}


def test_the_lowest_declared_versions_work(project, repository, wheel):
    """The shipped suites use pyglet, cuda-bindings and pytest, and the reports the rest."""
    lowest = ["--resolution=lowest-direct", "--only-binary=:all:", "-r", repository / "pyproject.toml", "--all-extras"]
    install(project, *lowest)
    install(project, "--no-deps", wheel)
    assert {"pyglet==2.0.0", "nox==2025.5.1", "tox==4.30.0", "cuda-bindings==12.8.0"} <= installed(project)
    record_size = "import ctypes, pynvml, submitit; print(ctypes.sizeof(pynvml.c_nvmlProcessInfo_t))"
    assert project.shell("python", "-c", record_size).out == "24\n"  # as in nvml.h
    project.write(
        "noxfile.py",
        f"""
        import nox, gpu_matrix.nox
        gpu_matrix.nox.add_sessions()
        @nox.session(python=False)
        def own(session): gpu_matrix.nox.run(session, "python", "{FAULTS}/default_device.py")
        """,
    )
    project.write("tox.ini", f"[tox]\nno_package = true\n[testenv]\ncommands = python {FAULTS}/default_device.py")
    project.write("test_it.py", "def test_it(gl_context): assert gl_context.context")
    project.matrix(
        "simulated:pair",
        interop={"shipped": "interop", "masks": ["0"]},
        fixture={"pytest": [], "masks": ["0"]},
        faulty={"command": ["python", str(FAULTS / "default_device.py")], "masks": ["0"]},
    )
    done = project.shell("nox", "-s", "gpu-matrix")
    assert done.statuses == ["passed"] * 3, done.out
    assert done.finding["suite"] == "faulty"
    report = project.shell("gpu-matrix", "exec", "--host", "simulated:single", "--", "nvidia-smi", "-q")
    assert "GSP Firmware Version" in report.out, report.err
    assert project.shell("tox", "-e", "gpu-matrix", "--", "--cell=faulty.index-0").code == 1
    options = {"GPU_MATRIX_OPTIONS": "--host simulated:pair --cell command.index-0"}
    assert "graphics-on-hidden-gpu" in project.shell("tox", "-e", "py-gpu-matrix", env=options).out
    assert "graphics-on-hidden-gpu" in project.shell("nox", "-s", "own", env=options).out
    typed = project.shell("gpu-matrix", "run", *options["GPU_MATRIX_OPTIONS"].split(), "--", "nox", "-s", "own")
    assert typed.kinds == ["graphics-on-hidden-gpu"]
    one_cell = {"GPU_MATRIX_OPTIONS": "--host simulated:pair --strategy control"}
    flagged = project.shell("pytest", "--gpu-matrix", "-p", "gpu_matrix.pytest_plugin", env=one_cell)
    assert (flagged.code, flagged.err) == (0, "")


@pytest.mark.parametrize("cuda", ["cuda-python==12.6.2.post1", "cuda-bindings==12.9.4"])
def test_it_leaves_what_the_project_has_installed_alone(project, wheel, cuda):
    """cuda-python 12.6 holds files that cuda-bindings would overwrite."""
    install(project, cuda, "pyglet==2.0.20", "nox==2025.5.1")
    before = installed(project)
    install(project, wheel)
    assert before <= installed(project)
    assert [line for line in installed(project) - before if line.startswith("cuda")] == []


@pytest.mark.parametrize("version", ["4.0.0", "4.28.4"])
def test_an_old_tox_starts_beside_it_and_runs_its_cells(project, wheel, version):
    install(project, wheel, f"tox=={version}")
    commands = f"printenv CUDA_VISIBLE_DEVICES\n  python {FAULTS}/default_device.py"
    project.write("tox.ini", f"[testenv]\nskip_install = true\nallowlist_externals = *\ncommands = {commands}")
    project.matrix("simulated:pair", s={"tox": [], "masks": ["0"], "follow_ups": 0})
    done = project.shell("gpu-matrix", "run")
    assert done.statuses == ["passed"], done.out
    assert "0" in done.log().splitlines()
    assert done.kinds == ["graphics-on-hidden-gpu"]


def test_tox_3_starts_beside_it_and_is_named_as_too_old(project, wheel):
    install(project, wheel, "tox==3.28.0")
    project.write("tox.ini", "[tox]\nenvlist = py\nskipsdist = true")
    assert project.shell("tox", "-l").out == "py\n"
    done = project.shell("gpu-matrix", "run", "--host", "simulated:single", "--", "tox")
    assert done.code == 3
    assert "tox 3.28.0 is too old" in done.out + done.err


@pytest.mark.parametrize(("version", "code"), [("2022.11.21", 3), ("2023.4.22", 3), ("2024.3.2", 0)])
def test_a_projects_old_nox_works_or_is_named_as_too_old(project, version, code):
    install(project, f"nox=={version}")
    project.write("noxfile.py", "import nox\n@nox.session(python=False)\ndef tests(session): session.run('true')")
    done = project.run_on("single", "--strategy=control", "--", "nox")
    assert done.code == code, done.out + done.err
    assert (f"nox {version} is too old" in done.out + done.err) == bool(code)


@pytest.mark.skipif(not PYTHON_3_8.exists(), reason="it needs the Python 3.8 that `ci/nox -s exhaustive` installs")
def test_tests_are_recorded_and_selected_in_python_3_8_with_pytest_6(project):
    project.write(
        "test_it.py", "import os\ndef test_idle(): pass\ndef test_reads(): int(os.getenv('CUDA_VISIBLE_DEVICES', 0))"
    )
    keys = {"python": str(PYTHON_3_8), "install": ["pytest==6.2.5"], "gpus": [1], "follow_ups": 1}
    project.matrix("simulated:single", s={"pytest": [], **keys})
    done = project.run()
    assert done.finding["tests"] == ["test_it.py::test_reads"]
    assert done.report["runs"][0]["left_out"] == {"s": 1}


def test_a_suite_can_name_its_python(project):
    project.program("print(sys.version_info[:2], sys.prefix)", masks=["0"], python="{}.{}".format(*sys.version_info))
    log = project.run().log()
    assert str(sys.version_info[:2]) in log
    assert sys.prefix not in log
    project.program("", masks=["0"], python="/absent/python")
    assert project.run().statuses == ["not-exercised"]
