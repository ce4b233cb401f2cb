/* Decides which cells a run has, and which of them cannot run. */
#include "core/base.h"
#include "measure/plan/pattern.h"
#include "measure/plan/selection.h"
#include "record/devices.h"

#include <p2pbench/topology.h>
#include <stdlib.h>

/* Raised whenever a change to the measuring code may move a figure; `compare` reports it. */
enum { METHOD_VERSION = 3 };

/* With more GPUs than a node has, `full` stages copies and sweeps sizes only on a ring of the
 * NVLink pairs. All of them would pass the limit on cells. */
enum { MOST_GPUS_IN_FULL = 16 };

typedef struct {
    p2pb_run *run;
    const p2pb_plan_options *options;
    bool quick; /* a health check on GPUs, which leaves out what only repeats a path */
    int gpus_selected;
    const p2pb_benchmark *benchmark;
    p2pb_request request;
} planner;

static unsigned pair_kind(const p2pb_run *run, int source, int target)
{
    if (!p2pb_is_gpu(run, source))
        return p2pb_is_gpu(run, target) ? P2PB_PAIR_FROM_HOST : P2PB_PAIR_HOSTS;
    if (!p2pb_is_gpu(run, target))
        return P2PB_PAIR_TO_HOST;
    return source == target ? P2PB_PAIR_LOCAL : P2PB_PAIR_PEER;
}

static unsigned requested_kinds(p2pb_pairs pairs)
{
    return (pairs & P2PB_PAIRS_PEER ? P2PB_PAIR_PEER : 0U) |
           (pairs & P2PB_PAIRS_LOCAL ? P2PB_PAIR_LOCAL : 0U) |
           (pairs & P2PB_PAIRS_HOST ? P2PB_PAIR_TO_HOST | P2PB_PAIR_FROM_HOST : 0U) |
           (pairs == P2PB_PAIRS_ANY ? P2PB_PAIR_HOSTS : 0U);
}

static bool has_engine(const p2pb_device *device, const p2pb_benchmark *benchmark)
{
    return strtol(device->compute_capability, NULL, 10) >=
           p2pb_engine_of(benchmark)->least_compute_major;
}

static bool has_calls(const p2pb_run *run, const p2pb_benchmark *benchmark)
{
    const int least_version = p2pb_engine_of(benchmark)->least_cuda_version;
    return run->runtime.runtime_version >= least_version &&
           run->runtime.driver_version >= least_version;
}

/* Multicast needs Hopper or later behind NVSwitch. The driver has the last word, when measuring. */
static bool lacks_multicast(const p2pb_run *run, const p2pb_cell *cell, int driver)
{
    const p2pb_path *path = p2pb_cell_path(run, cell);
    return p2pb_pattern_of(cell->benchmark)->proves == P2PB_PROVES_MULTICAST &&
           !(path && path->switched &&
             strtol(run->devices[driver].compute_capability, NULL, 10) >= 9);
}

static bool engine_applies(const planner *plan, const p2pb_cell *cell, int driver)
{
    if (!has_calls(plan->run, plan->benchmark) || lacks_multicast(plan->run, cell, driver))
        return plan->options->benchmarks != NULL;
    /* Of the concurrent patterns `quick` needs only a test of the switch under load. */
    if (plan->quick && p2pb_is_concurrent(plan->benchmark)) {
        const p2pb_path *fastest = p2pb_cell_path(plan->run, cell);
        return fastest && fastest->switched;
    }
    if (!p2pb_engine_of(plan->benchmark)->nvlink_only || plan->request.engine_named)
        return true;
    const p2pb_path *path = p2pb_cell_path(plan->run, cell);
    return has_engine(&plan->run->devices[driver], plan->benchmark) && path &&
           (path->path_class == P2PB_CLASS_NVLINK || path->path_class == P2PB_CLASS_LOCAL);
}

static bool joined_by_nvlink(const p2pb_run *run, int source, int target)
{
    return p2pb_path_usable(run, source, target) &&
           p2pb_run_path(run, source, target)->path_class == P2PB_CLASS_NVLINK;
}

