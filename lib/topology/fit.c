/* Start-up cost and asymptotic rate from a sweep of sizes. */
#include <p2pbench/topology.h>

#include "core/base.h"
#include "core/statistics.h"
#include <stdlib.h>
#include <string.h>

enum { FEWEST_SIZES = 3 }; /* two would fit any line */

typedef struct {
    const p2pb_benchmark *benchmark;
    char path_class[sizeof(((p2pb_size_fit *)0)->path_class)];
    uint64_t bytes;
    double gbps;
} point;

static int compare_sweeps(const point *first, const point *second)
{
    if (first->benchmark != second->benchmark)
        return first->benchmark < second->benchmark ? -1 : 1;
    return strcmp(first->path_class, second->path_class);
}

static int compare_points(const void *left, const void *right)
{
    const point *first = left;
    const point *second = right;
    int order = compare_sweeps(first, second);
    return order ? order : (first->bytes > second->bytes) - (first->bytes < second->bytes);
}

/* A sum has no time per transfer, so only flows between two devices count. */
static size_t gather_points(const p2pb_run *run, point *points)
{
    size_t count = 0;
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
        if (cell->status != P2PB_CELL_OK || cell->benchmark->unit != P2PB_UNIT_GBPS ||
            cell->bytes == 0 || !(cell->value > 0) || cell->source < 0 || cell->target < 0)
            continue;
        point *next = &points[count++];
        char name[sizeof(next->path_class)];
        bool to_host = (cell->source < run->gpu_count) != (cell->target < run->gpu_count);
        *next = (point){.benchmark = cell->benchmark, .bytes = cell->bytes, .gbps = cell->value};
        TEXT_SET(next->path_class, "%s%s", to_host ? "host " : "",
                 p2pb_path_class_name(p2pb_cell_path(run, cell), name, sizeof(name)));
    }
    return count;
}

/* Least squares on relative error, or the largest size alone would decide: with t the time of a
 * transfer, it solves startup / t + ns_per_byte * bytes / t = 1. Each size counts once, by the
 * median of its pairs, so one sick pair does not bend the line. */
static bool fit_sweep(const point *points, size_t count, double *scratch, p2pb_size_fit *fit)
{
    double frequencies = 0, rates = 0, frequency_squares = 0, rate_squares = 0, products = 0;
    *fit = (p2pb_size_fit){.benchmark = points->benchmark};
    for (size_t next = 0; next < count; fit->points++) {
        uint64_t bytes = points[next].bytes;
        size_t pairs = 0;
        while (next < count && points[next].bytes == bytes)
            scratch[pairs++] = points[next++].gbps;
        double rate = p2pb_median(scratch, pairs);
        double frequency = rate / (double)bytes;
        frequencies += frequency;
        rates += rate;
        frequency_squares += frequency * frequency;
        rate_squares += rate * rate;
        products += frequency * rate;
    }
    double determinant = frequency_squares * rate_squares - products * products;
    if (fit->points < FEWEST_SIZES || !(determinant > 0))
        return false;
    double startup_ns = (frequencies * rate_squares - rates * products) / determinant;
    double ns_per_byte = (rates * frequency_squares - frequencies * products) / determinant;
    if (startup_ns < 0) { /* small sizes were the faster, as from a cache */
        startup_ns = 0;
        ns_per_byte = rates / rate_squares;
    }
    if (!(ns_per_byte > 0)) /* every size was too small to show the rate */
        return false;
    TEXT_SET(fit->path_class, "%s", points->path_class);
    fit->startup_ns = startup_ns;
    fit->asymptote_gbps = 1 / ns_per_byte;
    fit->half_bandwidth_bytes = startup_ns / ns_per_byte;
    return true;
}

int p2pb_fit_sizes(const p2pb_run *run, p2pb_size_fit **fits, size_t *count, p2pb_error *error)
{
    point *points = p2pb_allocate(run->cell_count, sizeof(*points), error);
    double *scratch = p2pb_allocate(run->cell_count, sizeof(*scratch), error);
    p2pb_size_fit *found = p2pb_allocate(run->cell_count / FEWEST_SIZES + 1, sizeof(*found), error);
    int status = points && scratch && found ? 0 : -1;
    if (status == 0) {
        size_t point_count = gather_points(run, points);
        qsort(points, point_count, sizeof(*points), compare_points);
        *count = 0;
        for (size_t start = 0, end = 0; start < point_count; start = end) {
            while (end < point_count && compare_sweeps(&points[start], &points[end]) == 0)
                end++;
            if (fit_sweep(&points[start], end - start, scratch, &found[*count]))
                ++*count;
        }
        *fits = found;
    } else {
        free(found);
    }
    free(scratch);
    free(points);
    return status;
}
