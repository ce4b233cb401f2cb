#include "checks.h"

#include <json.h>
#include <stdlib.h>
#include <unistd.h>

enum { SAMPLE_INTERVAL_US = 5000, SAMPLES_ASLEEP = 30, MAX_SAMPLES = 10000 };

const command *exits(int status, const command *done)
{
    cr_assert_eq(done->status, status, "exit status %d, not %d\n%.1500s\n%s", done->status, status,
                 done->out, done->err);
    return done;
}

const p2pb_run *saved_run(void)
{
    static p2pb_run *run;
    const char *path = NULL;
    cr_assert_eq(command_find_files("results/*/*.json", &path), 1);
    cr_assert_eq(command_find_files("results/*/*.csv", NULL), 1);
    p2pb_error error = {0};
    p2pb_run_destroy(run);
    run = p2pb_run_load(path, &error);
    cr_assert(run, "%s", error.message);
    cr_assert_eq(count_cells(run, P2PB_CELL_PENDING), 0);
    return run;
}

size_t count_cells(const p2pb_run *run, p2pb_cell_status status)
{
    size_t count = 0;
    for (size_t i = 0; i < run->cell_count; i++)
        count += run->cells[i].status == status;
    return count;
}

size_t count_occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static const char *text_at(const json_object *object, const char *key)
{
    const char *text = json_object_get_string(json_object_object_get(object, key));
    cr_assert(text, "no key %s", key);
    return text;
}

const char *findings_under(const char *verdict, const command *done)
{
    static char text[1024];
    text[0] = '\0';
    json_object *root = json_tokener_parse(done->out);
    cr_assert(root, "not JSON: %s", done->out);
    const json_object *findings = json_object_object_get(root, "findings");
    for (size_t i = 0; i < json_object_array_length(findings); i++) {
        const json_object *finding = json_object_array_get_idx(findings, i);
        if (strcmp(text_at(finding, "severity"), "info") == 0)
            continue;
        TEXT_APPEND(text, "%s%s", *text ? " " : "", text_at(finding, "code"));
        const json_object *devices = json_object_object_get(finding, "devices");
        for (size_t j = 0; j < json_object_array_length(devices); j++)
            TEXT_APPEND(text, "%c%s", j ? ',' : ':',
                        json_object_get_string(json_object_array_get_idx(devices, j)));
    }
    cr_assert_str_eq(text_at(root, "verdict"), verdict, "%s with %s, not %s",
                     text_at(root, "verdict"), text, verdict);
    json_object_put(root);
    return text;
}

static void read_first_line(const char *path, char *line, int capacity)
{
    FILE *file = fopen(path, "r");
    if (!file || !fgets(line, capacity, file))
        line[0] = '\0';
    if (file)
        fclose(file);
}

char process_state(pid_t pid)
{
    char path[64];
    char line[256];
    TEXT_SET(path, "/proc/%d/stat", (int)pid);
    read_first_line(path, line, sizeof line);
    const char *end_of_name = strrchr(line, ')');
    return (char)(end_of_name ? end_of_name[2] : '\0');
}

pid_t await_stuck_worker(const command *started)
{
    char path[64];
    TEXT_SET(path, "/proc/%d/task/%d/children", (int)started->pid, (int)started->pid);
    for (int sample = 0, asleep = 0; sample < MAX_SAMPLES; sample++) {
        char line[64];
        read_first_line(path, line, sizeof line);
        const pid_t worker = (pid_t)strtol(line, NULL, 10);
        /* With the supervisor asleep too, the worker is not just waiting for room in the pipe. */
        asleep =
            process_state(worker) == 'S' && process_state(started->pid) == 'S' ? asleep + 1 : 0;
        if (asleep == SAMPLES_ASLEEP)
            return worker;
        cr_assert_neq(process_state(started->pid), 'Z', "the program ended first");
        usleep(SAMPLE_INTERVAL_US);
    }
    cr_assert_fail("the worker never got stuck");
    return 0;
}
