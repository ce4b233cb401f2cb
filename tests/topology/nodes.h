/* Runs as a probe or a log would leave them, before their paths are resolved. */
#ifndef P2PB_TESTS_TOPOLOGY_NODES_H
#define P2PB_TESTS_TOPOLOGY_NODES_H

#include <p2pbench/topology.h>

#define H100 "NVIDIA H100 80GB HBM3"
#define A100 "NVIDIA A100-SXM4-80GB"
#define V100 "Tesla V100-SXM2-32GB"

/* Names alone, as in a log. Each has one host node. */
p2pb_run *logged_node(const char *name, int gpu_count);

/* On x16 links, with no NVLink up. */
p2pb_run *pcie_node(const char *name, int gpu_count, int generation, p2pb_class between_gpus);

p2pb_run *switched_node(const char *name, int gpu_count, int links);
p2pb_run *cube_mesh(void); /* eight V100s, as in a DGX-1 */

/* Adds direct links, or with a negative count takes them away. */
void join(p2pb_run *run, int first, int second, int links);

/* Both resolve the run first. */
const char *class_of(p2pb_run *run, int source, int target);
p2pb_estimate estimate_of(p2pb_run *run, const char *benchmark, int source, int target,
                          uint64_t bytes);

#endif
