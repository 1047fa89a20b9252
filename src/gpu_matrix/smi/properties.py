"""Everything that nvidia-smi can say about a GPU, and how each is read. Every form of output draws on this table."""

from datetime import datetime
from typing import NamedTuple

import pynvml as nvml

from gpu_matrix.smi.gpus import Gpu, Unavailable, driver_version
from gpu_matrix.smi.readers import (
    Reader,
    answer,
    bit,
    field,
    flag,
    formatted,
    item,
    member,
    mib,
    microseconds,
    named,
    numbers,
    structure,
    text,
    unavailable,
    watts,
    whole_mib,
)

DEPRECATED = "Requested functionality has been deprecated"


class Property(NamedTuple):
    """`unit` is the one that a query prints. -q has its own, in log_layout.txt."""

    read: Reader
    unit: str = ""


def _names_of(prefix: str, **spellings: str) -> dict[int, str]:
    """Name the values of an enumeration after nvidia-ml-py's constants."""
    constants = {name.removeprefix(prefix): value for name, value in vars(nvml).items() if name.startswith(prefix)}
    return {value: spellings.get(name, name.title()) for name, value in constants.items()}


def _yes_or_no(read: Reader) -> Reader:
    return flag(read, "No", "Yes")


_BRANDS = _names_of("NVML_BRAND_", NVIDIA="NVIDIA", GEFORCE="GeForce", NVIDIA_RTX="NVIDIA RTX")
_VIRTUALIZATION_MODES = _names_of("NVML_GPU_VIRTUALIZATION_MODE_", PASSTHROUGH="Pass-Through", VGPU="VGPU")
_ADDRESSING_MODES = _names_of("NVML_DEVICE_ADDRESSING_MODE_", HMM="HMM", ATS="ATS")
_COMPUTE_MODES = {
    nvml.NVML_COMPUTEMODE_DEFAULT: "Default",
    nvml.NVML_COMPUTEMODE_PROHIBITED: "Prohibited",
    nvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS: "Exclusive_Process",
}
_CLOCKS = {
    "graphics": nvml.NVML_CLOCK_GRAPHICS,
    "sm": nvml.NVML_CLOCK_SM,
    "memory": nvml.NVML_CLOCK_MEM,
    "video": nvml.NVML_CLOCK_VIDEO,
}
_CLOCK_GETTERS = {
    "current": "ClockInfo",
    "applications": "ApplicationsClock",
    "default_applications": "DefaultApplicationsClock",
    "max": "MaxClockInfo",
    "max_customer_boost": "MaxCustomerBoostClock",
}
_EVENT_REASONS = {
    "gpu_idle": nvml.nvmlClocksEventReasonGpuIdle,
    "applications_clocks_setting": nvml.nvmlClocksEventReasonApplicationsClocksSetting,
    "sw_power_cap": nvml.nvmlClocksEventReasonSwPowerCap,
    "hw_slowdown": nvml.nvmlClocksEventReasonHwSlowdown,
    "hw_thermal_slowdown": nvml.nvmlClocksEventReasonHwThermalSlowdown,
    "hw_power_brake_slowdown": nvml.nvmlClocksEventReasonHwPowerBrakeSlowdown,
    "sync_boost": nvml.nvmlClocksEventReasonSyncBoost,
    "sw_thermal_slowdown": nvml.nvmlClocksEventReasonSwThermalSlowdown,
    "display_clocks_setting": nvml.nvmlClocksEventReasonDisplayClockSetting,
}
_EVENT_COUNTERS = {
    "sw_power_cap": "PERF_POLICY_POWER",
    "sync_boost": "PERF_POLICY_SYNC_BOOST",
    "sw_thermal_slowdown": "CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN",
    "hw_thermal_slowdown": "CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN",
    "hw_power_brake_slowdown": "CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN",
}
_ECC_TYPES = {
    "corrected": nvml.NVML_MEMORY_ERROR_TYPE_CORRECTED,
    "uncorrected": nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
}
_ECC_COUNTERS = {"volatile": nvml.NVML_VOLATILE_ECC, "aggregate": nvml.NVML_AGGREGATE_ECC}
_ECC_LOCATIONS = {
    "device_memory": nvml.NVML_MEMORY_LOCATION_DEVICE_MEMORY,
    "dram": nvml.NVML_MEMORY_LOCATION_DRAM,
    "register_file": nvml.NVML_MEMORY_LOCATION_REGISTER_FILE,
    "l1_cache": nvml.NVML_MEMORY_LOCATION_L1_CACHE,
    "l2_cache": nvml.NVML_MEMORY_LOCATION_L2_CACHE,
    "texture_memory": nvml.NVML_MEMORY_LOCATION_TEXTURE_MEMORY,
    "cbu": nvml.NVML_MEMORY_LOCATION_CBU,
    "sram": nvml.NVML_MEMORY_LOCATION_SRAM,
}
_SRAM_COUNTS = [
    "volatileCor",
    "volatileUncParity",
    "volatileUncSecDed",
    "aggregateCor",
    "aggregateUncParity",
    "aggregateUncSecDed",
    "aggregateUncBucketL2",
    "aggregateUncBucketSm",
    "aggregateUncBucketMcu",
    "aggregateUncBucketPcie",
    "aggregateUncBucketOther",
]

