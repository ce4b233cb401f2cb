/* Faults that siblings and estimates would miss or misname: most paths are slow together, or nobody
 * has seen the wiring, as in another tool's log. */
#include "analysis/logs/logs.h"

#include "core/base.h"
#include "record/cell_gpu.h"
#include "topology/paths.h"

#include <math.h>
#include <string.h>

static const p2pb_limits FAIL_BELOW = {.warn = 1, .fail = 1};

static bool is_lone_copy(const p2pb_cell_facts *facts)
{
    return facts->timed && p2pb_pattern_of(facts->cell->benchmark)->lone_copy;
}

static bool is_direct_between_peers(const p2pb_cell_facts *facts)
{
    return is_lone_copy(facts) && facts->ends == P2PB_ENDS_PEERS &&
           !p2pb_is_staged(facts->cell->benchmark);
}

static double pcie_limit_of(const p2pb_rule_context *context, const p2pb_cell_facts *facts)
{
    return p2pb_pcie_limit_gbps(&context->run->devices[facts->cell->source]);
}

/* The low end of an NVLink cell's range. A table may give the links of an unnamed GPU. */
static double least_over_nvlink(const p2pb_cell_facts *facts)
{
    return facts->path->peak_gbps > 0
               ? facts->estimate.low
               : facts->path->nvlinks * p2pb_thresholds.any_path.slowest_nvlink_gbps;
}

/* Whether the cell's NVLinks should be clearly faster than PCIe. */
static bool tells_nvlink_from_pcie(const p2pb_rule_context *context, const p2pb_cell_facts *facts)
{
    return is_direct_between_peers(facts) && facts->path->path_class == P2PB_CLASS_NVLINK &&
           least_over_nvlink(facts) > pcie_limit_of(context, facts);
}

static p2pb_alarm weigh_nvlink_use(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                                   p2pb_judged_cell *judged)
{
    if (!tells_nvlink_from_pcie(context, facts))
        return P2PB_ALARM_UNJUDGED;
    judged->reference = least_over_nvlink(facts);
    return facts->cell->value > pcie_limit_of(context, facts)
               ? P2PB_ALARM_UNJUDGED
               : p2pb_weigh_speed(context, facts, judged->reference, FAIL_BELOW);
}

/* Marks the GPUs that are slow to the host, unless all are. Their other paths say nothing of
 * NVLink, and later rules name them. */
static void find_slow_gpus(const p2pb_rule_context *context, bool *slow)
{
    const p2pb_run *run = context->run;
    for (const p2pb_cell_facts *facts = context->cells; facts < context->cells + context->count;
         facts++)
        if (is_lone_copy(facts) && facts->ends == P2PB_ENDS_GPU_AND_HOST &&
            facts->cell->value < facts->estimate.low)
            slow[p2pb_cell_gpu(run, facts->cell)] = true;
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        if (context->attempted[gpu] && !slow[gpu])
            return;
    memset(slow, false, P2PB_MAX_DEVICES * sizeof *slow);
}

static bool is_nvlink_unused(const p2pb_rule_context *context)
{
    bool slow_gpus[P2PB_MAX_DEVICES] = {false};
    find_slow_gpus(context, slow_gpus);
    double cells = 0;
    double slow = 0;
    for (const p2pb_cell_facts *facts = context->cells; facts < context->cells + context->count;
         facts++) {
        if (!tells_nvlink_from_pcie(context, facts) || p2pb_cell_has_end(facts->cell, slow_gpus))
            continue;
        cells++;
        slow += facts->cell->value <= pcie_limit_of(context, facts);
    }
    return slow > p2pb_thresholds.any_path.nearly_all * cells;
}

/* Modules of which nobody knows if their links are wired, or that a table shows without any. */
static p2pb_alarm weigh_unlinked_modules(const p2pb_rule_context *context,
                                         const p2pb_cell_facts *facts, p2pb_judged_cell *judged)
{
    const p2pb_run *run = context->run;
    if (!is_direct_between_peers(facts) || facts->path->path_class == P2PB_CLASS_NVLINK)
        return P2PB_ALARM_UNJUDGED;
    const p2pb_device *gpu = &run->devices[facts->cell->source];
    const p2pb_model *model = p2pb_model_of(gpu);
    if (!model || !(p2pb_has_soldered_fabric(gpu) || model->fabric == P2PB_FABRIC_MESH))
        return P2PB_ALARM_UNJUDGED;
    judged->reference = model->nvlinks * p2pb_nvlink_of(gpu)->gbps;
    const bool whole_board =
        p2pb_has_soldered_fabric(gpu) && run->gpu_count >= P2PB_DIRECT_BOARD_GPUS;
    return whole_board ? P2PB_ALARM_FAIL : P2PB_ALARM_WARN;
}

static int judge_nvlink_use(p2pb_rule_context *context)
{
    const p2pb_run *run = context->run;
    p2pb_rule rule = {.code = P2PB_CODE_BELOW_ESTIMATE,
                      .predicate = "runs at PCIe rates, so NVLink is not in use"};
    if (is_nvlink_unused(context)) {
        rule.weigh = weigh_nvlink_use;
        rule.reference_name = "or more over its NVLinks";
    } else if (run->origin == P2PB_IMPORTED && run->gpu_count > 0 &&
               p2pb_fastest_peer_gbps(run) <= p2pb_pcie_limit_gbps(run->devices)) {
        rule.weigh = weigh_unlinked_modules;
        rule.reference_name = "for all of a GPU's NVLinks";
    } else {
        return 0;
    }
    const size_t first = context->verdict->finding_count;
    const int result = p2pb_apply_rules(context, &rule, 1);
    for (size_t i = first; i < context->verdict->finding_count; i++)
        context->verdict->findings[i].advice =
            "Check nvidia-smi nvlink -s and nvidia-smi topo -m, and that Fabric Manager runs. A "
            "virtual machine needs the NVSwitches passed through, or a partition made on the host.";
    return result;
}

