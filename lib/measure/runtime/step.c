#include "measure/runtime/step.h"

#include "core/base.h"
#include "measure/methods/engine.h"
#include "measure/methods/methods.h"
#include "measure/routes/routes.h"
#include "measure/runtime/launch.h"
#include "measure/runtime/peers.h"
#include "measure/runtime/wake.h"

#include <p2pbench/units.h>
#include <string.h>

static const p2pb_method methods[P2PB_PATTERN_COUNT] = {
    [P2PB_PATTERN_COPY] = p2pb_measure_copies,
    [P2PB_PATTERN_BIDIR] = p2pb_measure_copies,
    [P2PB_PATTERN_FANOUT] = p2pb_measure_copies,
    [P2PB_PATTERN_FANIN] = p2pb_measure_copies,
    [P2PB_PATTERN_ALLTOALL] = p2pb_measure_copies,
    [P2PB_PATTERN_RING] = p2pb_measure_copies,
    [P2PB_PATTERN_BISECT] = p2pb_measure_copies,
    [P2PB_PATTERN_ALLHOST] = p2pb_measure_copies,
    [P2PB_PATTERN_ALLHOST_BIDIR] = p2pb_measure_copies,
    [P2PB_PATTERN_LATENCY_COPY] = p2pb_measure_copies,
    [P2PB_PATTERN_LATENCY_ISSUE] = p2pb_measure_copies,
    [P2PB_PATTERN_LATENCY_LOAD] = p2pb_measure_load_latency,
    [P2PB_PATTERN_LATENCY_PINGPONG] = p2pb_measure_pingpong,
    [P2PB_PATTERN_ATOMIC_ORDER] = p2pb_measure_order,
    [P2PB_PATTERN_ATOMIC_EXACT] = p2pb_measure_atomic_count,
    [P2PB_PATTERN_ATOMIC_CONTENDED] = p2pb_measure_atomic_count,
    [P2PB_PATTERN_ATOMIC_LATENCY] = p2pb_measure_atomic_speed,
    [P2PB_PATTERN_ATOMIC_RATE] = p2pb_measure_atomic_speed,
    [P2PB_PATTERN_LOCAL] = p2pb_measure_local_rate,
    [P2PB_PATTERN_BLOCKS] = p2pb_measure_copies,
    [P2PB_PATTERN_LATENCY_BULK] = p2pb_measure_load_latency,
    [P2PB_PATTERN_MULTICAST_EXACT] = p2pb_measure_multicast,
    [P2PB_PATTERN_MULTICAST_WRITE] = p2pb_measure_multicast,
    [P2PB_PATTERN_MULTICAST_REDUCE] = p2pb_measure_multicast,
    [P2PB_PATTERN_SHARING_VMM] = p2pb_prove_vmm_sharing,
    [P2PB_PATTERN_SHARING_IPC] = p2pb_prove_ipc_sharing,
    [P2PB_PATTERN_ALLREDUCE] = p2pb_measure_allreduce,
};

int p2pb_begin_chore(p2pb_session *session, const char *description, double deadline_seconds)
{
    p2pb_step step = {.device = P2PB_ALL, .peer = P2PB_ALL, .deadline_seconds = deadline_seconds};
    TEXT_SET(step.description, "%s", description);
    return p2pb_session_begin(session, &step);
}

/* Time for one sample over a path that works but crawls, as one through an IOMMU can. */
static double deadline_seconds(const p2pb_session *session, const p2pb_flow_group *group)
{
    uint64_t most_bytes = 0;
    for (int device = 0; device < session->run->device_count; device++)
        if (group->arena_bytes[device] > most_bytes)
            most_bytes = group->arena_bytes[device];
    const double crawling_bytes_per_second = 2e8;
    return 3 + (double)most_bytes / crawling_bytes_per_second;
}

static int begin_step(p2pb_session *session, size_t index, const char *activity, int device,
                      int peer, double seconds)
{
    const p2pb_run *run = session->run;
    p2pb_step step = {.has_cell = true,
                      .cell = index,
                      .device = device,
                      .peer = peer,
                      .deadline_seconds = seconds};
    TEXT_SET(step.description, "%s %s -> %s", activity, p2pb_run_label(run, device),
             p2pb_run_label(run, peer));
    return p2pb_session_begin(session, &step);
}

/* Returns 1 if the pair needed proving, as cells may then have ended. */
static int prove(p2pb_session *session, size_t cell, int source, int target)
{
    const double proof_seconds = 3;
    if (p2pb_run_path(session->run, source, target)->peer_enabled != P2PB_UNKNOWN &&
        p2pb_run_path(session->run, target, source)->peer_enabled != P2PB_UNKNOWN)
        return 0;
    if (begin_step(session, cell, "first transfer", source, target, proof_seconds) < 0 ||
        p2pb_prove_pair(session, source, target) < 0)
        return -1;
    return 1;
}

static int prove_one_pair(p2pb_session *session, const p2pb_flow_group *group, size_t cell)
{
    int proved = 0;
    for (int i = 0; proved == 0 && i < group->flow_count; i++)
        proved = prove(session, cell, group->flows[i].source, group->flows[i].target);
    return proved;
}

