/* Judging each cell against the cells that should equal it. */
#include "analysis/inspection.h"

#include "core/base.h"
#include "topology/models.h"

#include <math.h>
#include <stdlib.h>

/* A lone copy-engine copy, which is the only cell steady enough to fail a node. */
static const p2pb_tolerance between_gpus[P2PB_CLASS_COUNT] = {
    [P2PB_CLASS_UNKNOWN] = {0.85, 0},   [P2PB_CLASS_LOCAL] = {0.94, 0.92},
    [P2PB_CLASS_NVLINK] = {0.95, 0.93}, [P2PB_CLASS_C2C] = {0.92, 0.85},
    [P2PB_CLASS_PIX] = {0.94, 0.92},    [P2PB_CLASS_PXB] = {0.94, 0.92},
    [P2PB_CLASS_PHB] = {0.92, 0.85},    [P2PB_CLASS_NODE] = {0.92, 0.85},
    [P2PB_CLASS_SYS] = {0.88, 0.75},
};
static const p2pb_tolerance OWN_HOST = {0.92, 0.85};
static const p2pb_tolerance OTHER_HOST = {0.70, 0}; /* across sockets, or nobody knows */

/* All else only warns. Each share lies under the spread seen in logs of healthy machines. */
static const double OTHER_ENGINE = 0.85;
static const double BOTH_WAYS = 0.75;
static const double LATENCY_OR_ATOMIC = 0.5;
static const double THROUGH_HOST = 0.5; /* other cells of a host link, and those between hosts */
static const double ONLY_STAGED = 0.75; /* a staged copy where the pair has nothing better */
static const double ERRATIC = 0.33;     /* other staged copies; all GPUs on the host at once */
static const double QUEUED_COPY = 0.1;

static const double BEYOND_PCIE_GBPS = 70; /* unknown paths that are mostly faster are one fabric */
static const double CUT_OFF = 0.65;        /* of the median path, for a GPU's best one */
static const double ABOVE_RANGE = 1.1;     /* of the high end of the estimate */
enum { BEST_FRACTION = 8 };                /* the best siblings are the best eighth */

/* A guest's PCIe tree is made up, and an unbound buffer may be on any host node. */
static p2pb_class trusted_class(const p2pb_inspection *inspection, const p2pb_subject *subject)
{
    const bool made_up = inspection->is_virtual && subject->media == P2PB_BY_PCIE;
    const bool misplaced = inspection->unbound && subject->realm == P2PB_REALM_HOST_LINK;
    return made_up || misplaced ? P2PB_CLASS_UNKNOWN : p2pb_kind_class(subject->kind);
}

static double warning_share(const p2pb_subject *subject, p2pb_class path_class)
{
    const p2pb_benchmark *benchmark = subject->cell->benchmark;
    const bool staged = benchmark->engine == P2PB_ENGINE_STAGED;
    if (benchmark->pattern == P2PB_PATTERN_LATENCY_ISSUE ||
        (staged && benchmark->pattern != P2PB_PATTERN_COPY))
        return 0;
    if (staged)
        return path_class != P2PB_CLASS_UNKNOWN && subject->path->peer_supported == P2PB_NO
                   ? ONLY_STAGED
                   : ERRATIC;
    if (benchmark->pattern == P2PB_PATTERN_LATENCY_COPY)
        return QUEUED_COPY;
    if (subject->realm == P2PB_REALM_HOSTS)
        return benchmark->unit == P2PB_UNIT_GBPS ? THROUGH_HOST : 0;
    if (benchmark->unit != P2PB_UNIT_GBPS)
        return LATENCY_OR_ATOMIC;
    if (subject->realm == P2PB_REALM_HOST_LINK)
        return p2pb_is_concurrent(benchmark) ? ERRATIC : THROUGH_HOST;
    if (p2pb_is_concurrent(benchmark)) /* without a switch, a sum depends on the GPU's place */
        return subject->media == P2PB_BY_NVLINK ? BOTH_WAYS : 0;
    return benchmark->pattern == P2PB_PATTERN_BIDIR ? BOTH_WAYS : OTHER_ENGINE;
}

