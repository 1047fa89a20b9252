/* Memory that the simulated Vulkan exported. Both map the same file, so the bytes are really shared. */
#include <stdlib.h>

#include "../exported_memory.h"
#include "driver.h"

/* Records are never freed, as for contexts, so that a stale handle is an error and not a crash. */
typedef struct {
    bool is_imported;
    int file;
    bool is_blank; /* No bytes travel, in either direction. */
    uint64_t size;
} ExternalMemory;

typedef struct {
    Array first_level;
    unsigned level_count;
    CUdeviceptr mapped_at;
} MipmappedArray;

static int position_with_uuid(const unsigned char uuid[UUID_BYTES]) {
    for (int position = 0; position < topology()->gpu_count; position++)
        if (memcmp(topology()->gpus[position].uuid_bytes, uuid, UUID_BYTES) == 0) return position;
    return NO_GPU;
}

/* A successful import owns the descriptor (documented). It takes any size but 0, and its error for a file that
 * is no export is UNKNOWN (measured). The error for another GPU's memory is assumed. */
EXPORT CUresult cuImportExternalMemory(ExternalMemory **out, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *handle) {
    ENTER_WITH_CONTEXT();
    REQUIRE(out && handle, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(handle->type == CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
            unsupported("cuImportExternalMemory of anything but an opaque file descriptor"));
    ExportHeader header;
    REQUIRE(read_export_header(handle->handle.fd, &header), CUDA_ERROR_UNKNOWN);
    REQUIRE(handle->size, CUDA_ERROR_INVALID_VALUE);
    Interop interop = interop_with(position_with_uuid(header.gpu_uuid));
    REQUIRE(interop != INTEROP_ERROR, CUDA_ERROR_INVALID_DEVICE);

    ExternalMemory *memory = malloc(sizeof *memory);
    REQUIRE(memory, CUDA_ERROR_OUT_OF_MEMORY);
    *memory = (ExternalMemory){
        .is_imported = true,
        .file = handle->handle.fd,
        .is_blank = interop == INTEROP_BLANK,
        .size = handle->size < header.size ? handle->size : header.size,
    };
    *out = memory;
    return CUDA_SUCCESS;
}

static CUresult check_memory(const ExternalMemory *memory) {
    REQUIRE(memory && memory->is_imported, CUDA_ERROR_INVALID_HANDLE);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDestroyExternalMemory(ExternalMemory *memory) {
    ENTER();
    TRY(check_memory(memory));
    memory->is_imported = false;
    close(memory->file);
    return CUDA_SUCCESS;
}

static CUresult map_range(const ExternalMemory *memory, uint64_t offset, uint64_t size, Allocation **out) {
    REQUIRE(size && offset <= memory->size && size <= memory->size - offset, CUDA_ERROR_INVALID_VALUE);
    if (memory->is_blank) return allocate(current_context(), size, DEVICE_MEMORY, out);
    Allocation described = {.kind = EXTERNAL_MEMORY, .size = size, .file_offset = EXPORT_HEADER_BYTES + offset};
    return map_device_memory(memory->file, described, out);
}

/* The program frees the buffer with cuMemFree (documented). */
EXPORT CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *address, ExternalMemory *memory,
                                                const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *buffer) {
    ENTER_WITH_CONTEXT();
    TRY(check_memory(memory));
    REQUIRE(address && buffer && !buffer->flags, CUDA_ERROR_INVALID_VALUE);
    Allocation *mapped;
    TRY(map_range(memory, buffer->offset, buffer->size, &mapped));
    *address = mapped->address;
    return CUDA_SUCCESS;
}

/* Returns 0 for a format that is not a plain number. */
static size_t channel_bytes(CUarray_format format) {
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4;
    }
    return 0;
}

static CUresult describe_array(const CUDA_ARRAY3D_DESCRIPTOR *shape, Array *array) {
    REQUIRE(shape->Height && !shape->Depth,
            unsupported("cuExternalMemoryGetMappedMipmappedArray of an image that is not 2D"));
    size_t pixel_bytes = channel_bytes(shape->Format) * shape->NumChannels;
    REQUIRE(pixel_bytes, unsupported("cuExternalMemoryGetMappedMipmappedArray of a packed or compressed format"));
    REQUIRE(shape->Width && !__builtin_mul_overflow(shape->Width, pixel_bytes, &array->row_bytes),
            CUDA_ERROR_INVALID_VALUE);
    array->shape = (CUDA_ARRAY_DESCRIPTOR){shape->Width, shape->Height, shape->Format, shape->NumChannels};
    return CUDA_SUCCESS;
}

EXPORT CUresult cuExternalMemoryGetMappedMipmappedArray(MipmappedArray **out, ExternalMemory *memory,
                                                        const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC *wanted) {
    ENTER_WITH_CONTEXT();
    TRY(check_memory(memory));
    REQUIRE(out && wanted && wanted->numLevels, CUDA_ERROR_INVALID_VALUE);
    Array level = {0};
    TRY(describe_array(&wanted->arrayDesc, &level));
    ExportHeader header; /* read afresh, since the image may have been bound after the import */
    REQUIRE(read_export_header(memory->file, &header), CUDA_ERROR_INVALID_HANDLE);
    const ExportedImage *image = image_bound_at(&header, wanted->offset);
    REQUIRE(image, unsupported("cuExternalMemoryGetMappedMipmappedArray where no Vulkan image is bound"));
    REQUIRE(level.row_bytes <= image->row_bytes && level.shape.Height <= memory->size / image->row_bytes,
            CUDA_ERROR_INVALID_VALUE);
    level.row_padding = image->row_bytes - level.row_bytes;

    Allocation *mapped;
    TRY(map_range(memory, image->first_row, level.shape.Height * image->row_bytes, &mapped));
    MipmappedArray *array = malloc(sizeof *array);
    if (!array) {
        release(mapped);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    level.bytes = mapped->bytes;
    *array = (MipmappedArray){.first_level = level, .level_count = wanted->numLevels, .mapped_at = mapped->address};
    *out = array;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMipmappedArrayGetLevel(Array **out, MipmappedArray *array, unsigned level) {
    ENTER();
    REQUIRE(array && array->mapped_at, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(out && level < array->level_count, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(level == 0, unsupported("cuMipmappedArrayGetLevel above level 0"));
    *out = &array->first_level;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMipmappedArrayDestroy(MipmappedArray *array) {
    ENTER();
    REQUIRE(array && array->mapped_at, CUDA_ERROR_INVALID_HANDLE);
    Allocation *mapped = allocation_at(array->mapped_at);
    if (mapped) release(mapped); /* otherwise it went with its context */
    array->mapped_at = 0;
    array->first_level.bytes = NULL;
    return CUDA_SUCCESS;
}
