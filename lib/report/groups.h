/* A run's figures, gathered by benchmark, path class and size. */
#ifndef P2PB_REPORT_GROUPS_H
#define P2PB_REPORT_GROUPS_H

#include "report/page.h"

#include <p2pbench/topology.h>

typedef struct {
    const p2pb_cell *cell;
    int kind; /* of path */
} p2pb_member;

typedef struct {
    const p2pb_benchmark *benchmark;
    char path_class[16];
    uint64_t bytes;
    bool sweep;
    size_t count;
    const p2pb_member *members; /* worst first */
    double median;
    p2pb_estimate estimate; /* of the middle member */
} p2pb_group;

typedef struct {
    size_t count;
    p2pb_group *items; /* by benchmark, class and size */
    p2pb_member *members;
} p2pb_groups;

/* Only cells with a value belong to a group. Without memory there are no groups. */
p2pb_groups p2pb_groups_of(p2pb_page *page, const p2pb_run *run);
void p2pb_groups_release(p2pb_groups *groups);

/* The index after the last group with the benchmark and class of group `first`. */
size_t p2pb_groups_series_end(const p2pb_groups *groups, size_t first);

/* For each cell of the run, its figure against what a healthy path of its class gives here, where
 * above 1 is better; NaN if it has no value. The caller frees the array, which is NULL without
 * memory. */
double *p2pb_ratios_of(p2pb_page *page, const p2pb_run *run, const p2pb_groups *groups);

#endif
