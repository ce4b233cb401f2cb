/* Every threshold that a verdict rests on. The manual states them, and a test holds it to this
 * struct. A share is a figure over its reference, or the inverse for a time. */
#ifndef P2PB_ANALYSIS_VERDICT_POLICY_H
#define P2PB_ANALYSIS_VERDICT_POLICY_H

#include "record/cell.h"

/* The shares under which a cell warns and fails; 0 for never. */
typedef struct {
    double warn;
    double fail;
} p2pb_limits;

typedef struct {
    struct {
        /* A pair's own lone copy is the only cell steady enough to fail a node by its siblings. */
        p2pb_limits between_gpus[P2PB_CLASS_COUNT];
        p2pb_limits own_host;
        p2pb_limits other_host;  /* across sockets, or nobody knows */
        p2pb_limits only_staged; /* a staged copy where the pair has nothing better */
        /* Other cells only warn. Each share is under the spread in logs of healthy machines. */
        double other_engine;
        double two_way;
        double access;    /* loads, ping-pong and atomics */
        double with_host; /* other cells of a host link, and those between host nodes */
        double erratic;   /* other staged copies; all GPUs on the host at once */
        double queued_copy;
        double above_range;     /* best siblings this far over the estimate are no reference */
        double one_fabric_gbps; /* unknown paths that are mostly faster than this are one fabric */
        double cut_off;         /* of the median path, for a GPU's best one */
    } siblings;

    struct {
        /* Shares of the low end of the range. */
        p2pb_limits plain_on_nvlink;
        p2pb_limits plain;
        p2pb_limits other;
        p2pb_limits guest_link; /* of a guest's PCIe link under load, for a copy with the host */
                                /* Shares of a figure that the user gave. */
        p2pb_limits given_rate;
        p2pb_limits given_time;
        double peak_margin; /* over the physical limit, for the timer's resolution */
    } estimate;

    /* What holds on any healthy path, for when siblings are slow too or the wiring is unknown. */
    struct {
        double slowest_peer_gbps; /* under the range of one PCIe Gen3 lane */
        double slowest_host_gbps; /* the whole rate of one Gen1 lane */
        double slowest_staged_gbps;
        double slowest_nvlink_gbps; /* one link of the slowest kind, by any engine */
        double longest_ns;          /* staged copies on working machines reach 80 microseconds */
        double nearly_all;          /* with more of them slow, the better siblings are slow too */
        double fastest_bridge_gbps; /* 18 links of NVLink 4 */
        p2pb_limits few_good;
    } any_path;

    double nccl_share;        /* of the rate that NVLink pairs allow */
    double staged_share;      /* of the staged copy, for the direct one */
    double collapse_share;    /* of the least that a fair share of the lone rate could be */
    double soak_round_share;  /* of the median round, for the worst */
    double soak_drift_share;  /* of the first rounds, for the last */
    double few_samples_share; /* scales every share for a tool that takes few samples */

    struct {
        /* Errors a second above which a counter warns, and from which it fails. Zero makes one
         * error enough. */
        p2pb_limits per_second[P2PB_COUNTER_COUNT];
        double summed_per_second;   /* corrected errors that are in no counter warn above this */
        double pcie_bit_error_rate; /* replays warn above what this allows in a minute or more */
        int fatal_xids[8];
        int application_xids[6]; /* a faulty or killed process causes these, on a sound GPU too */
    } errors;

    double c2c_share; /* of the model's rate, which is rounded; a link is a tenth or more */

    struct {
        double class_share;     /* of a benchmark's cells in one class */
        double gpu_share;       /* of the devices that a GPU was measured with */
        double host_share;      /* the same for a host node, which many links share */
        int scattered_culprits; /* so many in one class have a common cause */
        int gpus_per_culprit;   /* or, in a rack, one for so many GPUs */
        double alike;           /* devices whose shares differ by no more are one finding */
    } blame;

    struct {
        /* By how much the better of two healthy runs may exceed the other. */
        double percent[P2PB_NOISE_CLASS_COUNT][P2PB_ENDS_COUNT];
        uint64_t small_bytes; /* under this size, start-up jitter shows in a rate */
        double small_percent;
        double noise_deviations;
        double interval_multiple;
        double max_age_days;
    } change;
} p2pb_policy;

extern const p2pb_policy p2pb_thresholds;

#endif
