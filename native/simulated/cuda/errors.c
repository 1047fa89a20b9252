/* The names and texts of the errors that this driver, and the runtime above it, can give. */
#include "driver.h"

typedef struct {
    CUresult result;
    const char *name;
    const char *text;
} Description;

#define DESCRIBE(result, text) {result, #result, text}

static const Description descriptions[] = {
    DESCRIBE(CUDA_SUCCESS, "no error"),
    DESCRIBE(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    DESCRIBE(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    DESCRIBE(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    DESCRIBE(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    DESCRIBE(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    DESCRIBE(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    DESCRIBE(CUDA_ERROR_ALREADY_MAPPED, "resource already mapped"),
    DESCRIBE(CUDA_ERROR_NOT_MAPPED, "resource not mapped"),
    DESCRIBE(CUDA_ERROR_NOT_MAPPED_AS_ARRAY, "resource not mapped as array"),
    DESCRIBE(CUDA_ERROR_NOT_MAPPED_AS_POINTER, "resource not mapped as pointer"),
    DESCRIBE(CUDA_ERROR_UNSUPPORTED_LIMIT, "limit is not supported on this architecture"),
    DESCRIBE(CUDA_ERROR_INVALID_GRAPHICS_CONTEXT, "invalid OpenGL or DirectX context"),
    DESCRIBE(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    DESCRIBE(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    DESCRIBE(CUDA_ERROR_NOT_READY, "device not ready"),
    DESCRIBE(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is already enabled"),
    DESCRIBE(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "peer access has not been enabled"),
    DESCRIBE(CUDA_ERROR_CONTEXT_IS_DESTROYED, "context is destroyed"),
    DESCRIBE(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "host memory is already registered"),
    DESCRIBE(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "host memory is not registered"),
    DESCRIBE(CUDA_ERROR_NOT_PERMITTED, "operation not permitted"),
    DESCRIBE(CUDA_ERROR_NOT_SUPPORTED, "operation not supported"),
    DESCRIBE(CUDA_ERROR_UNKNOWN, "unknown error"),
};

static const Description *description_of(CUresult result) {
    static const Description none;
    for (size_t n = 0; n < COUNT(descriptions); n++)
        if (descriptions[n].result == result) return &descriptions[n];
    return &none;
}

static CUresult give_text(const char *text, const char **out) {
    REQUIRE(out, CUDA_ERROR_INVALID_VALUE);
    *out = text;
    return text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EXPORT CUresult cuGetErrorName(CUresult result, const char **name) {
    return give_text(description_of(result)->name, name);
}

EXPORT CUresult cuGetErrorString(CUresult result, const char **text) {
    return give_text(description_of(result)->text, text);
}

/* This driver keeps no log of errors, so a listener is never called and need not be kept. */
EXPORT CUresult cuLogsRegisterCallback(void *listener, UNUSED void *data, void **handle) {
    REQUIRE(listener, CUDA_ERROR_INVALID_VALUE);
    if (handle) *handle = listener;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuLogsUnregisterCallback(void *handle) { return handle ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }
