/* One host over time: each current run against the like runs before it. */
#include "analysis/consensus.h"
#include "analysis/match.h"
#include "analysis/merge.h"
#include "analysis/noise.h"
#include "analysis/survey.h"
#include "analysis/trend.h"
#include "core/base.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const p2pb_wording wording = {
    .than = "before",
    .reference = "earlier",
    .slower = {P2PB_CODE_REGRESSION, P2PB_CODE_REGRESSION, P2PB_CODE_REGRESSION},
    .praises = true};

/* The runs that lead up to one, which is the last of them. */
typedef struct {
    p2pb_digest **runs;
    size_t count;
    const p2pb_layout *layout;
    p2pb_run *run;
    double *series; /* scratch, one for each run */
    p2pb_consensus *columns;
    p2pb_contrast *contrasts;
    size_t contrast_count;
    p2pb_verdict verdict;
} timeline;

static bool are_alike(const p2pb_digest *a, const p2pb_digest *b)
{
    return a->origin == b->origin && a->model == b->model;
}

/* Fills `series` with a column's figures from the runs before the last, and counts them. */
static size_t gather_past(const timeline *line, size_t column)
{
    size_t count = 0;
    for (size_t i = 0; i + 1 < line->count; i++) {
        line->series[count] = p2pb_digest_value(line->runs[i], line->layout, column);
        if (!isnan(line->series[count]))
            count++;
    }
    return count;
}

static int contrast_columns(timeline *line, p2pb_error *error)
{
    for (size_t i = 0; i < line->layout->count; i++) {
        line->columns[i].runs = gather_past(line, i);
        line->columns[i].noise = p2pb_noise_along(line->series, line->columns[i].runs);
    }
    if (p2pb_pool_noise(line->layout, line->columns, error) != 0)
        return -1;
    for (size_t i = 0; i < line->layout->count; i++) {
        const p2pb_cell *cell = &line->run->cells[i];
        const size_t past = gather_past(line, i);
        if (past == 0)
            continue;
        line->series[past] = line->runs[line->count - 1]->values[i];
        line->contrasts[line->contrast_count++] =
            cell->status == P2PB_CELL_OK
                ? p2pb_contrast_trend(cell, line->series, past + 1,
                                      line->layout->columns[i].least_tolerance,
                                      line->columns[i].noise)
                : (p2pb_contrast){.cell = cell, .value = NAN, .reference = line->series[past - 1]};
    }
    return 0;
}

/* How much of a finding's change one run shows, over its cells; NaN if the run has none of them. */
static double progress_of(const timeline *line, const p2pb_contrast *cells, size_t count,
                          const p2pb_digest *run)
{
    double shown = 0;
    double whole = 0;
    for (size_t i = 0; i < count; i++) {
        const p2pb_cell *cell = cells[i].cell;
        const double value =
            p2pb_digest_value(run, line->layout, (size_t)(cell - line->run->cells));
        if (value > 0 && cells[i].value > 0 && cells[i].reference > 0) {
            shown += p2pb_difference(cell->benchmark, value, cells[i].reference);
            whole += p2pb_difference(cell->benchmark, cells[i].value, cells[i].reference);
        }
    }
    return whole != 0 ? shown / whole : NAN;
}

/* Appends what was set up otherwise in `later`. */
static int note_changes(const p2pb_digest *earlier, const p2pb_digest *later, p2pb_verdict *verdict,
                        p2pb_error *error)
{
    p2pb_run *old_run = p2pb_digest_reload(earlier, error);
    p2pb_run *new_run = old_run ? p2pb_digest_reload(later, error) : NULL;
    int result = -1;
    if (new_run) {
        const p2pb_match match = p2pb_match_runs(old_run, new_run);
        result = p2pb_note_changes(&match, verdict, error);
    }
    p2pb_run_destroy(new_run);
    p2pb_run_destroy(old_run);
    return result;
}

