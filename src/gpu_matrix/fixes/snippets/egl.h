/* Finds a CUDA device in EGL's list, which has an order of its own and ignores CUDA_VISIBLE_DEVICES. */
#include "cuda.h"

#ifndef GPU_INDEX_EGL_H
#define GPU_INDEX_EGL_H

enum {
    GPU_INDEX_EGL_NONE = 0x3038,
    GPU_INDEX_EGL_EXTENSIONS = 0x3055,
    GPU_INDEX_EGL_PLATFORM_DEVICE = 0x313F,
    GPU_INDEX_EGL_DEVICE_UUID = 0x335C,
    GPU_INDEX_MOST_EGL_DEVICES = 1024
};

static inline int gpu_index_load_egl(void *function, const char *name) {
    void *(*look_up)(const char *);
    void *address;
    if (!gpu_index_load(&look_up, "libEGL.so.1", "eglGetProcAddress")) return 0;
    address = look_up(name);
    memcpy(function, &address, sizeof address);
    return address ? 1 : 0;
}

static inline int gpu_index_egl_has(void *device, const char *extension) {
    const char *(*query)(void *, int32_t);
    const char *extensions;
    if (!gpu_index_load_egl(&query, "eglQueryDeviceStringEXT")) return 0;
    extensions = query(device, GPU_INDEX_EGL_EXTENSIONS);
    return extensions && strstr(extensions, extension);
}

static inline int gpu_index_egl_is(void *device, const unsigned char *wanted) {
    unsigned (*query)(void *, int32_t, int32_t, void *, int32_t *);
    unsigned char uuid[GPU_INDEX_UUID_BYTES];
    int32_t size;
    return gpu_index_egl_has(device, "EGL_EXT_device_persistent_id") &&
           gpu_index_load_egl(&query, "eglQueryDeviceBinaryEXT") &&
           query(device, GPU_INDEX_EGL_DEVICE_UUID, GPU_INDEX_UUID_BYTES, uuid, &size) &&
           memcmp(uuid, wanted, sizeof uuid) == 0;
}

/* A GPU can be listed more than once. The best entry is one that starts, and that CUDA works with. */
static inline int gpu_index_egl_fitness(void *device) {
    static const int32_t no_attributes[] = {GPU_INDEX_EGL_NONE};
    void *(*get_display)(unsigned, void *, const int32_t *);
    unsigned (*initialize)(void *, int32_t *, int32_t *);
    int32_t major, minor;
    int starts = gpu_index_load_egl(&get_display, "eglGetPlatformDisplayEXT") &&
                 gpu_index_load_egl(&initialize, "eglInitialize") &&
                 initialize(get_display(GPU_INDEX_EGL_PLATFORM_DEVICE, device, no_attributes), &major, &minor);
    return 2 * starts + gpu_index_egl_has(device, "EGL_NV_device_cuda");
}

/* Returns the index in eglQueryDevicesEXT's list of the GPU that CUDA calls `ordinal`, matched by UUID.
 * With no NVIDIA driver or GPU it is 0. It is -1 if CUDA or EGL does not list that GPU. */
static inline int egl_index(int ordinal) {
    unsigned (*list)(int32_t, void **, int32_t *);
    void *devices[GPU_INDEX_MOST_EGL_DEVICES];
    unsigned char wanted[GPU_INDEX_UUID_BYTES];
    int32_t count = 0;
    int index, best = -1;
    GpuIndexAnswer answer = gpu_index_cuda_uuid(ordinal, wanted);
    if (answer != GPU_INDEX_FOUND) return answer == GPU_INDEX_NO_GPU ? 0 : -1;
    if (!gpu_index_load_egl(&list, "eglQueryDevicesEXT") || !list(GPU_INDEX_MOST_EGL_DEVICES, devices, &count))
        return -1;
    for (index = 0; index < count; index++) {
        if (!gpu_index_egl_is(devices[index], wanted)) continue;
        if (best < 0 || gpu_index_egl_fitness(devices[index]) > gpu_index_egl_fitness(devices[best])) best = index;
    }
    return best;
}

#endif
