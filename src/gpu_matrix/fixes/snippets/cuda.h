/* It needs C99 or C++, and -ldl. It starts CUDA, as cuInit does: set the mask first, and in a program that forks, call
 * it in the child. */
#ifndef GPU_INDEX_CUDA_H
#define GPU_INDEX_CUDA_H

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GPU_INDEX_UUID_BYTES = 16 };
typedef enum { GPU_INDEX_FOUND, GPU_INDEX_NO_GPU, GPU_INDEX_NO_SUCH_DEVICE } GpuIndexAnswer;

/* Sets a pointer to a function, or returns 0. Standard C has no cast for this. The library stays loaded. */
static inline int gpu_index_load(void *function, const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_LAZY);
    void *address = handle ? dlsym(handle, name) : handle;
    memcpy(function, &address, sizeof address);
    return address ? 1 : 0;
}

static inline GpuIndexAnswer gpu_index_cuda_uuid(int ordinal, unsigned char *uuid) {
    int (*start)(unsigned);
    int (*get_device)(int *, int);
    int (*get_uuid)(unsigned char *, int);
    int device = 0;
    if (!gpu_index_load(&start, "libcuda.so.1", "cuInit") ||
        !gpu_index_load(&get_device, "libcuda.so.1", "cuDeviceGet") ||
        !gpu_index_load(&get_uuid, "libcuda.so.1", "cuDeviceGetUuid"))
        return GPU_INDEX_NO_GPU;
    if (start(0) != 0) return getenv("CUDA_VISIBLE_DEVICES") ? GPU_INDEX_NO_SUCH_DEVICE : GPU_INDEX_NO_GPU;
    return get_device(&device, ordinal) == 0 && get_uuid(uuid, device) == 0 ? GPU_INDEX_FOUND
                                                                            : GPU_INDEX_NO_SUCH_DEVICE;
}

#endif