_pci = answer("PciInfo")
_pci_classes = structure("PciInfoExt", "nvmlPciInfoExt_v1_t", "nvmlPciInfoExt_v1")
_sram_errors = structure("SramEccErrorStatus", "c_nvmlEccSramErrorStatus_v1_t", "nvmlEccSramErrorStatus_v1")
_capabilities = structure("Capabilities", "c_nvmlDeviceCapabilities_v1_t", "nvmlDeviceCapabilities_v1")
_memory = answer("MemoryInfo", nvml.nvmlMemory_v2)
_event_reasons = answer("CurrentClocksEventReasons")
_remapped_rows = answer("RemappedRows")

_IDENTITY = {
    "timestamp": Property(lambda gpu: datetime.now().strftime("%Y/%m/%d %H:%M:%S.%f")[:-3]),
    "driver_version": Property(lambda gpu: driver_version()),
    "count": Property(lambda gpu: nvml.nvmlDeviceGetCount()),
    "index": Property(answer("Index")),
    "uuid": Property(answer("UUID")),
    "serial": Property(answer("Serial")),
    "pdi": Property(formatted(answer("Pdi"), "0x{:016x}")),
    "minor_number": Property(answer("MinorNumber")),
    "name": Property(answer("Name")),
    "brand": Property(named(answer("Brand"), _BRANDS)),
    "architecture": Property(named(answer("Architecture"), _names_of("NVML_DEVICE_ARCH_", ADA="Ada Lovelace"))),
    "compute_cap": Property(formatted(answer("CudaComputeCapability"), "{0[0]}.{0[1]}")),
    "vbios_version": Property(answer("VbiosVersion")),
    "board.id": Property(formatted(answer("BoardId"), "{:#x}")),
    "board.multi_gpu": Property(_yes_or_no(answer("MultiGpuBoard"))),
    "board.part_number": Property(answer("BoardPartNumber")),
    "platform.module_id": Property(item(numbers("ModuleId", 1), 0)),
    "inforom.img": Property(answer("InforomImageVersion")),
    "inforom.oem": Property(answer("InforomVersion", nvml.NVML_INFOROM_OEM)),
    "inforom.ecc": Property(answer("InforomVersion", nvml.NVML_INFOROM_ECC)),
    "inforom.pwr": Property(answer("InforomVersion", nvml.NVML_INFOROM_POWER)),
    "gsp.version": Property(text("GspFirmwareVersion", nvml.NVML_GSP_FIRMWARE_VERSION_BUF_SIZE)),
}

_MODES = {
    "display_mode": Property(lambda gpu: DEPRECATED),
    "display_attached": Property(_yes_or_no(answer("DisplayMode"))),
    "display_active": Property(flag(answer("DisplayActive"))),
    "persistence_mode": Property(flag(answer("PersistenceMode"))),
    "addressing_mode": Property(named(answer("AddressingMode"), _ADDRESSING_MODES)),
    "compute_mode": Property(named(answer("ComputeMode"), _COMPUTE_MODES)),
    "virtualization_mode": Property(named(answer("VirtualizationMode"), _VIRTUALIZATION_MODES)),
    "gpu_recovery_action": Property(named(field("GET_GPU_RECOVERY_ACTION"), _names_of("NVML_GPU_RECOVERY_ACTION_"))),
    "accounting.mode": Property(flag(answer("AccountingMode"))),
    "accounting.buffer_size": Property(answer("AccountingBufferSize")),
    "mig.mode.current": Property(flag(item(answer("MigMode"), 0))),
    "mig.mode.pending": Property(flag(item(answer("MigMode"), 1))),
    "gsp.mode.current": Property(flag(item(numbers("GspFirmwareMode", 2), 0))),
    "gsp.mode.default": Property(flag(item(numbers("GspFirmwareMode", 2), 1))),
    "c2c.mode": Property(flag(member(answer("C2cModeInfoV"), "isC2cEnabled"))),
    "capabilities.egm": Property(flag(member(_capabilities, "capMask"), "disabled", "enabled")),
    "driver_model.current": Property(unavailable),
    "driver_model.pending": Property(unavailable),
    "gom.current": Property(unavailable),
    "gom.pending": Property(unavailable),
    "fabric.state": Property(lambda gpu: "N/A"),  # with no brackets in a query (measured)
    "fabric.status": Property(lambda gpu: "N/A"),
    "hostname": Property(unavailable),
}

_PCI = {
    "pci.bus_id": Property(member(_pci, "busId")),
    "pci.domain": Property(formatted(_pci, "0x{.domain:04X}")),
    "pci.bus": Property(formatted(_pci, "0x{.bus:02X}")),
    "pci.device": Property(formatted(_pci, "0x{.device:02X}")),
    "pci.device_id": Property(formatted(_pci, "0x{.pciDeviceId:08X}")),
    "pci.sub_device_id": Property(formatted(_pci, "0x{.pciSubSystemId:08X}")),
    "pci.baseClass": Property(formatted(_pci_classes, "0x{.baseClass:X}")),
    "pci.subClass": Property(formatted(_pci_classes, "0x{.subClass:X}")),
    "pcie.link.gen.current": Property(answer("CurrPcieLinkGeneration")),
    "pcie.link.gen.gpucurrent": Property(answer("CurrPcieLinkGeneration")),
    "pcie.link.gen.max": Property(answer("MaxPcieLinkGeneration")),
    "pcie.link.gen.gpumax": Property(answer("GpuMaxPcieLinkGeneration")),
    "pcie.link.gen.hostmax": Property(unavailable),
    "pcie.link.width.current": Property(answer("CurrPcieLinkWidth")),
    "pcie.link.width.max": Property(answer("MaxPcieLinkWidth")),
    "pcie.replays": Property(answer("PcieReplayCounter")),
    "pcie.replay_rollovers": Property(field("PCIE_REPLAY_ROLLOVER_COUNTER")),
    "pcie.throughput.tx": Property(answer("PcieThroughput", nvml.NVML_PCIE_UTIL_TX_BYTES), "KB/s"),
    "pcie.throughput.rx": Property(answer("PcieThroughput", nvml.NVML_PCIE_UTIL_RX_BYTES), "KB/s"),
}

_MEMORY = {
    "memory.total": Property(mib(_memory, "total"), "MiB"),
    "memory.reserved": Property(mib(_memory, "reserved"), "MiB"),
    "memory.used": Property(mib(_memory, "used"), "MiB"),
    "memory.free": Property(mib(_memory, "free"), "MiB"),
    "bar1.total": Property(mib(answer("BAR1MemoryInfo"), "bar1Total"), "MiB"),
    "bar1.used": Property(whole_mib(answer("BAR1MemoryInfo"), "bar1Used"), "MiB"),
    "bar1.free": Property(mib(answer("BAR1MemoryInfo"), "bar1Free"), "MiB"),
    "protected_memory.total": Property(mib(answer("ConfComputeProtectedMemoryUsage"), "total"), "MiB"),
    "protected_memory.used": Property(mib(answer("ConfComputeProtectedMemoryUsage"), "used"), "MiB"),
    "protected_memory.free": Property(mib(answer("ConfComputeProtectedMemoryUsage"), "free"), "MiB"),
}

_MEMORY_ERRORS = {
    "ecc.mode.current": Property(flag(item(answer("EccMode"), 0))),
    "ecc.mode.pending": Property(flag(item(answer("EccMode"), 1))),
    "ecc.sram.threshold_exceeded": Property(_yes_or_no(member(_sram_errors, "bThresholdExceeded"))),
    "ecc.channel_repair_pending": Property(_yes_or_no(item(answer("RepairStatus"), 0))),
    "ecc.tpc_repair_pending": Property(_yes_or_no(item(answer("RepairStatus"), 1))),
    "ecc.unrepairable_memory": Property(_yes_or_no(answer("UnrepairableMemoryFlag_v1"))),
    "remapped_rows.correctable": Property(item(_remapped_rows, 0)),
    "remapped_rows.uncorrectable": Property(item(_remapped_rows, 1)),
    "remapped_rows.pending": Property(_yes_or_no(item(_remapped_rows, 2))),
    "remapped_rows.failure": Property(_yes_or_no(item(_remapped_rows, 3))),
    "retired_pages.single_bit_ecc.count": Property(unavailable),
    "retired_pages.double_bit.count": Property(unavailable),
    "retired_pages.pending": Property(unavailable),
}

