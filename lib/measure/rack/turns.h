/* What a host measures between meetings. Each function holds its own meetings, whose number follows
 * from the plan alone, and fails only as p2pb_take_step does. */
#ifndef P2PB_MEASURE_RACK_TURNS_H
#define P2PB_MEASURE_RACK_TURNS_H

#include "measure/rack/meeting.h"

/* In multiples of a transfer. Trials of kernel shapes use the first part of both arenas, so the two
 * directions of a bisection have the other two. */
enum { P2PB_RACK_ARENA_PARTS = 3 };

/* Every pair benchmark, over the pairs that this host's GPUs drive. */
int p2pb_rack_measure_pairs(p2pb_rack_session *rack);

/* Makes the flows of all hosts overlap, though they have no common gate: it calls `send` again and
 * again, and asks it to keep the figures of one call in the middle. `send` returns 1 to go on, 0 to
 * stop or -1 on failure. It holds no meeting. */
int p2pb_rack_keep_sending(p2pb_session *session,
                           int (*send)(p2pb_session *, void *context, bool keep), void *context);

/* Every GPU sends to its opposite, on all hosts at once. */
int p2pb_rack_measure_bisection(p2pb_rack_session *rack, const p2pb_benchmark *benchmark);

/* One GPU reads from its counterparts, while the other hosts wait. */
int p2pb_rack_measure_fan_in(p2pb_rack_session *rack, const p2pb_benchmark *benchmark, int gpu);

/* One multicast object over every usable GPU of the domain. */
int p2pb_rack_measure_multicast(p2pb_rack_session *rack, const p2pb_benchmark *benchmark);

#endif
