/* What a simulated GPU answers through NVML: one row for each call. rows.h defines the kinds of row.
 * The card is an H100 with driver 580. Its name, memory and load are the profile's. */
#include "../card.h"
#include "readings.h"
#include "rows.h"

enum { SAMPLING_MICROSECONDS = 100000, ALL_EVENT_REASONS = 0x1ff, EVENT_TYPES = 0xff9f };

#define BOOST_CLOCKS [NVML_CLOCK_GRAPHICS] = GRAPHICS_MHZ, [NVML_CLOCK_SM] = GRAPHICS_MHZ
#define APPLICATION_CLOCKS BOOST_CLOCKS, [NVML_CLOCK_MEM] = MEMORY_MHZ
#define CLOCKS APPLICATION_CLOCKS, [NVML_CLOCK_VIDEO] = VIDEO_MHZ
#define SLOW_MEMORY                                                                                 \
    "memclock=1593, memclockmin=1593, memclockmax=1593, memclockeditable=0, memTransferRate=3186, " \
    "memTransferRatemin=3186, memTransferRatemax=3186, memTransferRateeditable=0"
#define FAST_MEMORY                                                                                 \
    "memclock=2619, memclockmin=2619, memclockmax=2619, memclockeditable=0, memTransferRate=5238, " \
    "memTransferRatemin=5238, memTransferRatemax=5238, memTransferRateeditable=0"
#define GRAPHICS_RANGE "nvclockmin=345, nvclockmax=1980, nvclockeditable=0, "
#define CURRENT_CLOCKS "nvclock=1980, " GRAPHICS_RANGE FAST_MEMORY
#define PERFORMANCE_MODES \
    "perf=0, nvclock=345, " GRAPHICS_RANGE SLOW_MEMORY " ; perf=1, nvclock=345, " GRAPHICS_RANGE FAST_MEMORY

// clang-format off

/* The card */
TEXT(nvmlDeviceGetBoardPartNumber, "692-2G520-0200-000")
TEXT(nvmlDeviceGetInforomImageVersion, "G520.0200.00.05")
TEXT(nvmlDeviceGetVbiosVersion, "96.00.DA.00.0C")
NUMBERS(nvmlDeviceGetArchitecture, NVML_DEVICE_ARCH_HOPPER)
NUMBERS(nvmlDeviceGetBrand, NVML_BRAND_NVIDIA)
NUMBERS(nvmlDeviceGetCudaComputeCapability, SIMULATED_CAPABILITY_MAJOR, SIMULATED_CAPABILITY_MINOR)
NUMBERS(nvmlDeviceGetGspFirmwareMode, true, true)
NUMBERS(nvmlDeviceGetInforomConfigurationChecksum, 0)
NUMBERS(nvmlDeviceGetIrqNum, 41)
NUMBERS(nvmlDeviceGetMemoryBusWidth, 5120)
NUMBERS(nvmlDeviceGetModuleId, gpu->minor + 1)
NUMBERS(nvmlDeviceGetMultiGpuBoard, false)
NUMBERS(nvmlDeviceGetNumGpuCores, 16896)
VALUE(nvmlDeviceGetSupportedEventTypes, unsigned long long, EVENT_TYPES)
VERSIONED(nvmlDeviceGetCapabilities, nvmlDeviceCapabilities_v1_t, .capMask = 0)
VERSIONED(nvmlDeviceGetPdi, nvmlPdi_v1_t, .value = made_up_id(gpu))
REFUSED(nvmlDeviceGetBBXTimeData_v1, FUNCTION_NOT_FOUND)
REFUSED(nvmlDeviceGetHostname_v1, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetLastBBXFlushTime, NOT_READY)
REFUSED(nvmlDeviceGetPlatformInfo, NOT_SUPPORTED)

