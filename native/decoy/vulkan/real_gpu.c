/* On a decoy host every Vulkan entry works on the one real GPU, through NVIDIA's own driver. */
#include <stdlib.h>

#include "vulkan/driver.h"

const char *inner_library(void) { return getenv("GPU_MATRIX_DECOY_VULKAN"); }

/* Discovery has just loaded it. If it has gone since, the program would find no Vulkan without us either. */
void on_missing_inner_library(void) {}

bool stands_behind_entries(VkInstance instance, VkPhysicalDevice inner_device) {
    const Topology *machine = topology();
    PFN_vkGetPhysicalDeviceProperties2 get_properties = find_get_properties(inner_function, instance);
    if (machine->real_slot == NO_GPU || !get_properties) return false;
    VkPhysicalDeviceIDProperties ids = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    VkPhysicalDeviceProperties2 properties = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &ids};
    get_properties(inner_device, &properties);
    return memcmp(ids.deviceUUID, machine->gpus[machine->real_slot].uuid_bytes, VK_UUID_SIZE) == 0;
}

void *host_call(UNUSED const char *name) { return NULL; }