static p2pb_alarm weigh_floor(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                              p2pb_judged_cell *judged)
{
    const p2pb_benchmark *benchmark = facts->cell->benchmark;
    if (!facts->timed || (facts->ends != P2PB_ENDS_PEERS && facts->ends != P2PB_ENDS_GPU_AND_HOST))
        return P2PB_ALARM_UNJUDGED;
    if (benchmark->unit == P2PB_UNIT_NS && context->run->origin == P2PB_IMPORTED)
        judged->reference = p2pb_thresholds.any_path.longest_ns;
    else if (!is_lone_copy(facts) || facts->estimate.value > 0)
        return P2PB_ALARM_UNJUDGED;
    else if (facts->ends == P2PB_ENDS_GPU_AND_HOST)
        judged->reference = p2pb_thresholds.any_path.slowest_host_gbps;
    else if (p2pb_is_staged(benchmark) || facts->path->peer_supported == P2PB_NO)
        judged->reference = p2pb_thresholds.any_path.slowest_staged_gbps;
    else
        judged->reference =
            fmax(p2pb_thresholds.any_path.slowest_peer_gbps, least_over_nvlink(facts));
    const p2pb_alarm alarm = p2pb_weigh_speed(context, facts, judged->reference, FAIL_BELOW);
    return alarm == P2PB_ALARM_NONE ? P2PB_ALARM_UNJUDGED : alarm; /* it may still be slow */
}

static bool is_unclassified_copy(const p2pb_cell_facts *facts, const p2pb_benchmark *benchmark)
{
    return facts->cell->benchmark == benchmark && is_direct_between_peers(facts) &&
           facts->path->path_class == P2PB_CLASS_UNKNOWN;
}

/* Bridges join two cards or four, and leave the other pairs on PCIe. Any other pattern of fast
 * pairs is a fabric, which should join every pair. */
static bool shows_a_fabric(const p2pb_rule_context *context, const p2pb_benchmark *benchmark)
{
    for (int gpu = 0; gpu < context->run->gpu_count; gpu++) {
        int joined = 1;
        for (int peer = 0; peer < context->run->gpu_count; peer++) {
            const double gbps = peer == gpu ? 0 : *p2pb_pair_figure(context, benchmark, gpu, peer);
            if (gbps > p2pb_thresholds.any_path.fastest_bridge_gbps)
                return true;
            joined += gbps > p2pb_thresholds.siblings.one_fabric_gbps;
        }
        if (joined > 2 && joined != P2PB_DIRECT_BOARD_GPUS)
            return true;
    }
    return false;
}

/* Where most NVLink cells of unknown class are slow, the best pair becomes their siblings' best. */
static void find_few_good(p2pb_rule_context *context, const p2pb_benchmark *benchmark)
{
    p2pb_cell_facts *const end = context->cells + context->count;
    double best = 0;
    for (const p2pb_cell_facts *facts = context->cells; facts < end; facts++)
        if (is_unclassified_copy(facts, benchmark))
            best = fmax(best, fmin(facts->cell->value,
                                   *p2pb_pair_figure(context, benchmark, facts->cell->target,
                                                     facts->cell->source)));
    const double nvlink_gbps = p2pb_thresholds.siblings.one_fabric_gbps;
    if (best <= nvlink_gbps)
        return;
    const double least = shows_a_fabric(context, benchmark) ? 0 : nvlink_gbps;
    int slow_over_good = 0;
    for (const p2pb_cell_facts *facts = context->cells; facts < end; facts++)
        if (is_unclassified_copy(facts, benchmark) && facts->cell->value > least)
            slow_over_good +=
                facts->cell->value < p2pb_thresholds.any_path.few_good.warn * best ? 1 : -1;
    for (p2pb_cell_facts *facts = context->cells; slow_over_good >= 0 && facts < end; facts++)
        if (is_unclassified_copy(facts, benchmark) && facts->cell->value > least)
            facts->siblings_best = best;
}

static p2pb_alarm weigh_few_good(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                                 p2pb_judged_cell *judged)
{
    judged->reference = facts->siblings_best;
    return p2pb_weigh_speed(context, facts, facts->siblings_best,
                            p2pb_thresholds.any_path.few_good);
}

static int judge_by_few_good(p2pb_rule_context *context)
{
    static const p2pb_rule rule = {.code = P2PB_CODE_SLOW_PAIR,
                                   .weigh = weigh_few_good,
                                   .predicate = "is slower than the few good pairs",
                                   .reference_name = "on the best"};
    find_few_good(context, context->plain_copy);
    find_few_good(context, p2pb_benchmark_find("copy.ce.read"));
    return p2pb_apply_rules(context, &rule, 1);
}

int p2pb_judge_unseen_wiring(p2pb_rule_context *context)
{
    static const p2pb_rule too_slow = {.code = P2PB_CODE_BELOW_ESTIMATE,
                                       .weigh = weigh_floor,
                                       .predicate = "is slower than any healthy path",
                                       .reference_name = "on the slowest"};
    if (judge_nvlink_use(context) != 0 || p2pb_apply_rules(context, &too_slow, 1) != 0 ||
        judge_by_few_good(context) != 0)
        return -1;
    if (context->run->origin != P2PB_IMPORTED)
        return 0;
    return p2pb_explain_log(context) == 0 ? p2pb_liken_figures(context) : -1;
}
