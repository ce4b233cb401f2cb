#include "measure/methods/verify.h"

#include "core/base.h"
#include "measure/methods/methods.h"

#include <inttypes.h>

/* Odd, so that no word of a buffer repeats, and dense, so that every bit of a lane toggles. */
static const uint64_t pattern_step = 0x9e3779b97f4a7c15U;
static const uint64_t poison = 0xdeadbeefdeadbeefU;
/* Old data may equal a few bytes of a new pattern by chance, and a proof's note should show that
 * nothing arrived. In a larger target every old word differs from the pattern anyway. */
static const uint64_t most_poisoned_bytes = MIB(2);

p2pb_region p2pb_patterned(int device, void *address, uint64_t bytes, uint64_t seed)
{
    return (p2pb_region){device, address, bytes, seed, pattern_step};
}

/* One thread cannot keep up with host memory, and large buffers there would dominate a run. */
static uint32_t host_shares(const p2pb_device *host, uint64_t bytes)
{
    const int most_threads = 8;
    if (bytes < MIB(4) || host->compute_units < 1)
        return 1;
    return (uint32_t)(host->compute_units < most_threads ? host->compute_units : most_threads);
}

p2pb_launch p2pb_region_launch(const p2pb_session *session, p2pb_kernel kernel, p2pb_region area,
                               p2pb_kernel_report *report)
{
    const p2pb_device *device = &session->run->devices[area.device];
    const int resident =
        device->compute_units * session->members[area.device].resident_blocks[kernel];
    const uint64_t useful = area.bytes / 16 / P2PB_COPY_THREADS + 1;
    return (p2pb_launch){
        .device = area.device,
        .kernel = kernel,
        .blocks = useful < (uint64_t)resident ? (int)useful : resident,
        .threads = P2PB_COPY_THREADS,
        .arguments = {.target = area.address,
                      .report = report,
                      .bytes = area.bytes,
                      .seed = area.seed,
                      .step = area.step,
                      .shares = p2pb_device_is_gpu(device) ? 1 : host_shares(device, area.bytes)},
    };
}

static int start_shares(p2pb_session *session, p2pb_launch launch)
{
    for (; launch.arguments.share < launch.arguments.shares; launch.arguments.share++)
        if (p2pb_start(session, &launch) < 0)
            return -1;
    return 0;
}

int p2pb_start_fill(p2pb_session *session, p2pb_region area)
{
    return start_shares(session, p2pb_region_launch(session, P2PB_KERNEL_fill, area, NULL));
}

int p2pb_start_check(p2pb_session *session, p2pb_region area, int report)
{
    p2pb_kernel_report *fresh = p2pb_fresh_reports(session, area.device, report, 1);
    return start_shares(session, p2pb_region_launch(session, P2PB_KERNEL_check, area, fresh));
}

int p2pb_fill_words(p2pb_session *session, int owner, uint64_t bytes, uint64_t value)
{
    (void)p2pb_start_fill(
        session, (p2pb_region){owner, p2pb_view(session, owner, owner, 0), bytes, value, 0});
    return p2pb_finish(session);
}

/* What a flow's target should come to hold. */
static p2pb_region arrival(const p2pb_session *session, const p2pb_flow_group *group, int index,
                           uint64_t seed)
{
    const p2pb_flow *flow = &group->flows[index];
    return p2pb_patterned(flow->target,
                          p2pb_view(session, flow->target, flow->target, flow->target_offset),
                          flow->bytes, seed + (uint64_t)index);
}

int p2pb_prepare_buffers(p2pb_session *session, const p2pb_flow_group *group, uint64_t seed)
{
    for (int i = 0; i < group->flow_count; i++) {
        const p2pb_flow *flow = &group->flows[i];
        p2pb_region source = arrival(session, group, i, seed);
        p2pb_region target = source;
        source.device = flow->source;
        source.address = p2pb_view(session, flow->source, flow->source, flow->source_offset);
        /* Even a single byte of poison must differ from the pattern. */
        target.seed = (poison & ~(uint64_t)0xff) | (~source.seed & 0xff);
        target.step = 0;
        if (p2pb_start_fill(session, source) < 0 ||
            ((flow->bytes <= most_poisoned_bytes || flow->bytes % 8) &&
             p2pb_start_fill(session, target) < 0))
            break;
    }
    return p2pb_finish(session);
}

/* Bisects for the shortest start of a region that is wrong. That holds one wrong vector, so its
 * report has one writer. */
static int find_first_wrong(p2pb_session *session, p2pb_region area, int report,
                            p2pb_kernel_report *wrong)
{
    uint64_t good_vectors = 0;
    uint64_t bad_vectors = (area.bytes + 15) / 16;
    *wrong = session->control->reports[report];
    while (bad_vectors - good_vectors > 1) {
        const uint64_t vectors = good_vectors + (bad_vectors - good_vectors) / 2;
        area.bytes = 16 * vectors;
        (void)p2pb_start_check(session, area, report);
        if (p2pb_finish(session) < 0)
            return -1;
        if (session->control->reports[report].errors) {
            *wrong = session->control->reports[report];
            bad_vectors = vectors;
        } else {
            good_vectors = vectors;
        }
    }
    return 0;
}

int p2pb_fail_corrupt(p2pb_session *session, p2pb_region area, int report, const char *what,
                      p2pb_cell *result)
{
    p2pb_kernel_report wrong;
    if (find_first_wrong(session, area, report, &wrong) < 0)
        return -1;
    p2pb_cell_fail(result, P2PB_CELL_CORRUPT,
                   "%s: at offset %" PRIu64 " expected 0x%016" PRIx64 ", found 0x%016" PRIx64, what,
                   wrong.offset, wrong.expected, wrong.actual);
    return 0;
}

int p2pb_check_region(p2pb_session *session, p2pb_region area, const char *what, p2pb_cell *result)
{
    (void)p2pb_start_check(session, area, 0);
    if (p2pb_finish(session) < 0)
        return -1;
    return session->control->reports[0].errors ? p2pb_fail_corrupt(session, area, 0, what, result)
                                               : 0;
}

int p2pb_check_buffers(p2pb_session *session, p2pb_flow_group *group, uint64_t seed)
{
    for (int i = 0; i < group->flow_count; i++)
        if (p2pb_start_check(session, arrival(session, group, i, seed), i) < 0)
            break;
    if (p2pb_finish(session) < 0)
        return -1;
    p2pb_mark_verified(group);
    for (int i = 0; i < group->flow_count; i++) {
        const p2pb_flow *flow = &group->flows[i];
        if (!session->control->reports[i].errors)
            continue;
        char ends[48];
        p2pb_cell wrong = {0};
        TEXT_SET(ends, "%s to %s", p2pb_run_label(session->run, flow->source),
                 p2pb_run_label(session->run, flow->target));
        if (p2pb_fail_corrupt(session, arrival(session, group, i, seed), i, ends, &wrong) < 0)
            return -1;
        for (int result = 0; result < group->result_count; result++)
            if (flow->result == result || flow->result == P2PB_NO_RESULT)
                p2pb_cell_fail(&group->results[result], wrong.status, "%s", wrong.note);
    }
    return 0;
}
