"""gpu-matrix started by nox and by tox."""

import json
import re

import pytest

from support import FAULTS

NOXFILE = "from gpu_matrix.nox import add_sessions\nadd_sessions()\n"


def test_one_call_gives_the_sessions_and_only_the_first_is_a_default(project):
    project.write("noxfile.py", NOXFILE)
    project.matrix(
        a={"command": ["true"], "masks": ["0"]},
        b={"command": ["true"], "gpus": [1], "forms": ["index"], "default": False},
    )
    assert re.findall(r"^([*-]) (\S+)", project.shell("nox", "--list").out, re.MULTILINE) == [
        ("*", "gpu-matrix"),
        ("-", "gpu-nightly"),
        ("-", "gpu-matrix-a"),
        ("-", "gpu-matrix-b"),
    ]
    assert project.shell("nox", "--install-only").code == 0
    assert not (project.folder / "gpu-matrix-report").exists()
    assert {cell["suite"] for cell in project.shell("nox", "-s", "gpu-matrix-b").report["cells"]} == {"b"}
    assert len(project.shell("nox", "-s", "gpu-nightly").statuses) == 1 + 9


def test_a_failing_matrix_fails_its_own_session_and_nox_goes_on(project):
    project.write("noxfile.py", f"import nox\n{NOXFILE}@nox.session(python=False)\ndef later(session): pass")
    project.matrix("simulated:single", s={"command": ["false"], "masks": ["0"], "follow_ups": 0})
    assert project.shell("nox", "-s", "gpu-matrix", "later", "--report", "nox.json").code == 1
    sessions = json.loads((project.folder / "nox.json").read_text())["sessions"]
    assert [session["result"] for session in sessions] == ["failed", "success"]


@pytest.mark.exhaustive
@pytest.mark.parametrize(("front_end", "code"), [("nox -s gpu-matrix", 1), ("tox -e gpu-matrix", 3)])
def test_a_failure_the_host_and_the_lease_pass_through(project, front_end, code):
    project.write("noxfile.py", NOXFILE)
    project.write("tox.ini", "[tox]\n[testenv]\ndeps = absent-package\ncommands = false")
    project.matrix("real", s={"command": ["true"], "needs": ["cuda"]})
    done = project.call("exec", "--host", "simulated:b300x8", "--mask", "5,2", "--", *front_end.split())
    host = done.report["host"]
    assert done.code == code
    assert host["mode"] == "simulated"
    assert host["allocation"] == [host["gpus"][n]["uuid"] for n in (5, 2)]


@pytest.mark.exhaustive
def test_tox_alone_does_not_run_it_and_a_suite_that_is_tox_keeps_its_mask_and_witness(project):
    project.write(
        "tox.ini", f"[tox]\nenv_list = py\nno_package = true\n[testenv]\ncommands = python {FAULTS}/default_device.py"
    )
    assert project.shell("tox", "list", "-d", "--no-desc").out.split() == ["py"]
    project.matrix(s={"command": ["tox"], "masks": ["5"]})
    assert project.run("--cell", "s.index-5").kinds == ["graphics-on-hidden-gpu"]
