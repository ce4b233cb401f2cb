/* Multicast through NVSwitch: one object over the whole team, made and used by one thread. */
#include "measure/routes/multicast.h"

#include "core/base.h"
#include "measure/methods/methods.h"
#include "measure/routes/routes.h"
#include "measure/routes/sums.h"
#include "measure/runtime/wake.h"

#include <stdlib.h>
#include <sys/param.h>

static const double set_up_seconds = P2PB_MULTICAST_SET_UP_SECONDS;

static int bind_member(p2pb_multicast_team *team, p2pb_team_member *member)
{
    p2pb_error *error = &team->session->error;
    char *view = NULL;
    p2pb_buffer_release(&member->copy, false); /* that of a try which failed */
    member->copy = (p2pb_buffer){.owner = member->gpu,
                                 .gpu = member->gpu,
                                 .bytes = team->object.bytes,
                                 .sharing = team->object.sharing};
    if (p2pb_buffer_allocate(&member->copy, error) < 0) {
        team->out_of_memory = p2pb_last_cuda_error() == cudaErrorMemoryAllocation;
        return -1;
    }
    member->bound = DRIVER_CALL(member->gpu, error, cuMulticastBindMem, team->object.allocation, 0,
                                member->copy.allocation, 0, team->object.bytes, 0) == 0;
    return member->bound ? p2pb_buffer_map(&member->copy, member->gpu, &view, error) : -1;
}

int p2pb_multicast_create(p2pb_multicast_team *team, uint64_t bytes, p2pb_sharing sharing,
                          const p2pb_vmm_handle *exported)
{
    p2pb_error *error = &team->session->error;
    const p2pb_member *first = team->members->gpu;
    if (!first)
        return p2pb_fail(error, P2PB_BAD_INPUT, "a multicast object needs a GPU");
    team->granularity = 1;
    CUmulticastObjectProp properties = {
        .numDevices = (unsigned)team->whole_size, .size = bytes, .handleTypes = sharing};
    if (CUDA_CALL(first, error, cudaSetDevice, first->ordinal) < 0 ||
        DRIVER_CALL(first, error, cuMulticastGetGranularity, &team->granularity, &properties,
                    CU_MULTICAST_GRANULARITY_MINIMUM) < 0)
        return -1;
    properties.size = roundup(bytes, team->granularity);
    team->object =
        (p2pb_buffer){.owner = first, .gpu = first, .bytes = properties.size, .sharing = sharing};
    team->created = (exported ? p2pb_vmm_open(&team->object, exported, error)
                              : DRIVER_CALL(first, error, cuMulticastCreate,
                                            &team->object.allocation, &properties)) == 0;
    return team->created ? 0 : -1;
}

int p2pb_multicast_add_members(p2pb_multicast_team *team)
{
    p2pb_error *error = &team->session->error;
    for (p2pb_team_member *member = team->members; member < team->members + team->size; member++)
        if (DRIVER_CALL(member->gpu, error, cuDeviceGet, &member->device, member->gpu->ordinal) <
                0 ||
            DRIVER_CALL(member->gpu, error, cuMulticastAddDevice, team->object.allocation,
                        member->device) < 0)
            return -1;
    return 0;
}

int p2pb_multicast_bind(p2pb_multicast_team *team)
{
    p2pb_error *error = &team->session->error;
    const p2pb_team_member *end = team->members + team->size;
    for (p2pb_team_member *member = team->members; member < end; member++)
        if (!member->bound && bind_member(team, member) < 0)
            return -1;
    if (!team->object.kind && p2pb_vmm_adopt(&team->object, team->granularity, error) < 0)
        return -1;
    char *view = NULL;
    for (const p2pb_team_member *member = team->members; member < end; member++)
        if (p2pb_buffer_map(&team->object, member->gpu, &view, error) < 0)
            return -1;
    return 0;
}

/* Descriptors need no IMEX. */
static int set_up(p2pb_multicast_team *team)
{
    if (p2pb_multicast_create(team, team->bytes, P2PB_SHARE_BY_DESCRIPTOR, NULL) < 0 ||
        p2pb_multicast_add_members(team) < 0)
        return -1;
    return p2pb_multicast_bind(team);
}

void p2pb_multicast_tear_down(p2pb_multicast_team *team)
{
    if (team->session->error.status == P2PB_DEVICE_LOST)
        return;
    for (int place = team->size - 1; place >= 0; place--) {
        p2pb_team_member *member = &team->members[place];
        if (member->bound)
            (void)DRIVER_RESULT(cuMulticastUnbind, team->object.allocation, member->device, 0,
                                team->object.bytes);
        member->bound = false;
        p2pb_buffer_release(&member->copy, false);
    }
    if (team->created && !team->object.kind)
        (void)DRIVER_RESULT(cuMemRelease, team->object.allocation);
    p2pb_buffer_release(&team->object, false);
    team->created = false;
}

