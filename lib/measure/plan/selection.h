/* The lists of benchmarks and devices that a user gives. */
#ifndef P2PB_MEASURE_PLAN_SELECTION_H
#define P2PB_MEASURE_PLAN_SELECTION_H

#include <p2pbench/measure.h>

typedef struct {
    p2pb_pairs pairs;  /* 0 if the benchmark is not wanted */
    bool engine_named; /* the list asks for the bulk copy by name, so it may leave NVLink */
} p2pb_request;

p2pb_request p2pb_select_benchmark(const p2pb_plan_options *options,
                                   const p2pb_benchmark *benchmark);

/* Whether `quick` leaves a benchmark out between GPUs. There the source's copy engine runs a read
 * too, so it would repeat the write. */
bool p2pb_quick_omits_between_gpus(const p2pb_plan_options *options,
                                   const p2pb_benchmark *benchmark);

/* Sets `selected` on every device of the run. */
int p2pb_select_devices(p2pb_run *run, const p2pb_plan_options *options, p2pb_error *error);

/* Whether a device may be measured. `force` allows one that another process is using. */
static inline bool p2pb_device_is_usable(const p2pb_device *device, bool force)
{
    return device->status == P2PB_DEVICE_AVAILABLE || device->status == P2PB_DEVICE_UNKNOWN ||
           (device->status == P2PB_DEVICE_BUSY && force);
}

/* Every measurement needs host memory, and a staged copy is sized by the link to it. */
int p2pb_require_host_node(const p2pb_run *run, p2pb_error *error);

#endif
