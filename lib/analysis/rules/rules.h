/* What the rules of p2pb_validate share. They run from the gravest symptom to the mildest, and
 * each finding excuses the cells that it explains, so that one fault gives one finding. */
#ifndef P2PB_ANALYSIS_RULES_RULES_H
#define P2PB_ANALYSIS_RULES_RULES_H

#include "analysis/verdict/blame.h"
#include "analysis/verdict/checks.h"
#include "analysis/verdict/policy.h"

#include <p2pbench/topology.h>

typedef enum { P2PB_ALARM_UNJUDGED, P2PB_ALARM_NONE, P2PB_ALARM_WARN, P2PB_ALARM_FAIL } p2pb_alarm;

/* What carries a cell's data. A cell has both links if nobody knows which, or if it uses both. */
enum {
    P2PB_BY_NVLINK = 1,
    P2PB_BY_PCIE = 2,
    P2PB_BY_MEMORY = 4,
    P2PB_BY_ANY = 7,
};

/* What the rules know about a cell that was tried. */
typedef struct {
    const p2pb_cell *cell;
    const p2pb_path *path; /* NULL for a sum without peers */
    int cell_class;
    p2pb_ends ends;
    unsigned media;
    bool timed; /* it has a rate or a time at the default size */
    bool
        decisive; /* a lone copy that may fail a node: `ce`, or staged where that is the only way */
    bool shrunk;  /* little free memory made it smaller than its siblings */
    bool misplaced; /* its host buffer may be on another NUMA node, which can only slow it */
    p2pb_estimate estimate;
    double given;         /* the figure that the user demands of it; else 0 */
    double siblings_best; /* what its better siblings reach; 0 without siblings */
    double siblings_median;
    p2pb_alarm alarm;     /* the gravest that a rule raised */
    p2pb_alarm explained; /* the gravest that a finding explains */
} p2pb_cell_facts;

typedef struct {
    const p2pb_run *run;
    const p2pb_judge_options *options;
    p2pb_verdict *verdict;
    p2pb_error *error;
    size_t count;                     /* of the run's cells */
    p2pb_cell_facts *cells;           /* one for each; all but `cell` is zero if it was not tried */
    p2pb_judged_cell *judged;         /* room for one rule's */
    const p2pb_benchmark *plain_copy; /* copy.ce.write */
    const p2pb_benchmark *staged_copy; /* copy.staged.write */
    double *figures;                   /* see p2pb_pair_figure */
    bool attempted[P2PB_MAX_DEVICES];  /* it is an end of a cell that was tried */
    bool is_virtual;
    bool unbound; /* host buffers may not have been on the NUMA node that their cells name */
    bool at_fault[P2PB_MAX_DEVICES];  /* a failing finding blames it, and not one of its pairs */
    bool busy[P2PB_MAX_DEVICES];      /* another process used it, so its cells are not judged */
    bool throttled[P2PB_MAX_DEVICES]; /* its slow cells count against it, and not its partners */
} p2pb_rule_context;

/* The value of a timed cell between two devices; 0 if there is none. */
static inline double *p2pb_pair_figure(const p2pb_rule_context *context,
                                       const p2pb_benchmark *benchmark, int source, int target)
{
    const size_t side = (size_t)context->run->device_count;
    return &context->figures[(p2pb_benchmark_index(benchmark) * side + (size_t)source) * side +
                             (size_t)target];
}

/* For p2pb_check_report; NULL for a device that is not a chosen GPU. */
p2pb_check *p2pb_check_of(const p2pb_rule_context *context, int device, p2pb_check_kind kind);

/* Sets `marked` for each device that is an end of a cell. */
static inline void p2pb_mark_ends(const p2pb_cell *cell, bool *marked)
{
    if (cell->source != P2PB_ALL)
        marked[cell->source] = true;
    if (cell->target != P2PB_ALL)
        marked[cell->target] = true;
}

/* Whether `marked` is set for an end of a cell. */
bool p2pb_cell_has_end(const p2pb_cell *cell, const bool *marked);

p2pb_alarm p2pb_weigh_speed(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                            double reference, p2pb_limits limits);

/* A symptom that cells can show. */
typedef struct {
    p2pb_code code;
    /* Sets the reference that a finding would quote, and may replace the value. */
    p2pb_alarm (*weigh)(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                        p2pb_judged_cell *judged);
    const char *predicate;
    const char *reference_name; /* NULL if the symptom is not a figure */
    bool informs_only;          /* its findings only inform */
    bool allows_for_slow_parts; /* in its reference, so no earlier finding explains its failures */
} p2pb_rule;

/* Weighs every cell, blames what no finding explains yet, and adds a finding per culprit. */
int p2pb_apply_rules(p2pb_rule_context *context, const p2pb_rule *rules, size_t count);

/* Marks alarms up to `alarm` as explained by a culprit, in its cells over `media` and in every
 * concurrent cell over them. */
void p2pb_mark_explained(p2pb_rule_context *context, const p2pb_culprit *culprit, unsigned media,
                         p2pb_alarm alarm);

/* Attaches what is known about the named devices that could cause trouble in a cell like
 * `example`, which may be NULL. */
void p2pb_add_causes(const p2pb_rule_context *context, p2pb_finding *finding, const bool *named,
                     const p2pb_cell_facts *example);

/* The steps, in their order. */
int p2pb_apply_given_estimates(p2pb_rule_context *context);
int p2pb_judge_failures(p2pb_rule_context *context);
int p2pb_judge_routes(p2pb_rule_context *context);
int p2pb_judge_gpu_count(p2pb_rule_context *context);
int p2pb_judge_health(p2pb_rule_context *context);
int p2pb_judge_rack(p2pb_rule_context *context);
int p2pb_judge_disturbances(p2pb_rule_context *context);
int p2pb_judge_peer_access(p2pb_rule_context *context);
int p2pb_judge_unseen_wiring(p2pb_rule_context *context);
int p2pb_judge_siblings(p2pb_rule_context *context);
int p2pb_judge_speed(p2pb_rule_context *context);
int p2pb_judge_throttling(p2pb_rule_context *context);
int p2pb_check_cells(p2pb_rule_context *context);
int p2pb_judge_coverage(p2pb_rule_context *context);
int p2pb_judge_site_policy(p2pb_rule_context *context);
int p2pb_fit_advice(p2pb_rule_context *context);

/* Once the verdict is concluded: puts its untested checks into words. */
void p2pb_describe_untested_checks(const p2pb_rule_context *context);

#endif
