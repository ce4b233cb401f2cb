/* Pairs between hosts, in the rounds that a node uses. The hosts keep to the same turn, or wait
 * while one of them measures alone. */
#include "core/base.h"
#include "measure/phases.h"
#include "measure/rack/turns.h"
#include "measure/second_looks.h"

#include <stdlib.h>

/* A lost worker, on either host, can leave a pair over from its turn, and again from a catch-up. */
enum { CATCH_UPS = 3 };

/* The cells of a round whose far memory this host can use now. */
typedef struct {
    size_t cells[P2PB_MOST_HOST_GPUS];
    p2pb_round round;
} loan;

/* A pending cell whose pair cannot be used ends. The caller gives the pairs back. */
static int borrow_round(p2pb_rack_session *rack, const p2pb_round *round, loan *borrowed)
{
    p2pb_session *session = &rack->session;
    borrowed->round = (p2pb_round){.cells = borrowed->cells, .turn = round->turn};
    for (const size_t *index = round->cells; index < round->cells + round->count; index++) {
        p2pb_cell outcome = session->run->cells[*index];
        const bool pending = outcome.status == P2PB_CELL_PENDING;
        if (!pending && outcome.status != P2PB_CELL_OK)
            continue;
        const int ready =
            p2pb_rack_borrow(rack, p2pb_rack_pair_of(&rack->hosts, &outcome), *index, &outcome);
        if (ready < 0)
            return -1;
        if (ready)
            borrowed->cells[borrowed->round.count++] = *index;
        else if (pending && outcome.status != P2PB_CELL_PENDING)
            p2pb_session_record(session, *index, &outcome);
    }
    return 0;
}

/* Measures the pending cells of a round, or one cell again. */
static int measure_borrowed(p2pb_rack_session *rack, const p2pb_round *round, bool again)
{
    loan borrowed;
    int result = borrow_round(rack, round, &borrowed);
    if (result == 0 && borrowed.round.count > 0)
        result = again ? p2pb_look_again(&rack->session, *borrowed.cells)
                       : p2pb_measure_round(&rack->session, &borrowed.round);
    p2pb_rack_give_back(rack);
    return result;
}

/* The check of one round. */
typedef struct {
    p2pb_round round; /* without cells, if this host has none in the first turn */
    loan borrowed;
    p2pb_round_figures figures;
} round_check;

/* Borrows the check's pairs. If one is no longer to be had, the check goes on without this host. */
static int resume_check(p2pb_rack_session *rack, round_check *check)
{
    loan again;
    if (borrow_round(rack, &check->figures.round, &again) < 0)
        return -1;
    if (again.round.count < check->figures.round.count || !p2pb_rounds_allowed(rack->session.run))
        check->figures.round.count = 0;
    return check->figures.round.count > 0;
}

static int send_round(p2pb_session *session, void *figures, bool keep)
{
    if (p2pb_look_together(session, figures, keep) < 0)
        return -1;
    const p2pb_flow_group *group = &session->group;
    bool sound = group->result_count > 0;
    for (int i = 0; i < group->result_count; i++)
        sound &= group->results[i].status == P2PB_CELL_OK;
    return sound;
}

/* Mapping and proving take their own time on each host, so they come before the flows that must
 * overlap. */
static int begin_check(p2pb_rack_session *rack, round_check *check)
{
    int result = borrow_round(rack, &check->round, &check->borrowed);
    p2pb_round_figures_begin(&check->figures, &check->borrowed.round);
    if (result == 0 && check->figures.round.count > 0)
        result = p2pb_look_together(&rack->session, &check->figures, false);
    return result;
}

static int check_together(p2pb_rack_session *rack, round_check *check)
{
    const int ready = resume_check(rack, check);
    return ready > 0 ? p2pb_rack_keep_sending(&rack->session, send_round, &check->figures) : ready;
}

static int check_apart(p2pb_rack_session *rack, round_check *check)
{
    const int ready = resume_check(rack, check);
    if (ready > 0 && p2pb_look_apart(&rack->session, &check->figures) < 0)
        return -1;
    rack->own_check = p2pb_compare_round_figures(&check->figures);
    return ready < 0 ? -1 : 0;
}

static int take_part(p2pb_rack_session *rack, round_check *check,
                     int (*part)(p2pb_rack_session *, round_check *))
{
    const int result = part(rack, check);
    p2pb_rack_give_back(rack);
    return result;
}

/* All hosts measure their pairs of the first turn at once, and then one host at a time measures
 * them one by one. If any pair differs, all try again. */
