/* Whatever a user gives as a run: tells the kinds of input apart, and finds a folder's newest. */
#include <p2pbench/store.h>

#include "core/base.h"
#include "import/nvbandwidth.h"
#include "import/run_reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { TIME_DIGITS = 14 }; /* year to second */

/* Frees the input's text. */
static p2pb_run *parse(p2pb_input *input, p2pb_error *error)
{
    const bool is_json = *p2pb_skip_space(input->text) == '{';
    const bool is_run_file = strstr(input->text, P2PB_RUN_MARK) ||
                             (is_json && !strstr(input->text, P2PB_NVBANDWIDTH_KEY));
    p2pb_run *run = is_run_file ? p2pb_read_run_file(input, error) : p2pb_read_log(input, error);
    free(input->text);
    return run;
}

p2pb_run *p2pb_run_parse(const char *text, size_t length, const char *name, p2pb_error *error)
{
    p2pb_input input;
    return p2pb_input_copy(&input, text, length, name, error) == 0 ? parse(&input, error) : NULL;
}

typedef struct {
    const char *path;           /* NULL if the file is not a run */
    char time[TIME_DIGITS + 1]; /* when the run started */
    struct timespec modified;
} candidate;

/* The digits of a time at the start of `text`, however it is punctuated. */
static bool read_time(const char *text, char digits[TIME_DIGITS + 1])
{
    const size_t length = strspn(text, "0123456789-:T");
    size_t count = 0;
    for (size_t i = 0; i < length && count < TIME_DIGITS; i++)
        if (!strchr("-:T", text[i]))
            digits[count++] = text[i];
    digits[count] = '\0';
    return count == TIME_DIGITS;
}

/* Other JSON and baselines are passed over. A run that cannot be read might be the newest. */
static int look_inside(const char *path, candidate *file, p2pb_error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size == 0)
        return 0; /* what `p2pbench caps > results/caps.json` finds */
    p2pb_input input;
    if (p2pb_input_read(&input, path, error) != 0)
        return -1;
    if (!strstr(input.text, P2PB_RUN_MARK)) {
        free(input.text);
        return 0;
    }
    p2pb_run *run = parse(&input, error);
    if (!run)
        return -1;
    if (!p2pb_property_get(&run->configuration, "baseline_runs"))
        file->path = path;
    read_time(run->started, file->time);
    p2pb_run_destroy(run);
    return 0;
}

static int examine(const char *path, candidate *file, p2pb_error *error)
{
    struct stat status = {0};
    (void)stat(path, &status); /* it only breaks ties */
    *file = (candidate){.modified = status.st_mtim};
    if (!read_time(basename(path), file->time))
        return look_inside(path, file, error);
    file->path = path;
    return 0;
}

static bool is_newer(const candidate *file, const candidate *other)
{
    const int order = strcmp(file->time, other->time);
    if (order != 0)
        return order > 0;
    if (file->modified.tv_sec != other->modified.tv_sec)
        return file->modified.tv_sec > other->modified.tv_sec;
    if (file->modified.tv_nsec != other->modified.tv_nsec)
        return file->modified.tv_nsec > other->modified.tv_nsec;
    return strlen(file->path) >= strlen(other->path); /* a second run's name has a suffix */
}

static const char *find_newest(const char *folder, const p2pb_file_list *list, p2pb_error *error)
{
    candidate newest = {0};
    for (size_t i = 0; i < list->count; i++) {
        candidate file;
        if (examine(list->paths[i], &file, error) != 0)
            return NULL;
        if (file.path && (!newest.path || is_newer(&file, &newest)))
            newest = file;
    }
    if (!newest.path)
        p2pb_fail(error, P2PB_BAD_INPUT, "%s: no run file in this folder", folder);
    return newest.path;
}

static p2pb_run *load_file(const char *path, p2pb_error *error)
{
    p2pb_input input;
    return p2pb_input_read(&input, path, error) == 0 ? parse(&input, error) : NULL;
}

p2pb_run *p2pb_run_load(const char *path, p2pb_error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return load_file(path, error);
    p2pb_file_list list;
    if (p2pb_list_runs(path, &list, error) != 0)
        return NULL;
    const char *newest = find_newest(path, &list, error);
    p2pb_run *run = newest ? load_file(newest, error) : NULL;
    p2pb_file_list_release(&list);
    return run;
}