/* Whether the target is the first of the source's NVLink peers, counting on from it in a circle. */
static bool is_next_in_ring(const p2pb_run *run, int source, int target)
{
    int next = (source + 1) % run->gpu_count;
    while (next != target && !(run->devices[next].selected && joined_by_nvlink(run, source, next)))
        next = (next + 1) % run->gpu_count;
    return next == target;
}

/* Whether a pair stays when those joined by NVLink are thinned out to a ring. */
static bool survives_thinning(const planner *plan, int source, int target)
{
    const p2pb_run *run = plan->run;
    return pair_kind(run, source, target) != P2PB_PAIR_PEER ||
           !joined_by_nvlink(run, source, target) || is_next_in_ring(run, source, target) ||
           (p2pb_pattern_of(plan->benchmark)->two_way && is_next_in_ring(run, target, source));
}

/* No program stages a copy between NVLink peers, and one that does tests only their host links. */
static bool staging_applies(const planner *plan, int source, int target)
{
    const p2pb_plan_options *options = plan->options;
    if (plan->quick)
        return !joined_by_nvlink(plan->run, source, target);
    return options->benchmarks ||
           (options->profile == P2PB_FULL && plan->gpus_selected <= MOST_GPUS_IN_FULL) ||
           survives_thinning(plan, source, target);
}

static bool pair_applies(const planner *plan, int source, int target)
{
    const p2pb_run *run = plan->run;
    const p2pb_benchmark *benchmark = plan->benchmark;
    const unsigned kind = pair_kind(run, source, target);
    if (!run->devices[source].selected || !run->devices[target].selected ||
        !(kind & p2pb_benchmark_pairs(benchmark) & requested_kinds(plan->request.pairs)))
        return false;
    if (kind & (P2PB_PAIR_TO_HOST | P2PB_PAIR_FROM_HOST)) {
        const int host = kind == P2PB_PAIR_TO_HOST ? target : source;
        const int nearest = p2pb_run_nearest_host(run, kind == P2PB_PAIR_TO_HOST ? source : target);
        if (p2pb_is_concurrent(benchmark) || p2pb_is_route(benchmark))
            return host == nearest;
        return host == nearest || !plan->quick || !run->devices[nearest].selected;
    }
    if (p2pb_quick_omits_between_gpus(plan->options, benchmark))
        return false;
    if (p2pb_is_staged(benchmark))
        return staging_applies(plan, source, target);
    return !plan->quick || kind != P2PB_PAIR_HOSTS || source == target;
}

static const char *device_obstacle(const planner *plan, int index)
{
    if (index == P2PB_ALL)
        return NULL;
    const p2pb_device *device = &plan->run->devices[index];
    if (p2pb_device_is_usable(device, plan->options->force))
        return NULL;
    return device->status_message[0] ? device->status_message : "the device is not available";
}

static const char *processor_obstacle(const planner *plan, int source, int target)
{
    const p2pb_run *run = plan->run;
    const bool both_ends_run = p2pb_pattern_of(plan->benchmark)->both_ends_run;
    if (pair_kind(run, source, target) == P2PB_PAIR_HOSTS && run->devices[source].compute_units < 1)
        return "this process may use no CPU of the source node";
    if (both_ends_run && !p2pb_is_gpu(run, target) &&
        run->devices[target].compute_units < (source == target ? 2 : 1))
        return "this process may use too few CPUs of the target node";
    return NULL;
}

static bool has_peer(const p2pb_run *run, int gpu)
{
    for (int peer = 0; peer < run->gpu_count; peer++)
        if (peer != gpu && run->devices[peer].selected && p2pb_path_usable(run, gpu, peer))
            return true;
    return false;
}

