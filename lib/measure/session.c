#include "measure/session.h"

#include "core/base.h"

#include <p2pbench/units.h>
#include <stdlib.h>
#include <time.h>

enum { SPARE_REPORTS = 8 };

/* Enough for a latency chain, the words of atomic_rate, and both ends of a proof. */
static const uint64_t least_arena_bytes = MIB(4);

/* After one of these the process can no longer use CUDA. */
static const cudaError_t sticky_errors[] = {
    cudaErrorECCUncorrectable,
    cudaErrorNvlinkUncorrectable,
    cudaErrorIllegalAddress,
    cudaErrorLaunchTimeout,
    cudaErrorAssert,
    cudaErrorHardwareStackError,
    cudaErrorIllegalInstruction,
    cudaErrorMisalignedAddress,
    cudaErrorInvalidAddressSpace,
    cudaErrorInvalidPc,
    cudaErrorLaunchFailure,
    cudaErrorMpsClientTerminated,
    cudaErrorExternalDevice,
    cudaErrorUnknown,
#if CUDART_VERSION >= 12080
    cudaErrorContained,
    cudaErrorTensorMemoryLeak,
#endif
};

int p2pb_cuda_check(const p2pb_member *member, p2pb_error *error, const char *call,
                    cudaError_t code)
{
    if (code == cudaSuccess)
        return 0;
    p2pb_status status = P2PB_CUDA;
    for (size_t i = 0; i < COUNT_OF(sticky_errors); i++)
        if (code == sticky_errors[i])
            status = P2PB_DEVICE_LOST;
    (void)cudaGetLastError();
    /* A loss outranks the lesser error that was being cleaned up after. */
    if (error && status == P2PB_DEVICE_LOST && error->status == P2PB_CUDA)
        error->status = status;
    return p2pb_fail(error, status, "%s on %s: %s (%s)", call,
                     p2pb_run_label(member->session->run, member->index), cudaGetErrorString(code),
                     cudaGetErrorName(code));
}

int p2pb_session_begin(p2pb_session *session, const p2pb_step *step)
{
    session->step = *step;
    if (session->observer.step &&
        !session->observer.step(session->observer.context, session->run, step))
        return p2pb_fail(&session->error, P2PB_INTERRUPTED, "interrupted before %s",
                         step->description);
    session->step_start_ns = p2pb_system_now_ns();
    session->deadline_ns = session->step_start_ns + (uint64_t)(step->deadline_seconds * 1e9);
    return 0;
}

void p2pb_session_record(p2pb_session *session, size_t cell, const p2pb_cell *result)
{
    session->run->cells[cell] = *result;
    if (session->observer.cell)
        session->observer.cell(session->observer.context, session->run, cell);
}

uint64_t p2pb_session_seed(p2pb_session *session)
{
    /* A full-period generator (Knuth's MMIX), so no seed comes twice. */
    session->last_seed = session->last_seed * 6364136223846793005U + 1442695040888963407U;
    return session->last_seed;
}

int p2pb_session_parallel(p2pb_session *session, bool (*wanted)(const p2pb_member *),
                          void (*body)(void *member))
{
    p2pb_thread *threads[P2PB_MAX_DEVICES];
    int count = 0;
    int result = 0;
    for (int device = 0; result == 0 && device < session->run->device_count; device++) {
        p2pb_member *member = &session->members[device];
        if (!wanted(member))
            continue;
        const int numa_node =
            p2pb_member_is_gpu(member) ? -1 : session->run->devices[device].wiring.numa_node;
        threads[count] = p2pb_system_start_thread(numa_node, 0, body, member, &session->error);
        if (threads[count])
            count++;
        else
            result = -1;
    }
    while (count > 0)
        p2pb_system_join_thread(threads[--count]);
    return result;
}

/* Sizing. */

static void raise_to(uint64_t *bytes, uint64_t least)
{
    *bytes = least > *bytes ? least : *bytes;
}

static void reserve(p2pb_session *session, const p2pb_group *group)
{
    const bool gpu_drives = group->flow_count && p2pb_is_gpu(session->run, group->flows[0].driver);
    for (int device = 0; device < session->run->device_count; device++) {
        p2pb_member *member = &session->members[device];
        uint64_t bytes = group->arena_bytes[device];
        if (!bytes)
            continue;
        raise_to(&bytes, least_arena_bytes);
        raise_to(&member->arena_bytes, bytes);
        raise_to(&member->pinned_bytes, gpu_drives ? bytes : 0);
        const int lanes = group->lanes[device] > 2 ? group->lanes[device] : 2;
        member->lane_count = lanes > member->lane_count ? lanes : member->lane_count;
    }
}

static void size_members(p2pb_session *session)
{
    const p2pb_run *run = session->run;
    for (size_t cell = 0; cell < run->cell_count; cell++) {
        const p2pb_cell_status status = run->cells[cell].status;
        if (status != P2PB_CELL_PENDING && !(status == P2PB_CELL_OK && run->soak_seconds > 0))
            continue;
        p2pb_group_build(&session->group, run, cell);
        reserve(session, &session->group);
    }
}

/* Takes at most this much of what is free, so that the driver and the machine keep room. */
static void limit_arena(p2pb_member *member, uint64_t most_bytes)
{
    most_bytes = most_bytes / least_arena_bytes * least_arena_bytes;
    raise_to(&most_bytes, least_arena_bytes);
    if (member->arena_bytes <= most_bytes)
        return;
    char size[24];
    member->arena_bytes = most_bytes;
    member->pinned_bytes = member->pinned_bytes < most_bytes ? member->pinned_bytes : most_bytes;
    p2pb_property_set(&member->session->run->devices[member->index].properties, "buffer_limit",
                      "%s", p2pb_format_size(most_bytes, size, sizeof size));
}

/* Opening. Each function below runs on its member's own thread. */

static int open_lanes(p2pb_member *gpu)
{
    p2pb_error *error = &gpu->error;
    gpu->lanes = p2pb_allocate((size_t)gpu->lane_count, sizeof *gpu->lanes, error);
    if (!gpu->lanes)
        return -1;
    for (p2pb_lane *lane = gpu->lanes; lane < gpu->lanes + gpu->lane_count; lane++)
        if (CUDA_CALL(gpu, error, cudaStreamCreateWithFlags, &lane->stream, cudaStreamNonBlocking) <
                0 ||
            CUDA_CALL(gpu, error, cudaEventCreate, &lane->start) < 0 ||
            CUDA_CALL(gpu, error, cudaEventCreate, &lane->end) < 0)
            return -1;
    return 0;
}

/* Kernels load lazily, and a first launch behind a shut gate can deadlock. */
static int load_kernels(p2pb_member *gpu)
{
    for (int kernel = 0; kernel < P2PB_KERNEL_COUNT; kernel++) {
        const void *function = (const void *)p2pb_device_kernels[kernel];
        struct cudaFuncAttributes attributes;
        if (CUDA_CALL(gpu, &gpu->error, cudaFuncGetAttributes, &attributes, function) < 0 ||
            CUDA_CALL(gpu, &gpu->error, cudaOccupancyMaxActiveBlocksPerMultiprocessor,
                      &gpu->resident_blocks[kernel], function, P2PB_COPY_THREADS, 0) < 0)
            return -1;
        /* The architecture that the code was written for, even if the driver compiled it anew. */
        if (kernel == P2PB_KERNEL_copy_bulk)
            gpu->has_bulk_copy = attributes.ptxVersion >= 90;
    }
    return 0;
}

static void create_context(void *argument)
{
    p2pb_member *gpu = argument;
    const cudaError_t code = cudaSetDevice(gpu->index);
    gpu->taken = code == cudaErrorDevicesUnavailable || code == cudaErrorMemoryAllocation;
    gpu->open = p2pb_cuda_check(gpu, &gpu->error, "cudaSetDevice", code) == 0 &&
                load_kernels(gpu) == 0 && open_lanes(gpu) == 0;
}

static int allocate_on_gpu(p2pb_member *gpu)
{
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    if (CUDA_CALL(gpu, &gpu->error, cudaSetDevice, gpu->index) < 0 ||
        CUDA_CALL(gpu, &gpu->error, cudaMemGetInfo, &free_bytes, &total_bytes) < 0)
        return -1;
    limit_arena(gpu, free_bytes / 4 * 3);
    return CUDA_CALL(gpu, &gpu->error, cudaMalloc, (void **)&gpu->arena, gpu->arena_bytes);
}

static const p2pb_member *first_open_gpu(const p2pb_session *session)
{
    for (int gpu = 0; gpu < session->run->gpu_count; gpu++)
        if (session->members[gpu].open)
            return &session->members[gpu];
    return NULL;
}

static int pin(const p2pb_member *gpu, void *memory, size_t bytes, p2pb_error *error)
{
    if (CUDA_CALL(gpu, error, cudaSetDevice, gpu->index) < 0)
        return -1;
    return CUDA_CALL(gpu, error, cudaHostRegister, memory, bytes,
                     cudaHostRegisterPortable | cudaHostRegisterMapped);
}

static int allocate_on_host(p2pb_member *host)
{
    p2pb_device *device = &host->session->run->devices[host->index];
    const uint64_t known_bytes = device->available_memory_bytes ? device->available_memory_bytes
                                                                : device->total_memory_bytes;
    if (known_bytes)
        limit_arena(host, known_bytes / 2);
    host->arena = p2pb_system_allocate(device->wiring.numa_node, host->arena_bytes, &host->placed,
                                       &host->error);
    if (!host->arena)
        return -1;
    if (!host->placed)
        p2pb_property_set(&device->properties, "numa_placement", "unbound");
    const p2pb_member *gpu = first_open_gpu(host->session);
    if (!gpu || !host->pinned_bytes)
        return 0;
    host->pinned = pin(gpu, host->arena, host->pinned_bytes, &host->error) == 0;
    return host->pinned ? 0 : -1;
}

static void allocate_arena(void *argument)
{
    p2pb_member *member = argument;
    (void)(p2pb_member_is_gpu(member) ? allocate_on_gpu(member) : allocate_on_host(member));
}

