#include "analysis/contrast.h"

#include "analysis/noise.h"
#include "core/base.h"

#include <math.h>
#include <stdlib.h>

/* Isolated copies between GPUs. Two runs with 0.5% noise differ by 0.71%: this is 4.6 such
 * deviations from no change, and 2.7 from a loss of 5%. */
#define STEADY_PERCENT 3.3

/* Below this size the start-up cost of a transfer shows in its rate, and so does its jitter. */
#define SMALL_BYTES (16 << 20)
#define SMALL_PERCENT 20.0

/* A fleet holds a million cells, and a normal deviate passes this once in fifty million. */
#define NOISE_DEVIATIONS 5.5

/* An interval reaches about two standard errors, so this asks for four. */
#define INTERVAL_MULTIPLE 2.0

typedef enum {
    ISOLATED,
    TWO_WAY,
    CONCURRENT,
    THROUGH_HOST,
    ACCESS,
    HANDSHAKE,
    QUEUED,
    HOST_CLOCKED,
} steadiness;

/* By how many percent the better of two healthy runs may exceed the other: between peers, on a
 * host link, within a GPU and between host nodes. The host's memory, caches and clocks are shared
 * with whatever else it runs, and a hypervisor may put two threads on one core or on two dies. */
static const double tolerated_percent[][P2PB_REALM_COUNT] = {
    [ISOLATED] = {STEADY_PERCENT, 6, STEADY_PERCENT, 50},
    [TWO_WAY] = {STEADY_PERCENT, 12, STEADY_PERCENT, 50},
    [CONCURRENT] = {8, 20, 8, 50},
    [THROUGH_HOST] = {25, 25, 25, 50},
    [ACCESS] = {10, 30, 10, 150},
    [HANDSHAKE] = {10, 50, 10, 1400},
    [QUEUED] = {25, 30, 25, 150},
    [HOST_CLOCKED] = {60, 60, 60, 150},
};

static steadiness steadiness_of(const p2pb_benchmark *benchmark)
{
    if (benchmark->engine == P2PB_ENGINE_STAGED)
        return benchmark->unit == P2PB_UNIT_NS ? HOST_CLOCKED : THROUGH_HOST;
    switch (benchmark->pattern) {
    case P2PB_PATTERN_COPY:
        return ISOLATED;
    case P2PB_PATTERN_BIDIR:
        return TWO_WAY;
    case P2PB_PATTERN_LATENCY_PINGPONG:
        return HANDSHAKE;
    case P2PB_PATTERN_LATENCY_COPY:
        return QUEUED;
    case P2PB_PATTERN_LATENCY_ISSUE:
        return HOST_CLOCKED;
    default:
        return p2pb_is_concurrent(benchmark) ? CONCURRENT : ACCESS;
    }
}

double p2pb_least_tolerance(const p2pb_run *run, const p2pb_cell *cell)
{
    double percent = tolerated_percent[steadiness_of(cell->benchmark)][p2pb_cell_realm(run, cell)];
    if (cell->sweep && cell->bytes < SMALL_BYTES)
        percent = fmax(percent, SMALL_PERCENT);
    return log1p(percent / 100);
}

double p2pb_tolerance(double least, double noise)
{
    return fmax(least, NOISE_DEVIATIONS * noise);
}

double p2pb_difference(const p2pb_benchmark *benchmark, double value, double reference)
{
    /* A count of errors has no ratio. Whether it is a fault is for p2pb_validate to say. */
    if (benchmark->unit == P2PB_UNIT_ERRORS || value == reference)
        return 0;
    const double difference = log(value / reference);
    return p2pb_unit_higher_is_better(benchmark->unit) ? difference : -difference;
}

double p2pb_doubt(const p2pb_cell *cell, double other)
{
    const double end = other > cell->value ? cell->high : cell->low;
    return end > 0 && cell->value > 0 ? INTERVAL_MULTIPLE * fabs(log(end / cell->value)) : 0;
}

p2pb_outcome p2pb_contrast_outcome(const p2pb_benchmark *benchmark, const p2pb_contrast *contrast)
{
    if (isnan(contrast->value))
        return P2PB_OUTCOME_MISSING;
    const double difference = p2pb_difference(benchmark, contrast->value, contrast->reference);
    if (fabs(difference) > p2pb_quadrature(contrast->tolerance, contrast->doubt))
        return difference < 0 ? P2PB_OUTCOME_WORSE : P2PB_OUTCOME_BETTER;
    if (fmax(fabs(difference), contrast->doubt) > contrast->tolerance)
        return P2PB_OUTCOME_INCONCLUSIVE;
    return P2PB_OUTCOME_SAME;
}

static p2pb_outcome outcome_of(const p2pb_contrast *contrast)
{
    return p2pb_contrast_outcome(contrast->cell->benchmark, contrast);
}

static double difference_of(const p2pb_contrast *contrast)
{
    return p2pb_difference(contrast->cell->benchmark, contrast->value, contrast->reference);
}