/* Skips a cell that cannot run. */
static void skip_if_impossible(const planner *plan, p2pb_cell *cell, int driver)
{
    const p2pb_run *run = plan->run;
    const p2pb_benchmark *benchmark = plan->benchmark;
    const p2pb_engine_traits *engine = p2pb_engine_of(benchmark);
    const int source = cell->source;
    const int target = cell->target;
    const bool sum = p2pb_is_sum(benchmark);
    const bool reachable =
        sum ? has_peer(run, driver) || p2pb_pattern_of(benchmark)->proves == P2PB_PROVES_SOFTWARE
            : p2pb_is_staged(benchmark) ||
                  (p2pb_path_usable(run, source, target) && p2pb_path_usable(run, target, source));
    const char *obstacle = device_obstacle(plan, source);
    if (obstacle || (obstacle = device_obstacle(plan, target)))
        p2pb_cell_skip(cell, P2PB_REASON_UNAVAILABLE, "%s", obstacle);
    else if (!has_engine(&run->devices[driver], benchmark))
        p2pb_cell_skip(cell, P2PB_REASON_UNSUPPORTED, "%s needs compute capability %d.0",
                       engine->title, engine->least_compute_major);
    else if (!has_calls(run, benchmark))
        p2pb_cell_skip(cell, P2PB_REASON_UNSUPPORTED, "%s needs a build and a driver of CUDA %d.%d",
                       engine->title, engine->least_cuda_version / 1000,
                       engine->least_cuda_version % 1000 / 10);
    else if (lacks_multicast(run, cell, driver))
        p2pb_cell_skip(cell, P2PB_REASON_UNSUPPORTED,
                       "multicast needs NVSwitch and compute capability 9.0");
    else if (!reachable)
        p2pb_cell_skip(cell, P2PB_REASON_NO_PEER_ACCESS, "no peer access");
    else if (p2pb_pattern_of(benchmark)->native_atomics &&
             p2pb_run_path(run, source, target)->native_atomics != P2PB_YES)
        p2pb_cell_skip(cell, P2PB_REASON_NO_NATIVE_ATOMICS, "no native atomics");
    else if (!sum && (obstacle = processor_obstacle(plan, source, target)))
        p2pb_cell_skip(cell, P2PB_REASON_NO_CPU, "%s", obstacle);
}

static int add_sweep(const planner *plan, const p2pb_cell *like, p2pb_error *error)
{
    const p2pb_plan_options *options = plan->options;
    const p2pb_benchmark *benchmark = plan->benchmark;
    const uint64_t *sizes = options->sizes;
    size_t count = p2pb_pattern_of(benchmark)->sweepable ? options->size_count : 0;
    uint64_t doublings[19]; /* 4 KiB to 1 GiB */
    static const uint64_t block_counts[] = {1, 2, 4, 6, 8, 12, 16, 20, 24, 32, 48, 64, 96, 128};
    uint64_t block_sizes[COUNT_OF(block_counts)];
    if (p2pb_pattern_of(benchmark)->by_blocks) {
        for (count = 0; count < COUNT_OF(block_counts) &&
                        block_counts[count] * P2PB_BYTES_PER_BLOCK < like->bytes;
             count++)
            block_sizes[count] = block_counts[count] * P2PB_BYTES_PER_BLOCK;
        sizes = block_sizes;
    }
    if (!options->size_count && options->profile == P2PB_FULL &&
        p2pb_pattern_of(benchmark)->lone_copy && p2pb_engine_of(benchmark)->swept_in_full &&
        (plan->gpus_selected <= MOST_GPUS_IN_FULL ||
         survives_thinning(plan, like->source, like->target))) {
        for (count = 0; count < COUNT_OF(doublings); count++)
            doublings[count] = KIB(4) << count;
        sizes = doublings;
    }
    for (size_t i = 0; i < count; i++) {
        if (sizes[i] == like->bytes)
            continue;
        p2pb_cell *cell =
            p2pb_run_add_cell(plan->run, benchmark, like->source, like->target, sizes[i], error);
        if (!cell)
            return -1;
        cell->sweep = true;
    }
    return 0;
}

