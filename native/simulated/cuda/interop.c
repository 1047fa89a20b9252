/* GL interop: mapping copies an object's bytes into device memory, and unmapping writes them back. */
#include <stdlib.h>

#include "../egl/current_context.h"
#include "gl_objects.h"

enum {
    ACCESS_FLAGS = CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY | CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD,
    REGISTER_FLAGS = ACCESS_FLAGS | CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST | CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER,
};

/* Records are never freed, as for contexts. */
typedef struct {
    bool is_registered;
    bool is_blank; /* No bytes travel, in either direction. */
    unsigned access;
    GlObject object;
    CUdeviceptr mapped_at;
} Resource;

/* The errors for a missing or released context are measured; the one for software GL is assumed. */
static CUresult check_gl_context(void) {
    int gpu = gl_current_gpu();
    REQUIRE(gpu != CONTEXT_RELEASED, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(gpu != CONTEXT_NEVER_MADE && gpu != NO_GPU, CUDA_ERROR_INVALID_GRAPHICS_CONTEXT);
    return CUDA_SUCCESS;
}

static CUresult check_resource(const Resource *resource) {
    REQUIRE(resource && resource->is_registered, CUDA_ERROR_INVALID_HANDLE);
    return CUDA_SUCCESS;
}

/* Public reports differ on what happens between two visible GPUs, so the profile chooses. */
Interop interop_with(int position) {
    CUdevice device = device_of(position);
    if (device == NO_GPU) return INTEROP_ERROR;
    if (device == current_context()->device) return INTEROP_COPY;
    return topology()->cross_gpu_interop;
}

static CUresult register_object(Resource **out, unsigned name, unsigned target, unsigned flags) {
    ENTER_WITH_CONTEXT();
    REQUIRE(out && !(flags & ~(unsigned)REGISTER_FLAGS), CUDA_ERROR_INVALID_VALUE);
    TRY(check_gl_context());
    Interop interop = interop_with(gl_current_gpu());
    REQUIRE(interop != INTEROP_ERROR, CUDA_ERROR_INVALID_DEVICE);

    GlObject object = {.name = name, .target = target};
    TRY(gl_describe(&object));
    Resource *resource = malloc(sizeof *resource);
    REQUIRE(resource, CUDA_ERROR_OUT_OF_MEMORY);
    *resource = (Resource){
        .is_registered = true,
        .is_blank = interop == INTEROP_BLANK,
        .access = flags & ACCESS_FLAGS,
        .object = object,
    };
    *out = resource;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphicsGLRegisterBuffer(Resource **out, unsigned name, unsigned flags) {
    return register_object(out, name, BUFFER_TARGET, flags);
}

EXPORT CUresult cuGraphicsGLRegisterImage(Resource **out, unsigned name, unsigned target, unsigned flags) {
    REQUIRE(target != BUFFER_TARGET, CUDA_ERROR_INVALID_VALUE);
    return register_object(out, name, target, flags);
}

static CUresult map(Resource *resource) {
    TRY(check_resource(resource));
    REQUIRE(!resource->mapped_at, CUDA_ERROR_ALREADY_MAPPED);
    TRY(check_gl_context());
    TRY(gl_describe(&resource->object));
    Allocation *memory;
    TRY(allocate(current_context(), resource->object.size, DEVICE_MEMORY, &memory));
    resource->mapped_at = memory->address;
    resource->object.image.bytes = memory->bytes;
    if (!resource->is_blank) gl_transfer(&resource->object, memory->bytes, FROM_GL);
    return CUDA_SUCCESS;
}

static CUresult write_back(const Resource *resource, const Allocation *memory) {
    TRY(check_gl_context());
    if (!resource->is_blank && resource->access != CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY)
        gl_transfer(&resource->object, memory->bytes, TO_GL);
    return CUDA_SUCCESS;
}

static CUresult unmap(Resource *resource) {
    TRY(check_resource(resource));
    REQUIRE(resource->mapped_at, CUDA_ERROR_NOT_MAPPED);
    Allocation *memory = allocation_at(resource->mapped_at);
    resource->mapped_at = 0;
    resource->object.image.bytes = NULL;
    REQUIRE(memory, CUDA_ERROR_INVALID_CONTEXT); /* It went with its context. */
    CUresult result = write_back(resource, memory);
    release(memory);
    return result;
}

static CUresult for_each(CUresult (*action)(Resource *), unsigned count, Resource **resources, const Stream *stream) {
    ENTER_WITH_CONTEXT();
    TRY(check_stream(stream));
    REQUIRE(count && resources, CUDA_ERROR_INVALID_VALUE);
    for (unsigned n = 0; n < count; n++) TRY(action(resources[n]));
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphicsMapResources(unsigned count, Resource **resources, Stream *stream) {
    return for_each(map, count, resources, stream);
}

EXPORT CUresult cuGraphicsUnmapResources(unsigned count, Resource **resources, Stream *stream) {
    return for_each(unmap, count, resources, stream);
}

EXPORT CUresult cuGraphicsUnregisterResource(Resource *resource) {
    ENTER();
    TRY(check_resource(resource));
    if (resource->mapped_at) unmap(resource);
    resource->is_registered = false;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphicsResourceSetMapFlags_v2(Resource *resource, unsigned flags) {
    ENTER();
    TRY(check_resource(resource));
    REQUIRE(flags <= CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!resource->mapped_at, CUDA_ERROR_ALREADY_MAPPED);
    resource->access = flags;
    return CUDA_SUCCESS;
}
ALIAS(cuGraphicsResourceSetMapFlags, cuGraphicsResourceSetMapFlags_v2);

EXPORT CUresult cuGraphicsResourceGetMappedPointer_v2(CUdeviceptr *address, size_t *size, Resource *resource) {
    ENTER();
    TRY(check_resource(resource));
    REQUIRE(resource->mapped_at, CUDA_ERROR_NOT_MAPPED);
    REQUIRE(resource->object.target == BUFFER_TARGET, CUDA_ERROR_NOT_MAPPED_AS_POINTER);
    if (address) *address = resource->mapped_at;
    if (size) *size = resource->object.size;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphicsSubResourceGetMappedArray(Array **array, Resource *resource, unsigned index, unsigned level) {
    ENTER();
    TRY(check_resource(resource));
    REQUIRE(resource->mapped_at, CUDA_ERROR_NOT_MAPPED);
    REQUIRE(resource->object.target != BUFFER_TARGET, CUDA_ERROR_NOT_MAPPED_AS_ARRAY);
    REQUIRE(array && index == 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(level == 0, unsupported("cuGraphicsSubResourceGetMappedArray with a mipmap level"));
    *array = &resource->object.image;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGLGetDevices_v2(unsigned *count, CUdevice *devices, unsigned room, UNUSED int which) {
    ENTER();
    REQUIRE(count, CUDA_ERROR_INVALID_VALUE);
    int gpu = gl_current_gpu();
    REQUIRE(gpu != CONTEXT_RELEASED && gpu != CONTEXT_NEVER_MADE, CUDA_ERROR_INVALID_GRAPHICS_CONTEXT);
    REQUIRE(device_of(gpu) != NO_GPU, CUDA_ERROR_NO_DEVICE);
    *count = 1;
    if (devices && room) devices[0] = device_of(gpu);
    return CUDA_SUCCESS;
}
ALIAS(cuGLGetDevices, cuGLGetDevices_v2);
