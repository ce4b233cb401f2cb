/* Judging one run on its own. */
#include "analysis/inspection.h"

#include "core/base.h"
#include "topology/models.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static unsigned media_of(const p2pb_subject *subject)
{
    const p2pb_benchmark *benchmark = subject->cell->benchmark;
    const p2pb_class path_class = p2pb_kind_class(subject->kind);
    const bool peers = subject->realm == P2PB_REALM_PEERS;
    if (subject->realm == P2PB_REALM_LOCAL || subject->realm == P2PB_REALM_HOSTS)
        return P2PB_BY_MEMORY;
    if (benchmark->engine == P2PB_ENGINE_STAGED)
        return P2PB_BY_PCIE;
    if (peers && (path_class == P2PB_CLASS_UNKNOWN ||
                  (p2pb_is_concurrent(benchmark) && path_class == P2PB_CLASS_NVLINK &&
                   !subject->path->switched)))
        return P2PB_BY_NVLINK | P2PB_BY_PCIE;
    return path_class == P2PB_CLASS_NVLINK || path_class == P2PB_CLASS_C2C ? P2PB_BY_NVLINK
                                                                           : P2PB_BY_PCIE;
}

static void add_subject(p2pb_inspection *inspection, const p2pb_cell *cell)
{
    const p2pb_run *run = inspection->run;
    p2pb_subject *subject = &inspection->subjects[inspection->count++];
    subject->cell = cell;
    subject->path = p2pb_cell_path(run, cell);
    subject->kind = p2pb_cell_kind(run, cell);
    subject->realm = p2pb_cell_realm(run, cell);
    subject->media = media_of(subject);
    if (cell->source != P2PB_ALL)
        inspection->attempted[cell->source] = true;
    if (cell->target != P2PB_ALL)
        inspection->attempted[cell->target] = true;
    if (cell->status != P2PB_CELL_OK || cell->benchmark->unit == P2PB_UNIT_ERRORS)
        return;
    subject->estimate = p2pb_estimate_cell(run, cell);
    subject->timed = !cell->sweep;
    subject->shrunk = strncmp(cell->note, "shrunk", strlen("shrunk")) == 0;
    if (subject->timed && cell->source != P2PB_ALL && cell->target != P2PB_ALL)
        *p2pb_figure(inspection, cell->benchmark, cell->source, cell->target) = cell->value;
}

static bool has_unbound_memory(const p2pb_run *run)
{
    for (int host = run->gpu_count; host < run->device_count; host++) {
        const char *placement = p2pb_property_get(&run->devices[host].properties, "numa_placement");
        if (placement && strcmp(placement, "unbound") == 0)
            return true;
    }
    return false;
}

static int prepare(p2pb_inspection *inspection)
{
    const p2pb_run *run = inspection->run;
    const char *tool = p2pb_property_get(&run->configuration, "tool");
    inspection->from_sample = tool && strcmp(tool, "p2pBandwidthLatencyTest") == 0;
    inspection->is_virtual = p2pb_run_is_virtual(run);
    inspection->unbound = has_unbound_memory(run);
    inspection->plain_copy = p2pb_benchmark_find("copy.ce.write");
    inspection->staged_copy = p2pb_benchmark_find("copy.staged.write");

    size_t benchmark_count;
    inspection->catalogue = p2pb_benchmarks(&benchmark_count);
    const size_t pairs = (size_t)run->device_count * (size_t)run->device_count;
    p2pb_error *error = inspection->error;
    inspection->subjects = p2pb_allocate(run->cell_count, sizeof *inspection->subjects, error);
    inspection->evidence = p2pb_allocate(run->cell_count, sizeof *inspection->evidence, error);
    inspection->figures = p2pb_allocate(benchmark_count * pairs, sizeof(double), error);
    if (!inspection->subjects || !inspection->evidence || !inspection->figures)
        return -1;
    for (size_t i = 0; i < run->cell_count; i++)
        if (run->cells[i].status != P2PB_CELL_PENDING && run->cells[i].status != P2PB_CELL_SKIPPED)
            add_subject(inspection, &run->cells[i]);
    return 0;
}

/* Estimated against measured, for each cell and each class. */
static int tabulate(p2pb_inspection *inspection)
{
    static const p2pb_outcome outcomes[] = {[P2PB_ALARM_UNJUDGED] = P2PB_OUTCOME_INCONCLUSIVE,
                                            [P2PB_ALARM_NONE] = P2PB_OUTCOME_SAME,
                                            [P2PB_ALARM_WARN] = P2PB_OUTCOME_WORSE,
                                            [P2PB_ALARM_FAIL] = P2PB_OUTCOME_WORSE};
    p2pb_verdict *verdict = inspection->verdict;
    verdict->pairs = p2pb_allocate(inspection->count, sizeof *verdict->pairs, inspection->error);
    if (!verdict->pairs)
        return -1;
    for (size_t i = 0; i < inspection->count; i++) {
        const p2pb_subject *subject = &inspection->subjects[i];
        if (!subject->timed)
            continue;
        const p2pb_cell *cell = subject->cell;
        const double reference = subject->estimate.value > 0 ? subject->estimate.value : NAN;
        const p2pb_evidence evidence = {.cell = cell,
                                        .value = cell->value,
                                        .reference = reference,
                                        .ratio =
                                            p2pb_ratio(cell->benchmark, cell->value, reference)};
        verdict->pairs[verdict->pair_count++] =
            p2pb_judgement_of(inspection->run, &evidence, outcomes[subject->alarm]);
    }
    return p2pb_verdict_sum_classes(verdict, inspection->error);
}

int p2pb_validate(const p2pb_run *run, const p2pb_judge_options *options, p2pb_verdict *verdict,
                  p2pb_error *error)
{
    static int (*const steps[])(p2pb_inspection *) = {
        prepare,
        p2pb_apply_given_estimates,
        p2pb_check_failures,
        p2pb_check_health,
        p2pb_check_siblings,
        p2pb_check_speed,
        p2pb_check_coverage,
        tabulate,
    };
    static const p2pb_judge_options defaults;
    p2pb_inspection inspection = {
        .run = run, .options = options ? options : &defaults, .verdict = verdict, .error = error};
    p2pb_verdict_begin(verdict, run);
    int result = p2pb_judge_options_check(options, error);
    for (size_t i = 0; result == 0 && i < COUNT_OF(steps); i++)
        result = steps[i](&inspection);
    free(inspection.figures);
    free(inspection.evidence);
    free(inspection.subjects);
    if (result == 0)
        p2pb_verdict_conclude(verdict, options);
    else
        p2pb_verdict_release(verdict);
    return result;
}
