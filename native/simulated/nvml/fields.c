/* nvmlDeviceGetFieldValues, which reads many things at once. */
#include "readings.h"
#include "rows.h"

static nvmlReturn_t give(nvmlFieldValue_t *field, int type, long long value) {
    field->valueType = type;
    field->value.ullVal = (unsigned long long)value; /* The narrower members are its low half. */
    return NVML_SUCCESS;
}

static nvmlReturn_t read_power(const Gpu *gpu, nvmlFieldValue_t *field) {
    REQUIRE(field->scopeId == NVML_POWER_SCOPE_GPU, NVML_ERROR_NOT_SUPPORTED);
    switch (field->fieldId) {
    case NVML_FI_DEV_POWER_AVERAGE:
    case NVML_FI_DEV_POWER_INSTANT: return give(field, NVML_VALUE_TYPE_UNSIGNED_INT, milliwatts(gpu));
    case NVML_FI_DEV_POWER_MIN_LIMIT: return give(field, NVML_VALUE_TYPE_UNSIGNED_INT, LEAST_POWER_LIMIT_MILLIWATTS);
    case NVML_FI_DEV_POWER_MAX_LIMIT:
    case NVML_FI_DEV_POWER_DEFAULT_LIMIT:
    case NVML_FI_DEV_POWER_CURRENT_LIMIT:
    case NVML_FI_DEV_POWER_REQUESTED_LIMIT: return give(field, NVML_VALUE_TYPE_UNSIGNED_INT, POWER_LIMIT_MILLIWATTS);
    case NVML_FI_DEV_ENERGY:
    case NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION:
        return give(field, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG, (long long)millijoules(gpu));
    default: return NVML_ERROR_NOT_SUPPORTED;
    }
}

/* For any other field the answer is NOT_SUPPORTED, which is NVML's own for a field that a card lacks. */
static nvmlReturn_t read_field(const Gpu *gpu, nvmlFieldValue_t *field) {
    switch (field->fieldId) {
    case NVML_FI_DEV_ECC_CURRENT:
    case NVML_FI_DEV_ECC_PENDING: return give(field, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG, true);
    case NVML_FI_DEV_MEMORY_TEMP: return give(field, NVML_VALUE_TYPE_UNSIGNED_INT, celsius(gpu));
    case NVML_FI_DEV_TEMPERATURE_SHUTDOWN_TLIMIT:
        return give(field, NVML_VALUE_TYPE_SIGNED_INT, MOST_CELSIUS - SHUTDOWN_CELSIUS);
    case NVML_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT:
        return give(field, NVML_VALUE_TYPE_SIGNED_INT, MOST_CELSIUS - SLOWDOWN_CELSIUS);
    case NVML_FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT:
    case NVML_FI_DEV_TEMPERATURE_MEM_MAX_TLIMIT: return give(field, NVML_VALUE_TYPE_SIGNED_INT, 0);
    case NVML_FI_DEV_ECC_SBE_VOL_TOTAL:
    case NVML_FI_DEV_ECC_DBE_VOL_TOTAL:
    case NVML_FI_DEV_ECC_SBE_AGG_TOTAL:
    case NVML_FI_DEV_ECC_DBE_AGG_TOTAL:
    case NVML_FI_DEV_REMAPPED_COR:
    case NVML_FI_DEV_REMAPPED_UNC:
    case NVML_FI_DEV_REMAPPED_PENDING:
    case NVML_FI_DEV_REMAPPED_FAILURE:
    case NVML_FI_DEV_PERF_POLICY_POWER:
    case NVML_FI_DEV_PERF_POLICY_SYNC_BOOST:
    case NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN:
    case NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN:
    case NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN:
        return give(field, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG, 0);
    case NVML_FI_DEV_GET_GPU_RECOVERY_ACTION:
    case NVML_FI_DEV_NVLINK_LINK_COUNT:
    case NVML_FI_DEV_PCIE_REPLAY_COUNTER:
    case NVML_FI_DEV_PCIE_REPLAY_ROLLOVER_COUNTER: return give(field, NVML_VALUE_TYPE_UNSIGNED_INT, 0);
    default: return read_power(gpu, field);
    }
}

EXPORT nvmlReturn_t nvmlDeviceGetFieldValues(Device device, int count, nvmlFieldValue_t *fields) {
    BEGIN_QUERY(fields);
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
        *field = (nvmlFieldValue_t){
            .fieldId = field->fieldId,
            .scopeId = field->scopeId,
            .timestamp = (long long)microseconds_now(),
            .valueType = NVML_VALUE_TYPE_UNSIGNED_INT,
        };
        field->nvmlReturn = read_field(gpu, field);
    }
    return NVML_SUCCESS;
}
