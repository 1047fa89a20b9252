/* The list itself: how many GPUs there are and which is which. */
#include "devices.h"

#include <stdio.h>

enum { PCI_CLASS_DISPLAY = 3, PCI_SUBCLASS_3D = 2 };

enum { ID_MULTIPLIER = 257 };
static const unsigned long long TWELVE_DIGITS = 1000000000000;

const Gpu *gpu_of(Device device) {
    const Topology *machine = topology();
    if (!points_into(device, machine->gpus, sizeof(Gpu) * (size_t)machine->gpu_count)) return NULL;
    return &machine->gpus[((Word)device - (Word)machine->gpus) / sizeof(Gpu)];
}

bool is_instance(Device device) { return gpu_of(device) && device == gpu_of(device)->instance; }

nvmlReturn_t check_query(Device device, const void *out) {
    REQUIRE(nvml_started(), NVML_ERROR_UNINITIALIZED);
    REQUIRE(gpu_of(device) && out, NVML_ERROR_INVALID_ARGUMENT);
    return NVML_SUCCESS;
}

nvmlReturn_t copy_text(const char *text, char *buffer, unsigned room) {
    REQUIRE(buffer, NVML_ERROR_INVALID_ARGUMENT);
    REQUIRE(strlen(text) < room, NVML_ERROR_INSUFFICIENT_SIZE);
    strcpy(buffer, text);
    return NVML_SUCCESS;
}

