/* One multicast object over all hosts. In the proof every GPU stores a slice of it, checks the
 * slices of all the others in its own copy, and checks the switch's sum of all copies. Rates are
 * measured by one host at a time. */
#include "measure/routes/multicast.h"

#include "core/base.h"
#include "measure/methods/methods.h"
#include "measure/rack/turns.h"
#include "measure/routes/sums.h"
#include "record/cell_gpu.h"

#include <stdlib.h>
#include <sys/param.h>

/* The object starts with the terms of the sum. A slice for each GPU of the run follows. */
static const uint64_t slice_bytes = KIB(256);

typedef struct {
    p2pb_rack_session *rack;
    const p2pb_benchmark *benchmark;
    int gpus[P2PB_MAX_DEVICES]; /* of the whole team, in order */
    p2pb_multicast_team team;
} rack_team;

static bool is_open_cell(const rack_team *whole, const p2pb_cell *cell)
{
    return cell->benchmark == whole->benchmark && cell->status == P2PB_CELL_PENDING;
}

/* Gives every cell that is still open the status, reason and note of `outcome`. */
static void end_cells(const rack_team *whole, const p2pb_cell *outcome)
{
    p2pb_session *session = &whole->rack->session;
    for (size_t i = 0; i < session->run->cell_count; i++) {
        p2pb_cell cell = session->run->cells[i];
        if (!is_open_cell(whole, &cell))
            continue;
        p2pb_cell_fail(&cell, outcome->status, "%s", outcome->note);
        cell.reason = outcome->reason;
        cell.error_code = outcome->error_code;
        p2pb_session_record(session, i, &cell);
    }
}

static void skip_cells(const rack_team *whole, p2pb_cell_reason reason, const char *note)
{
    p2pb_cell outcome = {0};
    p2pb_cell_skip(&outcome, reason, "%s", note);
    end_cells(whole, &outcome);
}

/* Every host reads the same notes, so all find the same team. */
static void find_team(rack_team *whole)
{
    const p2pb_rack_session *rack = whole->rack;
    const p2pb_run *run = rack->session.run;
    const p2pb_host_gpus *own = &rack->hosts.hosts[rack->hosts.own];
    p2pb_multicast_team *team = &whole->team;
    for (int gpu = own->first; gpu < own->first + own->count; gpu++) {
        const p2pb_member *member = &rack->session.members[gpu];
        if (p2pb_rack_is_usable(rack, gpu, NULL))
            team->members[team->size++] = (p2pb_team_member){.gpu = member, .plain = member->arena};
    }
    for (int gpu = 0; team->size > 0 && gpu < run->gpu_count; gpu++) {
        const int anchor = team->members->gpu->index;
        if (gpu == anchor)
            whole->team.first_place = whole->team.whole_size;
        if (p2pb_rack_is_usable(rack, gpu, NULL) &&
            (!rack->session.members[gpu].far || p2pb_rack_linked(run, &rack->hosts, anchor, gpu)))
            whole->gpus[whole->team.whole_size++] = gpu;
    }
}

/* A path that has failed would fail here too, and one fault would show as two. */
static void skip_outsiders(const rack_team *whole)
{
    p2pb_session *session = &whole->rack->session;
    for (size_t i = 0; i < session->run->cell_count; i++) {
        p2pb_cell cell = session->run->cells[i];
        if (!is_open_cell(whole, &cell))
            continue;
        if (p2pb_is_sum(cell.benchmark))
            (void)p2pb_rack_is_usable(whole->rack, p2pb_cell_gpu(session->run, &cell), &cell);
        else if (p2pb_rack_is_usable(whole->rack, cell.target, &cell) &&
                 p2pb_rack_is_usable(whole->rack, cell.source, &cell) &&
                 (!p2pb_path_usable(session->run, cell.source, cell.target) ||
                  isset(whole->rack->gpus[cell.source].partners.lost, cell.target)))
            p2pb_cell_skip(&cell, P2PB_REASON_LEFT_OUT, "left out: its pair failed alone");
        if (cell.status != P2PB_CELL_PENDING)
            p2pb_session_record(session, i, &cell);
    }
}

static int make_object(rack_team *whole, const p2pb_vmm_handle *exported)
{
    const uint64_t slices =
        p2pb_is_sum(whole->benchmark) ? 1 : 1 + (uint64_t)whole->rack->session.run->gpu_count;
    return p2pb_multicast_create(&whole->team, slices * whole->team.bytes, P2PB_SHARE_BY_FABRIC,
                                 exported);
}

static int create(rack_team *whole)
{
    p2pb_rack_session *rack = whole->rack;
    if (whole->team.first_place > 0)
        return 0;
    return make_object(whole, NULL) < 0
               ? -1
               : p2pb_vmm_export(&whole->team.object, &rack->team.object, &rack->session.error);
}

static int join(rack_team *whole)
{
    const p2pb_vmm_handle *exported = &whole->rack->gpus[whole->gpus[0]].team.object;
    if (whole->team.first_place > 0 && make_object(whole, exported) < 0)
        return -1;
    return p2pb_multicast_add_members(&whole->team);
}