static p2pb_evidence evidence_of(const p2pb_contrast *contrast)
{
    return (p2pb_evidence){.cell = contrast->cell,
                           .value = contrast->value,
                           .reference = contrast->reference,
                           .ratio = isnan(contrast->value) ? 0 : exp(difference_of(contrast))};
}

int p2pb_list_contrasts(const p2pb_run *run, const p2pb_contrast *contrasts, size_t count,
                        p2pb_verdict *verdict, p2pb_error *error)
{
    for (size_t i = 0; i < count; i++) {
        p2pb_judgement *pairs =
            p2pb_grow(verdict->pairs, verdict->pair_count, sizeof *pairs, error);
        if (!pairs)
            return -1;
        verdict->pairs = pairs;
        p2pb_evidence evidence = evidence_of(&contrasts[i]);
        if (isnan(evidence.value))
            evidence.ratio = NAN;
        pairs[verdict->pair_count++] = p2pb_judgement_of(run, &evidence, outcome_of(&contrasts[i]));
    }
    return 0;
}

typedef enum { SILENT, WITNESS, SUSPECT } role;

/* The cells of one benchmark on one kind of path. */
typedef struct {
    int balance;  /* those that lean, less those that do not */
    bool changed; /* one of them is beyond its tolerance */
} siblings;

/* The contrasts of one run on their way to findings. */
typedef struct {
    const p2pb_run *run;
    p2pb_contrast *contrasts;
    size_t count;
    const p2pb_wording *wording;
    p2pb_verdict *verdict;
    bool has_gaps; /* a copy is missing, so concurrent patterns ran without some of their flows */
    p2pb_evidence *evidence;
    p2pb_contrast **sources;             /* of each piece of evidence */
    siblings (*groups)[P2PB_KIND_COUNT]; /* by row of the catalogue */
} inquiry;

static bool is_pending(const p2pb_contrast *contrast)
{
    return isnan(contrast->value) && contrast->cell->status == P2PB_CELL_PENDING;
}

/* Whether a cell has moved more than halfway to the sought outcome. */
static bool leans(const p2pb_contrast *contrast, p2pb_outcome sought)
{
    const double sign = sought == P2PB_OUTCOME_BETTER ? 1 : -1;
    return sign * difference_of(contrast) > contrast->tolerance / 2;
}

static siblings *siblings_of(const inquiry *in, const p2pb_cell *cell)
{
    size_t rows;
    return &in->groups[cell->benchmark - p2pb_benchmarks(&rows)][p2pb_cell_kind(in->run, cell)];
}

/* Returns the largest change among the cells with the sought outcome. */
static double count_siblings(const inquiry *in, p2pb_outcome sought)
{
    for (size_t i = 0; i < in->count; i++)
        *siblings_of(in, in->contrasts[i].cell) = (siblings){0};
    double largest = 0;
    for (size_t i = 0; i < in->count; i++) {
        const p2pb_contrast *contrast = &in->contrasts[i];
        siblings *group = siblings_of(in, contrast->cell);
        group->balance += leans(contrast, sought) ? 1 : -1;
        if (outcome_of(contrast) == sought) {
            group->changed = true;
            largest = fmax(largest, fabs(difference_of(contrast)));
        }
    }
    return largest;
}

/* A change about as large as the tolerance passes it in some cells and not in others, and would
 * look like many faults. So a cell that leans is suspect where most of its siblings lean, and
 * elsewhere clears no part. Nor does one whose tolerance would have hidden the change. */
static role role_of(const inquiry *in, const p2pb_contrast *contrast, p2pb_outcome sought,
                    double largest)
{
    const p2pb_outcome outcome = outcome_of(contrast);
    if (in->has_gaps && sought != P2PB_OUTCOME_MISSING &&
        p2pb_is_concurrent(contrast->cell->benchmark))
        return SILENT;
    if (outcome == sought)
        return is_pending(contrast) ? SILENT : SUSPECT;
    if (sought == P2PB_OUTCOME_MISSING)
        return WITNESS;
    const siblings *group = siblings_of(in, contrast->cell);
    if (leans(contrast, sought))
        return group->changed && group->balance > 0 ? SUSPECT : SILENT;
    return outcome != P2PB_OUTCOME_MISSING && contrast->tolerance < largest ? WITNESS : SILENT;
}

static size_t gather_evidence(const inquiry *in, p2pb_outcome sought)
{
    const double largest = count_siblings(in, sought);
    size_t count = 0;
    for (size_t i = 0; i < in->count; i++) {
        const role part = role_of(in, &in->contrasts[i], sought, largest);
        if (part == SILENT)
            continue;
        in->sources[count] = &in->contrasts[i];
        in->evidence[count] = evidence_of(&in->contrasts[i]);
        in->evidence[count++].suspect = part == SUSPECT;
    }
    return count;
}

