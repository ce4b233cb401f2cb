#include "measure/plan/pattern.h"

#include "core/base.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool p2pb_path_usable(const p2pb_run *run, int source, int target)
{
    const p2pb_path *path = p2pb_run_path(run, source, target);
    const bool peers = source != target && p2pb_is_gpu(run, source) && p2pb_is_gpu(run, target);
    return path->peer_enabled != P2PB_NO && (!peers || path->peer_supported == P2PB_YES);
}

static bool pair_usable(const p2pb_run *run, int one, int other)
{
    return p2pb_path_usable(run, one, other) && p2pb_path_usable(run, other, one);
}

bool p2pb_peers_limited(const p2pb_run *run)
{
    for (int gpu = 0; gpu < run->gpu_count; gpu++) {
        int unswitched = 0;
        for (int peer = 0; peer < run->gpu_count; peer++)
            unswitched += peer != gpu && run->devices[peer].selected &&
                          p2pb_path_usable(run, gpu, peer) &&
                          !p2pb_run_path(run, gpu, peer)->switched;
        if (run->devices[gpu].selected && unswitched > P2PB_PEER_LIMIT)
            return true;
    }
    return false;
}

/* Sizes. A queued copy costs about 3 us, so each is chosen to last 0.5 ms or more. */

static uint64_t path_bytes(const p2pb_path *path, bool between_hosts)
{
    if (between_hosts)
        return MIB(128);
    switch (path->path_class) {
    case P2PB_CLASS_LOCAL:
        /* 768 MiB is also six times the largest L2, and is enough for an H100's memory. */
        return MIB(768) * (uint64_t)fmin(fmax(1, ceil(path->peak_gbps / 1700)), 8);
    case P2PB_CLASS_NVLINK:
    case P2PB_CLASS_C2C:
        return path->peak_gbps > 500 ? MIB(512) : path->peak_gbps > 100 ? MIB(256) : MIB(64);
    default:
        return MIB(64);
    }
}

/* A staged copy starts five times as slowly, and goes as fast as the link to the host allows. */
static uint64_t staged_bytes(const p2pb_run *run, int gpu)
{
    const double gbps = p2pb_run_path(run, gpu, p2pb_run_nearest_host(run, gpu))->peak_gbps;
    return gbps > 100 ? MIB(256) : gbps > 40 ? MIB(128) : MIB(64);
}

/* The flows of a fan share one GPU's links, so each needs only its part of the bytes. */
static uint64_t sum_bytes(const p2pb_run *run, p2pb_pattern pattern, int gpu)
{
    uint64_t bytes = 0;
    uint64_t peers = 0;
    for (int peer = 0; peer < run->gpu_count; peer++) {
        if (peer == gpu || !run->devices[peer].selected)
            continue;
        const uint64_t alone = path_bytes(p2pb_run_path(run, gpu, peer), false);
        bytes = alone > bytes ? alone : bytes;
        peers++;
    }
    if (pattern != P2PB_PATTERN_RING && pattern != P2PB_PATTERN_BISECT)
        for (; peers > 1; peers /= 2)
            bytes /= 2;
    return bytes;
}

uint64_t p2pb_default_bytes(const p2pb_run *run, const p2pb_benchmark *benchmark, int source,
                            int target)
{
    const p2pb_pattern pattern = benchmark->pattern;
    if (p2pb_is_route(benchmark))
        return benchmark->unit == P2PB_UNIT_GBPS ? MIB(256) : MIB(2);
    if (p2pb_pattern_of(benchmark)->by_blocks)
        return (uint64_t)run->devices[source].compute_units * P2PB_BYTES_PER_BLOCK;
    if (p2pb_is_sum(benchmark))
        return sum_bytes(run, pattern, source == P2PB_ALL ? target : source);
    if (pattern == P2PB_PATTERN_LATENCY_COPY || pattern == P2PB_PATTERN_LATENCY_ISSUE ||
        pattern == P2PB_PATTERN_LATENCY_BULK)
        return 16;
    if (benchmark->unit != P2PB_UNIT_GBPS)
        return 8;
    if (p2pb_is_staged(benchmark))
        return staged_bytes(run, source);
    return path_bytes(p2pb_run_path(run, source, target),
                      p2pb_engine_of(benchmark)->route == P2PB_ROUTE_HOSTS);
}

/* Groups. */

int p2pb_flows_capacity(const p2pb_run *run)
{
    return run->gpu_count * (run->gpu_count + 1) + 1;
}

int p2pb_flows_create(p2pb_flow_group *group, const p2pb_run *run, p2pb_error *error)
{
    const size_t capacity = (size_t)p2pb_flows_capacity(run);
    group->flows = p2pb_allocate(capacity, sizeof *group->flows, error);
    group->results = p2pb_allocate(capacity, sizeof *group->results, error);
    group->cells = p2pb_allocate(capacity, sizeof *group->cells, error);
    return group->flows && group->results && group->cells ? 0 : -1;
}

