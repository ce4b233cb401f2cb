#include "import/nvbandwidth/results.h"

#include "core/base.h"
#include "record/cell.h"
#include "record/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Minor numbers of versions 0.N. */
enum { FIRST_TO_VERIFY = 4, FIRST_TO_CHASE_PEERS = 8, FIRST_TO_PICK_PAIRS = 10, NEWEST = 1000 };

static p2pb_nvbandwidth_state *state_of(const p2pb_log *log)
{
    return log->state;
}

/* A log that does not give its version is taken to be recent. */
static int minor_version(const p2pb_log *log)
{
    const char *version = p2pb_property_get(&log->draft->configuration, "tool_version");
    int minor = NEWEST;
    if (version)
        p2pb_scan_index(p2pb_after(version, "0."), &minor);
    return minor;
}

void p2pb_nvbandwidth_version(p2pb_log *log, const char *version)
{
    p2pb_property_set(&log->draft->configuration, "tool_version", "%s",
                      version + (*version == 'v'));
    if (minor_version(log) < FIRST_TO_VERIFY)
        state_of(log)->unverified = true;
}

const p2pb_alias *p2pb_nvbandwidth_test(p2pb_log *log, const char *name)
{
    const char *single_node = p2pb_after(name, "multinode_");
    log->multinode |= single_node != NULL;
    const p2pb_alias *test = p2pb_alias_find(single_node ? single_node : name);
    if (!test)
        p2pb_run_note_unread(log->draft, name);
    return test;
}

void p2pb_nvbandwidth_describe(p2pb_log_gpu *gpu, const char *description)
{
    unsigned long address[3];
    TEXT_SET(gpu->name, "%s", description);
    for (const char *at = description; (at = strstr(at, " (")); at++) {
        const char *end = p2pb_scan_address(at + strlen(" ("), address);
        if (end && *end == ')') {
            TEXT_SET(gpu->name, "%.*s", (int)(at - description), description);
            p2pb_format_address(address, gpu->pci_address);
            return;
        }
    }
}

static bool is_between_pairs(const p2pb_alias *test, const p2pb_benchmark *benchmark)
{
    return test->pairs == P2PB_PAIRS_PEER && !p2pb_is_sum(benchmark);
}

/* Between peers the row is the GPU that drives, whatever the title's arrow says. The other tests
 * have one row, and a column for each GPU. */
static p2pb_cell *cell_at(p2pb_log *log, const p2pb_alias *test, p2pb_result_block block, int row,
                          int column)
{
    const p2pb_benchmark *benchmark = p2pb_benchmark_find(test->benchmark);
    if (test->pairs == P2PB_PAIRS_LOCAL)
        return p2pb_log_cell(log, benchmark, column, column);
    if (p2pb_pattern_of(benchmark)->sum == P2PB_SUM_OVER_SOURCES)
        return p2pb_log_cell(log, benchmark, P2PB_ALL, column);
    if (p2pb_pattern_of(benchmark)->sum == P2PB_SUM_OVER_TARGETS)
        return p2pb_log_cell(log, benchmark, column, P2PB_ALL);
    const int driver = test->pairs == P2PB_PAIRS_HOST ? column : row;
    const int other = test->pairs == P2PB_PAIRS_HOST ? P2PB_LOG_HOST : column;
    const bool reads = p2pb_target_drives(benchmark);
    const bool inward = block == P2PB_RESULT_TO_ROW || (reads && block != P2PB_RESULT_FROM_ROW);
    return p2pb_log_cell(log, benchmark, inward ? other : driver, inward ? driver : other);
}

/* Older versions print 0.00 for what they did not measure, as the diagonal shows. */
static int count_measured(p2pb_log_matrix *matrix, bool square)
{
    const bool zero_is_absent = !square || matrix->values[0][0] == 0;
    int count = 0;
    for (int row = 0; row < matrix->rows; row++)
        for (int column = 0; column < matrix->columns; column++) {
            double *value = &matrix->values[row][column];
            if (zero_is_absent && *value == 0)
                *value = NAN;
            count += !isnan(*value);
        }
    return count;
}

typedef struct {
    const p2pb_alias *test;
    p2pb_result_block block;
    bool square;
    bool gaps_lack_access; /* an absent figure means no peer access, not a pair left out */
    bool totals;           /* a figure is the sum of both ways */
    bool verified;
    const char *distrust; /* why the figures are of no use, or NULL */
} reading;