int p2pb_prove_own_paths(p2pb_session *session)
{
    const p2pb_run *run = session->run;
    for (size_t i = 0; i < run->cell_count; i++) {
        const p2pb_cell *cell = &run->cells[i];
        const bool between_gpus = p2pb_cell_ends(run, cell) == P2PB_ENDS_PEERS;
        if (cell->status == P2PB_CELL_PENDING && !between_gpus && !p2pb_is_route(cell->benchmark) &&
            prove(session, i, cell->source, cell->target) < 0)
            return -1;
    }
    return 0;
}

static bool fits(const p2pb_session *session, const p2pb_flow_group *group)
{
    for (int device = 0; device < session->run->device_count; device++)
        if (group->arena_bytes[device] > session->members[device].arena_bytes)
            return false;
    return true;
}

/* Shrinks default sizes to the memory that there is. Returns whether the group then fits. */
static bool make_fit(const p2pb_session *session, p2pb_flow_group *group)
{
    const p2pb_cell *first = group->results;
    while (!fits(session, group) && !first->sweep && first->bytes > MIB(2))
        p2pb_flows_shrink(group);
    for (p2pb_cell *result = group->results; result < first + group->result_count; result++) {
        char size[24];
        const bool shrunk =
            !result->sweep && result->bytes < p2pb_default_bytes(session->run, result->benchmark,
                                                                 result->source, result->target);
        result->reason = shrunk ? P2PB_REASON_SHRUNK : P2PB_REASON_NONE;
        result->note[0] = '\0';
        if (shrunk)
            TEXT_SET(result->note, "shrunk to %s: little free memory",
                     p2pb_format_size(result->bytes, size, sizeof size));
    }
    return fits(session, group);
}

static bool skip(p2pb_flow_group *group, p2pb_cell_reason reason, const char *note)
{
    p2pb_flows_skip(group, reason, note);
    return true;
}

/* Skips a group that cannot run in this process, and returns whether it did. */
static bool skip_if_impossible(const p2pb_session *session, p2pb_flow_group *group)
{
    const p2pb_benchmark *benchmark = group->benchmark;
    const p2pb_engine_operations *engine = &p2pb_engines[benchmark->engine];
    /* Only the second process has devices open for this one. */
    if (p2pb_pattern_of(benchmark)->proves == P2PB_PROVES_SOFTWARE)
        return false;
    const char *blocking = p2pb_is_route(benchmark) ? NULL : p2pb_gate_obstacle(session);
    if (blocking && p2pb_is_gpu(session->run, group->flows[0].driver) && engine->tolerates_gate &&
        (p2pb_pattern_of(benchmark)->both_ends_run || group->flow_count > 1))
        return skip(group, P2PB_REASON_NO_OVERLAP, blocking);
    for (int device = 0; device < session->run->device_count; device++)
        if (group->arena_bytes[device] && !session->members[device].open)
            return skip(group, P2PB_REASON_LEFT_OUT,
                        "left out: a device of this pattern could not be opened");
    for (int i = 0; engine->needs_bulk_copy && i < group->flow_count; i++)
        if (!session->members[group->flows[i].driver].has_bulk_copy)
            return skip(group, P2PB_REASON_UNSUPPORTED,
                        "this build has no bulk copy for the GPU's architecture");
    return !make_fit(session, group) &&
           skip(group, P2PB_REASON_NO_MEMORY, "too little free memory");
}

static bool any_measured(const p2pb_flow_group *group)
{
    for (int i = 0; i < group->result_count; i++)
        if (group->results[i].status == P2PB_CELL_OK)
            return true;
    return false;
}

static bool is_direct(const p2pb_benchmark *benchmark)
{
    return !p2pb_is_staged(benchmark) && !p2pb_is_route(benchmark);
}

/* Makes a cell's group and proves its pairs. Returns 0 if a proof settled the cell, else 1. */
static int build_proved(p2pb_session *session, p2pb_flow_group *group, size_t index)
{
    const p2pb_cell *cell = &session->run->cells[index];
    const p2pb_cell_status status_before = cell->status;
    int proved = 0;
    do {
        if (cell->status != status_before) {
            group->result_count = 0;
            return 0;
        }
        p2pb_flows_build(group, session->run, index);
    } while (is_direct(cell->benchmark) && (proved = prove_one_pair(session, group, index)) > 0);
    return proved < 0 ? -1 : 1;
}

static int run_method(p2pb_session *session, p2pb_flow_group *group)
{
    const p2pb_benchmark *benchmark = group->benchmark;
    if (p2pb_is_route(benchmark))
        return methods[benchmark->pattern](session, group);
    if (p2pb_arrange_peers(session, group, is_direct(benchmark)) < 0)
        return -1;
    const int proved = p2pb_is_staged(benchmark) ? p2pb_prove_staging(session, group) : 1;
    if (proved <= 0)
        return proved;
    if (p2pb_wake_idle(session, group) < 0 || methods[benchmark->pattern](session, group) < 0)
        return -1;
    return any_measured(group) ? p2pb_read_clocks(session, group) : 0;
}

