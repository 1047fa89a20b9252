"""What the libraries show to the processes that load them, and how their sources depend on each other."""

import graphlib
import re
import subprocess

import pytest

from gpu_matrix.paths import PACKAGE
from support import ROOT

BUILT = PACKAGE / "_built"
NATIVE = ROOT / "native"
AUDIT_INTERFACE = "la_(version|objopen|objsearch|objclose|activity|preinit|symbind64)"

# A stray export could take the place of a symbol of the user's program.
EXPORTS = {
    "libgpu_matrix_witness.so": AUDIT_INTERFACE,
    "libgpu_matrix_fallback.so": "__egl_Main",
    "libgpu_matrix_confine.so": "__egl_Main|vkNegotiateLoaderLayerInterfaceVersion",
    "simulated/libcuda.so.1": r"cu[A-Z]\w+|simulated_\w+",
    "simulated/libnccl_simulated.so": r"nccl[A-Z]\w+",
    "simulated/libcudart.so.12": r"((__)?cuda[A-Z]\w+@@)?libcudart\.so\.12",
    "simulated/libcudart.so.13": r"((__)?cuda[A-Z]\w+@@)?libcudart\.so\.13",
    "simulated/libnvidia-ml.so.1": r"nvml[A-Z]\w+",
    "simulated/libEGL_simulated.so": r"__egl_Main|simulated_\w+",
    "simulated/libgpu_matrix_engines.so": r"(Nv|cuvid|optix)[A-Z]\w+",
    "simulated/libvulkan_simulated.so": r"vk_icd\w+|simulated_\w+",
    "decoy/libvulkan_decoy.so": r"vk_icd\w+",
    "decoy/libnvidia-ml.so.1": r"nvml[A-Z]\w+",
    "decoy/libEGL_decoy.so": "__egl_Main|gpu_matrix_decoy_gl_gpu",
    "decoy/libgpu_matrix_decoy.so": r"gpu_matrix_decoy_\w+",
}


def dynamic_symbols(library, which):
    listing = subprocess.check_output(["nm", "--dynamic", which, BUILT / library], text=True)
    return [line.split()[-1] for line in listing.splitlines()]


def test_every_library_has_a_rule_for_its_exports():
    libraries = [path for path in BUILT.rglob("lib*.so*") if path.suffix != ".sha256"]
    assert {str(path.relative_to(BUILT)) for path in libraries} == set(EXPORTS)


@pytest.mark.parametrize("library", EXPORTS)
def test_a_library_exports_its_interface_and_nothing_else(library):
    exported = dynamic_symbols(library, "--defined-only")
    assert exported
    assert [name for name in exported if not re.fullmatch(EXPORTS[library], name)] == []


def test_the_witness_needs_nothing_of_any_other_library():
    assert dynamic_symbols("libgpu_matrix_witness.so", "--undefined-only") == []


@pytest.mark.parametrize("folder", ["witness", "keeper", "decoy/cuda", "shared/audit", "shared/events"])
def test_headers_go_one_way(folder):
    """A module is a source file with its header. A circle among modules makes the sort raise."""
    sorter = graphlib.TopologicalSorter()
    for path in (NATIVE / folder).glob("*.[ch]"):
        included = set(re.findall(r'#include "(\w+)\.h"', path.read_text()))
        sorter.add(path.stem, *included - {path.stem})
    assert len(list(sorter.static_order())) > 1
