/* Bisection and fan-in over a rack. */
#include "core/base.h"
#include "measure/methods/methods.h"
#include "measure/rack/turns.h"
#include "measure/runtime/wake.h"

#include <string.h>

/* The hosts leave a meeting within a few milliseconds of each other. Each keeps sending for this
 * long, and keeps the figures from the middle, when all the others are sending too. */
static const uint64_t overlap_ns = 60000000;
static const double sum_seconds = 10;

/* Adds a flow to the group's next result, if its pair has not failed and both arenas have room.
 * Otherwise it skips `outcome`. */
static int add_flow(p2pb_rack_session *rack, p2pb_flow flow, size_t cell, p2pb_cell *outcome)
{
    p2pb_session *session = &rack->session;
    p2pb_flow_group *group = &session->group;
    const p2pb_rack_pair pair = {flow.driver,
                                 flow.driver == flow.source ? flow.target : flow.source};
    if (!p2pb_path_usable(session->run, pair.near, pair.far) ||
        !p2pb_path_usable(session->run, pair.far, pair.near)) {
        p2pb_cell_skip(outcome, P2PB_REASON_LEFT_OUT, "left out: its pair failed alone");
        return 0;
    }
    const int ready = p2pb_rack_borrow(rack, pair, cell, outcome);
    if (ready <= 0)
        return ready;
    if (flow.source_offset + flow.bytes > session->members[flow.source].arena_bytes ||
        flow.target_offset + flow.bytes > session->members[flow.target].arena_bytes) {
        p2pb_cell_skip(outcome, P2PB_REASON_NO_MEMORY, "too little free memory");
        return 0;
    }
    flow.lane = group->lanes[flow.driver]++;
    flow.result = group->result_count;
    group->arena_bytes[flow.driver] = session->members[flow.driver].arena_bytes;
    group->flows[group->flow_count++] = flow;
    return 0;
}

/* Gives the flows that were just added their result. A cell without any ends as `outcome`. */
static void add_result(p2pb_session *session, size_t cell, const p2pb_cell *outcome)
{
    p2pb_flow_group *group = &session->group;
    if (!group->flow_count || group->flows[group->flow_count - 1].result != group->result_count) {
        p2pb_session_record(session, cell, outcome);
        return;
    }
    group->cells[group->result_count] = cell;
    group->results[group->result_count++] = session->run->cells[cell];
}

/* Measures the group, and records each failure; and the figures too, if they are to be kept. */
static int measure_group(p2pb_session *session, bool keep)
{
    p2pb_flow_group *group = &session->group;
    for (int i = 0; i < group->result_count; i++) {
        group->results[i].status = P2PB_CELL_PENDING;
        group->results[i].note[0] = '\0';
    }
    p2pb_step step = {.has_cell = true,
                      .cell = group->cells[0],
                      .device = group->flows->driver,
                      .peer = P2PB_ALL,
                      .deadline_seconds = sum_seconds};
    TEXT_SET(step.description, "%s between hosts", group->benchmark->name);
    if (p2pb_session_begin(session, &step) < 0 || p2pb_measure_copies(session, group) < 0 ||
        p2pb_read_clocks(session, group) < 0) {
        if (session->error.status != P2PB_CUDA)
            return -1;
        p2pb_flows_fail(group, P2PB_CELL_ERROR, session->error.message);
        session->error = (p2pb_error){0};
    }
    for (int i = 0; i < group->result_count; i++)
        if ((keep || p2pb_is_failure(group->results[i].status)) &&
            !p2pb_is_failure(session->run->cells[group->cells[i]].status))
            p2pb_session_record(session, group->cells[i], &group->results[i]);
    return 0;
}

static int add_bisection(p2pb_rack_session *rack, size_t index)
{
    p2pb_cell outcome = rack->session.run->cells[index];
    const p2pb_flow flow = {.source = outcome.source,
                            .target =
                                p2pb_rack_opposite(rack->session.run, &rack->hosts, outcome.source),
                            .driver = outcome.source,
                            .bytes = outcome.bytes,
                            .source_offset = (P2PB_RACK_ARENA_PARTS - 2) * outcome.bytes,
                            .target_offset = (P2PB_RACK_ARENA_PARTS - 1) * outcome.bytes};
    if (add_flow(rack, flow, index, &outcome) < 0)
        return -1;
    add_result(&rack->session, index, &outcome);
    return 0;
}

int p2pb_rack_keep_sending(p2pb_session *session,
                           int (*send)(p2pb_session *, void *context, bool keep), void *context)
{
    const uint64_t start_ns = p2pb_system_now_ns();
    bool kept = false;
    int going = 1;
    for (uint64_t elapsed_ns = 0; going > 0 && (!kept || elapsed_ns < overlap_ns);
         elapsed_ns = p2pb_system_now_ns() - start_ns) {
        const bool keep = !kept && elapsed_ns >= overlap_ns / 2;
        going = send(session, context, keep);
        kept |= keep;
    }
    return going < 0 ? -1 : 0;
}

static int send_bisection(p2pb_session *session, void *unused, bool keep)
{
    (void)unused;
    return measure_group(session, keep) < 0 ? -1 : 1;
}

int p2pb_rack_measure_bisection(p2pb_rack_session *rack, const p2pb_benchmark *benchmark)
{
    p2pb_session *session = &rack->session;
    const p2pb_run *run = session->run;
    const int met = p2pb_rack_meet(rack);
    if (met <= 0)
        return met;
    p2pb_flows_begin(&session->group, benchmark);
    int result = 0;
    for (size_t i = 0; result == 0 && i < run->cell_count; i++)
        if (run->cells[i].benchmark == benchmark && run->cells[i].status == P2PB_CELL_PENDING)
            result = add_bisection(rack, i);
    if (result == 0 && session->group.result_count > 0)
        result = p2pb_rack_keep_sending(session, send_bisection, NULL);
    p2pb_rack_give_back(rack);
    return result;
}

static int measure_fan(p2pb_rack_session *rack, size_t index)
{
    p2pb_session *session = &rack->session;
    p2pb_flow_group *group = &session->group;
    p2pb_cell outcome = session->run->cells[index];
    const int gpu = outcome.target;
    const uint64_t bytes = outcome.bytes;
    int peers[P2PB_MOST_FAN_PEERS];
    const int count = p2pb_rack_fan_peers(session->run, &rack->hosts, gpu, peers);
    p2pb_flows_begin(group, outcome.benchmark);
    for (int i = 0; i < count; i++) {
        const p2pb_flow flow = {.source = peers[i],
                                .target = gpu,
                                .driver = gpu,
                                .bytes = bytes,
                                .target_offset = (uint64_t)i * bytes};
        if (add_flow(rack, flow, index, &outcome) < 0)
            return -1;
    }
    add_result(session, index, &outcome);
    if (group->result_count == 0)
        return 0;
    return p2pb_wake_idle(session, group) < 0 ? -1 : measure_group(session, true);
}

int p2pb_rack_measure_fan_in(p2pb_rack_session *rack, const p2pb_benchmark *benchmark, int gpu)
{
    const p2pb_run *run = rack->session.run;
    const int met = p2pb_rack_meet(rack);
    if (met <= 0)
        return met;
    int result = 0;
    for (size_t i = 0; result == 0 && i < run->cell_count; i++)
        if (run->cells[i].benchmark == benchmark && run->cells[i].target == gpu &&
            run->cells[i].status == P2PB_CELL_PENDING)
            result = measure_fan(rack, i);
    p2pb_rack_give_back(rack);
    return result;
}
