/* Vulkan devices, watched where the loader hands over to a driver. An instance is no choice of GPU:
 * NVIDIA's driver opens every GPU for one (measured). */
#include "abi/vulkan.h"

#include "audit/libraries.h"
#include "graphics.h"
#include "python.h"
#include "text.h"
#include "vulkan/uuid_extension.h"
#include "vulkan_refusals.h"
#include "watchers.h"

/* A handle can be used again for another GPU. This count keeps such events from being taken for repeats. */
static long devices_made;

/* False in a process that has told the loader to use other drivers only. */
static bool has_gpu_driver;

static void on_create_device(Call *call) {
    PFN_vkGetPhysicalDeviceProperties2 get_properties = (PFN_vkGetPhysicalDeviceProperties2)call->hook->data;
    void *gpu = (void *)call->arguments[0];
    void **device = (void **)call->arguments[3];
    if ((int)make_call(call) != VK_SUCCESS) return;
    if (!get_properties) {
        report_gap("a Vulkan driver does not say which GPU a device is on");
        return;
    }
    Event event;
    if (!event_begin(&event, "graphics")) return;
    VkPhysicalDeviceIDProperties id = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    VkPhysicalDeviceProperties2 properties = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &id};
    get_properties(gpu, &properties);
    event_text(&event, "api", "vulkan");
    add_device(&event, properties.properties.vendorID == PCI_VENDOR_NVIDIA, id.deviceUUID);
    event_number(&event, "has_gpu_driver", __atomic_load_n(&has_gpu_driver, __ATOMIC_RELAXED));
    event_number(&event, "device", (long)*device);
    event_number(&event, "serial", __atomic_add_fetch(&devices_made, 1, __ATOMIC_RELAXED));
    finish_with_stack(&event, call);
}

/* Memory is what tells work on a GPU from a survey of it, such as vulkaninfo's. */
static void on_allocate(Call *call) {
    Event event;
    if (!event_begin(&event, "allocation")) return;
    event_number(&event, "device", (long)call->arguments[0]);
    event_number(&event, "serial", __atomic_load_n(&devices_made, __ATOMIC_RELAXED));
    event_finish(&event);
}

static void on_device_look_up(Call *call) {
    if (!equal((const char *)call->arguments[1], "vkAllocateMemory")) return;
    make_call(call);
    intercept_result(call, on_allocate, NULL);
}

static void on_create_instance(Call *call) {
    const VkInstanceCreateInfo *info = (const VkInstanceCreateInfo *)call->arguments[0];
    const void *allocator = (const void *)call->arguments[1];
    VkInstance *instance = (VkInstance *)call->arguments[2];
    call->result = (Word)create_with_uuid_extension(call->hook->real, info, allocator, instance);
    call->is_made = true;
}

static void on_instance_look_up(Call *call) {
    void *instance = (void *)call->arguments[0];
    const char *name = (const char *)call->arguments[1];
    if (!make_call(call)) return;
    if (equal(name, "vkCreateInstance")) intercept_result(call, on_create_instance, NULL);
    if (equal(name, "vkGetDeviceProcAddr")) intercept_result(call, on_device_look_up, NULL);
    if (equal(name, "vkCreateDevice"))
        intercept_result(call, on_create_device, find_get_properties(call->hook->real, instance));
}

static bool serves_gpus(Library driver) {
    return is_nvidia_driver(driver) || is_named(driver, "libvulkan_simulated.") || is_named(driver, "libvulkan_decoy.");
}

void *watch_vulkan_driver(const Binding *binding) {
    if (serves_gpus(binding->to)) __atomic_store_n(&has_gpu_driver, true, __ATOMIC_RELAXED);
    find_refusal_listener(binding->to);
    return intercept_binding(binding, on_instance_look_up);
}
