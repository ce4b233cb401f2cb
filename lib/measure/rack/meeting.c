#include "measure/rack/meeting.h"

#include "core/base.h"
#include "measure/runtime/step.h"

#include <string.h>
#include <sys/param.h>

/* Each lost pair costs a worker, and keeps every host waiting for seconds. */
enum { MOST_LOST_PAIRS = 3 };

/* IMEX asks the exporter's host for each import. */
static const double import_seconds = 15;
static const double meeting_seconds = 10;

typedef struct {
    uint64_t plan_digest;
    int host;
    p2pb_rounds_state check;
    p2pb_offer offers[P2PB_MOST_HOST_GPUS];
    p2pb_team_news team;
    p2pb_partners partners[P2PB_MOST_HOST_GPUS];
} host_note;
_Static_assert(sizeof(host_note) <= sizeof(p2pb_rack_note), "a note does not fit");

void p2pb_rack_make_offers(p2pb_rack_session *rack)
{
    const p2pb_host_gpus *own = &rack->hosts.hosts[rack->hosts.own];
    for (int place = 0; place < own->count; place++) {
        p2pb_member *gpu = &rack->session.members[own->first + place];
        p2pb_offer *offer = &rack->offers[place];
        p2pb_answer *imex = &rack->session.run->devices[gpu->index].health.fabric.imex;
        offer->state = P2PB_OFFER_CLOSED;
        if (gpu->open && p2pb_vmm_export(&gpu->buffer, &offer->handle, &gpu->error) == 0) {
            offer->state = P2PB_OFFER_MADE;
            *imex = P2PB_YES;
        } else if (gpu->open || gpu->buffer.refused) {
            offer->state = P2PB_OFFER_NO_IMEX;
            *imex = P2PB_NO;
        }
    }
}

/* As setbit, which does not pass -Wconversion. */
static void add_partner(uint8_t *bits, int gpu)
{
    bits[gpu / 8] = (uint8_t)(bits[gpu / 8] | 1U << gpu % 8);
}

/* A pair's path says whether it carried data, and its cells why it did not. */
static void find_partners(const p2pb_rack_session *rack, p2pb_partners *partners)
{
    const p2pb_run *run = rack->session.run;
    const p2pb_host_gpus *own = &rack->hosts.hosts[rack->hosts.own];
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
        if ((cell->status != P2PB_CELL_TIMEOUT && cell->status != P2PB_CELL_ERROR) ||
            !p2pb_rack_is_pair_cell(cell))
            continue;
        const p2pb_rack_pair pair = p2pb_rack_pair_of(&rack->hosts, cell);
        add_partner(partners[pair.near - own->first].lost, pair.far);
    }
    for (int place = 0; place < own->count; place++)
        for (int other = 0; other < run->gpu_count; other++)
            if (other != own->first + place &&
                p2pb_run_path(run, own->first + place, other)->peer_enabled == P2PB_YES)
                add_partner(partners[place].sound, other);
}

static void join_partners(p2pb_rack_session *rack, int gpu, const p2pb_partners *found)
{
    for (int other = 0; other < rack->session.run->gpu_count; other++) {
        if (isset(found->lost, other)) {
            add_partner(rack->gpus[gpu].partners.lost, other);
            add_partner(rack->gpus[other].partners.lost, gpu);
        }
        if (isset(found->sound, other)) {
            add_partner(rack->gpus[gpu].partners.sound, other);
            add_partner(rack->gpus[other].partners.sound, gpu);
        }
    }
}

static void read_note(p2pb_rack_session *rack, const host_note *note)
{
    if (note->plan_digest != rack->plan_digest)
        return;
    if (note->check == P2PB_ROUNDS_INTERFERE || rack->checked == P2PB_ROUNDS_UNCHECKED)
        rack->checked = note->check;
    const p2pb_host_gpus *host = &rack->hosts.hosts[note->host];
    for (int place = 0; place < host->count; place++) {
        rack->gpus[host->first + place].offer = note->offers[place];
        rack->gpus[host->first + place].team = note->team;
        join_partners(rack, host->first + place, &note->partners[place]);
    }
}

