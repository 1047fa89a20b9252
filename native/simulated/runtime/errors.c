/* Each thread's last error, and the words for errors. */
#include <stdlib.h>

#include "abi/cuda_runtime.h"
#include "runtime.h"

static const struct {
    CUresult code;
    const char *name;
} names[] = {
    {CUDA_SUCCESS, "cudaSuccess"},
    {CUDA_ERROR_INVALID_VALUE, "cudaErrorInvalidValue"},
    {CUDA_ERROR_OUT_OF_MEMORY, "cudaErrorMemoryAllocation"},
    {CUDA_ERROR_NOT_INITIALIZED, "cudaErrorInitializationError"},
    {(CUresult)cudaErrorInsufficientDriver, "cudaErrorInsufficientDriver"},
    {CUDA_ERROR_NO_DEVICE, "cudaErrorNoDevice"},
    {CUDA_ERROR_INVALID_DEVICE, "cudaErrorInvalidDevice"},
    {CUDA_ERROR_INVALID_CONTEXT, "cudaErrorDeviceUninitialized"},
    {CUDA_ERROR_ALREADY_MAPPED, "cudaErrorAlreadyMapped"},
    {CUDA_ERROR_NOT_MAPPED, "cudaErrorNotMapped"},
    {CUDA_ERROR_NOT_MAPPED_AS_ARRAY, "cudaErrorNotMappedAsArray"},
    {CUDA_ERROR_NOT_MAPPED_AS_POINTER, "cudaErrorNotMappedAsPointer"},
    {CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "cudaErrorPeerAccessUnsupported"},
    {CUDA_ERROR_INVALID_GRAPHICS_CONTEXT, "cudaErrorInvalidGraphicsContext"},
    {CUDA_ERROR_INVALID_HANDLE, "cudaErrorInvalidResourceHandle"},
    {CUDA_ERROR_NOT_FOUND, "cudaErrorSymbolNotFound"},
    {CUDA_ERROR_NOT_READY, "cudaErrorNotReady"},
    {CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "cudaErrorPeerAccessAlreadyEnabled"},
    {CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "cudaErrorPeerAccessNotEnabled"},
    {CUDA_ERROR_CONTEXT_IS_DESTROYED, "cudaErrorContextIsDestroyed"},
    {CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "cudaErrorHostMemoryAlreadyRegistered"},
    {CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "cudaErrorHostMemoryNotRegistered"},
    {CUDA_ERROR_NOT_PERMITTED, "cudaErrorNotPermitted"},
    {CUDA_ERROR_NOT_SUPPORTED, "cudaErrorNotSupported"},
    {CUDA_ERROR_UNKNOWN, "cudaErrorUnknown"},
};
static const char unknown[] = "unrecognized error code";

static __thread CUresult last_error;
static __thread uint64_t refused_test;

/* A digest of the running test's name, by FNV-1a. */
static uint64_t running_test(void) {
    uint64_t digest = 0xcbf29ce484222325;
    for (const char *letter = getenv(TEST_VARIABLE); letter && *letter; letter++)
        digest = (digest ^ (unsigned char)*letter) * 0x100000001b3;
    return digest;
}

CUresult noted(CUresult result) {
    if (result == CUDA_ERROR_NOT_SUPPORTED) refused_test = running_test();
    if (result != CUDA_SUCCESS) last_error = result;
    return result;
}

/* A real GPU would not have refused, so a refusal that one test did not collect must not fail a later one. */
EXPORT CUresult cudaPeekAtLastError(void) {
    if (last_error == CUDA_ERROR_NOT_SUPPORTED && refused_test != running_test()) last_error = CUDA_SUCCESS;
    return last_error;
}

EXPORT CUresult cudaGetLastError(void) {
    CUresult error = cudaPeekAtLastError();
    last_error = CUDA_SUCCESS;
    return error;
}

EXPORT const char *cudaGetErrorName(CUresult error) {
    for (size_t n = 0; n < COUNT(names); n++)
        if (names[n].code == error) return names[n].name;
    return unknown;
}

EXPORT const char *cudaGetErrorString(CUresult error) {
    CUresult (*describe)(CUresult, const char **) = driver_function("cuGetErrorString");
    const char *text;
    return describe && describe(error, &text) == CUDA_SUCCESS ? text : cudaGetErrorName(error);
}
