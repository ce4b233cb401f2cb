/* What each kernel touches, and how long it takes on the blocks that fit. */
#ifndef P2PB_SIM_KERNEL_MODEL_H
#define P2PB_SIM_KERNEL_MODEL_H

#include "work.h"

sim_work sim_kernel_work(p2pb_kernel kernel, const p2pb_kernel_arguments *arguments, int issuer,
                         uint64_t blocks, uint64_t block_threads, uint64_t shared_bytes);

int sim_kernel_registers(p2pb_kernel kernel);
uint64_t sim_blocks_per_multiprocessor(int gpu, p2pb_kernel kernel, uint64_t block_threads,
                                       uint64_t shared_bytes);

void sim_kernel_model_reset(void);

#endif
