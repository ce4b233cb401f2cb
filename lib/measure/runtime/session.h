/* The state of one process's measuring: contexts, arenas, streams and work in flight. */
#ifndef P2PB_MEASURE_RUNTIME_SESSION_H
#define P2PB_MEASURE_RUNTIME_SESSION_H

#include "kernels.h"
#include "measure/memory/memory.h"
#include "measure/plan/pattern.h"
#include "system/system.h"

#include <cuda_runtime_api.h>
#include <p2pbench/measure.h>

enum {
    P2PB_MOST_HOST_JOBS = 64,
    P2PB_MOST_SAMPLES = 15,
    P2PB_MOST_TUNINGS = 128,
};

typedef struct p2pb_session p2pb_session;
typedef struct p2pb_partner p2pb_partner;

typedef struct {
    cudaStream_t stream;
    cudaEvent_t start;
    cudaEvent_t end;
    bool busy;
} p2pb_lane;

/* Pinned host memory through which the host and the kernels talk. */
typedef struct {
    char scratch[4 << 20]; /* traffic for the host link, when its state is read */
    _Alignas(P2PB_LINE_BYTES) uint64_t gate;
    _Alignas(P2PB_LINE_BYTES) uint64_t counters[P2PB_COUNTERS];
    p2pb_kernel_report gate_report;
    p2pb_kernel_report reports[]; /* one for each flow, and a few more */
} p2pb_control;

/* One device's share of the session. */
struct p2pb_member {
    p2pb_session *session;
    int index;   /* in the run */
    int ordinal; /* CUDA's */
    bool open;
    bool far; /* a GPU of another host, which is open only while a near one stands in for it */
    p2pb_sharing sharing;               /* of its arena */
    p2pb_error error;                   /* of its set-up thread */
    p2pb_device_status status_on_error; /* anything but P2PB_DEVICE_ERROR is no fault */
    p2pb_buffer buffer;
    char *arena; /* the buffer's address */
    uint64_t arena_bytes;
    uint64_t pinned_bytes;         /* the start of a host arena that GPUs touch */
    char *views[P2PB_MAX_DEVICES]; /* every arena, and the control block, as its kernels see them */
    char *control_view;
    int lane_count;
    p2pb_lane *lanes;
    uint64_t last_used_ns;
    int next_slot; /* of a host node's threads */
    int resident_blocks[P2PB_KERNEL_COUNT];
    bool has_bulk_copy; /* in the machine code that was loaded, not only in the GPU */
    bool peer_enabled[P2PB_MAX_DEVICES];
    bool staging_proved[P2PB_MAX_DEVICES]; /* a staged copy to that GPU has been checked */
};

typedef struct {
    p2pb_thread *thread;
    p2pb_kernel kernel;
    p2pb_kernel_arguments arguments;
    int repeats;
    uint64_t elapsed_ns;
} p2pb_host_job;

/* A kernel shape that won its trial, and the kind of flow that it is for. */
typedef struct {
    char kind[64];
    const struct p2pb_shape *shape;
} p2pb_tuning;

struct p2pb_session {
    p2pb_run *run;
    p2pb_observer observer;
    p2pb_error error;  /* of the current step */
    bool hung;         /* the error is a deadline that passed */
    bool out_of_peers; /* the error is the limit on peers, which is no fault */
    p2pb_step step;
    uint64_t step_start_ns;
    uint64_t deadline_ns;

    bool is_partner;       /* this is the second process */
    p2pb_partner *partner; /* NULL while no second process runs */

    p2pb_member *members;
    bool uses_host_page_tables; /* some GPU does, as on Grace */
    p2pb_buffer control_buffer;
    p2pb_control *control; /* its address */
    int job_count;
    p2pb_host_job jobs[P2PB_MOST_HOST_JOBS];

    bool
        overlaps; /* a launch returns before its kernel ends, so gates and two-sided kernels work */
    uint64_t gate_token;
    uint64_t last_seed;
    int tuning_count;
    p2pb_tuning tunings[P2PB_MOST_TUNINGS];
    p2pb_flow_group group;  /* the one being measured */
    p2pb_flow_group single; /* for proofs and trials on its behalf */
    double *samples;        /* P2PB_MOST_SAMPLES for each result */
};

/* Calls CUDA on behalf of a member; an error names the call, the device and the cause. */
#define CUDA_CALL(member, error, function, ...)                                                    \
    p2pb_cuda_check((member), (error), #function, function(__VA_ARGS__))
int p2pb_cuda_check(const p2pb_member *member, p2pb_error *error, const char *call,
                    cudaError_t code);

/* The code of the last call on this thread that p2pb_cuda_check found to have failed. */
cudaError_t p2pb_last_cuda_error(void);

/* Opens every device that a pending or soaking cell needs. One that cannot be opened is left with
 * `open` false and the cause in its `error`. Whatever happens, the caller closes the session. */
int p2pb_session_open(p2pb_session *session);

/* The two halves of p2pb_session_open, for a caller that sizes the members' arenas and lanes. */
int p2pb_session_create(p2pb_session *session);
int p2pb_session_open_members(p2pb_session *session);

/* Without persistence mode a context takes seconds, and the driver makes them one by one. */
static inline double p2pb_opening_seconds(int gpu_count)
{
    return 20 + 5 * gpu_count;
}

/* Ends the cells of a device that could not be opened. */
void p2pb_end_cells_of(p2pb_session *session, const p2pb_member *member);

/* Brings the run's measuring time up to date, and announces the run. This process began at
 * `start_ns`, and earlier ones took `seconds_before`. */
void p2pb_session_announce_run(p2pb_session *session, uint64_t start_ns, double seconds_before);

/* If the session's error costs the process, records that in the run and returns true. */
bool p2pb_session_abandon(p2pb_session *session);

/* After P2PB_DEVICE_LOST it leaves CUDA alone, as any call might block or fail. */
void p2pb_session_close(p2pb_session *session);

/* Runs `body` for each member that `wanted` accepts, each on a thread of its own. */
int p2pb_session_parallel(p2pb_session *session, bool (*wanted)(const p2pb_member *),
                          void (*body)(void *member));

/* Announces a step and starts its deadline. Fails if the observer asks to stop. */
int p2pb_session_begin(p2pb_session *session, const p2pb_step *step);

/* Announces the current step again, with a new deadline. */
int p2pb_session_renew(p2pb_session *session, double deadline_seconds);

/* Stores a result in a cell and announces it. */
void p2pb_session_record(p2pb_session *session, size_t cell, const p2pb_cell *result);

/* A value that no buffer or flag has held before. */
uint64_t p2pb_session_seed(p2pb_session *session);

static inline bool p2pb_member_is_gpu(const p2pb_member *member)
{
    return p2pb_is_gpu(member->session->run, member->index);
}

#endif
