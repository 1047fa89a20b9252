"""The conformance suite, and the file that it gives a machine's owner to send."""

import json
import re
import socket

import pytest
import yaml

# Stands for exclusive-process mode: an observer that starts while another is alive ends with an error.
ONE_AT_A_TIME = """
    import fcntl, sys
    if any(word.endswith("observer.py") for word in sys.orig_argv):
        held = open("gpu.lock", "w")
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            sys.exit("the GPU is in use")
        print(file=open("observers", "a"))
"""
ODD_HOST = {
    "gpus": [
        {"name": "Slow", "minor": 4},
        {"name": "Fast", "speed": 2, "uuid": "GPU-0bad0bad-1111-4222-8333-444444444444"},
    ],
    "egl": [1, 0, "software"],
    "vulkan": [0, "software", 1],
    "driver": "570.1",
    "cross_gpu_interop": "blank",
}


def without_identities(host):
    gpus = [{key: value for key, value in gpu.items() if key != "uuid"} for gpu in host["gpus"]]
    return {"driver": host["driver"], "gpus": gpus}


@pytest.mark.exhaustive
def test_one_command_passes_with_one_observer_at_a_time_and_writes_a_profile_that_replays(project):
    project.write("odd.yaml", json.dumps(ODD_HOST))
    project.write("site/sitecustomize.py", ONE_AT_A_TIME)
    done = project.run_on("odd.yaml", "--suite", "conformance", env={"PYTHONPATH": str(project.folder / "site")})
    assert done.code == 0, done.log()
    assert len((project.folder / "observers").read_text()) > 70

    file = done.folder / "conformance.yaml"
    text = file.read_text()
    assert len(text) < 4000
    assert not re.search(rf"GPU-|0bad|\b{re.escape(socket.gethostname())}\b|{project.folder}", text)
    saved = yaml.safe_load(text)
    assert saved["cross_gpu_interop"] == "blank"
    assert saved["x-conformance"]["failed"] == []
    assert saved["x-conformance"]["skipped"] == 2  # they need a GPU in MIG mode
    answers = saved["x-conformance"]["answers"]
    assert answers["vulkan-from-visible-gpu"] == "blank"
    assert answers["confined-to-reversed"] == {"egl": [0, 1], "vulkan": [0, 1]}
    replayed = project.json("devices", "--host", f"simulated:{file}")
    assert without_identities(replayed) == without_identities(done.report["host"])


def test_an_answer_that_was_not_assumed_fails_and_is_in_the_file(project):
    """The driver is made to share a hidden GPU's buffer, by an observer that is shown both GPUs."""
    plugin = """
        from gpu_matrix.suites.conformance import observing
        real = observing.observe
        observing.observe = lambda scenario, changes, *gpu: real(scenario, {}, *gpu)
    """
    project.write("unhide.py", plugin)
    project.write("p.yaml", "gpus: 2\ncross_gpu_interop: copy")
    suite = {"shipped": "conformance", "env": {"PYTEST_PLUGINS": "unhide"}, "follow_ups": 0}
    project.matrix("simulated:p.yaml", s=suite)
    done = project.run("--", "-k", "test_a_hidden_gpu_cannot_register")
    assert done.code == 1, done.out
    saved = yaml.safe_load((done.folder / "conformance.yaml").read_text())["x-conformance"]
    assert saved["failed"] == ["test_assumptions.py::TestGl::test_a_hidden_gpu_cannot_register"]
    assert saved["answers"] == {"gl-from-hidden-gpu": "copy"}

    project.matrix("simulated:p.yaml", s={"command": ["true"], "masks": ["0"]})
    assert not (project.run().folder / "conformance.yaml").exists()


@pytest.mark.exhaustive
def test_the_assumptions_hold_in_the_simulation_beside_odd_gpus_and_with_no_vulkan(project):
    alike = [{"uuid": f"GPU-a{digit}000000-1111-4222-8333-444444444444"} for digit in "12"]
    project.write("p.yaml", json.dumps({"gpus": [{"mig": True}, *alike, {"trouble": "denied"}], "vulkan": []}))
    done = project.run_on("p.yaml", "--suite", "conformance", "--", "-k", "test_assumptions or registration")
    assert done.code == 0, done.log()
    answers = yaml.safe_load((done.folder / "conformance.yaml").read_text())["x-conformance"]["answers"]
    assert answers["numbers-beside-mig"] == [[1], [2]]
    assert answers["ambiguous-prefix"] == []
    assert not [question for question in answers if question.startswith("vulkan")]


def conformance_of(project, keyword, profile, **env):
    project.write("p.yaml", json.dumps(profile))
    project.matrix("simulated:p.yaml", s={"shipped": "conformance", "env": env, "needs": [], "follow_ups": 0})
    done = project.run("--", "-k", keyword)
    return yaml.safe_load((done.folder / "conformance.yaml").read_text())["x-conformance"]


@pytest.mark.parametrize(("card", "failed", "skipped"), [({}, 2, 0), ({"name": "Another"}, 0, 2)])
def test_a_cards_differences_are_in_the_file_and_fail_only_an_h100(project, card, failed, skipped):
    plugin = """
        from gpu_matrix.suites.conformance.cards import H100
        H100["attributes"]["MULTIPROCESSOR_COUNT"] = 1
        H100["getters"]["InforomVersion(0)"] = "error: Not Supported"
    """
    project.write("altered.py", plugin)
    saved = conformance_of(project, "attributes or getters or limits", {"gpus": [card]}, PYTEST_PLUGINS="altered")
    assert len(saved["failed"]) == failed
    assert saved["skipped"] == skipped
    assert saved["answers"] == {
        "attributes-unlike-an-h100s": {"MULTIPROCESSOR_COUNT": 132},
        "limits-unlike-an-h100s": {},
        "getters-unlike-an-h100s": {"InforomVersion(0)": "answers"},
    }


@pytest.mark.exhaustive
def test_an_nvidia_smi_that_differs_is_named_without_its_values(project):
    script = """\
        #!/bin/bash
        "$GPU_MATRIX_SMI" "$@" | sed -e 's/96.00.DA.00.0C/SECRET/; /Compute Mode/d; s/^No devices were found/None/'
        exit "${PIPESTATUS[0]}"
    """
    project.write("bin/nvidia-smi", script).chmod(0o755)
    path = f"{project.folder}/bin:{project.env['PATH']}"
    project.write("own_path.py", f"import os\nos.environ['PATH'] = {path!r}")
    saved = conformance_of(project, "test_smi", {"gpus": 2}, PYTEST_PLUGINS="own_path")
    assert len(saved["failed"]) == 3
    assert saved["answers"] == {
        "smi-fields-that-differ": ["vbios_version"],
        "smi-sections-with-rows-that-only-ours-has": ["Compute Mode", "-d COMPUTE Compute Mode"],
        "smi-errors-that-differ": ["-i 999 exits 6", "-i GPU-0 exits 6"],
    }
