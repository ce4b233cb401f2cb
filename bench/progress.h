/* The progress line. It is drawn on standard error, and only if that is a terminal. */
#ifndef P2PBENCH_BENCH_PROGRESS_H
#define P2PBENCH_BENCH_PROGRESS_H

#include <p2pbench/run.h>

enum { PROGRESS_INTERVAL_MS = 100 };

struct progress {
    bool enabled;
    bool visible;
    double drawn_at_seconds;
};

size_t count_pending_cells(const p2pb_run *run);

/* Redraws the line unless it is fresh. `run` may be NULL. */
void progress_draw(struct progress *progress, const p2pb_run *run, const char *step,
                   double elapsed_seconds);
void progress_erase(struct progress *progress);

#endif
