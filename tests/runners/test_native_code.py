"""Where a finding in native code is, and the header that mends it."""

import re
import subprocess

import pytest

from support import exhaustive

APIS = ["egl", "nvml", "vulkan"]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wcast-qual", "-Werror"]
READS_A_GPU = """
    #include <dlfcn.h>
    int read_memory(unsigned index) {
        void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW), *device, *memory[3];
        ((int (*)(void))dlsym(nvml, "nvmlInit_v2"))();
        ((int (*)(unsigned, void **))dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2"))(index, &device);
        return ((int (*)(void *, void *))dlsym(nvml, "nvmlDeviceGetMemoryInfo"))(device, memory);
    }
"""
MAIN = "int read_memory(unsigned); int main(void) { return !!read_memory(0); }"


def finding_of(project):
    return project.run_on("pair", "--cell", "command.index-1", "--", "./program").finding


def write_headers(project):
    for api in APIS:
        project.write(f"{api}_index.h", project.call("snippet", api, "--language", "c").out)
    return "".join(f'#include "{api}_index.h"\n' for api in APIS)


@pytest.mark.parametrize(
    ("flags", "where"),
    [
        (["-g", "-O2"], r"source\.c:7 in read_memory"),
        exhaustive(["-g", "-no-pie", "-fno-plt"], r"source\.c:7 in read_memory"),
        ([], r"program\+0x[0-9a-f]+ in read_memory"),
        (["-s"], r"program\+0x[0-9a-f]+"),
    ],
)
def test_a_finding_says_as_much_as_the_build_allows(project, flags, where):
    project.compile(READS_A_GPU + MAIN, "program", *flags, "-ldl")
    finding = finding_of(project)
    assert re.fullmatch(where, finding["where"])
    assert "snippet nvml --language c" in finding["fix"]


def test_a_library_with_no_lines_is_named_after_its_callers_line(project):
    project.compile(READS_A_GPU, "libcuda_stats.so", "-shared", "-fPIC", "-ldl")
    project.compile(MAIN, "program", "-g", f"-L{project.folder}", "-lcuda_stats", "-Wl,-rpath,.")
    where = finding_of(project)["where"]
    assert re.fullmatch(r"source\.c:1 in main; through libcuda_stats\.so\+0x[0-9a-f]+ in read_memory", where)


def test_a_fetched_dependencys_line_gives_way_to_the_projects(project):
    project.write("_deps/stats-src/stats.h", READS_A_GPU)
    project.compile(f'#include "_deps/stats-src/stats.h"\n{MAIN}', "program", "-g", "-O2", "-ldl")
    assert finding_of(project)["where"] == "source.c:2 in main"


def test_a_line_in_a_header_is_that_headers(project):
    project.write("include/stats.h", READS_A_GPU)
    project.compile(f'#include "include/stats.h"\n{MAIN}', "program", "-gdwarf-5", "-ldl")
    assert finding_of(project)["where"] == "include/stats.h:7 in read_memory"


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-std=c++17", "-xc++", "-Wold-style-cast"]])
def test_the_headers_compile_cleanly_together_and_beside_the_vendors(project, compiler):
    includes = write_headers(project)
    vendors = "#include <EGL/egl.h>\n#include <EGL/eglext.h>\n#include <vulkan/vulkan.h>\n"
    source = project.write("both.c", f"{vendors}{includes}{includes}int main(void) {{ return 0; }}\n")
    subprocess.run([*compiler, *STRICT, "-fsyntax-only", source], check=True)


@pytest.mark.parametrize(
    "profile", ["pair", exhaustive("awkward8"), exhaustive("shuffled8"), exhaustive("software-first")]
)
def test_the_headers_agree_with_the_python_snippets_under_every_mask(project, profile):
    prints = 'printf("%d %d %d\\n", egl_index(0), nvml_index(0), vulkan_index(0));'
    beyond = "return egl_index(99) + nvml_index(99) + vulkan_index(99) != -3;"
    project.compile(f"{write_headers(project)}int main(void) {{ {prints} {beyond} }}", "program", "-ldl")
    for api in APIS:
        project.write(f"{api}_snippet.py", project.call("snippet", api).out)
    project.write(
        "compare.py",
        """
        import subprocess, egl_snippet, nvml_snippet, vulkan_snippet
        expected = [egl_snippet.egl_index(), nvml_snippet.nvml_index(), vulkan_snippet.vulkan_index()]
        assert list(map(int, subprocess.check_output("./program").split())) == expected
        """,
    )
    done = project.run_on(profile, "--", "python", "compare.py")
    assert (done.code, done.kinds) == (0, []), done.out
