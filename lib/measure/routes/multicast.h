/* A multicast object and this process's members of its team. The team may have more, on other
 * hosts. Errors go to the session. */
#ifndef P2PB_MEASURE_ROUTES_MULTICAST_H
#define P2PB_MEASURE_ROUTES_MULTICAST_H

#include "measure/memory/vmm.h"
#include "measure/runtime/driver.h"
#include "measure/runtime/launch.h"

/* Fabric Manager has been seen to stall a bind for 7 s, and to work at the next try. */
enum { P2PB_MULTICAST_SET_UP_SECONDS = 15 };

typedef struct {
    const p2pb_member *gpu;
    CUdevice device;
    p2pb_buffer copy; /* its share of the object, mapped the plain way too */
    bool bound;
    char *plain; /* ordinary memory, which it sends from and sums into */
} p2pb_team_member;

typedef struct {
    p2pb_session *session;
    p2pb_flow_group *group;
    uint64_t bytes; /* that are moved; the object may be larger */
    bool created;
    bool out_of_memory; /* on a member, which is not the fabric's doing */
    p2pb_buffer object;
    size_t granularity;
    int whole_size;  /* with the members on other hosts */
    int first_place; /* of this process's members among those */
    int size;
    p2pb_team_member members[P2PB_MAX_DEVICES];
} p2pb_multicast_team;

/* Why a GPU cannot try multicast, with the reason to skip its cells for; or NULL. */
const char *p2pb_multicast_obstacle(const p2pb_member *gpu, p2pb_cell_reason *reason);

/* Makes an object of at least `bytes` for the whole team, or opens the one that another host has
 * made and exported. */
int p2pb_multicast_create(p2pb_multicast_team *team, uint64_t bytes, p2pb_sharing sharing,
                          const p2pb_vmm_handle *exported);

int p2pb_multicast_add_members(p2pb_multicast_team *team);

/* Binds and maps. It blocks until the whole team has been added. After a bind has failed, a second
 * call carries on from there. */
int p2pb_multicast_bind(p2pb_multicast_team *team);

/* A store of the team's bytes from a member's plain memory to the start of the object, or their sum
 * the other way. */
p2pb_launch p2pb_multicast_launch(const p2pb_multicast_team *team, const p2pb_team_member *issuer,
                                  p2pb_kernel kernel);

/* Fills the members' copies with their terms of the sum, and waits. */
int p2pb_multicast_fill_terms(const p2pb_multicast_team *team);

/* Times each member in turn, and checks its data. The group has a result for each, in their order.
 * A sum needs the terms of the whole team. */
int p2pb_multicast_measure_rates(p2pb_multicast_team *team);

void p2pb_multicast_tear_down(p2pb_multicast_team *team);

#endif
