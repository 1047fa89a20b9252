"""What a run makes of Vulkan programs. tests/faults has the rules."""

import json
import re
import shutil
import textwrap
from pathlib import Path

import pytest

from support import exhaustive

START = "import kit, kit_vulkan as vk\ngpus = {vk.uuid_of(gpu): gpu for gpu in vk.gpus(vk.instance())}\n"
OWN = "vk.device(gpus[kit.cuda_uuid(0)])"
SURVEY = "for gpu in gpus.values(): vk.device(gpu)\n"
HOST = "simulated:profile.yaml"


@pytest.fixture
def project(project):
    project.write("profile.yaml", "gpus: 3\nvulkan: [2, 0, 1]")
    return project


def test_the_first_device_whatever_the_mask_is_one_finding_with_its_line_and_vulkans_fix(project):
    project.tests("import kit_vulkan as vk\ndef test_it(): vk.render(0)", HOST, masks=["0", "1", "2"])
    finding = project.run().finding
    assert finding["kind"] == "graphics-on-hidden-gpu"
    assert finding["rule"] == "fixed-index"
    assert finding["tests"] == ["test_it.py::test_it"]
    assert "kit_vulkan.py:" in finding["site"]
    assert "Vulkan device 0 whatever the mask" in finding["message"]
    assert "Under CUDA_VISIBLE_DEVICES=0, CUDA device 0 is Vulkan device 1." in finding["message"]
    assert "EGL" not in finding["message"]
    assert "deviceUUID" in finding["fix"]
    assert "vulkan_index" in finding["fix"]


def test_no_rule_about_egls_list_is_claimed_for_vulkan(project):
    project.write("profile.yaml", "gpus: 3\negl: [1, 2, 0]")
    project.program(START + "vk.render((int(kit.mask_entries()[0]) + 1) % 3)", HOST, masks=["0", "1", "2"])
    finding = project.run().finding
    assert finding["kind"] == "graphics-on-hidden-gpu"
    assert finding["rule"] is None


@pytest.mark.parametrize(
    ("code", "used", "exit_code"),
    [
        exhaustive("", [], 0, id="an instance"),
        exhaustive(OWN, [1], 0, id="chosen by UUID"),
        exhaustive(SURVEY, [], 0, id="a survey"),
        pytest.param(f"{SURVEY}vk.allocate({OWN})", [1], 0, id="survey and use"),
        exhaustive("for gpu in gpus.values(): vk.allocate(vk.device(gpu))", [2, 0, 1], 1, id="work on every GPU"),
        exhaustive("vk.device(vk.gpus(vk.instance(vk.VERSION_1_0))[0])", [2], 1, id="Vulkan 1.0"),
    ],
)
def test_work_counts_and_a_survey_does_not(project, code, used, exit_code):
    project.program(START + code, HOST, masks=["1"])
    done = project.run()
    assert done.statuses == ["passed"], done.log()
    assert done.contexts == [("graphics", gpu) for gpu in used]
    assert done.code == exit_code


@pytest.mark.exhaustive
def test_a_driver_is_still_watched_after_it_has_been_loaded_and_unloaded_many_times(project):
    """Our own driver is never unloaded, so lavapipe itself comes and goes."""
    code = """
        import ctypes, glob, kit_vulkan as vk
        ours = os.environ["VK_DRIVER_FILES"]
        os.environ["VK_DRIVER_FILES"] = glob.glob("/usr/share/vulkan/icd.d/lvp_icd*.json")[0]
        for _ in range(20):
            vk.destroy(vk.instance())
            # Takes the memory that the loader freed, so that each load looks new.
            [ctypes.CDLL(None).malloc(size) for size in range(1000, 2000, 16) for _ in range(20)]
        os.environ["VK_DRIVER_FILES"] = ours
    """
    project.program(textwrap.dedent(code) + START + OWN, HOST, masks=["1"])
    assert project.run().contexts == [("graphics", 1)]


@pytest.mark.skipif(not shutil.which("vulkaninfo"), reason="needs vulkaninfo")
@pytest.mark.parametrize(("host", "inside"), [("simulated:pair", None), exhaustive("decoy:pair", "simulated:single")])
def test_vulkaninfo_lists_every_entry_and_gets_no_finding(project, host, inside):
    project.matrix(host, s={"command": ["vulkaninfo"], "masks": ["1", ""]})
    done = project.run(inside=inside)
    assert done.code == 0, done.out
    assert done.log().count("deviceType        = PHYSICAL_DEVICE_TYPE_DISCRETE_GPU") == 2
    assert done.log().count("deviceType        = PHYSICAL_DEVICE_TYPE_CPU") == 1


