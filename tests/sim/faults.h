/* The faults that P2PBENCH_SIM_FAULT asks for. */
#ifndef P2PB_SIM_FAULTS_H
#define P2PB_SIM_FAULTS_H

#include "node.h"

/* X(constant, name, devices, number, both_ways). `number` is 'R' if one is required and 'O' if it
 * is optional. `devices` is SIM_OF_RANK for a fault of one tray of a rack. A fault of a pair holds
 * from the first device to the second, unless `both_ways`. */
#define SIM_FAULTS(X)                                                                              \
    X(CORRUPT, "corrupt", 2, 'O', false)                                                           \
    X(FIRST_TRANSFER_LOST, "first-transfer-lost", 2, 0, false)                                     \
    X(DROPS, "drops", 2, 'O', false)                                                               \
    X(LOST_UPDATES, "lost-updates", 2, 0, false)                                                   \
    X(STALE_PAYLOAD, "stale-payload", 2, 0, false)                                                 \
    X(HANG, "hang", 2, 'O', true)                                                                  \
    X(CRASH, "crash", 2, 'O', true)                                                                \
    X(SEGFAULT, "segfault", 2, 'O', true)                                                          \
    X(STUCK, "stuck", 2, 'O', true)                                                                \
    X(ENABLE_FAILS, "enable-fails", 2, 0, true)                                                    \
    X(NO_PEER_ACCESS, "no-peer-access", 2, 0, true)                                                \
    X(SLOW_PAIR, "slow-pair", 2, 'R', true)                                                        \
    X(SLOW_DEVICE, "slow-device", 1, 'R', false)                                                   \
    X(HANG_ALL, "hang-all", 1, 0, false)                                                           \
    X(NVLINK_DOWN, "nvlink-down", 1, 0, false)                                                     \
    X(PCIE_NARROW, "pcie-narrow", 1, 0, false)                                                     \
    X(LINK_ERRORS, "link-errors", 1, 0, false)                                                     \
    X(THROTTLED, "throttled", 1, 0, false)                                                         \
    X(BUSY, "busy", 1, 0, false)                                                                   \
    X(MISSING, "missing", 1, 0, false)                                                             \
    X(HIDDEN, "hidden", 1, 0, false)                                                               \
    X(EXCLUSIVE, "exclusive", 1, 0, false)                                                         \
    X(MIG, "mig", 1, 0, false)                                                                     \
    X(LOW_MEMORY, "low-memory", 1, 'R', false)                                                     \
    X(ECC, "ecc", 1, 0, false)                                                                     \
    X(REMAP_FAILED, "remap-failed", 1, 0, false)                                                   \
    X(NEEDS_RESET, "needs-reset", 1, 0, false)                                                     \
    X(FABRIC_FAILED, "fabric-failed", 1, 0, false)                                                 \
    X(XID, "xid", 1, 'R', false)                                                                   \
    X(LINK_RECOVERIES, "link-recoveries", 1, 0, false)                                             \
    X(REMAP_PENDING, "remap-pending", 1, 0, false)                                                 \
    X(FABRIC_DEGRADED, "fabric-degraded", 1, 0, false)                                             \
    X(C2C_DOWN, "c2c-down", 1, 0, false)                                                           \
    X(ONE_ERROR, "one-error", 1, 'R', false)                                                       \
    X(CLOCK_EVENT, "clock-event", 1, 'R', false)                                                   \
    X(THROTTLED_BRIEFLY, "throttled-briefly", 1, 0, false)                                         \
    X(NO_COUNTERS, "no-counters", 0, 0, false)                                                     \
    X(NO_EVENTS, "no-events", 0, 0, false)                                                         \
    X(MULTICAST_BROKEN, "multicast-broken", 0, 'O', false)                                         \
    X(SHARING_BROKEN, "sharing-broken", 0, 'O', false)                                             \
    X(NO_IMEX, "no-imex", SIM_OF_RANK, 0, false)                                                   \
    X(IMEX_STUCK, "imex-stuck", SIM_OF_RANK, 0, false)                                             \
    X(OTHER_DOMAIN, "other-domain", SIM_OF_RANK, 0, false)                                         \
    X(RANK_HANGS, "rank-hangs", SIM_OF_RANK, 'O', false)                                           \
    X(RANK_KILLED, "rank-killed", SIM_OF_RANK, 'O', false)                                         \
    X(ACS, "acs", 0, 0, false)                                                                     \
    X(IOMMU, "iommu", 0, 0, false)                                                                 \
    X(COLLAPSE, "collapse", 0, 0, false)                                                           \
    X(INTERFERENCE, "interference", 0, 'R', false)                                                 \
    X(FABRIC_DOWN, "fabric-down", 0, 0, false)                                                     \
    X(NO_NVML, "no-nvml", 0, 0, false)                                                             \
    X(NO_NUMA, "no-numa", 0, 0, false)                                                             \
    X(CONTAINER, "container", 0, 0, false)                                                         \
    X(NO_PERSISTENCE, "no-persistence", 0, 0, false)                                               \
    X(MPS, "mps", 0, 0, false)                                                                     \
    X(CONFIDENTIAL, "confidential", 0, 0, false)                                                   \
    X(NO_DRIVER, "no-driver", 0, 0, false)                                                         \
    X(STUB_DRIVER, "stub-driver", 0, 0, false)                                                     \
    X(OLD_DRIVER, "old-driver", 0, 0, false)                                                       \
    X(DRIVER_HANG, "driver-hang", 0, 0, false)                                                     \
    X(NVML_HANG, "nvml-hang", 0, 0, false)

enum { SIM_OF_RANK = -1 };

#define SIM_FAULT_ENUMERATOR(constant, name, devices, number, both_ways) SIM_##constant,
typedef enum { SIM_FAULTS(SIM_FAULT_ENUMERATOR) SIM_FAULT_KINDS } sim_fault_kind;

typedef struct {
    sim_fault_kind kind;
    int first; /* devices by their numbers in the rack, or a rank */
    int second;
    double number;
    int occasions; /* how often it could have struck, in this process */
} sim_fault;

/* Each returns NULL if that fault was not asked for. */
sim_fault *sim_node_fault(sim_fault_kind kind);
sim_fault *sim_rank_fault(sim_fault_kind kind, int rank);
sim_fault *sim_device_fault(sim_fault_kind kind, int device);
sim_fault *sim_pair_fault(sim_fault_kind kind, int source, int target);

/* Counts an occasion. A fault strikes once it has let as many pass as its number says. */
bool sim_fault_strikes(sim_fault_kind kind, int source, int target);

/* The GPU or SIM_NVSWITCH to which `nvlink-down` takes a link: the best joined, so that the pair
 * keeps NVLink. */
int sim_best_joined_peer(int gpu);

/* Whether a GPU's link is plugged in and up. */
bool sim_nvlink_is_up(int gpu, int link);
int sim_nvlinks_up(int gpu, int peer);

void sim_faults_reset(void);

#endif
