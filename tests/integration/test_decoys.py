"""Decoy hosts, standing on a simulated GPU in place of a real one."""

from importlib.metadata import files

import pytest

from support import GPU_MATRIX, exhaustive

REAL = "GPU-a1b2c3d4-1111-4222-8333-abcdef012345"


def column(host, name):
    return [gpu[name] for gpu in host["gpus"]]


def on_decoys(project, code, *arguments):
    return project.python(code, "--host", "decoy", *arguments, inside="simulated:single")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--mask", "5"],
        exhaustive(["--slot", "5"]),
        exhaustive(["--mask", "GPU-944136b9"]),
        exhaustive(["--slot", "5", "--mask", REAL]),
    ],
)
def test_the_real_gpu_takes_its_slot_in_every_list(project, arguments):
    code = (
        "import kit; print(kit.cuda_count(), kit.cuda_uuid(0), kit.nvml_index(0), kit.egl_index(0), "
        "kit.nvml_count(), len(kit.egl_devices()))"
    )
    assert on_decoys(project, code, *arguments).out.split() == ["1", REAL, "5", "3", "8", "10"]


def test_with_no_mask_cuda_counts_what_nvml_does(project):
    assert on_decoys(project, "import kit; print(kit.cuda_count(), kit.nvml_count())").out == "8 8\n"


def test_a_child_sees_what_its_own_mask_names_and_is_flagged_outside_its_parents(project):
    code = f"""
        import os, subprocess
        for mask in ["{REAL[:9]}", "5,-1,2", "5,0", None]:
            env = {{name: value for name, value in (os.environ | {{"CUDA_VISIBLE_DEVICES": mask}}).items() if value}}
            subprocess.run(["python", "-c", "import kit; print(kit.cuda_count()); kit.compute(0)"], env=env)
    """
    done = on_decoys(project, code, "--mask", "5")
    assert done.out.split() == ["1", "1", "2", "8"]
    assert done.err.count("cuda-on-hidden-gpu") == 1


def test_contexts_on_two_decoys_at_once_are_told_apart(project):
    project.program("import kit; kit.render(0); kit.render(2)", "decoy", masks=["5"])
    done = project.run(inside="simulated:single")
    uuids = column(done.report["host"], "uuid")
    assert [context["uuid"] for context in done.report["cells"][0]["contexts"]] == [uuids[6], uuids[4]]
    assert done.report["host"]["real_uuid"] == REAL
    assert done.report["cells"][0]["gpus"] == [uuids[5]]


def test_a_suite_that_needs_two_gpus_has_a_control_that_sees_every_decoy(project):
    project.program("import kit; kit.compute(1); kit.render(kit.egl_index(1))", "decoy:pair", gpus=[2])
    done = project.run(inside="simulated:single")
    assert done.code == 0, done.out
    assert set(done.statuses) == {"passed"}
    assert done.report["cells"][0]["mask"] is None
    assert done.contexts == [("cuda", 1), ("graphics", 1)]
    assert any("decoy ordinals of one GPU" in note for note in done.report["notes"])


def test_a_limit_of_decoys_is_neither_a_finding_nor_a_pass(project):
    runtime = "import ctypes, sys, kit; runtime = ctypes.CDLL('libcudart.so.13'); "
    too_much = "runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 40))"
    archive = next(file for file in files("nvidia-cuda-runtime") if file.name == "libcudart_static.a").locate()
    source = "int cudaGetDeviceCount(int *); int main(void) { int count; return cudaGetDeviceCount(&count); }"
    project.compile(source, "static", archive, "-ldl", "-lrt", "-pthread", "-l:libstdc++.so.6")
    project.matrix(
        "decoy",
        static={"command": ["./static"], "masks": ["5,2"]},
        fails={"command": ["python", "-c", f"{runtime} kit.render(0); sys.exit({too_much})"], "masks": ["5,2"]},
        recovers={"command": ["python", "-c", runtime + too_much], "masks": ["5,2"]},
    )
    done = project.run(inside="simulated:single")
    assert done.statuses == ["not-covered", "not-covered", "passed"], done.out
    assert "has CUDA's runtime linked in" in done.report["cells"][0]["reason"]
    assert "cudaMalloc ran out of memory" in done.report["cells"][1]["reason"]
    assert done.kinds == []
    assert done.code == 3
    assert [each["suite"] for each in done.report["unchecked"]] == ["static", "fails"]


