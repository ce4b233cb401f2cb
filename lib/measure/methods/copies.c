/* Times a group of copies: all flows released by one gate, each result between two events. */
#include "core/base.h"
#include "measure/methods/engine.h"
#include "measure/methods/methods.h"
#include "measure/methods/verify.h"
#include "measure/runtime/launch.h"
#include "measure/runtime/sampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Well within the launch queue, even with as many again queued behind them as cover. */
enum { MOST_REPEATS = 32 };

typedef struct {
    p2pb_flow_group *group;
    const p2pb_engine_operations *engine;
    p2pb_copy *copies;  /* one for each flow */
    double cover_share; /* of each flow's bytes, sent again untimed; 0 for no cover */
} transfer;

static p2pb_lane *lane_of(const p2pb_session *session, const p2pb_flow *flow)
{
    return &session->members[flow->driver].lanes[flow->lane];
}

/* The first flow of a result holds its clock. */
static bool leads(const p2pb_flow_group *group, int index)
{
    const int result = group->flows[index].result;
    return index == 0 || result == P2PB_NO_RESULT || group->flows[index - 1].result != result;
}

/* Whether a flow is queued behind the one before it, in one stream. */
static bool shares_lane(const p2pb_session *session, const p2pb_flow *flow)
{
    return flow->turn > 0 && lane_of(session, flow) == lane_of(session, flow - 1);
}

static int record_event(p2pb_session *session, const p2pb_flow *flow, cudaEvent_t event)
{
    const p2pb_lane *lane = p2pb_use_lane(session, flow->driver, flow->lane);
    return lane ? CUDA_CALL(&session->members[flow->driver], &session->error, cudaEventRecord,
                            event, lane->stream)
                : -1;
}

static int await_event(p2pb_session *session, const p2pb_flow *flow, cudaEvent_t event)
{
    const p2pb_lane *lane = p2pb_use_lane(session, flow->driver, flow->lane);
    return lane ? CUDA_CALL(&session->members[flow->driver], &session->error, cudaStreamWaitEvent,
                            lane->stream, event, 0)
                : -1;
}

/* A small copy just before the clock starts wakes the link and hands the stream to the engine. */
static int prime_all(p2pb_session *session, const transfer *job)
{
    for (const p2pb_copy *copy = job->copies; copy < job->copies + job->group->flow_count; copy++) {
        const uint64_t bytes = copy->flow->bytes < KIB(64) ? copy->flow->bytes : KIB(64);
        if (job->engine->prime(session, copy, bytes, 1) < 0)
            return -1;
    }
    return 0;
}

static int enqueue(p2pb_session *session, const transfer *job, const p2pb_copy *copy, double share)
{
    const p2pb_flow *flow = copy->flow;
    if (flow->turn > 0 && !shares_lane(session, flow)) {
        cudaEvent_t ended = lane_of(session, flow - 1)->end;
        if (record_event(session, flow - 1, ended) < 0 || await_event(session, flow, ended) < 0)
            return -1;
    }
    const uint64_t part_bytes = (uint64_t)((double)flow->bytes * share) / KIB(64) * KIB(64);
    return job->engine->enqueue(session, copy, share < 1 ? part_bytes : flow->bytes, copy->repeats);
}

/* Every flow waits for the start of its result, and every result for the start of its anchor. All
 * starts are queued before any copy, so that without a gate the flows still begin together. */
static int enqueue_starts(p2pb_session *session, const transfer *job)
{
    const p2pb_flow_group *group = job->group;
    const p2pb_flow *leader = group->flows;
    if (prime_all(session, job) < 0)
        return -1;
    for (int i = 0; i < group->flow_count; i++) {
        const p2pb_flow *flow = &group->flows[i];
        if (flow->turn > 0)
            continue;
        const bool leading = leads(group, i);
        cudaEvent_t signal =
            lane_of(session, leading ? &group->flows[flow->anchor] : leader)->start;
        if ((i != flow->anchor && await_event(session, flow, signal) < 0) ||
            (leading && record_event(session, flow, lane_of(session, flow)->start) < 0))
            return -1;
        leader = leading ? flow : leader;
    }
    return 0;
}

