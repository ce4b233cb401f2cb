/* Plans the cells between hosts that one host drives. */
#include "measure/rack/share.h"

#include "core/base.h"
#include "measure/plan/abandon.h"
#include "measure/plan/pattern.h"
#include "measure/plan/rounds.h"
#include "measure/plan/selection.h"

#include <fnmatch.h>
#include <string.h>

/* Of the others, a host could not keep in step with the hosts that drive the other flows. Batches
 * and graphs of copies are a matter of the driver on one host. */
static const struct {
    const char *name;
    p2pb_across way;
} ways[] = {
    {"copy.ce.write", P2PB_ACROSS_PAIRS},      {"copy.ce.read", P2PB_ACROSS_PAIRS},
    {"copy.sm.write", P2PB_ACROSS_PAIRS},      {"copy.sm.read", P2PB_ACROSS_PAIRS},
    {"copy.tma.write", P2PB_ACROSS_PAIRS},     {"copy.tma.read", P2PB_ACROSS_PAIRS},
    {"latency.load", P2PB_ACROSS_PAIRS},       {"latency.tma", P2PB_ACROSS_PAIRS},
    {"latency.copy", P2PB_ACROSS_PAIRS},       {"atomic.exact", P2PB_ACROSS_PAIRS},
    {"atomic.latency.*", P2PB_ACROSS_PAIRS},   {"atomic.rate.*", P2PB_ACROSS_PAIRS},
    {"bisect.*.write", P2PB_ACROSS_BISECTION}, {"fanin.*.read", P2PB_ACROSS_FAN_IN},
    {"multicast.*", P2PB_ACROSS_MULTICAST},
};

/* Every profile loads the whole fabric with both engines, as it takes both to fail a collapse. On a
 * node, all-to-all does that. */
static bool is_wanted(const p2pb_plan_options *options, const p2pb_benchmark *benchmark)
{
    if (!options->benchmarks && (benchmark == p2pb_benchmark_find("bisect.ce.write") ||
                                 benchmark == p2pb_benchmark_find("bisect.sm.write")))
        return true;
    return (p2pb_select_benchmark(options, benchmark).pairs & P2PB_PAIRS_PEER) &&
           !p2pb_quick_omits_between_gpus(options, benchmark);
}

p2pb_across p2pb_rack_way(const p2pb_plan_options *options, const p2pb_benchmark *benchmark)
{
    if (!is_wanted(options, benchmark))
        return P2PB_ACROSS_NEVER;
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (fnmatch(ways[i].name, benchmark->name, 0) == 0)
            return ways[i].way;
    return P2PB_ACROSS_NEVER;
}

int p2pb_rack_fan_peers(const p2pb_run *run, const p2pb_rack_hosts *hosts, int gpu,
                        int peers[P2PB_MOST_FAN_PEERS])
{
    int count = 0;
    for (int ahead = 1; ahead < hosts->count && count < P2PB_MOST_FAN_PEERS; ahead++) {
        peers[count] =
            p2pb_rack_counterpart(run, hosts, gpu, (hosts->place_of[gpu] + ahead) % hosts->count);
        count += peers[count] != P2PB_NO_DEVICE;
    }
    return count;
}

typedef struct {
    p2pb_run *share;
    const p2pb_plan_options *options;
    p2pb_rack_hosts hosts;
    p2pb_error *error;
} planner;

/* Skips a cell that one of its GPUs cannot take part in. */
static void check_end(const planner *plan, p2pb_cell *cell, int gpu)
{
    const p2pb_device *device = &plan->share->devices[gpu];
    if (cell->status != P2PB_CELL_PENDING)
        return;
    if (!p2pb_device_is_usable(device, plan->options->force))
        p2pb_cell_skip(cell, P2PB_REASON_UNAVAILABLE, "%s is not available", device->label);
    else if (!p2pb_path_usable(plan->share, gpu, gpu))
        p2pb_cell_skip(cell, P2PB_REASON_LEFT_OUT, "left out: %s failed within %s", device->label,
                       device->host);
    else if (p2pb_is_unregistered(device))
        p2pb_cell_skip(cell, P2PB_REASON_LEFT_OUT, "left out: %s is not registered with the fabric",
                       device->label);
}

static int add_pair(const planner *plan, const p2pb_benchmark *benchmark, int near, int far)
{
    p2pb_run *share = plan->share;
    /* A multicast store is checked where it arrives. */
    const bool inward = p2pb_is_route(benchmark) || p2pb_target_drives(benchmark);
    const int source = inward ? far : near;
    const int target = inward ? near : far;
    p2pb_cell *cell =
        p2pb_run_add_cell(share, benchmark, source, target,
                          p2pb_default_bytes(share, benchmark, source, target), plan->error);
    if (!cell)
        return -1;
    check_end(plan, cell, near);
    check_end(plan, cell, far);
    if (cell->status == P2PB_CELL_PENDING && !p2pb_rack_linked(share, &plan->hosts, near, far))
        p2pb_cell_skip(cell, P2PB_REASON_OTHER_DOMAIN, "the hosts are not in one NVLink domain");
    return 0;
}

