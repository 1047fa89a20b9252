"""Vulkan's list on each kind of host."""

import pytest

from gpu_matrix.config.profile import BUILT_IN, load_profile
from gpu_matrix.errors import UsageError
from support import FAULTS, ROOT, exhaustive

PRINT_LIST = """
    import gpu_matrix, kit, kit_vulkan as vk
    gpus = kit.nvml_uuids()
    print([gpus.index(uuid) if uuid in gpus else None for uuid in vk.uuids()], gpu_matrix.vulkan_index(0))
"""


def indices(host):
    return [gpu["vulkan_index"] for gpu in host["gpus"]]


def test_discovery_joins_the_list_and_a_saved_host_replays_it(project):
    project.write("odd.yaml", "gpus: 3\nvulkan: [2, software, 0, 2]")
    original = project.json("devices", "--host", "simulated:odd.yaml", "--save", "saved.yaml")
    assert indices(original) == [2, None, 0]
    assert load_profile(str(project.folder / "saved.yaml")).vulkan_list == [2, None, 0, 2]


@pytest.mark.parametrize(
    ("host", "inside"), [exhaustive("simulated:software-first", None), ("decoy:software-first", "simulated:single")]
)
def test_a_program_sees_the_profiles_order_and_vulkan_index_finds_its_gpu(project, host, inside):
    done = project.python(PRINT_LIST, "--host", host, "--mask", "1", inside=inside)
    assert done.out == "[0, None, 1] 2\n", done.err


def test_each_entry_is_a_group_of_its_own(project):
    code = """
        import lists
        assert lists.vulkan_groups() == [[uuid] for uuid in lists.vulkan()]
        print(len(lists.vulkan()))
    """
    done = project.python(code, "--host", "simulated:pair", env={"PYTHONPATH": f"{FAULTS}:{ROOT / 'tests' / 'fixes'}"})
    assert done.out == "3\n", done.err


@pytest.mark.parametrize(
    "source", [None, exhaustive("int vkCreateInstance(void) { __builtin_trap(); }")], ids=["does not load", "crashes"]
)
def test_a_machine_whose_vulkan_is_broken_runs_everything_else(project, source):
    loader = project.write("lib/libvulkan.so.1", "not a library")
    if source:
        project.compile(source, loader, "-shared")
    code = """
        import gpu_matrix, kit
        kit.render(gpu_matrix.egl_index(0))
        try:
            gpu_matrix.vulkan_index(0)
        except gpu_matrix.GpuMatrixError as error:
            print(error)
    """
    project.program(code, "simulated:pair", masks=["1"], needs=["graphics"])
    done = project.run(env={"LD_LIBRARY_PATH": str(loader.parent)})
    assert done.code == 0, done.out
    assert indices(done.report["host"]) == [None, None]
    assert "Vulkan does not list CUDA device 0" in done.log()


def test_a_container_keeps_the_order_of_its_own_gpus():
    profile = load_profile("awkward8")
    assert profile.isolated_to([profile.uuids[3], profile.uuids[4]]).vulkan_list == [1, None, 0]


def test_each_shuffled_profile_gives_vulkan_an_order_of_its_own():
    for name in BUILT_IN.keys() - {"single", "b300x8"}:
        profile = load_profile(name)
        assert profile.vulkan_list != [entry.gpu for entry in profile.entries], name
        assert profile.vulkan_list != list(range(len(profile.gpus))), name


@pytest.mark.parametrize(
    ("entries", "words"),
    [("[0, 2]", "vulkan: GPU 2 does not exist"), ("[llvmpipe]", "or software"), (str([0] * 129), "limit of 128")],
    ids=["absent", "unknown", "too many"],
)
def test_a_bad_list_is_refused_with_its_line(project, entries, words):
    with pytest.raises(UsageError, match=f"p.yaml:2: .*{words}"):
        load_profile(str(project.write("p.yaml", f"gpus: 2\nvulkan: {entries}")))
