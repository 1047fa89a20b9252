/* What we ask of the CUDA driver. Whoever calls NCCL has started it. */
#include <dlfcn.h>

#include "stand_in.h"

static ncclResult_t call_driver(const char *name, Word a, Word b, Word c) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*function)(Word, Word, Word) = driver ? dlsym(driver, name) : NULL;
    REQUIRE(function, failed(ncclUnhandledCudaError, "The CUDA driver has no %s", name));
    int result = function(a, b, c);
    dlclose(driver);
    REQUIRE(result == 0, failed(ncclUnhandledCudaError, "Cuda failure %d in %s", result, name));
    return ncclSuccess;
}

/* As in the runtime, a thread with no context is on device 0. */
ncclResult_t current_device(int *device) {
    void *context;
    TRY(call_driver("cuCtxGetCurrent", (Word)&context, 0, 0));
    *device = 0;
    return context ? call_driver("cuCtxGetDevice", (Word)device, 0, 0) : ncclSuccess;
}

ncclResult_t identify_device(int device, unsigned char uuid[UUID_BYTES], char *bus_id, int room) {
    TRY(call_driver("cuDeviceGetUuid_v2", (Word)uuid, (Word)device, 0));
    return call_driver("cuDeviceGetPCIBusId", (Word)bus_id, (Word)room, (Word)device);
}

/* A communicator works on its own device, whichever is current. */
ncclResult_t copy_memory(void *to, const void *from, size_t bytes, int device) {
    static void *contexts[MOST_GPUS];
    if (!__atomic_load_n(&contexts[device], __ATOMIC_ACQUIRE))
        TRY(call_driver("cuDevicePrimaryCtxRetain", (Word)&contexts[device], (Word)device, 0));
    TRY(call_driver("cuCtxPushCurrent_v2", (Word)contexts[device], 0, 0));
    ncclResult_t result = call_driver("cuMemcpy", (Word)to, (Word)from, bytes);
    TRY(call_driver("cuCtxPopCurrent_v2", 0, 0, 0));
    return result;
}
