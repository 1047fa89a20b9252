/* CUDA's start-up and contexts. The driver is asked only after the program's own call succeeded. */
#include "cuda.h"

#include "decoy_library.h"
#include "ownership.h"
#include "python.h"
#include "text.h"
#include "touch.h"
#include "watchers.h"
#include "work.h"

typedef struct {
    const char *name;
    int device_argument;
} ContextCall;

static const ContextCall context_calls[] = {
    {"cuDevicePrimaryCtxRetain", 1}, {"cuCtxCreate", 2},      {"cuCtxCreate_v2", 2},   {"cuCtxCreate_v3", 4},
    {"cuCtxCreate_v4", 3},           {"cuGLCtxCreate_v2", 2}, {"cuGreenCtxCreate", 2},
};

/* cuGetProcAddress takes a base name and a CUDA version, and picks the entry point (documented). Newest first. */
static const struct {
    const char *base_name;
    int since_version;
    const char *entry_point;
} entry_points[] = {
    {"cuCtxCreate", 12050, "cuCtxCreate_v4"},
    {"cuCtxCreate", 11040, "cuCtxCreate_v3"},
    {"cuCtxCreate", 3020, "cuCtxCreate_v2"},
    {"cuCtxGetDevice", 13000, "cuCtxGetDevice_v2"},
    {"cuCtxSynchronize", 13000, "cuCtxSynchronize_v2"},
    {"cuGLCtxCreate", 3020, "cuGLCtxCreate_v2"},
    {"cuMemAdvise", 12020, "cuMemAdvise_v2"},
    {"cuMemPrefetchAsync", 12020, "cuMemPrefetchAsync_v2"},
    {"cuMulticastBindAddr", 13010, "cuMulticastBindAddr_v2"},
    {"cuMulticastBindMem", 13010, "cuMulticastBindMem_v2"},
};

static bool succeeds(Call *call) { return (int)make_call(call) == 0; }

static void on_init(Call *call) {
    int result = (int)make_call(call);
    Event event;
    if (!event_begin(&event, "init")) return;
    event_number(&event, "result", result);
    event_finish(&event);
}

void record_cuda_context(const Call *call, int ordinal, const unsigned char uuid[UUID_BYTES]) {
    note_context(ordinal, uuid);
    Event event;
    if (!event_begin(&event, "cuda")) return;
    event_uuid(&event, uuid);
    event_number(&event, "ordinal", ordinal);
    event_flag(&event, "in_python_thread", is_python() && is_thread_of_python());
    finish_with_stack(&event, call);
}

static void on_context(Call *call) {
    if (has_decoys()) return; /* Only they know which ordinal the program chose, and they record it. */
    const ContextCall *context_call = call->hook->data;
    int ordinal = (int)call->arguments[context_call->device_argument];
    if (!succeeds(call)) return;
    bool is_primary = starts_with(context_call->name, "cuDevicePrimaryCtx"); /* which is released, not destroyed */
    if (!is_primary) note_handle(*(const Word *)call->arguments[0], ordinal);
    int (*get_uuid)(unsigned char *, int) = address_in(call->hook->library, "cuDeviceGetUuid");
    unsigned char uuid[UUID_BYTES];
    if (get_uuid && get_uuid(uuid, ordinal) == 0) record_cuda_context(call, ordinal, uuid);
}

static void on_release(Call *call) {
    if (!has_decoys() && succeeds(call)) note_release((int)call->arguments[0], false);
}

static void on_reset(Call *call) {
    if (!has_decoys() && succeeds(call)) note_release((int)call->arguments[0], true);
}

static void on_destruction(Call *call) {
    if (!has_decoys() && succeeds(call)) note_release(owner_of_handle(call->arguments[0]), false);
}

const char *cuda_entry_point(const char *name, int version) {
    for (size_t n = 0; n < COUNT(entry_points); n++)
        if (equal(name, entry_points[n].base_name) && version >= entry_points[n].since_version)
            return entry_points[n].entry_point;
    return name;
}

static void on_look_up(Call *call) {
    const char *name = (const char *)call->arguments[0];
    void **found = (void **)call->arguments[1];
    int version = (int)call->arguments[2];
    if (!succeeds(call) || !name || !found) return;
    *found = watch_cuda(&(Binding){.to = call->hook->library, .name = cuda_entry_point(name, version), .real = *found});
}

static void *with_events(const Binding *binding) {
    if (equal(binding->name, "cuInit")) return intercept_binding(binding, on_init);
    if (starts_with(binding->name, "cuGetProcAddress")) return intercept_binding(binding, on_look_up);
    if (starts_with(binding->name, "cuDevicePrimaryCtxRelease")) return intercept_binding(binding, on_release);
    if (starts_with(binding->name, "cuDevicePrimaryCtxReset")) return intercept_binding(binding, on_reset);
    if (starts_with(binding->name, "cuCtxDestroy")) return intercept_binding(binding, on_destruction);
    for (size_t n = 0; n < COUNT(context_calls); n++)
        if (equal(binding->name, context_calls[n].name))
            return intercept((Hook){binding->real, on_context, &context_calls[n], binding->to});
    return watch_work(binding);
}

/* Such a call leads to NVIDIA's private interfaces, and is left alone. */
static bool is_private(const Binding *binding) { return contains(binding->name, "GetExportTable"); }

void *watch_cuda(const Binding *binding) {
    return is_private(binding) ? binding->real : touching(TOUCH_CUDA, binding->to, with_events(binding));
}

/* The runtime answers some calls, such as for the count of devices, without asking the driver again. */
void *watch_cuda_runtime(const Binding *binding) {
    return is_private(binding) ? binding->real : touching(TOUCH_CUDA, binding->to, binding->real);
}
