#include "decoys.h"

#include "audit/libraries.h"
#include "cuda.h"
#include "decoy/bridge.h"
#include "events/event.h"
#include "ownership.h"
#include "profilers.h"
#include "text.h"
#include "work.h"

enum { NO_ROW = -1, VERSIONS_IN_MAJOR = 1000 };

static const struct {
    const char *name;
    bool is_for_all;
} rows[] = {
#define CALL(name, ...) {#name, false},
#define FOR_ALL(name, ...) {#name, true},
#include "decoy/calls.h"
};

bool has_decoy_calls(Library library) { return has_decoys() && (is_cuda_runtime(library) || is_nccl(library)); }

bool reads_decoy_variables(Library library) { return has_decoys() && (is_cuda(library) || is_nccl(library)); }

static bool has_same_signature(const char *suffix) {
    const char *rest = after_prefix(suffix, "_v2");
    if (!rest) rest = suffix;
    return !*rest || equal(rest, "_ptsz") || equal(rest, "_ptds");
}

/* A row for a later version comes after the row for the first. */
static int row_of(const char *name) {
    for (int row = COUNT(rows) - 1; row >= 0; row--) {
        const char *suffix = after_prefix(name, rows[row].name);
        if (suffix && has_same_signature(suffix)) return row;
    }
    return NO_ROW;
}

static void serve(Call *);

static void *hand_over(Function function) {
    HandedOver handed = {{row_of(function.name), function.version}};
    if (handed.row == NO_ROW || (function.sees_true_device && !rows[handed.row].is_for_all)) return function.real;
    return intercept((Hook){function.real, serve, handed.as_data, function.caller});
}

static void *hand_over_looked_up(Function function) {
    function.name = cuda_entry_point(function.name, function.version);
    return hand_over(function);
}

static void do_nothing(UNUSED Call *call) {}

static Handler load_decoys(void) {
    static const WitnessServices services = {hand_over_looked_up, make_call, record_cuda_context, note_release,
                                             take_answers_from};
    Library library = load_decoy_library();
    Handler (*connect)(const WitnessServices *) = library ? address_in(library, "gpu_matrix_decoy_connect") : NULL;
    if (connect) return connect(&services);
    report_gap("the decoys' CUDA library could not be loaded");
    return do_nothing;
}

/* Two threads may both load the library, which does no harm. */
static void serve(Call *call) {
    static Handler loaded;
    Handler handler = __atomic_load_n(&loaded, __ATOMIC_ACQUIRE);
    if (!handler) {
        handler = load_decoys();
        __atomic_store_n(&loaded, handler, __ATOMIC_RELEASE);
    }
    handler(call);
}

/* The runtime's own name has its major version, as in libcudart.so.13 or a wheel's libcudart-1a2b3c4d.so.12.9.79. */
static int runtime_version(Library library) {
    if (!is_cuda_runtime(library)) return 0;
    const char *name = (const char *)dynamic_table(library, DT_STRTAB) + dynamic_value(library, DT_SONAME);
    while (*name && !starts_with(name, ".so.")) name++;
    return *name ? (int)parse_number(after_prefix(name, ".so.")) * VERSIONS_IN_MAJOR : 0;
}

static bool is_served(const Binding *binding) {
    Library to = binding->to;
    if (equal(binding->name, "getenv")) return reads_decoy_variables(binding->from);
    if (binding->from == to) return false;
    return is_cuda(to) || is_cuda_runtime(to) || is_nccl(to) || is_named(to, "libgpu_matrix_decoy");
}

void *show_decoys(const Binding *binding, void *watched) {
    if (!has_decoys()) return watched;
    if (is_nvml(binding->to) && is_profiler(binding->from)) return bypass_decoy_nvml(binding);
    if (!is_served(binding)) return watched;
    return hand_over((Function){binding->from, binding->name, runtime_version(binding->to), watched, false});
}