static int add_pairs(const planner *plan, const p2pb_benchmark *benchmark, int near)
{
    const p2pb_run *share = plan->share;
    for (int far = 0; far < share->gpu_count; far++)
        if (plan->hosts.place_of[far] != plan->hosts.own && share->devices[far].selected &&
            add_pair(plan, benchmark, near, far) < 0)
            return -1;
    return 0;
}

/* The flows of a fan share one GPU's links, so each needs only its part of the bytes. */
static int add_sum(const planner *plan, const p2pb_benchmark *benchmark, int gpu, const int *peers,
                   int peer_count)
{
    if (peer_count == 0)
        return 0;
    const bool inward = p2pb_pattern_of(benchmark)->sum == P2PB_SUM_OVER_SOURCES;
    const p2pb_benchmark *sized_as =
        p2pb_is_route(benchmark) ? benchmark : p2pb_lone_copy_of(benchmark);
    uint64_t bytes = p2pb_default_bytes(plan->share, sized_as, gpu, *peers);
    for (; peer_count > 1; peer_count /= 2)
        bytes /= 2;
    p2pb_cell *cell = p2pb_run_add_cell(plan->share, benchmark, inward ? P2PB_ALL : gpu,
                                        inward ? gpu : P2PB_ALL, bytes, plan->error);
    if (cell)
        check_end(plan, cell, gpu);
    return cell ? 0 : -1;
}

static int add_cells(const planner *plan, const p2pb_benchmark *benchmark, p2pb_across way, int gpu)
{
    int peers[P2PB_MOST_FAN_PEERS];
    switch (way) {
    case P2PB_ACROSS_PAIRS:
        return add_pairs(plan, benchmark, gpu);
    case P2PB_ACROSS_MULTICAST:
        *peers = p2pb_rack_first_link(plan->share, &plan->hosts, gpu);
        return p2pb_is_sum(benchmark)
                   ? add_sum(plan, benchmark, gpu, peers, *peers != P2PB_NO_DEVICE)
                   : add_pairs(plan, benchmark, gpu);
    case P2PB_ACROSS_BISECTION:
        *peers = p2pb_rack_opposite(plan->share, &plan->hosts, gpu);
        return add_sum(plan, benchmark, gpu, peers, *peers != P2PB_NO_DEVICE);
    case P2PB_ACROSS_FAN_IN:
        return add_sum(plan, benchmark, gpu, peers,
                       p2pb_rack_fan_peers(plan->share, &plan->hosts, gpu, peers));
    case P2PB_ACROSS_NEVER:
        break;
    }
    return 0;
}

static int add_benchmarks(const planner *plan)
{
    const p2pb_host_gpus *own = &plan->hosts.hosts[plan->hosts.own];
    size_t count = 0;
    for (const p2pb_benchmark *benchmark = p2pb_benchmarks(&count); count-- > 0; benchmark++) {
        const p2pb_across way = p2pb_rack_way(plan->options, benchmark);
        for (int gpu = own->first; gpu < own->first + own->count; gpu++)
            if (plan->share->devices[gpu].selected && add_cells(plan, benchmark, way, gpu) < 0)
                return -1;
    }
    return 0;
}

p2pb_run *p2pb_rack_plan(const p2pb_run *rack, const char *host, const p2pb_plan_options *options,
                         p2pb_error *error)
{
    p2pb_run *share = p2pb_run_create(rack->gpu_count, rack->device_count - rack->gpu_count, error);
    if (!share)
        return NULL;
    const size_t count = (size_t)rack->device_count;
    memcpy(share->devices, rack->devices, count * sizeof *rack->devices);
    memcpy(share->paths, rack->paths, count * count * sizeof *rack->paths);
    share->origin = rack->origin;
    share->configuration = rack->configuration;
    share->runtime = rack->runtime;
    TEXT_SET(share->host, "%s", host);
    p2pb_rounds_set_state(share, P2PB_ROUNDS_UNCHECKED);

    planner plan = {.share = share, .options = options, .error = error};
    p2pb_rack_find_hosts(share, &plan.hosts);
    /* A GPU that cost its own host a worker, and worked with no peer there, is left out. */
    bool doubtful[P2PB_MAX_DEVICES] = {false};
    p2pb_find_doubtful_gpus(rack, doubtful);
    for (int gpu = 0; gpu < share->gpu_count; gpu++)
        if (doubtful[gpu])
            p2pb_run_path(share, gpu, gpu)->peer_enabled = P2PB_NO;
    if (plan.hosts.own < 0 || add_benchmarks(&plan) == 0)
        return share;
    p2pb_run_destroy(share);
    return NULL;
}
