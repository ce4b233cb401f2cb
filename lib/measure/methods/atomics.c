/* Whether atomics lose updates, and how fast they are. */
#include "kernels.h"
#include "measure/methods/methods.h"
#include "measure/methods/verify.h"
#include "measure/runtime/launch.h"
#include "measure/runtime/sampler.h"
#include "primitives_host.h"

#include "atomic_state.h"

#include <string.h>

enum { CHAIN_STEPS = 128 };

typedef struct {
    p2pb_flow_group *group;
    uint64_t bytes[P2PB_MAX_DEVICES]; /* of the words that each result's atomics act on */
} speed_test;

_Static_assert(P2PB_AND32 - P2PB_ADD32 == P2PB_ATOMIC_AND32, "the two lists of atomics differ");

/* Starts one issuer behind the gate, and returns how many adds it will make, or 0. The counts give
 * each kind of issuer about as long to run, so that two of them overlap. */
static uint64_t start_issuer(p2pb_session *session, int issuer, int owner, int report,
                             uint64_t token)
{
    const bool on_gpu = p2pb_is_gpu(session->run, issuer);
    const int threads = on_gpu ? 2 * P2PB_COUNTERS : 1;
    const uint32_t count = !on_gpu ? 16384 : issuer == owner ? 256 : 64;
    const p2pb_launch launch = {
        .device = issuer,
        .kernel = P2PB_KERNEL_atomic_count,
        .blocks = 2,
        .threads = P2PB_COUNTERS,
        .arguments = {.source = p2pb_control_view(session, issuer, &session->control->gate),
                      .target = p2pb_view(session, issuer, owner, 0),
                      .report = p2pb_fresh_reports(session, issuer, report, 1),
                      .seed = token,
                      .timeout_ns = P2PB_SPIN_TIMEOUT_NS,
                      .count = count},
    };
    return p2pb_start(session, &launch) < 0 ? 0 : (uint64_t)threads * count;
}

static bool all_started(const p2pb_kernel_report *reports, int count)
{
    for (int i = 0; i < count; i++)
        if (!__atomic_load_n(&reports[i].started, __ATOMIC_ACQUIRE))
            return false;
    return true;
}

/* Keeps the gate shut until all issuers are at it, or one has given up. */
static void await_issuers(p2pb_session *session, int count)
{
    const uint64_t deadline_ns = p2pb_system_now_ns() + P2PB_SPIN_TIMEOUT_NS;
    while (!all_started(session->control->reports, count) && p2pb_poll(session) >= 0 &&
           p2pb_system_now_ns() < deadline_ns)
        p2pb_system_relax();
}

/* The owner hands over its counters by its own path to the host, not by the one under test. */
static int read_counters(p2pb_session *session, int owner, uint64_t *sum)
{
    const p2pb_member *member = &session->members[owner];
    p2pb_control *control = session->control;
    if (p2pb_member_is_gpu(member)) {
        const p2pb_lane *lane = p2pb_use_lane(session, owner, 0);
        if (lane)
            (void)CUDA_CALL(member, &session->error, cudaMemcpyAsync, control->counters,
                            member->arena, sizeof control->counters, cudaMemcpyDefault,
                            lane->stream);
        if (p2pb_finish(session) < 0)
            return -1;
    } else {
        memcpy(control->counters, member->arena, sizeof control->counters);
    }
    for (int i = 0; i < P2PB_COUNTERS; i++)
        *sum += control->counters[i];
    return 0;
}

/* Ends a result whose issuers have finished. They have the reports from `first_report` on. */
static int count_lost(p2pb_session *session, p2pb_cell *result, int first_report, int issuers,
                      uint64_t issued)
{
    for (int i = 0; i < issuers; i++) {
        if (!session->control->reports[first_report + i].timed_out)
            continue;
        p2pb_cell_fail(result, P2PB_CELL_TIMEOUT, "the issuers did not start together");
        return 0;
    }
    uint64_t counted = 0;
    if (read_counters(session, result->target, &counted) < 0)
        return -1;
    p2pb_cell_count_errors(result, counted > issued ? counted - issued : issued - counted);
    return 0;
}

int p2pb_measure_atomic_count(p2pb_session *session, p2pb_flow_group *group)
{
    const bool contended = group->benchmark->pattern == P2PB_PATTERN_ATOMIC_CONTENDED;
    const int issuers = contended ? 2 : 1;
    const int count = group->result_count;
    for (int i = 0; i < count; i++)
        if (p2pb_fill_words(session, group->results[i].target, sizeof session->control->counters,
                            0) < 0)
            return -1;
    const uint64_t token = contended ? p2pb_shut_gate(session) : session->gate_token;
    uint64_t issued[P2PB_MAX_DEVICES] = {0};
    for (int report = 0; report < count * issuers && session->error.status == P2PB_OK; report++) {
        const p2pb_cell *result = &group->results[report / issuers];
        issued[report / issuers] +=
            start_issuer(session, report % issuers ? result->target : result->source,
                         result->target, report, token);
    }
    if (contended && session->error.status == P2PB_OK)
        await_issuers(session, count * issuers);
    if (p2pb_finish(session) < 0)
        return -1;
    for (int i = 0; i < count; i++)
        if (count_lost(session, &group->results[i], i * issuers, issuers, issued[i]) < 0)
            return -1;
    return 0;
}

