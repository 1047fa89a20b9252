/* A Vulkan 1.0 instance tells a device's UUID only through an extension. The loader turns that on for itself from
 * version 1.3.211, and not before. The witness includes this too, so it uses no libc. */
#pragma once
#include "abi/vulkan.h"
#include "text.h"

#define UUID_EXTENSION "VK_KHR_get_physical_device_properties2"

/* Makes the instance with that extension, or as it was asked for if the driver has no such extension. */
static inline VkResult create_with_uuid_extension(PFN_vkCreateInstance create, const VkInstanceCreateInfo *info,
                                                  const void *allocator, VkInstance *handle) {
    const char *names[info->enabledExtensionCount + 1];
    for (uint32_t n = 0; n < info->enabledExtensionCount; n++) {
        names[n] = info->ppEnabledExtensionNames[n];
        if (equal(names[n], UUID_EXTENSION)) return create(info, allocator, handle);
    }
    VkInstanceCreateInfo extended = *info;
    names[extended.enabledExtensionCount++] = UUID_EXTENSION;
    extended.ppEnabledExtensionNames = names;
    VkResult result = create(&extended, allocator, handle);
    return result == VK_ERROR_EXTENSION_NOT_PRESENT ? create(info, allocator, handle) : result;
}

/* A Vulkan 1.0 instance has the call under the extension's name only. NULL if the driver has neither. */
static inline PFN_vkGetPhysicalDeviceProperties2 find_get_properties(PFN_vkGetInstanceProcAddr look_up,
                                                                     VkInstance instance) {
    PFN_vkGetPhysicalDeviceProperties2 core = look_up(instance, "vkGetPhysicalDeviceProperties2");
    if (core) return core;
    return look_up(instance, "vkGetPhysicalDeviceProperties2KHR");
}