/* Modes */
NUMBERS(nvmlDeviceGetAccountingBufferSize, 4000)
NUMBERS(nvmlDeviceGetAccountingMode, false)
NUMBERS(nvmlDeviceGetComputeMode, NVML_COMPUTEMODE_DEFAULT)
NUMBERS(nvmlDeviceGetDisplayActive, false)
NUMBERS(nvmlDeviceGetDisplayMode, true)
NUMBERS(nvmlDeviceGetPersistenceMode, true)
STRUCTURE(nvmlDeviceGetC2cModeInfoV, nvmlC2cModeInfo_v1_t, .isC2cEnabled = false)
VERSIONED(nvmlDeviceGetAddressingMode, nvmlDeviceAddressingMode_v1_t, .value = NVML_DEVICE_ADDRESSING_MODE_NONE)
REFUSED(nvmlDeviceGetDramEncryptionMode, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetDriverModel, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetDriverModel_v2, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetGpuOperationMode, NOT_SUPPORTED)

/* Memory */
VALUE(nvmlDeviceGetBAR1MemoryInfo, nvmlBAR1Memory_t, bar1_memory(gpu))
VALUE(nvmlDeviceGetMemoryInfo, nvmlMemory_t, memory(gpu))
VALUE(nvmlDeviceGetMemoryInfo_v2, nvmlMemory_v2_t, memory_v2(gpu, out->version))
STRUCTURE(nvmlDeviceGetConfComputeProtectedMemoryUsage, nvmlMemory_t, .total = 0)

/* Memory errors: there have been none. */
NUMBERS(nvmlDeviceGetDefaultEccMode, true)
NUMBERS(nvmlDeviceGetEccMode, true, true)
NUMBERS(nvmlDeviceGetRemappedRows, 0, 0, false, false)
STRUCTURE(nvmlDeviceGetRowRemapperHistogram, nvmlRowRemapperHistogramValues_t, .max = 2560)
STRUCTURE(nvmlDeviceGetUnrepairableMemoryFlag_v1, nvmlUnrepairableMemoryStatus_v1_t, .bUnrepairableMemory = false)
VERSIONED(nvmlDeviceGetRepairStatus, nvmlRepairStatus_v1_t, .bChannelRepairPending = false)
VERSIONED(nvmlDeviceGetSramEccErrorStatus, nvmlEccSramErrorStatus_v1_t, .bThresholdExceeded = false)
REFUSED(nvmlDeviceGetRetiredPages, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetRetiredPages_v2, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetRetiredPagesPendingStatus, NOT_SUPPORTED)

/* Work. No kernel runs, so no process has a sample, which is NOT_FOUND (documented). */
VALUE(nvmlDeviceGetUtilizationRates, nvmlUtilization_t, utilisation(gpu))
EMPTY_LIST(nvmlDeviceGetAccountingPids)
EMPTY_LIST(nvmlDeviceGetMPSComputeRunningProcesses)
EMPTY_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2)
EMPTY_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3)
VERSIONED(nvmlGpmQueryDeviceSupport, nvmlGpmSupport_t, .isSupportedDevice = false)
REFUSED(nvmlDeviceGetAccountingStats, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetDynamicPstatesInfo, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetProcessUtilization, NOT_FOUND)
REFUSED(nvmlDeviceGetProcessesUtilizationInfo, NOT_FOUND)

/* Video engines */
NUMBERS(nvmlDeviceGetDecoderUtilization, 0, SAMPLING_MICROSECONDS)
NUMBERS(nvmlDeviceGetEncoderStats, 0, 0, 0)
NUMBERS(nvmlDeviceGetEncoderUtilization, 0, SAMPLING_MICROSECONDS)
NUMBERS(nvmlDeviceGetJpgUtilization, 0, SAMPLING_MICROSECONDS)
NUMBERS(nvmlDeviceGetOfaUtilization, 0, SAMPLING_MICROSECONDS)
STRUCTURE(nvmlDeviceGetFBCStats, nvmlFBCStats_t, .sessionsCount = 0)
EMPTY_LIST(nvmlDeviceGetEncoderSessions)
EMPTY_LIST(nvmlDeviceGetFBCSessions)
CHOICE(nvmlDeviceGetEncoderCapacity, [NVML_ENCODER_QUERY_H264] = 100, [NVML_ENCODER_QUERY_HEVC] = 100)

