/* The ranks of the job, and the only file that calls MPI. No wait blocks or spins, and none
 * outlasts a rank that has fallen silent: each rank sends a heartbeat, whatever its host is busy
 * with. */
#ifndef P2PBENCH_BENCH_MPI_RANKS_H
#define P2PBENCH_BENCH_MPI_RANKS_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    RANKS_SILENCE_SECONDS = 10,
    RANKS_EVERYONE = -1,
};

struct job {
    int rank;
    int size;
};

struct letter {
    bool came;   /* if not, its rank is silent or has gone on to a later stage */
    bool silent; /* for good */
    size_t size;
    char *bytes;
};

struct job ranks_start(void);

/* Sends the heartbeat when it is due, and takes in what has come. Call it every 20 ms. */
void ranks_attend(void);

/* Set, by a signal handler, once the job is being ended, perhaps because a rank has died. Little
 * time is left, so this rank then asks the others for their heartbeats, and waits only briefly. */
extern volatile sig_atomic_t ranks_in_hurry;

/* Sends a letter to one rank or to RANKS_EVERYONE, and an empty one to the rest. Then waits for a
 * letter from each rank, and stores them by rank. Stages count up from 1, and a rank may repeat one
 * or leave some out. The caller frees the bytes. */
void ranks_exchange(int stage, int addressee, const struct letter *own, struct letter *letters);

/* Leaves the job. If a rank is silent, it ends the whole job with this status. */
void ranks_finish(int status);

/* Falls silent, so that the others name this rank, and ends the job once they are quiet too. */
_Noreturn void ranks_drop_out(int status);

#endif
