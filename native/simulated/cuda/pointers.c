/* What a pointer points to. */
#include "driver.h"

static bool is_host_memory(const Allocation *allocation) {
    return allocation->kind == PINNED_MEMORY || allocation->kind == REGISTERED_MEMORY;
}

static bool host_can_read(const Allocation *allocation) {
    return allocation->address == (CUdeviceptr)allocation->bytes;
}

/* Another device's own memory is out of reach until peer access is enabled (documented). */
static bool kernels_can_reach(const Allocation *allocation) {
    const Context *context = current_context();
    CUdevice owner = allocation->context->device;
    return !context || context->device == owner || context->has_peer_access[owner] || host_can_read(allocation);
}

typedef struct {
    Context *context;
    CUdevice device;
    CUmemorytype type;
    CUdeviceptr device_pointer;
    CUdeviceptr host_pointer;
    CUdeviceptr start;
    size_t size;
    unsigned long long id;
    unsigned access;
    bool is_mapped;
    bool is_managed;
    bool can_be_shared;
    bool sync_memops;
} Pointer;

static Pointer describe(CUdeviceptr address) {
    const Allocation *found = allocation_at(address);
    if (!found)
        return (Pointer){
            .device = CU_DEVICE_INVALID, .host_pointer = address, .access = CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE};
    return (Pointer){
        .context = found->context,
        .device = found->context->device,
        .type = is_host_memory(found) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .device_pointer = kernels_can_reach(found) ? address : 0,
        .host_pointer = host_can_read(found) ? address : 0,
        .start = found->address,
        .size = found->size,
        .id = found->id,
        .access = CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE,
        .is_mapped = true,
        .is_managed = found->kind == MANAGED_MEMORY,
        .can_be_shared = found->kind == DEVICE_MEMORY,
        .sync_memops = found->sync_memops,
    };
}

/* The size of each answer is measured. */
static CUresult give_attribute(void *out, CUpointer_attribute attribute, const Pointer *pointer) {
    REQUIRE(out, CUDA_ERROR_INVALID_VALUE);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: *(Context **)out = pointer->context; break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)out = pointer->type; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: *(CUdeviceptr *)out = pointer->device_pointer; break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: *(CUdeviceptr *)out = pointer->host_pointer; break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: *(unsigned *)out = pointer->sync_memops; break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: *(unsigned long long *)out = pointer->id; break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)out = pointer->is_managed; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)out = pointer->device; break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: *(unsigned *)out = pointer->can_be_shared; break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)out = pointer->start; break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)out = pointer->size; break;
    case CU_POINTER_ATTRIBUTE_MAPPED: *(unsigned *)out = pointer->is_mapped; break;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: *(unsigned long long *)out = 0; break;
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE: *(unsigned *)out = false; break;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: *(unsigned *)out = pointer->access; break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: *(void **)out = NULL; break;
    default: return unsupported("cuPointerGetAttribute with this attribute");
    }
    return CUDA_SUCCESS;
}

EXPORT CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address) {
    ENTER();
    Pointer pointer = describe(address);
    REQUIRE(pointer.is_mapped, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || pointer.host_pointer, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER || pointer.device_pointer, CUDA_ERROR_INVALID_VALUE);
    return give_attribute(out, attribute, &pointer);
}

/* Unlike the single query, this one succeeds for plain host memory (documented). */
EXPORT CUresult cuPointerGetAttributes(unsigned count, const CUpointer_attribute *attributes, void **out,
                                       CUdeviceptr address) {
    ENTER();
    REQUIRE(attributes && out, CUDA_ERROR_INVALID_VALUE);
    Pointer pointer = describe(address);
    for (unsigned n = 0; n < count; n++) TRY(give_attribute(out[n], attributes[n], &pointer));
    return CUDA_SUCCESS;
}

EXPORT CUresult cuPointerSetAttribute(const unsigned char *value, CUpointer_attribute attribute, CUdeviceptr address) {
    ENTER();
    Allocation *found = allocation_at(address);
    REQUIRE(value && found && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, CUDA_ERROR_INVALID_VALUE);
    found->sync_memops = *value != 0;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *size, CUdeviceptr address) {
    ENTER_WITH_CONTEXT();
    const Allocation *found = allocation_at(address);
    REQUIRE(found, CUDA_ERROR_NOT_FOUND);
    if (start) *start = found->address;
    if (size) *size = found->size;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *out, CUdeviceptr address, UNUSED unsigned flags) {
    ENTER_WITH_CONTEXT();
    const Allocation *found = allocation_at(address);
    REQUIRE(out && found && is_host_memory(found), CUDA_ERROR_INVALID_VALUE);
    *out = address;
    return CUDA_SUCCESS;
}