/* A result ends when its last flow does. Going backwards, each end is recorded before the leader
 * waits for it. */
static int enqueue_ends(p2pb_session *session, const transfer *job)
{
    const p2pb_flow_group *group = job->group;
    int result_end = group->flow_count;
    for (int i = group->flow_count - 1; i >= 0; i--) {
        const p2pb_flow *flow = &group->flows[i];
        if (shares_lane(session, flow))
            continue;
        while (leads(group, i) && --result_end > i) {
            const p2pb_flow *other = &group->flows[result_end];
            if (!shares_lane(session, other) &&
                await_event(session, flow, lane_of(session, other)->end) < 0)
                return -1;
        }
        if (record_event(session, flow, lane_of(session, flow)->end) < 0)
            return -1;
    }
    return 0;
}

/* Turn by turn, because streams that share a hardware queue start their work in the order of issue.
 */
static int enqueue_all(p2pb_session *session, const transfer *job, double share)
{
    const int count = job->group->flow_count;
    for (int turn = 0, queued = 0; queued < count; turn++)
        for (const p2pb_copy *copy = job->copies; copy < job->copies + count; copy++) {
            if (copy->flow->turn != turn)
                continue;
            if (enqueue(session, job, copy, share) < 0)
                return -1;
            queued++;
        }
    return 0;
}

static int hold_anchors(p2pb_session *session, const p2pb_flow_group *group)
{
    int result = p2pb_hold_lane(session, group->flows[0].driver, group->flows[0].lane);
    for (int i = 1; result == 0 && i < group->flow_count; i++)
        if (group->flows[i].anchor == i)
            result = p2pb_hold_another_lane(session, group->flows[i].driver, group->flows[i].lane);
    return result;
}

static int enqueue_sample(p2pb_session *session, const transfer *job, bool gated,
                          uint64_t *issue_ns)
{
    const p2pb_flow_group *group = job->group;
    if ((gated && hold_anchors(session, group) < 0) || enqueue_starts(session, job) < 0)
        return -1;
    const uint64_t start_ns = p2pb_system_now_ns();
    if (enqueue_all(session, job, 1) < 0)
        return -1;
    *issue_ns = p2pb_system_now_ns() - start_ns;
    if (enqueue_ends(session, job) < 0)
        return -1;
    return job->cover_share > 0 ? enqueue_all(session, job, job->cover_share) : 0;
}

/* Flows that contend, and are timed one by one, go on untimed so that the slowest does not finish
 * alone. Large copies start with a short cover. A graph's size is fixed. */
static double first_cover_share(const transfer *job)
{
    const p2pb_flow_group *group = job->group;
    if (group->flow_count < 2 || group->flows[1].anchor != 0 || p2pb_is_sum(group->benchmark) ||
        job->engine->may_take_turns)
        return 0;
    for (int i = 0; i < group->flow_count; i++)
        if (group->flows[i].bytes < MIB(16))
            return 1;
    return job->engine->prepare ? 1 : 0.125;
}

/* After a sample: if a flow's cover may have ended before another's timed copy did, lengthens the
 * cover and returns 1. */
static int lengthen_cover(p2pb_session *session, transfer *job)
{
    const p2pb_flow_group *group = job->group;
    const double margin = 1.25;
    double needed_share = 0;
    double shortest_ns = 0;
    double longest_ns = 0;
    for (int i = 0; job->cover_share > 0 && job->cover_share < 1 && i < group->flow_count; i++) {
        const p2pb_flow *flow = &group->flows[i];
        double elapsed_ns = 0;
        if (p2pb_lane_elapsed(session, flow->driver, flow->lane, &elapsed_ns) < 0)
            return -1;
        shortest_ns = flow->anchor == i ? elapsed_ns : fmin(shortest_ns, elapsed_ns);
        longest_ns = flow->anchor == i ? elapsed_ns : fmax(longest_ns, elapsed_ns);
        needed_share = fmax(needed_share, margin * (longest_ns / shortest_ns - 1));
    }
    if (needed_share <= job->cover_share)
        return 0;
    job->cover_share = fmin(1, margin * needed_share);
    return 1;
}

