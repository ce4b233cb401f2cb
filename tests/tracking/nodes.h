/* Runs of an H100 node with NVSwitch, built with seeded noise and no measuring. */
#ifndef P2PB_TESTS_TRACKING_NODES_H
#define P2PB_TESTS_TRACKING_NODES_H

#include <criterion/criterion.h>
#include <p2pbench/tracking.h>

enum { ANY_PEER = -3 };

#define FIRST_DAY_SECONDS 1767225600.0 /* 2026-01-01T00:00:00Z */
#define DAY_SECONDS 86400.0

/* Every field may be left out. */
typedef struct {
    const char *host;    /* "node" */
    int day;             /* after the first */
    const char *profile; /* "standard"; "quick" has fewer benchmarks */
    const char *model;
    int installed; /* 8 */
    int first_gpu; /* with `gpus`, those that the run sees */
    int gpus;
    int bus_offset; /* shifts every PCI address */
    double noise;   /* of each cell; 0.5%, and none if negative */
    uint64_t seed;
} node;

p2pb_run *node_run(node description);

/* Slows the cells between two devices; ANY_PEER stands for every device. */
void node_slow(p2pb_run *run, int device, int peer, double percent);
p2pb_cell *node_cell(p2pb_run *run, const char *benchmark, int source, int target);

/* Writes a run into the scratch folder and destroys it. */
void node_save(p2pb_run *run);

/* The scratch folder's runs. The caller releases them. */
p2pb_file_list saved_runs(void);

/* "fail: n2 regression gpu3; config-changed": the level, then each finding's host, code and, unless
 * there are more than two, parts. It lasts until the next call. */
const char *summary(const p2pb_verdict *verdict);

#define assert_summary(verdict, expected)                                                          \
    cr_assert_str_eq(summary(verdict), expected, "'%s' is not '%s': %s", summary(verdict),         \
                     expected, (verdict)->finding_count ? (verdict)->findings[0].message : "")

#define assert_holds(text, part) cr_assert(strstr(text, part), "'%s' lacks '%s'", text, part)

#endif
