/* CUDA's events. Each is complete as soon as it is recorded. Records are never freed, as for contexts. */
#include <stdlib.h>
#include <time.h>

#include "driver.h"

enum { LIVE_EVENT = 0x4556 };

typedef struct {
    int tag; /* LIVE_EVENT until it is destroyed */
    Context *context;
    unsigned flags;
    bool is_recorded;
    double recorded_ms;
} CudaEvent;

/* Nothing is ever pending, so a shared event needs no state. */
static const CUipcEventHandle shared_event = {"gpu-matrix event"};

static CUresult check_event(const CudaEvent *event) {
    REQUIRE(event && event->tag == LIVE_EVENT, CUDA_ERROR_INVALID_HANDLE);
    return CUDA_SUCCESS;
}

static bool has_time(const CudaEvent *event) { return event->is_recorded && !(event->flags & CU_EVENT_DISABLE_TIMING); }

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

EXPORT CUresult cuEventCreate(CudaEvent **out, unsigned flags) {
    ENTER_WITH_CONTEXT();
    REQUIRE(out, CUDA_ERROR_INVALID_VALUE);
    CudaEvent *event = malloc(sizeof *event);
    REQUIRE(event, CUDA_ERROR_OUT_OF_MEMORY);
    *event = (CudaEvent){.tag = LIVE_EVENT, .context = current_context(), .flags = flags};
    *out = event;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuEventDestroy_v2(CudaEvent *event) {
    ENTER();
    TRY(check_event(event));
    event->tag = 0;
    return CUDA_SUCCESS;
}
ALIAS(cuEventDestroy, cuEventDestroy_v2);

EXPORT CUresult cuEventSynchronize(CudaEvent *event) {
    ENTER();
    return check_event(event);
}
ALIAS(cuEventQuery, cuEventSynchronize);

EXPORT CUresult cuStreamWaitEvent(Stream *stream, CudaEvent *event, UNUSED unsigned flags) {
    ENTER();
    TRY(check_stream(stream));
    return check_event(event);
}

EXPORT CUresult cuEventRecord(CudaEvent *event, Stream *stream) {
    ENTER();
    TRY(check_stream(stream));
    TRY(check_event(event));
    REQUIRE(event->context == context_of_stream(stream), CUDA_ERROR_INVALID_HANDLE); /* documented */
    event->is_recorded = true;
    event->recorded_ms = now_ms();
    return CUDA_SUCCESS;
}

EXPORT CUresult cuEventRecordWithFlags(CudaEvent *event, Stream *stream, UNUSED unsigned flags) {
    return cuEventRecord(event, stream);
}

EXPORT CUresult cuEventElapsedTime_v2(float *milliseconds, CudaEvent *start, CudaEvent *end) {
    ENTER();
    TRY(check_event(start));
    TRY(check_event(end));
    REQUIRE(milliseconds, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(has_time(start) && has_time(end), CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(start->context->device == end->context->device, CUDA_ERROR_INVALID_HANDLE); /* documented */
    *milliseconds = (float)(end->recorded_ms - start->recorded_ms);
    return CUDA_SUCCESS;
}
ALIAS(cuEventElapsedTime, cuEventElapsedTime_v2);

EXPORT CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CudaEvent *event) {
    ENTER();
    TRY(check_event(event));
    REQUIRE(handle && event->flags & CU_EVENT_INTERPROCESS, CUDA_ERROR_INVALID_VALUE);
    *handle = shared_event;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuIpcOpenEventHandle(CudaEvent **out, CUipcEventHandle handle) {
    REQUIRE(memcmp(&handle, &shared_event, sizeof handle) == 0, CUDA_ERROR_INVALID_HANDLE);
    return cuEventCreate(out, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
}
