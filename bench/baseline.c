#include "program.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int add_file(p2pb_file_list *files, const char *path, p2pb_error *error)
{
    char **paths = reallocarray(files->paths, files->count + 1, sizeof *paths);
    if (paths)
        files->paths = paths;
    if (!paths || !(paths[files->count] = strdup(path)))
        return p2pb_fail(error, P2PB_SYSTEM, "out of memory for %zu paths", files->count);
    files->count++;
    return 0;
}

static int add_operand(p2pb_file_list *files, const char *operand, p2pb_error *error)
{
    struct stat status;
    if (stat(operand, &status) < 0 || !S_ISDIR(status.st_mode))
        return add_file(files, operand, error);
    p2pb_file_list found = {0};
    int result = p2pb_list_runs(operand, &found, error);
    for (size_t i = 0; result == 0 && i < found.count; i++)
        result = add_file(files, found.paths[i], error);
    p2pb_file_list_release(&found);
    return result;
}

/* A baseline can be made again from its runs; a measured run cannot. */
static int check_replaceable(const char *path, p2pb_error *error)
{
    if (!holds_data(path))
        return 0;
    p2pb_run *run = p2pb_run_load(path, NULL);
    const bool is_baseline = run && p2pb_property_get(&run->configuration, "baseline_runs");
    p2pb_run_destroy(run);
    if (is_baseline)
        return 0;
    return p2pb_fail(error, P2PB_BAD_INPUT, "%s exists and is not a baseline: it is kept", path);
}

static int execute(const struct request *request, p2pb_error *error)
{
    p2pb_file_list files = {0};
    int result = check_replaceable(request->out, error);
    for (int i = 0; result == 0 && i < request->operand_count; i++)
        result = add_operand(&files, request->operands[i], error);
    p2pb_run *baseline = result == 0 ? p2pb_baseline(&files, error) : NULL;
    result = baseline ? p2pb_write_file(request->out, true, write_run, baseline, error) : -1;
    if (result == 0)
        say("wrote %s; runs in it: %s", request->out,
            p2pb_property_get(&baseline->configuration, "baseline_runs"));
    p2pb_run_destroy(baseline);
    p2pb_file_list_release(&files);
    return result;
}

const struct command baseline_command = {
    .name = "baseline",
    .operands = "RUN...",
    .minimum_operands = 1,
    .maximum_operands = INT_MAX,
    .summary = "Make a reference run of many, for `compare'",
    .details = "Here a folder stands for every run under it. An existing file is replaced only if "
               "it is a baseline.",
    .options = BIT(OPTION_OUT_BASELINE),
    .required = BIT(OPTION_OUT_BASELINE),
    .execute = execute,
};
