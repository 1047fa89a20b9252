/* Streams. Work is done when it is queued, so nothing is ever pending. Records are never freed, as for contexts. */
#include <stdlib.h>

#include "driver.h"

enum { LIVE_STREAM = 0x5354 };

struct Stream {
    int tag; /* LIVE_STREAM until it is destroyed */
    Context *context;
    unsigned flags;
    int priority;
    unsigned long long id;
};

/* The null stream, the legacy stream and the thread's own stream are small numbers, not addresses. */
static bool is_built_in(const Stream *stream) { return (Word)stream <= CU_STREAM_PER_THREAD; }

CUresult check_stream(const Stream *stream) {
    if (is_built_in(stream)) return check_context();
    REQUIRE(stream->tag == LIVE_STREAM, CUDA_ERROR_INVALID_HANDLE);
    return CUDA_SUCCESS;
}

static Stream describe(const Stream *stream) {
    if (is_built_in(stream)) return (Stream){.context = current_context()};
    return *stream;
}

Context *context_of_stream(const Stream *stream) { return describe(stream).context; }

EXPORT CUresult cuStreamCreateWithPriority(Stream **out, unsigned flags, int priority) {
    ENTER_WITH_CONTEXT();
    REQUIRE(out, CUDA_ERROR_INVALID_VALUE);
    Stream *stream = malloc(sizeof *stream);
    REQUIRE(stream, CUDA_ERROR_OUT_OF_MEMORY);
    *stream = (Stream){
        .tag = LIVE_STREAM, .context = current_context(), .flags = flags, .priority = priority, .id = next_id()};
    *out = stream;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamCreate(Stream **out, unsigned flags) { return cuStreamCreateWithPriority(out, flags, 0); }

EXPORT CUresult cuStreamDestroy_v2(Stream *stream) {
    ENTER();
    REQUIRE(!is_built_in(stream), CUDA_ERROR_INVALID_HANDLE);
    TRY(check_stream(stream));
    stream->tag = 0;
    return CUDA_SUCCESS;
}
ALIAS(cuStreamDestroy, cuStreamDestroy_v2);

EXPORT CUresult cuStreamSynchronize(Stream *stream) {
    ENTER();
    return check_stream(stream);
}
ALIAS(cuStreamQuery, cuStreamSynchronize);

static CUresult check_query(Stream *stream, const void *out) {
    TRY(cuStreamSynchronize(stream));
    REQUIRE(out, CUDA_ERROR_INVALID_VALUE);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamGetCtx(Stream *stream, Context **context) {
    TRY(check_query(stream, context));
    *context = describe(stream).context;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamGetCtx_v2(Stream *stream, Context **context, void **green_context) {
    if (green_context) *green_context = NULL;
    return cuStreamGetCtx(stream, context);
}

EXPORT CUresult cuStreamGetDevice(Stream *stream, CUdevice *device) {
    TRY(check_query(stream, device));
    *device = describe(stream).context->device;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamGetFlags(Stream *stream, unsigned *flags) {
    TRY(check_query(stream, flags));
    *flags = describe(stream).flags;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamGetPriority(Stream *stream, int *priority) {
    TRY(check_query(stream, priority));
    *priority = describe(stream).priority;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamGetId(Stream *stream, unsigned long long *id) {
    TRY(check_query(stream, id));
    *id = describe(stream).id;
    return CUDA_SUCCESS;
}

/* Capture cannot be started, and the longer query sets its other outputs only while capturing (documented). */
EXPORT CUresult cuStreamIsCapturing(Stream *stream, int *status) {
    TRY(check_query(stream, status));
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}
ALIAS(cuStreamGetCaptureInfo_v2, cuStreamIsCapturing);
ALIAS(cuStreamGetCaptureInfo_v3, cuStreamIsCapturing);

/* The mode matters only during a capture, but libraries set it around other calls and put it back. */
EXPORT CUresult cuThreadExchangeStreamCaptureMode(unsigned *mode) {
    static __thread unsigned thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    TRY(check_started());
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_VALUE);
    unsigned previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamAddCallback(Stream *stream, void (*callback)(Stream *, CUresult, void *), void *data,
                                    UNUSED unsigned flags) {
    REQUIRE(callback, CUDA_ERROR_INVALID_VALUE);
    TRY(cuStreamSynchronize(stream));
    callback(stream, CUDA_SUCCESS, data);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuLaunchHostFunc(Stream *stream, void (*function)(void *), void *data) {
    REQUIRE(function, CUDA_ERROR_INVALID_VALUE);
    TRY(cuStreamSynchronize(stream));
    function(data);
    return CUDA_SUCCESS;
}
ALIAS(cuLaunchHostFunc_v2, cuLaunchHostFunc);
