#include "analysis/survey.h"

#include "analysis/merge.h"
#include "core/base.h"

#include <stdlib.h>
#include <string.h>

static int by_host_and_time(const void *left, const void *right)
{
    const p2pb_digest *a = *(p2pb_digest *const *)left;
    const p2pb_digest *b = *(p2pb_digest *const *)right;
    const int order = strverscmp(a->entry.host, b->entry.host);
    if (order != 0 || a->time != b->time)
        return order != 0 ? order : ORDER(a->time, b->time);
    /* Runs of one second are told apart by a suffix. */
    const size_t lengths[] = {strlen(a->path), strlen(b->path)};
    return lengths[0] != lengths[1] ? ORDER(lengths[0], lengths[1]) : strcmp(a->path, b->path);
}

int p2pb_survey_start(p2pb_surveyor *surveyor, const p2pb_file_list *files, p2pb_reach reach,
                      p2pb_error *error)
{
    *surveyor->survey = (p2pb_survey){.over_time = reach == P2PB_ONE_HOST};
    p2pb_verdict *verdict = &surveyor->survey->verdict;
    p2pb_verdict_begin(verdict, NULL);
    if (p2pb_digest_files(files, reach, surveyor->options, &surveyor->digests, error) != 0)
        return -1;
    surveyor->runs = p2pb_allocate(files->count, sizeof(p2pb_digest *), error);
    if (!surveyor->runs)
        return -1;
    for (size_t i = 0; i < files->count; i++) {
        p2pb_digest *digest = &surveyor->digests.items[i];
        if (digest->layout && !digest->is_baseline) {
            surveyor->runs[surveyor->run_count++] = digest;
            if (digest->origin > verdict->origin)
                verdict->origin = digest->origin;
        }
        if (!digest->layout &&
            !p2pb_verdict_add(verdict, P2PB_CODE_UNREADABLE, error, "%s", digest->entry.note))
            return -1;
    }
    qsort(surveyor->runs, surveyor->run_count, sizeof(p2pb_digest *), by_host_and_time);
    if (surveyor->run_count == 0) {
        verdict->level = P2PB_UNDECIDED;
        p2pb_verdict_add_untested(verdict, "everything, since there is no run");
    }
    return 0;
}

int p2pb_survey_add_entry(p2pb_survey *survey, const p2pb_survey_entry *entry, p2pb_error *error)
{
    p2pb_survey_entry *entries =
        p2pb_grow(survey->entries, survey->entry_count, sizeof *entries, error);
    if (!entries)
        return -1;
    survey->entries = entries;
    entries[survey->entry_count++] = *entry;
    return 0;
}

int p2pb_survey_list_runs(const p2pb_surveyor *surveyor, p2pb_error *error)
{
    for (size_t i = 0; i < surveyor->run_count; i++)
        if (p2pb_survey_add_entry(surveyor->survey, &surveyor->runs[i]->entry, error) != 0)
            return -1;
    for (size_t i = 0; i < surveyor->digests.count; i++) {
        const p2pb_digest *digest = &surveyor->digests.items[i];
        if (!digest->layout && p2pb_survey_add_entry(surveyor->survey, &digest->entry, error) != 0)
            return -1;
    }
    return 0;
}

int p2pb_survey_finish(p2pb_surveyor *surveyor, bool failed, p2pb_error *error)
{
    p2pb_survey *survey = surveyor->survey;
    failed =
        failed || p2pb_survey_add_series(survey, surveyor->runs, surveyor->run_count, error) != 0;
    if (failed)
        p2pb_survey_release(survey);
    else
        p2pb_verdict_conclude(&survey->verdict, surveyor->options);
    free(surveyor->runs);
    p2pb_digests_release(&surveyor->digests);
    return failed ? -1 : 0;
}

void p2pb_survey_release(p2pb_survey *survey)
{
    for (size_t i = 0; i < survey->series_count; i++) {
        free(survey->series[i].worst);
        free(survey->series[i].medians);
    }
    free(survey->series);
    free(survey->entries);
    p2pb_verdict_release(&survey->verdict);
    *survey = (p2pb_survey){0};
}

bool p2pb_covers_gpus(const p2pb_digest *run, const p2pb_digest *other)
{
    if (run->chosen_gpus == run->installed_gpus && run->chosen_gpus >= other->chosen_gpus)
        return true;
    int shared = 0;
    for (int i = 0; i < other->chosen_gpus; i++)
        for (int j = 0; j < run->chosen_gpus; j++)
            shared += other->gpus[i] == run->gpus[j];
    return shared >= other->chosen_gpus;
}

/* Only a run that reached a verdict can clear a failure. */
static bool repeats(const p2pb_digest *later, const p2pb_digest *earlier)
{
    bool more_benchmarks = false;
    for (size_t word = 0; word < P2PB_BENCHMARK_WORDS; word++)
        more_benchmarks |= (earlier->benchmarks[word] & ~later->benchmarks[word]) != 0;
    /* The wiring decides some of a profile's benchmarks, and a repair can change it. */
    const bool same_profile = strcmp(later->entry.profile, earlier->entry.profile) == 0 &&
                              later->entry.profile[0] &&
                              strcmp(later->entry.profile, "custom") != 0;
    return later->origin == earlier->origin && (same_profile || !more_benchmarks) &&
           p2pb_covers_gpus(later, earlier) &&
           !(earlier->own.level == P2PB_FAIL && later->own.level == P2PB_UNDECIDED);
}

size_t p2pb_find_current(p2pb_digest *const *runs, size_t count, p2pb_digest **current)
{
    size_t found = 0;
    while (count-- > 0) {
        bool repeated = false;
        for (size_t i = 0; i < found && !repeated; i++)
            repeated = repeats(current[i], runs[count]);
        if (!repeated)
            current[found++] = runs[count];
    }
    return found;
}

int p2pb_note_fewer_gpus(p2pb_digest *const *runs, size_t count, p2pb_error *error)
{
    p2pb_digest *newest = runs[count - 1];
    while (count-- > 0) {
        const p2pb_digest *run = runs[count];
        if (run->origin == newest->origin && run->model == newest->model &&
            run->installed_gpus > newest->installed_gpus)
            return p2pb_verdict_add(&newest->own, P2PB_CODE_GPU_MISSING, error,
                                    "the host has %d GPUs, and had %d in the run of %s",
                                    newest->installed_gpus, run->installed_gpus, run->entry.started)
                       ? 0
                       : -1;
    }
    return 0;
}

void p2pb_entry_mark(p2pb_survey_entry *entry, const p2pb_verdict *verdict)
{
    entry->level = verdict->level;
    entry->note[0] = '\0';
    for (size_t i = 0; i < verdict->finding_count; i++) {
        const p2pb_finding *finding = &verdict->findings[i];
        if (finding->ignored || finding->severity == P2PB_SEVERITY_INFO)
            continue;
        TEXT_APPEND(entry->note, "%s%s", entry->note[0] ? "; " : "", finding->code);
        for (size_t part = 0; finding->part_count <= 2 && part < finding->part_count; part++)
            TEXT_APPEND(entry->note, "%s%s", part ? "," : " ", finding->parts[part].label);
    }
}