static int add_culprit(const inquiry *in, p2pb_outcome outcome, const p2pb_culprit *culprit,
                       p2pb_error *error)
{
    const p2pb_wording *wording = in->wording;
    const bool missing = outcome == P2PB_OUTCOME_MISSING;
    const bool worse = outcome == P2PB_OUTCOME_WORSE;
    char predicate[96];
    if (missing)
        TEXT_SET(predicate, "lacks figures that were measured %s", wording->than);
    else
        TEXT_SET(predicate, "is %s than %s", worse ? "slower" : "faster", wording->than);
    const p2pb_code code = missing ? P2PB_CODE_MISSING
                           : worse ? wording->slower[culprit->kind]
                                   : P2PB_CODE_IMPROVEMENT;
    p2pb_finding *finding = p2pb_verdict_add_culprit(in->verdict, code, in->run, culprit, predicate,
                                                     missing ? NULL : wording->reference, error);
    if (!finding)
        return -1;

    if (worse)
        finding->severity = P2PB_SEVERITY_FAIL;
    return 0;
}

static int blame_outcome(const inquiry *in, p2pb_outcome outcome, p2pb_error *error)
{
    const size_t count = gather_evidence(in, outcome);
    p2pb_culprits culprits;
    if (p2pb_blame(in->run, in->evidence, count, &culprits, error) != 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (in->evidence[i].suspect)
            in->sources[i]->finding = in->verdict->finding_count + (size_t)in->evidence[i].culprit;
    int result = 0;
    for (size_t i = 0; i < culprits.count && result == 0; i++)
        result = add_culprit(in, outcome, &culprits.items[i], error);
    free(culprits.items);
    return result;
}

/* Cells that an interrupted run never reached, and cells too scattered to judge, blame no part. */
static int note_undecided(const inquiry *in, p2pb_error *error)
{
    size_t pending = 0;
    size_t inconclusive = 0;
    const p2pb_contrast *slower = NULL;
    for (size_t i = 0; i < in->count; i++) {
        const p2pb_contrast *contrast = &in->contrasts[i];
        pending += is_pending(contrast);
        if (outcome_of(contrast) != P2PB_OUTCOME_INCONCLUSIVE)
            continue;
        inconclusive++;
        if (difference_of(contrast) <
            fmin(-2 * contrast->tolerance, slower ? difference_of(slower) : 0))
            slower = contrast;
    }
    if (inconclusive)
        p2pb_verdict_add_untested(in->verdict, "%zu of %zu cells are inconclusive", inconclusive,
                                  in->count);
    if (pending && !p2pb_verdict_add(in->verdict, P2PB_CODE_MISSING, error,
                                     "the run ended before %zu cells that were measured %s",
                                     pending, in->wording->than))
        return -1;
    if (!slower)
        return 0;
    const p2pb_cell *cell = slower->cell;
    p2pb_finding *finding = p2pb_verdict_add(
        in->verdict, P2PB_CODE_INCONCLUSIVE, error,
        "%s %s->%s looks %.0f%% slower than %s, but its samples are too scattered to be sure",
        cell->benchmark->name, p2pb_run_label(in->run, cell->source),
        p2pb_run_label(in->run, cell->target), -100 * expm1(difference_of(slower)),
        in->wording->than);
    if (!finding || p2pb_finding_add_device(finding, in->run, cell->source, error) != 0)
        return -1;
    return p2pb_finding_add_device(finding, in->run, cell->target, error);
}

int p2pb_judge_contrasts(const p2pb_run *run, p2pb_contrast *contrasts, size_t count,
                         const p2pb_wording *wording, p2pb_verdict *verdict, p2pb_error *error)
{
    bool has_gaps = false;
    for (size_t i = 0; i < count; i++) {
        contrasts[i].finding = SIZE_MAX;
        has_gaps |=
            isnan(contrasts[i].value) && contrasts[i].cell->benchmark->pattern == P2PB_PATTERN_COPY;
    }
    size_t rows;
    p2pb_benchmarks(&rows);
    const inquiry in = {.run = run,
                        .contrasts = contrasts,
                        .count = count,
                        .wording = wording,
                        .verdict = verdict,
                        .has_gaps = has_gaps,
                        .evidence = p2pb_allocate(count, sizeof(p2pb_evidence), error),
                        .sources = p2pb_allocate(count, sizeof(p2pb_contrast *), error),
                        .groups = p2pb_allocate(rows, sizeof *in.groups, error)};
    const bool failed = !in.evidence || !in.sources || !in.groups ||
                        blame_outcome(&in, P2PB_OUTCOME_MISSING, error) != 0 ||
                        blame_outcome(&in, P2PB_OUTCOME_WORSE, error) != 0 ||
                        (wording->praises && blame_outcome(&in, P2PB_OUTCOME_BETTER, error) != 0) ||
                        note_undecided(&in, error) != 0;
    free(in.groups);
    free(in.sources);
    free(in.evidence);
    return failed ? -1 : 0;
}
