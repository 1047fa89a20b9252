"""Each fault from the field, and its sound twin, under `quick`. docs/findings.md has the same table."""

import functools
import json
import random
from pathlib import Path

import pytest

from support import Project

HERE = Path(__file__).parent
HIDDEN = "graphics-on-hidden-gpu"
NVML = "nvml-on-hidden-gpu"
CUDA = "cuda-on-hidden-gpu"
MASK = "mask-dependent"
SEVERAL = ["b300x8", "awkward8", "shuffled8", "pair", "mixed", "software-first", "random-1", "random-2"]
SHUFFLED = ["awkward8", "shuffled8", "pair", "mixed", "software-first", "random-1", "random-2"]

# The program, then its (kind, rule, axis) on each host that can expose it. On any other it has no finding.
# Decoys must give what the simulation of the same profile does.
EXPECTED = {
    "default_device": dict.fromkeys(SEVERAL, (HIDDEN, "fixed-index", None))
    | {"software-first": ("graphics-on-software", "fixed-index", None)},
    "mask_number_as_egl_index": dict.fromkeys(SHUFFLED, (HIDDEN, "mask-number-as-index", None)),
    "ordinal_as_egl_index": dict.fromkeys(SEVERAL, (HIDDEN, "ordinal-as-index", None))
    | {"software-first": ("graphics-cuda-split", "ordinal-as-index", None)},
    "software_entry": {"software-first": ("graphics-on-software", "fixed-index", None)},
    "ordinal_as_nvml_index": dict.fromkeys(SEVERAL, (NVML, "ordinal-as-index", None)),
    "nvml_count_as_cuda_count": dict.fromkeys(SEVERAL, (MASK, None, "count")),
    "cuda_order_as_pci_order": dict.fromkeys(
        ["awkward8", "mixed", "random-1", "random-2"], (NVML, "mask-number-as-index", None)
    ),
    "integer_only_parser": dict.fromkeys([*SEVERAL, "single"], (MASK, None, "form")),
    "full_uuid_only": dict.fromkeys([*SEVERAL, "single"], (MASK, None, "form")),
    "empty_or_invalid_entry": dict.fromkeys([*SEVERAL, "single"], (MASK, None, "form")),
    "order_discarded": dict.fromkeys(SEVERAL, (MASK, None, "order")),
    "child_mask_replaces_parent": dict.fromkeys(SEVERAL, (CUDA, None, None)),
    "mask_entry_as_ordinal": dict.fromkeys(SEVERAL, (MASK, None, "gpu")) | {"single": (MASK, None, "form")},
    "mask_set_too_late": dict.fromkeys(SEVERAL, ("mask-set-too-late", None, None)),
    "rank_as_ordinal": dict.fromkeys(SEVERAL, (MASK, None, "count")) | {"single": ("always-fails", None, None)},
    "stray_context": dict.fromkeys(SEVERAL, ("stray-cuda-context", None, None)),
    "minor_as_nvml_index": dict.fromkeys(SEVERAL, (MASK, None, "isolation"))
    | dict.fromkeys(["awkward8", "random-1", "random-2"], (NVML, None, None)),
}
# Vulkan's cells are slow to start, so its programs run on fewer hosts.
VULKAN_HOSTS = ["pair", "shuffled8", "decoy:shuffled8", "single"]
VULKAN_LISTS = ["pair", "shuffled8"]
EXPECTED |= {
    "first_vulkan_device": dict.fromkeys(VULKAN_LISTS, (HIDDEN, "fixed-index", None)),
    "mask_number_as_vulkan_index": dict.fromkeys(VULKAN_LISTS, (HIDDEN, "mask-number-as-index", None)),
    "ordinal_as_vulkan_index": dict.fromkeys(VULKAN_LISTS, (HIDDEN, "ordinal-as-index", None)),
    "vulkan_software_entry": {"pair": ("graphics-on-software", None, None)},
}
OPTED_IN = {
    "full_uuid_only": {"forms": ["index", "uuid", "uuid-prefix"]},
    "empty_or_invalid_entry": {"options": ["empty", "truncated"]},
    "stray_context": {"max_cuda_contexts": 1},
}
PROGRAMS = [*EXPECTED, *sorted(path.stem for path in HERE.glob("*_sound.py"))]
EVERYDAY_HOST = "pair"  # the smallest host that exposes most of the faults
FURTHER_HOSTS = ["b300x8", "shuffled8", "mixed", "random-2", "decoy:mixed"]  # they expose no fault that the rest do not


def programs_on(host):
    return [name for name in PROGRAMS if "vulkan" not in name or host in VULKAN_HOSTS]


def case_on(host, *values):
    """One run on a host serves all of its tests, so they go to one worker."""
    marks = [pytest.mark.xdist_group(f"faults-{host}")]
    if host != EVERYDAY_HOST:
        marks.append(pytest.mark.exhaustive)
    if host in FURTHER_HOSTS:
        marks.append(pytest.mark.further_hosts)
    return pytest.param(host, *values, marks=marks)


HOSTS = [*SEVERAL, "single", "decoy:shuffled8", "decoy:mixed"]


def random_profile(seed):
    draw = random.Random(seed)
    count = draw.randint(4, 6)
    speeds, minors, egl = (draw.sample(range(count), count) for _ in range(3))
    return {"gpus": [{"speed": speed, "minor": minor} for speed, minor in zip(speeds, minors, strict=True)], "egl": egl}


@pytest.fixture(scope="session")
def report_on(tmp_path_factory):
    @functools.cache
    def run(host):
        project = Project(tmp_path_factory.mktemp(host.replace(":", "-")))
        suites = {
            name: {"command": ["python", str(HERE / f"{name}.py")], **OPTED_IN.get(name.removesuffix("_sound"), {})}
            for name in programs_on(host)
        }
        # One nvidia-smi for each GPU in each cell is slow, and one mask that hides some is enough.
        suites["surveys_with_nvidia_smi_sound"]["masks"] = ["0"]
        project.write("matrix.yaml", json.dumps({"suites": suites}))
        if host.startswith("decoy:"):
            return project.run("--host", host, inside="simulated:single")
        if host.startswith("random"):
            host = project.write("profile.yaml", json.dumps(random_profile(host)))
        return project.run_on(host)

    return lambda host: run(host).report


@pytest.mark.parametrize(("host", "program"), [case_on(host, name) for host in HOSTS for name in programs_on(host)])
def test_finding(report_on, program, host):
    report = report_on(host)
    expected = EXPECTED.get(program, {}).get(host.removeprefix("decoy:"))
    found = [(each["kind"], each["rule"], each["axis"]) for each in report["findings"] if each["suite"] == program]
    assert found == ([expected] if expected else [])


@pytest.mark.parametrize("host", [case_on(host) for host in HOSTS])
def test_every_failed_cell_belongs_to_a_finding_and_every_sound_cell_passes(report_on, host):
    report = report_on(host)
    explained = {cell for finding in report["findings"] for cell in finding["cells"]}
    for cell in report["cells"]:
        assert cell["status"] == "passed" or (cell["id"] in explained and cell["suite"] in EXPECTED)
    assert report["problems"] == []


def test_every_fault_has_a_sound_twin_and_a_row_in_the_docs():
    docs = (HERE.parents[1] / "docs" / "findings.md").read_text()
    assert [name for name in EXPECTED if f"{name}_sound" not in PROGRAMS or f"`{name}`" not in docs] == []
