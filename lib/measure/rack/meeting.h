/* One process's part in measuring a rack: what the hosts tell each other, and the use of the memory
 * that they offer. */
#ifndef P2PB_MEASURE_RACK_MEETING_H
#define P2PB_MEASURE_RACK_MEETING_H

#include "measure/memory/vmm.h"
#include "measure/plan/rounds.h"
#include "measure/rack/share.h"
#include "measure/runtime/session.h"

typedef enum {
    P2PB_OFFER_ABSENT, /* its host was not at the meeting */
    P2PB_OFFER_MADE,
    P2PB_OFFER_NO_IMEX,
    P2PB_OFFER_CLOSED, /* the GPU is not in use, or could not be opened */
} p2pb_offer_state;

/* A GPU's arena, as its host offers it to the others. */
typedef struct {
    p2pb_offer_state state;
    p2pb_vmm_handle handle;
} p2pb_offer;

/* How far a host has come with the multicast object of its team. */
typedef struct {
    bool ready;             /* all that it had to do so far has worked */
    p2pb_vmm_handle object; /* from the host that made it */
} p2pb_team_news;

/* A bit for each GPU of the run. */
typedef struct {
    uint8_t lost[P2PB_MAX_DEVICES / 8];  /* the pair hung, or met a CUDA error */
    uint8_t sound[P2PB_MAX_DEVICES / 8]; /* it carried data, before that if it was lost too */
} p2pb_partners;

/* What is known of a GPU from the last meeting. */
typedef struct {
    p2pb_offer offer;
    p2pb_team_news team;      /* of its host */
    p2pb_partners partners;   /* as any host has found them */
    p2pb_vmm_handle imported; /* what its member's buffer was last made from */
    p2pb_error import_error;  /* why that failed */
    int imported_at;          /* the meeting after which it was tried */
} p2pb_rack_gpu;

typedef struct {
    p2pb_session session;
    const p2pb_plan_options *options;
    p2pb_rack_meetings meetings;
    p2pb_rack_hosts hosts;
    uint64_t plan_digest; /* hosts that differ in it would hold different meetings */
    int next_meeting;     /* counted from the start of the run */
    p2pb_offer offers[P2PB_MOST_HOST_GPUS];
    p2pb_team_news team;
    p2pb_rounds_state own_check; /* what this host's pairs showed of rounds */
    p2pb_rounds_state checked;   /* what any host's did, as of the last meeting */
    p2pb_rack_gpu gpus[P2PB_MAX_DEVICES];
} p2pb_rack_session;

/* Exports the arenas of this host's GPUs. */
void p2pb_rack_make_offers(p2pb_rack_session *rack);

/* Attends the next meeting and returns 1; or returns 0 if an earlier process attended it, and with
 * it did or lost the work that follows. */
int p2pb_rack_meet(p2pb_rack_session *rack);

/* The number of GPUs with which one was lost, as of the last meeting. */
int p2pb_rack_lost_partners(const p2pb_rack_session *rack, int gpu);

/* Whether a GPU can be used now. If not, it skips the cell, which may be NULL. */
bool p2pb_rack_is_usable(const p2pb_rack_session *rack, int gpu, p2pb_cell *cell);

/* Lets a GPU of this host stand in for one of another: the far member gets its own memory, mapped
 * here, and the near one's context and lanes. So the methods fill and check the far memory from the
 * near GPU, and need nothing of the other host. Returns 1; or 0 if the pair cannot be used; or -1.
 * `outcome` is a copy of the cell that needs the pair. With 0 it is skipped, unless a later turn
 * may still measure it. */
int p2pb_rack_borrow(p2pb_rack_session *rack, p2pb_rack_pair pair, size_t cell, p2pb_cell *outcome);

/* Ends every loan. The mappings stay. */
void p2pb_rack_give_back(p2pb_rack_session *rack);

/* Unmaps the memory of the other hosts. */
void p2pb_rack_drop_imports(p2pb_rack_session *rack);

#endif
