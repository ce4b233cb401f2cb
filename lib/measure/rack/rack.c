/* Works through a host's share: set-up, the turns in the order that all hosts keep, and health. */
#include "core/base.h"
#include "measure/plan/selection.h"
#include "measure/rack/turns.h"
#include "measure/runtime/step.h"
#include "measure/runtime/wake.h"
#include "probe/monitor.h"

#include <stdlib.h>

#include <sys/param.h>

static const double closing_seconds = 30;

typedef struct {
    p2pb_rack_session rack;
    p2pb_monitor *monitor;

    uint64_t start_ns;
    double seconds_before; /* set-up and measuring, by earlier processes */
} sweep;

/* Of all that the order of the meetings follows from. */
static uint64_t digest_plan(const p2pb_rack_session *rack)
{
    const uint64_t prime = 65599;
    const p2pb_run *run = rack->session.run;
    uint64_t digest = 0;
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        digest = digest * prime + 2 * (uint64_t)rack->hosts.place_of[gpu] +
                 run->devices[gpu].selected + 1;
    size_t count = 0;
    for (const p2pb_benchmark *benchmark = p2pb_benchmarks(&count); count-- > 0; benchmark++)
        digest = digest * prime + p2pb_rack_way(rack->options, benchmark);
    return digest;
}

static bool has_links(const p2pb_rack_session *rack)
{
    for (int gpu = 0; gpu < rack->session.run->gpu_count; gpu++)
        if (p2pb_rack_first_link(rack->session.run, &rack->hosts, gpu) != P2PB_NO_DEVICE)
            return true;
    return false;
}

/* A GPU needs its arena even if its own cells are done, as the other hosts' cells use it too. */
static void size_members(p2pb_rack_session *rack)
{
    const p2pb_run *run = rack->session.run;
    const p2pb_benchmark *copy = p2pb_benchmark_find("copy.ce.write");
    for (int gpu = 0; gpu < run->gpu_count; gpu++) {
        p2pb_member *member = &rack->session.members[gpu];
        member->far = rack->hosts.place_of[gpu] != rack->hosts.own;
        if (member->far || !p2pb_device_is_usable(&run->devices[gpu], rack->options->force) ||
            !p2pb_path_usable(run, gpu, gpu))
            continue;
        int peers[P2PB_MOST_FAN_PEERS];
        member->sharing = P2PB_SHARE_BY_FABRIC;
        member->lane_count = MAX(p2pb_rack_fan_peers(run, &rack->hosts, gpu, peers), 2);
        for (int far = 0; far < run->gpu_count; far++)
            if (p2pb_rack_linked(run, &rack->hosts, gpu, far))
                member->arena_bytes =
                    MAX(member->arena_bytes,
                        P2PB_RACK_ARENA_PARTS * p2pb_default_bytes(run, copy, gpu, far));
    }
}

static int set_up(sweep *work)
{
    p2pb_rack_session *rack = &work->rack;
    p2pb_session *session = &rack->session;
    const p2pb_host_gpus *own = &rack->hosts.hosts[rack->hosts.own];
    if (p2pb_begin_chore(session, "creating contexts and shared buffers",
                         p2pb_opening_seconds(own->count)) < 0 ||
        !(work->monitor = p2pb_monitor_open(session->run, &session->error)) ||
        p2pb_session_create(session) < 0)
        return -1;
    /* Hosts write to the same memory in turn, and their clocks may agree. */
    session->last_seed ^= (uint64_t)own->first << 56;
    size_members(rack);
    if (p2pb_session_open_members(session) < 0)
        return -1;
    p2pb_rack_make_offers(rack);
    for (int place = 0; place < own->count; place++) {
        const p2pb_member *gpu = &session->members[own->first + place];
        if (rack->offers[place].state == P2PB_OFFER_CLOSED && gpu->error.status != P2PB_OK)
            p2pb_end_cells_of(session, gpu);
    }
    return p2pb_wake(session);
}

static int take_turns_of(p2pb_rack_session *rack, p2pb_across way, const p2pb_benchmark *benchmark)
{
    if (way == P2PB_ACROSS_BISECTION)
        return p2pb_rack_measure_bisection(rack, benchmark);
    if (way == P2PB_ACROSS_MULTICAST)
        return p2pb_rack_measure_multicast(rack, benchmark);
    for (int gpu = 0; gpu < rack->session.run->gpu_count; gpu++)
        if (p2pb_rack_measure_fan_in(rack, benchmark, gpu) < 0)
            return -1;
    return 0;
}

static int take_turns(p2pb_rack_session *rack, p2pb_across way)
{
    size_t count = 0;
    for (const p2pb_benchmark *benchmark = p2pb_benchmarks(&count); count-- > 0; benchmark++)
        if (p2pb_rack_way(rack->options, benchmark) == way &&
            take_turns_of(rack, way, benchmark) < 0)
            return -1;
    return 0;
}