static int check_first_turn(p2pb_rack_session *rack, const p2pb_schedule *schedule)
{
    const p2pb_run *run = rack->session.run;
    round_check check = {0};
    for (size_t i = 0; i < schedule->count && !check.round.count && p2pb_rounds_allowed(run); i++)
        if (schedule->rounds[i].turn == 0 &&
            run->cells[*schedule->rounds[i].cells].benchmark->unit != P2PB_UNIT_ERRORS)
            check.round = schedule->rounds[i];
    int met = p2pb_rack_meet(rack);
    if (met < 0 || (met && take_part(rack, &check, begin_check) < 0))
        return -1;
    for (int tries = 0; tries < P2PB_ROUND_CHECK_TRIES; tries++) {
        met = p2pb_rack_meet(rack);
        const bool wanted = met > 0 && (!tries || rack->checked == P2PB_ROUNDS_INTERFERE);
        if (met < 0 || (wanted && take_part(rack, &check, check_together) < 0))
            return -1;
        for (int host = 0; host < rack->hosts.count; host++)
            if (p2pb_rack_meet(rack) < 0 ||
                (wanted && host == rack->hosts.own && take_part(rack, &check, check_apart) < 0))
                return -1;
    }
    return 0;
}

/* Pairs that get in each other's way stay pending, and are measured alone in the catch-ups. */
static int measure_turn(p2pb_rack_session *rack, const p2pb_schedule *schedule, int turn)
{
    p2pb_run *run = rack->session.run;
    const int met = p2pb_rack_meet(rack);
    if (met <= 0)
        return met;
    if (rack->checked != P2PB_ROUNDS_UNCHECKED && p2pb_rounds_allowed(run))
        p2pb_rounds_set_state(run, rack->checked);
    if (rack->checked == P2PB_ROUNDS_INTERFERE ||
        p2pb_rounds_state_of(run) == P2PB_ROUNDS_INTERFERE)
        return 0;
    for (size_t i = 0; i < schedule->count; i++)
        if (schedule->rounds[i].turn == turn &&
            measure_borrowed(rack, &schedule->rounds[i], false) < 0)
            return -1;
    return 0;
}

static int measure_phase(p2pb_rack_session *rack, p2pb_phase phase, bool first)
{
    p2pb_session *session = &rack->session;
    p2pb_schedule schedule;
    int result = p2pb_schedule_create(&schedule, session->run, phase, &session->error);
    if (result == 0 && first)
        result = check_first_turn(rack, &schedule);
    for (int turn = 0; result == 0 && turn < p2pb_turn_count(session->run); turn++)
        result = measure_turn(rack, &schedule, turn);
    p2pb_schedule_release(&schedule);
    return result;
}

/* Measures the pairs that are left over, one by one; and at last the suspect cells again. */
static int catch_up(p2pb_rack_session *rack, bool last)
{
    p2pb_session *session = &rack->session;
    const p2pb_run *run = session->run;
    for (size_t i = 0; i < run->cell_count; i++)
        if (run->cells[i].status == P2PB_CELL_PENDING && p2pb_rack_is_pair_cell(&run->cells[i]) &&
            measure_borrowed(rack, &(p2pb_round){&i, 1, P2PB_NO_TURN}, false) < 0)
            return -1;
    if (!last)
        return 0;
    bool *suspect = p2pb_find_suspects(run, &session->error);
    int result = suspect ? 0 : -1;
    for (size_t i = 0; result == 0 && i < run->cell_count; i++)
        if (suspect[i])
            result = measure_borrowed(rack, &(p2pb_round){&i, 1, P2PB_NO_TURN}, true);
    free(suspect);
    return result;
}

static bool has_pairs_in(const p2pb_plan_options *options, p2pb_phase phase)
{
    size_t count = 0;
    for (const p2pb_benchmark *benchmark = p2pb_benchmarks(&count); count-- > 0; benchmark++)
        if (p2pb_benchmark_phase(benchmark) == phase &&
            p2pb_rack_way(options, benchmark) == P2PB_ACROSS_PAIRS)
            return true;
    return false;
}

int p2pb_rack_measure_pairs(p2pb_rack_session *rack)
{
    bool first = true;
    for (p2pb_phase phase = 0; phase < P2PB_PHASE_COUNT; phase++) {
        if (!has_pairs_in(rack->options, phase))
            continue;
        if (measure_phase(rack, phase, first) < 0)
            return -1;
        first = false;
    }
    for (int pass = 1; pass <= CATCH_UPS; pass++)
        for (int host = 0; host < rack->hosts.count; host++) {
            const int met = p2pb_rack_meet(rack);
            if (met < 0 ||
                (met && host == rack->hosts.own && catch_up(rack, pass == CATCH_UPS) < 0))
                return -1;
        }
    return 0;
}
