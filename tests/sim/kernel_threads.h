/* Runs the real kernel source over simulated primitives. */
#ifndef P2PB_SIM_KERNEL_THREADS_H
#define P2PB_SIM_KERNEL_THREADS_H

#include "work.h"

/* Runs a kernel that takes any grid on a small one, over the clamped range, in no time. */
void sim_run_clamped(const sim_work *work);

/* Runs every thread of a kernel, and returns when the slowest would have ended. */
void sim_run_threads(const sim_work *work);

void sim_threads_reset(void);

#endif