int p2pb_rack_meet(p2pb_rack_session *rack)
{
    p2pb_session *session = &rack->session;
    if (rack->next_meeting++ < rack->meetings.held)
        return 0;
    host_note note = {.plan_digest = rack->plan_digest,
                      .host = rack->hosts.own,
                      .check = rack->own_check,
                      .team = rack->team};
    memcpy(note.offers, rack->offers, sizeof note.offers);
    find_partners(rack, note.partners);
    p2pb_rack_note own = {0};
    memcpy(&own, &note, sizeof note);

    const p2pb_rack_note *notes = NULL;
    if (p2pb_begin_chore(session, "waiting for the other hosts", meeting_seconds) < 0)
        return -1;
    const int count = rack->meetings.meet(rack->meetings.context, &own, &notes, &session->error);
    rack->checked = P2PB_ROUNDS_UNCHECKED;
    for (p2pb_rack_gpu *gpu = rack->gpus; gpu < rack->gpus + session->run->gpu_count; gpu++) {
        gpu->offer.state = P2PB_OFFER_ABSENT;
        gpu->team.ready = false;
        gpu->partners = (p2pb_partners){0};
    }
    for (int i = 0; i < count; i++) {
        memcpy(&note, &notes[i], sizeof note);
        read_note(rack, &note);
    }
    return count < 0 ? -1 : 1;
}

int p2pb_rack_lost_partners(const p2pb_rack_session *rack, int gpu)
{
    const p2pb_partners *partners = &rack->gpus[gpu].partners;
    int count = 0;
    for (size_t i = 0; i < sizeof partners->lost; i++)
        count += __builtin_popcount(partners->lost[i]);
    return count;
}

/* With half of its partners lost, those in its own host included, the verdict names the GPU. */
static bool is_failing(const p2pb_rack_session *rack, int gpu)
{
    const p2pb_partners *partners = &rack->gpus[gpu].partners;
    int sound = 0;
    for (size_t i = 0; i < sizeof partners->sound; i++)
        sound += __builtin_popcount((unsigned)(partners->sound[i] & ~partners->lost[i]));
    return p2pb_rack_lost_partners(rack, gpu) >= MAX(MOST_LOST_PAIRS, sound);
}

bool p2pb_rack_is_usable(const p2pb_rack_session *rack, int gpu, p2pb_cell *cell)
{
    const p2pb_rack_gpu *known = &rack->gpus[gpu];
    const p2pb_device *device = &rack->session.run->devices[gpu];
    const bool failing = is_failing(rack, gpu);
    if (known->offer.state == P2PB_OFFER_MADE && !failing)
        return true;
    if (!cell)
        return false;
    if (known->offer.state == P2PB_OFFER_ABSENT)
        p2pb_cell_skip(cell, P2PB_REASON_HOST_SILENT, P2PB_SILENT_NOTE, device->host);
    else if (known->offer.state == P2PB_OFFER_NO_IMEX)
        p2pb_cell_skip(cell, P2PB_REASON_NO_IMEX, "%s cannot share memory", device->host);
    else if (failing)
        p2pb_cell_skip(cell, P2PB_REASON_LEFT_OUT, "left out: %s failed with several partners",
                       device->label);
    else
        p2pb_cell_skip(cell, P2PB_REASON_UNAVAILABLE, "%s is not available", device->label);
    return false;
}

static void drop_import(p2pb_rack_session *rack, int far)
{
    p2pb_session *session = &rack->session;
    p2pb_buffer_release(&session->members[far].buffer, session->error.status == P2PB_DEVICE_LOST);
    for (int gpu = 0; gpu < session->run->gpu_count; gpu++)
        session->members[gpu].views[far] = NULL;
}