static bool needs_arena(const p2pb_member *member)
{
    return member->arena_bytes && member->error.status == P2PB_OK;
}

static bool needs_context(const p2pb_member *member)
{
    return p2pb_member_is_gpu(member) && needs_arena(member);
}

/* Registered memory may have another address on a GPU than on the host. */
static int find_views(p2pb_member *viewer)
{
    const p2pb_session *session = viewer->session;
    const bool is_gpu = p2pb_member_is_gpu(viewer);
    p2pb_error *error = &viewer->error;
    viewer->control_view = (char *)session->control;
    if (is_gpu && (CUDA_CALL(viewer, error, cudaSetDevice, viewer->index) < 0 ||
                   CUDA_CALL(viewer, error, cudaHostGetDevicePointer,
                             (void **)&viewer->control_view, session->control, 0) < 0))
        return -1;
    for (int device = 0; device < session->run->device_count; device++) {
        const p2pb_member *owner = &session->members[device];
        viewer->views[device] = owner->arena;
        if (is_gpu && owner->pinned &&
            CUDA_CALL(viewer, error, cudaHostGetDevicePointer, (void **)&viewer->views[device],
                      owner->arena, 0) < 0)
            return -1;
    }
    return 0;
}

static int open_control(p2pb_session *session)
{
    const size_t page_bytes = 65536;
    const size_t reports = (size_t)p2pb_group_capacity(session->run) + SPARE_REPORTS;
    const size_t bytes = sizeof(p2pb_control) + reports * sizeof(p2pb_kernel_report);
    bool placed = false;
    session->control_bytes = (bytes / page_bytes + 1) * page_bytes;
    session->control =
        p2pb_system_allocate(session->run->devices[session->run->gpu_count].wiring.numa_node,
                             session->control_bytes, &placed, &session->error);
    if (!session->control)
        return -1;
    const p2pb_member *gpu = first_open_gpu(session);
    session->control_pinned =
        gpu && pin(gpu, session->control, session->control_bytes, &session->error) == 0;
    return gpu && !session->control_pinned ? -1 : 0;
}

int p2pb_session_open(p2pb_session *session)
{
    p2pb_run *run = session->run;
    p2pb_error *error = &session->error;
    session->members = p2pb_allocate((size_t)run->device_count, sizeof *session->members, error);
    session->samples = p2pb_allocate((size_t)p2pb_group_capacity(run),
                                     P2PB_MOST_SAMPLES * sizeof *session->samples, error);
    if (!session->members || !session->samples ||
        p2pb_group_create(&session->group, run, error) < 0 ||
        p2pb_group_create(&session->single, run, error) < 0)
        return -1;
    /* Memory may still hold what an earlier process wrote. */
    session->last_seed = p2pb_system_now_ns();
    for (int device = 0; device < run->device_count; device++)
        session->members[device] = (p2pb_member){.session = session, .index = device};
    size_members(session);

    const uint64_t start_ns = p2pb_system_now_ns();
    if (p2pb_session_parallel(session, needs_context, create_context) < 0)
        return -1;
    run->setup_seconds += (double)(p2pb_system_now_ns() - start_ns) * 1e-9;
    if (open_control(session) < 0 ||
        p2pb_session_parallel(session, needs_arena, allocate_arena) < 0)
        return -1;
    for (p2pb_member *member = session->members; member < session->members + run->device_count;
         member++)
        member->open = needs_arena(member) && find_views(member) == 0;
    return 0;
}

static void close_gpu(p2pb_member *gpu)
{
    (void)cudaSetDevice(gpu->index);
    for (int peer = 0; peer < gpu->session->run->gpu_count; peer++)
        if (gpu->peer_enabled[peer])
            (void)cudaDeviceDisablePeerAccess(peer);
    if (gpu->arena)
        (void)cudaFree(gpu->arena);
    for (const p2pb_lane *lane = gpu->lanes; lane < gpu->lanes + gpu->lane_count; lane++) {
        if (lane->end)
            (void)cudaEventDestroy(lane->end);
        if (lane->start)
            (void)cudaEventDestroy(lane->start);
        if (lane->stream)
            (void)cudaStreamDestroy(lane->stream);
    }
}

/* Memory that a lost GPU may still write to is never handed back. */
static void release_host_memory(void *memory, size_t bytes, bool pinned, bool lost)
{
    if (!memory || (pinned && lost))
        return;
    if (pinned)
        (void)cudaHostUnregister(memory);
    p2pb_system_free(memory, bytes);
}

void p2pb_session_close(p2pb_session *session)
{
    const bool lost = session->error.status == P2PB_DEVICE_LOST;
    for (int device = session->run->device_count - 1; session->members && device >= 0; device--) {
        p2pb_member *member = &session->members[device];
        if (!p2pb_is_gpu(session->run, device))
            release_host_memory(member->arena, member->arena_bytes, member->pinned, lost);
        else if (member->lanes && !lost)
            close_gpu(member);
        free(member->lanes);
    }
    release_host_memory(session->control, session->control_bytes, session->control_pinned, lost);
    p2pb_group_destroy(&session->single);
    p2pb_group_destroy(&session->group);
    free(session->samples);
    free(session->members);
}
