/* Devices and PCIe paths from an hwloc tree, whether of this machine or of a file. */
#ifndef P2PB_PROBE_TREE_H
#define P2PB_PROBE_TREE_H

#include <hwloc.h>
#include <p2pbench/run.h>

enum { P2PB_NVIDIA_VENDOR_ID = 0x10de };

/* A topology, and the object behind each device of its run. */
typedef struct {
    hwloc_topology_t topology;
    hwloc_obj_t objects[P2PB_MAX_DEVICES]; /* NULL for a GPU that the tree lacks */
    /* What the link between a switch and the port above it can carry; 0 if unknown. */
    double (*uplink_gbps)(hwloc_obj_t upstream_port);
} p2pb_tree;

/* Initialises the topology, ready to be loaded. */
int p2pb_tree_open(p2pb_tree *tree, p2pb_error *error);
void p2pb_tree_close(p2pb_tree *tree);

/* The NVIDIA GPU after `previous`, or the first after NULL, in the order of the tree. */
hwloc_obj_t p2pb_tree_next_gpu(const p2pb_tree *tree, hwloc_obj_t previous);

/* The PCI bridge above an object; NULL at the top, where a host bridge is. */
hwloc_obj_t p2pb_tree_bridge_above(hwloc_obj_t object);

/* Spells an address as sysfs does and returns `text`. */
const char *p2pb_tree_address(hwloc_obj_t object, char *text, size_t capacity);

/* Makes a run with room for the GPUs, and describes the host: the NUMA nodes among `nodes` that
 * have CPUs and memory, the CPU model, and how many GPUs the tree holds. */
p2pb_run *p2pb_tree_create_run(p2pb_tree *tree, int gpu_count, hwloc_const_nodeset_t nodes,
                               p2pb_error *error);

/* Whether a GPU hangs from a root port that a hypervisor made up, or from none. */
bool p2pb_tree_is_virtual(const p2pb_tree *tree);

/* Fills each GPU's NUMA node and the PCIe fields of every path. The GPUs' objects and their own
 * links (`pcie_gpu`, `pcie_slot`) must be set. */
void p2pb_tree_trace_paths(const p2pb_tree *tree, p2pb_run *run);

#endif