static uint32_t atomic_of(const p2pb_cell *cell)
{
    return cell->benchmark->operation - P2PB_ADD32;
}

static p2pb_sample_status end_on_wrong_answer(const p2pb_session *session, p2pb_cell *result)
{
    const bool native =
        result->source == result->target ||
        p2pb_run_path(session->run, result->source, result->target)->native_atomics == P2PB_YES;
    if (native)
        p2pb_cell_fail(result, P2PB_CELL_CORRUPT, "an atomic returned the wrong value");
    else
        p2pb_cell_skip(result, P2PB_REASON_NO_NATIVE_ATOMICS,
                       "no native atomics, and this one does not work");
    return P2PB_SAMPLE_ENDED;
}

/* Enough to last about 1 ms, so that the kernel's start does not count. */
static uint32_t rate_passes(const p2pb_run *run, const p2pb_cell *cell)
{
    if (!p2pb_is_gpu(run, cell->source))
        return 1;
    const p2pb_path *path = p2pb_run_path(run, cell->source, cell->target);
    if (path->path_class == P2PB_CLASS_LOCAL)
        return 256;
    if (path->path_class != P2PB_CLASS_NVLINK && path->path_class != P2PB_CLASS_C2C)
        return 2;
    return path->peak_gbps > 500 ? 32 : 16;
}

static p2pb_launch speed_launch(p2pb_session *session, const p2pb_cell *result, uint64_t bytes,
                                int report)
{
    const bool rate = result->benchmark->pattern == P2PB_PATTERN_ATOMIC_RATE;
    return (p2pb_launch){
        .device = result->source,
        .kernel = rate ? P2PB_KERNEL_atomic_rate : P2PB_KERNEL_atomic_chain,
        .blocks = rate ? (int)(bytes / 8 / P2PB_COPY_THREADS) : 1,
        .threads = rate ? P2PB_COPY_THREADS : 1,
        .arguments = {.target = p2pb_view(session, result->source, result->target, 0),
                      .report = p2pb_fresh_reports(session, result->source, report, 1),
                      .bytes = bytes,
                      .count = rate ? rate_passes(session->run, result) : CHAIN_STEPS,
                      .operation = atomic_of(result)},
    };
}

/* A chain is timed by its kernel. */
static p2pb_sample_status run_chains(p2pb_session *session, const p2pb_launch *launches, int count)
{
    for (int i = 0; i < count; i++)
        if (p2pb_start(session, &launches[i]) < 0)
            break;
    return p2pb_finish(session) < 0 ? P2PB_SAMPLE_FAILED : P2PB_SAMPLE_TAKEN;
}

static p2pb_sample_status sample_speed(p2pb_session *session, void *context, int number,
                                       double *values)
{
    (void)number;
    const speed_test *test = context;
    const int count = test->group->result_count;
    const bool rate = test->group->benchmark->pattern == P2PB_PATTERN_ATOMIC_RATE;
    p2pb_launch launches[P2PB_MAX_DEVICES];
    for (int i = 0; i < count; i++) {
        const p2pb_cell *result = &test->group->results[i];
        if (p2pb_fill_words(session, result->target, test->bytes[i],
                            atomic_state(atomic_of(result), 0)) < 0)
            return P2PB_SAMPLE_FAILED;
        launches[i] = speed_launch(session, result, test->bytes[i], i);
    }
    double elapsed_ns[P2PB_MAX_DEVICES] = {0};
    p2pb_sample_status status = rate ? p2pb_time_launches(session, launches, count, elapsed_ns)
                                     : run_chains(session, launches, count);
    for (int i = 0; status != P2PB_SAMPLE_FAILED && i < count; i++) {
        const p2pb_kernel_report *report = &session->control->reports[i];
        const double atomics = (double)test->bytes[i] / 8 * launches[i].arguments.count;
        if (report->errors)
            status = end_on_wrong_answer(session, &test->group->results[i]);
        values[i] = rate ? atomics / elapsed_ns[i] * 1e3 : (double)report->elapsed_ns / atomics;
    }
    return status;
}

int p2pb_measure_atomic_speed(p2pb_session *session, p2pb_flow_group *group)
{
    const bool rate = group->benchmark->pattern == P2PB_PATTERN_ATOMIC_RATE;
    /* Each atomic's answer is checked, and shows that the one before it took effect. */
    p2pb_mark_verified(group);
    speed_test test = {.group = group};
    for (int i = 0; i < group->result_count; i++)
        test.bytes[i] = rate ? KIB(64) : 8;
    if (rate) {
        /* A path that takes atomics one by one would need seconds for the whole range. */
        const double crawling_mops = 30;
        double pilot_mops[P2PB_MAX_DEVICES] = {0};
        const p2pb_sample_status status = sample_speed(session, &test, 0, pilot_mops);
        if (status == P2PB_SAMPLE_FAILED || status == P2PB_SAMPLE_ENDED)
            return status == P2PB_SAMPLE_FAILED ? -1 : 0;
        for (int i = 0; i < group->result_count; i++)
            test.bytes[i] = pilot_mops[i] < crawling_mops ? KIB(64) : MIB(2);
    }
    return p2pb_sample(session, group, sample_speed, &test);
}
