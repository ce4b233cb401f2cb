/* Which cells are measured together, and in what order. Pairs through NVSwitch that have no GPU in
 * common share no link, and neither do the local cells of different GPUs. It touches no device. */
#ifndef P2PB_MEASURE_PLAN_ROUNDS_H
#define P2PB_MEASURE_PLAN_ROUNDS_H

#include "record/cell.h"

enum { P2PB_NO_TURN = -1 };

/* Cells of one benchmark. No two have a GPU in common, but for a flow and the reverse that runs
 * with it. A cell that must be measured alone is a round of one. */
typedef struct {
    const size_t *cells;
    int count;
    int turn; /* of its pairs; P2PB_NO_TURN for cells that are not between GPUs behind a switch */
} p2pb_round;

/* A turn is one round of the tournament, driven by the lower GPU of each pair or by the higher. No
 * GPU is in two of its pairs, so the hosts of a rack need only agree on the turn. */
int p2pb_turn_count(const p2pb_run *run);

typedef struct {
    p2pb_round *rounds;
    size_t count;
    size_t *cells; /* those of all the rounds, in order */
    size_t cell_count;
} p2pb_schedule;

/* Puts each pending cell of a phase in one round. The caller releases the schedule, also after a
 * failure. */
int p2pb_schedule_create(p2pb_schedule *schedule, const p2pb_run *run, p2pb_phase phase,
                         p2pb_error *error);
void p2pb_schedule_release(p2pb_schedule *schedule);

/* Whether a run measures pairs together. It is kept in the run's configuration, for the next
 * process and for people. A rack has the last in this list that any host has. */
typedef enum {
    P2PB_ROUNDS_UNCHECKED,
    P2PB_ROUNDS_TOGETHER,  /* a round's pairs gave the same figures alone */
    P2PB_ROUNDS_INTERFERE, /* they did not, so every cell is measured alone */
    P2PB_ROUNDS_LOST,      /* a round hung or crashed, so every cell is measured alone */
} p2pb_rounds_state;

p2pb_rounds_state p2pb_rounds_state_of(const p2pb_run *run);
void p2pb_rounds_set_state(p2pb_run *run, p2pb_rounds_state state);
bool p2pb_rounds_allowed(const p2pb_run *run);

/* Notes that the round of a cell hung or crashed. Returns -1 if the run has no room for that. */
int p2pb_rounds_lose(p2pb_run *run, const p2pb_cell *cell);

/* Whether a cell's pair was in the round that was lost. */
bool p2pb_in_lost_round(const p2pb_run *run, const p2pb_cell *cell);

/* Says of each cell whether it is slow enough, against its estimate or its siblings, to deserve a
 * second look alone. The caller frees the array. */
bool *p2pb_find_suspects(const p2pb_run *run, p2pb_error *error);

#endif
