#include "measure/wake.h"

#include "measure/engine.h"
#include "measure/launch.h"
#include "measure/step.h"

static const double chore_seconds = 10;

static int load_host_link(p2pb_session *session, const p2pb_member *gpu, int copies)
{
    const p2pb_lane *lane = p2pb_use_lane(session, gpu->index, 1);
    for (int i = 0; lane && i < copies; i++)
        if (CUDA_CALL(gpu, &session->error, cudaMemcpyAsync, gpu->arena, session->control->scratch,
                      MIB(2), cudaMemcpyDefault, lane->stream) < 0)
            return -1;
    return lane ? 0 : -1;
}

/* Copies within the part of the arena that the host link is not writing. */
static int load_memory(p2pb_session *session, const p2pb_member *gpu)
{
    const uint64_t half_bytes = (gpu->arena_bytes - MIB(2)) / 2;
    const uint64_t bytes = half_bytes < MIB(256) ? half_bytes : MIB(256);
    const p2pb_engine_operations *engine = &p2pb_engines[P2PB_ENGINE_SM];
    const p2pb_flow flow = {.source = gpu->index,
                            .target = gpu->index,
                            .driver = gpu->index,
                            .source_offset = MIB(2),
                            .target_offset = MIB(2) + bytes};
    const p2pb_copy copy = {.flow = &flow, .sharers = 1, .shape = engine->shapes};
    return engine->enqueue(session, &copy, bytes, 16);
}

static int load_round(p2pb_session *session)
{
    for (int gpu = 0; gpu < session->run->gpu_count; gpu++) {
        const p2pb_member *member = &session->members[gpu];
        if (member->open &&
            (load_memory(session, member) < 0 || load_host_link(session, member, 8) < 0))
            break;
    }
    return p2pb_finish(session);
}

/* A gate that the host opens at once still times out if its launch blocks. It gets a second try,
 * as the host may only have been descheduled. */
static int test_gate(p2pb_session *session, int gpu)
{
    for (int tries = 0; tries < 2 && !session->overlaps; tries++) {
        (void)p2pb_hold_lane(session, gpu, 0);
        if (p2pb_finish(session) < 0)
            return -1;
        session->overlaps = p2pb_gate_held(session);
    }
    return 0;
}

int p2pb_wake(p2pb_session *session)
{
    const uint64_t least_ns = 60000000;
    const uint64_t most_ns = 500000000;
    const double still_rising = 0.98;
    int first_gpu = 0;
    while (first_gpu < session->run->gpu_count && !session->members[first_gpu].open)
        first_gpu++;
    if (first_gpu == session->run->gpu_count)
        return 0;
    if (p2pb_begin_chore(session, "waking clocks and links", chore_seconds) < 0 ||
        test_gate(session, first_gpu) < 0)
        return -1;

    const uint64_t start_ns = p2pb_system_now_ns();
    uint64_t previous_ns = UINT64_MAX;
    for (uint64_t round_start_ns = start_ns;;) {
        if (load_round(session) < 0)
            return -1;
        const uint64_t now_ns = p2pb_system_now_ns();
        const uint64_t round_ns = now_ns - round_start_ns;
        const bool rising = (double)round_ns < still_rising * (double)previous_ns;
        if (now_ns - start_ns > (rising ? most_ns : least_ns))
            return 0;
        previous_ns = round_ns;
        round_start_ns = now_ns;
    }
}

int p2pb_inspect(p2pb_session *session, p2pb_monitor *monitor)
{
    if (p2pb_begin_chore(session, "reading link state under load", chore_seconds) < 0)
        return -1;
    for (int gpu = 0; gpu < session->run->gpu_count; gpu++) {
        if (!session->members[gpu].open)
            continue;
        if (load_host_link(session, &session->members[gpu], 64) < 0)
            break;
        p2pb_monitor_sample(monitor, gpu);
    }
    return p2pb_finish(session);
}
