"""The Python line behind an event."""

from gpu_matrix.journal.events import CudaContext, MaskWrite, NvmlCall
from gpu_matrix.journal.observation import gather


def with_lines(watcher, kind):
    """Returns each event of this type with the line of program.py behind it."""
    evidence = gather(watcher.parsed)
    source = (watcher.project.folder / "program.py").read_text().splitlines()
    found = []
    for event in evidence.events:
        if not isinstance(event, kind):
            continue
        stack = () if event.stack is None else evidence.stacks[event.stack]
        frames = [evidence.frames[position] for position in stack]
        lines = [source[number - 1].strip() for file, number in frames if file.endswith("program.py")]
        found.append((event, lines[0] if lines else None))
    return found


def test_every_way_of_writing_the_mask_names_its_line_and_the_new_value(watcher):
    writes = {
        "os.environ['CUDA_VISIBLE_DEVICES'] = '1'": "1",
        "os.putenv('CUDA_VISIBLE_DEVICES', '2')": "2",
        "libc.putenv(b'CUDA_VISIBLE_DEVICES=3')": "3",
        "del os.environ['CUDA_VISIBLE_DEVICES']": None,
    }
    watcher.python("\n".join(["libc = ctypes.CDLL(None)", "os.environ['CUDA_VISIBLE_DEVICES_2'] = '0'", *writes]))
    assert {line: event.mask for event, line in with_lines(watcher, MaskWrite)} == writes


def test_each_thread_gets_its_own_line(watcher):
    source = """
        import threading
        def first():
            kit.free_memory(1)
        def second():
            kit.free_memory(2)
        def third():
            os.environ["CUDA_VISIBLE_DEVICES"] = "3"
        for target in (first, second, third):
            threading.Thread(target=target).start()
        kit.free_memory(0)
    """
    watcher.python(source)
    lines = sorted(line for _, line in with_lines(watcher, NvmlCall))
    assert lines == [f"kit.free_memory({index})" for index in range(3)]
    assert [line for _, line in with_lines(watcher, MaskWrite)] == ['os.environ["CUDA_VISIBLE_DEVICES"] = "3"']


def test_a_monitor_that_starts_a_thread_for_each_poll_is_recorded_once(watcher):
    source = """
        import threading
        for _ in range(20):
            thread = threading.Thread(target=kit.free_memory, args=[1])
            thread.start()
            thread.join()
    """
    assert watcher.python(source).gpus("nvml") == [1]


def test_the_gil_is_not_taken_inside_a_librarys_own_lock(project, watcher):
    """The main thread waits for the library's lock while it holds the GIL, so taking the GIL would hang."""
    library = """
        #include <pthread.h>
        #include <unistd.h>
        int cuDevicePrimaryCtxRetain(void **, int);
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        volatile int is_inside, is_waiting;
        void computes(void) {
            void *context;
            pthread_mutex_lock(&lock);
            is_inside = 1;
            while (!is_waiting) usleep(1000);
            cuDevicePrimaryCtxRetain(&context, 0);
            pthread_mutex_unlock(&lock);
        }
        void waits(void) {
            is_waiting = 1;
            pthread_mutex_lock(&lock);
        }
    """
    project.compile(library, "locks.so", "-shared", "-fPIC")
    source = """
        import signal, threading, time
        signal.alarm(30)
        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL).cuInit(0)
        library = ctypes.CDLL("./locks.so")
        threading.Thread(target=library.computes).start()
        while not ctypes.c_int.in_dll(library, "is_inside").value:
            time.sleep(0.001)
        ctypes.PyDLL("./locks.so").waits()
    """
    watcher.python(source)
    assert [line for _, line in with_lines(watcher, CudaContext)] == [None]


def test_a_stack_that_many_events_share_is_written_once(watcher):
    source = """
        for index in range(8):
            kit.free_memory(index)
    """
    stacks = watcher.python(source).events("stack")
    assert ["frames" in stack for stack in stacks] == [True] + [False] * 7
    assert [line for _, line in with_lines(watcher, NvmlCall)] == ["kit.free_memory(index)"] * 8


def test_a_child_with_another_mask_names_its_parents_line(watcher):
    starts = {
        "subprocess.run(['true'], env=dict(os.environ, CUDA_VISIBLE_DEVICES='0'))": "0",
        "subprocess.Popen('true', shell=True, env={b'CUDA_VISIBLE_DEVICES': b'1'}).wait()": "1",
        "subprocess.check_output(['/bin/true'], env={})": None,
    }
    unchanged = ["subprocess.run(['true'])", "subprocess.run(['true'], env=dict(os.environ))"]
    watcher.python("\n".join(["import subprocess", *unchanged, *starts]))
    writes = with_lines(watcher, MaskWrite)
    assert {line: event.mask for event, line in writes} == starts
    assert all(event.child not in (None, event.pid) for event, _ in writes)
