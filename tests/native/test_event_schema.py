"""What the C writes is exactly what journal/events.py describes."""

import dataclasses
import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from gpu_matrix.journal.events import Event

LAVAPIPE = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"), None)
DRIVER_CALLS = """
    os.environ.update(GPU_MATRIX_TEST="test_it.py::test_one", GPU_MATRIX_SCOPE="fixture:gpu")
    kit.compute(0)
    kit.free_memory(3)
    kit.render(2)
    ctypes.CDLL("libcuda.so.1").cuLaunchKernel()
"""


def strictly_valid_kinds(seen):
    adapter = TypeAdapter(Event)
    kinds = set()
    for line in seen.lines:
        event = adapter.validate_json(line, strict=True)
        assert set(json.loads(line)) <= {field.name for field in dataclasses.fields(event)}
        kinds.add(event.event)
    return kinds


def test_events_have_only_the_members_and_types_of_the_schema(watcher, this_system):
    this_system.library("tiny_cuda.c", "libOpenCL.so.1")
    this_system.program("starts.c", "starts", "-static")
    others = """
    os.system("./starts nothing > /dev/null")
    os.path.exists("/dev/nvidia250")
    import threading
    threading.Thread(target=kit.free_memory, args=[4]).start()
    ctypes.CDLL("./libOpenCL.so.1")
    del os.environ["CUDA_VISIBLE_DEVICES"]
    """
    seen = watcher.python(DRIVER_CALLS + others, env={"GPU_MATRIX_LEARN": "1"})
    expected = {"init", "cuda", "nvml", "graphics", "stack", "unsupported", "touch", "loaded", "mask-write"}
    assert strictly_valid_kinds(seen) >= expected | {"unwatched", "driver-file"}


@pytest.mark.skipif(not LAVAPIPE, reason="needs Mesa's Vulkan drivers")
def test_vulkans_events_fit_the_schema_too(watcher):
    source = "import kit_vulkan as vk; vk.allocate(vk.device(vk.gpus(vk.instance())[0]))"
    seen = watcher.python(source, env={"VK_ICD_FILENAMES": str(LAVAPIPE)})
    assert strictly_valid_kinds(seen) >= {"graphics", "allocation"}


def test_the_witness_and_the_stand_ins_say_the_same_of_their_process(watcher):
    seen = watcher.python(DRIVER_CALLS)
    [context] = seen.events("cuda")
    [unsupported] = seen.events("unsupported")
    expected = {"mask": "5", "test": "test_it.py::test_one", "scope": "fixture:gpu", "main_thread": True}
    assert expected.items() <= context.items()
    assert expected.items() <= unsupported.items()
    assert unsupported["pid"] == context["pid"]


def test_any_text_of_any_length_arrives_whole(watcher):
    name = 'test_it.py::test["quoted" \\ \t \n \x01 é 😀]' + "x" * 300_000
    seen = watcher.python(f"os.environ['GPU_MATRIX_TEST'] = {name!r}; kit.compute(0)")
    assert [event["test"] for event in seen.events("cuda")] == [name]
