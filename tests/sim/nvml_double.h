/* The double of libnvidia-ml. */
#ifndef P2PB_SIM_NVML_DOUBLE_H
#define P2PB_SIM_NVML_DOUBLE_H

#include "node.h"

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

/* Fills one field of nvmlDeviceGetFieldValues, its own result included. */
void sim_nvml_read_field(int gpu, nvmlFieldValue_t *field);

void sim_nvml_reset(void);

#endif