nvmlReturn_t check_room(unsigned *count, const void *items, unsigned needed) {
    unsigned room = items ? *count : 0;
    *count = needed;
    REQUIRE(room >= needed, NVML_ERROR_INSUFFICIENT_SIZE);
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    REQUIRE(nvml_started(), NVML_ERROR_UNINITIALIZED);
    REQUIRE(count, NVML_ERROR_INVALID_ARGUMENT);
    *count = (unsigned)topology()->gpu_count;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

/* Documented: such a GPU is counted, and asking for its handle fails. */
static nvmlReturn_t check_reachable(const Gpu *gpu) {
    REQUIRE(gpu->trouble != TROUBLE_DENIED, NVML_ERROR_NO_PERMISSION);
    REQUIRE(gpu->trouble != TROUBLE_LOST, NVML_ERROR_GPU_IS_LOST);
    REQUIRE(gpu->trouble != TROUBLE_FAILING, NVML_ERROR_UNKNOWN);
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, Device *handle) {
    REQUIRE(nvml_started(), NVML_ERROR_UNINITIALIZED);
    REQUIRE(handle && index < (unsigned)topology()->gpu_count, NVML_ERROR_INVALID_ARGUMENT);
    TRY(check_reachable(&topology()->gpus[index]));
    *handle = &topology()->gpus[index];
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

static nvmlReturn_t find_device(bool (*matches)(const Gpu *, const char *), const char *text, Device *handle) {
    REQUIRE(nvml_started(), NVML_ERROR_UNINITIALIZED);
    REQUIRE(text && handle, NVML_ERROR_INVALID_ARGUMENT);
    for (int position = 0; position < topology()->gpu_count; position++)
        if (matches(&topology()->gpus[position], text))
            return nvmlDeviceGetHandleByIndex_v2((unsigned)position, handle);
    return NVML_ERROR_NOT_FOUND;
}

/* Measured: the prefix may be left out, and nothing else may differ, not even the case. */
static bool has_uuid(const Gpu *gpu, const char *uuid) {
    return strcmp(uuid, gpu->uuid) == 0 || strcmp(uuid, gpu->uuid + strlen("GPU-")) == 0;
}

static bool has_instance(const Gpu *gpu, const char *name) { return *name && strcmp(name, gpu->instance) == 0; }

EXPORT nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, Device *handle) {
    if (find_device(has_instance, uuid, handle) != NVML_SUCCESS) return find_device(has_uuid, uuid, handle);
    *handle = gpu_of(*handle)->instance;
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetHandleByUUIDV(const nvmlUUID_v1_t *uuid, Device *handle) {
    REQUIRE(uuid, NVML_ERROR_INVALID_ARGUMENT);
    if (uuid->type != NVML_UUID_TYPE_BINARY) return nvmlDeviceGetHandleByUUID(uuid->value, handle);
    char text[UUID_TEXT];
    format_uuid((const unsigned char *)uuid->value, text);
    return nvmlDeviceGetHandleByUUID(text, handle);
}

static bool has_bus_id(const Gpu *gpu, const char *bus_id) { return gpu_on_bus(bus_id) == position_of(gpu); }

EXPORT nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, Device *handle) {
    return find_device(has_bus_id, bus_id, handle);
}
ALIAS(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2);

static bool has_serial(const Gpu *gpu, const char *serial) {
    char own[NVML_DEVICE_SERIAL_BUFFER_SIZE];
    return nvmlDeviceGetSerial(gpu, own, sizeof own) == NVML_SUCCESS && strcmp(serial, own) == 0;
}

EXPORT nvmlReturn_t nvmlDeviceGetHandleBySerial(const char *serial, Device *handle) {
    return find_device(has_serial, serial, handle);
}

unsigned long long made_up_id(const Gpu *gpu) {
    unsigned long long id = 0;
    for (int n = 0; n < UUID_BYTES; n++) id = id * ID_MULTIPLIER + gpu->uuid_bytes[n];
    return id;
}

nvmlReturn_t made_up_serial(const Gpu *gpu, char *buffer, unsigned room) {
    char serial[NVML_DEVICE_SERIAL_BUFFER_SIZE];
    snprintf(serial, sizeof serial, "1%012llu", made_up_id(gpu) % TWELVE_DIGITS);
    return copy_text(serial, buffer, room);
}

EXPORT nvmlReturn_t nvmlDeviceGetUUID(Device device, char *buffer, unsigned room) {
    TRY(check_query(device, buffer));
    return copy_text(is_instance(device) ? gpu_of(device)->instance : gpu_of(device)->uuid, buffer, room);
}

/* A MIG instance's index is its place within its GPU (documented), and a GPU here has at most one. */
EXPORT nvmlReturn_t nvmlDeviceGetIndex(Device device, unsigned *index) {
    TRY(check_query(device, index));
    *index = is_instance(device) ? 0 : (unsigned)position_of(gpu_of(device));
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetMinorNumber(Device device, unsigned *minor) {
    TRY(check_query(device, minor));
    *minor = gpu_of(device)->minor;
    return NVML_SUCCESS;
}

/* Before version 3 the structure ends with 16 reserved bytes in place of the long bus id. */
EXPORT nvmlReturn_t nvmlDeviceGetPciInfo_v2(Device device, nvmlPciInfo_t *info) {
    TRY(check_query(device, info));
    const Gpu *gpu = gpu_of(device);
    REQUIRE(gpu->trouble != TROUBLE_NO_PCI, NVML_ERROR_NOT_SUPPORTED);
    info->domain = gpu->pci.domain;
    info->bus = gpu->pci.bus;
    info->device = gpu->pci.device;
    snprintf(info->busIdLegacy, sizeof info->busIdLegacy, "%04X:%02X:%02X.0", (uint16_t)info->domain,
             (uint8_t)info->bus, (uint8_t)info->device);
    return describe_pci_model(info);
}
ALIAS(nvmlDeviceGetPciInfo, nvmlDeviceGetPciInfo_v2);

EXPORT nvmlReturn_t nvmlDeviceGetPciInfo_v3(Device device, nvmlPciInfo_t *info) {
    TRY(nvmlDeviceGetPciInfo_v2(device, info));
    snprintf(info->busId, sizeof info->busId, "%08X:%02X:%02X.0", info->domain, info->bus, info->device);
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetPciInfoExt(Device device, nvmlPciInfoExt_v1_t *out) {
    TRY(check_query(device, out));
    nvmlPciInfo_t info;
    TRY(nvmlDeviceGetPciInfo_v3(device, &info));
    out->domain = info.domain;
    out->bus = info.bus;
    out->device = info.device;
    out->pciDeviceId = info.pciDeviceId;
    out->pciSubSystemId = info.pciSubSystemId;
    out->baseClass = PCI_CLASS_DISPLAY;
    out->subClass = PCI_SUBCLASS_3D;
    return copy_text(info.busId, out->busId, sizeof out->busId);
}

/* An H100's is its PCI address (measured on bus 0). */
EXPORT nvmlReturn_t nvmlDeviceGetBoardId(Device device, unsigned *id) {
    TRY(check_query(device, id));
    const PciAddress *pci = &gpu_of(device)->pci;
    *id = pci->domain << 16 | pci->bus << 8 | pci->device;
    return NVML_SUCCESS;
}