static p2pb_tolerance tolerance_of(const p2pb_inspection *inspection, const p2pb_subject *subject,
                                   p2pb_class path_class)
{
    if (!p2pb_is_plain_copy(subject->cell->benchmark))
        return (p2pb_tolerance){.warn = warning_share(subject, path_class)};
    if (subject->realm == P2PB_REALM_HOST_LINK)
        return path_class == P2PB_CLASS_UNKNOWN || path_class == P2PB_CLASS_SYS ? OTHER_HOST
                                                                                : OWN_HOST;
    /* A log does not tell whether two cards have the same memory. */
    if (subject->realm == P2PB_REALM_LOCAL && inspection->run->origin == P2PB_IMPORTED)
        return between_gpus[P2PB_CLASS_UNKNOWN];
    return between_gpus[path_class];
}

/* Whether a GPU's fastest path, out or in, is far under the median path. */
static bool is_cut_off(const p2pb_inspection *inspection, const p2pb_subject *subject)
{
    const p2pb_cell *cell = subject->cell;
    const double limit = CUT_OFF * subject->siblings_median;
    if (cell->benchmark->unit != P2PB_UNIT_GBPS || cell->value >= limit)
        return false;
    double best_out = 0;
    double best_in = 0;
    for (int gpu = 0; gpu < inspection->run->gpu_count; gpu++) {
        if (gpu != cell->source)
            best_out = fmax(best_out, *p2pb_figure(inspection, cell->benchmark, cell->source, gpu));
        if (gpu != cell->target)
            best_in = fmax(best_in, *p2pb_figure(inspection, cell->benchmark, gpu, cell->target));
    }
    return fmin(best_out, best_in) < limit;
}

/* Paths of unknown class may mix NVLink and PCIe, so a pair's only sure sibling is its reverse. */
static double reference_without_class(const p2pb_inspection *inspection,
                                      const p2pb_subject *subject)
{
    const p2pb_cell *cell = subject->cell;
    const bool one_fabric =
        cell->benchmark->unit == P2PB_UNIT_GBPS && subject->siblings_median > BEYOND_PCIE_GBPS;
    if (one_fabric || is_cut_off(inspection, subject))
        return subject->siblings_median;
    return *p2pb_figure(inspection, cell->benchmark, cell->target, cell->source);
}

/* A few cells that beat the healthy range do not condemn the rest. */
static double best_of_siblings(const p2pb_subject *subject)
{
    if (subject->cell->benchmark->unit != P2PB_UNIT_GBPS || subject->estimate.high <= 0)
        return subject->siblings_best;
    return subject->siblings_best > subject->estimate.high * ABOVE_RANGE ? subject->siblings_median
                                                                         : subject->siblings_best;
}

static p2pb_alarm weigh_siblings(p2pb_trial *trial)
{
    const p2pb_inspection *inspection = trial->inspection;
    const p2pb_subject *subject = trial->subject;
    if (!subject->timed)
        return P2PB_ALARM_UNJUDGED;
    const p2pb_class path_class = trusted_class(inspection, subject);
    const bool pair =
        subject->realm == P2PB_REALM_PEERS && !p2pb_is_concurrent(subject->cell->benchmark);
    trial->reference = pair && path_class == P2PB_CLASS_UNKNOWN
                           ? reference_without_class(inspection, subject)
                           : best_of_siblings(subject);
    return p2pb_weigh_speed(inspection, subject, trial->reference,
                            tolerance_of(inspection, subject, path_class));
}

/* What siblings have in common, packed for sorting. */
typedef struct {
    uint64_t family;
    double merit; /* higher is better */
    p2pb_subject *subject;
} member;

