/* The hosts of a joined run, and which of their GPUs reach each other. It touches no device. */
#ifndef P2PB_MEASURE_RACK_HOSTS_H
#define P2PB_MEASURE_RACK_HOSTS_H

#include <p2pbench/rack.h>

enum { P2PB_MOST_HOST_GPUS = 16 };

/* The note of a cell that is skipped for P2PB_REASON_HOST_SILENT. It takes the host's name. */
#define P2PB_SILENT_NOTE "no answer from %s"

typedef struct {
    int first; /* GPU; the others follow it */
    int count;
} p2pb_host_gpus;

/* The hosts that have a GPU, in the run's order. */
typedef struct {
    int count;
    int own; /* the place of the run's own host; -1 if it has no GPU */
    p2pb_host_gpus hosts[P2PB_MAX_DEVICES];
    int place_of[P2PB_MAX_DEVICES]; /* by GPU */
} p2pb_rack_hosts;

/* Whether a GPU should be registered with a fabric, and is not. */
static inline bool p2pb_is_unregistered(const p2pb_device *gpu)
{
    const p2pb_registration state = gpu->health.fabric.registration;
    return state == P2PB_REGISTRATION_NOT_STARTED || state == P2PB_REGISTRATION_IN_PROGRESS ||
           state == P2PB_REGISTRATION_FAILED;
}

void p2pb_rack_find_hosts(const p2pb_run *run, p2pb_rack_hosts *found);

/* Whether two GPUs are both chosen, and lie in different hosts of one NVLink domain. */
bool p2pb_rack_linked(const p2pb_run *run, const p2pb_rack_hosts *hosts, int one, int other);

/* The first GPU that is linked with it, or P2PB_NO_DEVICE. */
int p2pb_rack_first_link(const p2pb_run *run, const p2pb_rack_hosts *hosts, int gpu);

/* The GPU that has the same place in another host and is linked with it, or P2PB_NO_DEVICE. */
int p2pb_rack_counterpart(const p2pb_run *run, const p2pb_rack_hosts *hosts, int gpu, int host);

/* The counterpart in the other half of the hosts. Of an odd number, the last host has none. */
int p2pb_rack_opposite(const p2pb_run *run, const p2pb_rack_hosts *hosts, int gpu);

/* The GPU that drives a pair, and the one in another host whose memory it uses. */
typedef struct {
    int near;
    int far;
} p2pb_rack_pair;

/* The ends of a cell of the run's own host. */
static inline p2pb_rack_pair p2pb_rack_pair_of(const p2pb_rack_hosts *hosts, const p2pb_cell *cell)
{
    return hosts->place_of[cell->source] == hosts->own
               ? (p2pb_rack_pair){cell->source, cell->target}
               : (p2pb_rack_pair){cell->target, cell->source};
}

#endif
