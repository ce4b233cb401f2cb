#include "measure/plan/rounds.h"

#include "core/base.h"
#include "measure/plan/abandon.h"
#include "measure/plan/pattern.h"
#include "measure/plan/tournament.h"
#include "record/trays.h"
#include "topology/siblings.h"

#include <stdlib.h>
#include <string.h>

/* Shares of the better siblings, under which a cell gets a second look. Each is above every share
 * at which a verdict warns of such a cell. */
static const double suspect_copy_share = 0.97;
static const double suspect_other_share = 0.93;

#define STATE_KEY "rounds"
#define LOST_KEY "lost_round"

static const char *const state_names[] = {[P2PB_ROUNDS_UNCHECKED] = "unchecked",
                                          [P2PB_ROUNDS_TOGETHER] = "together",
                                          [P2PB_ROUNDS_INTERFERE] = "interfere",
                                          [P2PB_ROUNDS_LOST] = "lost"};

p2pb_rounds_state p2pb_rounds_state_of(const p2pb_run *run)
{
    const char *name = p2pb_property_get(&run->configuration, STATE_KEY);
    for (size_t state = 0; name && state < COUNT_OF(state_names); state++)
        if (strcmp(name, state_names[state]) == 0)
            return (p2pb_rounds_state)state;
    return P2PB_ROUNDS_UNCHECKED;
}

void p2pb_rounds_set_state(p2pb_run *run, p2pb_rounds_state state)
{
    p2pb_property_set(&run->configuration, STATE_KEY, "%s", state_names[state]);
}

bool p2pb_rounds_allowed(const p2pb_run *run)
{
    const p2pb_rounds_state state = p2pb_rounds_state_of(run);
    return state == P2PB_ROUNDS_UNCHECKED || state == P2PB_ROUNDS_TOGETHER;
}

enum { NO_ROUND = -1, LOCAL_ROUND, FIRST_PAIR_ROUND };

/* The number of the selected GPUs before this one. */
static int place_of(const p2pb_run *run, int gpu)
{
    int place = 0;
    for (int before = 0; before < gpu; before++)
        place += run->devices[before].selected;
    return place;
}

/* The number that a cell shares with those whose pairs may run beside its own. One host thread
 * issues all the work, so a figure from the host's clock is taken alone. */
static int round_of(const p2pb_run *run, const p2pb_cell *cell)
{
    const p2pb_benchmark *benchmark = cell->benchmark;
    if (!p2pb_is_gpu(run, cell->source) || !p2pb_is_gpu(run, cell->target) ||
        p2pb_is_staged(benchmark) || p2pb_is_route(benchmark) ||
        p2pb_benchmark_noise(benchmark) == P2PB_NOISE_HOST_CLOCK)
        return NO_ROUND;
    if (cell->source == cell->target)
        return LOCAL_ROUND;
    const bool switched = p2pb_run_path(run, cell->source, cell->target)->switched ||
                          !p2pb_same_host(run, cell->source, cell->target);
    if (!switched || !run->devices[cell->source].selected || !run->devices[cell->target].selected)
        return NO_ROUND;
    return FIRST_PAIR_ROUND + p2pb_tournament_round(place_of(run, run->gpu_count),
                                                    place_of(run, cell->source),
                                                    place_of(run, cell->target));
}

int p2pb_turn_count(const p2pb_run *run)
{
    return 2 * p2pb_tournament_rounds(place_of(run, run->gpu_count));
}

/* The two cells of a two-way pair are measured at once. */
static int turn_of(const p2pb_run *run, const p2pb_cell *cell)
{
    const int round = round_of(run, cell);
    if (round < FIRST_PAIR_ROUND)
        return P2PB_NO_TURN;
    const bool by_higher =
        p2pb_pattern_of(cell->benchmark)->contention != P2PB_CONTENTION_REVERSE &&
        (cell->source > cell->target) != p2pb_target_drives(cell->benchmark);
    return 2 * (round - FIRST_PAIR_ROUND) + by_higher;
}

int p2pb_rounds_lose(p2pb_run *run, const p2pb_cell *cell)
{
    p2pb_rounds_set_state(run, P2PB_ROUNDS_LOST);
    return p2pb_property_set(&run->configuration, LOST_KEY, "%d", round_of(run, cell));
}

bool p2pb_in_lost_round(const p2pb_run *run, const p2pb_cell *cell)
{
    const char *lost = p2pb_property_get(&run->configuration, LOST_KEY);
    return lost && strtol(lost, NULL, 10) == round_of(run, cell);
}

/* The parts of a schedule, in order. A doubtful GPU meets its partners once they are known to work,
 * so that a second failure names it. */
typedef enum { IN_ROUNDS, ALONE, ONE_DOUBTFUL, BOTH_DOUBTFUL, CONCURRENT } stage;

/* Cells are sorted by these fields. In rounds, those that differ only in `cell` run together. */
typedef struct {
    stage stage;
    int turn; /* or, for a cell alone, its pair, whose peers are then enabled and proved once */
    size_t benchmark;
    uint64_t sweep_bytes; /* 0 for the default size, which kernel shapes are to be tried on */
    size_t cell;
} position;