static int describe_onset(p2pb_finding *finding, bool sudden, const p2pb_digest *before,
                          p2pb_digest *onset, p2pb_error *error)
{
    const char *when = onset->entry.started[0] ? onset->entry.started : onset->path;
    if (!sudden) {
        TEXT_APPEND(finding->message, "; it drifted there, and was halfway by the run of %s", when);
        return 0;
    }
    TEXT_APPEND(finding->message, "; it began with the run of %s", when);
    if (!strstr(onset->entry.note, finding->code))
        TEXT_APPEND(onset->entry.note, "%s%s began", onset->entry.note[0] ? "; " : "",
                    finding->code);
    p2pb_verdict changes;
    p2pb_verdict_begin(&changes, NULL);
    const int result = note_changes(before, onset, &changes, error);
    for (size_t i = 0; i < changes.finding_count; i++)
        p2pb_finding_add_cause(finding, "in that run %s", changes.findings[i].message);
    p2pb_verdict_release(&changes);
    return result;
}

/* Says when the change that some contrasts of one finding show came about. */
static int date_finding(timeline *line, const p2pb_contrast *cells, size_t count, p2pb_error *error)
{
    p2pb_digest **witnesses = p2pb_allocate(line->count, sizeof(p2pb_digest *), error);
    if (!witnesses)
        return -1;
    size_t found = 0;
    for (size_t i = 0; i < line->count; i++) {
        witnesses[found] = line->runs[i];
        line->series[found] = progress_of(line, cells, count, line->runs[i]);
        if (!isnan(line->series[found]))
            found++;
    }
    int result = 0;
    if (found > 1) {
        const p2pb_onset onset = p2pb_find_onset(line->series, found);
        result = describe_onset(&line->verdict.findings[cells->finding], onset.sudden,
                                witnesses[onset.index - 1], witnesses[onset.index], error);
    }
    free(witnesses);
    return result;
}

static int by_finding(const void *left, const void *right)
{
    const p2pb_contrast *a = left;
    const p2pb_contrast *b = right;
    return ORDER(a->finding, b->finding);
}

static int date_findings(timeline *line, p2pb_error *error)
{
    p2pb_contrast *contrasts = line->contrasts;
    const size_t count = line->contrast_count;
    qsort(contrasts, count, sizeof *contrasts, by_finding);
    for (size_t first = 0, end = 1; first < count && contrasts[first].finding != SIZE_MAX;
         first = end++) {
        while (end < count && contrasts[end].finding == contrasts[first].finding)
            end++;
        if (date_finding(line, contrasts + first, end - first, error) != 0)
            return -1;
    }
    return 0;
}

/* Several current runs may show one fault. The newest, which comes first, tells it. */
static int adopt_new_findings(p2pb_verdict *verdict, const p2pb_verdict *found, p2pb_error *error)
{
    const size_t earlier = verdict->finding_count;
    for (size_t i = 0; i < found->finding_count; i++) {
        bool known = false;
        for (size_t j = 0; j < earlier; j++)
            known |= p2pb_findings_agree(&verdict->findings[j], &found->findings[i]) &&
                     verdict->findings[j].severity >= found->findings[i].severity;
        if (!known && !p2pb_verdict_adopt(verdict, &found->findings[i], error))
            return -1;
    }
    return 0;
}

static int judge_timeline(timeline *line, const p2pb_surveyor *surveyor, p2pb_error *error)
{
    p2pb_digest *subject = line->runs[line->count - 1];
    p2pb_verdict *verdict = &line->verdict;
    if (contrast_columns(line, error) != 0 ||
        p2pb_judge_contrasts(line->run, line->contrasts, line->contrast_count, &wording, verdict,
                             error) != 0 ||
        date_findings(line, error) != 0 ||
        p2pb_merge_into_changes(verdict, &subject->own, surveyor->options, error) != 0 ||
        note_changes(line->runs[0], subject, verdict, error) != 0)
        return -1;
    p2pb_verdict_conclude(verdict, surveyor->options);
    if (verdict->level != P2PB_PASS)
        p2pb_entry_mark(&subject->entry, verdict);
    return adopt_new_findings(&surveyor->survey->verdict, verdict, error);
}