@pytest.mark.exhaustive
def test_a_wrong_egl_device_and_a_wrong_vulkan_device_are_two_findings(project):
    project.program(f"{START}vk.render(1); kit.render(0)", HOST, masks=["1", "2"])
    assert sorted("deviceUUID" in each["fix"] for each in project.run().report["findings"]) == [False, True]


def test_software_is_unchecked_where_the_simulated_vulkan_has_nothing_else(project):
    project.write("profile.yaml", "gpus: 2\nvulkan: [software]")
    project.program(f"{START}kit.compute(0); vk.render(0)", HOST, masks=["1"])
    done = project.run()
    assert (done.code, done.kinds) == (3, [])
    assert "Vulkan context was not on a simulated GPU" in done.report["unchecked"][0]["reason"]


def test_software_is_no_finding_in_a_process_that_loads_no_other_driver(project):
    code = """
        import glob, kit_vulkan as vk
        os.environ["VK_DRIVER_FILES"] = glob.glob("/usr/share/vulkan/icd.d/lvp_icd*.json")[0]
        vk.render(0)
    """
    project.program(code, "simulated:pair", masks=["1"])
    done = project.run()
    assert done.code == 0, done.out
    assert [note for note in done.report["notes"] if "Vulkan contexts on software" in note]


def test_extensions_that_lavapipe_lacks_are_unsupported_by_name_however_the_call_was_found(project):
    code = """
        import contextlib, kit_vulkan as vk
        instance = vk.instance()
        gpu = vk.gpus(instance)[0]
        with contextlib.suppress(RuntimeError):
            vk.device(gpu, b"VK_NV_low_latency2", create=vk.look_up(instance, b"vkCreateDevice"))
        vk.device(gpu, b"VK_KHR_external_memory_fd", b"VK_NV_cuda_kernel_launch")
    """
    project.program(code, HOST, masks=["2"])
    done = project.run()
    assert done.code == 3
    assert done.kinds == []
    named = re.findall(r"does not simulate (\w+)", done.report["unchecked"][0]["reason"])
    assert named == ["VK_NV_low_latency2", "VK_NV_cuda_kernel_launch"]


def test_a_device_that_gives_no_uuid_is_unchecked_and_no_finding(project):
    nameless = "GPU-00000000-0000-0000-0000-000000000000"
    project.write("profile.yaml", json.dumps({"gpus": [{}, {"uuid": nameless}]}))
    project.program(f"{START}vk.render(1)", HOST, masks=["0"])
    done = project.run()
    assert (done.code, done.kinds) == (3, [])
    assert "did not say which GPU its Vulkan context was on" in done.report["unchecked"][0]["reason"]


@pytest.mark.exhaustive
def test_decoys_over_a_gpu_that_has_no_vulkan_leave_it_alone_and_keep_egls(project):
    project.write("one.yaml", "gpus: 1\nvulkan: []")
    project.program("import kit, kit_vulkan as vk; print(len(kit.egl_devices()), vk.uuids())", "decoy", masks=["5"])
    done = project.run(inside="simulated:one.yaml")
    assert done.log() == "10 []\n"
    assert {gpu["vulkan_index"] for gpu in done.report["host"]["gpus"]} == {None}


@pytest.mark.exhaustive
def test_pygfx_on_its_default_adapter_is_flagged_and_is_clean_with_the_fix_that_is_printed(project):
    shutil.copy(Path(__file__).with_name("draw_with_pygfx.py"), project.folder)
    keys = {"install": ["pygfx==0.17.0", "wgpu==0.33.0"], "masks": ["7"], "needs": ["graphics"], "follow_ups": 0}
    project.matrix("simulated", s={"command": ["python", "draw_with_pygfx.py"], **keys})
    flagged = project.run()
    assert flagged.statuses == ["passed"], flagged.log()
    assert set(flagged.kinds) == {"graphics-on-hidden-gpu"}
    [fix] = {re.search(r"run: (.*adapter=adapter\))", finding["fix"])[1] for finding in flagged.report["findings"]}

    project.program(f"{fix}\nimport draw_with_pygfx", "simulated", **keys)
    fixed = project.run()
    assert fixed.code == 0, fixed.out
    [cell] = fixed.report["cells"]
    assert [context["uuid"] for context in cell["contexts"]] == cell["gpus"]
