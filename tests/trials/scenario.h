/* A random simulated node, a profile, and three faults on different GPUs. */
#ifndef P2PB_TESTS_TRIALS_SCENARIO_H
#define P2PB_TESTS_TRIALS_SCENARIO_H

#include <stdbool.h>
#include <stdint.h>

enum { MOST_FAULTS = 3 };

typedef enum {
    MAY_FAIL,     /* as the node's parts, NVML or the fault's number decide */
    ALWAYS_FAILS, /* on any node and in any profile */
    SLOWS,        /* it may show only against the other GPUs */
} fault_effect;

/* Sets of GPUs are bits, in the node's own order. */
typedef struct {
    const char *text;
    unsigned gpus; /* 0 for a fault of the whole node */
    bool takes_a_gpu;
    bool takes_a_link;
    fault_effect effect;
} fault;

typedef struct {
    const char *node;
    const char *conditions; /* faults of the simulator that leave the node healthy */
    const char *profile;
    bool direct_nvlinks;
    int gpu_count;
    unsigned visible;
    int fault_count;
    fault faults[MOST_FAULTS];
} scenario;

/* Its texts last until the test ends. */
scenario random_scenario(uint64_t *state);

#endif
