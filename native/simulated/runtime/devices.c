/* The device list, and each thread's current device, which is that of its current context. */
#include <pthread.h>

#include "device_properties.h"
#include "runtime.h"
#include "topology.h"

enum { NAME_ROOM = PROPERTIES_UUID_OFFSET };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *primaries[MOST_GPUS];

/* The runtime is one user of each primary context that it needs. */
static CUresult primary_context(int device, void **context) {
    CUdevice handle;
    TRY(DRIVER(cuDeviceGet, &handle, device));
    pthread_mutex_lock(&lock);
    CUresult result = primaries[handle] ? CUDA_SUCCESS : DRIVER(cuDevicePrimaryCtxRetain, &primaries[handle], handle);
    *context = primaries[handle];
    pthread_mutex_unlock(&lock);
    return result;
}

EXPORT CUresult cudaInitDevice(int device, UNUSED unsigned device_flags, UNUSED unsigned flags) {
    void *context;
    return primary_context(device, &context);
}

EXPORT CUresult cudaSetDevice(int device) {
    void *context;
    TRY(primary_context(device, &context));
    return DRIVER(cuCtxSetCurrent, context);
}

CUresult need_context(void) {
    void *context;
    TRY(DRIVER(cuCtxGetCurrent, &context));
    return context ? CUDA_SUCCESS : cudaSetDevice(0);
}

EXPORT CUresult cudaGetDevice(int *device) {
    void *context;
    REQUIRE(device, noted(CUDA_ERROR_INVALID_VALUE));
    TRY(DRIVER(cuCtxGetCurrent, &context));
    *device = 0;
    return context ? DRIVER(cuCtxGetDevice, device) : CUDA_SUCCESS;
}

EXPORT CUresult cudaDeviceReset(void) {
    int device;
    TRY(cudaGetDevice(&device));
    return DRIVER(cuDevicePrimaryCtxReset_v2, device);
}

EXPORT CUresult cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    void *context;
    TRY(need_context());
    TRY(primary_context(peer, &context));
    return DRIVER(cuCtxEnablePeerAccess, context, flags);
}

EXPORT CUresult cudaDeviceDisablePeerAccess(int peer) {
    void *context;
    TRY(need_context());
    TRY(primary_context(peer, &context));
    return DRIVER(cuCtxDisablePeerAccess, context);
}

/* Programs read the count even when the call fails. */
EXPORT CUresult cudaGetDeviceCount(int *count) {
    if (count) *count = 0;
    return DRIVER(cuDeviceGetCount, count);
}

/* A member that is not here reads 0. Those of type size_t are filled in their low halves. */
static CUresult fill_attributes(char *properties, int device) {
    const PropertiesLayout *layout = properties_layout(RUNTIME_VERSION);
    const struct {
        size_t offset;
        CUdevice_attribute attribute;
    } members[] = {
        {PROPERTIES_SHARED_MEMORY_OFFSET, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
        {PROPERTIES_REGISTERS_OFFSET, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK},
        {PROPERTIES_WARP_SIZE_OFFSET, CU_DEVICE_ATTRIBUTE_WARP_SIZE},
        {PROPERTIES_MOST_THREADS_OFFSET, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
        {PROPERTIES_MAJOR_OFFSET, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {PROPERTIES_MINOR_OFFSET, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {layout->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {layout->pci + offsetof(PropertiesPci, bus), CU_DEVICE_ATTRIBUTE_PCI_BUS_ID},
        {layout->pci + offsetof(PropertiesPci, device), CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID},
        {layout->pci + offsetof(PropertiesPci, domain), CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID},
        {layout->unified_addressing, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING},
        {layout->memory_bus_width, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
        {layout->l2_cache, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
        {layout->multiprocessor_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
        {layout->multiprocessor_shared_memory, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
        {layout->multiprocessor_registers, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
        {layout->most_shared_memory, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {layout->managed_memory, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY},
    };
    for (size_t n = 0; n < COUNT(members); n++)
        TRY(DRIVER(cuDeviceGetAttribute, properties + members[n].offset, members[n].attribute, device));
    return CUDA_SUCCESS;
}

EXPORT CUresult cudaGetDeviceProperties(char *properties, int device) {
    REQUIRE(properties, noted(CUDA_ERROR_INVALID_VALUE));
    memset(properties, 0, properties_layout(RUNTIME_VERSION)->size);
    TRY(DRIVER(cuDeviceGetName, properties, NAME_ROOM, device));
    TRY(DRIVER(cuDeviceGetUuid_v2, properties + PROPERTIES_UUID_OFFSET, device));
    TRY(DRIVER(cuDeviceTotalMem_v2, properties + PROPERTIES_MEMORY_OFFSET, device));
    return fill_attributes(properties, device);
}
ALIAS(cudaGetDeviceProperties_v2, cudaGetDeviceProperties);