/* Power */
NUMBERS(nvmlDeviceGetEnforcedPowerLimit, POWER_LIMIT_MILLIWATTS)
NUMBERS(nvmlDeviceGetPerformanceState, NVML_PSTATE_0)
NUMBERS(nvmlDeviceGetPowerManagementDefaultLimit, POWER_LIMIT_MILLIWATTS)
NUMBERS(nvmlDeviceGetPowerManagementLimit, POWER_LIMIT_MILLIWATTS)
NUMBERS(nvmlDeviceGetPowerManagementLimitConstraints, LEAST_POWER_LIMIT_MILLIWATTS, POWER_LIMIT_MILLIWATTS)
NUMBERS(nvmlDeviceGetPowerManagementMode, true)
NUMBERS(nvmlDeviceGetPowerSource, NVML_POWER_SOURCE_AC)
NUMBERS(nvmlDeviceGetPowerState, NVML_PSTATE_0)
NUMBERS(nvmlDeviceGetPowerUsage, milliwatts(gpu))
VALUE(nvmlDeviceGetTotalEnergyConsumption, unsigned long long, millijoules(gpu))
REFUSED(nvmlDeviceGetPowerMizerMode_v1, NOT_SUPPORTED)
REFUSED(nvmlDeviceWorkloadPowerProfileGetCurrentProfiles, NOT_SUPPORTED)
REFUSED(nvmlDeviceWorkloadPowerProfileGetProfilesInfo, NOT_SUPPORTED)

/* Heat. The card has no fan. */
CHOICE(nvmlDeviceGetTemperature, celsius(gpu))
CHOICE(nvmlDeviceGetTemperatureThreshold,
       [NVML_TEMPERATURE_THRESHOLD_SHUTDOWN] = SHUTDOWN_CELSIUS,
       [NVML_TEMPERATURE_THRESHOLD_SLOWDOWN] = SLOWDOWN_CELSIUS,
       [NVML_TEMPERATURE_THRESHOLD_MEM_MAX] = SHUTDOWN_CELSIUS,
       [NVML_TEMPERATURE_THRESHOLD_GPU_MAX] = MOST_CELSIUS)
VERSIONED(nvmlDeviceGetMarginTemperature, nvmlMarginTemperature_v1_t, .marginTemperature = MOST_CELSIUS - celsius(gpu))
VERSIONED(nvmlDeviceGetTemperatureV, nvmlTemperature_v1_t, .sensorType = out->sensorType, .temperature = celsius(gpu))
NUMBERS(nvmlDeviceGetNumFans, 0)
REFUSED(nvmlDeviceGetCoolerInfo, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetFanControlPolicy_v2, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetFanSpeed, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetFanSpeed_v2, INVALID_ARGUMENT)
REFUSED(nvmlDeviceGetFanSpeedRPM, INVALID_ARGUMENT)
REFUSED(nvmlDeviceGetMinMaxFanSpeed, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetTargetFanSpeed, INVALID_ARGUMENT)

/* Clocks. They are always at their highest. */
CHOICE(nvmlDeviceGetApplicationsClock, APPLICATION_CLOCKS)
CHOICE(nvmlDeviceGetClockInfo, CLOCKS)
CHOICE(nvmlDeviceGetDefaultApplicationsClock, APPLICATION_CLOCKS)
CHOICE(nvmlDeviceGetMaxClockInfo, CLOCKS)
CHOICE(nvmlDeviceGetMaxCustomerBoostClock, BOOST_CLOCKS)
NUMBERS(nvmlDeviceGetAdaptiveClockInfoStatus, true)
NUMBERS(nvmlDeviceGetGpcClkMinMaxVfOffset, 0, 0)
NUMBERS(nvmlDeviceGetGpcClkVfOffset, 0)
NUMBERS(nvmlDeviceGetMemClkMinMaxVfOffset, 0, 0)
NUMBERS(nvmlDeviceGetMemClkVfOffset, 0)
VALUE(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long, 0)
VALUE(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, 0)
VALUE(nvmlDeviceGetSupportedClocksEventReasons, unsigned long long, ALL_EVENT_REASONS)
VALUE(nvmlDeviceGetSupportedClocksThrottleReasons, unsigned long long, ALL_EVENT_REASONS)
VERSIONED(nvmlDeviceGetClockOffsets, nvmlClockOffset_v1_t, .type = out->type, .pstate = out->pstate)
VERSIONED(nvmlDeviceGetCurrentClockFreqs, nvmlDeviceCurrentClockFreqs_v1_t, .str = CURRENT_CLOCKS)
VERSIONED(nvmlDeviceGetPerformanceModes, nvmlDevicePerfModes_v1_t, .str = PERFORMANCE_MODES)
REFUSED(nvmlDeviceGetAutoBoostedClocksEnabled, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetClkMonStatus, NOT_SUPPORTED)