/* Of flows that take turns the first would seem to run alone, so each result gets the mean rate
 * over the time that all of them took. */
static p2pb_sample_status rate_over_common_span(p2pb_session *session, const transfer *job,
                                                double *values)
{
    const p2pb_flow_group *group = job->group;
    double bytes = 0;
    double span_ns = 0;
    for (const p2pb_copy *copy = job->copies; copy < job->copies + group->flow_count; copy++) {
        double elapsed_ns = 0;
        if (p2pb_lane_elapsed(session, copy->flow->driver, copy->flow->lane, &elapsed_ns) < 0)
            return P2PB_SAMPLE_FAILED;
        bytes += (double)copy->flow->bytes * copy->repeats;
        span_ns = fmax(span_ns, elapsed_ns);
    }
    for (int result = 0; result < group->result_count; result++)
        values[result] = bytes / group->flow_count / span_ns;
    return P2PB_SAMPLE_TAKEN;
}

/* Why an engine that wants the gate goes without it, or NULL. */
static const char *gate_obstacle(const p2pb_session *session, const transfer *job)
{
    return job->engine->tolerates_gate ? p2pb_gate_obstacle(session) : NULL;
}

static p2pb_sample_status sample_on_gpus(p2pb_session *session, void *context, int number,
                                         double *values)
{
    (void)number;
    transfer *job = context;
    const p2pb_flow_group *group = job->group;
    const char *obstacle = gate_obstacle(session, job);
    if (obstacle && group->flow_count > 1) {
        p2pb_flows_skip(job->group, P2PB_REASON_NO_OVERLAP, obstacle);
        return P2PB_SAMPLE_ENDED;
    }
    const bool gated = job->engine->tolerates_gate && !obstacle;
    uint64_t issue_ns = 0;
    for (int again = 1; again;) {
        (void)enqueue_sample(session, job, gated, &issue_ns);
        if (p2pb_finish(session) < 0)
            return P2PB_SAMPLE_FAILED;
        if (gated && !p2pb_gate_held(session))
            return P2PB_SAMPLE_SPOILED;
        if ((again = lengthen_cover(session, job)) < 0)
            return P2PB_SAMPLE_FAILED;
    }
    if (job->engine->may_take_turns && group->flow_count > 1)
        return rate_over_common_span(session, job, values);

    double elapsed_ns = (double)issue_ns;
    for (int i = 0; i < group->flow_count; i++) {
        const p2pb_flow *flow = &group->flows[i];
        const int repeats = job->copies[i].repeats;
        if (flow->result == P2PB_NO_RESULT)
            continue;
        if (leads(group, i)) {
            values[flow->result] = 0;
            if (group->benchmark->pattern != P2PB_PATTERN_LATENCY_ISSUE &&
                p2pb_lane_elapsed(session, flow->driver, flow->lane, &elapsed_ns) < 0)
                return P2PB_SAMPLE_FAILED;
        }
        values[flow->result] += group->benchmark->unit == P2PB_UNIT_GBPS
                                    ? (double)flow->bytes * repeats / elapsed_ns
                                    : elapsed_ns / repeats;
    }
    return P2PB_SAMPLE_TAKEN;
}

static p2pb_sample_status sample_on_host(p2pb_session *session, void *context, int number,
                                         double *values)
{
    (void)number;
    const transfer *job = context;
    (void)enqueue_all(session, job, 1);
    if (p2pb_finish(session) < 0)
        return P2PB_SAMPLE_FAILED;
    const p2pb_host_job *thread = &session->jobs[0];
    values[0] = (double)thread->arguments.bytes * thread->repeats / (double)thread->elapsed_ns;
    return P2PB_SAMPLE_TAKEN;
}

/* Runs each operation once with the gate open, as its first use may allocate or block. */
static int rehearse(p2pb_session *session, const transfer *job)
{
    (void)prime_all(session, job);
    return p2pb_finish(session);
}

static int repeats_for(uint64_t bytes)
{
    const uint64_t repeats = MIB(16) / bytes;
    return repeats < 1 ? 1 : repeats > MOST_REPEATS ? MOST_REPEATS : (int)repeats;
}

