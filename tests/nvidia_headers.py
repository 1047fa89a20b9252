"""Reads NVIDIA's headers, and says which functions name a device or a context, and where."""

import functools
import importlib.metadata
import re
import subprocess
import tempfile
from pathlib import Path

from pycparser import CParser, c_ast

NVIDIA_PACKAGES = {"nvidia-cuda-runtime": "cuda.h", "nvidia-nvml-dev": "nvml.h"}
LIBC_TYPES = ["size_t", "intptr_t", "uintptr_t", "bool"]
LIBC_TYPES += [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]

CUDA_HEADERS = ["cuda.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h"]
CUDA_HEADERS += ["cuda_runtime_api.h", "cuda_gl_interop.h", "cuda_egl_interop.h", "cuda_vdpau_interop.h"]
# The parser does not know the extensions in other makers' headers, and needs only the names of their types.
OTHERS_HEADERS = [
    "stddef.h",
    "stdint.h",
    "stdlib.h",
    "limits.h",
    "GL/gl.h",
    "EGL/egl.h",
    "EGL/eglext.h",
    "vdpau/vdpau.h",
]
OTHERS_TYPES = ["GLuint", "GLenum", "EGLint", "EGLImageKHR", "EGLStreamKHR", "EGLSyncKHR"]
OTHERS_TYPES += ["VdpDevice", "VdpGetProcAddress", "VdpVideoSurface", "VdpOutputSurface"]

HANDLE_TYPES = {"CUdevice", "CUcontext", "CUmemLocation_st", "cudaMemLocation"}
# The runtime's devices are plain ints, known only by their names.
NAME_OF_A_DEVICE = re.compile(r"(?i)(dev|device|ordinal)(s|_arr|_?id|list)?$")


def nvidia_include_flags():
    for package, header in NVIDIA_PACKAGES.items():
        path = next(file for file in importlib.metadata.files(package) if file.name == header)
        yield f"-I{path.locate().parent}"


def parse_cuda_headers():
    """Parses the driver's and the runtime's headers. The first macro makes them declare every version of a call."""
    macros = ["-D__CUDA_API_VERSION_INTERNAL", "-D__attribute__(x)=", "-D__inline__=inline", "-D__restrict__="]
    includes = "".join(f"#include <{header}>\n" for header in CUDA_HEADERS)
    with tempfile.TemporaryDirectory() as scratch:
        for name in OTHERS_HEADERS:
            Path(scratch, name).parent.mkdir(exist_ok=True)
            Path(scratch, name).touch()
        command = ["cc", "-E", "-w", "-nostdinc", f"-I{scratch}", *nvidia_include_flags(), *macros, "-xc", "-"]
        source = subprocess.check_output(command, input=includes, text=True)
    return CParser().parse(f"typedef int {', '.join(LIBC_TYPES + OTHERS_TYPES)};\n{source}")


def nodes_in(node):
    yield node
    for child in node:
        yield from nodes_in(child)


@functools.cache
def cuda_calls():
    """Returns each function's parameters: the type of each that names a device or holds one, and None for the rest."""
    tree = parse_cuda_headers()
    typedefs = {node.name: node.type for node in tree.ext if isinstance(node, c_ast.Typedef)}
    records = [node for node in nodes_in(tree) if isinstance(node, c_ast.Struct | c_ast.Union)]
    members = {record.name: record.decls for record in records if record.decls}

    def device_in(node, name):
        if isinstance(node, c_ast.PtrDecl | c_ast.ArrayDecl | c_ast.TypeDecl):
            found = device_in(node.type, name)
            return f"{found} *" if found and not isinstance(node, c_ast.TypeDecl) else found
        if isinstance(node, c_ast.IdentifierType):
            type_name = node.names[-1]
            if type_name in HANDLE_TYPES:
                return type_name
            if node.names == ["int"]:
                return "int" if NAME_OF_A_DEVICE.search(name or "") else None
            if type_name in typedefs and type_name not in LIBC_TYPES + OTHERS_TYPES:
                return device_in(typedefs[type_name], name)
        if isinstance(node, c_ast.Struct | c_ast.Union):
            if node.name in HANDLE_TYPES:
                return node.name
            return record_with_device(node)
        return None

    being_read = set()

    def record_with_device(record):
        if record in being_read:
            return None
        being_read.add(record)
        has_one = any(device_in(member.type, member.name) for member in record.decls or members.get(record.name, []))
        being_read.remove(record)
        return (record.name or "struct") if has_one else None

    functions = [node for node in tree.ext if isinstance(node, c_ast.Decl) and isinstance(node.type, c_ast.FuncDecl)]
    return {
        function.name: [device_in(each.type, each.name) for each in function.type.args or []] for function in functions
    }
