/* Decides which bindings are watched, and by which watcher. */
#include "audit/hooks.h"

#include "audit/libraries.h"
#include "ctest.h"
#include "decoys.h"
#include "googletest.h"
#include "text.h"
#include "touch.h"
#include "vulkan_refusals.h"
#include "watchers.h"

typedef void *(*Watcher)(const Binding *);

static const struct {
    const char *name;
    Watcher watcher;
} libc_functions[] = {
    {"setenv", watch_environment_change},    {"putenv", watch_environment_change},
    {"unsetenv", watch_environment_change},  {"clearenv", watch_environment_change},
    {"getenv", watch_environment_read},      {"secure_getenv", watch_environment_read},
    {"setuid", watch_user_change},           {"seteuid", watch_user_change},
    {"setreuid", watch_user_change},         {"setresuid", watch_user_change},
    {"dladdr", watch_address_query},         {"dladdr1", watch_address_query},
    {"__libc_freeres", watch_final_freeing},
};

static Watcher libc_watcher_of(const char *name) {
    if (starts_a_program(name)) return watch_children;
    if (takes_a_path(name)) return watch_driver_files;
    for (size_t n = 0; n < COUNT(libc_functions); n++)
        if (equal(name, libc_functions[n].name)) return libc_functions[n].watcher;
    return NULL;
}

static bool is_graphics_call(const char *name) {
    return starts_with(name, "gl") || starts_with(name, "egl") || starts_with(name, "vk");
}

/* Libraries ask for NCCL's version as they load, whether or not they will use it. */
static bool is_transport_call(const char *name) {
    static const char *const prefixes[] = {"MPI_", "mpi_", "ucp_", "uct_", "nccl", NULL};
    return starts_with_any(name, prefixes) && !equal(name, "ncclGetVersion");
}

static void *watch_transport(const Binding *binding) { return touching(TOUCH_TRANSPORT, binding->to, binding->real); }

static bool is_of_the_driver(Library library) { return is_cuda(library) || is_nvidia_driver(library); }

static bool is_graphics_stack(Library library) { return is_graphics_loader(library) || is_nvidia_driver(library); }

/* A library that is layered over another of its own kind is watched from above only. */
static Watcher watcher_of(const Binding *binding) {
    Library from = binding->from;
    Library to = binding->to;
    const char *name = binding->name;
    if (is_ctest_call(name)) return watch_ctest;
    if (is_googletest_call(name)) return watch_googletest;
    if (is_libc(to) || is_libdl(to)) return is_of_the_driver(from) ? NULL : libc_watcher_of(name);
    if (starts_with(name, "cu") && is_cuda(to) && !is_cuda(from)) return watch_cuda;
    if (starts_with(name, "cuda") && is_cuda_runtime(to)) return watch_cuda_runtime;
    if (starts_with(name, "nvml") && is_nvml(to) && !is_nvml(from)) return watch_nvml;
    if (starts_with(name, "egl") && is_egl_loader(to) && is_nvidia_driver(from)) return watch_egl_for_driver;
    if (equal(name, "__egl_Main") && is_egl_loader(from)) return watch_egl_vendor;
    if (equal(name, "__glx_Main") && !definition_in(from, name)) return watch_glx_vendor;
    if (equal(name, "vk_icdGetInstanceProcAddr") && !definition_in(from, name)) return watch_vulkan_driver;
    if (is_learning() && is_graphics_call(name) && is_graphics_loader(to) && !is_graphics_stack(from))
        return watch_graphics_call;
    if (is_learning() && is_transport_call(name) && is_transport(to) && !is_transport(from)) return watch_transport;
    if (takes_a_path(name) && wraps_file_calls(to)) return watch_driver_files;
    return NULL;
}

/* The driver's own libraries are left as they are, but for the mask that it reads among decoys. */
bool may_hook_calls_from(Library library) { return !is_of_the_driver(library) || reads_decoy_variables(library); }

bool may_hook(const char *name) {
    if (starts_with(name, "_Z")) return false; /* C++, as most of a large library's names are */
    if (is_learning() && (is_graphics_call(name) || is_transport_call(name))) return true;
    if (is_ctest_call(name) || is_googletest_call(name)) return true;
    if (has_decoys() && starts_with(name, "ncclCommInit")) return true;
    return starts_with(name, "cu") || starts_with(name, "nvml") || libc_watcher_of(name);
}

void *hook(const Binding *binding) {
    Watcher watcher = watcher_of(binding);
    void *address = watcher ? watcher(binding) : binding->real;
    return show_decoys(binding, watch_vulkan_refusals(binding, address));
}
