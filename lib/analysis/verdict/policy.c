#include "analysis/verdict/policy.h"

/* Lone copies between GPUs. Two runs with 0.5% noise differ by 0.71%: this is 4.6 such deviations
 * from no change, and 2.7 from a loss of 5%. */
#define STEADY_PERCENT 3.3

#define BY_ENDS(gpus, gpu_and_host, hosts)                                                         \
    {                                                                                              \
        [P2PB_ENDS_PEERS] = (gpus), [P2PB_ENDS_LOCAL] = (gpus),                                    \
        [P2PB_ENDS_GPU_AND_HOST] = (gpu_and_host), [P2PB_ENDS_HOSTS] = (hosts)                     \
    }

const p2pb_policy p2pb_thresholds = {
    .siblings.between_gpus[P2PB_CLASS_NVLINK] = {0.95, 0.93},
    .siblings.between_gpus[P2PB_CLASS_LOCAL] = {0.94, 0.92},
    .siblings.between_gpus[P2PB_CLASS_PIX] = {0.94, 0.92},
    .siblings.between_gpus[P2PB_CLASS_PXB] = {0.94, 0.92},
    .siblings.between_gpus[P2PB_CLASS_C2C] = {0.92, 0.85},
    .siblings.between_gpus[P2PB_CLASS_PHB] = {0.92, 0.85},
    .siblings.between_gpus[P2PB_CLASS_NODE] = {0.92, 0.85},
    .siblings.between_gpus[P2PB_CLASS_SYS] = {0.88, 0.75},
    .siblings.between_gpus[P2PB_CLASS_UNKNOWN] = {0.85, 0},
    .siblings.own_host = {0.92, 0.85},
    .siblings.other_host = {0.70, 0},
    /* The driver's staging buffers may lie on one pair's socket and not on another's. */
    .siblings.only_staged = {0.75, 0.33},
    .siblings.other_engine = 0.85,
    .siblings.two_way = 0.75,

    .siblings.access = 0.5,
    .siblings.with_host = 0.5,
    .siblings.erratic = 0.33,
    .siblings.queued_copy = 0.1,
    .siblings.above_range = 1.1,
    .siblings.one_fabric_gbps = 70,
    .siblings.cut_off = 0.65,

    .estimate.plain_on_nvlink = {1, 0.95},
    .estimate.plain = {1, 0.8},
    .estimate.other = {0.9, 0},
    /* A switch above the GPU may be a generation behind, which leaves 0.4. */
    .estimate.guest_link = {0.33, 0},
    .estimate.given_rate = {0.92, 0.85},
    .estimate.given_time = {0.67, 0},
    .estimate.peak_margin = 1.03,

    .any_path.slowest_peer_gbps = 0.6,
    .any_path.slowest_host_gbps = 0.25,
    .any_path.slowest_staged_gbps = 0.1,
    .any_path.slowest_nvlink_gbps = 10,
    .any_path.longest_ns = 1e6,
    .any_path.nearly_all = 0.875,
    .any_path.fastest_bridge_gbps = 450,
    .any_path.few_good = {0.85, 0.6},

    /* Public logs of healthy nodes show 0.7 and more at this size. */
    .nccl_share = 0.5,
    .staged_share = 0.6,
    .collapse_share = 0.6,
    .soak_round_share = 0.8,
    .soak_drift_share = 0.95,
    /* With five samples on cold clocks, healthy cells differ by 8%. */
    .few_samples_share = 0.92,

    .errors.per_second[P2PB_COUNTER_PCIE_REPLAY] = {.fail = 100},
    .errors.per_second[P2PB_COUNTER_NVLINK_CRC] = {.fail = 100},
    .errors.per_second[P2PB_COUNTER_C2C_CRC] = {.warn = 10, .fail = 100},
    .errors.per_second[P2PB_COUNTER_C2C_REPLAY] = {.warn = 10, .fail = 100},
    .errors.summed_per_second = 10,
    .errors.pcie_bit_error_rate = 1e-12,
    .errors.fatal_xids = {48, 64, 74, 79, 95, 119, 120, 140},
    .errors.application_xids = {13, 31, 43, 45, 68, 109},

    .c2c_share = 0.95,

    .blame.class_share = 0.9,
    .blame.gpu_share = 0.5,
    .blame.host_share = 0.9,
    .blame.scattered_culprits = 5,
    .blame.gpus_per_culprit = 4,
    .blame.alike = 0.05,

    /* The host's memory, caches and clocks are shared with whatever else it runs, and a hypervisor
     * may put two threads on one core or on two dies. */
    .change.percent[P2PB_NOISE_LONE_COPY] = BY_ENDS(STEADY_PERCENT, 6, 50),
    .change.percent[P2PB_NOISE_TWO_WAY] = BY_ENDS(STEADY_PERCENT, 12, 50),
    .change.percent[P2PB_NOISE_CONCURRENT] = BY_ENDS(8, 20, 50),
    .change.percent[P2PB_NOISE_STAGED_COPY] = BY_ENDS(25, 25, 50),
    .change.percent[P2PB_NOISE_ACCESS] = BY_ENDS(10, 30, 150),
    .change.percent[P2PB_NOISE_HANDSHAKE] = BY_ENDS(10, 50, 1400),
    .change.percent[P2PB_NOISE_QUEUED] = BY_ENDS(25, 30, 150),
    .change.percent[P2PB_NOISE_HOST_CLOCK] = BY_ENDS(60, 60, 150),
    .change.small_bytes = 16 << 20,
    .change.small_percent = 20,
    /* A fleet holds a million cells, and a normal deviate passes this once in fifty million. */
    .change.noise_deviations = 5.5,
    /* An interval reaches about two standard errors, so this asks for four. */
    .change.interval_multiple = 2,
    .change.max_age_days = 7,
};
