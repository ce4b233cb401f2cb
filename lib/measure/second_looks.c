#include "measure/second_looks.h"

#include "core/base.h"
#include "measure/runtime/step.h"

#include <math.h>

/* By which a figure from a round may differ from the same one alone. */
static const double agreement = 0.01;

bool p2pb_went_wrong(const p2pb_cell *cell)
{
    return p2pb_is_failure(cell->status) ||
           (cell->benchmark->unit == P2PB_UNIT_ERRORS && cell->value > 0);
}

static bool has_figure(const p2pb_cell *cell)
{
    return cell->status == P2PB_CELL_OK && cell->benchmark->unit != P2PB_UNIT_ERRORS;
}

static bool improves_on(const p2pb_cell *again, const p2pb_cell *cell)
{
    return (again->status == P2PB_CELL_OK && cell->status == P2PB_CELL_PENDING) ||
           (has_figure(again) && has_figure(cell) &&
            p2pb_ratio(cell->benchmark, again->value, cell->value) > 1);
}

static void keep_results(p2pb_session *session, bool with_figures)
{
    const p2pb_flow_group *group = &session->group;
    for (int i = 0; i < group->result_count; i++) {
        const p2pb_cell *again = &group->results[i];
        if (p2pb_went_wrong(again) ||
            (with_figures && improves_on(again, &session->run->cells[group->cells[i]])))
            p2pb_session_record(session, group->cells[i], again);
    }
}

int p2pb_look_again(p2pb_session *session, size_t cell)
{
    if (p2pb_take_step(session, cell) < 0)
        return -1;
    keep_results(session, true);
    return 0;
}

/* What the last step gave a cell, or NULL. */
static const p2pb_cell *result_of(const p2pb_session *session, size_t cell)
{
    const p2pb_flow_group *group = &session->group;
    for (int i = 0; i < group->result_count; i++)
        if (group->cells[i] == cell)
            return &group->results[i];
    return NULL;
}

int p2pb_confirm_alone(p2pb_session *session, size_t cell)
{
    if (p2pb_look_again(session, cell) < 0)
        return -1;
    const p2pb_cell *again = result_of(session, cell);
    if (!again || again->status != P2PB_CELL_OK || p2pb_went_wrong(again))
        return 0;
    p2pb_cell noted = session->run->cells[cell];
    TEXT_APPEND(noted.note, "%sin a round, and not again alone", *noted.note ? "; " : "");
    p2pb_session_record(session, cell, &noted);
    return 0;
}

void p2pb_round_figures_begin(p2pb_round_figures *figures, const p2pb_round *round)
{
    figures->round = *round;
    for (int i = 0; i < round->count; i++)
        figures->together[i] = figures->alone[i] = NAN;
}

/* Raises `best` to the last step's figure for a cell, if it gave one. */
static void note_figure(const p2pb_session *session, size_t cell, double *best)
{
    const p2pb_cell *result = result_of(session, cell);
    if (result && has_figure(result))
        *best = p2pb_unit_higher_is_better(result->benchmark->unit) ? fmax(*best, result->value)
                                                                    : fmin(*best, result->value);
}

int p2pb_look_together(p2pb_session *session, p2pb_round_figures *figures, bool keep)
{
    const p2pb_round *round = &figures->round;
    /* In a rack a host may have one pair of a turn, and the other hosts the rest. */
    const int result = round->count == 1 ? p2pb_take_step(session, *round->cells)
                                         : p2pb_take_round(session, round);
    if (result < 0)
        return -1;
    keep_results(session, keep);
    for (int i = 0; keep && i < round->count; i++)
        note_figure(session, round->cells[i], &figures->together[i]);
    return 0;
}

int p2pb_look_apart(p2pb_session *session, p2pb_round_figures *figures)
{
    const p2pb_round *round = &figures->round;
    for (int i = 0; i < round->count; i++) {
        if (isnan(figures->together[i]) || !has_figure(&session->run->cells[round->cells[i]]))
            continue;
        if (p2pb_look_again(session, round->cells[i]) < 0)
            return -1;
        note_figure(session, round->cells[i], &figures->alone[i]);
    }
    return 0;
}

p2pb_rounds_state p2pb_compare_round_figures(const p2pb_round_figures *figures)
{
    p2pb_rounds_state state = P2PB_ROUNDS_UNCHECKED;
    for (int i = 0; i < figures->round.count; i++) {
        if (isnan(figures->alone[i]))
            continue;
        if (fabs(figures->together[i] / figures->alone[i] - 1) > agreement)
            return P2PB_ROUNDS_INTERFERE;
        state = P2PB_ROUNDS_TOGETHER;
    }
    return state;
}
