/* A Vulkan layer that changes the list of physical devices.
 *
 * It has no vkGetDeviceProcAddr, so the loader leaves it out of every device's calls. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "abi/vk_layer.h"
#include "functions.h"
#include "visible.h"
#include "vulkan/uuid_extension.h"

enum { LAYER_INTERFACE_VERSION = 2 };

/* An instance, and the calls of whatever lies beneath this layer. */
typedef struct Instance {
    struct Instance *next;
    VkInstance handle;
    PFN_vkGetInstanceProcAddr look_up;
    PFN_vkDestroyInstance destroy;
    PFN_vkEnumeratePhysicalDevices enumerate;
    VkResult (*enumerate_groups)(VkInstance, uint32_t *count, VkPhysicalDeviceGroupProperties *);
    PFN_vkGetPhysicalDeviceProperties get_basic_properties;
    PFN_vkGetPhysicalDeviceProperties2 get_properties;
} Instance;

typedef struct {
    uint32_t count;
    VkPhysicalDevice *devices;
} DeviceList;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Instance *instances;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(take_lock, drop_lock, drop_lock); }

static const Instance *find_instance(VkInstance handle) {
    take_lock();
    const Instance *instance = instances;
    while (instance && instance->handle != handle) instance = instance->next;
    drop_lock();
    return instance;
}

/* Another maker's driver may have Vulkan 1.0 only, and an old loader crashes if it is asked for that one's UUID. */
static bool is_gpu(const Instance *instance, VkPhysicalDevice device, const Uuid *wanted) {
    VkPhysicalDeviceIDProperties identity = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    VkPhysicalDeviceProperties2 properties = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                              .pNext = &identity};
    instance->get_basic_properties(device, &properties.properties);
    if (properties.properties.vendorID != PCI_VENDOR_NVIDIA || !instance->get_properties) return false;
    instance->get_properties(device, &properties);
    return memcmp(identity.deviceUUID, wanted, sizeof *wanted) == 0;
}

/* Moves the visible GPUs to the front in CUDA's order, and cuts the rest off. */
static void keep_visible(const Instance *instance, DeviceList *list) {
    static bool has_warned;
    const VisibleGpus *visible = visible_gpus();
    for (uint32_t ordinal = 0; ordinal < (uint32_t)visible->count; ordinal++) {
        uint32_t found = ordinal;
        while (found < list->count && !is_gpu(instance, list->devices[found], &visible->uuids[ordinal])) found++;
        if (found == list->count) {
            if (!__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED)) warn_of_unlisted_gpu("Vulkan", (int)ordinal);
            list->count = ordinal;
            return;
        }
        VkPhysicalDevice displaced = list->devices[ordinal];
        list->devices[ordinal] = list->devices[found];
        list->devices[found] = displaced;
    }
    list->count = (uint32_t)visible->count;
}

/* The caller frees the list's devices, whatever the result. */
static VkResult list_confined(const Instance *instance, DeviceList *list) {
    if (visible_gpus()->count == 0) return VK_SUCCESS;
    TRY(instance->enumerate(instance->handle, &list->count, NULL));
    list->devices = calloc(list->count + 1, sizeof *list->devices);
    REQUIRE(list->devices, VK_ERROR_OUT_OF_HOST_MEMORY);
    TRY(instance->enumerate(instance->handle, &list->count, list->devices));
    keep_visible(instance, list);
    return VK_SUCCESS;
}

/* Sets the count as Vulkan's enumerations do, whether they are given an array or only asked how many there are. */
static VkResult settle_count(uint32_t available, bool has_array, uint32_t *count) {
    if (has_array && *count < available) return VK_INCOMPLETE;
    *count = available;
    return VK_SUCCESS;
}

static VkResult enumerate_devices(VkInstance handle, uint32_t *count, VkPhysicalDevice *devices) {
    const Instance *instance = find_instance(handle);
    if (!visible_gpus()->has_driver) return instance->enumerate(handle, count, devices);
    DeviceList list = {0};
    VkResult result = list_confined(instance, &list);
    if (result == VK_SUCCESS) {
        result = settle_count(list.count, devices, count);
        for (uint32_t n = 0; devices && n < *count; n++) devices[n] = list.devices[n];
    }
    free(list.devices);
    return result;
}

/* Each GPU is a group of its own, so that group N is CUDA device N too. */
static VkResult enumerate_groups(VkInstance handle, uint32_t *count, VkPhysicalDeviceGroupProperties *groups) {
    const Instance *instance = find_instance(handle);
    if (!visible_gpus()->has_driver) return instance->enumerate_groups(handle, count, groups);
    DeviceList list = {0};
    VkResult result = list_confined(instance, &list);
    if (result == VK_SUCCESS) {
        result = settle_count(list.count, groups, count);
        for (uint32_t n = 0; groups && n < *count; n++) {
            groups[n].physicalDeviceCount = 1;
            groups[n].physicalDevices[0] = list.devices[n];
            groups[n].subsetAllocation = false;
        }
    }
    free(list.devices);
    return result;
}