static int set_up_with_retry(p2pb_multicast_team *team)
{
    p2pb_session *session = team->session;
    if (p2pb_session_renew(session, set_up_seconds) < 0)
        return -1;
    if (set_up(team) == 0)
        return 0;
    if (session->error.status != P2PB_CUDA || p2pb_last_cuda_error() != cudaErrorSystemNotReady)
        return -1;
    session->error = (p2pb_error){0};
    p2pb_multicast_tear_down(team);
    return p2pb_session_renew(session, set_up_seconds) < 0 ? -1 : set_up(team);
}

p2pb_launch p2pb_multicast_launch(const p2pb_multicast_team *team, const p2pb_team_member *issuer,
                                  p2pb_kernel kernel)
{
    const int blocks_per_sm = 4;
    const bool writes = kernel == P2PB_KERNEL_multicast_write;
    return (p2pb_launch){
        .device = issuer->gpu->index,
        .kernel = kernel,
        .blocks = blocks_per_sm * team->session->run->devices[issuer->gpu->index].compute_units,
        .threads = P2PB_COPY_THREADS,
        .arguments = {.source = writes ? issuer->plain : team->object.address,
                      .target = writes ? team->object.address : issuer->plain,
                      .bytes = team->bytes},
    };
}

static p2pb_region region_of(const p2pb_multicast_team *team, const p2pb_team_member *member,
                             char *address, uint64_t seed)
{
    return p2pb_patterned(member->gpu->index, address, team->bytes, seed);
}

static bool is_end(int end, const p2pb_team_member *member)
{
    return !member || end == P2PB_ALL || end == member->gpu->index;
}

/* Passes wrong data on to the results between two members. NULL stands for any. */
static void spoil(const p2pb_multicast_team *team, const p2pb_team_member *source,
                  const p2pb_team_member *target, const p2pb_cell *outcome)
{
    const p2pb_flow_group *group = team->group;
    for (p2pb_cell *result = group->results; result < group->results + group->result_count;
         result++)
        if (outcome->status == P2PB_CELL_CORRUPT && result->status != P2PB_CELL_CORRUPT &&
            is_end(result->source, source) && is_end(result->target, target))
            p2pb_cell_fail(result, outcome->status, "%s", outcome->note);
}

/* One member writes a new pattern, and every member checks its own copy. */
static int prove_write(const p2pb_multicast_team *team, const p2pb_team_member *writer)
{
    p2pb_session *session = team->session;
    const uint64_t seed = p2pb_session_seed(session);
    const p2pb_launch launch = p2pb_multicast_launch(team, writer, P2PB_KERNEL_multicast_write);
    (void)p2pb_start_fill(session, region_of(team, writer, writer->plain, seed));
    if (p2pb_run_kernel(session, &launch) < 0)
        return -1;
    for (int place = 0; place < team->size; place++) {
        const p2pb_team_member *member = &team->members[place];
        if (p2pb_start_check(session, region_of(team, member, member->copy.address, seed), place) <
            0)
            break;
    }
    if (p2pb_finish(session) < 0)
        return -1;
    for (int place = 0; place < team->size; place++) {
        const p2pb_team_member *member = &team->members[place];
        if (!session->control->reports[place].errors)
            continue;
        char what[64];
        p2pb_cell outcome = {0};
        TEXT_SET(what, "%s's store in %s's copy", p2pb_run_label(session->run, writer->gpu->index),
                 p2pb_run_label(session->run, member->gpu->index));
        if (p2pb_fail_corrupt(session, region_of(team, member, member->copy.address, seed), place,
                              what, &outcome) < 0)
            return -1;
        /* No cell joins a GPU to itself. */
        spoil(team, writer, member == writer ? NULL : member, &outcome);
    }
    return 0;
}

static int prove_writes(const p2pb_multicast_team *team)
{
    for (int place = 0; place < team->size; place++)
        if (prove_write(team, &team->members[place]) < 0)
            return -1;
    return 0;
}

int p2pb_multicast_fill_terms(const p2pb_multicast_team *team)
{
    for (int place = 0; place < team->size; place++) {
        const p2pb_team_member *member = &team->members[place];
        if (p2pb_start_terms(team->session, region_of(team, member, member->copy.address, 0),
                             team->first_place + place) < 0)
            break;
    }
    return p2pb_finish(team->session);
}

/* Every member sums all copies, over a pattern that is no sum, and checks what it got. */
static int prove_sums(const p2pb_multicast_team *team)
{
    p2pb_session *session = team->session;
    for (const p2pb_team_member *member = team->members; member < team->members + team->size;
         member++) {
        (void)p2pb_start_fill(session, region_of(team, member, member->plain, 0));
        const p2pb_launch launch =
            p2pb_multicast_launch(team, member, P2PB_KERNEL_multicast_reduce);
        p2pb_cell outcome = {0};
        if (p2pb_run_kernel(session, &launch) < 0 ||
            p2pb_check_sums(session, region_of(team, member, member->plain, 0), team->whole_size,
                            &outcome) < 0)
            return -1;
        spoil(team, NULL, member, &outcome);
    }
    return 0;
}