/* On a path that crawls the shape does not matter, and the time is needed. */
static bool trial_is_overdue(const p2pb_session *session)
{
    return p2pb_system_now_ns() - session->step_start_ns > 250000000;
}

/* The best of some samples, as a disturbance only ever slows a copy. Negative on failure. */
static double trial_gbps(p2pb_session *session, transfer *trial, int samples)
{
    double best_gbps = 0;
    if (rehearse(session, trial) < 0)
        return -1;
    for (int number = 0; number < samples && !trial_is_overdue(session); number++) {
        double gbps = 0;
        if (sample_on_gpus(session, trial, number, &gbps) == P2PB_SAMPLE_FAILED)
            return -1;
        best_gbps = fmax(best_gbps, gbps);
    }
    return best_gbps;
}

/* A trial only ranks shapes, so on a slow path it moves no more than takes about 1.5 ms. */
static uint64_t trial_bytes(const p2pb_run *run, const p2pb_flow *flow)
{
    const double enough_bytes = 1.5e6 * p2pb_run_path(run, flow->source, flow->target)->peak_gbps;
    uint64_t bytes = flow->bytes;
    while (enough_bytes > 0 && (double)bytes > enough_bytes && bytes >= MIB(32))
        bytes /= 2;
    return bytes;
}

/* Times each shape that suits a copy on its flow alone. The data lands in buffers that are filled
 * afterwards. Where the link is the limit all shapes tie, so a later one must win by a margin. */
static const p2pb_shape *hold_trial(p2pb_session *session, const transfer *job,
                                    const p2pb_copy *wanted)
{
    const double margin = 1.01;
    const p2pb_flow *flow = wanted->flow;
    const p2pb_benchmark alone = {.engine = job->group->benchmark->engine,
                                  .operation =
                                      flow->driver == flow->source ? P2PB_WRITE : P2PB_READ};
    p2pb_flow_group *group = &session->single;
    p2pb_flows_single(group, &alone, flow->source, flow->target, trial_bytes(session->run, flow));
    p2pb_copy copy = {
        .flow = group->flows, .sharers = 1, .repeats = repeats_for(group->flows->bytes)};
    transfer trial = {.group = group, .engine = job->engine, .copies = &copy};
    const p2pb_shape *best = job->engine->shapes;
    double best_gbps = 0;
    for (size_t i = 0; i < job->engine->shape_count && !trial_is_overdue(session); i++) {
        copy.shape = &job->engine->shapes[i];
        if (!p2pb_shape_suits(session, copy.shape, wanted))
            continue;
        /* One disturbed sample of the default would hand the trial to whichever shape is next. */
        const double gbps = trial_gbps(session, &trial, i == 0 ? 2 : 1);
        if (gbps < 0)
            return NULL;
        if (gbps > margin * best_gbps) {
            best_gbps = gbps;
            best = copy.shape;
        }
    }
    return best;
}

static const p2pb_shape *choose_shape(p2pb_session *session, const transfer *job,
                                      const p2pb_copy *copy)
{
    const p2pb_flow *flow = copy->flow;
    const p2pb_run *run = session->run;
    const p2pb_device *driver = &run->devices[flow->driver];
    const p2pb_path *path = p2pb_run_path(run, flow->source, flow->target);
    p2pb_tuning tuning = {0};
    TEXT_SET(tuning.kind, "%d %d %d %d %d %d %s %d", job->group->benchmark->engine,
             path->path_class, path->nvlinks,
             p2pb_is_gpu(run, flow->source) && p2pb_is_gpu(run, flow->target),
             flow->driver == flow->source, copy->sharers > 1, driver->compute_capability,
             driver->compute_units);
    for (int i = 0; i < session->tuning_count; i++)
        if (strcmp(session->tunings[i].kind, tuning.kind) == 0)
            return session->tunings[i].shape;
    tuning.shape = hold_trial(session, job, copy);
    if (tuning.shape && session->tuning_count < P2PB_MOST_TUNINGS)
        session->tunings[session->tuning_count++] = tuning;
    return tuning.shape;
}

