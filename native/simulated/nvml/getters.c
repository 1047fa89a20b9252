/* The calls whose arguments fit no kind of row in answers.c. */
#include <sched.h>
#include <unistd.h>

#include "readings.h"
#include "rows.h"

/* An H100's (measured). suites/conformance/h100.json has the answers and refusals that were recorded. */
enum { PCI_DEVICE_ID = 0x233010DE, PCI_SUBSYSTEM_ID = 0x16C110DE };
enum { CLOCK_STEP_MHZ = 15, LEAST_VIDEO_MHZ = 765, SENSOR_MOST_CELSIUS = 127 };

enum { BITS_IN_WORD = 8 * sizeof(unsigned long) };

EXPORT nvmlReturn_t nvmlDeviceGetClockInfo(Device, unsigned type, unsigned *mhz);
EXPORT nvmlReturn_t nvmlDeviceGetApplicationsClock(Device, unsigned type, unsigned *mhz);
EXPORT nvmlReturn_t nvmlDeviceGetMaxCustomerBoostClock(Device, unsigned type, unsigned *mhz);

nvmlReturn_t describe_pci_model(nvmlPciInfo_t *info) {
    info->pciDeviceId = PCI_DEVICE_ID;
    info->pciSubSystemId = PCI_SUBSYSTEM_ID;
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetSerial(Device device, char *buffer, unsigned room) {
    BEGIN_QUERY(buffer);
    return made_up_serial(gpu, buffer, room);
}

EXPORT nvmlReturn_t nvmlDeviceGetInforomVersion(Device device, int object, char *buffer, unsigned room) {
    BEGIN_QUERY(buffer);
    if (object == NVML_INFOROM_OEM) return copy_text("2.1", buffer, room);
    if (object == NVML_INFOROM_ECC) return copy_text("7.16", buffer, room);
    return NVML_ERROR_NOT_SUPPORTED;
}

EXPORT nvmlReturn_t nvmlDeviceGetGspFirmwareVersion(Device device, char *buffer) {
    BEGIN_QUERY(buffer);
    return copy_text(topology()->driver, buffer, NVML_GSP_FIRMWARE_VERSION_BUF_SIZE);
}

EXPORT nvmlReturn_t nvmlDeviceGetClock(Device device, unsigned type, int which, unsigned *mhz) {
    switch (which) {
    case NVML_CLOCK_ID_CURRENT: return nvmlDeviceGetClockInfo(device, type, mhz);
    case NVML_CLOCK_ID_APP_CLOCK_TARGET:
    case NVML_CLOCK_ID_APP_CLOCK_DEFAULT: return nvmlDeviceGetApplicationsClock(device, type, mhz);
    case NVML_CLOCK_ID_CUSTOMER_BOOST_MAX: return nvmlDeviceGetMaxCustomerBoostClock(device, type, mhz);
    default: return NVML_ERROR_INVALID_ARGUMENT;
    }
}

EXPORT nvmlReturn_t nvmlDeviceGetAPIRestriction(Device device, int api, unsigned *is_restricted) {
    BEGIN_QUERY(is_restricted);
    REQUIRE(api == NVML_RESTRICTED_API_SET_AUTO_BOOSTED_CLOCKS, NVML_ERROR_NOT_SUPPORTED);
    *is_restricted = false;
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetThermalSettings(Device device, UNUSED unsigned sensor,
                                                 nvmlGpuThermalSettings_t *settings) {
    BEGIN_QUERY(settings);
    *settings = (nvmlGpuThermalSettings_t){.count = 1};
    settings->sensor[0].controller = NVML_THERMAL_CONTROLLER_GPU_INTERNAL;
    settings->sensor[0].defaultMaxTemp = SENSOR_MOST_CELSIUS;
    settings->sensor[0].currentTemp = (int)celsius(gpu);
    settings->sensor[0].target = NVML_THERMAL_TARGET_GPU;
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetMinMaxClockOfPState(Device device, unsigned type, UNUSED int state, unsigned *least,
                                                     unsigned *most) {
    BEGIN_QUERY(least);
    TRY(nvmlDeviceGetClockInfo(device, type, most));
    switch (type) {
    case NVML_CLOCK_MEM: *least = *most; break;
    case NVML_CLOCK_VIDEO: *least = LEAST_VIDEO_MHZ; break;
    default: *least = LEAST_GRAPHICS_MHZ;
    }
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetSupportedMemoryClocks(Device device, unsigned *count, unsigned *mhz) {
    static const unsigned clocks[] = {MEMORY_MHZ, LEAST_MEMORY_MHZ};
    BEGIN_QUERY(count);
    TRY(check_room(count, mhz, COUNT(clocks)));
    memcpy(mhz, clocks, sizeof clocks);
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetSupportedGraphicsClocks(Device device, unsigned memory_mhz, unsigned *count,
                                                         unsigned *mhz) {
    BEGIN_QUERY(count);
    REQUIRE(memory_mhz == MEMORY_MHZ || memory_mhz == LEAST_MEMORY_MHZ, NVML_ERROR_NOT_FOUND);
    TRY(check_room(count, mhz, (GRAPHICS_MHZ - LEAST_GRAPHICS_MHZ) / CLOCK_STEP_MHZ + 1));
    for (unsigned n = 0; n < *count; n++) mhz[n] = GRAPHICS_MHZ - n * CLOCK_STEP_MHZ;
    return NVML_SUCCESS;
}

/* `room` is in bytes. */
EXPORT nvmlReturn_t nvmlDeviceGetSupportedPerformanceStates(Device device, int *states, unsigned room) {
    static const int supported[] = {NVML_PSTATE_2, NVML_PSTATE_0};
    BEGIN_QUERY(states);
    REQUIRE(room >= sizeof supported, NVML_ERROR_INSUFFICIENT_SIZE);
    for (size_t n = 0; n < room / sizeof *states; n++) states[n] = NVML_PSTATE_UNKNOWN;
    memcpy(states, supported, sizeof supported);
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetViolationStatus(Device device, UNUSED int policy, nvmlViolationTime_t *time) {
    BEGIN_QUERY(time);
    *time = (nvmlViolationTime_t){.referenceTime = microseconds_now(), .violationTime = 0};
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetTotalEccErrors(Device device, UNUSED int type, UNUSED int counter,
                                                unsigned long long *count) {
    BEGIN_QUERY(count);
    *count = 0;
    return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetMemoryErrorCounter(Device device, int type, int counter, int location,
                                                    unsigned long long *count) {
    BEGIN_QUERY(count);
    REQUIRE(location == NVML_MEMORY_LOCATION_DRAM || location == NVML_MEMORY_LOCATION_SRAM, NVML_ERROR_NOT_SUPPORTED);
    return nvmlDeviceGetTotalEccErrors(device, type, counter, count);
}

EXPORT nvmlReturn_t nvmlDeviceGetDetailedEccErrors(Device device, UNUSED int type, UNUSED int counter,
                                                   nvmlEccErrorCounts_t *counts) {
    BEGIN_QUERY(counts);
    *counts = (nvmlEccErrorCounts_t){0};
    return NVML_SUCCESS;
}

/* Every reading is steady, so one sample says it all. Without a buffer the caller gets the count (documented). */
EXPORT nvmlReturn_t nvmlDeviceGetSamples(Device device, unsigned kind, UNUSED unsigned long long since, int *type,
                                         unsigned *count, nvmlSample_t *samples) {
    BEGIN_QUERY(count);
    const unsigned values[] = {
        [NVML_TOTAL_POWER_SAMPLES] = milliwatts(gpu),
        [NVML_GPU_UTILIZATION_SAMPLES] = utilisation(gpu).gpu,
        [NVML_MEMORY_UTILIZATION_SAMPLES] = utilisation(gpu).memory,
        [NVML_ENC_UTILIZATION_SAMPLES] = 0,
        [NVML_DEC_UTILIZATION_SAMPLES] = 0,
    };
    REQUIRE(type && (!samples || *count), NVML_ERROR_INVALID_ARGUMENT);
    REQUIRE(kind != NVML_PROCESSOR_CLK_SAMPLES && kind != NVML_MEMORY_CLK_SAMPLES, NVML_ERROR_NOT_FOUND);
    REQUIRE(kind < COUNT(values), NVML_ERROR_INVALID_ARGUMENT);
    *type = NVML_VALUE_TYPE_UNSIGNED_INT;
    *count = 1;
    if (samples) *samples = (nvmlSample_t){.timeStamp = microseconds_now(), .sampleValue.uiVal = values[kind]};
    return NVML_SUCCESS;
}

/* Any two GPUs can reach each other, as the simulated CUDA says, and over PCIe. */
EXPORT nvmlReturn_t nvmlDeviceGetP2PStatus(Device device, Device peer, int capability, int *status) {
    BEGIN_QUERY(status);
    TRY(check_query(peer, status));
    bool needs_nvlink = capability == NVML_P2P_CAPS_INDEX_NVLINK || capability == NVML_P2P_CAPS_INDEX_ATOMICS;
    *status = needs_nvlink ? NVML_P2P_STATUS_NOT_SUPPORTED : NVML_P2P_STATUS_OK;
    return NVML_SUCCESS;
}

static nvmlReturn_t set_first_bits(Device device, unsigned words, unsigned long *set, long bits) {
    BEGIN_QUERY(set);
    REQUIRE(words, NVML_ERROR_INVALID_ARGUMENT);
    memset(set, 0, words * sizeof *set);
    for (long bit = 0; bit < bits && bit / BITS_IN_WORD < words; bit++)
        set[bit / BITS_IN_WORD] |= 1UL << bit % BITS_IN_WORD;
    return NVML_SUCCESS;
}

/* Every GPU is near the first NUMA node, and near every CPU. */
EXPORT nvmlReturn_t nvmlDeviceGetMemoryAffinity(Device device, unsigned words, unsigned long *nodes) {
    return set_first_bits(device, words, nodes, 1);
}

EXPORT nvmlReturn_t nvmlDeviceGetCpuAffinity(Device device, unsigned words, unsigned long *cpus) {
    return set_first_bits(device, words, cpus, sysconf(_SC_NPROCESSORS_CONF));
}
ALIAS(nvmlDeviceGetCpuAffinityWithinScope, nvmlDeviceGetCpuAffinity);

/* So binding a thread to a GPU's CPUs is the same as unbinding it. */
EXPORT nvmlReturn_t nvmlDeviceSetCpuAffinity(Device device) {
    BEGIN_QUERY(device);
    cpu_set_t every_cpu;
    memset(&every_cpu, 0xff, sizeof every_cpu);
    REQUIRE(sched_setaffinity(0, sizeof every_cpu, &every_cpu) == 0, NVML_ERROR_NO_PERMISSION);
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceClearCpuAffinity, nvmlDeviceSetCpuAffinity);
