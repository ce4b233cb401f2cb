/* Judging each cell against the staged copy, its estimate, its flows alone and its own soak. */
#include "analysis/rules/rules.h"

#include "core/base.h"
#include "record/cell_gpu.h"
#include "record/trays.h"
#include "topology/models.h"
#include "topology/paths.h"

#include <math.h>

/* Some CPUs carry peer traffic badly in one direction only, which is no more than a warning. */
static p2pb_alarm weigh_staged(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                               p2pb_judged_cell *judged)
{
    const p2pb_cell *cell = facts->cell;
    if (!facts->timed || cell->benchmark != context->plain_copy || facts->ends != P2PB_ENDS_PEERS)
        return P2PB_ALARM_UNJUDGED;
    judged->reference =
        *p2pb_pair_figure(context, context->staged_copy, cell->source, cell->target);
    const double back = *p2pb_pair_figure(context, cell->benchmark, cell->target, cell->source);
    const double share = p2pb_thresholds.staged_share;
    const bool both_ways = back < share * judged->reference;
    return p2pb_weigh_speed(context, facts, judged->reference,
                            (p2pb_limits){share, both_ways ? share : 0});
}

static p2pb_alarm weigh_estimate(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                                 p2pb_judged_cell *judged)
{
    const p2pb_benchmark *benchmark = facts->cell->benchmark;
    const p2pb_estimate *estimate = &facts->estimate;
    if (!facts->timed || estimate->value <= 0)
        return P2PB_ALARM_UNJUDGED;
    const bool is_time = benchmark->unit == P2PB_UNIT_NS;
    judged->reference = estimate->value;

    const bool nvlink = p2pb_cell_class_path(facts->cell_class) == P2PB_CLASS_NVLINK &&
                        !context->run->tool.hidden_slow_mode[0];
    return p2pb_weigh_speed(context, facts, is_time ? estimate->high : estimate->low,
                            !facts->decisive || facts->misplaced ? p2pb_thresholds.estimate.other
                            : nvlink ? p2pb_thresholds.estimate.plain_on_nvlink
                                     : p2pb_thresholds.estimate.plain);
}

/* A guest's estimate is wide, for the links above its GPU are hidden. Its own link is not. */
static p2pb_alarm weigh_loaded_link(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                                    p2pb_judged_cell *judged)
{
    const p2pb_cell *cell = facts->cell;
    if (!context->is_virtual || !facts->timed || !p2pb_is_plain_copy(cell->benchmark) ||
        facts->ends != P2PB_ENDS_GPU_AND_HOST || facts->media != P2PB_BY_PCIE)
        return P2PB_ALARM_UNJUDGED;
    const int gpu = p2pb_is_gpu(context->run, cell->source) ? cell->source : cell->target;
    judged->reference = p2pb_pcie_gbps(context->run->devices[gpu].health.pcie_loaded);
    return p2pb_weigh_speed(context, facts, judged->reference, p2pb_thresholds.estimate.guest_link);
}

static p2pb_alarm weigh_given(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                              p2pb_judged_cell *judged)
{
    judged->reference = facts->given;
    return p2pb_weigh_speed(context, facts, facts->given,
                            facts->cell->benchmark->unit == P2PB_UNIT_NS
                                ? p2pb_thresholds.estimate.given_time
                                : p2pb_thresholds.estimate.given_rate);
}

/* What the flows of a concurrent cell gave alone. */
typedef struct {
    double gbps;  /* 0 if none was measured */
    bool by_pcie; /* some may have crossed PCIe, whose links they share */
} pace;

/* Flows that run together end together, so the slowest pair sets the pace: of one GPU's pairs, or
 * of those of P2PB_ALL. */
static pace pace_of_peers(const p2pb_rule_context *context, const p2pb_benchmark *lone, int gpu)
{
    const p2pb_run *run = context->run;
    pace slowest = {0};
    for (int source = 0; source < run->gpu_count; source++) {
        for (int target = 0; target < run->gpu_count; target++) {
            const double gbps = *p2pb_pair_figure(context, lone, source, target);
            if (source == target || gbps == 0)
                continue;
            slowest.by_pcie |= p2pb_run_path(run, source, target)->path_class != P2PB_CLASS_NVLINK;
            if ((gpu == P2PB_ALL || gpu == source || gpu == target) &&
                (slowest.gbps == 0 || gbps < slowest.gbps))
                slowest.gbps = gbps;
        }
    }
    return slowest;
}

/* The most flows among which a healthy machine may divide one path's rate. Half of a host's GPUs
 * may sit behind one uplink or socket, and all may share one host link. */
static int most_sharers(const p2pb_rule_context *context, const p2pb_cell *cell, bool by_pcie)
{
    const p2pb_run *run = context->run;
    const p2pb_pattern_traits *pattern = p2pb_pattern_of(cell->benchmark);
    const int own = p2pb_cell_gpu(run, cell);
    int gpus = 0;
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        gpus += context->attempted[gpu] && (own < 0 || p2pb_same_host(run, own, gpu));
    switch (pattern->contention) {
    case P2PB_CONTENTION_REVERSE:
        return 2;
    case P2PB_CONTENTION_HOST:
        return pattern->two_way ? 2 * gpus : gpus;
    case P2PB_CONTENTION_ONE_GPU:
        return by_pcie ? 2 : 1;
    default:
        return by_pcie ? gpus / 2 + 1 : 1;
    }
}