/* PCIe */
NUMBERS(nvmlDeviceGetBusType, NVML_BUS_TYPE_PCIE)
NUMBERS(nvmlDeviceGetCurrPcieLinkGeneration, 5)
NUMBERS(nvmlDeviceGetCurrPcieLinkWidth, 16)
NUMBERS(nvmlDeviceGetGpuMaxPcieLinkGeneration, 5)
NUMBERS(nvmlDeviceGetMaxPcieLinkGeneration, 5)
NUMBERS(nvmlDeviceGetMaxPcieLinkWidth, 16)
NUMBERS(nvmlDeviceGetPcieLinkMaxSpeed, NVML_PCIE_LINK_MAX_SPEED_32000MBPS)
NUMBERS(nvmlDeviceGetPcieReplayCounter, 0)
NUMBERS(nvmlDeviceGetPcieSpeed, 32000)
CHOICE(nvmlDeviceGetPcieThroughput, [NVML_PCIE_UTIL_TX_BYTES] = 577, [NVML_PCIE_UTIL_RX_BYTES] = 420)
REFUSED(nvmlDeviceGetBridgeChipInfo, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNumaNodeId, NOT_SUPPORTED)

/* NVLink. A card without it answers so (documented). */
REFUSED(nvmlDeviceGetGpuFabricInfo, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetGpuFabricInfoV, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvLinkCapability, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvLinkErrorCounter, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvLinkInfo, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvLinkRemoteDeviceType, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvLinkRemotePciInfo, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvLinkRemotePciInfo_v2, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvLinkState, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvLinkUtilizationControl, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvLinkUtilizationCounter, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvLinkVersion, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvlinkBwMode, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetNvlinkSupportedBwModes, NOT_SUPPORTED)

/* Virtual GPUs. The card is passed through whole. */
NUMBERS(nvmlDeviceGetVirtualizationMode, NVML_GPU_VIRTUALIZATION_MODE_PASSTHROUGH)
STRUCTURE(nvmlDeviceGetGridLicensableFeatures, nvmlGridLicensableFeatures_t, .isGridLicenseSupported = false)
STRUCTURE(nvmlDeviceGetGridLicensableFeatures_v2, nvmlGridLicensableFeatures_t, .isGridLicenseSupported = false)
STRUCTURE(nvmlDeviceGetGridLicensableFeatures_v3, nvmlGridLicensableFeatures_t, .isGridLicenseSupported = false)
STRUCTURE(nvmlDeviceGetGridLicensableFeatures_v4, nvmlGridLicensableFeatures_t, .isGridLicenseSupported = false)
REFUSED(nvmlDeviceGetActiveVgpus, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetCreatableVgpus, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetHostVgpuMode, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetPgpuMetadataString, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetSupportedVgpus, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetVgpuCapabilities, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetVgpuHeterogeneousMode, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetVgpuInstancesUtilizationInfo, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetVgpuMetadata, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetVgpuProcessUtilization, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetVgpuProcessesUtilizationInfo, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetVgpuSchedulerCapabilities, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetVgpuSchedulerLog, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetVgpuSchedulerState, NOT_SUPPORTED)
REFUSED(nvmlDeviceGetVgpuUtilization, NOT_SUPPORTED)

// clang-format on