static int bind_with_retry(rack_team *whole)
{
    p2pb_session *session = whole->team.session;
    if (p2pb_multicast_bind(&whole->team) == 0)
        return 0;
    if (session->error.status != P2PB_CUDA || p2pb_last_cuda_error() != cudaErrorSystemNotReady)
        return -1;
    session->error = (p2pb_error){0};
    return p2pb_session_renew(session, P2PB_MULTICAST_SET_UP_SECONDS) < 0
               ? -1
               : p2pb_multicast_bind(&whole->team);
}

static uint64_t offset_of_slice(int writer)
{
    return (1 + (uint64_t)writer) * slice_bytes;
}

/* All hosts take the seed from the writer's handle, which no earlier run had. */
static p2pb_region slice_at(const rack_team *whole, const p2pb_team_member *member, char *address,
                            int writer)
{
    const p2pb_vmm_handle *handle = &whole->rack->gpus[writer].offer.handle;
    uint64_t seed = (uint64_t)writer;
    for (size_t i = 0; i < sizeof handle->fabric; i++)
        seed = seed * 257 + handle->fabric[i];
    return p2pb_patterned(member->gpu->index, address, slice_bytes, seed);
}

static p2pb_region first_slice(const p2pb_team_member *member, char *address)
{
    return p2pb_patterned(member->gpu->index, address, slice_bytes, 0);
}

static int fill_terms(rack_team *whole)
{
    return p2pb_multicast_fill_terms(&whole->team);
}

static int store(rack_team *whole)
{
    const p2pb_multicast_team *team = &whole->team;
    p2pb_session *session = team->session;
    for (int place = 0; place < team->size; place++) {
        const p2pb_team_member *member = &team->members[place];
        const int gpu = member->gpu->index;
        p2pb_launch launch = p2pb_multicast_launch(team, member, P2PB_KERNEL_multicast_write);
        launch.arguments.target = team->object.address + offset_of_slice(gpu);

        (void)p2pb_start_fill(session, slice_at(whole, member, member->plain, gpu));
        if (p2pb_run_kernel(session, &launch) < 0)
            return -1;
    }
    return fill_terms(whole);
}

static int check_member(const rack_team *whole, const p2pb_team_member *member)
{
    p2pb_session *session = whole->team.session;
    const p2pb_run *run = session->run;
    const p2pb_launch sum =
        p2pb_multicast_launch(&whole->team, member, P2PB_KERNEL_multicast_reduce);
    p2pb_cell of_sums = {0};
    if (p2pb_run_kernel(session, &sum) < 0 ||
        p2pb_check_sums(session, first_slice(member, member->plain), whole->team.whole_size,
                        &of_sums) < 0)
        return -1;
    for (size_t i = 0; i < run->cell_count; i++) {
        p2pb_cell cell = run->cells[i];
        if (!is_open_cell(whole, &cell) || cell.target != member->gpu->index)
            continue;
        char what[64];
        char *slice = member->copy.address + offset_of_slice(cell.source);
        TEXT_SET(what, "%s's store in %s's copy", p2pb_run_label(run, cell.source),
                 p2pb_run_label(run, cell.target));
        p2pb_cell_count_errors(&cell, 0);
        cell.bytes = slice_bytes;
        TEXT_SET(cell.note, "team of %d", whole->team.whole_size);
        if (p2pb_check_region(session, slice_at(whole, member, slice, cell.source), what, &cell) <
            0)
            return -1;
        if (cell.status == P2PB_CELL_OK && of_sums.status == P2PB_CELL_CORRUPT)
            p2pb_cell_fail(&cell, of_sums.status, "%s", of_sums.note);
        p2pb_session_record(session, i, &cell);
    }
    return 0;
}

static int check(rack_team *whole)
{
    for (int place = 0; place < whole->team.size; place++)
        if (check_member(whole, &whole->team.members[place]) < 0)
            return -1;
    return 0;
}

/* Each member has a cell, as it is linked with another host. */
static int measure_rates(rack_team *whole)
{
    p2pb_multicast_team *team = &whole->team;
    p2pb_session *session = team->session;
    const p2pb_run *run = session->run;
    size_t cells[P2PB_MOST_HOST_GPUS] = {0};
    for (size_t i = 0; i < run->cell_count; i++)
        for (int place = 0; place < team->size && run->cells[i].benchmark == whole->benchmark;
             place++)
            if (p2pb_cell_touches(&run->cells[i], team->members[place].gpu->index))
                cells[place] = i;
    p2pb_flow_group *group = team->group;
    p2pb_flows_begin(group, whole->benchmark);
    for (int place = 0; place < team->size; place++) {
        group->arena_bytes[team->members[place].gpu->index] = team->bytes;
        group->results[group->result_count++] = run->cells[cells[place]];
    }
    if (p2pb_multicast_measure_rates(team) < 0)
        return -1;
    for (int place = 0; place < team->size; place++)
        if (is_open_cell(whole, &run->cells[cells[place]]))
            p2pb_session_record(session, cells[place], &group->results[place]);
    return 0;
}

static int stand_by(rack_team *whole)
{
    (void)whole;
    return 0;
}