/* The share of the lone rate under which a cell has collapsed; 0 if it cannot be told. */
static double collapse_limit(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                             bool by_own_pairs, double *lone_gbps)
{
    const p2pb_cell *cell = facts->cell;
    const p2pb_benchmark *benchmark = cell->benchmark;
    if (!facts->timed || p2pb_is_staged(benchmark) || !p2pb_cell_proves_pair(cell) ||
        p2pb_pattern_of(benchmark)->contention == P2PB_CONTENTION_NONE)
        return 0;
    const p2pb_benchmark *lone = p2pb_lone_copy_of(benchmark);
    if (!lone)
        return 0;
    const pace alone =
        p2pb_is_sum(benchmark)
            ? pace_of_peers(context, lone,
                            by_own_pairs ? p2pb_cell_gpu(context->run, cell) : P2PB_ALL)
            : (pace){.gbps = *p2pb_pair_figure(context, lone, cell->source, cell->target)};
    *lone_gbps = alone.gbps;
    const double allowance = facts->shrunk ? p2pb_share_after_start_up(alone.gbps, cell->bytes) : 1;
    return allowance * p2pb_thresholds.collapse_share / most_sharers(context, cell, alone.by_pcie);
}

/* The order of a driver's copies can halve one engine's sum. A fault of the switch slows all. */
static bool other_engine_collapses(const p2pb_rule_context *context, const p2pb_cell *cell)
{
    for (const p2pb_cell_facts *other = context->cells; other < context->cells + context->count;
         other++) {
        const p2pb_benchmark *benchmark = other->cell->benchmark;
        double lone_gbps = 0;
        if (other->cell->source == cell->source && other->cell->target == cell->target &&
            p2pb_pattern_of(benchmark) == p2pb_pattern_of(cell->benchmark) &&
            p2pb_engine_of(benchmark)->ordinary != p2pb_engine_of(cell->benchmark)->ordinary) {
            const double limit = collapse_limit(context, other, true, &lone_gbps);
            if (other->cell->value < limit * lone_gbps)
                return true;
        }
    }
    return false;
}

/* NVSwitch is non-blocking, so there a collapse is a fault. Elsewhere it may be the design. There
 * too, another GPU's slow pair can put copy engines out of step, but not kernels. */
static p2pb_alarm weigh_collapse(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                                 p2pb_judged_cell *judged)
{
    const p2pb_benchmark *benchmark = facts->cell->benchmark;
    const bool switched = p2pb_is_sum(benchmark) && facts->path && facts->path->switched;
    const double limit = collapse_limit(
        context, facts, switched && !p2pb_engine_of(benchmark)->ordinary, &judged->reference);
    const p2pb_alarm alarm =
        p2pb_weigh_speed(context, facts, judged->reference, (p2pb_limits){.warn = limit});
    return alarm == P2PB_ALARM_WARN && switched && other_engine_collapses(context, facts->cell)
               ? P2PB_ALARM_FAIL
               : alarm;
}

static p2pb_alarm weigh_drift(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                              p2pb_judged_cell *judged)
{
    (void)context;
    const p2pb_cell *cell = facts->cell;
    if (!facts->timed || cell->benchmark->unit != P2PB_UNIT_GBPS || isnan(cell->soak_drift) ||
        facts->ends == P2PB_ENDS_HOSTS)
        return P2PB_ALARM_UNJUDGED;
    /* A cell keeps the drift but not its ends, so those are put evenly about the median. */
    judged->reference = cell->value / (1 + cell->soak_drift / 2);
    judged->value = judged->reference * (1 + cell->soak_drift);
    return 1 + cell->soak_drift < p2pb_thresholds.soak_drift_share ? P2PB_ALARM_WARN
                                                                   : P2PB_ALARM_NONE;
}

static p2pb_alarm weigh_worst_round(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                                    p2pb_judged_cell *judged)
{
    (void)context;
    const p2pb_cell *cell = facts->cell;
    if (!facts->timed || cell->benchmark->unit != P2PB_UNIT_GBPS || isnan(cell->soak_minimum) ||
        facts->ends == P2PB_ENDS_HOSTS)
        return P2PB_ALARM_UNJUDGED;
    judged->reference = cell->value;
    judged->value = cell->soak_minimum;
    return cell->soak_minimum < p2pb_thresholds.soak_round_share * cell->value ? P2PB_ALARM_WARN
                                                                               : P2PB_ALARM_NONE;
}

static const p2pb_rule rules[] = {
    {.code = P2PB_CODE_SLOWER_THAN_STAGED,
     .weigh = weigh_staged,
     .predicate = "is slower with peer access than without",
     .reference_name = "through the host"},
    {.code = P2PB_CODE_BELOW_ESTIMATE,
     .weigh = weigh_estimate,
     .predicate = "is slower than it should be",
     .reference_name = "estimated"},
    {.code = P2PB_CODE_BELOW_ESTIMATE,
     .weigh = weigh_loaded_link,
     .predicate = "is far slower than its PCIe link",
     .reference_name = "for the link as it read under load"},
    {.code = P2PB_CODE_BELOW_ESTIMATE,
     .weigh = weigh_given,
     .predicate = "is slower than it should be",
     .reference_name = "in the given estimates"},
    {.code = P2PB_CODE_CONCURRENT_COLLAPSE,
     .weigh = weigh_collapse,
     .predicate = "collapses when flows run together",
     .reference_name = "for one flow alone",
     .allows_for_slow_parts = true},
    {.code = P2PB_CODE_UNSTEADY,
     .weigh = weigh_drift,
     .predicate = "got slower during the soak",
     .reference_name = "or so at the start"},
    {.code = P2PB_CODE_UNSTEADY,
     .weigh = weigh_worst_round,
     .predicate = "dipped during the soak",
     .reference_name = "in the median round"},
};

int p2pb_judge_speed(p2pb_rule_context *context)
{
    return p2pb_apply_rules(context, rules, COUNT_OF(rules));
}
