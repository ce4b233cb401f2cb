/* Judging each cell against the staged copy, its estimate, its flows alone and its own soak. */
#include "analysis/inspection.h"

#include "core/base.h"

#include <math.h>

static const double LOSES_TO_STAGED = 0.6;

/* Shares of the low end of the estimate's range, for a lone copy-engine copy and for the rest. */
static const p2pb_tolerance UNDER_NVLINK_RANGE = {1, 0.95};
static const p2pb_tolerance UNDER_RANGE = {1, 0.8};
static const p2pb_tolerance OTHERS_UNDER_RANGE = {0.9, 0};

/* Shares of a figure that the user gave. */
static const p2pb_tolerance GIVEN_RATE = {0.92, 0.85};
static const p2pb_tolerance GIVEN_TIME = {0.67, 0};

static const double COLLAPSED = 0.6;      /* of the least that a fair share could be */
static const double UNSTEADY_ROUND = 0.8; /* of the median */
static const double UNSTEADY_DRIFT = 0.05;

/* Some CPUs carry peer traffic badly in one direction only, which is no more than a warning. */
static p2pb_alarm weigh_staged(p2pb_trial *trial)
{
    const p2pb_inspection *inspection = trial->inspection;
    const p2pb_subject *subject = trial->subject;
    const p2pb_cell *cell = subject->cell;
    if (!subject->timed || cell->benchmark != inspection->plain_copy ||
        subject->realm != P2PB_REALM_PEERS)
        return P2PB_ALARM_UNJUDGED;
    trial->reference =
        *p2pb_figure(inspection, inspection->staged_copy, cell->source, cell->target);
    const double back = *p2pb_figure(inspection, cell->benchmark, cell->target, cell->source);
    const bool both_ways = back < LOSES_TO_STAGED * trial->reference;
    return p2pb_weigh_speed(inspection, subject, trial->reference,
                            (p2pb_tolerance){LOSES_TO_STAGED, both_ways ? LOSES_TO_STAGED : 0});
}

static p2pb_alarm weigh_estimate(p2pb_trial *trial)
{
    const p2pb_inspection *inspection = trial->inspection;
    const p2pb_subject *subject = trial->subject;
    const p2pb_benchmark *benchmark = subject->cell->benchmark;
    const p2pb_estimate *estimate = &subject->estimate;
    if (!subject->timed || estimate->value <= 0)
        return P2PB_ALARM_UNJUDGED;
    const bool is_time = benchmark->unit == P2PB_UNIT_NS;
    trial->reference = estimate->value;
    if (subject->given)
        return p2pb_weigh_speed(inspection, subject, estimate->value,
                                is_time ? GIVEN_TIME : GIVEN_RATE);
    const bool misplaced = inspection->unbound && subject->realm == P2PB_REALM_HOST_LINK;
    /* The sample's --sm_copy is a fifth slower, and leaves no mark in its log. */
    const bool nvlink =
        p2pb_kind_class(subject->kind) == P2PB_CLASS_NVLINK && !inspection->from_sample;
    return p2pb_weigh_speed(inspection, subject, is_time ? estimate->high : estimate->low,
                            !p2pb_is_plain_copy(benchmark) || misplaced ? OTHERS_UNDER_RANGE
                            : nvlink                                    ? UNDER_NVLINK_RANGE
                                                                        : UNDER_RANGE);
}

/* The lone copy by the same engine and operation as `benchmark`. The catalogue lists those first.
 */
static const p2pb_benchmark *lone_form(const p2pb_inspection *inspection,
                                       const p2pb_benchmark *benchmark)
{
    const p2pb_benchmark *row = inspection->catalogue;
    while (row < benchmark &&
           (row->pattern != P2PB_PATTERN_COPY || row->engine != benchmark->engine ||
            row->operation != benchmark->operation))
        row++;
    return row;
}

/* What the flows of a concurrent cell gave alone. */
typedef struct {
    double gbps;  /* 0 if none was measured */
    bool by_pcie; /* some may have crossed PCIe, whose links they share */
} pace;

/* Flows that run together end together, so the slowest pair sets the pace. */
static pace pace_of_peers(const p2pb_inspection *inspection, const p2pb_benchmark *lone)
{
    const p2pb_run *run = inspection->run;
    pace slowest = {0};
    for (int source = 0; source < run->gpu_count; source++) {
        for (int target = 0; target < run->gpu_count; target++) {
            const double gbps = *p2pb_figure(inspection, lone, source, target);
            if (source == target || gbps == 0)
                continue;
            slowest.by_pcie |= p2pb_run_path(run, source, target)->path_class != P2PB_CLASS_NVLINK;
            if (slowest.gbps == 0 || gbps < slowest.gbps)
                slowest.gbps = gbps;
        }
    }
    return slowest;
}