static position position_of(const p2pb_run *run, size_t index, bool rounds, const bool *doubtful)
{
    const p2pb_cell *cell = &run->cells[index];
    if (p2pb_is_concurrent(cell->benchmark))
        return (position){.stage = CONCURRENT, .cell = index};
    const int doubts = p2pb_cell_ends(run, cell) == P2PB_ENDS_PEERS
                           ? doubtful[cell->source] + doubtful[cell->target]
                           : 0;

    const bool descending = cell->source > cell->target;
    if (!rounds || doubts || round_of(run, cell) == NO_ROUND)
        return (position){.stage = (stage)(ALONE + doubts),
                          .turn = descending ? cell->target * P2PB_MAX_DEVICES + cell->source
                                             : cell->source * P2PB_MAX_DEVICES + cell->target,
                          .cell = index};
    return (position){.stage = IN_ROUNDS,
                      .turn = turn_of(run, cell),
                      .benchmark = p2pb_benchmark_index(cell->benchmark),
                      .sweep_bytes = cell->sweep ? cell->bytes : 0,

                      .cell = index};
}

static int compare_rounds(const position *a, const position *b)
{
    const int orders[] = {ORDER(a->stage, b->stage), ORDER(a->turn, b->turn),
                          ORDER(a->benchmark, b->benchmark), ORDER(a->sweep_bytes, b->sweep_bytes)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static int compare_positions(const void *left, const void *right)
{
    const position *a = left;
    const position *b = right;
    const int order = compare_rounds(a, b);
    return order ? order : ORDER(a->cell, b->cell);
}

int p2pb_schedule_create(p2pb_schedule *schedule, const p2pb_run *run, p2pb_phase phase,
                         p2pb_error *error)
{
    *schedule = (p2pb_schedule){
        .rounds = p2pb_allocate(run->cell_count, sizeof *schedule->rounds, error),
        .cells = p2pb_allocate(run->cell_count, sizeof *schedule->cells, error),
    };
    position *order = p2pb_allocate(run->cell_count, sizeof *order, error);
    if (!schedule->rounds || !schedule->cells || !order) {
        free(order);
        return -1;
    }
    const bool rounds = p2pb_rounds_allowed(run);
    bool doubtful[P2PB_MAX_DEVICES] = {false};
    p2pb_find_doubtful_gpus(run, doubtful);
    for (size_t i = 0; i < run->cell_count; i++)
        if (run->cells[i].status == P2PB_CELL_PENDING &&
            p2pb_benchmark_phase(run->cells[i].benchmark) == phase)
            order[schedule->cell_count++] = position_of(run, i, rounds, doubtful);
    qsort(order, schedule->cell_count, sizeof *order, compare_positions);

    for (size_t i = 0; i < schedule->cell_count; i++) {
        /* Only a plan that holds a cell twice could fill a round. */
        if (i == 0 || order[i].stage != IN_ROUNDS || compare_rounds(&order[i - 1], &order[i]) ||
            schedule->rounds[schedule->count - 1].count == run->gpu_count)
            schedule->rounds[schedule->count++] = (p2pb_round){
                .cells = &schedule->cells[i], .turn = turn_of(run, &run->cells[order[i].cell])};
        schedule->cells[i] = order[i].cell;
        schedule->rounds[schedule->count - 1].count++;
    }
    free(order);
    return 0;
}

void p2pb_schedule_release(p2pb_schedule *schedule)
{
    free(schedule->cells);
    free(schedule->rounds);
}

/* A lone copy may have met a passing disturbance, and any cell of a round its neighbours. */
static bool is_suspect(const p2pb_run *run, const p2pb_cell *cell, const p2pb_cell_group *siblings)
{
    const p2pb_benchmark *benchmark = cell->benchmark;
    if ((!p2pb_pattern_of(benchmark)->lone_copy && round_of(run, cell) == NO_ROUND) ||
        (!p2pb_is_staged(benchmark) && !p2pb_path_usable(run, cell->source, cell->target)))
        return false;
    const p2pb_estimate healthy = p2pb_estimate_cell(run, cell);
    const double share =
        p2pb_pattern_of(benchmark)->lone_copy ? suspect_copy_share : suspect_other_share;
    return p2pb_ratio(benchmark, cell->value, p2pb_siblings_best(siblings)) < share ||
           (p2pb_unit_higher_is_better(benchmark->unit)
                ? cell->value < healthy.low
                : healthy.high > 0 && cell->value > healthy.high);
}

bool *p2pb_find_suspects(const p2pb_run *run, p2pb_error *error)
{
    p2pb_cell_groups groups;
    bool *suspect = p2pb_group_siblings(run, &groups, error) == 0
                        ? p2pb_allocate(run->cell_count, sizeof *suspect, error)
                        : NULL;
    for (size_t group = 0; suspect && group < groups.count; group++) {
        const p2pb_cell_group *siblings = &groups.items[group];
        for (size_t i = 0; i < siblings->count; i++)
            suspect[siblings->members[i].index] =
                is_suspect(run, &run->cells[siblings->members[i].index], siblings);
    }
    p2pb_groups_release(&groups);
    return suspect;
}
