/* A pattern turns a cell into the flows that run together to measure it. It touches no device. */
#ifndef P2PB_MEASURE_PLAN_PATTERN_H
#define P2PB_MEASURE_PLAN_PATTERN_H

#include "record/cell.h"

#define KIB(count) ((uint64_t)(count) << 10)
#define MIB(count) ((uint64_t)(count) << 20)

enum {
    P2PB_PEER_LIMIT = 8, /* peers that one GPU may have without NVSwitch */
    P2PB_NO_RESULT = -1,
};

typedef struct {
    int source;
    int target;
    int driver; /* the end that issues the work */
    int lane;   /* which of the driver's streams */
    int result; /* the result that it counts toward; P2PB_NO_RESULT if it is only load */
    int turn;   /* above 0, it starts when the flow before it in the group has ended */
    int anchor; /* the flow whose lane holds the gate for it: the first of its group, or of its pair
                 */
    uint64_t bytes;
    uint64_t source_offset; /* into each end's arena */
    uint64_t target_offset;
} p2pb_flow;

/* Flows that run together, and the cells that they measure. The flows of one result are adjacent.
 * A result is a copy of its cell, for the caller to keep or drop. */
typedef struct {
    const p2pb_benchmark *benchmark;
    bool round; /* its pairs share no device and no link, so each runs as if alone */
    int flow_count;
    p2pb_flow *flows;
    int result_count;
    p2pb_cell *results;
    size_t *cells;
    int lanes[P2PB_MAX_DEVICES];            /* how many streams each device uses */
    uint64_t arena_bytes[P2PB_MAX_DEVICES]; /* how much of each arena is used */
    /* A bit for each operation whose calls blocked behind the gate. It outlasts the flows. */
    uint32_t blocking_operations[P2PB_PATTERN_COUNT][P2PB_ENGINE_COUNT];
} p2pb_flow_group;

/* The most flows that any group of this run has. */
int p2pb_flows_capacity(const p2pb_run *run);
int p2pb_flows_create(p2pb_flow_group *group, const p2pb_run *run, p2pb_error *error);
void p2pb_flows_destroy(p2pb_flow_group *group);

/* Empties a group, for a caller that adds the flows itself. */
void p2pb_flows_begin(p2pb_flow_group *group, const p2pb_benchmark *benchmark);

/* Makes the group that measures a cell. It has no flows if all the cell's peers are unusable. The
 * group of a multicast or NCCL cell has a local flow for each GPU of the team, which gives that GPU
 * two buffers and a lane, and a result for each of the benchmark's cells within the team. */
void p2pb_flows_build(p2pb_flow_group *group, const p2pb_run *run, size_t cell);

/* Makes the group that measures the cells of a round. It leaves out a cell whose GPUs an earlier
 * one has taken. */
void p2pb_flows_build_round(p2pb_flow_group *group, const p2pb_run *run, const size_t *cells,
                            int count);

/* Makes a group of one flow, whose result belongs to no cell. */
void p2pb_flows_single(p2pb_flow_group *group, const p2pb_benchmark *benchmark, int source,
                       int target, uint64_t bytes);

/* These end every result without a value. */
void p2pb_flows_fail(p2pb_flow_group *group, p2pb_cell_status status, const char *note);
void p2pb_flows_skip(p2pb_flow_group *group, p2pb_cell_reason reason, const char *note);

/* Halves every transfer. */
void p2pb_flows_shrink(p2pb_flow_group *group);

/* The size of one transfer of a cell, from its path's class alone, so that runs compare. */
uint64_t p2pb_default_bytes(const p2pb_run *run, const p2pb_benchmark *benchmark, int source,
                            int target);

/* Whether the source may touch the target's memory, as far as is known. */
bool p2pb_path_usable(const p2pb_run *run, int source, int target);

/* Whether the GPUs have more peers than can be enabled at once. */
bool p2pb_peers_limited(const p2pb_run *run);

#endif
