#include "measure/runtime/peers.h"

#include "core/base.h"
#include "measure/methods/engine.h"
#include "measure/methods/methods.h"

static const uint64_t proof_bytes = KIB(256);

static bool are_peers(const p2pb_session *session, int one, int other)
{
    return one != other && p2pb_is_gpu(session->run, one) && p2pb_is_gpu(session->run, other) &&
           !session->members[one].far && !session->members[other].far;
}

/* Access is one-way: this lets `gpu` touch `peer`, or stops it. */
static cudaError_t set_access(p2pb_member *gpu, int peer, bool enabled)
{
    if (gpu->peer_enabled[peer] == enabled)
        return cudaSuccess;
    const int ordinal = gpu->session->members[peer].ordinal;
    cudaError_t code = cudaSetDevice(gpu->ordinal);
    if (code == cudaSuccess)
        code =
            enabled ? cudaDeviceEnablePeerAccess(ordinal, 0) : cudaDeviceDisablePeerAccess(ordinal);
    /* The program that called the library may have enabled it already. */
    if (code == cudaErrorPeerAccessAlreadyEnabled)
        code = cudaSuccess;
    (void)cudaGetLastError();
    if (code == cudaSuccess)
        gpu->peer_enabled[peer] = enabled;
    return code;
}

static cudaError_t set_pair(p2pb_session *session, int one, int other, bool enabled)
{
    const cudaError_t code = set_access(&session->members[one], other, enabled);
    return code == cudaSuccess ? set_access(&session->members[other], one, enabled) : code;
}

static void enable_own_peers(void *argument)
{
    p2pb_member *gpu = argument;
    const p2pb_session *session = gpu->session;
    for (int peer = 0; peer < session->run->gpu_count; peer++)
        if (peer != gpu->index && session->members[peer].open &&
            p2pb_path_usable(session->run, gpu->index, peer) &&
            p2pb_path_usable(session->run, peer, gpu->index))
            (void)set_access(gpu, peer, true);
}

static bool is_open_gpu(const p2pb_member *member)
{
    return member->open && p2pb_member_is_gpu(member);
}

int p2pb_enable_all_peers(p2pb_session *session)
{
    p2pb_run *run = session->run;
    bool wanted = false;
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++)
        wanted |= cell->status == P2PB_CELL_PENDING && !p2pb_is_staged(cell->benchmark) &&
                  !p2pb_is_route(cell->benchmark) && are_peers(session, cell->source, cell->target);
    if (!wanted || p2pb_peers_limited(run))
        return 0;
    const uint64_t start_ns = p2pb_system_now_ns();
    const int result = p2pb_session_parallel(session, is_open_gpu, enable_own_peers);
    run->setup_seconds += (double)(p2pb_system_now_ns() - start_ns) * 1e-9;
    return result;
}

void p2pb_disable_all_peers(p2pb_session *session)
{
    for (int gpu = 0; gpu < session->run->gpu_count; gpu++)
        for (int peer = 0; peer < session->run->gpu_count; peer++)
            (void)set_access(&session->members[gpu], peer, false);
}

static bool group_joins(const p2pb_flow_group *group, int one, int other)
{
    for (const p2pb_flow *flow = group->flows; flow < group->flows + group->flow_count; flow++)
        if ((flow->source == one && flow->target == other) ||
            (flow->source == other && flow->target == one))
            return true;
    return false;
}

/* Frees one of a GPU's places for a peer. Returns whether there was one to free. */
static bool make_room(p2pb_session *session, const p2pb_flow_group *group, int gpu)
{
    for (int peer = 0; peer < session->run->gpu_count; peer++)
        if ((session->members[gpu].peer_enabled[peer] ||
             session->members[peer].peer_enabled[gpu]) &&
            !group_joins(group, gpu, peer))
            return set_pair(session, gpu, peer, false) == cudaSuccess;
    return false;
}

int p2pb_arrange_peers(p2pb_session *session, const p2pb_flow_group *group, bool enabled)
{
    const uint64_t start_ns = p2pb_system_now_ns();
    bool changed = false;
    for (const p2pb_flow *flow = group->flows; flow < group->flows + group->flow_count; flow++) {
        const int source = flow->source;
        const int target = flow->target;
        if (!are_peers(session, source, target) ||
            (session->members[source].peer_enabled[target] == enabled &&
             session->members[target].peer_enabled[source] == enabled))
            continue;
        changed = true;
        /* The driver does not say which end is full, and other processes' peers count too. */
        cudaError_t code = set_pair(session, source, target, enabled);
        while (code == cudaErrorTooManyPeers) {
            const bool freed_source = make_room(session, group, source);
            if (!make_room(session, group, target) && !freed_source)
                break;
            code = set_pair(session, source, target, enabled);
        }
        session->out_of_peers = code == cudaErrorTooManyPeers;
        if (p2pb_cuda_check(&session->members[source], &session->error,
                            enabled ? "cudaDeviceEnablePeerAccess" : "cudaDeviceDisablePeerAccess",
                            code) < 0)
            return -1;
    }
    if (changed && enabled)
        session->run->setup_seconds += (double)(p2pb_system_now_ns() - start_ns) * 1e-9;
    return 0;
}

