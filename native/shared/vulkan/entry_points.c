/* The three functions by which Vulkan's loader knows a driver (LoaderDriverInterface.md). */
#include <dlfcn.h>
#include <pthread.h>

#include "driver.h"

/* From version 7 the loader may ask for these functions by name, and would be given the inner driver's. */
enum { NEWEST_INTERFACE = 5 };

static VkResult (*inner_negotiate)(uint32_t *version);
static PFN_vkGetInstanceProcAddr inner_instance_function;
static PFN_vkGetInstanceProcAddr inner_physical_device_function;

static void load_inner_driver(void) {
    const char *name = inner_library();
    void *library = name ? dlopen(name, RTLD_LAZY) : NULL;
    if (!library) return;
    inner_negotiate = dlsym(library, "vk_icdNegotiateLoaderICDInterfaceVersion");
    inner_instance_function = dlsym(library, "vk_icdGetInstanceProcAddr");
    inner_physical_device_function = dlsym(library, "vk_icdGetPhysicalDeviceProcAddr");
}

void *inner_function(VkInstance instance, const char *name) { return inner_instance_function(instance, name); }

/* A function that the inner driver withholds, as it does those of extensions that are off, stays withheld. */
static void *ours_or(void *inner, const char *name) {
    if (!inner) return NULL;
    /* Without this call the loader makes each device a group of its own. Loader 1.3.204 crashes if a driver gives it
     * more than one group (measured). */
    if (starts_with(name, "vkEnumeratePhysicalDeviceGroups")) return NULL;
    void *ours = instance_call(name);
    if (!ours) ours = identity_call(name);
    if (!ours) ours = host_call(name);
    return ours ? ours : inner;
}

EXPORT VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_inner_driver);
    if (!inner_negotiate || !inner_instance_function) {
        on_missing_inner_library();
        return VK_ERROR_INCOMPATIBLE_DRIVER;
    }
    if (*version > NEWEST_INTERFACE) *version = NEWEST_INTERFACE;
    return inner_negotiate(version);
}

EXPORT void *vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
    if (!inner_instance_function) return NULL;
    return ours_or(inner_instance_function(instance, name), name);
}

EXPORT void *vk_icdGetPhysicalDeviceProcAddr(VkInstance instance, const char *name) {
    if (!inner_physical_device_function) return NULL;
    return ours_or(inner_physical_device_function(instance, name), name);
}