static uint64_t pack(uint64_t family, int bits, double field)
{
    return family << bits | (uint64_t)fmin(fmax(field, 0), (double)((1U << bits) - 1));
}

/* Which way a cell goes, where that matters: to or from the host, or between two sockets. */
static bool is_uphill(const p2pb_run *run, const p2pb_subject *subject)
{
    const p2pb_cell *cell = subject->cell;
    if (subject->realm == P2PB_REALM_HOST_LINK)
        return cell->source < cell->target;
    return p2pb_kind_class(subject->kind) == P2PB_CLASS_SYS &&
           !p2pb_is_concurrent(cell->benchmark) &&
           run->devices[cell->source].wiring.numa_node <
               run->devices[cell->target].wiring.numa_node;
}

static uint64_t family_of(const p2pb_inspection *inspection, const p2pb_subject *subject,
                          const int *models)
{
    const p2pb_cell *cell = subject->cell;
    uint64_t family = (uint64_t)(cell->benchmark - inspection->catalogue);
    family = pack(family, 8, subject->kind);
    family = pack(family, 8, cell->source == P2PB_ALL ? 0 : models[cell->source]);
    family = pack(family, 8, cell->target == P2PB_ALL ? 0 : models[cell->target]);
    family = pack(family, 1, is_uphill(inspection->run, subject));
    family = pack(family, 6, cell->bytes ? ilogb((double)cell->bytes) : 0);
    /* Slots of different widths differ by design, and their estimates say so. */
    family = pack(family, 12, subject->path ? subject->path->peak_gbps : 0);
    return pack(family, 12, subject->given ? 0 : subject->estimate.value);
}

static int by_family_and_merit(const void *left, const void *right)
{
    const member *a = left;
    const member *b = right;
    if (a->family != b->family)
        return a->family < b->family ? -1 : 1;
    return (a->merit > b->merit) - (a->merit < b->merit);
}

/* Numbers each GPU by the first of its model. Host nodes are all alike. */
static void number_models(const p2pb_run *run, int *models)
{
    for (int gpu = 0; gpu < run->gpu_count; gpu++) {
        int first = 0;
        while (first < gpu && !p2pb_same_model(&run->devices[first], &run->devices[gpu]))
            first++;
        models[gpu] = run->devices[gpu].name[0] ? first : 0;
    }
}

/* The reference is not the median, because one bad GPU of three spoils most of the cells. */
static int find_siblings(p2pb_inspection *inspection)
{
    member *members = p2pb_allocate(inspection->count, sizeof *members, inspection->error);
    if (!members)
        return -1;
    int models[P2PB_MAX_DEVICES] = {0};
    number_models(inspection->run, models);
    size_t count = 0;
    for (size_t i = 0; i < inspection->count; i++) {
        p2pb_subject *subject = &inspection->subjects[i];
        const p2pb_cell *cell = subject->cell;
        if (subject->timed)
            members[count++] = (member){
                family_of(inspection, subject, models),
                p2pb_unit_higher_is_better(cell->benchmark->unit) ? cell->value : -cell->value,
                subject};
    }
    qsort(members, count, sizeof *members, by_family_and_merit);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && members[end].family == members[first].family)
            end++;
        const size_t size = end - first;
        for (size_t i = first; size > 1 && i < end; i++) {
            members[i].subject->siblings_best = fabs(members[end - 1 - size / BEST_FRACTION].merit);
            members[i].subject->siblings_median = fabs(members[first + size / 2].merit);
        }
    }
    free(members);
    return 0;
}

int p2pb_check_siblings(p2pb_inspection *inspection)
{
    static const p2pb_check check = {.code = P2PB_CODE_SLOW_PAIR,
                                     .weigh = weigh_siblings,
                                     .predicate = "is slower than its siblings",
                                     .reference_name = "on like paths"};
    return find_siblings(inspection) == 0 ? p2pb_run_checks(inspection, &check, 1) : -1;
}
