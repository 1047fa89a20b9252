/* The program's instances, and their lists of physical devices. */
#include <pthread.h>
#include <stdlib.h>

#include "driver.h"

/* The program's handle is that of the first entry's inner instance, which is made even if the list is empty. */
typedef struct Instance {
    struct Instance *next;
    uint32_t entry_count;
    Entry entries[MOST_ENTRIES];
} Instance;

static Instance *instances;
static pthread_mutex_t instances_lock = PTHREAD_MUTEX_INITIALIZER;

/* Call it with the lock held. */
static Instance **link_to(VkInstance handle) {
    Instance **link = &instances;
    while (*link && (*link)->entries[0].instance != handle) link = &(*link)->next;
    return link;
}

static const Instance *instance_of(VkInstance handle) {
    pthread_mutex_lock(&instances_lock);
    const Instance *found = *link_to(handle);
    pthread_mutex_unlock(&instances_lock);
    return found;
}

const Entry *entry_of(VkPhysicalDevice device) {
    const Entry *found = NULL;
    pthread_mutex_lock(&instances_lock);
    for (const Instance *instance = instances; instance && !found; instance = instance->next)
        for (uint32_t n = 0; n < instance->entry_count; n++)
            if (instance->entries[n].device == device) found = &instance->entries[n];
    pthread_mutex_unlock(&instances_lock);
    return found;
}

static VkPhysicalDevice find_inner_device(VkInstance instance) {
    PFN_vkEnumeratePhysicalDevices enumerate = INNER(instance, vkEnumeratePhysicalDevices);
    uint32_t count = 0;
    if (enumerate(instance, &count, NULL) != VK_SUCCESS || count == 0) return NULL;
    VkPhysicalDevice devices[count];
    if (enumerate(instance, &count, devices) < VK_SUCCESS) return NULL;
    for (uint32_t n = 0; n < count; n++)
        if (stands_behind_entries(instance, devices[n])) return devices[n];
    return NULL;
}

static VkResult open_entry(const void *info, const void *allocator, Entry *entry) {
    VkInstance made;
    TRY(create_with_uuid_extension(INNER(NULL, vkCreateInstance), info, allocator, &made));
    entry->instance = made;
    entry->device = find_inner_device(made);
    return entry->device ? VK_SUCCESS : VK_ERROR_INCOMPATIBLE_DRIVER;
}

static VkResult open_entries(const void *info, const void *allocator, Instance *instance) {
    const Topology *machine = topology();
    instance->entry_count = (uint32_t)machine->vulkan_count;
    if (instance->entry_count == 0) return open_entry(info, allocator, &instance->entries[0]);
    for (int n = 0; n < machine->vulkan_count; n++) {
        TRY(open_entry(info, allocator, &instance->entries[n]));
        if (machine->vulkan[n] != NO_GPU) instance->entries[n].gpu = &machine->gpus[machine->vulkan[n]];
    }
    return VK_SUCCESS;
}

static void close_entries(Instance *instance, const void *allocator) {
    for (int n = MOST_ENTRIES - 1; n >= 0; n--) {
        VkInstance inner = instance->entries[n].instance;
        if (inner) INNER(inner, vkDestroyInstance)(inner, allocator);
    }
    free(instance);
}

static VkResult create_instance(const void *info, const void *allocator, VkInstance *handle) {
    Instance *instance = calloc(1, sizeof *instance);
    REQUIRE(instance, VK_ERROR_OUT_OF_HOST_MEMORY);
    VkResult result = open_entries(info, allocator, instance);
    if (result != VK_SUCCESS) {
        close_entries(instance, allocator);
        return result;
    }
    pthread_mutex_lock(&instances_lock);
    instance->next = instances;
    instances = instance;
    pthread_mutex_unlock(&instances_lock);
    *handle = instance->entries[0].instance;
    return VK_SUCCESS;
}

static void destroy_instance(VkInstance handle, const void *allocator) {
    pthread_mutex_lock(&instances_lock);
    Instance **link = link_to(handle);
    Instance *gone = *link;
    if (gone) *link = gone->next;
    pthread_mutex_unlock(&instances_lock);
    if (gone) close_entries(gone, allocator);
}

static VkResult list_devices(VkInstance handle, uint32_t *count, VkPhysicalDevice *devices) {
    const Instance *instance = instance_of(handle);
    VkResult result = fit_count(instance->entry_count, count, devices);
    for (uint32_t n = 0; devices && n < *count; n++) devices[n] = instance->entries[n].device;
    return result;
}

void *instance_call(const char *name) {
    static const NamedFunction calls[] = {
        {"vkCreateInstance", create_instance},
        {"vkDestroyInstance", destroy_instance},
        {"vkEnumeratePhysicalDevices", list_devices},
    };
    return find_function(calls, COUNT(calls), name);
}
