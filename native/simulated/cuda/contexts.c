/* Contexts. Their records are never freed, so a stale handle gives an error and not a crash. */
#include <stdlib.h>

#include "driver.h"

enum { DEEPEST_STACK = 64, API_VERSION = 3020, LOWEST_PRIORITY = 0, HIGHEST_PRIORITY = -5 };

/* An H100's (measured). It refuses CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH. */
static const size_t usual_limits[] = {
    [CU_LIMIT_STACK_SIZE] = 1024,
    [CU_LIMIT_PRINTF_FIFO_SIZE] = 8650752,
    [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB,
    [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
    [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
    [CU_LIMIT_PERSISTING_L2_CACHE_SIZE] = 9830400,
};

static Context primary[MOST_GPUS];
static __thread Context *stack[DEEPEST_STACK];
static __thread int depth;

Context *current_context(void) { return depth ? stack[depth - 1] : NULL; }

static Context *or_current(Context *context) { return context ? context : current_context(); }

static CUresult check_usable(const Context *context) {
    REQUIRE(context, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(context->users > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    return CUDA_SUCCESS;
}

CUresult check_context(void) { return check_usable(current_context()); }

static void open_context(Context *context, CUdevice device) {
    context->device = device;
    context->id = next_id();
    memcpy(context->limits, usual_limits, sizeof usual_limits);
    count_contexts(device, +1);
}

static void close_context(Context *context) {
    context->users = 0;
    release_all_of(context);
    count_contexts(context->device, -1);
}

EXPORT CUresult cuDevicePrimaryCtxRetain(Context **out, CUdevice device) {
    ENTER();
    REQUIRE(out, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(gpu_at(device), CUDA_ERROR_INVALID_DEVICE);
    Context *context = &primary[device];
    if (context->users == 0) open_context(context, device);
    context->users++;
    *out = context;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER();
    REQUIRE(gpu_at(device), CUDA_ERROR_INVALID_DEVICE);
    Context *context = &primary[device];
    REQUIRE(context->users > 0, CUDA_ERROR_INVALID_CONTEXT);
    context->users--;
    if (context->users == 0) close_context(context);
    return CUDA_SUCCESS;
}
ALIAS(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2);

EXPORT CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    ENTER();
    REQUIRE(gpu_at(device), CUDA_ERROR_INVALID_DEVICE);
    release_all_of(&primary[device]);
    return CUDA_SUCCESS;
}
ALIAS(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2);

EXPORT CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    ENTER();
    REQUIRE(flags && active, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(gpu_at(device), CUDA_ERROR_INVALID_DEVICE);
    *flags = primary[device].flags;
    *active = primary[device].users > 0;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
    ENTER();
    REQUIRE(gpu_at(device), CUDA_ERROR_INVALID_DEVICE);
    primary[device].flags = flags;
    return CUDA_SUCCESS;
}
ALIAS(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2);

EXPORT CUresult cuCtxPushCurrent_v2(Context *context) {
    ENTER();
    REQUIRE(context, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(depth < DEEPEST_STACK, unsupported("cuCtxPushCurrent with so deep a stack of contexts"));
    stack[depth++] = context;
    return CUDA_SUCCESS;
}
ALIAS(cuCtxPushCurrent, cuCtxPushCurrent_v2);

EXPORT CUresult cuCtxPopCurrent_v2(Context **out) {
    ENTER();
    REQUIRE(depth, CUDA_ERROR_INVALID_CONTEXT);
    if (out) *out = current_context();
    depth--;
    return CUDA_SUCCESS;
}
ALIAS(cuCtxPopCurrent, cuCtxPopCurrent_v2);

EXPORT CUresult cuCtxSetCurrent(Context *context) {
    ENTER();
    if (depth) depth--;
    if (!context) return CUDA_SUCCESS;
    return cuCtxPushCurrent_v2(context);
}

EXPORT CUresult cuCtxGetCurrent(Context **out) {
    ENTER();
    REQUIRE(out, CUDA_ERROR_INVALID_VALUE);
    *out = current_context();
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxCreate_v2(Context **out, unsigned flags, CUdevice device) {
    ENTER();
    REQUIRE(out, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(gpu_at(device), CUDA_ERROR_INVALID_DEVICE);
    Context *context = malloc(sizeof *context);
    REQUIRE(context, CUDA_ERROR_OUT_OF_MEMORY);
    *context = (Context){.users = 1, .flags = flags};
    open_context(context, device);
    *out = context;
    return cuCtxPushCurrent_v2(context);
}
ALIAS(cuCtxCreate, cuCtxCreate_v2);

/* The extra parameters share out multiprocessors, which only kernels would notice. */
EXPORT CUresult cuCtxCreate_v3(Context **out, UNUSED void *affinity, UNUSED int count, unsigned flags,
                               CUdevice device) {
    return cuCtxCreate_v2(out, flags, device);
}

EXPORT CUresult cuCtxCreate_v4(Context **out, UNUSED void *parameters, unsigned flags, CUdevice device) {
    return cuCtxCreate_v2(out, flags, device);
}

EXPORT CUresult cuCtxDestroy_v2(Context *context) {
    ENTER();
    REQUIRE(context, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(context->users > 0 && context != &primary[context->device], CUDA_ERROR_INVALID_CONTEXT);
    close_context(context);
    if (context == current_context()) depth--;
    return CUDA_SUCCESS;
}
ALIAS(cuCtxDestroy, cuCtxDestroy_v2);

static CUresult check_query(Context *context, const void *out) {
    TRY(check_usable(or_current(context)));
    REQUIRE(out, CUDA_ERROR_INVALID_VALUE);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetDevice_v2(CUdevice *device, Context *context) {
    ENTER();
    TRY(check_query(context, device));
    *device = or_current(context)->device;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetDevice(CUdevice *device) { return cuCtxGetDevice_v2(device, NULL); }

EXPORT CUresult cuCtxGetId(Context *context, unsigned long long *id) {
    ENTER();
    TRY(check_query(context, id));
    *id = or_current(context)->id;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetApiVersion(Context *context, unsigned *version) {
    ENTER();
    TRY(check_query(context, version));
    *version = API_VERSION;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetFlags(unsigned *flags) {
    ENTER();
    TRY(check_query(NULL, flags));
    *flags = current_context()->flags;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxSetFlags(unsigned flags) {
    ENTER_WITH_CONTEXT();
    current_context()->flags = flags;
    return CUDA_SUCCESS;
}

/* Only kernels would notice these limits, so they are kept and nothing more. */
EXPORT CUresult cuCtxSetLimit(unsigned limit, size_t value) {
    ENTER_WITH_CONTEXT();
    REQUIRE(limit < COUNT(usual_limits), unsupported("cuCtxSetLimit with this limit"));
    REQUIRE(limit != CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH, CUDA_ERROR_UNSUPPORTED_LIMIT);
    current_context()->limits[limit] = value;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetLimit(size_t *value, unsigned limit) {
    ENTER();
    TRY(check_query(NULL, value));
    REQUIRE(limit < COUNT(usual_limits), unsupported("cuCtxGetLimit with this limit"));
    REQUIRE(limit != CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH, CUDA_ERROR_UNSUPPORTED_LIMIT);
    *value = current_context()->limits[limit];
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxSynchronize_v2(Context *context) {
    ENTER();
    return check_usable(or_current(context));
}

EXPORT CUresult cuCtxSynchronize(void) { return cuCtxSynchronize_v2(NULL); }

/* With no profiler attached, these only check for a context. */
ALIAS(cuProfilerStart, cuCtxSynchronize);
ALIAS(cuProfilerStop, cuCtxSynchronize);

EXPORT CUresult cuCtxGetStreamPriorityRange(int *lowest, int *highest) {
    ENTER_WITH_CONTEXT();
    if (lowest) *lowest = LOWEST_PRIORITY;
    if (highest) *highest = HIGHEST_PRIORITY;
    return CUDA_SUCCESS;
}

static CUresult set_peer_access(const Context *peer, bool enabled, CUresult if_unchanged) {
    ENTER_WITH_CONTEXT();
    TRY(check_usable(peer));
    Context *context = current_context();
    REQUIRE(peer->device != context->device, CUDA_ERROR_INVALID_DEVICE);
    REQUIRE(context->has_peer_access[peer->device] != enabled, if_unchanged);
    context->has_peer_access[peer->device] = enabled;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxEnablePeerAccess(Context *peer, UNUSED unsigned flags) {
    return set_peer_access(peer, true, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
}

EXPORT CUresult cuCtxDisablePeerAccess(Context *peer) {
    return set_peer_access(peer, false, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}
