#include "measure/plan/selection.h"

#include "core/base.h"
#include "measure/plan/pattern.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *rest;
    char text[128];
} list_item;

/* Steps through a list separated by commas or spaces. */
static bool next_item(list_item *item)
{
    item->rest += strspn(item->rest, ", ");
    const size_t length = strcspn(item->rest, ", ");
    TEXT_SET(item->text, "%.*s", (int)length, item->rest);
    item->rest += length;
    return length > 0;
}

static bool is_empty(const char *list)
{
    return list && !next_item(&(list_item){.rest = list});
}

/* An item is one of nvbandwidth's names, a glob, or the leading parts of a name ("copy.ce"). */
static p2pb_pairs item_pairs(const char *item, const p2pb_benchmark *benchmark)
{
    const p2pb_alias *alias = p2pb_alias_find(item);
    if (alias)
        return strcmp(alias->benchmark, benchmark->name) == 0 ? alias->pairs : 0;
    /* A sweep over SMs is a dozen cells for each pair, which "copy.sm" should not bring. */
    if (p2pb_pattern_of(benchmark)->by_blocks && !strcasestr(item, "blocks"))
        return 0;
    const size_t length = strlen(item);
    const bool leads =
        strncasecmp(item, benchmark->name, length) == 0 && benchmark->name[length] == '.';
    return leads || fnmatch(item, benchmark->name, FNM_CASEFOLD) == 0 ? P2PB_PAIRS_ANY : 0;
}

/* NCCL's figure and a sweep over SMs are shown beside the rate of the links, so they bring the
 * plain copies. */
static p2pb_pairs implied_pairs(const char *item, const p2pb_benchmark *benchmark)
{
    if (!p2pb_pattern_of(benchmark)->lone_copy || !p2pb_engine_of(benchmark)->ordinary ||
        benchmark->operation != P2PB_WRITE)
        return 0;
    if (!p2pb_is_staged(benchmark) && (item_pairs(item, p2pb_benchmark_find("copy.sm.blocks")) ||
                                       item_pairs(item, p2pb_benchmark_find("copy.tma.blocks"))))
        return P2PB_PAIRS_PEER | P2PB_PAIRS_HOST;
    return item_pairs(item, p2pb_benchmark_find("allreduce.nccl")) ? P2PB_PAIRS_PEER : 0;
}

p2pb_request p2pb_select_benchmark(const p2pb_plan_options *options,
                                   const p2pb_benchmark *benchmark)
{
    p2pb_request request = {0};
    if (!options->benchmarks) {
        request.pairs = benchmark->profile <= options->profile ? P2PB_PAIRS_ANY : 0;
        return request;
    }
    for (list_item item = {.rest = options->benchmarks}; next_item(&item);) {
        const p2pb_pairs pairs = item_pairs(item.text, benchmark);
        request.pairs |= pairs | implied_pairs(item.text, benchmark);
        request.engine_named |= pairs && strcasestr(item.text, "tma");
    }
    return request;
}

bool p2pb_quick_omits_between_gpus(const p2pb_plan_options *options,
                                   const p2pb_benchmark *benchmark)
{
    return options->profile == P2PB_QUICK && !options->benchmarks &&
           p2pb_is_plain_copy(benchmark) && benchmark->operation == P2PB_READ;
}

static int check_benchmark_item(const char *item, p2pb_error *error)
{
    size_t count = 0;
    const p2pb_benchmark *benchmarks = p2pb_benchmarks(&count);
    for (size_t i = 0; i < count; i++)
        if (item_pairs(item, &benchmarks[i]))
            return 0;
    return p2pb_fail(error, P2PB_BAD_INPUT,
                     "no benchmark matches '%s'; `p2pbench list` names them all", item);
}

/* Whether a word has the form of a label, a UUID or a PCI address. */
static bool may_name_device(const char *item)
{
    static const char *const forms[] = {"[cg]pu", "[cg]pu[0-9]*", "*-*", "*:*"};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (fnmatch(forms[i], item, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

int p2pb_plan_check(const p2pb_plan_options *options, p2pb_error *error)
{
    const uint64_t most_bytes = MIB(16384);
    if (options->profile > P2PB_FULL)
        return p2pb_fail(error, P2PB_BAD_INPUT, "the profile must be quick, standard or full");
    if (is_empty(options->benchmarks) || is_empty(options->devices))
        return p2pb_fail(error, P2PB_BAD_INPUT, "the list of %s is empty",
                         is_empty(options->devices) ? "devices" : "benchmarks");
    for (list_item item = {.rest = options->benchmarks}; item.rest && next_item(&item);)
        if (check_benchmark_item(item.text, error) < 0)
            return -1;
    for (list_item item = {.rest = options->devices}; item.rest && next_item(&item);)
        if (!may_name_device(item.text))
            return p2pb_fail(error, P2PB_BAD_INPUT,
                             "'%s' is not a device: give gpuN, cpuN, gpu, cpu, a UUID or a PCI "
                             "address",
                             item.text);
    for (size_t i = 0; i < options->size_count; i++)
        if (options->sizes[i] == 0 || options->sizes[i] > most_bytes)
            return p2pb_fail(error, P2PB_BAD_INPUT,
                             "a size of %" PRIu64 " bytes is outside 1 B to 16 GiB",
                             options->sizes[i]);
    return 0;
}

bool p2pb_plan_needs_gpu(const p2pb_plan_options *options)
{
    for (list_item item = {.rest = options->devices}; item.rest && next_item(&item);)
        if (strncasecmp(item.text, "cpu", 3) != 0)
            return true;
    return !options->devices;
}

static int select_item(p2pb_run *run, const char *item, p2pb_error *error)
{
    const bool gpus = strcasecmp(item, "gpu") == 0;
    if (gpus || strcasecmp(item, "cpu") == 0) {
        for (int device = 0; device < run->device_count; device++)
            run->devices[device].selected |= p2pb_is_gpu(run, device) == gpus;
        return 0;
    }
    const int device = p2pb_run_find_device(run, item);
    if (device < 0)
        return p2pb_fail(error, P2PB_BAD_INPUT,
                         "there is no device '%s': this process sees %d GPU(s) and %d host "
                         "node(s), which `p2pbench info` lists",
                         item, run->gpu_count, run->device_count - run->gpu_count);
    run->devices[device].selected = true;
    return 0;
}

int p2pb_select_devices(p2pb_run *run, const p2pb_plan_options *options, p2pb_error *error)
{
    for (int device = 0; device < run->device_count; device++)
        run->devices[device].selected = !options->devices;
    for (list_item item = {.rest = options->devices}; item.rest && next_item(&item);)
        if (select_item(run, item.text, error) < 0)
            return -1;
    return 0;
}

int p2pb_require_host_node(const p2pb_run *run, p2pb_error *error)
{
    if (run->device_count > run->gpu_count)
        return 0;
    return p2pb_fail(error, P2PB_BAD_INPUT,
                     "the run has no host node, and measuring needs one; p2pb_probe finds them");
}
