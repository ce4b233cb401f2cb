/* Keeps MPI in a process of its own. An MPI library may start CUDA, which no child could then use,
 * so the supervisor is forked before MPI starts. The process that the launcher started stays behind
 * as the rank: it passes the supervisor's letters on, and sends heartbeats meanwhile. */
#ifndef P2PBENCH_BENCH_MPI_RELAY_H
#define P2PBENCH_BENCH_MPI_RELAY_H

#include "ranks.h"

#include <p2pbench/error.h>

struct relay {
    struct job job;
    struct letter *letters; /* of the last exchange, by rank */
    int socket;
    bool lost; /* the rank has been killed, so only this host's own letter comes */
};

/* Returns in the supervisor's process only. The rank exits with the status of that process. A
 * launcher that kills the rank does not reach the supervisor, which gets SIGTERM and can save. */
int relay_open(struct relay *relay, p2pb_error *error);

/* As ranks_exchange. The letters last until the next call. */
void relay_exchange(struct relay *relay, int stage, int addressee, const void *bytes, size_t size);

/* A supervisor that ends without this counts as silent. */
void relay_close(struct relay *relay);

#endif
