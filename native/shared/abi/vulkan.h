/* The parts of Vulkan that we use, from vulkan/vulkan_core.h. */
#pragma once
#include <stdint.h>

typedef enum {
    VK_SUCCESS = 0,
    VK_INCOMPLETE = 5,
    VK_ERROR_OUT_OF_HOST_MEMORY = -1,
    VK_ERROR_OUT_OF_DEVICE_MEMORY = -2,
    VK_ERROR_INITIALIZATION_FAILED = -3,
    VK_ERROR_EXTENSION_NOT_PRESENT = -7,
    VK_ERROR_FEATURE_NOT_PRESENT = -8,
    VK_ERROR_INCOMPATIBLE_DRIVER = -9,
    VK_ERROR_TOO_MANY_OBJECTS = -10,
    VK_ERROR_INVALID_EXTERNAL_HANDLE = -1000072003,
} VkResult;

enum {
    VK_API_VERSION_1_1 = 0x401000,
    VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT = 0x80,
    VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT = 1,
    VK_IMAGE_ASPECT_COLOR_BIT = 1,
    VK_LUID_SIZE = 8,
    VK_MAX_DEVICE_GROUP_SIZE = 32,
    VK_MAX_EXTENSION_NAME_SIZE = 256,
    VK_MAX_PHYSICAL_DEVICE_NAME_SIZE = 256,
    VK_PHYSICAL_DEVICE_TYPE_CPU = 4,
    VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU = 2,
    VK_STRUCTURE_TYPE_APPLICATION_INFO = 0,
    VK_STRUCTURE_TYPE_EXPORT_FENCE_CREATE_INFO = 1000113000,
    VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO = 1000072002,
    VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO = 1000077000,
    VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR = 1000074000,
    VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT = 1000178000,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES = 1000071004,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT = 1000212000,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2 = 1000059001,
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES = 50,
    VK_UUID_SIZE = 16,
    VK_VENDOR_ID_MESA = 0x10005,
};

typedef void *VkDevice;
typedef void *VkDeviceMemory;
typedef void *VkImage;
typedef void *VkInstance;
typedef void *VkPhysicalDevice;

typedef struct VkBaseOutStructure {
    int sType;
    struct VkBaseOutStructure *pNext;
} VkBaseOutStructure;

