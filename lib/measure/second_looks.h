/* Measuring cells that may already have a result, and the check that the pairs of a round leave
 * each other alone. A failure always stands. A disturbance only ever makes a figure worse, so the
 * better of two stands. */
#ifndef P2PB_MEASURE_SECOND_LOOKS_H
#define P2PB_MEASURE_SECOND_LOOKS_H

#include "measure/plan/rounds.h"
#include "measure/runtime/session.h"

/* Whether a cell has failed, or has counted errors. */
bool p2pb_went_wrong(const p2pb_cell *cell);

/* Measures a cell alone. */
int p2pb_look_again(p2pb_session *session, size_t cell);

/* The same for a cell that went wrong in a round. If it works alone, its note says so. */
int p2pb_confirm_alone(p2pb_session *session, size_t cell);

/* The best figure of each cell of a round, beside the others and alone; NaN while there is none. */
typedef struct {
    p2pb_round round;
    double together[P2PB_MAX_DEVICES];
    double alone[P2PB_MAX_DEVICES];
} p2pb_round_figures;

/* One disturbed figure must not end the rounds, so a difference gets a second try. */
enum { P2PB_ROUND_CHECK_TRIES = 2 };

void p2pb_round_figures_begin(p2pb_round_figures *figures, const p2pb_round *round);

/* Measures the round's cells at once, and leaves the results in the session's group. Unless the
 * figures are to be kept it is only load, of which nothing but a failure is recorded. */
int p2pb_look_together(p2pb_session *session, p2pb_round_figures *figures, bool keep);

/* Measures alone each cell that has a figure from the round. */
int p2pb_look_apart(p2pb_session *session, p2pb_round_figures *figures);

/* P2PB_ROUNDS_UNCHECKED if no cell has both figures. */
p2pb_rounds_state p2pb_compare_round_figures(const p2pb_round_figures *figures);

#endif
