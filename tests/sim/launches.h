/* Launching kernels, on a GPU or on a host thread. */
#ifndef P2PB_SIM_LAUNCHES_H
#define P2PB_SIM_LAUNCHES_H

void sim_launches_reset(void);

#endif
