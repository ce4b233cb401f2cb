/* Judging each cell against the cells that should equal it. */
#include "analysis/rules/rules.h"

#include "core/base.h"
#include "topology/siblings.h"

#include <math.h>
#include <stdlib.h>

/* A guest's PCIe tree is made up, and an unbound buffer may be on any host node. */
static p2pb_class trusted_class(const p2pb_rule_context *context, const p2pb_cell_facts *facts)
{
    const bool made_up = context->is_virtual && facts->media == P2PB_BY_PCIE;
    return made_up || facts->misplaced ? P2PB_CLASS_UNKNOWN
                                       : p2pb_cell_class_path(facts->cell_class);
}

static double warning_share(const p2pb_cell_facts *facts)
{
    const p2pb_benchmark *benchmark = facts->cell->benchmark;
    const p2pb_pattern_traits *pattern = p2pb_pattern_of(benchmark);
    const p2pb_policy *policy = &p2pb_thresholds;
    const bool staged = p2pb_is_staged(benchmark);
    if (pattern->noise == P2PB_NOISE_HOST_CLOCK || (staged && !pattern->lone_copy))
        return 0;
    if (staged)
        return policy->siblings.erratic;
    if (pattern->noise == P2PB_NOISE_QUEUED)
        return policy->siblings.queued_copy;
    if (facts->ends == P2PB_ENDS_HOSTS)
        return benchmark->unit == P2PB_UNIT_GBPS ? policy->siblings.with_host : 0;
    if (benchmark->unit != P2PB_UNIT_GBPS)
        return policy->siblings.access;
    if (facts->ends == P2PB_ENDS_GPU_AND_HOST)
        return p2pb_is_concurrent(benchmark) ? policy->siblings.erratic
                                             : policy->siblings.with_host;
    if (p2pb_is_concurrent(benchmark)) /* without a switch, a sum depends on the GPU's place */
        return facts->media == P2PB_BY_NVLINK ? policy->siblings.two_way : 0;
    return pattern->two_way ? policy->siblings.two_way : policy->siblings.other_engine;
}

static p2pb_limits limits_of(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                             p2pb_class path_class)
{
    const bool staged = p2pb_is_staged(facts->cell->benchmark);
    if (!facts->decisive || (staged && path_class == P2PB_CLASS_UNKNOWN))
        return (p2pb_limits){.warn = warning_share(facts)};
    if (staged)
        return p2pb_thresholds.siblings.only_staged;
    if (facts->ends == P2PB_ENDS_GPU_AND_HOST)
        return path_class == P2PB_CLASS_UNKNOWN || path_class == P2PB_CLASS_SYS
                   ? p2pb_thresholds.siblings.other_host
                   : p2pb_thresholds.siblings.own_host;
    /* A log does not tell whether two cards have the same memory. */
    if (facts->ends == P2PB_ENDS_LOCAL && context->run->origin == P2PB_IMPORTED)
        return p2pb_thresholds.siblings.between_gpus[P2PB_CLASS_UNKNOWN];
    return p2pb_thresholds.siblings.between_gpus[path_class];
}

/* Whether a GPU's fastest path, out or in, is far under the median path. */
static bool is_cut_off(const p2pb_rule_context *context, const p2pb_cell_facts *facts)
{
    const p2pb_cell *cell = facts->cell;
    const double limit = p2pb_thresholds.siblings.cut_off * facts->siblings_median;
    if (cell->benchmark->unit != P2PB_UNIT_GBPS || cell->value >= limit)
        return false;
    double best_out = 0;
    double best_in = 0;
    for (int gpu = 0; gpu < context->run->gpu_count; gpu++) {
        if (gpu != cell->source)
            best_out =
                fmax(best_out, *p2pb_pair_figure(context, cell->benchmark, cell->source, gpu));
        if (gpu != cell->target)
            best_in = fmax(best_in, *p2pb_pair_figure(context, cell->benchmark, gpu, cell->target));
    }
    return fmin(best_out, best_in) < limit;
}

/* Paths of unknown class may mix NVLink and PCIe, so a pair's only sure sibling is its reverse. */
static double reference_without_class(const p2pb_rule_context *context,
                                      const p2pb_cell_facts *facts)
{
    const p2pb_cell *cell = facts->cell;
    const bool one_fabric = cell->benchmark->unit == P2PB_UNIT_GBPS &&
                            facts->siblings_median > p2pb_thresholds.siblings.one_fabric_gbps;
    if (one_fabric || is_cut_off(context, facts))
        return facts->siblings_median;
    return *p2pb_pair_figure(context, cell->benchmark, cell->target, cell->source);
}

/* Siblings that are above the healthy range are not a fair reference; the median is. */
static double best_of_siblings(const p2pb_cell_facts *facts)
{
    if (facts->cell->benchmark->unit != P2PB_UNIT_GBPS || facts->estimate.high <= 0)
        return facts->siblings_best;
    return facts->siblings_best > facts->estimate.high * p2pb_thresholds.siblings.above_range
               ? facts->siblings_median
               : facts->siblings_best;
}

static p2pb_alarm weigh_siblings(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                                 p2pb_judged_cell *judged)
{
    /* A shrunk cell is held to its estimate, which allows for the cost of starting it. */
    if (!facts->timed || facts->shrunk)
        return P2PB_ALARM_UNJUDGED;
    const p2pb_class path_class = trusted_class(context, facts);
    const bool pair = facts->ends == P2PB_ENDS_PEERS && !p2pb_is_concurrent(facts->cell->benchmark);
    judged->reference = pair && path_class == P2PB_CLASS_UNKNOWN
                            ? reference_without_class(context, facts)
                            : best_of_siblings(facts);
    return p2pb_weigh_speed(context, facts, judged->reference,
                            limits_of(context, facts, path_class));
}

static int find_siblings(p2pb_rule_context *context)
{
    p2pb_cell_groups groups;
    const int result = p2pb_group_siblings(context->run, &groups, context->error);
    for (const p2pb_cell_group *group = groups.items; group != groups.items + groups.count; group++)
        for (size_t i = 0; group->count > 1 && i < group->count; i++) {
            p2pb_cell_facts *facts = &context->cells[group->members[i].index];
            facts->siblings_best = p2pb_siblings_best(group);
            facts->siblings_median = group->members[group->count / 2].value;
        }
    p2pb_groups_release(&groups);
    return result;
}

int p2pb_judge_siblings(p2pb_rule_context *context)
{
    static const p2pb_rule rule = {.code = P2PB_CODE_SLOW_PAIR,
                                   .weigh = weigh_siblings,
                                   .predicate = "is slower than its siblings",
                                   .reference_name = "on like paths"};
    return find_siblings(context) == 0 ? p2pb_apply_rules(context, &rule, 1) : -1;
}
