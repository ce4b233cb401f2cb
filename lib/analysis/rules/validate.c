/* Judging one run on its own. */
#include "analysis/rules/rules.h"

#include "core/base.h"
#include "record/settings.h"
#include "topology/models.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static unsigned media_of(const p2pb_cell_facts *facts)
{
    const p2pb_benchmark *benchmark = facts->cell->benchmark;
    const p2pb_class path_class = p2pb_cell_class_path(facts->cell_class);
    const bool peers = facts->ends == P2PB_ENDS_PEERS;
    if (facts->ends == P2PB_ENDS_LOCAL || facts->ends == P2PB_ENDS_HOSTS)
        return P2PB_BY_MEMORY;
    if (p2pb_is_staged(benchmark))
        return P2PB_BY_PCIE;
    if (peers && (path_class == P2PB_CLASS_UNKNOWN ||
                  (p2pb_is_concurrent(benchmark) && path_class == P2PB_CLASS_NVLINK &&
                   !facts->path->switched)))
        return P2PB_BY_NVLINK | P2PB_BY_PCIE;
    return path_class == P2PB_CLASS_NVLINK || path_class == P2PB_CLASS_C2C ? P2PB_BY_NVLINK
                                                                           : P2PB_BY_PCIE;
}

/* A log's staged figures are few samples on paths that nobody has seen. */
static bool is_only_copy(const p2pb_run *run, const p2pb_cell_facts *facts)
{
    const p2pb_benchmark *benchmark = facts->cell->benchmark;
    return run->origin != P2PB_IMPORTED && p2pb_is_staged(benchmark) &&
           p2pb_pattern_of(benchmark)->lone_copy && facts->path->peer_supported == P2PB_NO;
}

static void add_facts(p2pb_rule_context *context, const p2pb_cell *cell)
{
    const p2pb_run *run = context->run;
    p2pb_cell_facts *facts = &context->cells[context->count++];
    facts->cell = cell;
    if (!p2pb_cell_was_tried(cell))
        return;
    facts->path = p2pb_cell_path(run, cell);
    facts->cell_class = p2pb_cell_class(run, cell);
    facts->ends = p2pb_cell_ends(run, cell);
    facts->media = media_of(facts);
    facts->misplaced = context->unbound && facts->ends == P2PB_ENDS_GPU_AND_HOST;
    p2pb_mark_ends(cell, context->attempted);
    if (cell->status != P2PB_CELL_OK || cell->benchmark->unit == P2PB_UNIT_ERRORS)
        return;
    facts->estimate = p2pb_estimate_cell(run, cell);
    facts->timed = !cell->sweep;
    facts->decisive = p2pb_is_plain_copy(cell->benchmark) || is_only_copy(run, facts);
    facts->shrunk = cell->reason == P2PB_REASON_SHRUNK;
    if (facts->timed && cell->source != P2PB_ALL && cell->target != P2PB_ALL)
        *p2pb_pair_figure(context, cell->benchmark, cell->source, cell->target) = cell->value;
}

static bool has_unbound_memory(const p2pb_run *run)
{
    for (int host = run->gpu_count; host < run->device_count; host++) {
        if (strcmp(p2pb_property_text(&run->devices[host].properties, "numa_placement"),
                   "unbound") == 0)
            return true;
    }
    return false;
}

static int prepare(p2pb_rule_context *context)
{
    const p2pb_run *run = context->run;

    context->is_virtual = p2pb_run_is_virtual(run);
    context->unbound = has_unbound_memory(run);
    context->plain_copy = p2pb_benchmark_find("copy.ce.write");
    context->staged_copy = p2pb_benchmark_find("copy.staged.write");

    const size_t pairs = (size_t)run->device_count * (size_t)run->device_count;
    p2pb_error *error = context->error;
    context->cells = p2pb_allocate(run->cell_count, sizeof *context->cells, error);
    context->judged = p2pb_allocate(run->cell_count, sizeof *context->judged, error);
    context->figures = p2pb_allocate(p2pb_benchmark_count() * pairs, sizeof(double), error);
    if (p2pb_checks_begin(context->verdict, run, error) != 0 || !context->cells ||
        !context->judged || !context->figures)
        return -1;
    for (size_t i = 0; i < run->cell_count; i++)
        add_facts(context, &run->cells[i]);
    return 0;
}

/* Estimated against measured, for each cell and each class. */
static int tabulate(p2pb_rule_context *context)
{
    static const p2pb_outcome outcomes[] = {[P2PB_ALARM_UNJUDGED] = P2PB_OUTCOME_INCONCLUSIVE,
                                            [P2PB_ALARM_NONE] = P2PB_OUTCOME_SAME,
                                            [P2PB_ALARM_WARN] = P2PB_OUTCOME_WORSE,
                                            [P2PB_ALARM_FAIL] = P2PB_OUTCOME_WORSE};
    p2pb_verdict *verdict = context->verdict;
    verdict->pairs = p2pb_allocate(context->count, sizeof *verdict->pairs, context->error);
    if (!verdict->pairs)
        return -1;
    for (size_t i = 0; i < context->count; i++) {
        const p2pb_cell_facts *facts = &context->cells[i];
        if (!facts->timed)
            continue;
        const p2pb_cell *cell = facts->cell;
        const double reference = facts->given > 0            ? facts->given
                                 : facts->estimate.value > 0 ? facts->estimate.value
                                                             : NAN;
        const bool beyond_peak =
            facts->estimate.peak > 0 &&
            cell->value > facts->estimate.peak * p2pb_thresholds.estimate.peak_margin;
        const p2pb_judged_cell judged = {.cell = cell,
                                         .value = cell->value,
                                         .reference = reference,
                                         .ratio =
                                             p2pb_ratio(cell->benchmark, cell->value, reference)};
        verdict->pairs[verdict->pair_count++] = p2pb_judgement_of(
            context->run, &judged, beyond_peak ? P2PB_OUTCOME_BETTER : outcomes[facts->alarm]);
    }
    return p2pb_verdict_sum_classes(verdict, context->error);
}

int p2pb_validate(const p2pb_run *run, const p2pb_judge_options *options, p2pb_verdict *verdict,
                  p2pb_error *error)
{
    static int (*const steps[])(p2pb_rule_context *) = {
        prepare,
        p2pb_apply_given_estimates,
        p2pb_judge_failures,
        p2pb_judge_routes,
        p2pb_judge_gpu_count,
        p2pb_judge_health,
        p2pb_judge_rack,
        p2pb_judge_disturbances,
        p2pb_judge_peer_access,
        p2pb_judge_unseen_wiring,
        p2pb_judge_siblings,
        p2pb_judge_speed,
        p2pb_judge_throttling,
        p2pb_check_cells,
        p2pb_judge_coverage,
        p2pb_judge_site_policy,
        p2pb_fit_advice,
        tabulate,
    };
    static const p2pb_judge_options defaults;
    p2pb_rule_context context = {
        .run = run, .options = options ? options : &defaults, .verdict = verdict, .error = error};
    p2pb_verdict_begin(verdict, run);
    int result = p2pb_judge_options_check(options, error);
    for (size_t i = 0; result == 0 && i < COUNT_OF(steps); i++)
        result = steps[i](&context);
    free(context.figures);
    free(context.judged);
    free(context.cells);
    if (result != 0) {
        p2pb_verdict_release(verdict);
        return -1;
    }
    p2pb_verdict_conclude(verdict, options);
    p2pb_describe_untested_checks(&context);
    return 0;
}