/* A loss is laid on a multicast cell, so that it blames no pair. */
static int begin_stage(const rack_team *whole)
{
    p2pb_session *session = &whole->rack->session;
    p2pb_step step = {.description = "multicast between hosts",
                      .device = P2PB_ALL,
                      .peer = P2PB_ALL,
                      .deadline_seconds = P2PB_MULTICAST_SET_UP_SECONDS};
    for (size_t i = 0; !step.has_cell && i < session->run->cell_count; i++) {
        const p2pb_cell *cell = &session->run->cells[i];
        step.cell = i;
        step.has_cell = is_open_cell(whole, cell) ||
                        (cell->benchmark == whole->benchmark && cell->status == P2PB_CELL_OK);
    }
    return p2pb_session_begin(session, &step);
}

/* Takes a stage if every host of the team has done the one before it: a bind would wait for ever
 * for a member that was not added. */
static int take_stage(rack_team *whole, int (*stage)(rack_team *))
{
    p2pb_rack_session *rack = whole->rack;
    p2pb_session *session = &rack->session;
    for (int place = 0; place < whole->team.whole_size; place++)
        rack->team.ready &= rack->gpus[whole->gpus[place]].team.ready;
    if (!rack->team.ready || (begin_stage(whole) == 0 && stage(whole) == 0))
        return 0;
    if (session->error.status != P2PB_CUDA)
        return -1;
    p2pb_cell outcome = {0};
    p2pb_cell_fail(&outcome, P2PB_CELL_ERROR, "%s", session->error.message);
    outcome.error_code = (int)p2pb_last_cuda_error();
    if (whole->team.out_of_memory)
        skip_cells(whole, P2PB_REASON_OTHER, "too little free memory");
    end_cells(whole, &outcome);
    session->error = (p2pb_error){0};
    rack->team.ready = false;
    return 0;
}

static void check_readiness(const rack_team *whole)
{
    p2pb_rack_session *rack = whole->rack;
    const char *obstacle = NULL;
    p2pb_cell_reason reason = P2PB_REASON_NONE;
    for (int gpu = 0; !obstacle && gpu < rack->session.run->gpu_count; gpu++)
        if (rack->session.members[gpu].open)
            obstacle = p2pb_multicast_obstacle(&rack->session.members[gpu], &reason);
    /* The object travels as the arenas do, and one fault would show as two. */
    for (int gpu = 0; !obstacle && gpu < rack->session.run->gpu_count; gpu++)
        if (rack->gpus[gpu].import_error.status != P2PB_OK) {
            obstacle = "memory could not be shared with another host";
            reason = P2PB_REASON_OTHER;
        }
    for (int gpu = 0; !obstacle && gpu < rack->session.run->gpu_count; gpu++)
        if (rack->session.members[gpu].open &&
            rack->session.members[gpu].arena_bytes < whole->team.bytes) {
            obstacle = "too little free memory";
            reason = P2PB_REASON_OTHER;
        }
    if (obstacle)
        skip_cells(whole, reason, obstacle);
    /* After a hang in multicast no cell is open, and another try would meet the same fate. */
    const p2pb_run *run = rack->session.run;
    rack->team.ready = false;
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++)
        rack->team.ready |= is_open_cell(whole, cell);
}

/* A meeting comes before each stage, and one after the last. */
static int take_stages(rack_team *whole)
{
    p2pb_rack_session *rack = whole->rack;
    int (*stages[P2PB_MAX_DEVICES + 4])(rack_team *) = {create, join, bind_with_retry, store,
                                                        check};
    if (p2pb_is_sum(whole->benchmark)) {
        size_t next = 3;
        stages[next++] = fill_terms;
        for (int host = 0; host < rack->hosts.count; host++)
            stages[next++] = host == rack->hosts.own ? measure_rates : stand_by;
    }
    check_readiness(whole);
    for (size_t i = 0; i < COUNT_OF(stages) && stages[i]; i++) {
        const int met = p2pb_rack_meet(rack);
        if (met > 0 && i == 0) {
            find_team(whole);
            skip_outsiders(whole);
        }
        rack->team.ready &= met > 0 && whole->team.whole_size > whole->team.size;
        if (met < 0 || take_stage(whole, stages[i]) < 0)
            return -1;
    }
    skip_cells(whole, P2PB_REASON_OTHER, "another host could not take part in multicast");
    return p2pb_rack_meet(rack) < 0 ? -1 : begin_stage(whole);
}

int p2pb_rack_measure_multicast(p2pb_rack_session *rack, const p2pb_benchmark *benchmark)
{
    rack_team *whole = p2pb_allocate(1, sizeof *whole, &rack->session.error);
    if (!whole)
        return -1;
    whole->rack = rack;
    whole->benchmark = benchmark;
    whole->team.session = &rack->session;
    whole->team.group = &rack->session.group;
    whole->team.bytes = p2pb_is_sum(benchmark)
                            ? p2pb_default_bytes(rack->session.run, benchmark, 0, P2PB_ALL)
                            : slice_bytes;
    const int result = take_stages(whole);
    p2pb_multicast_tear_down(&whole->team);
    free(whole);
    return result;
}