static void announce_share(sweep *work)
{
    p2pb_session_announce_run(&work->rack.session, work->start_ns, work->seconds_before);
}

static int collect_health(sweep *work)
{
    if (p2pb_begin_chore(&work->rack.session, "reading error counters", 10) < 0)
        return -1;
    p2pb_monitor_collect(work->monitor);
    announce_share(work);
    return 0;
}

/* A round that hung stands against the run, unless a pair has been lost alone. That may have been
 * on another host, after which the GPU at fault was left out here. */
static void settle_lost_round(p2pb_rack_session *rack)
{
    p2pb_run *share = rack->session.run;
    for (int gpu = 0; gpu < share->gpu_count; gpu++)
        if (p2pb_rack_lost_partners(rack, gpu) && p2pb_rounds_state_of(share) == P2PB_ROUNDS_LOST) {
            share->abort_status = P2PB_CELL_PENDING;
            share->abort_message[0] = '\0';
        }
}

/* No host may free its memory while another uses it, nor end while another still has it mapped,
 * so two meetings close the run. */
static int run_sweep(sweep *work)
{
    p2pb_rack_session *rack = &work->rack;
    if (set_up(work) < 0)
        return -1;
    announce_share(work);
    if (p2pb_rack_measure_pairs(rack) < 0 || take_turns(rack, P2PB_ACROSS_BISECTION) < 0 ||
        take_turns(rack, P2PB_ACROSS_FAN_IN) < 0 || take_turns(rack, P2PB_ACROSS_MULTICAST) < 0 ||
        p2pb_rack_meet(rack) < 0 || collect_health(work) < 0 ||
        p2pb_begin_chore(&rack->session, "unmapping the other hosts' memory", closing_seconds) < 0)
        return -1;
    settle_lost_round(rack);
    p2pb_rack_drop_imports(rack);
    return p2pb_rack_meet(rack) < 0 ? -1 : 0;
}

/* A cell is still pending only if its turn went by while a lost process was being replaced. A route
 * that was left out over a sound pair has no faulty partner to excuse it. */
static void skip_missed_cells(p2pb_run *share)
{
    for (p2pb_cell *cell = share->cells; cell < share->cells + share->cell_count; cell++) {
        if (cell->status == P2PB_CELL_PENDING)
            p2pb_cell_skip(cell, P2PB_REASON_LEFT_OUT, "left out: a worker was lost in its turn");
        if (cell->reason == P2PB_REASON_LEFT_OUT && p2pb_is_route(cell->benchmark) &&
            !p2pb_is_sum(cell->benchmark) &&
            p2pb_run_path(share, cell->source, cell->target)->peer_enabled == P2PB_YES)
            cell->reason = P2PB_REASON_OTHER;
    }
}

/* Set-up that hangs or crashes would do so again. */
static bool can_go_on(const p2pb_run *share)
{
    bool pending = false;
    for (const p2pb_cell *cell = share->cells; cell < share->cells + share->cell_count; cell++)
        pending |= cell->status == P2PB_CELL_PENDING;
    return pending || !share->abort_message[0];
}

int p2pb_rack_measure(p2pb_run *share, const p2pb_plan_options *options,
                      const p2pb_rack_meetings *meetings, const p2pb_observer *observer,
                      p2pb_error *error)
{
    sweep *work = p2pb_allocate(1, sizeof *work, error);
    if (!work)
        return -1;
    p2pb_rack_session *rack = &work->rack;
    p2pb_session *session = &rack->session;
    session->run = share;
    if (observer)
        session->observer = *observer;
    rack->options = options;
    rack->meetings = *meetings;
    work->start_ns = p2pb_system_now_ns();
    work->seconds_before = share->setup_seconds + share->measure_seconds;
    p2pb_rack_find_hosts(share, &rack->hosts);
    rack->plan_digest = digest_plan(rack);

    if (has_links(rack) && rack->hosts.own >= 0 && can_go_on(share) && run_sweep(work) < 0 &&
        p2pb_session_abandon(session)) {
        announce_share(work);
        if (work->monitor && session->step.has_cell)
            (void)collect_health(work);
    }
    const p2pb_error outcome = session->error;
    share->complete = outcome.status == P2PB_OK;
    if (share->complete)
        skip_missed_cells(share);
    announce_share(work);

    if (session->members)
        p2pb_rack_give_back(rack);
    p2pb_session_close(session);
    p2pb_monitor_close(work->monitor);

    free(work);
    return outcome.status == P2PB_OK ? 0 : p2pb_fail(error, outcome.status, "%s", outcome.message);
}
