/* The calls that allocate and free memory. */
#include "driver.h"

enum { PITCH_ALIGNMENT = 512, GRANULARITY_MIB = 2 };

/* The memory is on the stream's device (documented). The null stream is the current context's. */
static CUresult allocate_for_program(CUdeviceptr *address, size_t size, MemoryKind kind, const Stream *stream) {
    ENTER();
    TRY(check_stream(stream));
    REQUIRE(address, CUDA_ERROR_INVALID_VALUE);
    Allocation *made;
    TRY(allocate(context_of_stream(stream), size, kind, &made));
    *address = made->address;
    return CUDA_SUCCESS;
}

/* Returns whether an allocation of that kind began at the address. */
static bool release_at(CUdeviceptr address, MemoryKind kind) {
    Allocation *found = allocation_at(address);
    if (!found || found->address != address || found->kind != kind) return false;
    release(found);
    return true;
}

EXPORT CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
    return allocate_for_program(address, size, DEVICE_MEMORY, NULL);
}

EXPORT CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, Stream *stream) {
    return allocate_for_program(address, size, DEVICE_MEMORY, stream);
}

EXPORT CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                   UNUSED unsigned element_bytes) {
    REQUIRE(pitch, CUDA_ERROR_INVALID_VALUE);
    *pitch = round_up(width, PITCH_ALIGNMENT);
    size_t size;
    REQUIRE(!__builtin_mul_overflow(*pitch, height, &size), CUDA_ERROR_OUT_OF_MEMORY);
    return cuMemAlloc_v2(address, size);
}

EXPORT CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, UNUSED unsigned flags) {
    return allocate_for_program(address, size, MANAGED_MEMORY, NULL);
}

EXPORT CUresult cuMemFree_v2(CUdeviceptr address) {
    ENTER();
    if (!address) return CUDA_SUCCESS;
    bool is_freed = release_at(address, DEVICE_MEMORY) || release_at(address, MANAGED_MEMORY) ||
                    release_at(address, EXTERNAL_MEMORY);
    REQUIRE(is_freed, CUDA_ERROR_INVALID_VALUE);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemFreeAsync(CUdeviceptr address, UNUSED Stream *stream) { return cuMemFree_v2(address); }

EXPORT CUresult cuMemAllocHost_v2(CUdeviceptr *address, size_t size) {
    return allocate_for_program(address, size, PINNED_MEMORY, NULL);
}

EXPORT CUresult cuMemHostAlloc(CUdeviceptr *address, size_t size, UNUSED unsigned flags) {
    return cuMemAllocHost_v2(address, size);
}

EXPORT CUresult cuMemFreeHost(CUdeviceptr address) {
    ENTER();
    REQUIRE(release_at(address, PINNED_MEMORY), CUDA_ERROR_INVALID_VALUE);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemHostRegister_v2(char *bytes, size_t size, UNUSED unsigned flags) {
    ENTER_WITH_CONTEXT();
    REQUIRE(bytes && size, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!allocation_at((CUdeviceptr)bytes), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    Allocation described = {.address = (CUdeviceptr)bytes, .bytes = bytes, .size = size, .kind = REGISTERED_MEMORY};
    Allocation *kept;
    return keep_allocation(described, &kept);
}
ALIAS(cuMemHostRegister, cuMemHostRegister_v2);

EXPORT CUresult cuMemHostUnregister(CUdeviceptr address) {
    ENTER();
    REQUIRE(release_at(address, REGISTERED_MEMORY), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    ENTER_WITH_CONTEXT();
    CUdevice device = current_context()->device;
    if (free_bytes) *free_bytes = bytes_free(device);
    if (total_bytes) *total_bytes = gpu_at(device)->memory_mib * MIB;
    return CUDA_SUCCESS;
}

/* Virtual memory management is absent, but libraries ask these three before choosing plain allocations. */
EXPORT CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties, UNUSED int option) {
    ENTER();
    REQUIRE(bytes && properties, CUDA_ERROR_INVALID_VALUE);
    *bytes = GRANULARITY_MIB * MIB;
    return CUDA_SUCCESS;
}

/* Fabric memory needs an IMEX channel, and a GPU without one refuses it in this way (documented). */
EXPORT CUresult cuMemCreate(UNUSED void *handle, UNUSED size_t size, const CUmemAllocationProp *properties,
                            UNUSED uint64_t flags) {
    ENTER();
    if (properties && properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC) return CUDA_ERROR_NOT_PERMITTED;
    return unsupported("cuMemCreate");
}

/* The answer for any memory that cuMemCreate did not make (measured). */
EXPORT CUresult cuMemRetainAllocationHandle(UNUSED void *handle, UNUSED void *address) {
    ENTER();
    return CUDA_ERROR_INVALID_VALUE;
}
