/* Finds a tool's output among whatever else was pasted with it. */
#include "import/nvbandwidth.h"

#include "core/base.h"

#include <string.h>

enum { MAX_LINES = 1000000 };

/* Whether a line runs `program` with `option`. */
static bool has_option(const char *line, const char *program, const char *option)
{
    const char *command = strstr(line, program);
    const size_t length = strlen(option);
    for (const char *at = command; at && (at = strstr(at + 1, option));)
        if (at[-1] == ' ' && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

/* These options leave no mark in the output, but a pasted prompt shows them. */
static void read_commands(p2pb_log *log, char *text)
{
    for (char *line = text; *line;) {
        char *end = strchrnul(line, '\n');
        const char kept = *end;
        *end = '\0';
        log->unverified |= has_option(line, "nvbandwidth", "-s") ||
                           has_option(line, "nvbandwidth", "--skipVerification");
        log->by_kernel |= has_option(line, "p2pBandwidthLatencyTest", "--sm_copy");
        *end = kept;
        line = end + (kept != '\0');
    }
}

/* What a shell, a runtime or the tool prints when it dies. A mistyped test is not that. */
static bool tells_of_death(const char *line)
{
    static const char *const starts[] = {"ERROR: ", "Error: ",   "CUDA error",      "Aborted",
                                         "Killed",  "Bus error", "terminate called"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (p2pb_after(line, starts[i]))
            return !p2pb_after(line, "ERROR: Testcase");
    return strstr(line, "Segmentation fault") || strstr(line, "(core dumped)");
}

static int read_line(p2pb_log *log, const char *line)
{
    if (p2pb_is_matrix_row(line) && !log->passing_over)
        return LOG_FAIL(log, "a row of figures without its matrix's title: the log is cut");
    if (p2pb_after(line, "NOTE: The reported results") ||
        p2pb_after(line, "NOTE: The CUDA Samples"))
        log->ended = true;
    if (log->tool && !log->ended && tells_of_death(line))
        p2pb_log_abort(log, line);
    return p2pb_sample_line(log, line) != 0 ? -1 : p2pb_nvbandwidth_line(log, line);
}

static int read_text(p2pb_log *log, char *text)
{
    if (p2pb_input_line(log->input, text + log->input->length) > MAX_LINES)
        return p2pb_fail(log->error, P2PB_BAD_INPUT,
                         "%s: not a run file, and more than a log's limit of %d lines",
                         log->input->name, MAX_LINES);
    read_commands(log, text);
    for (char *json = text; (json = p2pb_find_nvbandwidth_json(json));)
        if (p2pb_nvbandwidth_json(log, json) != 0)
            return -1;
    p2pb_log_take_line(log); /* the first call only looks ahead */
    while (log->next)
        if (read_line(log, p2pb_log_take_line(log)) != 0)
            return -1;
    if (!log->tool)
        return p2pb_fail(log->error, P2PB_BAD_INPUT,
                         "%s: neither a run file nor the output of nvbandwidth or "
                         "p2pBandwidthLatencyTest",
                         log->input->name);
    p2pb_sample_end(log);
    return p2pb_nvbandwidth_end(log);
}

p2pb_run *p2pb_read_log(p2pb_input *input, p2pb_error *error)
{
    p2pb_input_clean(input);
    p2pb_log *log = p2pb_log_create(input, error);
    if (!log)
        return NULL;
    p2pb_run *run = read_text(log, input->text) == 0 ? p2pb_log_finish(log) : NULL;
    p2pb_log_destroy(log);
    return run;
}
