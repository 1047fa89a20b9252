"""An event reaches the file whatever stands in its way, or the file says that one was lost."""

import os
import shutil
import subprocess

import pytest

from gpu_matrix.journal.events import Gap
from gpu_matrix.paths import built

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
NOBODY = 65534
NO_DESCRIPTORS = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))"


def blind_spots(watcher):
    return [event for event in watcher.parsed if isinstance(event, Gap)]


@pytest.mark.parametrize(
    "obstacle",
    [
        pytest.param(NO_DESCRIPTORS, id="descriptors"),
        pytest.param(
            "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); "
            "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))",
            id="file-size",
        ),
        pytest.param(f"os.setuid({NOBODY})", id="setuid", marks=needs_root),
        pytest.param("os.chroot('.')", id="chroot", marks=needs_root),
        pytest.param("os.link('events', 'kept'); os.remove('events')", id="removed"),
    ],
)
def test_an_event_that_cannot_be_written_arrives_when_the_cell_ends(watcher, obstacle):
    seen = watcher.python(f"kit.cuda_count(); kit.nvml_count(); {obstacle}; kit.compute(0); kit.free_memory(2)")
    assert seen.gpus("cuda") == [5]
    assert seen.gpus("nvml") == [2]


@needs_root
def test_a_program_that_another_user_runs_is_watched(project, watcher, this_system, open_folder):
    this_system.library("tiny_cuda.c", "libcuda.so.1", "-Wl,-soname,libcuda.so.1")
    source = "int cuDevicePrimaryCtxRetain(void *, int); int main(void) { return cuDevicePrimaryCtxRetain(0, 4); }"
    project.compile(source, "program", project.folder / "libcuda.so.1")
    for path in (project.folder / "program", project.folder / "libcuda.so.1", built("libgpu_matrix_witness.so")):
        shutil.copy(path, open_folder)
    source = f"""
        import subprocess
        os.environ.update(LD_LIBRARY_PATH="{open_folder}", LD_AUDIT="{open_folder}/libgpu_matrix_witness.so")
        os.environ["GPU_MATRIX_KEPT"] = ""  # these copies take the place of the originals
        subprocess.run("{open_folder}/program", user={NOBODY}, cwd="/", check=True)
    """
    assert [event["ordinal"] for event in watcher.python(source).events("cuda")] == [4]


@pytest.fixture
def small_disk(project):
    folder = project.folder / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "none", folder], capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    yield folder
    subprocess.run(["umount", folder], check=True)


FILLS_THE_DISK = """
    kit.cuda_count()
    os.system("cat /dev/zero >disk/filler 2>/dev/null")
    for n in range(60):  # the file's last page ends inside one of these
        os.environ["GPU_MATRIX_TEST"] = f"test_{n}"
        kit.compute(0)
"""


def test_a_disk_that_is_full_for_a_while_loses_nothing(watcher, small_disk):
    watcher.events_file = small_disk / "events"
    seen = watcher.python(FILLS_THE_DISK + "    os.remove('disk/filler')")
    assert [event["test"] for event in seen.events("cuda")] == [f"test_{n}" for n in range(60)]
    assert blind_spots(watcher) == []


def test_a_disk_that_stays_full_is_a_blind_spot(watcher, small_disk):
    watcher.events_file = small_disk / "events"
    watcher.python(FILLS_THE_DISK)
    assert len(blind_spots(watcher)) == 1


def test_more_events_than_can_wait_in_memory_are_a_blind_spot(watcher):
    source = f"""
        kit.cuda_count()
        {NO_DESCRIPTORS}
        for digit in "12345":
            os.environ["GPU_MATRIX_TEST"] = digit * 2**20
            kit.compute(0)
    """
    watcher.python(source)
    assert len(blind_spots(watcher)) == 1


def test_without_shared_memory_a_lost_event_is_a_blind_spot(project, watcher):
    project.write("lost.py", f"import kit; {NO_DESCRIPTORS}; kit.compute(0)")
    seen = watcher.run("env", "GPU_MATRIX_SPILL=2147483647", "python", "lost.py")
    assert seen.events("cuda") == []
    assert len(blind_spots(watcher)) == 1


def test_many_distinct_polls_are_each_recorded_once(watcher):
    source = """
        for _ in range(2):
            for n in range(400):
                os.environ["GPU_MATRIX_TEST"] = f"test_{n}"
                for index in range(8):
                    kit.free_memory(index)
    """
    assert len(watcher.python(source).events("nvml")) == 400 * 8


def test_waiting_events_go_to_the_file_that_has_replaced_the_first(watcher):
    watcher.python(f"open('new', 'w').close(); os.replace('new', 'events'); {NO_DESCRIPTORS}; kit.compute(0)")
    assert [event.event for event in watcher.parsed].count("cuda") == 1