def test_a_test_that_expects_to_run_out_of_memory_hides_no_other_tests_fault(project):
    code = """
        import ctypes, kit, pytest

        def test_too_much():
            assert ctypes.CDLL("libcudart.so.13").cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 40))

        @pytest.mark.gpus(2)
        def test_order():
            assert kit.nvml_index(0) < kit.nvml_index(1)
    """
    project.tests(code, "decoy:pair", masks=["0,1", "1,0"])
    done = project.run(inside="simulated:single")
    assert done.statuses[:2] == ["passed", "failed"]
    assert done.finding["axis"] == "order"


def test_a_program_built_with_address_sanitizer_passes(project):
    project.compile("int main(void) { return 0; }", "program", "-fsanitize=address")
    done = project.call("exec", "--host", "decoy", "--mask", "5", "--", "./program", inside="simulated:single")
    assert done.code == 0, done.err


def test_a_nested_run_inherits_the_decoys_the_slot_and_the_lease(project):
    project.program("import kit; kit.render(kit.egl_index(0)); print(os.environ['LD_AUDIT'].count('witness'))", "auto")
    nested_run = [*GPU_MATRIX, "run", "--host", "real"]
    done = project.call("exec", "--host", "decoy:pair", "--mask", "1", "--", *nested_run, inside="simulated:single")
    host = done.report["host"]
    assert done.code == 0, done.out
    assert host["mode"] == "decoy"
    assert host["allocation"] == column(host, "uuid")[1:]
    assert done.log(1) == "1\n"


def test_a_display_closes_after_the_vendor_beneath_has_stopped_answering_look_ups(project):
    """NVIDIA's does that at exit, and its Vulkan driver then closes its displays."""
    vendor = """
        #include <dlfcn.h>
        int ended;
        static void *(*real)(const char *);
        static void *look_up(const char *name) { return ended ? 0 : real(name); }
        int __egl_Main(int abi, void *exports, void *id, void **imports) {
            int (*start)(int, void *, void *, void **) = dlsym(dlopen("libEGL_simulated.so", 1), "__egl_Main");
            if (!start(abi, exports, id, imports)) return 0;
            real = imports[3];
            imports[3] = look_up;
            return 1;
        }
    """
    project.compile(vendor, "vendor.so", "-shared", "-fPIC")
    code = """
        import ctypes, os
        os.environ["GPU_MATRIX_DECOY_EGL"] = "./vendor.so"
        egl = ctypes.CDLL("libEGL.so.1")
        egl.eglGetDisplay.restype = ctypes.c_void_p
        display = ctypes.c_void_p(egl.eglGetDisplay(None))
        print(egl.eglInitialize(display, None, None))
        ctypes.c_int.in_dll(ctypes.CDLL("./vendor.so"), "ended").value = 1
        print(egl.eglTerminate(display), hex(egl.eglGetError()))
    """
    done = on_decoys(project, code, "--mask", "5")
    assert done.code == 0
    assert done.out.split() == ["1", "1", "0x3000"]


def test_nvidia_smi_lists_the_profile(project):
    smi = (
        "nvidia-smi -L | sed -n '6p;$='; "
        "nvidia-smi -i 5 --query-gpu=index,uuid,memory.total --format=csv,noheader,nounits"
    )
    done = project.call("exec", "--host", "decoy", "--mask", "5", "--", "sh", "-c", smi, inside="simulated:single")
    assert done.out.splitlines() == [
        f"GPU 5: NVIDIA H100 80GB HBM3 (UUID: {REAL})",
        "8",
        f"5, {REAL}, 81559",
    ]


def test_a_child_with_a_filtered_environment_stays_on_the_decoys(project):
    code = """
        import kit, os, subprocess, sys
        kept = {"CUDA_VISIBLE_DEVICES": "5", "PYTHONPATH": os.path.dirname(kit.__file__), "LD_LIBRARY_PATH": "/opt"}
        child = "import kit; print(kit.cuda_uuid(0), kit.nvml_index(0), kit.egl_index(0)); kit.render(0)"
        subprocess.run([sys.executable, "-c", child], env=kept)
    """
    done = on_decoys(project, code, "--mask", "5")
    assert done.out.split() == [REAL, "5", "3"]
    assert "graphics-on-hidden-gpu" in done.err
