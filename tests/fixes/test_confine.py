"""`gpu-matrix exec --confine`."""

import json
import signal
import subprocess
from ctypes.util import find_library
from pathlib import Path

import pytest

from gpu_matrix.config.profile import BUILT_IN, load_profile
from support import FAULTS, GPU_MATRIX, exhaustive, wait_until

HERE = Path(__file__).parent
CONFINE = ["gpu-matrix", "exec", "--confine", "--"]
EVERYDAY_PROFILES = ["awkward8"]


def confined(project, host, *command, mask=None, **options):
    masking = [] if mask is None else ["--mask", mask]
    return project.call("exec", "--host", host, *masking, "--confine", "--", *command, **options)


def assert_lists_follow_cuda(done, masks):
    answers = [json.loads(line) for line in done.out.splitlines()]
    assert len(answers) == len(masks), done.err
    for mask, lists in zip(masks, answers, strict=True):
        cuda = lists.pop("cuda")
        expected = {
            "egl": cuda,
            "default_display": next(iter(cuda), None),
            "vulkan": cuda,
            "vulkan_groups": [[uuid] for uuid in cuda],
        }
        assert lists == expected, mask
        yield cuda


@pytest.mark.parametrize("profile", [name if name in EVERYDAY_PROFILES else exhaustive(name) for name in BUILT_IN])
def test_every_list_is_cudas_under_the_mask_of_each_child(project, profile):
    uuids = load_profile(profile).uuids
    last = len(uuids) - 1
    backwards = ",".join(reversed(uuids))
    sizes = {"unset": len(uuids), f"{last}": 1, backwards: len(uuids), uuids[0][:12]: 1, "0,-1,1": 1, "": 0, "0,0": 0}
    done = confined(project, f"simulated:{profile}", "python", HERE / "lists.py", *sizes)
    assert [len(cuda) for cuda in assert_lists_follow_cuda(done, sizes)] == list(sizes.values())


def test_the_lists_follow_cuda_device_order(project):
    order = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    done = confined(project, "simulated:mixed", "python", HERE / "lists.py", "unset", env=order)
    assert list(assert_lists_follow_cuda(done, ["unset"])) == [load_profile("mixed").uuids]


@pytest.mark.parametrize(
    "setting", [{"VK_IMPLICIT_LAYER_PATH": ""}, {"VK_LOADER_LAYERS_DISABLE": "~implicit~"}], ids=["path", "disable"]
)
def test_the_vulkan_loaders_own_settings_do_not_turn_it_off(project, setting):
    done = confined(project, "simulated:pair", "python", HERE / "lists.py", "1", env=setting)
    assert list(assert_lists_follow_cuda(done, ["1"])) == [load_profile("pair").uuids[1:]]


def test_a_loader_that_searches_only_the_users_layer_path_finds_ours_first(project):
    """Only recent loaders read that variable, so the search is made here."""
    setting = {"VK_IMPLICIT_LAYER_PATH": "/their/layers"}
    done = confined(project, "simulated:pair", "printenv", *setting, env=setting)
    ours, theirs = done.out.strip().split(":")
    assert theirs == "/their/layers"
    [manifest] = Path(ours).glob("*.json")
    assert Path(json.loads(manifest.read_text())["layer"]["library_path"]).exists()


def test_it_stands_on_decoys(project):
    masks = ["5,2", "3", ""]
    done = confined(project, "decoy:shuffled8", "python", HERE / "lists.py", *masks, inside="simulated:single")
    assert [len(cuda) for cuda in assert_lists_follow_cuda(done, masks)] == [2, 1, 0]


def test_cuda_does_not_start_nvml_is_whole_and_the_first_list_stands(project):
    code = """
        import os, signal, kit, kit_vulkan, lists
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so the library cannot wait for its child
        os.environ[kit.MASK] = "1"
        first = lists.egl()
        os.environ[kit.MASK] = "0"
        assert lists.egl() == lists.vulkan() == first == kit.nvml_uuids()[1:]
        assert len(kit_vulkan.gpus(kit_vulkan.instance(kit_vulkan.VERSION_1_0))) == 1
        assert lists.cuda() == kit.nvml_uuids()[:1]
    """
    done = project.python(code, "--host", "simulated:pair", "--confine", env={"PYTHONPATH": f"{FAULTS}:{HERE}"})
    assert done.code == 0, done.err
    assert "gpu-matrix" not in done.err


