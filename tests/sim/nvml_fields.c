/* NVML's numbered fields: links and their error counters. */
#include "faults.h"
#include "flows.h"
#include "nvml_double.h"

#include <core/base.h>
#include <math.h>

enum {
    C2C_LINK_MBPS = 44712,
    OLD_ERRORS = 3, /* left from before the run, so that only an increase means anything */
};

#define BYTES_PER_CORRECTABLE_ERROR 1e5
#define BYTES_PER_UNCORRECTABLE_ERROR 1e9

/* Each generation has its own counters. Those of a total take no link. */
static const struct counter {
    unsigned field;
    int first_major;
    int last_major;
    bool per_link;
    double bytes_per_error; /* under `link-errors`; 0 if it stays still */
} counters[] = {
    {NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL, 6, 8, false, BYTES_PER_CORRECTABLE_ERROR},
    {NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL, 6, 8, false, 0},
    {NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL, 6, 8, false, BYTES_PER_CORRECTABLE_ERROR},
    {NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL, 6, 8, false, BYTES_PER_UNCORRECTABLE_ERROR},
    {NVML_FI_DEV_NVLINK_ERROR_DL_CRC, 9, 9, true, BYTES_PER_CORRECTABLE_ERROR},
    {NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, 9, 9, true, BYTES_PER_CORRECTABLE_ERROR},
    {NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, 9, 9, true, BYTES_PER_UNCORRECTABLE_ERROR},
    {NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS, 10, 99, true, BYTES_PER_UNCORRECTABLE_ERROR},
    {NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS, 10, 99, true, 0},
    {NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS, 10, 99, true, 0},
    {NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS, 10, 99, true, 0},
    {NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS, 10, 99, true, BYTES_PER_CORRECTABLE_ERROR},
    {NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS, 10, 99, true, 0},
};

static int64_t count_errors(int gpu, double bytes_per_error)
{
    const bool rising = bytes_per_error > 0 && sim_device_fault(SIM_LINK_ERRORS, gpu);
    return OLD_ERRORS + (rising ? (int64_t)ceil(sim_bytes_carried(gpu) / bytes_per_error) : 0);
}

/* The errors are on the first NVLink, or on PCIe where that link leads nowhere. */
static bool errs_on_nvlink(int gpu)
{
    return sim_node()->gpus[gpu].nvlink_ends[0] != SIM_NONE;
}

/* Returns the value, or an error with its sign changed. */
static int64_t read_counter(int index, unsigned field, unsigned link)
{
    const sim_gpu *gpu = &sim_node()->gpus[index];
    const int major = gpu->compute_capability / 10;
    for (const struct counter *row = counters; gpu->nvlinks && row < counters + COUNT_OF(counters);
         row++) {
        if (row->field != field || major < row->first_major)
            continue;
        /* Hopper answers for the older counters, always with zero. */
        if (major > row->last_major)
            return major == 9 ? 0 : -NVML_ERROR_NOT_SUPPORTED;
        if (row->per_link && link >= (unsigned)gpu->nvlinks)
            return -NVML_ERROR_INVALID_ARGUMENT;
        const bool affected = errs_on_nvlink(index) && (!row->per_link || link == 0);
        return count_errors(index, affected ? row->bytes_per_error : 0);
    }
    return -NVML_ERROR_NOT_SUPPORTED;
}

static int64_t read_field(int index, unsigned field, unsigned link)
{
    const sim_gpu *gpu = &sim_node()->gpus[index];
    switch (field) {
    case NVML_FI_DEV_NVLINK_LINK_COUNT:
        return gpu->nvlinks;
    case NVML_FI_DEV_NVSWITCH_CONNECTED_LINK_COUNT:
        return gpu->nvlinks ? sim_nvlinks_up(index, index) : -NVML_ERROR_NOT_SUPPORTED;
    case NVML_FI_DEV_NVLINK_GET_STATE:
        return link < (unsigned)gpu->nvlinks ? sim_nvlink_is_up(index, (int)link)
                                             : -NVML_ERROR_INVALID_ARGUMENT;
    case NVML_FI_DEV_C2C_LINK_COUNT:
        return gpu->c2c_links ? gpu->c2c_links : -NVML_ERROR_NOT_SUPPORTED;
    case NVML_FI_DEV_C2C_LINK_GET_MAX_BW:
        return link < (unsigned)gpu->c2c_links ? C2C_LINK_MBPS : -NVML_ERROR_NOT_SUPPORTED;
    case NVML_FI_DEV_PCIE_REPLAY_COUNTER:
        return count_errors(index, errs_on_nvlink(index) ? 0 : BYTES_PER_CORRECTABLE_ERROR);
    default:
        return read_counter(index, field, link);
    }
}

/* Counters are wide and the rest narrow. A reader that ignores the type sees the unused half. */
void sim_nvml_read_field(int gpu, nvmlFieldValue_t *field)
{
    const int64_t value = read_field(gpu, field->fieldId, field->scopeId);
    field->nvmlReturn = value < 0 ? (nvmlReturn_t)-value : NVML_SUCCESS;
    field->value.ullVal = (unsigned long long)value;
    field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    if (read_counter(gpu, field->fieldId, field->scopeId) < 0) {
        field->value.ullVal = ~0ULL;
        field->value.uiVal = (unsigned)value;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    }
}
