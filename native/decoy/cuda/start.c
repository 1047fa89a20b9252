/* What comes before any device is named: the driver's view of the environment, cuInit, and looking functions up. */
#include <dlfcn.h>
#include <stdlib.h>

#include "callers.h"
#include "edges.h"
#include "handlers.h"
#include "visible.h"

/* The program keeps its mask, in the profile's numbers. */
void read_variable(Request *request) {
    const char *name = pointer_at(request, 0);
    bool is_driver = starts_with(short_name(request->call->hook->library), "libcuda.so");
    if (is_driver && equal(name, MASK_VARIABLE)) answer(request, (Word)mask_for_driver());
    if (!is_driver && starts_with(name, "NCCL_")) answer(request, (Word)variable_for_nccl(name, getenv(name)));
}

/* Nsight Compute answers a program's dlsym with driver functions of its own, which we never see (measured). */
static int report_profiler(struct dl_phdr_info *library, UNUSED size_t size, UNUSED void *data) {
    const char *name = file_name(library->dlpi_name);
    if (starts_with(name, "libcuda-injection")) report_limit(PROFILER, name);
    return 0;
}

void start(Request *request) {
    if (!succeeds(request)) return;
    note_cuda_started();
    if (visible_count() > 1) dl_iterate_phdr(report_profiler, NULL);
    Library caller = request->call->hook->library;
    if (view_of(caller) == HAS_STATIC_RUNTIME && !shows_only_the_real_gpu())
        report_limit(STATIC_RUNTIME, short_name(caller));
}

/* What is looked up inside another call is kept for later ones, so only the caller's own view counts here. */
static void look_up_in_version(Request *request, int version) {
    const char *name = pointer_at(request, 0);
    void **found = pointer_at(request, 1);
    if (!succeeds(request) || !name || !found) return;
    Library caller = calling_library(request->call);
    *found = witness->hand_over((Function){caller, name, version, *found, view_of(caller) != SEES_DECOYS});
}

void look_up(Request *request) { look_up_in_version(request, number_at(request, 2)); }

/* The request has only the major version, and entry points also change between minor ones. */
static int exact_runtime_version(const Request *request) {
    int version = request->version;
    Dl_info runtime;
    if (!dladdr(request->call->hook->real, &runtime)) return version;
    void *library = dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return version;
    int (*get_version)(int *) = dlsym(library, "cudaRuntimeGetVersion");
    if (get_version) get_version(&version);
    dlclose(library);
    return version;
}

void look_up_for_runtime(Request *request) { look_up_in_version(request, exact_runtime_version(request)); }

/* site/decoy_runtime.py calls this for each function of the runtime that is linked into cuda.bindings, whose files are
 * in `folder`. The witness hands that call to wrap_runtime_call, so this body runs only if there is no witness. */
EXPORT void *gpu_matrix_decoy_runtime_call(UNUSED const char *name, void *real, UNUSED int version,
                                           UNUSED const char *folder) {
    return real;
}

void wrap_runtime_call(Request *request) {
    note_wrapped_runtimes(pointer_at(request, 3));
    Function function = {
        .caller = request->call->hook->library,
        .name = pointer_at(request, 0),
        .real = pointer_at(request, 1),
        .version = number_at(request, 2),
    };
    answer(request, (Word)witness->hand_over(function));
}
