/* Makes one run of the hosts' own runs, and adds what they measured between each other. */
#include "core/base.h"
#include "measure/plan/rounds.h"
#include "measure/rack/hosts.h"
#include "record/cell.h"
#include "record/trays.h"
#include "topology/join.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static int check_hosts(const p2pb_run *const *hosts, int count, p2pb_error *error)
{
    if (count < 1 || count > P2PB_MAX_DEVICES)
        return p2pb_fail(error, P2PB_BAD_INPUT, "%d hosts cannot be joined", count);
    for (int host = 0; host < count; host++)
        if (hosts[host]->gpu_count > P2PB_MOST_HOST_GPUS)
            return p2pb_fail(error, P2PB_BAD_INPUT, "%s has %d GPUs; a host of a rack may have %d",
                             hosts[host]->host, hosts[host]->gpu_count, P2PB_MOST_HOST_GPUS);
    return 0;
}

/* The first cause stands, unless a later one is a failure and it is not. */
static void note_break(p2pb_run *rack, const p2pb_run *part)
{
    if (!part->abort_message[0] ||
        (rack->abort_message[0] &&
         (p2pb_is_failure(rack->abort_status) || !p2pb_is_failure(part->abort_status))))
        return;
    rack->abort_status = part->abort_status;
    TEXT_SET(rack->abort_message, "%s: %s", part->host, part->abort_message);
}

static void sum_up_hosts(p2pb_run *rack, const p2pb_run *const *hosts, int count)
{
    rack->abort_status = P2PB_CELL_PENDING;
    rack->abort_message[0] = '\0';
    for (int host = 0; host < count; host++) {
        rack->setup_seconds = fmax(rack->setup_seconds, hosts[host]->setup_seconds);
        rack->measure_seconds = fmax(rack->measure_seconds, hosts[host]->measure_seconds);
        rack->complete &= hosts[host]->complete;
        note_break(rack, hosts[host]);
    }
}

/* Where NVML does not say whether two GPUs are in one domain, the first transfer decides. Of a GPU
 * that is not registered nothing is known, and its own health tells of that. */
static void settle_links(p2pb_run *rack)
{
    for (int gpu = 0; gpu < rack->gpu_count; gpu++)
        for (int peer = 0; peer < rack->gpu_count; peer++) {
            p2pb_path *path = p2pb_run_path(rack, gpu, peer);
            if (p2pb_same_host(rack, gpu, peer))
                continue;
            if (p2pb_is_unregistered(&rack->devices[gpu]) ||
                p2pb_is_unregistered(&rack->devices[peer]))
                path->peer_supported = P2PB_UNKNOWN;
            else if (path->peer_supported == P2PB_UNKNOWN)
                path->peer_supported = P2PB_YES;
        }
    p2pb_topology_resolve(rack);
}

/* Rewrites the labels in a host's note as the joined run gives them. */
static void relabel(p2pb_cell *cell, const p2pb_run *rack, const p2pb_run *const *hosts, int count,
                    int host)
{
    char note[sizeof cell->note] = "";
    for (const char *next = cell->note; *next;) {
        const int length = MAX((int)strspn(next, "abcdefghijklmnopqrstuvwxyz0123456789"), 1);
        char word[sizeof note];
        TEXT_SET(word, "%.*s", length, next);
        const int device = p2pb_run_find_device(hosts[host], word);
        TEXT_APPEND(note, "%s",
                    device < 0
                        ? word
                        : p2pb_run_label(rack, p2pb_joined_index(hosts, count, host, device)));
        next += length;
    }
    memcpy(cell->note, note, sizeof note);
}

/* The cells of each host follow those of the one before it. */
static void relabel_notes(p2pb_run *rack, const p2pb_run *const *hosts, int count)
{
    p2pb_cell *cell = rack->cells;
    for (int host = 0; host < count; host++)
        for (size_t i = 0; i < hosts[host]->cell_count; i++, cell++)
            if (cell->status != P2PB_CELL_OK)
                relabel(cell, rack, hosts, count, host);
}

/* A host that offers no GPU counts as having lost them, unless it was stopped before it knew. */
static bool was_stopped_early(const p2pb_run *host)
{
    return host->gpu_count == 0 && !host->complete && !p2pb_is_failure(host->abort_status);
}