def test_c_programs_are_flagged_plainly_and_clean_when_confined(project, render):
    script = ["sh", "-c", f"{render} 0 && {render} default && {render} surfaceless"]
    keys = {"masks": ["5"], "needs": ["graphics"]}
    project.matrix(
        "simulated:shuffled8", plain={"command": script, **keys}, confined={"command": CONFINE + script, **keys}
    )
    done = project.run()
    assert {finding["suite"] for finding in done.report["findings"]} == {"plain"}
    gpus = {cell["suite"]: {each["uuid"] for each in cell["contexts"]} for cell in done.report["cells"]}
    uuids = load_profile("shuffled8").uuids
    assert gpus == {"plain": {uuids[6]}, "confined": {uuids[5]}}
    assert done.log(0) == done.log(1) == "10 20 30\n" * 3


def test_the_entry_that_works_is_chosen_and_a_gap_ends_the_list(project, render):
    project.write("host.yaml", "gpus: 3\negl: [{gpu: 0, broken: true}, 0, 2]")
    done = confined(project, "simulated:host.yaml", "sh", "-c", f"{render} 0; {render} 1")
    assert done.out == "10 20 30\nno display\n"
    assert "EGL does not list CUDA device 1" in done.err


def test_a_program_that_takes_the_masks_number_is_told_of_align(project, render):
    done = confined(project, "simulated:pair", "sh", "-c", f"{render} 0; {render} $CUDA_VISIBLE_DEVICES", mask="1")
    assert done.code == 1
    assert done.err.count("it needs --align") == 1


def test_a_run_inside_a_confinement_is_confined_and_still_knows_the_whole_host(project, render):
    project.matrix("auto", s={"command": [render, "0"], "masks": ["0"], "needs": ["graphics"]})
    done = confined(project, "simulated:pair", "gpu-matrix", "run")
    assert done.code == 0, done.out
    assert [gpu["egl_index"] for gpu in done.report["host"]["gpus"]] == [1, 0]


def test_the_printed_lines_confine_a_shell_and_can_be_read_twice(project):
    lines = 'eval "$(gpu-matrix exec --confine --print-env)"'
    script = f"{lines}; {lines}; python {HERE}/lists.py 1,0"
    odd_cache = {"GPU_MATRIX_CACHE": str(project.folder / "it's $HOME é")}
    done = project.call("exec", "--host", "simulated:pair", "--", "sh", "-c", script, env=odd_cache)
    assert list(assert_lists_follow_cuda(done, ["1,0"])) == [load_profile("pair").uuids[::-1]]


def test_a_job_takes_our_place_with_nothing_else_added(project):
    process = project.start(*GPU_MATRIX, *CONFINE[1:], "sh", "-c", "echo $$; grep SigIgn /proc/$$/status; env")
    pid, ignored, *variables = project.finish(process).out.splitlines()
    assert int(pid) == process.pid
    assert not int(ignored.split()[1], 16) & 1 << signal.SIGPIPE - 1
    changed = {line.partition("=")[0] for line in set(variables) - {"=".join(each) for each in project.env.items()}}
    ours = {"__EGL_VENDOR_LIBRARY_FILENAMES", "XDG_CONFIG_DIRS", "GPU_MATRIX_LAYER_CONFINEMENT", "GPU_MATRIX_KEPT"}
    ours.add("GPU_MATRIX_CONFINE_EGL_FALLBACK")
    assert changed - {"PWD", "LC_CTYPE", "SHLVL", "_"} == ours


def test_a_job_does_not_wait_for_a_lease(project):
    masked = [*GPU_MATRIX, "exec", "--host", "simulated:pair", "--mask", "1"]
    holder = project.start(*masked, "--", "sh", "-c", "touch held; read line", stdin=subprocess.PIPE)
    wait_until((project.folder / "held").exists)
    assert project.finish(project.start(*masked, "--confine", "--", "true"), timeout=60).code == 0
    project.finish(holder)


@pytest.mark.skipif(bool(find_library("cuda")), reason="needs a machine with no NVIDIA driver")
def test_with_no_driver_the_job_runs_as_it_would_and_says_so(project, render):
    done = project.shell(*CONFINE, render, "surfaceless")
    assert done.out == "10 20 30\n"
    assert "no CUDA driver here" in done.err


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--confine", "--", "no-such-program"], 127, "cannot run no-such-program"),
        (["--confine", "--print-env", "--", "true"], 2, "takes no command"),
        (["--print-env"], 2, "goes with --confine"),
    ],
)
def test_mistakes_are_named(project, arguments, code, message):
    done = project.call("exec", *arguments)
    assert done.code == code
    assert message in done.err
