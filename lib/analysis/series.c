/* The headline figures of a survey. */
#include "analysis/blame.h"
#include "analysis/noise.h"
#include "analysis/survey.h"
#include "core/base.h"
#include "core/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A level is the median of this many runs at most, and of a third of the history. */
enum { LEVEL_RUNS = 10 };

static bool is_headline(const p2pb_column *column)
{
    const p2pb_benchmark *benchmark = column->benchmark;
    const bool plain = benchmark->engine == P2PB_ENGINE_CE || benchmark->engine == P2PB_ENGINE_CPU;
    return !column->sweep && (benchmark->pattern == P2PB_PATTERN_LATENCY_LOAD ||
                              (plain && (benchmark->pattern == P2PB_PATTERN_COPY ||
                                         benchmark->pattern == P2PB_PATTERN_ALLTOALL)));
}

static p2pb_survey_series *find_series(p2pb_survey *survey, const p2pb_column *column,
                                       p2pb_error *error)
{
    p2pb_survey_series wanted = {.benchmark = column->benchmark};
    p2pb_kind_name(column->kind, wanted.path_class, sizeof wanted.path_class);
    for (size_t i = 0; i < survey->series_count; i++)
        if (survey->series[i].benchmark == wanted.benchmark &&
            strcmp(survey->series[i].path_class, wanted.path_class) == 0)
            return &survey->series[i];

    p2pb_survey_series *series =
        p2pb_grow(survey->series, survey->series_count, sizeof *series, error);
    if (!series)
        return NULL;
    survey->series = series;
    wanted.medians = p2pb_allocate(survey->entry_count, sizeof(double), error);
    wanted.worst = p2pb_allocate(survey->entry_count, sizeof(double), error);
    series[survey->series_count++] = wanted;
    if (!wanted.medians || !wanted.worst)
        return NULL;
    for (size_t i = 0; i < survey->entry_count; i++)
        wanted.medians[i] = wanted.worst[i] = NAN;
    return &series[survey->series_count - 1];
}

typedef struct {
    const p2pb_column *column;
    double value;
} figure;

static int by_series(const figure *a, const figure *b)
{
    return a->column->benchmark != b->column->benchmark
               ? ORDER(a->column->benchmark, b->column->benchmark)
               : a->column->kind - b->column->kind;
}

static int by_series_and_value(const void *left, const void *right)
{
    const figure *a = left;
    const figure *b = right;
    const int order = by_series(a, b);
    return order != 0 ? order : ORDER(a->value, b->value);
}

/* A run of chosen benchmarks may hold no headline; then all that it measured is one. */
static size_t collect_figures(const p2pb_digest *run, figure *figures)
{
    size_t count = 0;
    for (int pass = 0; pass < 2 && count == 0; pass++)
        for (size_t i = 0; i < run->layout->count; i++) {
            const p2pb_column *column = &run->layout->columns[i];
            if (run->values[i] > 0 && (pass ? !column->sweep : is_headline(column)))
                figures[count++] = (figure){column, run->values[i]};
        }
    return count;
}

static int add_run(p2pb_survey *survey, size_t entry, const p2pb_digest *run, p2pb_error *error)
{
    figure *figures = p2pb_allocate(run->layout->count, sizeof *figures, error);
    if (!figures)
        return -1;
    const size_t count = collect_figures(run, figures);
    qsort(figures, count, sizeof *figures, by_series_and_value);
    size_t first = 0;
    for (size_t end = 1; first < count; first = end++) {
        while (end < count && by_series(&figures[first], &figures[end]) == 0)
            end++;
        p2pb_survey_series *series = find_series(survey, figures[first].column, error);
        if (!series)
            break;
        series->medians[entry] =
            (figures[(first + end - 1) / 2].value + figures[(first + end) / 2].value) / 2;
        series->worst[entry] =
            figures[p2pb_unit_higher_is_better(series->benchmark->unit) ? first : end - 1].value;
    }
    free(figures);
    return first < count ? -1 : 0;
}

static void sum_up(const p2pb_survey *survey, p2pb_survey_series *series, double *values)
{
    size_t count = 0;
    for (size_t i = 0; i < survey->entry_count; i++)
        if (!isnan(series->medians[i]))
            values[count++] = series->medians[i];
    if (!survey->over_time) {
        series->noise = p2pb_noise_among(values, count);
        return;
    }
    series->noise = p2pb_noise_along(values, count);
    const size_t runs = count / 3 > LEVEL_RUNS ? LEVEL_RUNS : count < 3 ? 1 : count / 3;
    series->change = p2pb_median(values + count - runs, runs) / p2pb_median(values, runs) - 1;
}

int p2pb_survey_add_series(p2pb_survey *survey, p2pb_digest *const *runs, size_t count,
                           p2pb_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (add_run(survey, i, runs[i], error) != 0)
            return -1;
    double *values = p2pb_allocate(count, sizeof *values, error);
    if (!values)
        return -1;
    for (size_t i = 0; i < survey->series_count; i++)
        sum_up(survey, &survey->series[i], values);
    free(values);
    return 0;
}
