/* The turns of a rack, on hosts of any sizes. */
#include "core/base.h"
#include "measure/plan/rounds.h"
#include "measure/rack/hosts.h"
#include "sim/noise.h"

#include <criterion/criterion.h>
#include <p2pbench/rack.h>
#include <stdlib.h>

enum { MOST_HOSTS = 18, MOST_TURNS = 2 * P2PB_MAX_DEVICES };

/* Some GPUs are not chosen, and some hosts are in a second domain. Seed 0 gives 18 whole trays. */
static p2pb_run *make_rack(uint64_t seed)
{
    int host_of[P2PB_MAX_DEVICES];
    int gpu_count = 0;
    const int hosts = seed ? 2 + (int)(sim_random_bits(&seed) % 6) : MOST_HOSTS;
    for (int host = 0; host < hosts; host++)
        for (uint64_t left = seed ? 1 + sim_random_bits(&seed) % 16 : 4; left > 0; left--)
            host_of[gpu_count++] = host;
    const uint64_t domains = seed ? sim_random_bits(&seed) & 0x36 : 0;
    p2pb_run *run = p2pb_run_create(gpu_count, 0, NULL);
    for (int gpu = 0; gpu < gpu_count; gpu++) {
        TEXT_SET(run->devices[gpu].host, "tray%d", host_of[gpu]);
        run->devices[gpu].selected = !seed || sim_random_bits(&seed) % 8;
        run->devices[gpu].status = P2PB_DEVICE_AVAILABLE;
        for (int peer = 0; peer < gpu_count; peer++)
            p2pb_run_path(run, gpu, peer)->peer_supported =
                (domains >> host_of[gpu] ^ domains >> host_of[peer]) & 1 ? P2PB_NO : P2PB_YES;
    }
    return run;
}

typedef struct {
    int driver_of[MOST_TURNS][P2PB_MAX_DEVICES]; /* of the pair that a GPU is in, plus 1 */
    unsigned char cells[P2PB_MAX_DEVICES][P2PB_MAX_DEVICES]; /* by driver and far GPU */
    int clashes;
} tally;

static void count_share(tally *seen, const p2pb_run *share)
{
    p2pb_schedule schedule;
    cr_assert_eq(p2pb_schedule_create(&schedule, share, P2PB_PHASE_ALONE, NULL), 0);
    for (const p2pb_round *round = schedule.rounds; round < schedule.rounds + schedule.count;
         round++) {
        if (round->turn < 0 || round->turn >= p2pb_turn_count(share))
            cr_assert_fail("turn %d", round->turn);
        for (int i = 0; i < round->count; i++) {
            const p2pb_cell *cell = &share->cells[round->cells[i]];
            const int near = p2pb_target_drives(cell->benchmark) ? cell->target : cell->source;
            const int far = cell->source + cell->target - near;
            int *drivers = seen->driver_of[round->turn];
            seen->clashes +=
                drivers[near] != drivers[far] || (drivers[near] && drivers[near] != near + 1);
            drivers[near] = drivers[far] = near + 1;
            seen->cells[near][far]++;
        }
    }
    p2pb_schedule_release(&schedule);
}

/* Each host plans for itself, as the ranks do. */
Test(rack_turns, every_linked_pair_comes_once_and_no_gpu_is_in_two_at_a_time)
{
    const p2pb_plan_options options = {.benchmarks = "copy.sm.write,copy.sm.read,latency.load"};
    for (uint64_t seed = 0; seed <= 20; seed++) {
        p2pb_run *run = make_rack(seed);
        p2pb_rack_hosts hosts;
        p2pb_rack_find_hosts(run, &hosts);
        tally *seen = calloc(1, sizeof *seen);
        for (int host = 0; host < hosts.count; host++) {
            p2pb_run *share =
                p2pb_rack_plan(run, run->devices[hosts.hosts[host].first].host, &options, NULL);
            count_share(seen, share);
            p2pb_run_destroy(share);
        }
        int misdealt = 0;
        for (int near = 0; near < run->gpu_count; near++)
            for (int far = 0; far < run->gpu_count; far++)
                misdealt += seen->cells[near][far] != 3 * p2pb_rack_linked(run, &hosts, near, far);
        cr_expect(seen->clashes == 0 && misdealt == 0, "seed %d: %d clashes, %d pairs misdealt",
                  (int)seed, seen->clashes, misdealt);
        free(seen);
        p2pb_run_destroy(run);
    }
}