/* The most flows among which a healthy machine may divide one path's rate. Half of the GPUs may
 * sit behind one uplink or socket, and all may share one host link. */
static int most_sharers(const p2pb_inspection *inspection, p2pb_pattern pattern, bool by_pcie)
{
    int gpus = 0;
    for (int gpu = 0; gpu < inspection->run->gpu_count; gpu++)
        gpus += inspection->attempted[gpu];
    switch (pattern) {
    case P2PB_PATTERN_BIDIR:
        return 2;
    case P2PB_PATTERN_ALLHOST:
        return gpus;
    case P2PB_PATTERN_ALLHOST_BIDIR:
        return 2 * gpus;
    case P2PB_PATTERN_FANOUT:
    case P2PB_PATTERN_FANIN:
        return by_pcie ? 2 : 1;
    default:
        return by_pcie ? gpus / 2 + 1 : 1;
    }
}

static p2pb_alarm weigh_collapse(p2pb_trial *trial)
{
    const p2pb_inspection *inspection = trial->inspection;
    const p2pb_cell *cell = trial->subject->cell;
    const p2pb_benchmark *benchmark = cell->benchmark;
    if (!trial->subject->timed || benchmark->engine == P2PB_ENGINE_STAGED ||
        (benchmark->pattern != P2PB_PATTERN_BIDIR && !p2pb_is_concurrent(benchmark)))
        return P2PB_ALARM_UNJUDGED;
    const p2pb_benchmark *lone = lone_form(inspection, benchmark);
    const pace alone =
        cell->source == P2PB_ALL || cell->target == P2PB_ALL
            ? pace_of_peers(inspection, lone)
            : (pace){.gbps = *p2pb_figure(inspection, lone, cell->source, cell->target)};
    trial->reference = alone.gbps;
    const int sharers = most_sharers(inspection, benchmark->pattern, alone.by_pcie);
    return p2pb_weigh_speed(inspection, trial->subject, alone.gbps,
                            (p2pb_tolerance){.warn = COLLAPSED / sharers});
}

static p2pb_alarm weigh_drift(p2pb_trial *trial)
{
    const p2pb_subject *subject = trial->subject;
    const p2pb_cell *cell = subject->cell;
    if (!subject->timed || cell->benchmark->unit != P2PB_UNIT_GBPS || isnan(cell->soak_drift) ||
        subject->realm == P2PB_REALM_HOSTS)
        return P2PB_ALARM_UNJUDGED;
    /* A cell keeps the drift but not its ends, so those are put evenly about the median. */
    trial->reference = cell->value / (1 + cell->soak_drift / 2);
    trial->value = trial->reference * (1 + cell->soak_drift);
    return cell->soak_drift < -UNSTEADY_DRIFT ? P2PB_ALARM_WARN : P2PB_ALARM_NONE;
}

static p2pb_alarm weigh_worst_round(p2pb_trial *trial)
{
    const p2pb_subject *subject = trial->subject;
    const p2pb_cell *cell = subject->cell;
    if (!subject->timed || cell->benchmark->unit != P2PB_UNIT_GBPS || isnan(cell->soak_minimum) ||
        subject->realm == P2PB_REALM_HOSTS)
        return P2PB_ALARM_UNJUDGED;
    trial->reference = cell->value;
    trial->value = cell->soak_minimum;
    return cell->soak_minimum < UNSTEADY_ROUND * cell->value ? P2PB_ALARM_WARN : P2PB_ALARM_NONE;
}

static const p2pb_check checks[] = {
    {.code = P2PB_CODE_SLOWER_THAN_STAGED,
     .weigh = weigh_staged,
     .predicate = "is slower with peer access than without",
     .reference_name = "through the host"},
    {.code = P2PB_CODE_BELOW_ESTIMATE,
     .weigh = weigh_estimate,
     .predicate = "is slower than it should be",
     .reference_name = "estimated"},
    {.code = P2PB_CODE_CONCURRENT_COLLAPSE,
     .weigh = weigh_collapse,
     .predicate = "collapses when flows run together",
     .reference_name = "for one flow alone"},
    {.code = P2PB_CODE_UNSTEADY,
     .weigh = weigh_drift,
     .predicate = "got slower during the soak",
     .reference_name = "or so at the start"},
    {.code = P2PB_CODE_UNSTEADY,
     .weigh = weigh_worst_round,
     .predicate = "dipped during the soak",
     .reference_name = "in the median round"},
};

int p2pb_check_speed(p2pb_inspection *inspection)
{
    return p2pb_run_checks(inspection, checks, COUNT_OF(checks));
}