/* Adds to `*compared` how many of the run's cells have a past. */
static int judge_run(const p2pb_surveyor *surveyor, const p2pb_digest *subject, size_t *compared,
                     p2pb_error *error)
{
    const size_t cells = subject->layout->count;
    timeline line = {.runs = p2pb_allocate(surveyor->run_count, sizeof(p2pb_digest *), error),
                     .layout = subject->layout,
                     .run = p2pb_digest_reload(subject, error),
                     .series = p2pb_allocate(surveyor->run_count, sizeof(double), error),
                     .columns = p2pb_allocate(cells, sizeof(p2pb_consensus), error),
                     .contrasts = p2pb_allocate(cells, sizeof(p2pb_contrast), error)};
    p2pb_verdict_begin(&line.verdict, NULL);
    int result = -1;
    if (line.runs && line.run && line.series && line.columns && line.contrasts) {
        for (size_t i = 0; line.count == 0 || line.runs[line.count - 1] != subject; i++)
            if (are_alike(surveyor->runs[i], subject))
                line.runs[line.count++] = surveyor->runs[i];
        result = judge_timeline(&line, surveyor, error);
        *compared += line.contrast_count;
    }
    p2pb_verdict_release(&line.verdict);
    free(line.contrasts);
    free(line.columns);
    free(line.series);
    p2pb_run_destroy(line.run);
    free(line.runs);
    return result;
}

static int judge_current_runs(const p2pb_surveyor *surveyor, p2pb_error *error)
{
    p2pb_digest **current = p2pb_allocate(surveyor->run_count, sizeof(p2pb_digest *), error);
    if (!current)
        return -1;
    const size_t count = p2pb_find_current(surveyor->runs, surveyor->run_count, current);
    size_t compared = 0;
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++)
        result = judge_run(surveyor, current[i], &compared, error);
    free(current);
    if (result == 0 && compared == 0 &&
        !p2pb_verdict_add(&surveyor->survey->verdict, P2PB_CODE_INCOMPARABLE, error,
                          "no cell was measured in two like runs, so there is no history yet"))
        return -1;
    return result;
}

static int judge_history(const p2pb_surveyor *surveyor, p2pb_error *error)
{
    p2pb_digest *const *runs = surveyor->runs;
    const size_t count = surveyor->run_count;
    const p2pb_digest *newest = runs[count - 1];
    if (strcmp(runs[0]->entry.host, newest->entry.host) != 0)
        return p2pb_fail(error, P2PB_BAD_INPUT,
                         "a history is of one host, but %s is from %s and %s from %s; name one "
                         "host's folder, or use `p2pbench fleet`",
                         runs[0]->path, runs[0]->entry.host, newest->path, newest->entry.host);

    p2pb_verdict *verdict = &surveyor->survey->verdict;
    TEXT_SET(verdict->host, "%s", newest->entry.host);
    TEXT_SET(verdict->started, "%s", newest->entry.started);
    TEXT_SET(verdict->scope, "%zu run%s since %s", count, count == 1 ? "" : "s",
             runs[0]->entry.started[0] ? runs[0]->entry.started : runs[0]->path);
    size_t unlike = 0;
    for (size_t i = 0; i < count; i++) {
        p2pb_entry_mark(&runs[i]->entry, &runs[i]->own);
        unlike += !are_alike(runs[i], newest);
    }
    if (unlike)
        p2pb_verdict_add_untested(
            verdict, "%zu runs of other hardware or origin are not held against the newest",
            unlike);
    return p2pb_note_fewer_gpus(runs, count, error) != 0 ? -1 : judge_current_runs(surveyor, error);
}

int p2pb_history(const p2pb_file_list *files, const p2pb_judge_options *options,
                 p2pb_survey *survey, p2pb_error *error)
{
    p2pb_surveyor surveyor = {.survey = survey, .options = options};
    const bool failed = p2pb_survey_start(&surveyor, files, P2PB_ONE_HOST, error) != 0 ||
                        (surveyor.run_count && judge_history(&surveyor, error) != 0) ||
                        p2pb_survey_list_runs(&surveyor, error) != 0;
    return p2pb_survey_finish(&surveyor, failed, error);
}
