/* A verdict's life, its names and its table of classes. */
#include "analysis/findings.h"

#include "core/base.h"
#include "core/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *p2pb_level_name(p2pb_level level)
{
    static const char *const names[] = {"pass", "warn", "fail", "unknown"};
    return names[level];
}

const char *p2pb_severity_name(p2pb_severity severity)
{
    static const char *const names[] = {"info", "warn", "fail"};
    return names[severity];
}

const char *p2pb_outcome_name(p2pb_outcome outcome)
{
    static const char *const names[] = {"same", "better", "worse", "inconclusive", "missing"};
    return names[outcome];
}

void p2pb_verdict_begin(p2pb_verdict *verdict, const p2pb_run *run)
{
    *verdict = (p2pb_verdict){0};
    if (!run)
        return;
    verdict->origin = run->origin;
    TEXT_SET(verdict->host, "%s", run->host);
    TEXT_SET(verdict->started, "%s", run->started);
}

void p2pb_verdict_release(p2pb_verdict *verdict)
{
    for (size_t i = 0; i < verdict->finding_count; i++)
        free(verdict->findings[i].parts);
    free(verdict->findings);
    free(verdict->classes);
    free(verdict->pairs);
    *verdict = (p2pb_verdict){0};
}

/* Rows of one class mostly follow each other, so the search starts from the newest class. */
static p2pb_judgement *class_of(p2pb_verdict *verdict, const p2pb_judgement *pair,
                                p2pb_error *error)
{
    for (size_t i = verdict->class_count; i-- > 0;) {
        p2pb_judgement *row = &verdict->classes[i];
        if (row->benchmark == pair->benchmark && strcmp(row->path_class, pair->path_class) == 0)
            return row;
    }
    p2pb_judgement *rows = p2pb_grow(verdict->classes, verdict->class_count, sizeof *rows, error);
    if (!rows)
        return NULL;
    verdict->classes = rows;
    p2pb_judgement *row = &rows[verdict->class_count++];
    *row = (p2pb_judgement){.benchmark = pair->benchmark, .bytes = pair->bytes};
    memcpy(row->path_class, pair->path_class, sizeof row->path_class);
    return row;
}

/* The rows of a class, as a list threaded through `next` and ended by NO_ROW. */
typedef struct {
    const p2pb_judgement *pairs;
    const size_t *next;
    size_t first;
    double *scratch;
} members;

static const size_t NO_ROW = (size_t)-1;

static double median_of(const members *list, size_t field_offset)
{
    size_t count = 0;
    bool varies = false;
    for (size_t i = list->first; i != NO_ROW; i = list->next[i]) {
        double value;
        memcpy(&value, (const char *)&list->pairs[i] + field_offset, sizeof value);
        if (isnan(value))
            continue;
        list->scratch[count++] = value;
        varies |= value != list->scratch[0];
    }
    return varies ? p2pb_median(list->scratch, count) : count ? list->scratch[0] : NAN;
}

static void sum_class(p2pb_judgement *row, const members *list)
{
    int votes[P2PB_OUTCOME_MISSING + 1] = {0};
    for (size_t i = list->first; i != NO_ROW; i = list->next[i]) {
        const p2pb_judgement *pair = &list->pairs[i];
        row->cells++;
        if (pair->bytes != row->bytes)
            row->bytes = 0;
        if (++votes[pair->outcome] > votes[row->outcome])
            row->outcome = pair->outcome;
    }
    row->value = median_of(list, offsetof(p2pb_judgement, value));
    row->reference = median_of(list, offsetof(p2pb_judgement, reference));
    row->ratio = median_of(list, offsetof(p2pb_judgement, ratio));
}

int p2pb_verdict_sum_classes(p2pb_verdict *verdict, p2pb_error *error)
{
    const size_t count = verdict->pair_count;
    size_t *first = p2pb_allocate(count, sizeof *first, error);
    size_t *next = p2pb_allocate(count, sizeof *next, error);
    double *scratch = p2pb_allocate(count, sizeof *scratch, error);
    int result = first && next && scratch ? 0 : -1;
    for (size_t i = 0; result == 0 && i < count; i++) {
        const size_t known = verdict->class_count;
        const p2pb_judgement *row = class_of(verdict, &verdict->pairs[i], error);
        if (!row) {
            result = -1;
            break;
        }
        const size_t index = (size_t)(row - verdict->classes);
        next[i] = index < known ? first[index] : NO_ROW;
        first[index] = i;
    }
    for (size_t i = 0; result == 0 && count > 0 && i < verdict->class_count; i++)
        sum_class(&verdict->classes[i], &(members){verdict->pairs, next, first[i], scratch});
    free(scratch);
    free(next);
    free(first);
    return result;
}
