/* What each host has measured so far, kept by every other host, so that it outlasts a host that
 * falls silent. A host tells its news at each meeting. */
#ifndef P2PBENCH_BENCH_MPI_JOURNAL_H
#define P2PBENCH_BENCH_MPI_JOURNAL_H

#include <p2pbench/run.h>
#include <stdio.h>

struct journal {
    size_t count;
    struct journal_entry *entries;
};

/* Writes the cells of a share that differ from those in `told`, and brings `told` up to date. */
void journal_write_news(FILE *letter, const p2pb_run *share, p2pb_run *told);

/* Keeps what journal_write_news wrote. */
int journal_add(struct journal *journal, const char *news, size_t size, p2pb_error *error);

/* Gives a share that has only been planned the results that its host told. */
void journal_replay(const struct journal *journal, p2pb_run *share);

#endif