static int put_entry(p2pb_log *log, const reading *result, int row, int column)
{
    const double entry = log->matrix.values[row][column];
    const double value = result->totals ? entry / 2 : entry;
    p2pb_cell *cell = cell_at(log, result->test, result->block, row, column);
    if (!cell)
        return -1;
    if (result->square && (!isnan(value) || result->gaps_lack_access))
        log->peers[row][column] = isnan(value) ? P2PB_NO : P2PB_YES;

    /* Each direction is in two blocks, and the slower figure stands. */
    if (cell->status == P2PB_CELL_OK && (result->totals || !(value < cell->value)))
        return 0;
    if (isnan(value) && result->gaps_lack_access)
        p2pb_cell_skip(cell, P2PB_REASON_NO_PEER_ACCESS, "no peer access");
    else if (isnan(value) || result->distrust)
        p2pb_cell_skip(cell, P2PB_REASON_NOT_IN_LOG, "%s",
                       isnan(value) ? "not measured in the log" : result->distrust);
    else
        p2pb_log_set_value(cell, value, result->verified);
    return 0;
}

int p2pb_nvbandwidth_result(p2pb_log *log, const p2pb_alias *test, p2pb_result_block block)
{
    static const char *const block_names[] = {"", " (1)", " (2)", " (total)"};
    const p2pb_benchmark *benchmark = p2pb_benchmark_find(test->benchmark);
    p2pb_log_matrix *matrix = &log->matrix;
    const bool square = is_between_pairs(test, benchmark);
    const int measured = count_measured(matrix, square);
    /* Under --pair, one or two rows have a figure each, and the others may be left out. */
    const bool one_pair = square && minor_version(log) >= FIRST_TO_PICK_PAIRS &&
                          matrix->columns > 2 && measured > 0 && measured <= 2 &&
                          measured <= matrix->rows - matrix->absent_rows;
    if (one_pair) {
        p2pb_matrix_pad(matrix, matrix->columns);
        matrix->absent_rows = 0;
    }
    char name[P2PB_LOG_NAME_CAPACITY];
    TEXT_SET(name, "%s%s", test->name, block_names[block]);
    if (p2pb_log_check_shape(log, square ? matrix->columns : 1) != 0 ||
        p2pb_log_begin_result(log, name) != 0)
        return -1;

    const bool two_way = square && p2pb_pattern_of(benchmark)->two_way;
    const bool is_latency = benchmark->unit == P2PB_UNIT_NS;
    const reading result = {
        .test = test,
        .block = two_way ? block : P2PB_RESULT_ONLY,
        .square = square,
        .gaps_lack_access = test->pairs == P2PB_PAIRS_PEER && !one_pair && !log->multinode,
        .totals = two_way && (block == P2PB_RESULT_TOTAL ||
                              (block == P2PB_RESULT_ONLY && strstr(test->name, "_sm"))),
        .verified = !is_latency && !state_of(log)->unverified,
        .distrust = is_latency && square && minor_version(log) < FIRST_TO_CHASE_PEERS
                        ? "before v0.8 nvbandwidth measured host memory here"
                        : NULL,
    };
    for (int row = 0; row < matrix->rows; row++)
        for (int column = 0; column < matrix->columns; column++)
            if (!(square && row == column) && put_entry(log, &result, row, column) != 0)
                return -1;
    return 0;
}

void p2pb_nvbandwidth_abort(p2pb_log *log, const char *message)
{
    const bool corrupt = strstr(message, "checking the pattern") || strstr(message, "h_errorFlag");
    p2pb_log_abort(log, corrupt ? P2PB_CELL_CORRUPT : P2PB_CELL_ERROR, message);
}

void p2pb_nvbandwidth_waive(p2pb_log *log, const char *name, const char *reason)
{
    const p2pb_alias *test = p2pb_alias_find(name);
    state_of(log)->nameless_waiver |= !*name;
    if (!test || state_of(log)->waiver_count == P2PB_LOG_MAX_TESTS)
        return;
    p2pb_waiver *waiver = &state_of(log)->waivers[state_of(log)->waiver_count++];
    waiver->test = test;
    waiver->lacks_peers = test->pairs == P2PB_PAIRS_PEER && !strstr(name, "_tma") &&
                          (!*reason || strcasestr(reason, "peer") || strcasestr(reason, "P2P"));
    TEXT_SET(waiver->reason, "%s", reason);
}