static int add_cells(const planner *plan, int source, int target, p2pb_error *error)
{
    const p2pb_benchmark *benchmark = plan->benchmark;
    const p2pb_cell like = {
        .benchmark = benchmark,
        .source = source,
        .target = target,
        .bytes = p2pb_default_bytes(plan->run, benchmark, source, target),
    };
    const bool target_drives =
        source == P2PB_ALL || (p2pb_target_drives(benchmark) && target != P2PB_ALL);
    const int driver = target_drives ? target : source;
    if (!engine_applies(plan, &like, driver))
        return 0;
    p2pb_cell *cell = p2pb_run_add_cell(plan->run, benchmark, source, target, like.bytes, error);
    if (!cell)
        return -1;
    skip_if_impossible(plan, cell, driver);
    return cell->status == P2PB_CELL_PENDING ? add_sweep(plan, &like, error) : 0;
}

static int add_benchmark(const planner *plan, p2pb_error *error)
{
    const p2pb_run *run = plan->run;
    const p2pb_sum sum = p2pb_pattern_of(plan->benchmark)->sum;
    /* One rank still shows whether NCCL starts. */
    const int least_gpus = p2pb_pattern_of(plan->benchmark)->proves == P2PB_PROVES_SOFTWARE ? 1 : 2;
    for (int device = 0; device < run->device_count; device++) {
        if (sum != P2PB_SUM_NONE) {
            const bool inward = sum == P2PB_SUM_OVER_SOURCES;
            if (p2pb_is_gpu(run, device) && run->devices[device].selected &&
                plan->gpus_selected >= least_gpus &&
                add_cells(plan, inward ? P2PB_ALL : device, inward ? device : P2PB_ALL, error) < 0)
                return -1;
            continue;
        }
        for (int target = 0; target < run->device_count; target++)
            if (pair_applies(plan, device, target) && add_cells(plan, device, target, error) < 0)
                return -1;
    }
    return 0;
}

static bool has_bandwidth_cell(const p2pb_run *run)
{
    for (size_t i = 0; i < run->cell_count; i++)
        if (run->cells[i].benchmark->unit == P2PB_UNIT_GBPS &&
            !p2pb_is_route(run->cells[i].benchmark))
            return true;
    return false;
}

int p2pb_plan(p2pb_run *run, const p2pb_plan_options *options, p2pb_error *error)
{
    if (p2pb_plan_check(options, error) < 0)
        return -1;
    TEXT_SET(run->profile, "%s",
             options->benchmarks ? "custom" : p2pb_profile_name(options->profile));
    run->soak_seconds = options->soak_seconds;
    run->complete = false;
    p2pb_property_set(&run->configuration, "method", "%d", METHOD_VERSION);
    /* Figures for the host alone would pass for an answer to a question about GPUs. */
    if (run->gpu_count == 0 && p2pb_plan_needs_gpu(options))
        return 0;
    if (p2pb_require_host_node(run, error) < 0 || p2pb_select_devices(run, options, error) < 0)
        return -1;

    planner plan = {.run = run, .options = options, .gpus_selected = p2pb_chosen_gpus(run)};
    plan.quick = options->profile == P2PB_QUICK && !options->benchmarks && plan.gpus_selected;
    size_t count = 0;
    const p2pb_benchmark *benchmarks = p2pb_benchmarks(&count);
    for (plan.benchmark = benchmarks; plan.benchmark < benchmarks + count; plan.benchmark++) {
        plan.request = p2pb_select_benchmark(options, plan.benchmark);
        if (plan.request.pairs && add_benchmark(&plan, error) < 0)
            return -1;
    }
    if (run->cell_count == 0)
        return p2pb_fail(error, P2PB_BAD_INPUT,
                         "none of the benchmarks '%s' applies to the chosen devices",
                         options->benchmarks ? options->benchmarks : run->profile);
    if (options->soak_seconds > 0 && !has_bandwidth_cell(run))
        return p2pb_fail(error, P2PB_BAD_INPUT,
                         "a soak repeats bandwidth cells, and the chosen benchmarks have none");
    return 0;
}
