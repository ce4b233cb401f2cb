/* Peer access, within the limit on peers, and the proof that a pair carries data. */
#ifndef P2PB_MEASURE_RUNTIME_PEERS_H
#define P2PB_MEASURE_RUNTIME_PEERS_H

#include "measure/runtime/session.h"

/* Enables every usable pair, in parallel, if direct cells are pending and the limit allows it. A
 * pair that refuses is tried again, and reported, when its turn comes. */
int p2pb_enable_all_peers(p2pb_session *session);

/* Turns off all peer access of this process, so that another one has room for its own peers. */
void p2pb_disable_all_peers(p2pb_session *session);

/* Turns peer access on or off, in both directions, for every pair of a group. With the GPUs at
 * their limit it first turns off pairs that the group does not use. */
int p2pb_arrange_peers(p2pb_session *session, const p2pb_flow_group *group, bool enabled);

/* Sends the first data over a pair, both ways, unless that has been done. A direction that fails
 * is not enabled, and its pending direct cells are recorded as corrupt, or in error. */
int p2pb_prove_pair(p2pb_session *session, int one, int other);

/* Checks the first staged copy of each of a group's flows, with peer access off. Returns 1 if all
 * arrived; or 0, having failed the group's results; or -1. */
int p2pb_prove_staging(p2pb_session *session, p2pb_flow_group *group);

#endif