static int skip_waived(p2pb_log *log, const p2pb_waiver *waiver, bool lacks_peers)
{
    const p2pb_alias *test = waiver->test;
    const int count = p2pb_log_gpu_count(log);
    const bool square = is_between_pairs(test, p2pb_benchmark_find(test->benchmark));
    if (test->pairs == P2PB_PAIRS_PEER && count < 2)
        return 0;
    for (int row = 0; row < (square ? count : 1); row++)
        for (int column = 0; column < count; column++) {
            if (square && row == column)
                continue;
            p2pb_cell *cell = cell_at(log, test, P2PB_RESULT_ONLY, row, column);
            if (!cell)
                return -1;
            if (cell->status == P2PB_CELL_PENDING)
                p2pb_cell_skip(cell,
                               lacks_peers ? P2PB_REASON_NO_PEER_ACCESS : P2PB_REASON_NOT_IN_LOG,
                               "%s%s%s", lacks_peers ? "no peer access" : "waived by nvbandwidth",
                               *waiver->reason ? ": " : "", waiver->reason);
        }
    return 0;
}

/* Without a reason, the only thing that waives a test on one node is having no peers at all. */
static int finish(p2pb_log *log)
{
    if (state_of(log)->has_sums && log->result_count == 0 && log->draft->complete)
        return p2pb_fail(log->error, P2PB_BAD_INPUT,
                         "%s: only nvbandwidth's SUM lines, which hide the slow path among the "
                         "others; give the unfiltered log, with its matrices",
                         log->input->name);
    const bool may_lack_peers =
        !p2pb_log_has_result(log, "device_to_device") && !p2pb_log_has_result(log, "one_");
    bool lacks_peers = may_lack_peers && state_of(log)->nameless_waiver;
    for (int i = 0; i < state_of(log)->waiver_count; i++) {
        const bool for_peers = may_lack_peers && state_of(log)->waivers[i].lacks_peers;
        lacks_peers |= for_peers;
        if (skip_waived(log, &state_of(log)->waivers[i], for_peers) != 0)
            return -1;
    }
    for (int gpu = 0; lacks_peers && gpu < p2pb_log_gpu_count(log); gpu++)
        for (int peer = 0; peer < p2pb_log_gpu_count(log); peer++)
            log->peers[gpu][peer] = P2PB_NO;
    if (*log->running &&
        !p2pb_log_has_result(log, log->running)) /* it hung, was stopped, or is cut */
        log->draft->complete = false;
    return 0;
}

/* Skipping verification leaves no mark in the output, but a pasted prompt shows it. */
static int begin(p2pb_log *log, char *text)
{
    state_of(log)->unverified = p2pb_ran_with_option(text, P2PB_NVBANDWIDTH, "-s") ||
                                p2pb_ran_with_option(text, P2PB_NVBANDWIDTH, "--skipVerification");
    for (char *json = text; (json = p2pb_find_nvbandwidth_json(json));)
        if (p2pb_nvbandwidth_json(log, json) != 0)
            return -1;
    return 0;
}

static const char *const landmarks[] = {
    P2PB_NVBANDWIDTH_BANNER, P2PB_NVBANDWIDTH_KEY, "Running device_",
    "Running host_",         "Running all_to_",    "Running one_to_",
    "Running multinode_",    "memcpy CE ",         "memcpy SM ",
    "SUM device_",           "SUM host_",          NULL};

const p2pb_importer p2pb_nvbandwidth_importer = {
    .tool = P2PB_NVBANDWIDTH,
    .state_bytes = sizeof(p2pb_nvbandwidth_state),
    .json_key = P2PB_NVBANDWIDTH_KEY,
    .closing_note = "NOTE: The reported results",
    .landmarks = landmarks,
    .chooses_tests = true,
    .begin = begin,
    .detect = p2pb_nvbandwidth_detect,
    .is_failure = p2pb_nvbandwidth_is_failure,
    .line = p2pb_nvbandwidth_line,
    .finish = finish,
};
