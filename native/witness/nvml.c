/* Every NVML call that reads or sets one GPU's state. They are known by name, so a newer driver's are watched too.
 * Each takes its GPU first, and at most six integers or pointers in all, which a test checks against nvml.h.
 *
 * Calls that only say which GPU a handle is, or how two are joined, are not recorded: sound code uses them to find
 * its own GPU. */
#include "abi/nvml.h"

#include "python.h"
#include "text.h"
#include "touch.h"
#include "watchers.h"

static const char *const device_calls[] = {
    "nvmlDevice",
    "nvmlGpmSampleGet",
    "nvmlGpmMigSampleGet",
    "nvmlGpmQueryDeviceSupport",
    "nvmlGpmQueryIfStreamingEnabled",
    "nvmlGpmSetStreamingEnabled",
    "nvmlVgpuTypeGetMaxInstances",
    NULL,
};

/* These say which GPU or MIG instance a handle is. Sound code uses them on every GPU, to find its own. */
static const char *const identifying_calls[] = {
    "nvmlDeviceGetUUID",
    "nvmlDeviceGetIndex",
    "nvmlDeviceGetPciInfo",
    "nvmlDeviceGetMinorNumber",
    "nvmlDeviceGetSerial",
    "nvmlDeviceGetBoardId",
    "nvmlDeviceGetModuleId",
    "nvmlDeviceGetPdi",
    "nvmlDeviceIsMigDeviceHandle",
    "nvmlDeviceGetMaxMigDeviceCount",
    "nvmlDeviceGetMigDeviceHandleByIndex",
    "nvmlDeviceGetDeviceHandleFromMigDeviceHandle",
    "nvmlDeviceGetGpuInstanceId",
    "nvmlDeviceGetComputeInstanceId",
    NULL,
};

/* These take no handle, or ask how two GPUs are joined. */
static const char *const other_calls[] = {
    "nvmlDeviceGetCount",
    "nvmlDeviceGetHandleBy",
    "nvmlDeviceDiscoverGpus",
    "nvmlDeviceModifyDrainState",
    "nvmlDeviceQueryDrainState",
    "nvmlDeviceRemoveGpu",
    "nvmlVgpuTypeGetMaxInstancesPer",
    "nvmlDeviceOnSameBoard",
    "nvmlDeviceGetP2PStatus",
    "nvmlDeviceGetTopologyCommonAncestor",
    NULL,
};

enum { NO_FIELD = -1 };

static void record_call(Call *call, const char *uuid, long field) {
    Event event;
    if (!event_begin(&event, "nvml")) return;
    event_text(&event, "uuid", uuid);
    event_text(&event, "call", call->hook->data);
    event_number(&event, "result", (int)call->result);
    if (field != NO_FIELD) event_number(&event, "field", field);
    finish_with_stack(&event, call);
}

/* A handle that NVML refuses has no UUID, and so makes no event. */
static void on_device_call(Call *call) {
    int result = (int)make_call(call);
    int (*get_uuid)(Word device, char *, unsigned) = address_in(call->hook->library, "nvmlDeviceGetUUID");
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    if (!get_uuid || get_uuid(call->arguments[0], uuid, sizeof uuid) != NVML_SUCCESS) return;
    if (result != NVML_SUCCESS || !equal(call->hook->data, "nvmlDeviceGetFieldValues")) {
        record_call(call, uuid, NO_FIELD);
        return;
    }
    /* This one call can read anything from the count of NVLinks to the power drawn. */
    const nvmlFieldValue_t *values = (const nvmlFieldValue_t *)call->arguments[2];
    for (int n = 0; n < (int)call->arguments[1]; n++) record_call(call, uuid, values[n].fieldId);
}

static bool is_state_call(const char *name) {
    return starts_with_any(name, device_calls) && !starts_with_any(name, identifying_calls) &&
           !starts_with_any(name, other_calls);
}

void *watch_nvml(const Binding *binding) {
    void *address = binding->real;
    if (is_state_call(binding->name)) address = intercept((Hook){address, on_device_call, binding->name, binding->to});
    return touching(TOUCH_NVML, binding->to, address);
}