/* Returns how to find the next layer's calls, and moves the loader's chain on for that layer. */
static PFN_vkGetInstanceProcAddr take_link(const VkInstanceCreateInfo *info) {
    for (VkLayerInstanceCreateInfo *each = (void *)info->pNext; each; each = (void *)each->pNext) {
        if (each->sType != VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO || each->function != VK_LAYER_LINK_INFO)
            continue;
        const VkLayerInstanceLink *link = each->u.pLayerInfo;
        each->u.pLayerInfo = link->pNext;
        return link->pfnNextGetInstanceProcAddr;
    }
    return NULL;
}

/* A device's UUID needs Vulkan 1.1 or an extension, and we ask for both. Loader 1.2.131 overlooks an extension that a
 * layer adds, and later ones overlook a version that it raises. */
static VkResult create_with_uuids(PFN_vkCreateInstance create, const VkInstanceCreateInfo *info, const void *allocator,
                                  VkInstance *handle) {
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO};
    if (info->pApplicationInfo) application = *info->pApplicationInfo;
    if (application.apiVersion < VK_API_VERSION_1_1) application.apiVersion = VK_API_VERSION_1_1;
    VkInstanceCreateInfo raised = *info;
    raised.pApplicationInfo = &application;
    return create_with_uuid_extension(create, &raised, allocator, handle);
}

static void *under_either_name(const Instance *instance, const char *name, const char *other_name) {
    void *function = instance->look_up(instance->handle, name);
    return function ? function : instance->look_up(instance->handle, other_name);
}

/* The calls are looked up now. Once the instance is made, the loader would answer with this layer's own. */
static void remember(Instance *instance, VkInstance handle, PFN_vkGetInstanceProcAddr look_up) {
    instance->handle = handle;
    instance->look_up = look_up;
    instance->destroy = look_up(handle, "vkDestroyInstance");
    instance->enumerate = look_up(handle, "vkEnumeratePhysicalDevices");
    instance->enumerate_groups =
        under_either_name(instance, "vkEnumeratePhysicalDeviceGroups", "vkEnumeratePhysicalDeviceGroupsKHR");
    instance->get_basic_properties = look_up(handle, "vkGetPhysicalDeviceProperties");
    instance->get_properties =
        under_either_name(instance, "vkGetPhysicalDeviceProperties2KHR", "vkGetPhysicalDeviceProperties2");
    take_lock();
    instance->next = instances;
    instances = instance;
    drop_lock();
}

static VkResult create_instance(const VkInstanceCreateInfo *info, const void *allocator, VkInstance *handle) {
    PFN_vkGetInstanceProcAddr look_up = take_link(info);
    REQUIRE(look_up, VK_ERROR_INITIALIZATION_FAILED);
    Instance *instance = calloc(1, sizeof *instance);
    REQUIRE(instance, VK_ERROR_OUT_OF_HOST_MEMORY);
    VkResult result = create_with_uuids(look_up(NULL, "vkCreateInstance"), info, allocator, handle);
    if (result == VK_SUCCESS) remember(instance, *handle, look_up);
    else free(instance);
    return result;
}

static void destroy_instance(VkInstance handle, const void *allocator) {
    take_lock();
    Instance **link = &instances;
    while ((*link)->handle != handle) link = &(*link)->next;
    Instance *instance = *link;
    *link = instance->next;
    drop_lock();
    instance->destroy(handle, allocator);
    free(instance);
}

static void *get_instance_proc_address(VkInstance handle, const char *name) {
    static const NamedFunction own[] = {
        {"vkGetInstanceProcAddr", get_instance_proc_address},
        {"vkCreateInstance", create_instance},
        {"vkDestroyInstance", destroy_instance},
        {"vkEnumeratePhysicalDevices", enumerate_devices},
        {"vkEnumeratePhysicalDeviceGroups", enumerate_groups},
        {"vkEnumeratePhysicalDeviceGroupsKHR", enumerate_groups},
    };
    void *function = find_function(own, COUNT(own), name);
    if (function) return function;
    const Instance *instance = find_instance(handle);
    return instance ? instance->look_up(handle, name) : NULL;
}

EXPORT VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *offer) {
    REQUIRE(offer->loaderLayerInterfaceVersion >= LAYER_INTERFACE_VERSION, VK_ERROR_INITIALIZATION_FAILED);
    offer->loaderLayerInterfaceVersion = LAYER_INTERFACE_VERSION;
    offer->pfnGetInstanceProcAddr = get_instance_proc_address;
    offer->pfnGetDeviceProcAddr = NULL;
    offer->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