void p2pb_flows_destroy(p2pb_flow_group *group)
{
    free(group->cells);
    free(group->results);
    free(group->flows);
}

static uint64_t take_slice(p2pb_flow_group *group, int device, uint64_t bytes)
{
    const uint64_t page_bytes = MIB(2);
    const uint64_t offset = group->arena_bytes[device];
    group->arena_bytes[device] += (bytes + page_bytes - 1) / page_bytes * page_bytes;
    return offset;
}

static void lay_out(p2pb_flow_group *group)
{
    memset(group->lanes, 0, sizeof group->lanes);
    memset(group->arena_bytes, 0, sizeof group->arena_bytes);
    for (p2pb_flow *flow = group->flows; flow < group->flows + group->flow_count; flow++) {
        const bool same_lane = flow->turn > 0 && flow[-1].driver == flow->driver;
        flow->lane = same_lane ? flow[-1].lane : group->lanes[flow->driver]++;
        flow->source_offset = take_slice(group, flow->source, flow->bytes);
        flow->target_offset = take_slice(group, flow->target, flow->bytes);
    }
}

void p2pb_flows_fail(p2pb_flow_group *group, p2pb_cell_status status, const char *note)
{
    for (int i = 0; i < group->result_count; i++)
        p2pb_cell_fail(&group->results[i], status, "%s", note);
}

void p2pb_flows_skip(p2pb_flow_group *group, p2pb_cell_reason reason, const char *note)
{
    for (int i = 0; i < group->result_count; i++)
        p2pb_cell_skip(&group->results[i], reason, "%s", note);
}

void p2pb_flows_shrink(p2pb_flow_group *group)
{
    for (int i = 0; i < group->flow_count; i++)
        group->flows[i].bytes /= 2;
    for (int i = 0; i < group->result_count; i++)
        group->results[i].bytes /= 2;
    lay_out(group);
}

static void add_flow(p2pb_flow_group *group, p2pb_operation operation, int source, int target,
                     uint64_t bytes, int result)
{
    group->flows[group->flow_count++] = (p2pb_flow){
        .source = source,
        .target = target,
        .driver = operation == P2PB_READ ? target : source,
        .result = result,
        .bytes = bytes,
    };
}

static int add_result(p2pb_flow_group *group, const p2pb_run *run, const p2pb_cell *cell)
{
    group->cells[group->result_count] = (size_t)(cell - run->cells);
    group->results[group->result_count] = *cell;
    group->results[group->result_count].clock_mhz = 0;
    return group->result_count++;
}

static bool is_live(const p2pb_cell *cell)
{
    return cell->status == P2PB_CELL_PENDING || cell->status == P2PB_CELL_OK;
}

/* The live cell of the same pattern, engine and size as `like`, if the plan has one. */
static const p2pb_cell *find_twin(const p2pb_run *run, const p2pb_cell *like,
                                  p2pb_operation operation, int source, int target)
{
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++)
        if (cell->source == source && cell->target == target && cell->sweep == like->sweep &&
            (!cell->sweep || cell->bytes == like->bytes) &&
            cell->benchmark->pattern == like->benchmark->pattern &&
            cell->benchmark->engine == like->benchmark->engine &&
            cell->benchmark->operation == operation && is_live(cell))
            return cell;
    return NULL;
}

/* Adds one flow, which is timed if it has a cell and is load otherwise. */
static void add_twin(p2pb_flow_group *group, const p2pb_run *run, const p2pb_cell *like, int source,
                     int target)
{
    const p2pb_operation operation = !p2pb_is_gpu(run, source)   ? P2PB_READ
                                     : !p2pb_is_gpu(run, target) ? P2PB_WRITE
                                                                 : like->benchmark->operation;
    const p2pb_cell *twin = find_twin(run, like, operation, source, target);
    add_flow(group, operation, source, target, twin ? twin->bytes : like->bytes,
             twin ? add_result(group, run, twin) : P2PB_NO_RESULT);
}

/* The GPUs that take part in concurrent patterns: those that have work of their own left or done.
 */
typedef struct {
    int count;
    int gpus[P2PB_MAX_DEVICES];
} team;

static team find_team(const p2pb_run *run, const p2pb_cell *like)
{
    bool takes_part[P2PB_MAX_DEVICES] = {false};
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
        if (cell->benchmark != like->benchmark || !is_live(cell))
            continue;
        if (cell->source != P2PB_ALL)
            takes_part[cell->source] = true;
        if (cell->target != P2PB_ALL)
            takes_part[cell->target] = true;
    }
    team found = {0};
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        if (takes_part[gpu])
            found.gpus[found.count++] = gpu;
    return found;
}

