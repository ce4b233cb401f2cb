/* What the CUDA runtime tells without a context. */
#ifndef P2PB_PROBE_CUDA_H
#define P2PB_PROBE_CUDA_H

#include <p2pbench/run.h>

/* Starts CUDA. If it cannot, `device_count` is 0 and `status_message` gives the cause and fix. */
void p2pb_cuda_start(p2pb_cuda_runtime_info *runtime);

/* Describes the GPU whose ordinal is the device's index. A failure becomes its status. */
void p2pb_cuda_describe(p2pb_device *gpu);

/* Asks about peer access and native atomics on every path that has a GPU at one end. */
void p2pb_cuda_query_peers(p2pb_run *run);

#endif
