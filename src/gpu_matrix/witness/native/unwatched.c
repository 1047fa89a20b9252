/* Notes the processes that use GLX or Vulkan, so that NVML's process lists can be searched for them. */
#include "witness.h"

static void *(*real_address_of)(void *instance, const char *name);
static int (*real_create_device)(void *gpu, const void *info, const void *allocator, void **device);

void note_unwatched(const char *api) {
    Line line;
    if (!begin(&line, "unwatched")) return;
    put_text(&line, "api", api);
    finish(&line);
}

/* NVML lists a process that has only an instance, as any survey does (measured). So a device is what counts. */
static int create_device(void *gpu, const void *info, const void *allocator, void **device) {
    int result = real_create_device(gpu, info, allocator, device);
    if (result == 0) note_unwatched("Vulkan");
    return result;
}

static void *address_of(void *instance, const char *name) {
    void *real = real_address_of(instance, name);
    if (!real || !equal(name, "vkCreateDevice")) return real;
    real_create_device = real;
    return create_device;
}

void *hook_vulkan(void *real) {
    real_address_of = real;
    return address_of;
}