p2pb_run *p2pb_rack_join(const p2pb_run *const *hosts, int count, p2pb_error *error)
{
    if (check_hosts(hosts, count, error) < 0)
        return NULL;
    const p2pb_run *probed[P2PB_MAX_DEVICES];
    int probed_count = 0;
    for (int host = 0; host < count; host++)
        if (!was_stopped_early(hosts[host]))
            probed[probed_count++] = hosts[host];
    if (probed_count == 0) {
        p2pb_fail(error, P2PB_INTERRUPTED, "no host was probed: %s", hosts[0]->abort_message);
        return NULL;
    }
    p2pb_run *rack = p2pb_run_join(probed, probed_count, error);
    if (!rack)
        return NULL;
    sum_up_hosts(rack, hosts, count);
    relabel_notes(rack, probed, probed_count);
    settle_links(rack);
    return rack;
}

void p2pb_rack_mark_silent(p2pb_run *rack, const char *host)
{
    if (!p2pb_has_word(rack->silent_hosts, host))
        TEXT_APPEND(rack->silent_hosts, "%s%s", *rack->silent_hosts ? " " : "", host);
}

/* A sum over the rack takes the place of the same sum over one host, unless that one failed. */
static int merge_cell(p2pb_run *rack, size_t own_cells, const p2pb_cell *cell, p2pb_error *error)
{
    for (size_t i = 0; p2pb_is_sum(cell->benchmark) && i < own_cells; i++) {
        p2pb_cell *twin = &rack->cells[i];
        if (twin->benchmark != cell->benchmark || twin->source != cell->source ||
            twin->target != cell->target)
            continue;
        if (!p2pb_is_failure(twin->status))
            *twin = *cell;
        return 0;
    }
    p2pb_cell *added = p2pb_run_add_cell(rack, cell->benchmark, 0, 0, 0, error);
    if (added)
        *added = *cell;
    return added ? 0 : -1;
}

static void merge_devices_and_paths(p2pb_run *rack, const p2pb_run *share)
{
    for (int gpu = 0; gpu < rack->gpu_count; gpu++) {
        if (strcmp(rack->devices[gpu].host, share->host) == 0)
            rack->devices[gpu] = share->devices[gpu];
        for (int peer = 0; peer < rack->gpu_count; peer++) {
            p2pb_answer *enabled = &p2pb_run_path(rack, gpu, peer)->peer_enabled;
            const p2pb_answer seen = p2pb_run_path(share, gpu, peer)->peer_enabled;
            if (gpu != peer && *enabled != P2PB_NO && seen != P2PB_UNKNOWN)
                *enabled = seen;
        }
    }
}

static int merge_share(p2pb_run *rack, size_t own_cells, const p2pb_run *share, p2pb_error *error)
{
    if (share->device_count != rack->device_count || share->gpu_count != rack->gpu_count)
        return p2pb_fail(error, P2PB_BAD_INPUT, "the share of %s is of another run", share->host);
    const bool silent = p2pb_has_word(rack->silent_hosts, share->host);
    merge_devices_and_paths(rack, share);
    for (size_t i = 0; i < share->cell_count; i++) {
        p2pb_cell cell = share->cells[i];
        if (silent && cell.status == P2PB_CELL_PENDING)
            p2pb_cell_skip(&cell, P2PB_REASON_HOST_SILENT, P2PB_SILENT_NOTE, share->host);
        if (merge_cell(rack, own_cells, &cell, error) < 0)
            return -1;
    }
    if (p2pb_rounds_state_of(share) > p2pb_rounds_state_of(rack))
        p2pb_rounds_set_state(rack, p2pb_rounds_state_of(share));
    note_break(rack, share);
    rack->complete &= share->complete || silent;
    return 0;
}

static int in_plan_order(const void *left, const void *right)
{
    const p2pb_cell *a = left;
    const p2pb_cell *b = right;
    return a->benchmark != b->benchmark ? ORDER(a->benchmark, b->benchmark)
           : a->source != b->source     ? ORDER(a->source, b->source)
           : a->target != b->target     ? ORDER(a->target, b->target)
           : a->sweep != b->sweep       ? ORDER(a->sweep, b->sweep)
                                        : ORDER(a->bytes, b->bytes);
}

int p2pb_rack_merge(p2pb_run *rack, const p2pb_run *const *shares, int count, p2pb_error *error)
{
    const size_t own_cells = rack->cell_count;
    double setup_seconds = 0;
    double measure_seconds = 0;
    for (int host = 0; host < count; host++) {
        if (merge_share(rack, own_cells, shares[host], error) < 0)
            return -1;
        setup_seconds = fmax(setup_seconds, shares[host]->setup_seconds);
        measure_seconds = fmax(measure_seconds, shares[host]->measure_seconds);
    }
    rack->setup_seconds += setup_seconds;
    rack->measure_seconds += measure_seconds;
    if (rack->cell_count)
        qsort(rack->cells, rack->cell_count, sizeof *rack->cells, in_plan_order);
    p2pb_topology_resolve(rack);
    return 0;
}
