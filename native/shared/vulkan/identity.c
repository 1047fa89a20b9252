/* What Vulkan says about each entry. A GPU's deviceUUID is the UUID that NVML gives (measured). */
#include <stdio.h>

#include "driver.h"

#define SOFTWARE_NAME "llvmpipe"

/* Where the inner device is already of the entry's kind, its own vendor, type and name stand. */
static void disguise(const Gpu *gpu, VkPhysicalDeviceProperties *properties) {
    bool is_nvidia = properties->vendorID == PCI_VENDOR_NVIDIA;
    if (gpu && !is_nvidia) {
        properties->vendorID = PCI_VENDOR_NVIDIA;
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
        snprintf(properties->deviceName, sizeof properties->deviceName, "%s", gpu->name);
    } else if (!gpu && is_nvidia) {
        properties->vendorID = VK_VENDOR_ID_MESA;
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_CPU;
        snprintf(properties->deviceName, sizeof properties->deviceName, SOFTWARE_NAME);
    }
}

static void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    const Entry *entry = entry_of(device);
    INNER(entry->instance, vkGetPhysicalDeviceProperties)(device, properties);
    disguise(entry->gpu, properties);
}

static void identify(const Gpu *gpu, void *chain) {
    VkPhysicalDeviceIDProperties *ids = find_in_chain(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES);
    if (ids) memcpy(ids->deviceUUID, gpu->uuid_bytes, VK_UUID_SIZE);

    VkPhysicalDeviceVulkan11Properties *core =
        find_in_chain(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
    if (core) memcpy(core->deviceUUID, gpu->uuid_bytes, VK_UUID_SIZE);

    VkPhysicalDevicePCIBusInfoPropertiesEXT *pci =
        find_in_chain(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT);
    if (!pci) return;
    pci->pciDomain = gpu->pci.domain;
    pci->pciBus = gpu->pci.bus;
    pci->pciDevice = gpu->pci.device;
    pci->pciFunction = 0;
}

static void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties) {
    /* A software entry over a real GPU must not have that GPU's UUID and address. */
    static const Gpu software = {.uuid_bytes = SOFTWARE_NAME};
    const Entry *entry = entry_of(device);
    find_get_properties(inner_function, entry->instance)(device, properties);
    disguise(entry->gpu, &properties->properties);
    identify(entry->gpu ? entry->gpu : &software, properties->pNext);
}

void *identity_call(const char *name) {
    static const NamedFunction calls[] = {
        {"vkGetPhysicalDeviceProperties", get_properties},
        {"vkGetPhysicalDeviceProperties2", get_properties2},
        {"vkGetPhysicalDeviceProperties2KHR", get_properties2},
    };
    return find_function(calls, COUNT(calls), name);
}
