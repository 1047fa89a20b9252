"""The shipped `vulkan` suite and its canary."""

import ctypes
import re
import subprocess

import pytest

from gpu_matrix.bindings import egl
from gpu_matrix.bindings.vulkan import abi
from support import exhaustive


@pytest.mark.parametrize(("host", "inside"), [("simulated:pair", None), exhaustive("decoy:pair", "simulated:single")])
def test_the_suite_passes_on_every_visible_gpu_and_the_canary_is_flagged(project, host, inside):
    project.matrix(
        host,
        s={"shipped": "vulkan", "masks": ["0" if inside else "0,1"]},
        canary={"shipped": "vulkan-canary", "masks": ["0"]},
    )
    done = project.run(inside=inside)
    assert done.code == 0, done.out
    assert ("4 passed, 2 skipped" if inside else "8 passed, 4 skipped") in done.log()
    assert done.finding["suite"] == "canary"
    assert done.finding["kind"] == "graphics-on-hidden-gpu"
    assert done.finding["expected"] is True


@pytest.mark.exhaustive
def test_the_suite_fails_when_the_bytes_do_not_arrive(project):
    """Each Vulkan device is on the other GPU, and the driver imports its memory but shares nothing."""
    project.write("blank.yaml", "gpus: 2\ncross_gpu_interop: blank")
    project.write(
        "wrong.py",
        """
        from gpu_matrix.bindings import vulkan
        vulkan.first_among = lambda gpus: next(each for each in vulkan.physical_devices() if each.uuid not in gpus)
        """,
    )
    suite = {"shipped": "vulkan", "masks": ["0,1"], "env": {"PYTEST_PLUGINS": "wrong"}, "follow_ups": 0}
    project.matrix("simulated:blank.yaml", s=suite)
    assert "8 failed, 4 skipped" in project.run().log()


@pytest.mark.exhaustive
def test_with_no_vulkan_the_suite_is_not_exercised_and_says_why(project):
    project.write("p.yaml", "gpus: 1\nvulkan: []")
    project.matrix("simulated:p.yaml", s={"shipped": "vulkan", "masks": ["0"]})
    done = project.run()
    assert done.code == 3
    assert done.statuses == ["not-exercised"]
    assert "Vulkan" in done.report["cells"][0]["reason"]


def declared_values(module):
    """Yield a C expression for each of the module's constants and layouts, with the module's value."""
    for name, value in vars(module).items():
        if name.startswith(("VK_", "EGL_")):
            yield name, value
        if not name.startswith("Vk"):
            continue
        yield f"sizeof({name})", ctypes.sizeof(value)
        for member, _ in value._fields_:
            if member != "rest":
                yield f"offsetof({name}, {member})", getattr(value, member).offset
                yield f"sizeof((({name} *)0)->{member})", getattr(value, member).size
        if getattr(value, "S_TYPE", None) is not None:
            words = re.findall(r"ID|KHR|[A-Z][a-z]+|\d", name.removeprefix("Vk"))
            yield "_".join(["VK_STRUCTURE_TYPE", *words]).upper(), value.S_TYPE


@pytest.mark.parametrize("module", [abi, egl], ids=["vulkan", "egl"])
def test_every_constant_and_layout_is_that_of_the_real_header(module):
    checks = [
        f'_Static_assert({expression} == {value}ull, "{expression}");' for expression, value in declared_values(module)
    ]
    assert checks
    headers = ["stddef.h", "vulkan/vulkan_core.h", "EGL/egl.h", "EGL/eglext.h"]
    source = "\n".join([*(f"#include <{header}>" for header in headers), *checks])
    compiled = subprocess.run(["cc", "-fsyntax-only", "-xc", "-"], input=source, text=True, capture_output=True)
    assert compiled.returncode == 0, compiled.stderr
