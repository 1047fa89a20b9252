"""Compares everything declared in native/shared/abi with the real headers. Its README has the rules."""

import ctypes
import re
import subprocess

import pytest
from pycparser import CParser, c_ast

from gpu_matrix.paths import built
from nvidia_headers import LIBC_TYPES, nvidia_include_flags
from support import ROOT

ABI = ROOT / "native" / "shared" / "abi"
REAL_HEADERS = {
    "cuda.h": ["cuda.h"],
    "cuda_runtime.h": ["driver_types.h"],
    "egl.h": ["EGL/egl.h", "EGL/eglext.h"],
    "gl.h": ["GL/gl.h", "GL/glext.h"],
    "glvnd.h": ["glvnd/libeglabi.h", "glvnd/libglxabi.h"],
    "nvml.h": ["nvml.h"],
    "vk_layer.h": ["vulkan/vk_layer.h"],
    "vulkan.h": ["vulkan/vulkan_core.h"],
}
COMPARED_ELSEWHERE = {"nccl.h"}  # in tests/pytorch, since the real one comes with PyTorch


def declarations(header, scratch):
    """Parses the header, and returns what it declares itself."""
    # The parser does not know the extensions in libc's headers, and needs only the names of their types.
    for name in ("stdbool.h", "stddef.h", "stdint.h"):
        (scratch / name).touch()
    source = subprocess.check_output(["cc", "-E", "-nostdinc", f"-I{scratch}", header], text=True)
    tree = CParser().parse(f"typedef int {', '.join(LIBC_TYPES)};\n{source}")
    return [node for node in tree.ext if node.coord.file == str(header)]


def constants(node):
    if isinstance(node, c_ast.Enumerator):
        yield node.name
    for child in node:
        yield from constants(child)


def layout(typedef):
    """Yields the C expressions that give a type's size, and its members' offsets and sizes."""
    name = typedef.name
    target = typedef.type.type
    if isinstance(target, c_ast.FuncDecl):
        return
    members = []
    if isinstance(target, c_ast.Struct | c_ast.Union):
        members = [member.name for member in target.decls or []]
    if "rest" in members:
        members.remove("rest")
    else:
        yield f"sizeof({name})"
    for member in members:
        yield f"offsetof({name}, {member})"
        yield f"sizeof((({name} *)0)->{member})"


def expressions(header, scratch):
    for node in declarations(header, scratch):
        yield from constants(node)
        if isinstance(node, c_ast.Typedef):
            yield from layout(node)


def evaluate(wanted, headers, scratch):
    includes = [f'#include "{header}"' for header in ["stddef.h", "stdio.h", *headers]]
    if "driver_types.h" in headers:  # it names its structures by tag only
        tags = re.findall(r"^} (\w+);", (ABI / "cuda_runtime.h").read_text(), re.MULTILINE)
        includes += [f"typedef struct {tag} {tag};" for tag in tags]
    prints = [f'printf("%lld\\n", (long long)({expression}));' for expression in wanted]
    source = "\n".join([*includes, "int main(void) {", *prints, "}"])
    program = scratch / "print_values"
    subprocess.run(
        ["cc", "-w", *nvidia_include_flags(), "-xc", "-", "-o", program], input=source, text=True, check=True
    )
    return dict(zip(wanted, subprocess.check_output([program], text=True).split(), strict=True))


def differences(header, real_headers, scratch):
    wanted = list(expressions(header, scratch))
    assert wanted
    ours = evaluate(wanted, [header], scratch)
    real = evaluate(wanted, real_headers, scratch)
    return [f"{each} is {real[each]}, not {ours[each]}" for each in wanted if ours[each] != real[each]]


@pytest.mark.parametrize("header", sorted({path.name for path in ABI.glob("*.h")} - COMPARED_ELSEWHERE))
def test_every_constant_size_and_offset_is_the_real_one(header, tmp_path):
    assert differences(ABI / header, REAL_HEADERS[header], tmp_path) == []


def test_a_wrong_constant_and_a_wrong_layout_are_both_seen(tmp_path):
    header = tmp_path / "wrong.h"
    header.write_text("enum { NVML_SUCCESS = 7 }; typedef struct { unsigned memory; } nvmlUtilization_t;")
    assert differences(header, ["nvml.h"], tmp_path) == [
        "NVML_SUCCESS is 0, not 7",
        "sizeof(nvmlUtilization_t) is 8, not 4",
        "offsetof(nvmlUtilization_t, memory) is 4, not 0",
    ]


def test_no_such_constant_is_typed_where_it_would_not_be_compared():
    definition = re.compile(r"(?:#define +|[{,]\s*)((?:CU|CUDA_ERROR|EGL|GLX?|NVML|VK)_\w+) +=? *-?\d")
    sources = [path for path in (ROOT / "native").rglob("*.[ch]") if path.parent != ABI]
    assert definition.search((ABI / "gl.h").read_text())
    assert [(path.name, name) for path in sources for name in definition.findall(path.read_text())] == []


@pytest.mark.parametrize(
    ("library", "header", "macro"),
    [
        ("libcuda.so.1", "cudaGL.h", "__CUDA_API_VERSION_INTERNAL"),
        ("libcuda.so.1", "cudaGL.h", "CUDA_API_PER_THREAD_DEFAULT_STREAM"),
        ("libcuda.so.1", "cudaEGL.h", "CUDA_API_PER_THREAD_DEFAULT_STREAM"),
        ("libnvidia-ml.so.1", "nvml.h", "NVML_NO_UNVERSIONED_FUNC_DEFS"),
    ],
)
def test_every_function_that_a_program_can_link_to_is_there(library, header, macro):
    preprocess = ["cc", "-E", f"-D{macro}", *nvidia_include_flags(), "-include", header, "-xc", "/dev/null"]
    source = subprocess.check_output(preprocess, text=True)
    declared = re.findall(r"(?:CUresult|nvmlReturn_t)\s+(\w+)\s*\(", source)
    standin = ctypes.CDLL(built("simulated") / library)
    assert len(declared) > 300
    assert [name for name in declared if not hasattr(standin, name)] == []
