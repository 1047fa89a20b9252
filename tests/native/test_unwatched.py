"""A program that the witness cannot enter is named, and no other is."""

import os
import platform
import shutil
import struct
import sys
from pathlib import Path

import pytest

IDLE = "int main(void) { return 0; }"
PRINTS_SECURE_MODE = '#include <stdio.h>\n#include <sys/auxv.h>\nint main() { printf("%lu", getauxval(AT_SECURE)); }'
NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def named(seen):
    return [(Path(event["path"]).name, event["why"]) for event in seen.events("unwatched")]


def script(project, name, text):
    project.write(name, text).chmod(0o755)


@pytest.fixture
def tools(project, watcher):
    """A folder on PATH, after one that does not exist."""
    folder = project.folder / "tools"
    folder.mkdir()
    watcher.env["PATH"] = f"{project.folder}/absent:{folder}:{watcher.env['PATH']}"
    return folder


def test_every_way_to_start_a_static_program_names_it(project, watcher, this_system, tools):
    this_system.program("starts.c", "starts")
    project.compile(IDLE, "tools/sealed", "-static")
    by_path = ["execv", "execve", "execl", "execle", "fexecve", "execveat", "posix_spawn"]
    by_search = ["execvp", "execvpe", "execlp", "posix_spawnp", "system", "popen"]
    for function in by_path + by_search:
        program = "tools/sealed" if function in by_path else "sealed"
        seen = watcher.run("./starts", function, program, env={"GPU_MATRIX_TEST": "one"})
        assert named(seen) == [("sealed", "static")], function
        [event] = seen.events("unwatched")
        assert event["test"] == "one"
        assert event.get("child") == (int(seen.output) if "spawn" in function else None)


def test_a_cells_own_command_is_named(project, watcher, tools):
    project.compile(
        '#include <stdio.h>\nint getpid(); int main() { printf("%d", getpid()); }', "tools/pie", "-static-pie"
    )
    seen = watcher.run("pie")
    assert named(seen) == [("pie", "static")]
    assert seen.events("unwatched")[0]["child"] == int(seen.output)


def test_a_script_is_as_its_interpreter_is(project, watcher):
    project.compile(IDLE, "sealed", "-static")
    script(project, "inner", f"#! {project.folder}/sealed -x\n")
    script(project, "outer", f"#!{project.folder}/inner\n")
    script(project, "plain", "#!/bin/sh\n")
    assert named(watcher.run("sh", "-c", "./plain && ./outer")) == [("sealed", "static")]


def test_the_test_is_known_though_the_environment_was_emptied(project, watcher):
    project.compile(IDLE, "sealed", "-static")
    seen = watcher.run("env", "-i", "./sealed", env={"GPU_MATRIX_TEST": "one", "GPU_MATRIX_SCOPE": "fixture:f"})
    assert [(event["test"], event["scope"]) for event in seen.events("unwatched")] == [("one", "fixture:f")]


def test_a_start_that_fails_names_nothing(project, watcher):
    project.compile(IDLE, "forbidden", "-static")
    whole = (project.folder / "forbidden").read_bytes()
    (project.folder / "forbidden").chmod(0o644)
    script(project, "orphan", f"#!{project.folder}/forbidden\n")
    script(project, "endless", f"#!{project.folder}/endless\n")
    for name, content in {"cut": whole[:80], "foreign": whole[:18] + b"\x2b\0" + whole[20:]}.items():
        (project.folder / name).write_bytes(content)
        (project.folder / name).chmod(0o755)
    seen = watcher.python("""
        for name in ["./absent", "./forbidden", "./orphan", "./endless", "./cut", "./foreign", ".", "./docker"]:
            for start in (os.execve, os.posix_spawn):
                try:
                    start(name, [name, "run"], os.environ)
                except OSError:
                    print("failed")
    """)
    assert seen.output.count("failed") == 16
    assert named(seen) == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is in x86's assembly")
def test_a_32_bit_program_is_named_if_it_has_its_loader(project, watcher):
    exits = '__asm__(".globl _start; _start: mov $1, %eax; xor %ebx, %ebx; int $0x80");'
    project.compile(exits, "narrow", "-m32", "-nostdlib", "-static")
    project.compile(exits, "stranded", "-m32", "-nostdlib", "-pie", "-Wl,--dynamic-linker=/absent/ld.so")
    assert named(watcher.run("sh", "-c", "./stranded; ./narrow; true")) == [("narrow", "32-bit")]


@as_root
@pytest.mark.parametrize(
    ("owner", "group", "mode"), [(0, 0, 0o6755), (NOBODY, 0, 0o4755), (0, NOBODY, 0o2755), (NOBODY, NOBODY, 0o755)]
)
@pytest.mark.parametrize("launcher", [[], ["setpriv", "--no-new-privs"]])
def test_a_setuid_program_is_named_just_when_its_loader_is_in_secure_mode(
    project, watcher, launcher, owner, group, mode
):
    project.compile(PRINTS_SECURE_MODE, "privileged")
    os.chown(project.folder / "privileged", owner, group)
    (project.folder / "privileged").chmod(mode)
    seen = watcher.run(*launcher, "./privileged")
    assert named(seen) == [("privileged", "setuid")] * int(seen.output)


@as_root
@pytest.mark.parametrize("user", [0, NOBODY])
def test_a_program_with_capabilities_is_named_unless_root_runs_it(project, watcher, open_folder, user):
    program = open_folder / "capable"
    project.compile(PRINTS_SECURE_MODE, program)
    revision_2_and_effective, cap_kill = 0x02000001, 1 << 5
    try:
        os.setxattr(program, "security.capability", struct.pack("<5I", revision_2_and_effective, cap_kill, 0, 0, 0))
    except OSError:
        pytest.skip("needs a file system that holds capabilities")
    seen = watcher.run("setpriv", f"--reuid={user}", program)
    assert named(seen) == [("capable", "setuid")] * int(seen.output)


def test_a_container_tool_is_named_only_when_it_runs_something(project, watcher, tools):
    runs = [
        "docker run --rm image",
        "docker --context far -D container exec name true",
        "docker compose -f other.yaml up -d",
        "docker-compose --file=other.yaml run job",
        "podman start name",
        "apptainer --silent exec --nv image.sif true",
        "singularity instance start image.sif name",
        "enroot start name",
        "ch-run image -- true",
    ]
    asks = ["docker", "docker --version", "docker run --help", "docker logs run", "docker compose ps", "ch-run --help"]
    project.compile(IDLE, "tools/docker", "-static")
    for name in {line.split()[0] for line in runs} - {"docker"}:
        script(project, f"tools/{name}", "#!/bin/sh\n")
    seen = watcher.run("sh", "-ec", "\n".join(f"GPU_MATRIX_TEST='{line}' env {line}" for line in runs + asks))
    assert [(event["test"], event["why"]) for event in seen.events("unwatched")] == [
        (line, "container") for line in runs
    ]


def test_the_tools_that_ordinary_suites_start_are_not_named(project, watcher, tools):
    project.compile(IDLE, "tools/ruff", "-static")
    shutil.copy(tools / "ruff", tools / "ffmpeg-linux-x86_64-v7.0.2")
    seen = watcher.python(f"""
        import ctypes.util, platform, uuid
        assert ctypes.util.find_library("c")
        ctypes.util.find_library("absent"), platform.platform(), platform.processor(), uuid.getnode()
        assert os.system("ldd {sys.executable}; ldd tools/ruff; ruff && ffmpeg-linux-x86_64-v7.0.2") == 0
    """)
    assert named(seen) == []