/* Whether the GPU at one place of the team sends to the one `ahead` places on. */
static bool sends_to(p2pb_pattern pattern, int count, int place, int ahead, bool limited)
{
    const int half = count / 2;
    switch (pattern) {
    case P2PB_PATTERN_RING:
        return ahead == 1;
    case P2PB_PATTERN_BISECT:
        return place < 2 * half && ahead == (place < half ? half : count - half);
    default:
        /* The nearest places on both sides, so that no GPU has more peers than its limit. */
        return !limited || ahead <= P2PB_PEER_LIMIT / 2 || count - ahead <= P2PB_PEER_LIMIT / 2;
    }
}

/* The bulk copy leaves NVLink only in a cell that was asked for on another kind of path. */
static bool engine_reaches(const p2pb_run *run, const p2pb_cell *cell, int gpu, int peer)
{
    if (!p2pb_engine_of(cell->benchmark)->nvlink_only)
        return true;
    for (int other = 0; other < run->gpu_count; other++)
        if (p2pb_run_path(run, gpu, other)->path_class == P2PB_CLASS_NVLINK)
            return p2pb_run_path(run, gpu, peer)->path_class == P2PB_CLASS_NVLINK;
    return true;
}

static void add_sum(p2pb_flow_group *group, const p2pb_run *run, const p2pb_cell *cell,
                    const team *members, int place)
{
    const p2pb_benchmark *benchmark = cell->benchmark;
    const bool inward = p2pb_pattern_of(benchmark)->sum == P2PB_SUM_OVER_SOURCES;
    const bool limited = p2pb_peers_limited(run);
    const int gpu = members->gpus[place];
    const int first_flow = group->flow_count;
    for (int ahead = 1; ahead < members->count; ahead++) {
        const int peer = members->gpus[(place + ahead) % members->count];
        if (sends_to(benchmark->pattern, members->count, place, ahead, limited) &&
            pair_usable(run, gpu, peer) && engine_reaches(run, cell, gpu, peer))
            add_flow(group, benchmark->operation, inward ? peer : gpu, inward ? gpu : peer,
                     cell->bytes, group->result_count);
    }
    if (group->flow_count > first_flow)
        add_result(group, run, cell);
}

static void add_concurrent(p2pb_flow_group *group, const p2pb_run *run, const p2pb_cell *cell)
{
    const p2pb_pattern_traits *pattern = p2pb_pattern_of(cell->benchmark);
    const team members = find_team(run, cell);
    for (int place = 0; place < members.count; place++) {
        const int gpu = members.gpus[place];
        const int host = p2pb_run_nearest_host(run, gpu);
        if (pattern->contention == P2PB_CONTENTION_ONE_GPU) {
            if (gpu == cell->source || gpu == cell->target)
                add_sum(group, run, cell, &members, place);
        } else if (pattern->contention == P2PB_CONTENTION_PEERS) {
            add_sum(group, run, find_twin(run, cell, cell->benchmark->operation, gpu, P2PB_ALL),
                    &members, place);
        } else if (pair_usable(run, gpu, host)) {
            const bool both_ways = pattern->two_way;
            if (both_ways || cell->benchmark->operation == P2PB_READ)
                add_twin(group, run, cell, host, gpu);
            if (both_ways || cell->benchmark->operation == P2PB_WRITE)
                add_twin(group, run, cell, gpu, host);
        }
    }
}

/* NCCL goes round a pair that has no peer access. Multicast does not. */
static bool splits_team(const p2pb_run *run, p2pb_proof proves, int one, int other)
{
    if (proves == P2PB_PROVES_MULTICAST)
        return !pair_usable(run, one, other);
    return p2pb_run_path(run, one, other)->peer_enabled == P2PB_NO ||
           p2pb_run_path(run, other, one)->peer_enabled == P2PB_NO;
}

/* A path that has failed would fail the collective too, and one fault would show as two. So the
 * GPU with the most such paths leaves the team, until there are none. */
static void drop_failed(team *members, const p2pb_run *run, p2pb_proof proves)
{
    for (;;) {
        int worst = 0;
        int most_failed = 0;
        for (int place = 0; place < members->count; place++) {
            int failed = 0;
            for (int other = 0; other < members->count; other++)
                failed += splits_team(run, proves, members->gpus[place], members->gpus[other]);
            worst = failed > most_failed ? place : worst;
            most_failed = failed > most_failed ? failed : most_failed;
        }
        if (!most_failed)
            return;
        memmove(&members->gpus[worst], &members->gpus[worst + 1],
                (size_t)(--members->count - worst) * sizeof *members->gpus);
    }
}

