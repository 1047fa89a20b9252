/* A Vulkan driver that shows the profile's list, and passes all work to an inner driver.
 *
 * Behind each entry of the list is an inner instance of its own. So each entry has its own physical
 * device handle, which the inner driver understands, and no handle has to be wrapped. */
#pragma once
#include "abi/vulkan.h"
#include "functions.h"
#include "topology.h"
#include "uuid_extension.h"

/* One entry of the list, in one of the program's instances. */
typedef struct {
    VkInstance instance;
    VkPhysicalDevice device;
    const Gpu *gpu; /* NULL for a software entry */
} Entry;

/* The inner driver's function of that name, with its type. */
#define INNER(instance, name) ((PFN_##name)inner_function(instance, #name))

/* entry_points.c */
void *inner_function(VkInstance, const char *name);

/* instances.c */
void *instance_call(const char *name);
const Entry *entry_of(VkPhysicalDevice);

/* identity.c */
void *identity_call(const char *name);

/* Each host supplies the rest. */
const char *inner_library(void);
void on_missing_inner_library(void);
bool stands_behind_entries(VkInstance, VkPhysicalDevice inner_device);
void *host_call(const char *name); /* NULL, unless the host replaces that function */

/* Returns the structure of that type in a pNext chain, or NULL. */
static inline void *find_in_chain(const void *chain, int type) {
    for (const VkBaseOutStructure *link = chain; link; link = link->pNext)
        if (link->sType == type) return (void *)link;
    return NULL;
}

/* The first half of any vkEnumerate call: sets *count to how many items to give. */
static inline VkResult fit_count(uint32_t available, uint32_t *count, const void *items) {
    if (items && *count < available) return VK_INCOMPLETE;
    *count = available;
    return VK_SUCCESS;
}