static int measure_group(p2pb_session *session, p2pb_flow_group *group, size_t index)
{
    const p2pb_cell *cell = &session->run->cells[index];
    const p2pb_benchmark *benchmark = cell->benchmark;
    const bool route = p2pb_is_route(benchmark);
    const int built = build_proved(session, group, index);
    if (built <= 0)
        return built;
    if (group->flow_count == 0) {
        group->result_count = 1;
        group->cells[0] = index;
        group->results[0] = *cell;
        if (route)
            p2pb_flows_skip(group, P2PB_REASON_LEFT_OUT, P2PB_AFTER_FAILED_PATH);
        else
            p2pb_flows_skip(group, P2PB_REASON_NO_PEER_ACCESS, "no usable peer in this pattern");
        return 0;
    }
    if (skip_if_impossible(session, group))
        return 0;
    const bool concurrent = p2pb_is_concurrent(benchmark);
    const int device = cell->source == P2PB_ALL ? cell->target : cell->source;
    if (begin_step(session, index, benchmark->name, device, concurrent ? P2PB_ALL : cell->target,
                   deadline_seconds(session, group)) < 0)
        return -1;
    return run_method(session, group);
}

int p2pb_take_step(p2pb_session *session, size_t cell)
{
    p2pb_flow_group *group = &session->group;
    if (measure_group(session, group, cell) == 0)
        return 0;
    if (session->error.status != P2PB_CUDA)
        return -1;
    if (session->out_of_peers)
        p2pb_flows_skip(group, P2PB_REASON_OTHER, session->error.message);
    else
        p2pb_flows_fail(group, P2PB_CELL_ERROR, session->error.message);
    for (int i = 0; p2pb_is_route(group->benchmark) && i < group->result_count; i++)
        group->results[i].error_code = (int)p2pb_last_cuda_error();
    session->out_of_peers = false;
    session->error = (p2pb_error){0};
    return 0;
}

/* Whether a pair's group runs as planned: behind the gate, at full size, with every flow timed. */
static bool suits_round(const p2pb_session *session, p2pb_flow_group *group)
{
    return group->flow_count == group->result_count && fits(session, group) &&
           !p2pb_gate_obstacle(session) && !skip_if_impossible(session, group);
}

/* Leaves the group empty if no two pairs can run together. */
static int build_round(p2pb_session *session, p2pb_flow_group *group, const p2pb_round *round)
{
    const p2pb_run *run = session->run;
    size_t ready[P2PB_MAX_DEVICES];
    int count = 0;
    for (int i = 0; i < round->count; i++) {
        const size_t cell = round->cells[i];
        if (run->cells[cell].status != P2PB_CELL_PENDING && run->cells[cell].status != P2PB_CELL_OK)
            continue;
        const int built = build_proved(session, group, cell);
        if (built < 0)
            return -1;
        if (built && suits_round(session, group))
            ready[count++] = cell;
    }
    if (count > 0)
        p2pb_flows_build_round(group, run, ready, count);
    if (count == 0 || group->flows[group->flow_count - 1].anchor == 0 || !make_fit(session, group))
        group->result_count = 0;
    return 0;
}

/* Names the benchmark, and as many of the pairs as there is room for. */
static void describe_round(const p2pb_run *run, const p2pb_flow_group *group, p2pb_step *step)
{
    TEXT_SET(step->description, "%s", group->benchmark->name);
    for (int i = 0; i < group->flow_count; i++) {
        const p2pb_flow *flow = &group->flows[i];
        if (flow->anchor != i)
            continue;
        char pair[48];
        TEXT_SET(pair, "%s %s -> %s", i ? "," : "", p2pb_run_label(run, flow->source),
                 p2pb_run_label(run, flow->target));
        const bool room =
            strlen(step->description) + strlen(pair) + sizeof ", ..." <= sizeof step->description;
        TEXT_APPEND(step->description, "%s", room ? pair : ", ...");
        if (!room)
            return;
    }
}

static int measure_round(p2pb_session *session, p2pb_flow_group *group, const p2pb_round *round)
{
    if (build_round(session, group, round) < 0)
        return -1;
    if (group->result_count == 0)
        return 0;
    p2pb_step step = {.has_cell = true,
                      .cell = group->cells[0],
                      .device = P2PB_ALL,
                      .peer = P2PB_ALL,
                      .divisible = true,
                      .deadline_seconds = deadline_seconds(session, group)};
    describe_round(session->run, group, &step);
    return p2pb_session_begin(session, &step) < 0 ? -1 : run_method(session, group);
}

int p2pb_take_round(p2pb_session *session, const p2pb_round *round)
{
    p2pb_flow_group *group = &session->group;
    if (measure_round(session, group, round) == 0)
        return 0;
    if (session->error.status != P2PB_CUDA)
        return -1;
    /* An error that CUDA survives names no pair either. The limit on peers is no fault. */
    if (!session->out_of_peers)
        p2pb_plan_abandon(session->run, &session->step, P2PB_CELL_ERROR, session->error.message);
    group->result_count = 0;
    session->out_of_peers = false;
    session->error = (p2pb_error){0};
    return 0;
}
