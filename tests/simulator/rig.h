/* A small CUDA program for the simulator's own tests, which share nothing with lib/measure. */
#ifndef P2PB_TESTS_SIMULATOR_RIG_H
#define P2PB_TESTS_SIMULATOR_RIG_H

#include <criterion/criterion.h>
#include <cuda_runtime_api.h>
#include <kernels.h>
#include <sim/sim.h>

#define MIB ((uint64_t)1 << 20)
#define LARGE (1024 * MIB) /* so large that start-up costs do not show */
#define MUST(call) cr_assert_eq((call), cudaSuccess, "%s %s", #call, sim_first_violation())
#define ASSERT_NEAR(value, expected, share)                                                        \
    assert_near((value), (expected), (share), #value, __LINE__)

#define THREE_GPUS "{\"base\": \"hgx-h100\", \"node\": {\"gpu_count\": 3}}"

/* The call must get this answer and be the first to break the rule. */
#define ASSERT_CAUGHT(rule, code, call)                                                            \
    do {                                                                                           \
        cr_assert_eq(sim_violation_count(), 0, "%s", sim_first_violation());                       \
        cr_assert_eq((call), (code), "%s", #call);                                                 \
        assert_broke(rule);                                                                        \
    } while (0)

enum { RIG_DEVICES = 24, RIG_STREAMS = 8, RIG_REPORTS = 8, FULL_GRID = 512 };

/* GPUs and host nodes, by CUDA ordinal and then node. A host node has no streams. */
typedef struct {
    char *outbox; /* LARGE bytes */
    char *inbox;  /* LARGE bytes for each stream */
    p2pb_kernel_report *report;
    cudaStream_t streams[RIG_STREAMS];
    cudaEvent_t start;
    cudaEvent_t stop;
} rig_device;

typedef struct {
    sim_engine engine;
    int source;
    int target;
    int issuer;
    int lane; /* which of the issuer's streams, and which part of the target's inbox */
} rig_flow;

extern rig_device rig[RIG_DEVICES];
extern uint64_t *rig_gate_word;

/* Builds the node and gives every device its buffers and streams. */
void rig_open(const char *node, const char *faults);
/* The same, with every possible peer enabled and the clocks warm. */
void rig_open_ready(const char *node, const char *faults);
void rig_enable(int gpu, int peer);

cudaError_t rig_launch(int gpu, int lane, p2pb_kernel kernel, unsigned blocks, unsigned threads,
                       p2pb_kernel_arguments arguments);
cudaError_t rig_enqueue(rig_flow flow, uint64_t bytes);
void rig_shut_gate(int gpu); /* on its first stream, for a second at most */
void rig_drain(void);

/* The flows start together. The rate is the first one's, or their sum to the last end. */
double rig_gbps(rig_flow flow);
double rig_sum_gbps(const rig_flow *flows, int count);

/* Sends a fresh pattern and returns the target's report on it. */
p2pb_kernel_report rig_transfer(rig_flow flow, uint64_t bytes);
p2pb_kernel_report rig_check(rig_flow flow, uint64_t bytes); /* the last pattern, again */

/* Two GPUs bounce a flag; returns the second one's report. */
p2pb_kernel_report rig_bounce(p2pb_kernel kernel, int first, int second, unsigned rounds);

/* The issuers add to the owner's counters at once; returns how many updates were lost. */
uint64_t rig_lost_updates(const int *issuers, int count, int owner);

void assert_near(double value, double expected, double share, const char *what, int line);
void assert_broke(const char *rule);

#endif