/* A handle changes when a new process takes over its host. One that failed is not tried again. */
static int map_offer(p2pb_rack_session *rack, p2pb_member *near, p2pb_member *far,
                     p2pb_error *error)
{
    p2pb_rack_gpu *known = &rack->gpus[far->index];
    if (memcmp(known->imported.fabric, known->offer.handle.fabric, sizeof known->imported.fabric) !=
        0) {
        drop_import(rack, far->index);
        known->imported = known->offer.handle;
        known->import_error = (p2pb_error){0};
        known->imported_at = rack->next_meeting;
        far->buffer = (p2pb_buffer){.owner = far, .gpu = near};
        (void)p2pb_vmm_import(&far->buffer, &known->imported, &known->import_error);
    }
    *error = known->import_error;
    char *view = near->views[far->index];
    if (error->status != P2PB_OK ||
        (!view && p2pb_buffer_map(&far->buffer, near, &view, error) < 0))
        return -1;
    near->views[far->index] = view;
    return 0;
}

static void stand_in(p2pb_member *far, const p2pb_member *near)
{
    far->open = true;
    far->ordinal = near->ordinal;
    far->lanes = near->lanes;
    far->lane_count = near->lane_count;
    far->control_view = near->control_view;
    far->arena = far->views[far->index] = near->views[far->index];
    far->arena_bytes = far->buffer.bytes;
    far->last_used_ns = p2pb_system_now_ns(); /* its own host keeps it awake */
    memcpy(far->resident_blocks, near->resident_blocks, sizeof far->resident_blocks);
}

int p2pb_rack_borrow(p2pb_rack_session *rack, p2pb_rack_pair pair, size_t cell, p2pb_cell *outcome)
{
    p2pb_session *session = &rack->session;
    const p2pb_device *devices = session->run->devices;
    if (!p2pb_rack_is_usable(rack, pair.near, outcome) ||
        !p2pb_rack_is_usable(rack, pair.far, outcome))
        return 0;
    if (isset(rack->gpus[pair.near].partners.lost, pair.far)) {
        p2pb_cell_skip(outcome, P2PB_REASON_LEFT_OUT,
                       "left out: the other direction does not work");
        return 0;
    }
    p2pb_step step = {.has_cell = true,
                      .cell = cell,
                      .device = pair.near,
                      .peer = pair.far,
                      .deadline_seconds = import_seconds};
    TEXT_SET(step.description, "mapping %s on %s", devices[pair.far].label,
             devices[pair.near].label);
    if (p2pb_session_begin(session, &step) < 0)
        return -1;
    p2pb_error cause = {0};
    if (map_offer(rack, &session->members[pair.near], &session->members[pair.far], &cause) == 0) {
        stand_in(&session->members[pair.far], &session->members[pair.near]);
        return 1;
    }
    if (cause.status == P2PB_DEVICE_LOST)
        return p2pb_fail(&session->error, cause.status, "%s", cause.message);
    /* The exporter may have died since the meeting. If the next one brings the same handle, it has
     * not. */
    if (rack->gpus[pair.far].imported_at < rack->next_meeting)
        p2pb_cell_skip(outcome, P2PB_REASON_NO_IMEX, "%s", cause.message);
    return 0;
}

void p2pb_rack_give_back(p2pb_rack_session *rack)
{
    p2pb_member *members = rack->session.members;
    for (p2pb_member *gpu = members; gpu < members + rack->session.run->gpu_count; gpu++) {
        if (!gpu->far)
            continue;
        gpu->open = false;
        gpu->lanes = NULL;
        gpu->lane_count = 0;
    }
}

void p2pb_rack_drop_imports(p2pb_rack_session *rack)
{
    for (int gpu = 0; gpu < rack->session.run->gpu_count; gpu++)
        if (rack->session.members[gpu].far)
            drop_import(rack, gpu);
}
