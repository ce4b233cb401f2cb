#include "measure/phases.h"

#include "core/base.h"
#include "measure/plan/abandon.h"
#include "measure/routes/partner.h"
#include "measure/runtime/step.h"
#include "measure/second_looks.h"
#include <stdlib.h>

static int measure_alone(p2pb_session *session, size_t cell)
{
    const p2pb_flow_group *group = &session->group;
    if (p2pb_take_step(session, cell) < 0)
        return -1;
    for (int i = 0; i < group->result_count; i++)
        p2pb_session_record(session, group->cells[i], &group->results[i]);
    return 0;
}

/* Measures the pairs of the round that has just been taken alone too, and decides whether there are
 * to be more rounds. */
static int check_round(p2pb_session *session, p2pb_round_figures *figures)
{
    p2pb_rounds_state state = P2PB_ROUNDS_INTERFERE;
    for (int tries = 0; tries < P2PB_ROUND_CHECK_TRIES && state == P2PB_ROUNDS_INTERFERE; tries++) {
        if ((tries && p2pb_look_together(session, figures, true) < 0) ||
            p2pb_look_apart(session, figures) < 0)
            return -1;
        state = p2pb_compare_round_figures(figures);
    }
    if (state != P2PB_ROUNDS_UNCHECKED && p2pb_rounds_allowed(session->run))
        p2pb_rounds_set_state(session->run, state);
    return 0;
}

static int measure_together(p2pb_session *session, const p2pb_round *round)
{
    const p2pb_flow_group *group = &session->group;
    p2pb_round_figures figures;
    p2pb_round_figures_begin(&figures, round);
    if (p2pb_look_together(session, &figures, true) < 0)
        return -1;
    size_t wrong[P2PB_MAX_DEVICES];
    int wrong_count = 0;
    for (int i = 0; i < group->result_count; i++)
        if (p2pb_went_wrong(&group->results[i]))
            wrong[wrong_count++] = group->cells[i];
    if (round->turn != P2PB_NO_TURN &&
        p2pb_rounds_state_of(session->run) == P2PB_ROUNDS_UNCHECKED &&
        check_round(session, &figures) < 0)
        return -1;
    for (int i = 0; i < wrong_count; i++)
        if (p2pb_confirm_alone(session, wrong[i]) < 0)
            return -1;
    return 0;
}

int p2pb_measure_round(p2pb_session *session, const p2pb_round *round)
{
    const p2pb_run *run = session->run;
    if (round->count > 1 && p2pb_rounds_allowed(run) && measure_together(session, round) < 0)
        return -1;
    for (int i = 0; i < round->count; i++)
        if (run->cells[round->cells[i]].status == P2PB_CELL_PENDING &&
            measure_alone(session, round->cells[i]) < 0)
            return -1;
    return 0;
}

static int measure_suspects_again(p2pb_session *session, const p2pb_schedule *schedule)
{
    const p2pb_run *run = session->run;
    bool *suspect = p2pb_find_suspects(run, &session->error);
    int result = suspect ? 0 : -1;
    for (size_t i = 0; result == 0 && i < schedule->cell_count; i++) {
        const size_t cell = schedule->cells[i];
        if (suspect[cell] && run->cells[cell].status == P2PB_CELL_OK)
            result = p2pb_look_again(session, cell);
    }
    free(suspect);
    return result;
}

static int run_phase(p2pb_session *session, p2pb_phase phase)
{
    p2pb_schedule schedule;
    int result = p2pb_schedule_create(&schedule, session->run, phase, &session->error);
    for (size_t i = 0; result == 0 && i < schedule.count; i++)
        result = p2pb_measure_round(session, &schedule.rounds[i]);
    if (result == 0 && schedule.count > 0)
        result = measure_suspects_again(session, &schedule);
    p2pb_partner_close(session);
    p2pb_schedule_release(&schedule);
    return result;
}

int p2pb_run_phases(p2pb_session *session, p2pb_phase first, p2pb_phase end)
{
    for (p2pb_phase phase = first; phase < end; phase++)
        if (run_phase(session, phase) < 0)
            return -1;
    return 0;
}

int p2pb_trace_lost_round(p2pb_session *session)
{
    p2pb_run *run = session->run;
    if (p2pb_rounds_state_of(run) != P2PB_ROUNDS_LOST || p2pb_settle_lost_round(run))
        return 0;
    for (size_t i = 0; i < run->cell_count; i++) {
        const p2pb_cell *cell = &run->cells[i];
        if (cell->status == P2PB_CELL_OK && p2pb_in_lost_round(run, cell) &&
            p2pb_path_usable(run, cell->source, cell->target) &&
            p2pb_path_usable(run, cell->target, cell->source) && p2pb_look_again(session, i) < 0)
            return -1;
    }
    (void)p2pb_settle_lost_round(run);
    return 0;
}