/* The members take turns, so each is timed alone. */
static p2pb_sample_status sample(p2pb_session *session, void *context, int number, double *values)
{
    (void)number;
    const p2pb_multicast_team *team = context;
    const p2pb_kernel kernel = team->group->benchmark->operation == P2PB_READ
                                   ? P2PB_KERNEL_multicast_reduce
                                   : P2PB_KERNEL_multicast_write;
    p2pb_sample_status status = P2PB_SAMPLE_TAKEN;
    for (int place = 0; status == P2PB_SAMPLE_TAKEN && place < team->size; place++) {
        const p2pb_launch launch = p2pb_multicast_launch(team, &team->members[place], kernel);
        double elapsed_ns = 0;
        status = p2pb_time_launches(session, &launch, 1, &elapsed_ns);
        values[place] = (double)team->bytes / elapsed_ns;
    }
    return status;
}

int p2pb_multicast_measure_rates(p2pb_multicast_team *team)
{
    p2pb_flow_group *group = team->group;
    if (p2pb_wake_idle(team->session, group) < 0 ||
        p2pb_sample(team->session, group, sample, team) < 0)
        return -1;
    for (int i = 0; i < group->result_count; i++) {
        p2pb_cell *result = &group->results[i];
        result->verified = true;
        TEXT_APPEND(result->note, "%steam of %d", *result->note ? "; " : "", team->whole_size);
    }
    return group->benchmark->operation == P2PB_READ ? prove_sums(team) : prove_writes(team);
}

static int measure(p2pb_multicast_team *team)
{
    p2pb_flow_group *group = team->group;
    if (group->benchmark->unit != P2PB_UNIT_ERRORS)
        return p2pb_multicast_fill_terms(team) < 0 ? -1 : p2pb_multicast_measure_rates(team);
    for (int i = 0; i < group->result_count; i++)
        p2pb_cell_count_errors(&group->results[i], 0);
    return prove_writes(team) < 0 || p2pb_multicast_fill_terms(team) < 0 ? -1 : prove_sums(team);
}

const char *p2pb_multicast_obstacle(const p2pb_member *gpu, p2pb_cell_reason *reason)
{
    const bool offered = p2pb_driver_offers(gpu, P2PB_ATTRIBUTE_MULTICAST);
    *reason = offered ? P2PB_REASON_OTHER : P2PB_REASON_UNSUPPORTED;
    if (!offered)
        return "the driver offers no multicast";
    return CUDART_VERSION >= 12010 && gpu->has_bulk_copy
               ? NULL
               : "this build has no multicast kernels; build with CUDA 12.1 or later, for sm_90 or "
                 "later";
}

/* Skips a team that cannot try multicast, and returns whether it did. */
static bool skip_if_impossible(const p2pb_session *session, p2pb_flow_group *group)
{
    const char *obstacle = NULL;
    p2pb_cell_reason reason = P2PB_REASON_NONE;
    for (int place = 0; !obstacle && place < group->flow_count; place++)
        obstacle = p2pb_multicast_obstacle(&session->members[group->flows[place].driver], &reason);
    if (obstacle)
        p2pb_flows_skip(group, reason, obstacle);
    return obstacle != NULL;
}

int p2pb_measure_multicast(p2pb_session *session, p2pb_flow_group *group)
{
    if (skip_if_impossible(session, group))
        return 0;
    p2pb_multicast_team *team = p2pb_allocate(1, sizeof *team, &session->error);
    if (!team)
        return -1;
    *team = (p2pb_multicast_team){.session = session,
                                  .group = group,
                                  .bytes = group->flows->bytes,
                                  .whole_size = group->flow_count,
                                  .size = group->flow_count};
    for (int place = 0; place < team->size; place++) {
        const p2pb_member *gpu = &session->members[group->flows[place].driver];
        team->members[place] = (p2pb_team_member){.gpu = gpu, .plain = gpu->arena};
    }
    const double measuring_seconds = session->step.deadline_seconds;
    int result = set_up_with_retry(team);
    if (team->out_of_memory) {
        p2pb_flows_skip(group, P2PB_REASON_NO_MEMORY, "too little free memory");
        session->error = (p2pb_error){0};
        result = 0;
    } else if (result < 0 && session->error.status == P2PB_CUDA) {
        p2pb_skip_rest_of_route(session, group, P2PB_REASON_LEFT_OUT,
                                "left out: multicast could not be set up");
    } else if (result == 0) {
        result = p2pb_session_renew(session, measuring_seconds) < 0 ? -1 : measure(team);
    }
    /* Unbinding waits for Fabric Manager too. */
    if (result == 0)
        result = p2pb_session_renew(session, set_up_seconds);
    p2pb_multicast_tear_down(team);
    free(team);
    return result;
}
