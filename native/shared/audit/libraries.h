/* The libraries that are known by name. */
#pragma once
#include "symbols.h"
#include "text.h"

static inline bool is_libc(Library library) { return is_named(library, "libc.so") || is_named(library, "libc-2."); }

/* Its functions moved to libc in glibc 2.34. */
static inline bool is_libdl(Library library) { return is_named(library, "libdl.so") || is_named(library, "libdl-2."); }

static inline bool is_cuda(Library library) { return is_named(library, "libcuda.so"); }

static inline bool is_cuda_runtime(Library library) { return is_named(library, "libcudart"); }

static inline bool is_nvml(Library library) { return is_named(library, "libnvidia-ml.so"); }

/* A wheel's own copy has a hash in its name, as in libEGL-1a2b3c4d.so.1. */
static inline bool is_egl_loader(Library library) {
    return is_named(library, "libEGL.") || is_named(library, "libEGL-");
}

/* The libraries that programs call for graphics, as opposed to the drivers behind them. */
static inline bool is_graphics_loader(Library library) {
    static const char *const prefixes[] = {
        "libGL.",     "libGL-",        "libGLX.",    "libGLX-",    "libOpenGL", "libGLESv2.",
        "libGLESv2-", "libGLESv1_CM.", "libvulkan.", "libvulkan-", NULL,
    };
    return is_egl_loader(library) || starts_with_any(file_name(library->l_name), prefixes);
}

static inline bool is_nvidia_driver(Library library) {
    return is_named(library, "libGLX_nvidia.") || is_named(library, "libEGL_nvidia.") ||
           is_named(library, "libnvidia-");
}

/* The driver's libraries, and those of NVIDIA's that work beside it. */
static inline bool is_nvidias(Library library) {
    static const char *const prefixes[] = {
        "libcuda.", "libcuda-",    "libcudadebugger.", "libcudart", "libcufile",  "libcupti",
        "libdcgm",  "libnvcuvid.", "libnvoptix.",      "libnvperf", "libnvshmem", NULL,
    };
    const char *name = file_name(library->l_name);
    return is_nvidia_driver(library) || contains(name, "_nvidia.so") || starts_with_any(name, prefixes);
}

/* Those of ours that do not bear the name of one of NVIDIA's. */
static inline bool is_stand_in(Library library) {
    const char *name = file_name(library->l_name);
    return starts_with(name, "libgpu_matrix_") || contains(name, "_simulated.so") || contains(name, "_decoy.so");
}

static inline bool is_nccl(Library library) { return is_named(library, "libnccl"); }

/* MPI, UCX or NCCL. */
static inline bool is_transport(Library library) {
    static const char *const prefixes[] = {
        "libmpi.", "libmpi-", "libmpi_", "libmpich", "libmpifort", "libucp.", "libucp-", "libuct", NULL,
    };
    return is_nccl(library) || starts_with_any(file_name(library->l_name), prefixes);
}

/* As a sanitizer or fakeroot does. */
static inline bool wraps_file_calls(Library library) {
    return definition_in(library, "fopen") || definition_in(library, "open64");
}
