/* Patterns in buffers, written and checked by the device that owns the memory. */
#ifndef P2PB_MEASURE_METHODS_VERIFY_H
#define P2PB_MEASURE_METHODS_VERIFY_H

#include "measure/runtime/launch.h"

/* Memory as one device's kernels see it, and a pattern for it: word i is seed + i * step. */
typedef struct {
    int device;
    char *address;
    uint64_t bytes;
    uint64_t seed;
    uint64_t step;
} p2pb_region;

/* A region with the usual pattern of `seed`, in which no word repeats. */
p2pb_region p2pb_patterned(int device, void *address, uint64_t bytes, uint64_t seed);

/* A GPU's launch of `fill`, or of `check` with its report. */
p2pb_launch p2pb_region_launch(const p2pb_session *session, p2pb_kernel kernel, p2pb_region area,
                               p2pb_kernel_report *report);

/* These only start the work. The answer of a check is in the control block's report of that number
 * after p2pb_finish. */
int p2pb_start_fill(p2pb_session *session, p2pb_region area);
int p2pb_start_check(p2pb_session *session, p2pb_region area, int report);

/* Ends a result as corrupt, with the first wrong word of a region whose check found one. `what`
 * begins the note. */
int p2pb_fail_corrupt(p2pb_session *session, p2pb_region area, int report, const char *what,
                      p2pb_cell *result);

/* Checks a region and waits. If it is wrong, the result ends as corrupt. */
int p2pb_check_region(p2pb_session *session, p2pb_region area, const char *what, p2pb_cell *result);

/* Sets every word of the start of an arena to one value, and waits. */
int p2pb_fill_words(p2pb_session *session, int owner, uint64_t bytes, uint64_t value);

/* Gives each flow's source a pattern of its own, which follows from `seed`, and poisons a small
 * target. */
int p2pb_prepare_buffers(p2pb_session *session, const p2pb_flow_group *group, uint64_t seed);

/* Checks every target. A result whose flows arrived intact is `verified`; another is `corrupt`,
 * with the first wrong word in its note. A corrupt flow that is only load spoils every result. */
int p2pb_check_buffers(p2pb_session *session, p2pb_flow_group *group, uint64_t seed);

#endif
