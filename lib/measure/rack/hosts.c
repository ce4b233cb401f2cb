#include "measure/rack/hosts.h"

#include <string.h>

void p2pb_rack_find_hosts(const p2pb_run *run, p2pb_rack_hosts *found)
{
    *found = (p2pb_rack_hosts){.own = -1};
    for (int gpu = 0; gpu < run->gpu_count; gpu++) {
        const char *host = run->devices[gpu].host;
        if (gpu == 0 || strcmp(host, run->devices[gpu - 1].host) != 0)
            found->hosts[found->count++].first = gpu;
        const int place = found->count - 1;
        found->hosts[place].count++;
        found->place_of[gpu] = place;
        if (strcmp(host, run->host) == 0)
            found->own = place;
    }
}

bool p2pb_rack_linked(const p2pb_run *run, const p2pb_rack_hosts *hosts, int one, int other)
{
    return hosts->place_of[one] != hosts->place_of[other] && run->devices[one].selected &&
           run->devices[other].selected &&
           p2pb_run_path(run, one, other)->peer_supported == P2PB_YES;
}

int p2pb_rack_first_link(const p2pb_run *run, const p2pb_rack_hosts *hosts, int gpu)
{
    for (int other = 0; other < run->gpu_count; other++)
        if (p2pb_rack_linked(run, hosts, gpu, other))
            return other;
    return P2PB_NO_DEVICE;
}

int p2pb_rack_counterpart(const p2pb_run *run, const p2pb_rack_hosts *hosts, int gpu, int host)
{
    const int place = gpu - hosts->hosts[hosts->place_of[gpu]].first;
    const int other = hosts->hosts[host].first + place;
    return place < hosts->hosts[host].count && p2pb_rack_linked(run, hosts, gpu, other)
               ? other
               : P2PB_NO_DEVICE;
}

int p2pb_rack_opposite(const p2pb_run *run, const p2pb_rack_hosts *hosts, int gpu)
{
    const int half = hosts->count / 2;
    const int host = hosts->place_of[gpu];
    return host < 2 * half ? p2pb_rack_counterpart(run, hosts, gpu, (host + half) % (2 * half))
                           : P2PB_NO_DEVICE;
}
