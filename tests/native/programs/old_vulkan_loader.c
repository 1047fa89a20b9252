/* old_loader DRIVER [LAYER]: a Vulkan 1.0 program on a loader such as 1.2.131. It prints how many GPUs there are, and
 * makes a device on the last.
 *
 * That loader turns on no extension of its own. It passes on one that a layer adds, but does not know that it has. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "abi/vk_layer.h"

enum { DRIVER_INTERFACE = 5, LAYER_INTERFACE = 2, MOST_GPUS = 16 };
enum { INSTANCE_INFO = 1, QUEUE_INFO = 2, DEVICE_INFO = 3 };

typedef struct {
    int sType;
    const void *pNext;
    uint32_t flags, queueFamilyIndex, queueCount;
    const float *pQueuePriorities;
} QueueInfo;

static PFN_vkGetInstanceProcAddr in_driver;
static VkInstance instance;

static void get_properties(VkPhysicalDevice gpu, VkPhysicalDeviceProperties2 *properties) {
    PFN_vkGetPhysicalDeviceProperties2 core = in_driver(instance, "vkGetPhysicalDeviceProperties2");
    core(gpu, properties);
}

static void *beneath_layer(VkInstance handle, const char *name) {
    return strstr(name, "vkGetPhysicalDeviceProperties2") ? (void *)get_properties : in_driver(handle, name);
}

static PFN_vkGetInstanceProcAddr load_driver(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    VkResult (*negotiate)(uint32_t *) = dlsym(library, "vk_icdNegotiateLoaderICDInterfaceVersion");
    negotiate(&(uint32_t){DRIVER_INTERFACE});
    return dlsym(library, "vk_icdGetInstanceProcAddr");
}

static PFN_vkGetInstanceProcAddr load_layer(const char *path) {
    VkResult (*negotiate)(void *) = dlsym(dlopen(path, RTLD_NOW), "vkNegotiateLoaderLayerInterfaceVersion");
    VkNegotiateLayerInterface offer = {.loaderLayerInterfaceVersion = LAYER_INTERFACE};
    negotiate(&offer);
    return offer.pfnGetInstanceProcAddr;
}

int main(int count, char **arguments) {
    in_driver = load_driver(arguments[1]);
    PFN_vkGetInstanceProcAddr look_up = count > 2 ? load_layer(arguments[2]) : in_driver;

    VkLayerInstanceLink link = {.pfnNextGetInstanceProcAddr = beneath_layer};
    VkLayerInstanceCreateInfo chain = {.sType = VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, .u.pLayerInfo = &link};
    VkInstanceCreateInfo info = {.sType = INSTANCE_INFO, .pNext = &chain};
    if (((PFN_vkCreateInstance)look_up(NULL, "vkCreateInstance"))(&info, NULL, &instance)) return 1;

    VkPhysicalDevice gpus[MOST_GPUS];
    uint32_t listed = MOST_GPUS;
    ((PFN_vkEnumeratePhysicalDevices)look_up(instance, "vkEnumeratePhysicalDevices"))(instance, &listed, gpus);
    printf("%u\n", listed);

    QueueInfo queue = {.sType = QUEUE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo wanted = {.sType = DEVICE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    VkDevice device;
    return ((PFN_vkCreateDevice)in_driver(instance, "vkCreateDevice"))(gpus[listed - 1], &wanted, NULL, &device);
}