static int prepare(p2pb_session *session, const transfer *job)
{
    const p2pb_flow_group *group = job->group;
    for (int i = 0; i < group->flow_count; i++) {
        const p2pb_flow *flow = &group->flows[i];
        p2pb_copy *copy = &job->copies[i];
        *copy = (p2pb_copy){.flow = flow,
                            .sharers = group->lanes[flow->driver],
                            .repeats = repeats_for(flow->bytes)};
        if (p2pb_engine_of(group->benchmark)->batch_copies)
            copy->repeats = p2pb_engine_of(group->benchmark)->batch_copies;
        if (p2pb_pattern_of(group->benchmark)->by_blocks) {
            copy->blocks = (int)((flow->bytes + P2PB_BYTES_PER_BLOCK - 1) / P2PB_BYTES_PER_BLOCK);
            copy->shape = job->engine->lone_block_shape;
        } else if (job->engine->shapes && !(copy->shape = choose_shape(session, job, copy))) {
            return -1;
        }
    }
    for (int i = 0; job->engine->prepare && i < group->flow_count; i++)
        if (job->engine->prepare(session, &job->copies[i]) < 0)
            break;
    return p2pb_finish(session) < 0 ? -1 : rehearse(session, job);
}

static void annotate(const p2pb_session *session, const transfer *job)
{
    const p2pb_flow_group *group = job->group;
    for (int i = 0; i < group->flow_count; i++) {
        if (!leads(group, i) || group->flows[i].result == P2PB_NO_RESULT)
            continue;
        p2pb_cell *result = &group->results[group->flows[i].result];
        if (result->status != P2PB_CELL_OK)
            continue;
        int peers = 1;
        while (i + peers < group->flow_count && !leads(group, i + peers))
            peers++;
        if (p2pb_is_sum(group->benchmark))
            TEXT_APPEND(result->note, "%s%d peer%s", *result->note ? "; " : "", peers,
                        peers == 1 ? "" : "s");
        if (job->copies[i].blocks)
            TEXT_APPEND(result->note, "%s%d SM%s", *result->note ? "; " : "", job->copies[i].blocks,
                        p2pb_plural((size_t)job->copies[i].blocks));
        else if (job->copies[i].shape)
            TEXT_APPEND(result->note, "%s%s", *result->note ? "; " : "",
                        job->copies[i].shape->name);
        if (gate_obstacle(session, job))
            TEXT_APPEND(result->note, "%sungated", *result->note ? "; " : "");
    }
}

int p2pb_measure_copies(p2pb_session *session, p2pb_flow_group *group)
{
    const bool on_host = group->benchmark->engine == P2PB_ENGINE_CPU;
    const uint64_t seed = p2pb_session_seed(session);
    transfer job = {.group = group, .engine = &p2pb_engines[group->benchmark->engine]};
    job.copies = p2pb_allocate((size_t)group->flow_count, sizeof *job.copies, &session->error);
    if (!job.copies)
        return -1;
    job.cover_share = first_cover_share(&job);
    int result = -1;
    if (prepare(session, &job) == 0 && p2pb_prepare_buffers(session, group, seed) == 0 &&
        p2pb_sample(session, group, on_host ? sample_on_host : sample_on_gpus, &job) == 0) {
        annotate(session, &job);
        result = p2pb_check_buffers(session, group, seed);
    }
    for (int i = 0; i < group->flow_count && session->error.status != P2PB_DEVICE_LOST; i++)
        if (job.copies[i].graph)
            (void)cudaGraphExecDestroy(job.copies[i].graph);
    free(job.copies);
    return result;
}

int p2pb_prove_copies(p2pb_session *session, p2pb_flow_group *group)
{
    const p2pb_engine_operations *engine = &p2pb_engines[group->benchmark->engine];
    const uint64_t seed = p2pb_session_seed(session);
    if (p2pb_prepare_buffers(session, group, seed) < 0)
        return -1;
    for (int i = 0; i < group->flow_count; i++) {
        const p2pb_copy copy = {.flow = &group->flows[i], .sharers = 1, .shape = engine->shapes};
        if (engine->enqueue(session, &copy, copy.flow->bytes, 1) < 0)
            break;
    }
    return p2pb_finish(session) < 0 ? -1 : p2pb_check_buffers(session, group, seed);
}