static void fail_by_proof(p2pb_cell *cell, const p2pb_cell *proof)
{
    p2pb_cell_fail(cell, proof->status, "first transfer: %s", proof->note);
    cell->reason = P2PB_REASON_FIRST_TRANSFER;
}

static void fail_direction(p2pb_session *session, const p2pb_cell *proof)
{
    const p2pb_run *run = session->run;
    bool recorded = false;
    for (size_t i = 0; i < run->cell_count; i++) {
        p2pb_cell cell = run->cells[i];
        if (cell.status != P2PB_CELL_PENDING || p2pb_is_staged(cell.benchmark) ||
            p2pb_is_route(cell.benchmark))
            continue;
        if (cell.source == proof->source && cell.target == proof->target)
            fail_by_proof(&cell, proof);
        else if (cell.source == proof->target && cell.target == proof->source &&
                 p2pb_pattern_of(cell.benchmark)->two_way)
            p2pb_cell_skip(&cell, P2PB_REASON_LEFT_OUT,
                           "left out: the other direction does not work");
        else
            continue;
        recorded |= cell.status == proof->status;
        p2pb_session_record(session, i, &cell);
    }
    /* A narrow plan may have no cell for this direction, and the failure must not be lost. */
    if (!recorded) {
        p2pb_cell cell = run->cells[session->step.cell];
        fail_by_proof(&cell, proof);
        p2pb_session_record(session, session->step.cell, &cell);
    }
}

/* A copy engine and a kernel can fail apart, and flags travel as a kernel's stores do. */
static int prove_direction(p2pb_session *session, int source, int target)
{
    const bool from_gpu = p2pb_is_gpu(session->run, source);
    const bool on_gpu = from_gpu || p2pb_is_gpu(session->run, target);
    const bool pulled = (on_gpu && !from_gpu) || session->members[source].far;
    const p2pb_operation operation = pulled ? P2PB_READ : P2PB_WRITE;
    const p2pb_benchmark proofs[] = {
        {.engine = on_gpu ? P2PB_ENGINE_CE : P2PB_ENGINE_CPU, .operation = operation},
        {.engine = P2PB_ENGINE_SM, .operation = operation},
    };
    p2pb_flow_group *group = &session->single;
    p2pb_cell *proof = group->results;
    bool intact = true;
    for (size_t i = 0; intact && i < (on_gpu ? 2U : 1U); i++) {
        p2pb_flows_single(group, &proofs[i], source, target, proof_bytes);
        if (p2pb_arrange_peers(session, group, true) < 0 || p2pb_prove_copies(session, group) < 0) {
            if (session->error.status != P2PB_CUDA || session->out_of_peers)
                return -1;
            p2pb_cell_fail(proof, P2PB_CELL_ERROR, "%s", session->error.message);
            session->error = (p2pb_error){0};
        }
        intact = proof->status == P2PB_CELL_PENDING;
    }
    p2pb_run_path(session->run, source, target)->peer_enabled = intact ? P2PB_YES : P2PB_NO;
    if (session->observer.path)
        session->observer.path(session->observer.context, session->run, source, target);
    if (!intact)
        fail_direction(session, proof);
    return 0;
}

int p2pb_prove_pair(p2pb_session *session, int one, int other)
{
    const int ends[2] = {one, other};
    for (int i = 0; i < 2; i++)
        if (p2pb_run_path(session->run, ends[i], ends[1 - i])->peer_enabled == P2PB_UNKNOWN &&
            prove_direction(session, ends[i], ends[1 - i]) < 0)
            return -1;
    return 0;
}

int p2pb_prove_staging(p2pb_session *session, p2pb_flow_group *group)
{
    static const p2pb_benchmark staged = {.engine = P2PB_ENGINE_STAGED, .operation = P2PB_WRITE};
    p2pb_flow_group *single = &session->single;
    for (const p2pb_flow *flow = group->flows; flow < group->flows + group->flow_count; flow++) {
        bool *proved = &session->members[flow->source].staging_proved[flow->target];
        if (*proved)
            continue;
        *proved = true;
        p2pb_flows_single(single, &staged, flow->source, flow->target, proof_bytes);
        if (p2pb_prove_copies(session, single) < 0)
            return -1;
        if (single->results->status == P2PB_CELL_PENDING)
            continue;
        for (int i = 0; i < group->result_count; i++)
            fail_by_proof(&group->results[i], single->results);
        return 0;
    }
    return 1;
}