_WORK = {
    "utilization.gpu": Property(member(answer("UtilizationRates"), "gpu"), "%"),
    "utilization.memory": Property(member(answer("UtilizationRates"), "memory"), "%"),
    "utilization.encoder": Property(item(answer("EncoderUtilization"), 0), "%"),
    "utilization.decoder": Property(item(answer("DecoderUtilization"), 0), "%"),
    "utilization.jpeg": Property(item(answer("JpgUtilization"), 0), "%"),
    "utilization.ofa": Property(item(answer("OfaUtilization"), 0), "%"),
    "encoder.stats.sessionCount": Property(item(answer("EncoderStats"), 0)),
    "encoder.stats.averageFps": Property(item(answer("EncoderStats"), 1)),
    "encoder.stats.averageLatency": Property(item(answer("EncoderStats"), 2)),
    "fbc.stats.sessionCount": Property(member(answer("FBCStats"), "sessionsCount")),
    "fbc.stats.averageFps": Property(member(answer("FBCStats"), "averageFPS")),
    "fbc.stats.averageLatency": Property(member(answer("FBCStats"), "averageLatency")),
}

_HEAT_AND_POWER = {
    "fan.speed": Property(answer("FanSpeed"), "%"),
    "temperature.gpu": Property(answer("Temperature", nvml.NVML_TEMPERATURE_GPU)),
    "temperature.gpu.tlimit": Property(answer("MarginTemperature")),
    "temperature.gpu.tlimit.shutdown": Property(field("TEMPERATURE_SHUTDOWN_TLIMIT")),
    "temperature.gpu.tlimit.slowdown": Property(field("TEMPERATURE_SLOWDOWN_TLIMIT")),
    "temperature.gpu.tlimit.max": Property(field("TEMPERATURE_GPU_MAX_TLIMIT")),
    "temperature.memory": Property(field("MEMORY_TEMP")),
    "temperature.memory.tlimit.max": Property(field("TEMPERATURE_MEM_MAX_TLIMIT")),
    "pstate": Property(formatted(answer("PerformanceState"), "P{}")),
    "power.management": Property(flag(answer("PowerManagementMode"))),
    "power.draw": Property(watts(answer("PowerUsage")), "W"),
    "power.draw.average": Property(watts(answer("PowerUsage")), "W"),
    "power.draw.instant": Property(watts(field("POWER_INSTANT")), "W"),
    "power.limit": Property(watts(answer("PowerManagementLimit")), "W"),
    "enforced.power.limit": Property(watts(answer("EnforcedPowerLimit")), "W"),
    "power.default_limit": Property(watts(answer("PowerManagementDefaultLimit")), "W"),
    "power.min_limit": Property(watts(item(answer("PowerManagementLimitConstraints"), 0)), "W"),
    "power.max_limit": Property(watts(item(answer("PowerManagementLimitConstraints"), 1)), "W"),
    "module.power.draw.average": Property(unavailable, "W"),
    "module.power.draw.instant": Property(unavailable, "W"),
}


def _clocks() -> dict[str, Property]:
    table = {
        "clocks_event_reasons.supported": Property(formatted(answer("SupportedClocksEventReasons"), "0x{:016X}")),
        "clocks_event_reasons.active": Property(formatted(_event_reasons, "0x{:016X}")),
    }
    for reason, mask in _EVENT_REASONS.items():
        table[f"clocks_event_reasons.{reason}"] = Property(flag(bit(_event_reasons, mask), "Not Active", "Active"))
    for reason, name in _EVENT_COUNTERS.items():
        table[f"clocks_event_reasons_counters.{reason}"] = Property(microseconds(field(name)), "us")
    for kind, getter in _CLOCK_GETTERS.items():
        for clock, number in _CLOCKS.items():
            table[f"clocks.{kind}.{clock}"] = Property(answer(getter, number), "MHz")
    return table


def _error_counts() -> dict[str, Property]:
    table = {f"ecc.sram.{name}": Property(member(_sram_errors, name)) for name in _SRAM_COUNTS}
    for banks in ("max", "high", "partial", "low", "none"):
        table[f"remapped_rows.histogram.{banks}"] = Property(member(answer("RowRemapperHistogram"), banks))
    for type_name, error_type in _ECC_TYPES.items():
        for counter_name, counter in _ECC_COUNTERS.items():
            prefix = f"ecc.errors.{type_name}.{counter_name}"
            table[f"{prefix}.total"] = Property(answer("TotalEccErrors", error_type, counter))
            for name, location in _ECC_LOCATIONS.items():
                table[f"{prefix}.{name}"] = Property(answer("MemoryErrorCounter", error_type, counter, location))
    return table


PROPERTIES = (
    _IDENTITY | _MODES | _PCI | _MEMORY | _MEMORY_ERRORS | _WORK | _HEAT_AND_POWER | _clocks() | _error_counts()
)


def value_of(gpu: Gpu, name: str, unit: str = "", missing: str = "N/A") -> str:
    """Return a property's value with `unit` straight after it, or `missing`."""
    try:
        return f"{PROPERTIES[name].read(gpu)}{unit}"
    except Unavailable:
        return missing
