"""A program that finds GPUs through the kernel driver's files is seen to, and no other is."""

import pytest

GPUS = "/proc/driver/nvidia/gpus"
ABSENT = "/dev/nvidia250"
CALLS = r"""
    #define _GNU_SOURCE
    #include <dirent.h>
    #include <errno.h>
    #include <fcntl.h>
    #include <glob.h>
    #include <stdio.h>
    #include <sys/stat.h>
    #include <unistd.h>
    int calls(int flags) {
        struct stat status;
        struct dirent **entries;
        glob_t found;
        int folder = open("/dev", O_RDONLY);
        int right = open("/dev/nvidia240", flags) < 0 && errno == ENOENT;
        right &= openat(folder, "nvidia241", flags) < 0 && errno == ENOENT;
        right &= !fopen("/dev//./nvidia242", "r") && errno == ENOENT;
        right &= stat("/tmp/../dev/nvidia243", &status) && lstat("/dev/nvidia244", &status);
        right &= fstatat(folder, "nvidia245", &status, 0) && access("/dev/nvidia246", F_OK);
        right &= !opendir("/dev/nvidia247") && scandir("/dev/nvidia248", &entries, NULL, NULL) < 0;
        right &= glob("/dev/nvidia249*", 0, NULL, &found) == GLOB_NOMATCH;
        char *volatile nowhere = NULL;
        right &= access(nowhere, F_OK) && errno == EFAULT && access(nowhere - 1, F_OK) && errno == EFAULT;
        return right;
    }
    int main(int count, char **arguments) { return !calls(count - 1); }
"""


def paths(seen):
    return [event["path"] for event in seen.events("driver-file")]


def paths_by_test(watcher, pieces):
    """Runs each piece as a test. A thread of its own keeps it from the frames that hold the others' text."""
    steps = [f"os.environ['GPU_MATRIX_TEST'] = {code!r}; pool.submit(run, {code!r}).result()" for code in pieces]
    setup = """
import contextlib, fnmatch, glob, re, subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
pool = ThreadPoolExecutor()
NODE = re.compile(r"^nvidia(\\d+)$")
def sh(line): subprocess.run(line, shell=True)
def run(code):
    with contextlib.suppress(FileNotFoundError): exec(code)
"""
    found = {}
    for event in watcher.python("\n".join([setup, *steps])).events("driver-file"):
        found.setdefault(event["test"], event["path"])
    return found


@pytest.mark.parametrize(
    "flags", [[], ["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64", "-fno-plt"], ["-fsanitize=address"]]
)
def test_each_family_of_calls_is_seen_and_keeps_its_result(project, watcher, this_system, flags):
    project.compile(CALLS, "calls", *flags)
    seen = watcher.run(*this_system.fixed_addresses, "./calls", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert paths(seen) == [*(f"/dev/nvidia{n}" for n in range(240, 249)), "/dev/nvidia249*"]
    assert [event["opened"] for event in seen.events("driver-file")] == [True] * 3 + [False] * 7
    assert not any(event["succeeded"] for event in seen.events("driver-file"))


def test_nvidias_own_code_may_use_its_files(project, watcher):
    libraries = ["libcuda.so.7", "libnvidia-glcore.so.1", "libEGL_nvidia.so.7", "libcudart.so.7", "libhwloc.so.15"]
    project.compile(CALLS, "libmine.so", "-shared", "-fPIC")
    for name in libraries:
        (project.folder / name).write_bytes((project.folder / "libmine.so").read_bytes())
    project.compile(CALLS, "nvidia-smi")
    calls = "for name in {}: assert ctypes.CDLL('./' + name).calls(0)"
    assert paths(watcher.python(calls.format(libraries))) == []
    assert paths(watcher.run("./nvidia-smi")) == []
    assert len(paths(watcher.python(calls.format(["libmine.so"])))) == 10


def test_pythons_and_shells_ways_are_seen(watcher):
    expected = {
        f"os.open('{ABSENT}', os.O_RDWR)": ABSENT,
        f"os.path.exists('{ABSENT}')": ABSENT,
        f"Path('{GPUS}/0/information').read_text()": f"{GPUS}/0/information",
        f"os.listdir('{GPUS}/')": GPUS,
        f"glob.glob('{GPUS}/*')": GPUS,
        f"list(Path('{GPUS}').glob('*'))": GPUS,
        "glob.glob('/dev/nvidia[0-9]*')": "/dev/nvidia*",
        "list(Path('/dev').glob('nvidia*'))": "/dev/nvidia*",
        "fnmatch.filter(os.listdir('/dev'), 'nvidia?')": "/dev/nvidia*",
        "[name for name in os.listdir('/dev') if name.startswith('nvidia')]": "/dev/nvidia*",
        "list(filter(NODE.match, os.listdir('/dev')))": "/dev/nvidia*",
        f"sh('cat {ABSENT}')": ABSENT,
        f"sh('ls {GPUS} | wc -l')": GPUS,
        "sh('cd /dev && test -e nvidia250')": ABSENT,
        "sh('echo /dev/nvidia*')": "/dev/nvidia*",
        "sh('find /dev -maxdepth 1 -name nvidia\\\\*')": "/dev/nvidia*",
    }
    assert paths_by_test(watcher, expected) == expected


def test_what_tells_nothing_of_the_gpus_is_not_recorded(watcher):
    pieces = [
        "os.path.exists('/dev/nvidiactl'), os.path.exists('/dev/nvidia-uvm'), glob.glob('/dev/nvidia-uvm*')",
        "os.path.isdir('/proc/driver/nvidia'), os.path.exists('/proc/driver/nvidia/params')",
        "open('/proc/driver/nvidia/version')",
        "os.path.exists('nvidia0'), os.path.exists('/tmp/dev/nvidia0')",
        "os.listdir('/dev'), glob.glob('/dev/tty*'), list(Path('/dev').glob('sd?'))",
        "sh('ls /dev; echo /dev/tty*; nvidia-smi -L')",
        "kit.compute(0), kit.free_memory(3), kit.render(5)",
    ]
    assert paths_by_test(watcher, pieces) == {}


@pytest.mark.parametrize("code", [f"os.path.exists('{ABSENT}')", "import glob; glob.glob('/dev/nvidia*')"])
def test_the_python_line_is_given(project, watcher, code):
    [stack] = watcher.python(code).events("stack")
    assert stack["frames"][-1] == [str(project.folder / "program.py"), 2]
