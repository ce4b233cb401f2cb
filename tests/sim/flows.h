/* Transfers in progress, which share the links that they cross. */
#ifndef P2PB_SIM_FLOWS_H
#define P2PB_SIM_FLOWS_H

#include "routes.h"

/* Returns when the bytes have arrived. `limit_gbps` is what the sender can sustain. */
void sim_flow(const sim_route *route, double bytes, double limit_gbps);

/* Whether data crosses the GPU's PCIe link now, or did a moment ago. */
bool sim_pcie_is_loaded(int gpu);

/* What has entered or left the GPU so far. */
double sim_bytes_carried(int gpu);

void sim_flows_reset(void);

#endif
