/* Graphs, as the capture of one stream's copies makes them: chains. */
#ifndef P2PB_SIM_GRAPHS_H
#define P2PB_SIM_GRAPHS_H

#include <cuda_runtime_api.h>

void sim_graph_add_copy(cudaGraph_t graph, void *target, const void *source, size_t bytes);
void sim_graph_spoil(cudaGraph_t graph);
void sim_graphs_reset(void);

#endif