static void add_collective(p2pb_flow_group *group, const p2pb_run *run, const p2pb_cell *like)
{
    const p2pb_proof proves = p2pb_pattern_of(like->benchmark)->proves;
    team members = find_team(run, like);
    drop_failed(&members, run, proves);
    if (proves == P2PB_PROVES_MULTICAST && members.count < 2)
        return;
    bool in_team[P2PB_MAX_DEVICES] = {false};
    for (int place = 0; place < members.count; place++) {
        const int gpu = members.gpus[place];
        in_team[gpu] = true;
        add_flow(group, P2PB_WRITE, gpu, gpu, like->bytes, P2PB_NO_RESULT);
    }
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++)
        if (cell->benchmark == like->benchmark && is_live(cell) &&
            (cell->source == P2PB_ALL || in_team[cell->source]) &&
            (cell->target == P2PB_ALL || in_team[cell->target]))
            add_result(group, run, cell);
}

/* A GPU has one copy engine for all its peers behind a switch, which takes streams in no known
 * order. Two senders that picked the same receiver would halve each other, so each goes round the
 * ring. Reads wait for each other only where several GPUs send, as that exposes their hand-overs.
 */
static void assign_turns(p2pb_flow_group *group, const p2pb_run *run)
{
    if (group->benchmark->engine != P2PB_ENGINE_CE)
        return;
    for (p2pb_flow *flow = group->flows + 1; flow < group->flows + group->flow_count; flow++) {
        const p2pb_flow *before = flow - 1;
        if (flow->source == before->source &&
            (flow->driver == before->driver || group->result_count > 1) &&
            p2pb_run_path(run, flow->source, flow->target)->switched &&
            p2pb_run_path(run, before->source, before->target)->switched)
            flow->turn = before->turn + 1;
    }
}

void p2pb_flows_begin(p2pb_flow_group *group, const p2pb_benchmark *benchmark)
{
    group->benchmark = benchmark;
    group->round = false;
    group->flow_count = 0;
    group->result_count = 0;
    lay_out(group);
}

/* A cell's own flow, and its reverse if the pattern has one. */
static void add_pair(p2pb_flow_group *group, const p2pb_run *run, const p2pb_cell *cell)
{
    const p2pb_benchmark *benchmark = cell->benchmark;
    const p2pb_operation operation = p2pb_target_drives(benchmark) ? P2PB_READ : P2PB_WRITE;
    const int batch_copies = p2pb_engine_of(benchmark)->batch_copies;
    const int anchor = group->flow_count;
    add_flow(group, operation, cell->source, cell->target,
             cell->bytes * (uint64_t)(batch_copies ? batch_copies : 1),
             add_result(group, run, cell));
    if (p2pb_pattern_of(benchmark)->contention == P2PB_CONTENTION_REVERSE)
        add_twin(group, run, cell, cell->target, cell->source);
    for (int i = anchor; i < group->flow_count; i++)
        group->flows[i].anchor = anchor;
}

void p2pb_flows_build_round(p2pb_flow_group *group, const p2pb_run *run, const size_t *cells,
                            int count)
{
    bool taken[P2PB_MAX_DEVICES] = {false};
    p2pb_flows_begin(group, run->cells[cells[0]].benchmark);
    group->round = true;
    for (int i = 0; i < count; i++) {
        const p2pb_cell *cell = &run->cells[cells[i]];
        if (taken[cell->source] || taken[cell->target])
            continue;
        taken[cell->source] = taken[cell->target] = true;
        add_pair(group, run, cell);
    }
    lay_out(group);
}

void p2pb_flows_build(p2pb_flow_group *group, const p2pb_run *run, size_t cell_index)
{
    const p2pb_cell *cell = &run->cells[cell_index];
    const p2pb_benchmark *benchmark = cell->benchmark;
    const p2pb_proof proves = p2pb_pattern_of(benchmark)->proves;
    p2pb_flows_begin(group, benchmark);
    if (proves == P2PB_PROVES_MULTICAST || proves == P2PB_PROVES_SOFTWARE)
        add_collective(group, run, cell);
    else if (p2pb_is_concurrent(benchmark))
        add_concurrent(group, run, cell);
    else
        add_pair(group, run, cell);

    bool measures_cell = false;
    for (int i = 0; i < group->result_count; i++)
        measures_cell |= group->cells[i] == cell_index;
    if (!measures_cell)
        p2pb_flows_begin(group, benchmark);
    assign_turns(group, run);
    lay_out(group);
}

void p2pb_flows_single(p2pb_flow_group *group, const p2pb_benchmark *benchmark, int source,
                       int target, uint64_t bytes)
{
    p2pb_flows_begin(group, benchmark);
    group->results[group->result_count++] =
        (p2pb_cell){.benchmark = benchmark, .source = source, .target = target, .bytes = bytes};
    add_flow(group, benchmark->operation, source, target, bytes, 0);
    lay_out(group);
}
