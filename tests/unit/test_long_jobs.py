"""However long a watched job runs, little is held of it, and nothing that matters is lost."""

import json
import os

from gpu_matrix.journal.events import CudaContext, Gap, NvmlCall, PythonStack
from gpu_matrix.launch import digest, event_tail
from gpu_matrix.launch.digest import Digest
from gpu_matrix.launch.event_tail import EventTail

NO_SUCH_PID = 1 << 23


def weigh(events):
    return {event.uuid: event.uuid == "wrong" for event in events if not isinstance(event, PythonStack)}


def line(pid):
    return json.dumps({"event": "nvml", "pid": pid, "uuid": "GPU-1"}) + "\n"


def test_the_file_stays_small_and_a_slow_writer_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(event_tail, "LARGEST_FILE_BYTES", 500)
    tail = EventTail(tmp_path / "events")
    pids = []
    for pid in range(200):
        with tail.path.open("a", buffering=1) as writer:
            writer.write(line(pid)[:9])
            writer.flush()
            pids += [event.pid for event in tail.read()]
            tail.keep_small()  # which may replace the file that the writer has open
            writer.write(line(pid)[9:])
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 600
    pids += [event.pid for event in tail.read()]
    assert pids == list(range(200))


def test_a_removed_file_is_a_blind_spot_and_is_made_again(tmp_path):
    tail = EventTail(tmp_path / "events")
    tail.path.unlink()
    tail.keep_small()
    assert [type(event) for event in tail.gaps()] == [Gap]
    assert tail.path.exists()


def test_processes_that_do_the_same_are_kept_once_and_counted():
    seen = Digest(weigh)
    for number in range(1000):
        seen.add([NvmlCall(pid=NO_SUCH_PID + number, uuid="wrong" if number == 900 else "right")])
        seen.put_away(still_writing=set())
    assert [event.uuid for event in seen.finish()] == ["right", "wrong"]
    assert seen.processes == {"right": 999, "wrong": 1}


def test_one_endless_process_is_bounded_and_still_known_to_compute(monkeypatch):
    monkeypatch.setattr(digest, "MOST_OF_A_PROCESS", 10)
    seen = Digest(weigh)
    computes = [
        CudaContext(pid=os.getpid(), uuid="right", ordinal=0, main_thread=True),
        PythonStack(pid=os.getpid(), frames=(("job.py", 3),)),
    ]
    seen.add(computes)
    for number in range(1000):
        seen.add([NvmlCall(pid=os.getpid(), uuid="right", test=str(number))])
        seen.put_away(still_writing=set())
    assert seen.events_of(os.getpid())[:2] == computes
    assert len(seen.finish()) <= 11
    assert seen.processes == {"right": 1}


def test_a_wrong_use_is_kept_when_there_is_no_room_for_more_right_ones(monkeypatch):
    monkeypatch.setattr(digest, "MOST_KEPT", 3)
    seen = Digest(weigh)
    seen.add(NvmlCall(pid=NO_SUCH_PID + n, uuid=uuid) for n, uuid in enumerate([*"abcde", "wrong"]))
    assert [event.uuid for event in seen.finish()] == [*"abc", "wrong"]
    assert seen.has_overflowed


def test_a_stack_keeps_its_frames_though_the_event_that_gave_them_is_dropped():
    held = Digest(weigh)
    held.add([PythonStack(pid=1, frames=(("job.py", 7),), digest=42), PythonStack(pid=1, digest=42)])
    assert [stack.frames for stack in held.events_of(1)] == [(("job.py", 7),)] * 2
