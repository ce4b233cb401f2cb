/* What the checks of p2pb_validate share. They run from the gravest symptom to the mildest, and
 * each finding excuses the cells that it explains, so that one fault gives one finding. */
#ifndef P2PB_ANALYSIS_INSPECTION_H
#define P2PB_ANALYSIS_INSPECTION_H

#include "analysis/blame.h"

#include <p2pbench/topology.h>

typedef enum { P2PB_ALARM_UNJUDGED, P2PB_ALARM_NONE, P2PB_ALARM_WARN, P2PB_ALARM_FAIL } p2pb_alarm;

/* What carries a cell's data. A cell has both links if nobody knows which, or if it uses both. */
enum {
    P2PB_BY_NVLINK = 1,
    P2PB_BY_PCIE = 2,
    P2PB_BY_MEMORY = 4,
    P2PB_BY_ANY = 7,
};

/* A cell that was attempted. */
typedef struct {
    const p2pb_cell *cell;
    const p2pb_path *path; /* NULL for a sum without peers */
    int kind;
    p2pb_realm realm;
    unsigned media;
    bool timed;  /* it has a rate or a time at the default size */
    bool shrunk; /* little free memory made it too small to fail a node */
    p2pb_estimate estimate;
    bool given;           /* the estimate is the user's */
    double siblings_best; /* what its better siblings reach; 0 without siblings */
    double siblings_median;
    p2pb_alarm alarm;   /* the gravest that a check raised */
    p2pb_alarm excused; /* the gravest that a finding explains */
} p2pb_subject;

typedef struct {
    const p2pb_run *run;
    const p2pb_judge_options *options;
    p2pb_verdict *verdict;
    p2pb_error *error;
    size_t count;
    p2pb_subject *subjects;
    p2pb_evidence *evidence; /* room for one check's */
    const p2pb_benchmark *catalogue;
    const p2pb_benchmark *plain_copy;  /* copy.ce.write */
    const p2pb_benchmark *staged_copy; /* copy.staged.write */
    double *figures;                   /* see p2pb_figure */
    bool attempted[P2PB_MAX_DEVICES];  /* it is an end of some subject */
    bool is_virtual;
    bool unbound;     /* host buffers may not have been on the NUMA node that their cells name */
    bool disturbed;   /* a GPU is throttled or busy, so speed fails nothing */
    bool from_sample; /* the figures are p2pBandwidthLatencyTest's */
} p2pb_inspection;

/* The value of a timed cell between two devices; 0 if there is none. */
static inline double *p2pb_figure(const p2pb_inspection *inspection,
                                  const p2pb_benchmark *benchmark, int source, int target)
{
    const ptrdiff_t side = inspection->run->device_count;
    return &inspection
                ->figures[((benchmark - inspection->catalogue) * side + source) * side + target];
}

static inline bool p2pb_is_plain_copy(const p2pb_benchmark *benchmark)
{
    return benchmark->pattern == P2PB_PATTERN_COPY && benchmark->engine == P2PB_ENGINE_CE;
}

/* Shares of the reference under which a cell warns and fails; 0 for never. */
typedef struct {
    double warn;
    double fail;
} p2pb_tolerance;

p2pb_alarm p2pb_weigh_speed(const p2pb_inspection *inspection, const p2pb_subject *subject,
                            double reference, p2pb_tolerance tolerance);

/* One cell before one check, which sets the figures that a finding would quote. */
typedef struct {
    const p2pb_inspection *inspection;
    const p2pb_subject *subject;
    double value; /* the cell's, unless the check replaces it */
    double reference;
} p2pb_trial;

/* A symptom that cells can show. */
typedef struct {
    p2pb_code code;
    p2pb_alarm (*weigh)(p2pb_trial *trial);
    const char *predicate;
    const char *reference_name; /* NULL if the symptom is not a figure */
    bool harmless;              /* its findings only inform */
} p2pb_check;

/* Weighs every cell, blames what no finding explains yet, and adds a finding per culprit. */
int p2pb_run_checks(p2pb_inspection *inspection, const p2pb_check *checks, size_t count);

/* Lets a culprit explain alarms up to `alarm`, in its cells over `media` and in every concurrent
 * cell over them. */
void p2pb_excuse(p2pb_inspection *inspection, const p2pb_culprit *culprit, unsigned media,
                 p2pb_alarm alarm);

/* Attaches what is known about the named devices that could cause trouble in a cell like
 * `example`, which may be NULL. */
void p2pb_add_causes(const p2pb_inspection *inspection, p2pb_finding *finding, const bool *named,
                     const p2pb_subject *example);

/* The steps, in their order. */
int p2pb_apply_given_estimates(p2pb_inspection *inspection);
int p2pb_check_failures(p2pb_inspection *inspection);
int p2pb_check_health(p2pb_inspection *inspection);
int p2pb_check_siblings(p2pb_inspection *inspection);
int p2pb_check_speed(p2pb_inspection *inspection);
int p2pb_check_coverage(p2pb_inspection *inspection);

#endif