typedef struct {
    uint32_t apiVersion;
    uint32_t driverVersion;
    uint32_t vendorID;
    uint32_t deviceID;
    int deviceType;
    char deviceName[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
    uint8_t pipelineCacheUUID[VK_UUID_SIZE];
    uint64_t limits[63];          /* a VkPhysicalDeviceLimits, which we do not read */
    uint32_t sparseProperties[5]; /* nor this VkPhysicalDeviceSparseProperties */
} VkPhysicalDeviceProperties;

typedef struct {
    int sType;
    void *pNext;
    VkPhysicalDeviceProperties properties;
} VkPhysicalDeviceProperties2;

typedef struct {
    int sType;
    void *pNext;
    uint8_t deviceUUID[VK_UUID_SIZE];
    uint8_t driverUUID[VK_UUID_SIZE];
    uint8_t deviceLUID[VK_LUID_SIZE];
    uint32_t deviceNodeMask;
    uint32_t deviceLUIDValid;
} VkPhysicalDeviceIDProperties;

typedef struct {
    int sType;
    void *pNext;
    uint8_t deviceUUID[VK_UUID_SIZE];
    char rest[];
} VkPhysicalDeviceVulkan11Properties;

typedef struct {
    int sType;
    void *pNext;
    uint32_t pciDomain;
    uint32_t pciBus;
    uint32_t pciDevice;
    uint32_t pciFunction;
} VkPhysicalDevicePCIBusInfoPropertiesEXT;

typedef struct {
    int sType;
    void *pNext;
    uint32_t physicalDeviceCount;
    VkPhysicalDevice physicalDevices[VK_MAX_DEVICE_GROUP_SIZE];
    uint32_t subsetAllocation;
} VkPhysicalDeviceGroupProperties;

typedef struct {
    char extensionName[VK_MAX_EXTENSION_NAME_SIZE];
    uint32_t specVersion;
} VkExtensionProperties;

typedef struct {
    int sType;
    const void *pNext;
    uint32_t flags;
    uint32_t queueCreateInfoCount;
    const void *pQueueCreateInfos;
    uint32_t enabledLayerCount;
    const char *const *ppEnabledLayerNames;
    uint32_t enabledExtensionCount;
    const char *const *ppEnabledExtensionNames;
    const void *pEnabledFeatures;
} VkDeviceCreateInfo;

typedef struct {
    int sType;
    const void *pNext;
    uint64_t allocationSize;
    uint32_t memoryTypeIndex;
} VkMemoryAllocateInfo;

typedef struct {
    int sType;
    const void *pNext;
    uint32_t handleTypes;
} VkExportMemoryAllocateInfo;

typedef VkExportMemoryAllocateInfo VkExportSemaphoreCreateInfo;
typedef VkExportMemoryAllocateInfo VkExportFenceCreateInfo;

typedef struct {
    int sType;
    const void *pNext;
    int handleType;
    int fd;
} VkImportMemoryFdInfoKHR;

typedef struct {
    int sType;
    const void *pNext;
    int handleType;
    void *pHostPointer;
} VkImportMemoryHostPointerInfoEXT;

typedef struct {
    int sType;
    const void *pNext;
    VkDeviceMemory memory;
    int handleType;
} VkMemoryGetFdInfoKHR;

typedef struct {
    int sType;
    const void *pNext;
    VkImage image;
    VkDeviceMemory memory;
    uint64_t memoryOffset;
} VkBindImageMemoryInfo;

typedef struct {
    uint32_t aspectMask;
    uint32_t mipLevel;
    uint32_t arrayLayer;
} VkImageSubresource;

typedef struct {
    uint64_t offset;
    uint64_t size;
    uint64_t rowPitch;
    uint64_t arrayPitch;
    uint64_t depthPitch;
} VkSubresourceLayout;

typedef struct {
    int sType;
    const void *pNext;
    const char *pApplicationName;
    uint32_t applicationVersion;
    const char *pEngineName;
    uint32_t engineVersion;
    uint32_t apiVersion;
} VkApplicationInfo;

typedef struct {
    int sType;
    const void *pNext;
    uint32_t flags;
    const VkApplicationInfo *pApplicationInfo;
    uint32_t enabledLayerCount;
    const char *const *ppEnabledLayerNames;
    uint32_t enabledExtensionCount;
    const char *const *ppEnabledExtensionNames;
} VkInstanceCreateInfo;

typedef void *(*PFN_vkGetInstanceProcAddr)(VkInstance, const char *name);
typedef void *(*PFN_vkGetDeviceProcAddr)(VkDevice, const char *name);
typedef VkResult (*PFN_vkCreateInstance)(const void *info, const void *allocator, VkInstance *);
typedef void (*PFN_vkDestroyInstance)(VkInstance, const void *allocator);
typedef VkResult (*PFN_vkEnumeratePhysicalDevices)(VkInstance, uint32_t *count, VkPhysicalDevice *);
typedef void (*PFN_vkGetPhysicalDeviceProperties)(VkPhysicalDevice, VkPhysicalDeviceProperties *);
typedef void (*PFN_vkGetPhysicalDeviceProperties2)(VkPhysicalDevice, VkPhysicalDeviceProperties2 *);
typedef VkResult (*PFN_vkEnumerateDeviceExtensionProperties)(VkPhysicalDevice, const char *layer, uint32_t *count,
                                                             VkExtensionProperties *);
typedef VkResult (*PFN_vkCreateDevice)(VkPhysicalDevice, const VkDeviceCreateInfo *, const void *allocator, VkDevice *);
typedef void (*PFN_vkDestroyDevice)(VkDevice, const void *allocator);
typedef VkResult (*PFN_vkAllocateMemory)(VkDevice, const VkMemoryAllocateInfo *, const void *allocator,
                                         VkDeviceMemory *);
typedef void (*PFN_vkFreeMemory)(VkDevice, VkDeviceMemory, const void *allocator);
typedef VkResult (*PFN_vkBindImageMemory)(VkDevice, VkImage, VkDeviceMemory, uint64_t offset);
typedef VkResult (*PFN_vkBindImageMemory2)(VkDevice, uint32_t count, const VkBindImageMemoryInfo *);
typedef void (*PFN_vkGetImageSubresourceLayout)(VkDevice, VkImage, const VkImageSubresource *, VkSubresourceLayout *);
typedef VkResult (*PFN_vkCreateSemaphore)(VkDevice, const void *info, const void *allocator, void **made);
typedef VkResult (*PFN_vkCreateFence)(VkDevice, const void *info, const void *allocator, void **made);
