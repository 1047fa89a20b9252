/* The device list, and what each device says about itself. */
#include <stdio.h>
#include <string.h>

#include "attributes.h"

static CUresult check_query(const void *out, CUdevice device) {
    TRY(check_started());
    REQUIRE(out, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(gpu_at(device), CUDA_ERROR_INVALID_DEVICE);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetCount(int *count) {
    ENTER();
    REQUIRE(count, CUDA_ERROR_INVALID_VALUE);
    *count = device_count();
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    TRY(check_query(device, ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *bus_id) {
    TRY(check_started());
    REQUIRE(bus_id, CUDA_ERROR_INVALID_VALUE);
    return cuDeviceGet(device, device_of(gpu_on_bus(bus_id)));
}

EXPORT CUresult cuDeviceGetName(char *name, int room, CUdevice device) {
    TRY(check_query(name, device));
    REQUIRE(room > 0, CUDA_ERROR_INVALID_VALUE);
    snprintf(name, (size_t)room, "%s", gpu_at(device)->name);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetUuid_v2(unsigned char *uuid, CUdevice device) {
    TRY(check_query(uuid, device));
    memcpy(uuid, gpu_at(device)->uuid_bytes, UUID_BYTES);
    return CUDA_SUCCESS;
}
ALIAS(cuDeviceGetUuid, cuDeviceGetUuid_v2);

EXPORT CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    TRY(check_query(bytes, device));
    *bytes = gpu_at(device)->memory_mib * MIB;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetPCIBusId(char *bus_id, int room, CUdevice device) {
    TRY(check_query(bus_id, device));
    REQUIRE(room > 0, CUDA_ERROR_INVALID_VALUE);
    const PciAddress *pci = &gpu_at(device)->pci;
    snprintf(bus_id, (size_t)room, "%04X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device) {
    TRY(check_query(value, device));
    REQUIRE(attribute > 0 && attribute <= LAST_ATTRIBUTE, CUDA_ERROR_INVALID_VALUE);
    *value = attribute_of(gpu_at(device), (CUdevice_attribute)attribute);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer) {
    TRY(check_query(can_access, device));
    REQUIRE(gpu_at(peer), CUDA_ERROR_INVALID_DEVICE);
    *can_access = device != peer;
    return CUDA_SUCCESS;
}

/* Over PCIe, access is all that two GPUs have: no atomics, no arrays, and no better link than another pair's. */
EXPORT CUresult cuDeviceGetP2PAttribute(int *value, int attribute, CUdevice device, CUdevice peer) {
    TRY(check_query(value, device));
    REQUIRE(gpu_at(peer) && peer != device, CUDA_ERROR_INVALID_DEVICE);
    *value = attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device) {
    TRY(cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}
