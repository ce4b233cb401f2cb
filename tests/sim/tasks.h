/* Coroutines on virtual time. The thread that calls into the simulator is itself a task. A task
 * runs until it sleeps or waits; then the one that is due first goes on, so runs repeat exactly. */
#ifndef P2PB_SIM_TASKS_H
#define P2PB_SIM_TASKS_H

#include "ledger.h"

#include <sys/queue.h>

typedef struct sim_task sim_task;

/* The tasks that wait for one condition. Zero it before use. */
typedef LIST_HEAD(sim_signal, sim_task) sim_signal;

/* What a host thread keeps to itself. */
typedef struct {
    int host_node;
    int ordinal; /* the current device */
    int last_error;
    double relax_ns;
} sim_locals;

static inline double sim_now(void)
{
    return sim_ledger->now_ns;
}

sim_task *sim_task_start(void (*body)(void *), void *argument, int host_node);
void sim_task_join(sim_task *task);
void sim_task_destroy(sim_task *task); /* finished or not */
sim_locals *sim_task_locals(void);

void sim_sleep(double duration_ns);

/* Returns false if the time ran out first. The timeout may be INFINITY. */
bool sim_wait(sim_signal *signal, double timeout_ns);
void sim_wake(sim_signal *signal);

/* Waits until a word no longer holds `seen`, whoever stores to it and however. */
void sim_wait_for_change(const uint64_t *word, uint64_t seen, double timeout_ns);

/* Never returns: the task has met a hang that a fault asked for. */
_Noreturn void sim_hang(void);
bool sim_has_hung(void);

/* Sleeps until sim_announce, or for a step that grows while nothing happens. */
void sim_relax(void);
/* Something that a polling host thread could notice has changed. */
void sim_announce(void);

void sim_tasks_reset(void);

#endif
