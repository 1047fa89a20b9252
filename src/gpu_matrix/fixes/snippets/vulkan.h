/* Finds a CUDA device in Vulkan's list, which has an order of its own and ignores CUDA_VISIBLE_DEVICES. */
#include "cuda.h"

#ifndef GPU_INDEX_VULKAN_H
#define GPU_INDEX_VULKAN_H

enum {
    GPU_INDEX_VK_VERSION_1_1 = 1 << 22 | 1 << 12,
    GPU_INDEX_VK_INSTANCE_CREATE_INFO = 1,
    GPU_INDEX_VK_PROPERTIES_2 = 1000059001,
    GPU_INDEX_VK_ID_PROPERTIES = 1000071004,
    GPU_INDEX_MOST_VK_DEVICES = 1024
};

/* Vulkan's structures, with the members that are not used here run together. */
typedef struct {
    int type;
    const void *next, *names[3];
    uint32_t engine_version, api_version;
} GpuIndexVkApplication;

typedef struct {
    int type;
    const void *next;
    uint32_t flags;
    const GpuIndexVkApplication *application;
    const void *rest[4];
} GpuIndexVkInstanceInfo;

typedef struct {
    int type;
    void *next;
    uint64_t rest[103];
} GpuIndexVkProperties;

typedef struct {
    int type;
    void *next;
    unsigned char device_uuid[GPU_INDEX_UUID_BYTES];
    uint64_t rest[4];
} GpuIndexVkIdentity;

static inline int gpu_index_in_instance(void *instance, const unsigned char *wanted) {
    int (*list)(void *, int *, void **);
    void (*describe)(void *, GpuIndexVkProperties *);
    void *devices[GPU_INDEX_MOST_VK_DEVICES];
    int index, count = GPU_INDEX_MOST_VK_DEVICES;
    if (!gpu_index_load(&list, "libvulkan.so.1", "vkEnumeratePhysicalDevices") ||
        !gpu_index_load(&describe, "libvulkan.so.1", "vkGetPhysicalDeviceProperties2") ||
        list(instance, &count, devices) != 0)
        return -1;
    for (index = 0; index < count; index++) {
        GpuIndexVkIdentity identity;
        GpuIndexVkProperties properties;
        memset(&identity, 0, sizeof identity);
        identity.type = GPU_INDEX_VK_ID_PROPERTIES;
        properties.type = GPU_INDEX_VK_PROPERTIES_2;
        properties.next = &identity;
        describe(devices[index], &properties);
        if (memcmp(identity.device_uuid, wanted, GPU_INDEX_UUID_BYTES) == 0) return index;
    }
    return -1;
}

/* Returns the index in vkEnumeratePhysicalDevices' list of the GPU that CUDA calls `ordinal`, matched by UUID.
 * With no NVIDIA driver or GPU it is 0. It is -1 if CUDA or Vulkan does not list that GPU. */
static inline int vulkan_index(int ordinal) {
    int (*create)(const GpuIndexVkInstanceInfo *, const void *, void **);
    void (*destroy)(void *, const void *);
    GpuIndexVkApplication application;
    GpuIndexVkInstanceInfo info;
    unsigned char wanted[GPU_INDEX_UUID_BYTES];
    void *instance;
    int index;
    GpuIndexAnswer answer = gpu_index_cuda_uuid(ordinal, wanted);
    if (answer != GPU_INDEX_FOUND) return answer == GPU_INDEX_NO_GPU ? 0 : -1;
    memset(&application, 0, sizeof application);
    memset(&info, 0, sizeof info);
    application.api_version = GPU_INDEX_VK_VERSION_1_1;
    info.type = GPU_INDEX_VK_INSTANCE_CREATE_INFO;
    info.application = &application;
    if (!gpu_index_load(&create, "libvulkan.so.1", "vkCreateInstance") ||
        !gpu_index_load(&destroy, "libvulkan.so.1", "vkDestroyInstance") || create(&info, NULL, &instance) != 0)
        return -1;
    index = gpu_index_in_instance(instance, wanted);
    destroy(instance, NULL);
    return index;
}

#endif
