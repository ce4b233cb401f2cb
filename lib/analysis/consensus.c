#include "analysis/consensus.h"

#include "analysis/noise.h"
#include "core/base.h"
#include "core/statistics.h"

#include <math.h>
#include <stdlib.h>

/* From this many runs, a cell's own noise is known to within about a fifth. */
enum { MANY_RUNS = 32 };

static int by_siblings(const void *left, const void *right)
{
    const p2pb_column *a = *(const p2pb_column *const *)left;
    const p2pb_column *b = *(const p2pb_column *const *)right;
    if (a->benchmark != b->benchmark)
        return ORDER(a->benchmark, b->benchmark);
    return a->kind != b->kind ? a->kind - b->kind : ORDER(a->bytes, b->bytes);
}

static void pool_siblings(const p2pb_layout *layout, const p2pb_column *const *siblings,
                          size_t count, p2pb_consensus *columns, double *scratch)
{
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        const p2pb_consensus *column = &columns[siblings[i] - layout->columns];
        if (column->runs)
            scratch[known++] = column->noise;
    }
    const double pooled = known ? p2pb_median(scratch, known) : 0;
    for (size_t i = 0; i < count; i++) {
        p2pb_consensus *column = &columns[siblings[i] - layout->columns];
        column->noise = column->runs >= MANY_RUNS ? fmax(column->noise, pooled) : pooled;
    }
}

int p2pb_pool_noise(const p2pb_layout *layout, p2pb_consensus *columns, p2pb_error *error)
{
    const p2pb_column **sorted = p2pb_allocate(layout->count, sizeof(p2pb_column *), error);
    double *scratch = p2pb_allocate(layout->count, sizeof *scratch, error);
    const bool failed = !sorted || !scratch;
    if (!failed) {
        for (size_t i = 0; i < layout->count; i++)
            sorted[i] = &layout->columns[i];
        qsort(sorted, layout->count, sizeof(p2pb_column *), by_siblings);
        for (size_t first = 0, end = 1; first < layout->count; first = end++) {
            while (end < layout->count && by_siblings(&sorted[first], &sorted[end]) == 0)
                end++;
            pool_siblings(layout, sorted + first, end - first, columns, scratch);
        }
    }
    free(scratch);
    free(sorted);
    return failed ? -1 : 0;
}

static p2pb_consensus agree_on(p2pb_digest *const *digests, size_t count, const p2pb_layout *layout,
                               size_t column)
{
    double values[P2PB_NOISE_SAMPLE];
    const size_t asked = count < P2PB_NOISE_SAMPLE ? count : P2PB_NOISE_SAMPLE;
    size_t runs = 0;
    for (size_t i = 0; i < asked; i++) {
        values[runs] = p2pb_digest_value(digests[i * count / asked], layout, column);
        if (!isnan(values[runs]))
            runs++;
    }
    if (runs == 0)
        return (p2pb_consensus){.median = NAN};
    const double median = p2pb_median(values, runs);
    const bool higher = p2pb_unit_higher_is_better(layout->columns[column].benchmark->unit);
    p2pb_consensus found = {.median = runs == 2 ? values[higher] : median, .runs = runs};
    found.noise = p2pb_noise_among(values, runs);
    found.common = 2 * runs > asked;
    return found;
}

p2pb_consensus *p2pb_find_consensus(p2pb_digest *const *digests, size_t count,
                                    const p2pb_layout *layout, p2pb_error *error)
{
    p2pb_consensus *columns = p2pb_allocate(layout->count, sizeof *columns, error);
    for (size_t i = 0; columns && i < layout->count; i++)
        columns[i] = agree_on(digests, count, layout, i);
    if (columns && p2pb_pool_noise(layout, columns, error) != 0) {
        free(columns);
        return NULL;
    }
    return columns;
}
